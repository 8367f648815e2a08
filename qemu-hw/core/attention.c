/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/attention.h"

#include "core/qp.h"
#include "core/scheduler.h"

#include <sched.h>

/* A doorbell's thread copies for so long, and until so little is left. */
#define HELP_TIME (500 * HCA_US)
#define HELP_UNTIL_BYTES (256 << 10)
/* It then waits so long for a reply, if those have been coming. */
#define REPLY_TIME (100 * HCA_US)
#define TIME_PER_CREDIT (25 * HCA_US)
#define MAX_CREDIT 16
#define COST_OF_A_MISS 4
#define MAX_REST 1024
/* After so many doorbells with such gaps, the next can be relied on. */
#define STREAK 16
#define STREAK_GAP (60 * HCA_US)
#define SMALL_REQUEST 4096
#define LEASE_TIME (200 * HCA_US)
/* A spare core polls until it has been quiet so long, and in such slices. */
#define QUIET_TIME (50 * HCA_US)
#define WATCH_SLICE (200 * HCA_US)

static int64_t host_time(const HcaAdapter *adapter)
{
    return adapter->machine->now(adapter->machine, HCA_CLOCK_HOST);
}

static bool core_is(const HcaAdapter *adapter, HcaCore core)
{
    HcaMachine *machine = adapter->machine;

    return machine->core && !adapter->paused && machine->core(machine) == core;
}

static void set_attending(HcaAdapter *adapter, bool attending)
{
    if (adapter->attention.attending == attending) {
        return;
    }
    adapter->attention.attending = attending;
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_link_set_attended(adapter->ports[i].wire.link, attending);
        hca_link_set_attended(adapter->ports[i].loopback.link, attending);
    }
}

static void start_spinning(HcaAdapter *adapter)
{
    set_attending(adapter, true);
    adapter->attention.spinning = true;
}

/* Returns the time. */
static int64_t spin(HcaAdapter *adapter)
{
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_link_poll(adapter->ports[i].wire.link);
        hca_link_poll(adapter->ports[i].loopback.link);
    }
    if (adapter->runnable.head) {
        hca_scheduler_run(adapter);
    }
    return host_time(adapter);
}

/* The one that is waited for may need this very core. */
static int64_t spin_and_wait(HcaAdapter *adapter)
{
    uint64_t batches = adapter->attention.batches;
    bool had_work = adapter->runnable.head;
    int64_t now = spin(adapter);

    if (!had_work && batches == adapter->attention.batches) {
        sched_yield();
    }
    return now;
}

void hca_attention_forget(HcaQp *qp)
{
    HcaAttention *attention = &hca_qp_adapter(qp)->attention;

    if (attention->lagging == qp) {
        attention->lagging = NULL;
        hca_qp_ops(qp)->set_send_polled(qp, HCA_COMES_NOT);
    }
}

static void end_lagging(HcaAdapter *adapter)
{
    HcaQp *qp = adapter->attention.lagging;

    if (qp) {
        hca_attention_forget(qp);
        hca_qp_wake(qp);
    }
}

void hca_attention_end(HcaAdapter *adapter)
{
    if (adapter->attention.lagging && adapter->attention.spinning) {
        end_lagging(adapter);
        hca_scheduler_run(adapter);
    }
    end_lagging(adapter);
    adapter->attention.spinning = false;
    adapter->attention.leased = false;
    set_attending(adapter, false);
    if (adapter->runnable.head) {
        adapter->machine->task_schedule(adapter->slice);
    }
}

static bool has_backlog(const HcaQp *qp)
{
    const HcaRequester *requester = &qp->requester;
    int32_t packets = hca_psn_diff(qp->attr.send_psn, requester->unacked_psn);

    return hca_qp_is_sending(qp) && !requester->waiting_rnr &&
           (qp->runnable.queue || qp->waiting.queue ||
            (!qp->connection && hca_qp_has_peer_qp(qp) &&
             (int64_t)packets * hca_qp_mtu(qp) > HELP_UNTIL_BYTES));
}

static bool may_await_reply(HcaAttention *attention)
{
    if (attention->credit > 0 || !attention->rest) {
        return true;
    }
    attention->rest--;
    return false;
}

static void note_reply(HcaAttention *attention, bool came)
{
    attention->credit =
        CLAMP(attention->credit + (came ? 1 : -COST_OF_A_MISS), 0, MAX_CREDIT);
    if (attention->credit == MAX_CREDIT) {
        attention->next_rest = 0;
    } else if (!attention->credit) {
        attention->rest = attention->next_rest;
        attention->next_rest = MIN(2 * attention->next_rest + 1, MAX_REST);
    }
}

static int64_t await_reply(HcaAdapter *adapter, int64_t now)
{
    HcaAttention *attention = &adapter->attention;
    int64_t deadline = now + REPLY_TIME + attention->credit * TIME_PER_CREDIT;

    while (attention->requests == attention->requests_before &&
           now < deadline && core_is(adapter, HCA_CORE_LENT)) {
        now = spin_and_wait(adapter);
    }
    note_reply(attention, attention->requests != attention->requests_before);
    return now;
}

