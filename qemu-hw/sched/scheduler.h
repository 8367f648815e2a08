/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Serves entries that have work in turns, and in slices short enough for the
 * machine to stay responsive. Each QP has an entry.
 */
#ifndef HCA_SCHED_SCHEDULER_H
#define HCA_SCHED_SCHEDULER_H

#include "function/device.h"

typedef struct HcaSchedEntry HcaSchedEntry;

typedef struct HcaSchedOps {
    /* Does some work, in turns. Returns what they cost. */
    int64_t (*serve)(HcaSchedEntry *entry);
    /* Tells the guest to ring for each request again. See busy_poll.h. */
    void (*require_doorbells)(HcaSchedEntry *entry);
} HcaSchedOps;

/* An entry's membership of one list. */
typedef struct HcaSchedLink {
    GQueue *queue; /* NULL while it is in none */
    GList link;
} HcaSchedLink;

struct HcaSchedEntry {
    HcaScheduler *scheduler;
    const HcaSchedOps *ops;
    HcaSchedLink runnable;
    HcaSchedLink waiting; /* for an egress; it keeps its place when woken */
    HcaSchedLink periodic;
};

struct HcaScheduler {
    HcaAdapter *adapter;
    GQueue runnable;
    HcaTask *slice;
    HcaSchedEntry *serving; /* whose turn it is, if anyone's */
    int64_t budget;         /* what is left of the current turn, in bytes */
    bool slice_due;         /* one is running or about to, without the task */
    bool spinning;          /* a busy-polling thread runs the slices */
    GQueue periodic;        /* entries that are woken now and then */
    HcaSoftTimer periodic_timer;
};

HcaScheduler *hca_scheduler_new(HcaAdapter *adapter);
void hca_scheduler_free(HcaScheduler *scheduler);
/* Promises a call of hca_scheduler_run(), which saves waking the task. */
void hca_scheduler_expect_slice(HcaScheduler *scheduler);
/* Runs one slice now, and then flushes the links. */
void hca_scheduler_run(HcaScheduler *scheduler);
/* Has the machine's task run a slice soon. */
void hca_scheduler_kick(HcaScheduler *scheduler);

void hca_sched_wake(HcaSchedEntry *entry);
void hca_sched_wait_for(HcaSchedEntry *entry, HcaEgress *egress);
/* The egress has room again. */
void hca_sched_wake_waiters(HcaEgress *egress);
/* For work that comes without a doorbell. It lasts until hca_sched_remove(). */
void hca_sched_wake_periodically(HcaSchedEntry *entry);
void hca_sched_remove(HcaSchedEntry *entry);

/* These enclose each turn within serve(). The second returns its cost. */
void hca_sched_begin_turn(HcaSchedEntry *entry);
int64_t hca_sched_end_turn(HcaSchedEntry *entry);
/* Accounts for one step that moved so many bytes. */
void hca_sched_spend(HcaSchedEntry *entry, uint32_t bytes);
/* Outside of a turn, allows so many steps that move no bytes. */
void hca_sched_grant_steps(HcaSchedEntry *entry, uint32_t steps);
/* Whether the turn is over. The entry then gets another. */
bool hca_sched_must_yield(HcaSchedEntry *entry);

#endif
