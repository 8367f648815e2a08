/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The polling loops, and the rules for when they pay. */
#include "sched/busy_poll.h"

#include <sched.h>

/* A round trip to a peer that polls too. Each credit adds to the wait. */
#define REPLY_TIME (100 * HCA_US)
#define TIME_PER_CREDIT (25 * HCA_US)
/* A reply earns one credit, so waiting goes on if four in five get one. */
#define MAX_CREDIT 16
#define COST_OF_A_MISS 4
/* A guest that gets no replies then loses one wait in a thousand doorbells. */
#define MAX_BACKOFF 1024
/* The longest that a frame can lie unseen once the doorbells stop. */
#define LEASE_TIME (200 * HCA_US)
/* Longer than the gaps in a stream, and about what a wake-up costs. */
#define QUIET_TIME (50 * HCA_US)
/* An idle CPU returns to its event loop this often. */
#define IDLE_SLICE (200 * HCA_US)

int64_t hca_busy_poll_now(const HcaBusyPoll *poll)
{
    return poll->machine->now(poll->machine, HCA_CLOCK_HOST);
}

bool hca_busy_poll_runs_in(const HcaBusyPoll *poll, HcaPollContext context)
{
    HcaMachine *machine = poll->machine;

    return machine->poll_context && !poll->scheduler->adapter->paused &&
           machine->poll_context(machine) == context;
}

static void set_polling(HcaBusyPoll *poll, bool polling)
{
    HcaAdapter *adapter = poll->scheduler->adapter;

    if (poll->polling == polling) {
        return;
    }
    poll->polling = polling;
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_link_set_polled(adapter->ports[i].wire.link, polling);
        hca_link_set_polled(adapter->ports[i].loopback.link, polling);
    }
}

void hca_busy_poll_begin(HcaBusyPoll *poll)
{
    set_polling(poll, true);
    poll->scheduler->spinning = true;
}

int64_t hca_busy_poll_once(HcaBusyPoll *poll)
{
    HcaAdapter *adapter = poll->scheduler->adapter;

    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_link_poll(adapter->ports[i].wire.link);
        hca_link_poll(adapter->ports[i].loopback.link);
    }
    if (poll->scheduler->runnable.head) {
        hca_scheduler_run(poll->scheduler);
    }
    return hca_busy_poll_now(poll);
}

int64_t hca_busy_poll_or_yield(HcaBusyPoll *poll)
{
    uint64_t batches = poll->batches;
    bool had_work = poll->scheduler->runnable.head;
    int64_t now = hca_busy_poll_once(poll);

    /* The peer that we wait for may need this very CPU. */
    if (!had_work && batches == poll->batches) {
        sched_yield();
    }
    return now;
}

void hca_busy_poll_forget(HcaBusyPoll *poll, HcaSchedEntry *entry)
{
    if (poll->deferred == entry) {
        poll->deferred = NULL;
        entry->ops->require_doorbells(entry);
    }
}

void hca_busy_poll_end_deferral(HcaBusyPoll *poll)
{
    HcaSchedEntry *entry = poll->deferred;

    if (entry) {
        hca_busy_poll_forget(poll, entry);
        hca_sched_wake(entry);
    }
}

void hca_busy_poll_end(HcaBusyPoll *poll)
{
    HcaScheduler *scheduler = poll->scheduler;

    if (poll->deferred && scheduler->spinning) {
        hca_busy_poll_end_deferral(poll);
        hca_scheduler_run(scheduler);
    }
    hca_busy_poll_end_deferral(poll);
    scheduler->spinning = false;
    poll->leased = false;
    set_polling(poll, false);
    if (scheduler->runnable.head) {
        hca_scheduler_kick(scheduler);
    }
}

static void note_reply(HcaBusyPoll *poll, bool came)
{
    poll->credit =
        CLAMP(poll->credit + (came ? 1 : -COST_OF_A_MISS), 0, MAX_CREDIT);
    if (poll->credit == MAX_CREDIT) {
        poll->next_backoff = 0;
    } else if (!poll->credit) {
        poll->backoff = poll->next_backoff;
        poll->next_backoff = MIN(2 * poll->next_backoff + 1, MAX_BACKOFF);
    }
}

int64_t hca_busy_poll_await_reply(HcaBusyPoll *poll, int64_t now)
{
    int64_t deadline = now + REPLY_TIME + poll->credit * TIME_PER_CREDIT;

    if (!poll->credit && poll->backoff) {
        poll->backoff--;
        return now;
    }
    while (poll->requests == poll->requests_before && now < deadline &&
           hca_busy_poll_runs_in(poll, HCA_POLL_IN_VCPU)) {
        now = hca_busy_poll_or_yield(poll);
    }
    note_reply(poll, poll->requests != poll->requests_before);
    return now;
}

static void renew_lease(HcaBusyPoll *poll, int64_t now)
{
    poll->leased = true;
    poll->rung = false;
    poll->machine->timer_set(poll->lease, now + LEASE_TIME);
}

static void lease_expired(void *opaque)
{
    HcaBusyPoll *poll = opaque;

    if (poll->leased && poll->rung) {
        renew_lease(poll, hca_busy_poll_now(poll));
    } else if (poll->leased) {
        hca_busy_poll_end(poll);
    }
}

void hca_busy_poll_lease(HcaBusyPoll *poll, int64_t now)
{
    poll->scheduler->spinning = false;
    if (!poll->leased) {
        renew_lease(poll, now);
    }
    poll->rung = true;
}

static void poll_on_idle_cpu(void *opaque)
{
    HcaBusyPoll *poll = opaque;
    int64_t now = hca_busy_poll_now(poll);
    int64_t deadline = now + IDLE_SLICE;

    hca_busy_poll_begin(poll);
    while (hca_busy_poll_runs_in(poll, HCA_POLL_ON_IDLE_CPU) &&
           now - poll->batch_at < QUIET_TIME) {
        uint64_t batches = poll->batches;
        bool has_work = poll->scheduler->runnable.head;

        if (now >= deadline) {
            poll->scheduler->spinning = false;
            poll->machine->task_schedule(poll->idle_task);
            return;
        }
        now = hca_busy_poll_or_yield(poll);
        if (has_work || poll->batches != batches) {
            poll->batch_at = now;
        }
    }
    hca_busy_poll_end(poll);
}

void hca_busy_poll_note_batch(HcaBusyPoll *poll)
{
    int64_t now;

    poll->batches++;
    if (poll->scheduler->spinning ||
        !hca_busy_poll_runs_in(poll, HCA_POLL_ON_IDLE_CPU)) {
        return;
    }
    now = hca_busy_poll_now(poll);
    if (now - poll->batch_at < QUIET_TIME) {
        set_polling(poll, true);
        poll->machine->task_schedule(poll->idle_task);
    }
    poll->batch_at = now;
}

HcaBusyPoll *hca_busy_poll_new(HcaAdapter *adapter)
{
    HcaBusyPoll *poll = g_new0(HcaBusyPoll, 1);
    HcaMachine *machine = adapter->machine;

    poll->scheduler = adapter->scheduler;
    poll->machine = machine;
    poll->idle_task = machine->task_new(machine, poll_on_idle_cpu, poll);
    poll->lease =
        machine->timer_new(machine, HCA_CLOCK_HOST, lease_expired, poll);
    return poll;
}

void hca_busy_poll_free(HcaBusyPoll *poll)
{
    poll->machine->task_free(poll->idle_task);
    poll->machine->timer_free(poll->lease);
    g_free(poll);
}
