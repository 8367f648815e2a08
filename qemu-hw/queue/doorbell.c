/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Serves a QP's doorbell, and decides how long the vCPU that rang stays to
 * help.
 */
#include "queue/qp.h"
#include "queue/strict_hooks.h"
#include "sched/busy_poll.h"

/* One slice. With less in flight, the guest had better post more. */
#define HELP_UNTIL_BYTES (256 << 10)
/* Up to a page, the exit for a doorbell costs more than the copy. */
#define SMALL_REQUEST 4096

static bool has_backlog(const HcaQp *qp)
{
    int32_t packets = hca_psn_diff(qp->attr.send_psn, qp->sq.unacked_psn);

    return hca_qp_is_sending(qp) && !qp->sq.backing_off &&
           (qp->sched.runnable.queue || qp->sched.waiting.queue ||
            (hca_qp_has_peer_qp(qp) &&
             (int64_t)packets * hca_qp_mtu(qp) > HELP_UNTIL_BYTES));
}

static bool is_in_flight(const HcaQp *qp)
{
    return qp->sq.oldest != qp->sq.end;
}

/* A lone stream of small requests may leave out most of its doorbells. */
static void defer_doorbells(HcaBusyPoll *poll, HcaQp *qp)
{
    if (!poll->deferred && hca_qp_ops(qp)->set_send_polled &&
        is_in_flight(qp) &&
        hca_request_at(qp, qp->sq.end - 1)->length <= SMALL_REQUEST) {
        poll->deferred = &qp->sched;
        hca_qp_ops(qp)->set_send_polled(qp, HCA_DOORBELL_DEFERRED);
    }
}

static void serve_in_vcpu(HcaBusyPoll *poll, HcaQp *qp)
{
    bool ping_pong = poll->requests != poll->requests_before;
    bool alone = poll->last_qpn == qp->qpn;
    bool streams = is_in_flight(qp);
    uint32_t fetched = qp->sq.end;
    int64_t now = hca_busy_poll_now(poll);
    int64_t deadline = now + HCA_HELP_TIME;
    bool comes_back;

    poll->requests_before = poll->requests;
    poll->last_qpn = qp->qpn;
    qp->sq.helped = true;
    hca_busy_poll_begin(poll);
    if (!alone || poll->on_spare_core) {
        poll->on_spare_core = false;
        hca_busy_poll_end_deferral(poll);
    }
    hca_qp_wake(qp);
    hca_scheduler_run(poll->scheduler);
    streams |= qp->sq.end - fetched > 1 || !alone;
    poll->streak =
        streams && !ping_pong && now - poll->returned_at < HCA_STREAK_GAP
            ? MIN(poll->streak + 1, HCA_STREAK)
            : 0;
    now = hca_busy_poll_once(poll);
    while (has_backlog(qp) && now < deadline &&
           hca_busy_poll_runs_in(poll, HCA_POLL_IN_VCPU)) {
        now = hca_busy_poll_or_yield(poll);
    }
    if (ping_pong) {
        now = hca_busy_poll_await_reply(poll, now);
    }
    poll->returned_at = now;
    comes_back = poll->streak == HCA_STREAK ||
                 (poll->waits_served == HCA_STREAK && !ping_pong);
    if (!comes_back || poll->scheduler->runnable.head || has_backlog(qp)) {
        hca_busy_poll_end(poll);
        return;
    }
    if (alone && poll->streak == HCA_STREAK) {
        defer_doorbells(poll, qp);
    }
    hca_busy_poll_lease(poll, now);
}

void hca_qp_serve_now(HcaQp *qp)
{
    hca_scheduler_expect_slice(qp->sched.scheduler);
    hca_qp_wake(qp);
    hca_scheduler_run(qp->sched.scheduler);
}

void hca_qp_doorbell(HcaQp *qp)
{
    HcaBusyPoll *poll = hca_qp_adapter(qp)->busy_poll;

    if (hca_qp_strict(qp) && hca_qp_strict(qp)->doorbell(qp)) {
        return;
    }
    /* A kernel has other things to do, and waits for interrupts. */
    if (!qp->params.privileged &&
        hca_busy_poll_runs_in(poll, HCA_POLL_ON_SPARE_CORE)) {
        qp->sq.helped = false;
        hca_qp_wake(qp);
        hca_busy_poll_hand_over(poll);
        return;
    }
    if (!qp->params.privileged &&
        hca_busy_poll_runs_in(poll, HCA_POLL_IN_VCPU)) {
        serve_in_vcpu(poll, qp);
        return;
    }
    hca_qp_serve_now(qp);
}