static void renew_lease(HcaAdapter *adapter, int64_t now)
{
    adapter->attention.leased = true;
    adapter->attention.rung = false;
    adapter->machine->timer_set(adapter->attention.lease, now + LEASE_TIME);
}

static void look_at_lease(void *opaque)
{
    HcaAdapter *adapter = opaque;

    if (adapter->attention.leased && adapter->attention.rung) {
        renew_lease(adapter, host_time(adapter));
    } else if (adapter->attention.leased) {
        hca_attention_end(adapter);
    }
}

static bool is_in_flight(const HcaQp *qp)
{
    return qp->requester.oldest != qp->requester.end;
}

/* Until the lease ends, only doorbells make the adapter look at its links. */
static void rely_on_doorbells(HcaQp *qp, bool alone, int64_t now)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    HcaAttention *attention = &adapter->attention;

    if (alone && !attention->lagging && hca_qp_ops(qp)->set_send_polled &&
        is_in_flight(qp) &&
        hca_request_at(qp, qp->requester.end - 1)->length <= SMALL_REQUEST) {
        attention->lagging = qp;
        hca_qp_ops(qp)->set_send_polled(qp, HCA_COMES_LATE);
    }
    attention->spinning = false;
    if (!attention->leased) {
        renew_lease(adapter, now);
    }
    attention->rung = true;
}

static void serve_in_guests_thread(HcaQp *qp)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    HcaAttention *attention = &adapter->attention;
    bool converses = attention->requests != attention->requests_before;
    bool alone = attention->last_qpn == qp->qpn;
    bool streams = is_in_flight(qp);
    uint32_t taken_up = qp->requester.end;
    int64_t now = host_time(adapter);
    int64_t deadline = now + HELP_TIME;

    attention->requests_before = attention->requests;
    attention->last_qpn = qp->qpn;
    qp->requester.helped = true;
    start_spinning(adapter);
    if (!alone) {
        end_lagging(adapter);
    }
    hca_qp_wake(qp);
    hca_scheduler_run(adapter);
    streams |= qp->requester.end - taken_up > 1 || !alone;
    attention->streak =
        streams && !converses && now - attention->returned_at < STREAK_GAP
            ? MIN(attention->streak + 1, STREAK)
            : 0;
    now = spin(adapter);
    while (has_backlog(qp) && now < deadline &&
           core_is(adapter, HCA_CORE_LENT)) {
        now = spin_and_wait(adapter);
    }
    if (converses && may_await_reply(attention)) {
        now = await_reply(adapter, now);
    }
    attention->returned_at = now;
    if (attention->streak == STREAK && !adapter->runnable.head &&
        !has_backlog(qp)) {
        rely_on_doorbells(qp, alone, now);
    } else {
        hca_attention_end(adapter);
    }
}

void hca_qp_doorbell(HcaQp *qp)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);

    /* A kernel has other things to do, and waits for interrupts. */
    if (!qp->params.privileged && core_is(adapter, HCA_CORE_LENT)) {
        serve_in_guests_thread(qp);
        return;
    }
    hca_scheduler_expect_slice(adapter);
    hca_qp_wake(qp);
    hca_scheduler_run(adapter);
}

static void watch(void *opaque)
{
    HcaAdapter *adapter = opaque;
    HcaAttention *attention = &adapter->attention;
    int64_t now = host_time(adapter);
    int64_t deadline = now + WATCH_SLICE;

    start_spinning(adapter);
    while (core_is(adapter, HCA_CORE_SPARE) &&
           now - attention->batch_at < QUIET_TIME) {
        uint64_t batches = attention->batches;
        bool has_work = adapter->runnable.head;

        if (now >= deadline) {
            attention->spinning = false;
            adapter->machine->task_schedule(attention->watch);
            return;
        }
        now = spin_and_wait(adapter);
        if (has_work || attention->batches != batches) {
            attention->batch_at = now;
        }
    }
    hca_attention_end(adapter);
}

void hca_attention_received(HcaAdapter *adapter)
{
    HcaAttention *attention = &adapter->attention;
    int64_t now;

    attention->batches++;
    if (attention->spinning || !core_is(adapter, HCA_CORE_SPARE)) {
        return;
    }
    now = host_time(adapter);
    if (now - attention->batch_at < QUIET_TIME) {
        set_attending(adapter, true);
        adapter->machine->task_schedule(attention->watch);
    }
    attention->batch_at = now;
}

void hca_attention_init(HcaAdapter *adapter)
{
    HcaMachine *machine = adapter->machine;

    adapter->attention.watch = machine->task_new(machine, watch, adapter);
    adapter->attention.lease =
        machine->timer_new(machine, HCA_CLOCK_HOST, look_at_lease, adapter);
}

void hca_attention_fini(HcaAdapter *adapter)
{
    adapter->machine->task_free(adapter->attention.watch);
    adapter->machine->timer_free(adapter->attention.lease);
}
