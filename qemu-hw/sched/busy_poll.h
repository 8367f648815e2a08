/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Busy polling. Waking a thread costs many times what a packet does, and on a
 * small host it takes a guest's CPU. So for short times the adapter polls its
 * links, from a vCPU that rang a doorbell or that waits, or from an idle CPU.
 * On a spare core it also polls the send queues that are in use, which then
 * need no doorbells.
 */
#ifndef HCA_SCHED_BUSY_POLL_H
#define HCA_SCHED_BUSY_POLL_H

#include "sched/scheduler.h"

/* Each makes a round of polling longer by a tenth of a microsecond. */
#define HCA_MAX_WATCHED 8

/* The longest that a vCPU copies, so that its guest still takes interrupts. */
#define HCA_HELP_TIME (500 * HCA_US)
/* So many calls, each within such a gap, show a loop that will go on. */
#define HCA_STREAK 16
#define HCA_STREAK_GAP (60 * HCA_US)

/* None of it is saved: it only decides which thread does the work. */
struct HcaBusyPoll {
    HcaScheduler *scheduler;
    HcaMachine *machine;
    bool polling;      /* the links wake nobody */
    uint64_t batches;  /* of frames, on any link */
    uint64_t requests; /* that have arrived whole */
    uint64_t fetches;  /* of new requests, from any send queue */
    uint64_t completions;
    int64_t busy_at;
    HcaTask *task;

    /* The send queues that a spare core polls */
    bool on_spare_core;
    unsigned watched_count;
    HcaSchedEntry *watched[HCA_MAX_WATCHED];

    /* The pattern of the guest's doorbells, which queue/doorbell.c follows */
    uint64_t requests_before;
    int64_t returned_at;
    uint32_t last_qpn;
    uint32_t streak;

    uint32_t waits_served; /* in a row, each by a completion that came soon */

    /* During a lease, only doorbells make the adapter look at its links. */
    bool leased;
    bool rung; /* since the lease was last checked */
    HcaTimer *lease;
    HcaSchedEntry *deferred; /* its guest may leave out doorbells */

    /* How well waiting for replies has paid */
    int credit;
    uint32_t backoff; /* chances to skip before the next try */
    uint32_t next_backoff;
};

HcaBusyPoll *hca_busy_poll_new(HcaAdapter *adapter);
void hca_busy_poll_free(HcaBusyPoll *poll);
/* After each batch of frames. An idle CPU starts to poll if they come fast. */
void hca_busy_poll_note_batch(HcaBusyPoll *poll);
/* Leaves the work to a spare core, which goes on polling afterwards. */
void hca_busy_poll_hand_over(HcaBusyPoll *poll);
/* Returns whether a spare core polls the entry from now on, and did not yet. */
bool hca_busy_poll_watch(HcaBusyPoll *poll, HcaSchedEntry *entry);
/* Whether the entry is watched or deferred, and so is told when that ends. */
bool hca_busy_poll_comes_back(const HcaBusyPoll *poll,
                              const HcaSchedEntry *entry);

/* Whether the calling thread is such a one, and the adapter runs. */
bool hca_busy_poll_runs_in(const HcaBusyPoll *poll, HcaPollContext context);
int64_t hca_busy_poll_now(const HcaBusyPoll *poll);
/* From here on, this thread polls the links and runs the scheduler. */
void hca_busy_poll_begin(HcaBusyPoll *poll);
/* One round. Both return the time; the second yields the CPU if it was idle. */
int64_t hca_busy_poll_once(HcaBusyPoll *poll);
int64_t hca_busy_poll_or_yield(HcaBusyPoll *poll);
/* Polls for the peer's next request, if that has been paying off. */
int64_t hca_busy_poll_await_reply(HcaBusyPoll *poll, int64_t now);
/*
 * Polls in a vCPU whose program spins on an empty CQ. Returns how many more
 * empty polls should pass before that program calls again.
 */
uint32_t hca_busy_poll_for_waiter(HcaBusyPoll *poll);
/* Stops polling, but leaves wake-ups off: the next doorbell will come soon. */
void hca_busy_poll_lease(HcaBusyPoll *poll, int64_t now);
/* Leaves all to wake-ups again. */
void hca_busy_poll_end(HcaBusyPoll *poll);

/* Makes a watched or deferred entry ring again. */
void hca_busy_poll_forget(HcaBusyPoll *poll, HcaSchedEntry *entry);
/* The same for all of them, which are also woken. */
void hca_busy_poll_end_deferral(HcaBusyPoll *poll);

#endif
