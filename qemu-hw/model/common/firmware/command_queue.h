/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Carries commands between the guest's slots and mailboxes and their handlers.
 */
#ifndef HCA_MODEL_COMMON_FIRMWARE_COMMAND_QUEUE_H
#define HCA_MODEL_COMMON_FIRMWARE_COMMAND_QUEUE_H

#include "model/common/command.h"

/* One for each bit of the doorbell. */
#define HCA_COMMAND_SLOTS 32
/* The native model's, which is the largest. */
#define HCA_MAX_SLOT_SIZE 128

/* The only copy of a command that is ever used. */
typedef struct HcaSubmission {
    HcaCommand command;
    unsigned index;
    _Alignas(uint64_t) uint8_t slot[HCA_MAX_SLOT_SIZE];
    uint8_t *input; /* both have room for whole mailboxes */
    uint8_t *output;
    void *output_chain; /* what the model keeps of each output mailbox */
} HcaSubmission;

/* The model's layout of slots and mailboxes. */
typedef struct HcaCommandFormat {
    uint32_t slot_size;
    uint32_t inline_bytes; /* of input, and of output, in a slot */
    uint32_t mailbox_bytes;
    uint32_t chain_entry_size;
    uint32_t max_length;

    /* Sets the opcode and lengths. Returns whether the slot is the device's. */
    bool (*open)(HcaSubmission *submission);
    /* Reads the input, and tries the output's mailboxes. */
    bool (*load)(HcaSubmission *submission);
    void (*run)(HcaCommand *command);
    /* Hands the output and the slot back. */
    void (*end)(HcaSubmission *submission);
} HcaCommandFormat;

typedef struct HcaCommandQueue {
    uint64_t address;
    bool started;
    GQueue waiting; /* submissions that lack firmware pages, oldest first */
    /* When a slot that a fault holds up is to run: 0 for none, or INT64_MAX */
    int64_t held_until[HCA_COMMAND_SLOTS];
    HcaSoftTimer hold_timer;
} HcaCommandQueue;

extern const HcaStateField hca_command_queue_fields[];

/* Runs the slots whose bits are set, lowest first. */
void hca_command_queue_submit(HcaHost *host, uint32_t slots);
/* Forgets the queue, and ends none of its commands. */
void hca_command_queue_reset(HcaHost *host);

/* For a model's side of it. */
uint32_t hca_mailboxes_for(const HcaSubmission *submission, uint32_t length);
/* Where the data of a mailbox lies in the input or the output. */
size_t hca_mailbox_offset(const HcaSubmission *submission, uint32_t mailbox);
/* Both fail the command unless the condition holds. */
bool hca_mailbox_check_chain(HcaCommand *command, bool condition);
bool hca_mailbox_check_token(HcaCommand *command, bool condition);
/* Writes the slot back from `offset` on. Fails the function if it cannot. */
bool hca_submission_return(HcaSubmission *submission, size_t offset);

#endif
