/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The polling loops, and the rules for when they pay. */
#include "sched/busy_poll.h"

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
#define STREAM_GAP (50 * HCA_US)
/* Outlasts a guest's timer tick, after which a wake-up may share its core. */
#define QUIET_TIME (200 * HCA_US)
/* An idle CPU returns to its event loop this often. */
#define IDLE_SLICE (200 * HCA_US)
/* A spare core's has the doorbells and the interrupts, so it returns sooner. */
#define SPARE_SLICE (10 * HCA_US)
/* A waiting program may have other things to look at, such as shared memory. */
#define WAITER_QUIET_TIME (20 * HCA_US)
/* Empty polls between a waiter's calls, if it helps and if it cannot. */
#define FEW_POLLS 8
#define MANY_POLLS 4096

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
    for (unsigned i = 0; i < poll->watched_count; i++) {
        hca_sched_wake(poll->watched[i]);
    }
    if (poll->scheduler->runnable.head) {
        hca_scheduler_run(poll->scheduler);
    }
    return hca_busy_poll_now(poll);
}

/* Sets `busy` if the round found work. */
static int64_t poll_or_yield(HcaBusyPoll *poll, bool *busy)
{
    uint64_t before = poll->batches + poll->fetches;
    bool had_work = poll->scheduler->runnable.head;
    int64_t now = hca_busy_poll_once(poll);

    *busy = had_work || before != poll->batches + poll->fetches;
    /* The peer that we wait for may need this very CPU. */
    if (!*busy) {
        poll->machine->yield();
    }
    return now;
}

int64_t hca_busy_poll_or_yield(HcaBusyPoll *poll)
{
    bool busy;

    return poll_or_yield(poll, &busy);
}

/* Its index, or watched_count. */
static unsigned find_watched(const HcaBusyPoll *poll,
                             const HcaSchedEntry *entry)
{
    unsigned i = 0;

    while (i < poll->watched_count && poll->watched[i] != entry) {
        i++;
    }
    return i;
}

bool hca_busy_poll_comes_back(const HcaBusyPoll *poll,
                              const HcaSchedEntry *entry)
{
    return poll->deferred == entry ||
           find_watched(poll, entry) < poll->watched_count;
}

bool hca_busy_poll_watch(HcaBusyPoll *poll, HcaSchedEntry *entry)
{
    if (!poll->on_spare_core || poll->watched_count == HCA_MAX_WATCHED ||
        hca_busy_poll_comes_back(poll, entry)) {
        return false;
    }
    poll->watched[poll->watched_count++] = entry;
    return true;
}

void hca_busy_poll_forget(HcaBusyPoll *poll, HcaSchedEntry *entry)
{
    unsigned place = find_watched(poll, entry);

    if (place < poll->watched_count) {
        poll->watched[place] = poll->watched[--poll->watched_count];
    } else if (poll->deferred == entry) {
        poll->deferred = NULL;
    } else {
        return;
    }
    entry->ops->require_doorbells(entry);
}

static void stop_polling_entry(HcaSchedEntry *entry)
{
    entry->ops->require_doorbells(entry);
    hca_sched_wake(entry);
}

void hca_busy_poll_end_deferral(HcaBusyPoll *poll)
{
    if (poll->deferred) {
        stop_polling_entry(g_steal_pointer(&poll->deferred));
    }
    while (poll->watched_count) {
        stop_polling_entry(poll->watched[--poll->watched_count]);
    }
}

