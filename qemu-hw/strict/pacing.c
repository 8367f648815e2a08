/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Decides when each send request starts. A late one waits until all before it
 * have completed, then gives the guest time, and lets other QPs overtake it.
 */
#include "strict/state.h"

/* Time for the other request to arrive, and for its receiver to act on it. */
#define OVERTAKING_TIME (20 * HCA_MS)
#define OVERTAKING_COST 4
#define MAX_OVERTAKINGS 3

void hca_pacing_reset(HcaStrictQp *s)
{
    if (s->late_link.data) {
        g_queue_unlink(&hca_strict_of(s->qp)->late, &s->late_link);
        s->late_link.data = NULL;
    }
    s->hold = HCA_HOLD_UNDECIDED;
    s->overtaken = 0;
}

/* A request without a fence goes out on the heels of a read, to overtake it. */
static bool chases_read(const HcaStrictQp *s, const HcaPosted *next)
{
    const HcaPosted *last = hca_posted_at(&s->ledger, s->qp->sq.end - 1);

    return last && hca_posted_flow(last) == HCA_DATA_IN && !next->fence;
}

static void decide(HcaStrictQp *s, HcaPosted *next)
{
    next->is_late = !next->streams &&
                    s->ledger.end - s->qp->sq.end <= HCA_STREAM_REQUESTS &&
                    !chases_read(s, next) && hca_strict_spend(s, 1);
    s->hold = next->is_late ? HCA_HOLD_DRAINING : HCA_HOLD_SHORT;
    if (next->is_late) {
        s->late_link.data = s;
        g_queue_push_tail_link(&hca_strict_of(s->qp)->late, &s->late_link);
    }
}

/* If it is not, a timer or the end of earlier requests will wake the QP. */
static bool is_due(HcaStrictQp *s, HcaPosted *next)
{
    HcaDeadline deadline = next->earliest;

    /* Linux times one, to learn whether its stores to the card are combined. */
    if (next->opcode == HCA_WORK_NOP) {
        return true;
    }
    if (s->hold == HCA_HOLD_UNDECIDED) {
        decide(s, next);
    }
    if (s->hold == HCA_HOLD_DRAINING) {
        if (s->qp->sq.oldest != s->qp->sq.end || s->held_sends) {
            return false;
        }
        s->hold = HCA_HOLD_LONG;
        s->start = hca_long_deadline(s);
    }
    if (s->hold == HCA_HOLD_LONG) {
        deadline = s->start;
        deadline.guest_time += s->overtaken * OVERTAKING_TIME;
    }
    return hca_deadline_has_passed(hca_strict_of(s->qp), &deadline,
                                   &s->send_timer);
}

static void overtake_others(const HcaStrictQp *s)
{
    GList *link = hca_strict_of(s->qp)->late.tail;

    for (unsigned i = 0; link && i <= MAX_OVERTAKINGS; i++, link = link->prev) {
        HcaStrictQp *other = link->data;

        /* The kernel's traffic must not undo the order of a program's. */
        if (other != s &&
            other->qp->params.privileged == s->qp->params.privileged &&
            other->overtaken < MAX_OVERTAKINGS &&
            hca_strict_spend(other, OVERTAKING_COST)) {
            other->overtaken++;
        }
    }
}

/* NULL if the send queue is not software's. */
static HcaStrictQp *strict_sender(HcaQp *qp)
{
    return qp->params.send_depth ? hca_strict_qp(qp) : NULL;
}

bool hca_pacing_doorbell(HcaQp *qp)
{
    HcaStrictQp *s;
    HcaPosted *next;
    bool was_idle;

    /* iWARP has no such states: there, requests may wait for a connection. */
    if (qp->attr.state < HCA_QPS_RTS &&
        !hca_has_feature(hca_qp_adapter(qp), HCA_FEATURE_IWARP)) {
        hca_strict_report(
            qp,
            &(HcaFinding){ .kind = HCA_FOUND_NOT_READY,
                           .opcode = HCA_WORK_NOP },
            "a request was posted to the send queue before the QP was in RTS");
    }
    s = hca_qp_is_sending(qp) ? strict_sender(qp) : NULL;
    if (!s) {
        return false;
    }
    was_idle = !hca_posted_at(&s->ledger, qp->sq.end);
    next = hca_ledger_update(s) ? hca_posted_at(&s->ledger, qp->sq.end) : NULL;
    if (!next || qp->attr.state != HCA_QPS_RTS ||
        next->opcode == HCA_WORK_NOP) {
        return false;
    }
    if (was_idle) {
        overtake_others(s);
    }
    /* The vCPU helps with a stream. Otherwise it must go back to its guest. */
    if (s->ledger.end - s->ledger.first > HCA_STREAM_REQUESTS) {
        return false;
    }
    if (is_due(s, next) || qp->sq.current != qp->sq.end) {
        hca_qp_wake(qp);
    }
    return true;
}

bool hca_pacing_may_fetch(HcaQp *qp)
{
    HcaStrictQp *s = qp->attr.state == HCA_QPS_RTS ? strict_sender(qp) : NULL;
    HcaPosted *next;

    if (!s) {
        return true;
    }
    next = hca_posted_at(&s->ledger, qp->sq.end);
    if (!next || next->cookie != qp->sq.next_cookie) {
        if (!hca_ledger_update(s)) {
            return true;
        }
        next = hca_posted_at(&s->ledger, qp->sq.end);
    }
    if (!next || !is_due(s, next)) {
        return false;
    }
    hca_check_address(qp, next);
    next->heard = s->heard;
    hca_pacing_reset(s);
    return true;
}

void hca_pacing_retiring(HcaQp *qp, HcaWorkStatus status)
{
    HcaStrictQp *s = qp->strict;
    const HcaPosted *posted;

    if (!s) {
        return;
    }
    posted = hca_posted_at(&s->ledger, qp->sq.oldest);
    hca_posted_free(hca_strict_of(qp), g_steal_pointer(&s->ended));
    s->ended_late = posted && posted->is_late;
    hca_ledger_retire(s, status);
    if (s->hold == HCA_HOLD_DRAINING) {
        hca_qp_wake(qp);
    }
    if (status != HCA_WC_SUCCESS) {
        hca_pacing_reset(s);
    }
}
