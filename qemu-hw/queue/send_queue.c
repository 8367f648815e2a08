/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Fetches send requests, has the transport send them, and completes them in
 * order.
 */
#include "queue/send_queue.h"

#include "fault/fault.h"
#include "memory/access.h"
#include "queue/diagnosis.h"
#include "queue/qp_errors.h"
#include "queue/qp_faults.h"
#include "queue/rendezvous.h"
#include "queue/send_work.h"
#include "queue/strict_hooks.h"
#include "sched/busy_poll.h"
#include "sched/scheduler.h"

/* A power of two. */
static uint32_t ring_size(const HcaQpParams *params)
{
    uint32_t depth =
        params->rendezvous ? HCA_RENDEZVOUS_REQUESTS : params->send_depth;
    uint32_t size = HCA_WINDOW_REQUESTS;

    while (size > depth) {
        size /= 2;
    }
    return size;
}

size_t hca_sq_size(const HcaQpParams *params)
{
    return ring_size(params) * sizeof(HcaRequest);
}

void hca_sq_reset(HcaQp *qp)
{

    g_free(qp->sq.requests);
    g_free(qp->sq.deferred_cause);
    qp->sq = (HcaSendQueue){
        .size = ring_size(&qp->params),

    };
}

void hca_sq_start(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;

    sq->unacked_psn = qp->attr.send_psn;
    sq->current_psn = qp->attr.send_psn;
    sq->unsent_psn = qp->attr.send_psn;
}

static void set_polled(HcaQp *qp, bool polled)
{
    /*
     * While the guest's vCPU does the work in its doorbells, nothing else looks
     * at the queue, so the guest must not be told to leave them out.
     */
    bool tells = polled ? !qp->sq.helped
                        : !hca_busy_poll_comes_back(
                              hca_qp_adapter(qp)->busy_poll, &qp->sched);

    if (qp->sq.polled != polled && tells && hca_qp_ops(qp)->set_send_polled) {
        hca_qp_ops(qp)->set_send_polled(qp, polled ? HCA_DOORBELL_SUPPRESSED
                                                   : HCA_DOORBELL_REQUIRED);
    }
    qp->sq.polled = polled;
}

static HcaFetch fetch_new_work(HcaQp *qp, HcaSendWork *work)
{
    return hca_qp_strict(qp) && !hca_qp_strict(qp)->may_fetch(qp)
               ? HCA_FETCH_EMPTY
               : hca_work_fetch(qp, qp->sq.next_cookie, work);
}

bool hca_request_fetch_again(HcaQp *qp, const HcaRequest *request,
                             HcaSendWork *work)
{
    if (hca_work_fetch(qp, request->cookie, work) == HCA_FETCH_OK &&
        work->opcode == request->opcode &&
        hca_work_check(qp, work) == HCA_WC_SUCCESS &&
        hca_work_length(work) == request->length &&
        hca_work_packets(qp, work) == request->packets) {
        return true;
    }
    hca_blame(qp->object.function,
              "its queue entry was changed before it completed");
    return false;
}

void hca_request_gather_failed(HcaQp *qp, HcaRequest *request,
                               const HcaPageMiss *miss)
{
    if (!hca_paging_pause(qp, HCA_REQUESTER, request->psn, miss)) {
        request->status = HCA_WC_LOCAL_PROTECTION;
    }
}

static HcaWorkStatus check_new_request(HcaQp *qp, const HcaSendWork *work)
{
    HcaWorkStatus status = hca_work_check(qp, work);
    bool written = hca_work_kind(work->opcode)->flow == HCA_DATA_IN;
    const HcaFault *fault =
        hca_fault_strike_work(HCA_FAULT_FAIL_WORK, qp, work->opcode, NULL);

    if (fault) {
        hca_blame_fault(qp, fault);
        return fault->argument;
    }
    if (status != HCA_WC_SUCCESS) {
        hca_blame_work(qp, work, status);
    } else if (!hca_scatter_is_accessible(qp->params.pd, &work->data,
                                          written)) {
        return HCA_WC_LOCAL_PROTECTION;
    }
    return status;
}

static void note_fetch(HcaQp *qp)
{
    HcaBusyPoll *poll = hca_qp_adapter(qp)->busy_poll;

    poll->fetches++;
    if (!qp->params.privileged && hca_busy_poll_watch(poll, &qp->sched) &&
        hca_qp_ops(qp)->set_send_polled) {
        hca_qp_ops(qp)->set_send_polled(qp, HCA_DOORBELL_SUPPRESSED);
    }
}