void hca_busy_poll_end(HcaBusyPoll *poll)
{
    HcaScheduler *scheduler = poll->scheduler;

    poll->on_spare_core = false;
    if ((poll->deferred || poll->watched_count) && scheduler->spinning) {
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
        poll->waits_served = 0;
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

uint32_t hca_busy_poll_for_waiter(HcaBusyPoll *poll)
{
    uint64_t completions = poll->completions;
    int64_t start = hca_busy_poll_now(poll);
    int64_t busy_at = start, now;
    bool busy, served;

    if (!hca_busy_poll_runs_in(poll, HCA_POLL_IN_VCPU)) {
        return MANY_POLLS;
    }
    hca_busy_poll_begin(poll);
    do {
        now = poll_or_yield(poll, &busy);
        busy_at = busy ? now : busy_at;
        served = completions != poll->completions;
    } while (!served && now - busy_at < WAITER_QUIET_TIME &&
             now - start < HCA_HELP_TIME &&
             hca_busy_poll_runs_in(poll, HCA_POLL_IN_VCPU));
    poll->waits_served = start - poll->returned_at < HCA_STREAK_GAP
                             ? MIN(poll->waits_served + served, HCA_STREAK)
                             : 0;
    poll->returned_at = now;
    if ((poll->leased || poll->waits_served == HCA_STREAK) &&
        !poll->scheduler->runnable.head) {
        hca_busy_poll_lease(poll, now);
    } else {
        hca_busy_poll_end(poll);
    }
    return FEW_POLLS;
}

static void poll_in_task(void *opaque)
{
    HcaBusyPoll *poll = opaque;
    bool spare = hca_busy_poll_runs_in(poll, HCA_POLL_ON_SPARE_CORE);
    int64_t now = hca_busy_poll_now(poll);
    int64_t deadline = now + (spare ? SPARE_SLICE : IDLE_SLICE);
    bool busy;

    if (spare != poll->on_spare_core) {
        hca_busy_poll_end_deferral(poll);
    }
    poll->on_spare_core = spare;
    poll->leased = false;
    hca_busy_poll_begin(poll);
    while (hca_busy_poll_runs_in(poll, spare ? HCA_POLL_ON_SPARE_CORE
                                             : HCA_POLL_ON_IDLE_CPU) &&
           now - poll->busy_at < QUIET_TIME) {
        if (now >= deadline) {
            poll->scheduler->spinning = false;
            poll->machine->task_schedule(poll->task);
            return;
        }
        now = poll_or_yield(poll, &busy);
        if (busy) {
            poll->busy_at = now;
        }
    }
    hca_busy_poll_end(poll);
}

void hca_busy_poll_hand_over(HcaBusyPoll *poll)
{
    /* The doorbell's own work may run first, and its queue be watched. */
    if (!poll->on_spare_core) {
        hca_busy_poll_end_deferral(poll);
        poll->on_spare_core = true;
    }
    poll->busy_at = hca_busy_poll_now(poll);
    poll->machine->task_schedule(poll->task);
}

void hca_busy_poll_note_batch(HcaBusyPoll *poll)
{
    int64_t now;

    poll->batches++;
    if (poll->scheduler->spinning) {
        return;
    }
    if (hca_busy_poll_runs_in(poll, HCA_POLL_ON_SPARE_CORE)) {
        hca_busy_poll_hand_over(poll);
    } else if (hca_busy_poll_runs_in(poll, HCA_POLL_ON_IDLE_CPU)) {
        now = hca_busy_poll_now(poll);
        if (now - poll->busy_at < STREAM_GAP) {
            set_polling(poll, true);
            poll->machine->task_schedule(poll->task);
        }
        poll->busy_at = now;
    }
}

HcaBusyPoll *hca_busy_poll_new(HcaAdapter *adapter)
{
    HcaBusyPoll *poll = g_new0(HcaBusyPoll, 1);
    HcaMachine *machine = adapter->machine;

    poll->scheduler = adapter->scheduler;
    poll->machine = machine;
    poll->task = machine->task_new(machine, poll_in_task, poll);
    poll->lease =
        machine->timer_new(machine, HCA_CLOCK_HOST, lease_expired, poll);
    return poll;
}

void hca_busy_poll_free(HcaBusyPoll *poll)
{
    poll->machine->task_free(poll->task);
    poll->machine->timer_free(poll->lease);
    g_free(poll);
}
