/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries commands between the guest's slots and mailboxes and their handlers.
 */
#ifndef HCA_NATIVE_COMMAND_QUEUE_H
#define HCA_NATIVE_COMMAND_QUEUE_H

#include "native/native.h"

#include <hca/command_queue.h>

typedef struct HcaSubmission HcaSubmission;

typedef struct HcaCommandQueue {
    uint64_t address;
    bool started;
    HcaSubmission *waiting[HCA_COMMAND_SLOTS]; /* for firmware pages */
    /* When a slot that a fault holds up is to run: 0 for none, or INT64_MAX */
    int64_t held_until[HCA_COMMAND_SLOTS];
    HcaAlarm hold_alarm;
} HcaCommandQueue;

/* Runs the slots whose bits are set, lowest first. */
void hca_command_queue_submit(HcaNative *native, uint32_t slots);
/* Sets the alarm from `held_until`. */
void hca_command_queue_watch_held(HcaNative *native);
/* Forgets the queue, and ends none of its commands. */
void hca_command_queue_reset(HcaNative *native);

#endif
