/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Holds completions back after their work is done. Those of sends and those of
 * receives each keep their order, and may pass each other.
 */
#include "strict/state.h"

#include <string.h>

#define MAX_HELD 4096

typedef struct Held {
    HcaDeadline due;
    HcaObject *cq;
    HcaPosted *posted; /* a late request, which is watched until then */
    HcaCompletion completion;
    uint8_t data[HCA_MAX_COMPLETION_DATA];
    HcaTagReport tag;
} Held;

/* All that tells of a list of tags keeps its order with the matches. */
static bool is_among_receives(const HcaCompletion *completion)
{
    return completion->tag || hca_work_is_receive(completion->opcode);
}

static uint32_t *count_of(const HcaCompletion *completion)
{
    HcaStrictQp *s = completion->qp->strict;

    return is_among_receives(completion) ? &s->held_receives : &s->held_sends;
}

static void check_room(HcaObject *cq, const HcaCompletion *completion)
{
    const HcaInterfaceOps *ops = hca_qp_ops(completion->qp);

    if (ops->cq_is_full && ops->cq_is_full(cq)) {
        hca_strict_report(
            completion->qp,
            &(HcaFinding){ .kind = HCA_FOUND_CQ_OVERFLOW,
                           .opcode = completion->opcode == HCA_WORK_RECV_WRITE
                                         ? HCA_WORK_RECV
                                         : completion->opcode },
            "a completion found all %u entries of CQ %u still unpolled",
            ops->cq_depth(cq), cq->handle);
    }
}

static void release_first(HcaLane *lane)
{
    g_autofree Held *held = g_queue_pop_head(&lane->held);
    HcaQp *qp = held->completion.qp;
    HcaStrictQp *s = qp->strict;

    --*count_of(&held->completion);
    hca_posted_free(lane->strict, held->posted);
    if (is_among_receives(&held->completion)) {
        hca_piece_land(s);
    } else if (s->hold == HCA_HOLD_DRAINING && !s->held_sends) {
        hca_qp_wake(qp);
    }
    check_room(held->cq, &held->completion);
    hca_qp_deliver(qp, held->cq, &held->completion);
}

static void release_due(HcaSoftTimer *timer)
{
    HcaLane *lane = HCA_CONTAINER(timer, HcaLane, timer);

    while (lane->held.head &&
           hca_deadline_has_passed(
               lane->strict, &((Held *)lane->held.head->data)->due, timer)) {
        const Held *held = lane->held.head->data;

        if (held->posted) {
            hca_check_completed(held->completion.qp->strict, held->posted);
        }
        release_first(lane);
    }
}

void hca_lane_init(HcaLane *lane, HcaStrict *strict)
{
    *lane = (HcaLane){ .strict = strict, .timer.expired = release_due };
}

void hca_completions_release(HcaAdapter *adapter)
{
    HcaStrict *strict = adapter->strict_state;

    while (strict->sends.held.head) {
        release_first(&strict->sends);
    }
    while (strict->receives.held.head) {
        release_first(&strict->receives);
    }
}

static void drop_from(HcaLane *lane, const HcaFunction *function)
{
    for (guint left = lane->held.length; left; left--) {
        Held *held = g_queue_pop_head(&lane->held);

        if (held->cq->function == function) {
            --*count_of(&held->completion);
            hca_posted_free(lane->strict, held->posted);
            g_free(held);
        } else {
            g_queue_push_tail(&lane->held, held);
        }
    }
}

void hca_completions_drop(HcaStrict *strict, const HcaFunction *function)
{
    drop_from(&strict->sends, function);
    drop_from(&strict->receives, function);
}

static bool is_late(HcaStrictQp *s, const HcaCompletion *completion)
{
    if (!hca_work_is_receive(completion->opcode)) {
        return s->ended_late;
    }
    return s->piece || hca_strict_spend(s, 1);
}

bool hca_completions_hold(HcaObject *cq, const HcaCompletion *completion)
{
    HcaQp *qp = completion->qp;
    HcaStrict *strict = hca_strict_of(qp);
    HcaLane *lane =
        is_among_receives(completion) ? &strict->receives : &strict->sends;
    HcaStrictQp *s = qp->strict;
    Held *held;

    if (completion->status == HCA_WC_LOCAL_PROTECTION &&
        hca_work_is_receive(completion->opcode)) {
        hca_check_failed_receive(qp);
    }
    if (completion->status != HCA_WC_SUCCESS || completion->bad_block ||
        strict->adapter->paused) {
        hca_completions_release(strict->adapter);
        if (s) {
            hca_piece_land(s);
        }
        return false;
    }
    /* The CQE of a frame depends on where its queue stands at that moment. */
    s = hca_qp_is_raw(qp) ? NULL : hca_strict_qp(qp);
    if (!s) {
        return false;
    }
    if (lane->held.length == MAX_HELD) {
        release_first(lane);
    }
    held = g_new(Held, 1);
    held->due =
        is_late(s, completion) ? hca_long_deadline(s) : hca_short_deadline(s);
    held->cq = cq;
    held->posted = lane == &strict->sends ? g_steal_pointer(&s->ended) : NULL;
    held->completion = *completion;
    if (completion->data) {
        held->completion.data =
            memcpy(held->data, completion->data,
                   MIN(completion->length, sizeof(held->data)));
    }
    if (completion->tag) {
        held->tag = *completion->tag;
        held->completion.tag = &held->tag;
    }
    ++*count_of(completion);
    g_queue_push_tail(&lane->held, held);
    if (!hca_soft_timer_is_set(&lane->timer) &&
        hca_deadline_has_passed(strict, &((Held *)lane->held.head->data)->due,
                                &lane->timer)) {
        hca_soft_timer_set(&strict->adapter->timers, &lane->timer, 0);
    }
    return true;
}