/* Appends the queue's next request to the ring, which must have room. */
static bool fetch_next_request(HcaQp *qp, HcaSendWork *work)
{
    HcaSendQueue *sq = &qp->sq;
    HcaFetch fetched = fetch_new_work(qp, work);
    HcaRequest *request;

    if (fetched == HCA_FETCH_EMPTY && sq->polled) {
        set_polled(qp, false);
        fetched = fetch_new_work(qp, work);
    }
    if (fetched == HCA_FETCH_BROKEN) {
        hca_qp_fail(qp, HCA_ASYNC_QP_FATAL);
    }
    if (fetched == HCA_FETCH_EMPTY || fetched == HCA_FETCH_BROKEN) {
        return false;
    }
    note_fetch(qp);
    if (!sq->requests) {
        sq->requests = g_new(HcaRequest, sq->size);
    }
    request = hca_request_at(qp, sq->end++);
    *request = (HcaRequest){
        .cookie = sq->next_cookie,
        .psn = qp->attr.send_psn,
        .opcode = work->opcode,
        .status = fetched == HCA_FETCH_OK && hca_qp_is_sending(qp)
                      ? check_new_request(qp, work)
                      : HCA_WC_LOCAL_OPERATION,
        .signaled = work->signaled || qp->params.signal_all,
        .fence = work->fence,
    };
    sq->next_cookie = work->next_cookie;
    if (request->status == HCA_WC_SUCCESS) {
        request->length = (uint32_t)hca_work_length(work);
        request->packets = hca_work_packets(qp, work);
        qp->attr.send_psn =
            hca_psn_add(request->psn, (int32_t)request->packets);
    }
    return true;
}

static bool is_rd_atomic(const HcaRequest *request)
{
    return hca_operation_is_rd_atomic(
        hca_work_kind(request->opcode)->operation);
}

static void complete_oldest(HcaQp *qp, HcaWorkStatus status)
{
    HcaSendQueue *sq = &qp->sq;
    const HcaRequest *request = hca_request_at(qp, sq->oldest);
    HcaCompletion completion = {
        .cookie = request->cookie,
        .opcode = request->opcode,
        .status = status,
        .length = status == HCA_WC_SUCCESS ? request->length : 0,
        .data = g_steal_pointer(&sq->answer),
    };

    HCA_TELL_STRICT(retiring, qp, status);
    if (sq->current == sq->oldest) {
        sq->current++;
    } else if (is_rd_atomic(request)) {
        sq->reads_pending--;
    }
    sq->oldest++;
    if (qp->params.rendezvous) {
        hca_rendezvous_complete(qp, &completion);
    } else if (request->signaled || status != HCA_WC_SUCCESS) {
        hca_qp_complete(qp, qp->params.send_cq, &completion);
    }
}

void hca_sq_fail(HcaQp *qp, HcaWorkStatus status)
{
    complete_oldest(qp, status);
    if (hca_qp_is_reliable(qp)) {
        hca_qp_enter_error(qp);
        return;
    }
    qp->attr.state = HCA_QPS_SQE;
    qp->draining = false;
    hca_sq_start(qp);
    hca_qp_wake(qp);
}

static bool has_ended(const HcaSendQueue *sq, const HcaRequest *request)
{
    return request->packets ? hca_psn_diff(sq->unacked_psn, request->psn) >=
                                  (int32_t)request->packets
                            : request->executed;
}

void hca_sq_retire(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;

    while (sq->oldest != sq->end) {
        const HcaRequest *request = hca_request_at(qp, sq->oldest);

        if (request->status != HCA_WC_SUCCESS) {
            hca_sq_fail(qp, request->status);
            return;
        }
        if (!has_ended(sq, request)) {
            return;
        }
        complete_oldest(qp, HCA_WC_SUCCESS);
    }
    if (qp->draining) {
        qp->draining = false;
        if (hca_qp_strict(qp)) {
            hca_qp_strict(qp)->release_completions(hca_qp_adapter(qp));
        }
        if (qp->wants_drain_event) {
            hca_qp_ops(qp)->event(&qp->object, HCA_ASYNC_QP_DRAINED);
        }
    }
}

uint32_t hca_sq_next_packet(const HcaQp *qp, const HcaRequest *request)
{
    return (uint32_t)hca_psn_diff(qp->sq.current_psn, request->psn);
}

bool hca_sq_advance(HcaQp *qp, const HcaRequest *request, uint32_t sent)
{
    HcaSendQueue *sq = &qp->sq;

    if (!sent) {
        return false;
    }
    if (hca_sq_next_packet(qp, request) + sent == request->packets) {
        sq->current++;
        sq->reads_pending += is_rd_atomic(request);
    }
    sq->current_psn = hca_psn_add(sq->current_psn, (int32_t)sent);
    if (hca_psn_diff(sq->current_psn, sq->unsent_psn) > 0) {
        sq->unsent_psn = sq->current_psn;
    }
    if (!hca_qp_is_reliable(qp)) {
        sq->unacked_psn = sq->current_psn;
    }
    return true;
}

/* Whether the current request must let earlier ones end first. */
static bool is_fenced(HcaQp *qp, const HcaRequest *request)
{
    const HcaSendQueue *sq = &qp->sq;

    if (request->status != HCA_WC_SUCCESS ||
        (request->fence && sq->reads_pending)) {
        return true;
    }
    /* An earlier request may need the key again, to retransmit. */
    if (request->opcode == HCA_WORK_INVALIDATE) {
        return sq->oldest != sq->current;
    }
    return is_rd_atomic(request) &&
           sq->reads_pending >= MAX(qp->attr.initiator_depth, 1);
}

static bool window_is_open(HcaQp *qp)
{
    const HcaSendQueue *sq = &qp->sq;
    int32_t unacked = hca_psn_diff(sq->current_psn, sq->unacked_psn);

    return !sq->backing_off &&
           (!unacked || !qp->transport->send_window ||
            unacked < qp->transport->send_window(qp)) &&
           sq->current - sq->oldest < sq->size;
}

typedef enum Step {
    STEP_TAKEN,
    STEP_BLOCKED, /* something other than a doorbell will wake the QP */
    STEP_IDLE,
} Step;

static Step process_request(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;
    bool is_new = sq->current == sq->end;
    HcaRequest *request;
    HcaSendWork work;

    if (!window_is_open(qp) || hca_paging_is_paused(qp, HCA_REQUESTER)) {
        return STEP_BLOCKED;
    }
    if (is_new &&
        (qp->attr.state != HCA_QPS_RTS || !fetch_next_request(qp, &work))) {
        return STEP_IDLE;
    }
    request = hca_request_at(qp, sq->current);
    if (!request->executed) {
        if (is_fenced(qp, request)) {
            return STEP_BLOCKED;
        }
        if (!is_new && !hca_request_fetch_again(qp, request, &work)) {
            request->status = HCA_WC_LOCAL_OPERATION;
            return STEP_BLOCKED;
        }

        if (request->packets) {
            return qp->info->transmit(qp, request, &work) ? STEP_TAKEN
                                                          : STEP_BLOCKED;
        }
        request->status = hca_work_execute_local(qp, &work);
        if (request->status != HCA_WC_SUCCESS) {
            hca_blame_key_work(qp, &work);
            return STEP_BLOCKED;
        }
        request->executed = true;
        hca_sched_spend(&qp->sched, hca_work_key_entries(&work) *
                                        (uint32_t)sizeof(uint64_t));
    }
    sq->current++;
    return STEP_TAKEN;
}

static void flush_send_queue(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;
    HcaSendWork work;

    while (sq->oldest != sq->end || (!hca_sched_must_yield(&qp->sched) &&
                                     fetch_next_request(qp, &work))) {
        complete_oldest(qp, HCA_WC_FLUSHED);
        hca_sched_spend(&qp->sched, 0);
    }
}

void hca_sq_finish_flush(HcaQp *qp)
{
    hca_sched_grant_steps(&qp->sched, qp->params.send_depth);
    flush_send_queue(qp);
}

/*
 * After a bad block. A request that waits behind a fence goes back into the
 * queue, where software may cancel it.
 */
static void begin_drain(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;
    const HcaRequest *last =
        sq->current != sq->end ? hca_request_at(qp, sq->end - 1) : NULL;

    qp->must_drain = false;
    if (qp->attr.state != HCA_QPS_RTS) {
        return;
    }
    if (last && last->psn == sq->unsent_psn && !last->executed) {
        sq->end--;
        sq->next_cookie = last->cookie;
        qp->attr.send_psn = last->psn;
    }
    qp->attr.state = HCA_QPS_SQD;
    qp->draining = true;
    qp->wants_drain_event = true;
}

void hca_sq_serve(HcaQp *qp)
{
    Step outcome = STEP_TAKEN;

    while (outcome == STEP_TAKEN && hca_qp_is_sending(qp) && !qp->cq_failed) {
        if (qp->must_drain) {
            begin_drain(qp);
        }
        if (!qp->sq.size) {
            outcome = STEP_IDLE;
        } else {
            outcome = hca_sched_must_yield(&qp->sched) ? STEP_BLOCKED
                                                       : process_request(qp);
        }
        if (outcome == STEP_BLOCKED && qp->sq.current != qp->sq.end) {
            hca_errors_defer(qp, hca_request_at(qp, qp->sq.current)->cookie);
        }
        if (hca_qp_is_sending(qp)) {
            hca_sq_retire(qp);
        }
    }
    if (qp->attr.state >= HCA_QPS_SQE && qp->sq.size) {
        flush_send_queue(qp);
    } else if (outcome == STEP_BLOCKED) {
        set_polled(qp, true);
    } else if (qp->info->send_queue_idle && hca_qp_is_sending(qp) &&
               qp->sq.oldest == qp->sq.end) {
        qp->info->send_queue_idle(qp);
    }
}
