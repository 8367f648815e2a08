/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes up send requests, has them sent, and completes them. */
#include "core/requester.h"

#include "core/acknowledge.h"
#include "core/connected.h"
#include "core/connection.h"
#include "core/datagram.h"
#include "core/diagnosis.h"
#include "core/egress.h"
#include "core/fault.h"
#include "core/memory.h"
#include "core/scheduler.h"
#include "core/send_work.h"

#include <string.h>

/* So many bytes may be unacknowledged. */
#define WINDOW_BYTES (4 << 20)
/* A loss has all that is in flight sent again, and other stations are slow. */
#define LOSSY_WINDOW_PACKETS 128

/* A power of two. */
static uint32_t ring_size(uint32_t send_depth)
{
    uint32_t size = HCA_WINDOW_REQUESTS;

    while (size > send_depth) {
        size /= 2;
    }
    return size;
}

size_t hca_requester_size(uint32_t send_depth)
{
    return ring_size(send_depth) * sizeof(HcaRequest);
}

HcaRequest *hca_request_at(HcaQp *qp, uint32_t count)
{
    return &qp->requester.requests[count & (qp->requester.size - 1)];
}

void hca_requester_reset(HcaQp *qp)
{
    hca_alarm_fini(&qp->requester.alarm);
    g_free(qp->requester.requests);
    g_free(qp->requester.deferred_cause);
    qp->requester = (HcaRequester){
        .size = ring_size(qp->params.send_depth),
        .alarm.ring = hca_requester_alarm,
    };
}

void hca_requester_start(HcaQp *qp)
{
    HcaRequester *requester = &qp->requester;

    requester->unacked_psn = qp->attr.send_psn;
    requester->current_psn = qp->attr.send_psn;
    requester->unsent_psn = qp->attr.send_psn;
}

static void set_polled(HcaQp *qp, bool polled)
{
    /* A guest that lends its thread is not told to spare all its doorbells. */
    bool tells = polled ? !qp->requester.helped
                        : hca_qp_adapter(qp)->attention.lagging != qp;

    if (qp->requester.polled != polled && tells &&
        hca_qp_ops(qp)->set_send_polled) {
        hca_qp_ops(qp)->set_send_polled(qp, polled ? HCA_COMES_SOON
                                                   : HCA_COMES_NOT);
    }
    qp->requester.polled = polled;
}

static HcaFetch fetch(HcaQp *qp, uint32_t cookie, HcaSendWork *work)
{
    memset(work, 0, offsetof(HcaSendWork, data.sges));
    return hca_qp_ops(qp)->fetch_send(qp, cookie, work);
}

bool hca_request_fetch_again(HcaQp *qp, const HcaRequest *request,
                             HcaSendWork *work)
{
    return fetch(qp, request->cookie, work) == HCA_FETCH_OK &&
           work->opcode == request->opcode &&
           hca_work_check(qp, work) == HCA_WC_SUCCESS &&
           hca_work_length(work) == request->length &&
           hca_work_packets(qp, work) == request->packets;
}

void hca_request_lacks_memory(HcaQp *qp, HcaRequest *request)
{
    if (!hca_paging_pause(qp, HCA_REQUESTER, request->psn)) {
        request->status = HCA_WC_LOCAL_PROTECTION;
    }
}

static HcaWorkStatus check_new(HcaQp *qp, const HcaSendWork *work)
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

/* Appends the queue's next request to the ring, which must have room. */
static bool take_up(HcaQp *qp, HcaSendWork *work)
{
    HcaRequester *requester = &qp->requester;
    HcaFetch fetched = fetch(qp, requester->next_cookie, work);
    HcaRequest *request;

    if (fetched == HCA_FETCH_EMPTY && requester->polled) {
        set_polled(qp, false);
        fetched = fetch(qp, requester->next_cookie, work);
    }
    if (fetched == HCA_FETCH_BROKEN) {
        hca_qp_fail(qp, HCA_ASYNC_QP_FATAL);
    }
    if (fetched == HCA_FETCH_EMPTY || fetched == HCA_FETCH_BROKEN) {
        return false;
    }
    if (!requester->requests) {
        requester->requests = g_new(HcaRequest, requester->size);
    }
    request = hca_request_at(qp, requester->end++);
    *request = (HcaRequest){
        .cookie = requester->next_cookie,
        .psn = qp->attr.send_psn,
        .opcode = work->opcode,
        .status = fetched == HCA_FETCH_OK && hca_qp_is_sending(qp)
                      ? check_new(qp, work)
                      : HCA_WC_LOCAL_OPERATION,
        .signaled = work->signaled || qp->params.signal_all,
        .fence = work->fence,
    };
    requester->next_cookie = work->next_cookie;
    if (request->status == HCA_WC_SUCCESS) {
        request->length = (uint32_t)hca_work_length(work);
        request->packets = hca_work_packets(qp, work);
        qp->attr.send_psn =
            hca_psn_add(request->psn, (int32_t)request->packets);
    }
    return true;
}

static bool is_answered(const HcaRequest *request)
{
    return hca_operation_is_answered(hca_work_kind(request->opcode)->operation);
}

static void complete_oldest(HcaQp *qp, HcaWorkStatus status)
{
    HcaRequester *requester = &qp->requester;
    const HcaRequest *request = hca_request_at(qp, requester->oldest);
    HcaCompletion completion = {
        .cookie = request->cookie,
        .opcode = request->opcode,
        .status = status,
        .length = status == HCA_WC_SUCCESS ? request->length : 0,
        .data = g_steal_pointer(&requester->answer),
    };

    if (requester->current == requester->oldest) {
        requester->current++;
    } else if (is_answered(request)) {
        requester->reads_pending--;
    }
    requester->oldest++;
    if (request->signaled || status != HCA_WC_SUCCESS) {
        hca_qp_complete(qp, qp->params.send_cq, &completion);
    }
}

void hca_requester_fail(HcaQp *qp, HcaWorkStatus status)
{
    complete_oldest(qp, status);
    if (hca_qp_is_reliable(qp)) {
        hca_qp_enter_error(qp);
        return;
    }
    qp->attr.state = HCA_QPS_SQE;
    qp->draining = false;
    hca_requester_start(qp);
    hca_qp_wake(qp);
}

static bool has_ended(const HcaRequester *requester, const HcaRequest *request)
{
    return request->packets
               ? hca_psn_diff(requester->unacked_psn, request->psn) >=
                     (int32_t)request->packets
               : request->executed;
}

void hca_requester_retire(HcaQp *qp)
{
    HcaRequester *requester = &qp->requester;

    while (requester->oldest != requester->end) {
        const HcaRequest *request = hca_request_at(qp, requester->oldest);

        if (request->status != HCA_WC_SUCCESS) {
            hca_requester_fail(qp, request->status);
            return;
        }
        if (!has_ended(requester, request)) {
            return;
        }
        complete_oldest(qp, HCA_WC_SUCCESS);
    }
    if (qp->draining) {
        qp->draining = false;
        if (qp->wants_drain_event) {
            hca_qp_ops(qp)->event(&qp->object, HCA_ASYNC_QP_DRAINED);
        }
    }
}

static uint32_t send_from(HcaQp *qp, HcaRequest *request,
                          const HcaSendWork *work, uint32_t first)
{
    if (hca_qp_is_raw(qp)) {
        return hca_raw_send(qp, request, work, first);
    }
    if (qp->params.type == HCA_QPT_DC_INITIATOR && !hca_dc_aim(qp, work)) {
        return 0;
    }
    return hca_qp_is_datagram(qp)
               ? hca_datagram_send(qp, request, work, first)
               : hca_connected_send(qp, request, work, first);
}

static bool transmit(HcaQp *qp, HcaRequest *request, const HcaSendWork *work)
{
    HcaRequester *requester = &qp->requester;
    uint32_t first =
        (uint32_t)hca_psn_diff(requester->current_psn, request->psn);
    uint32_t sent = send_from(qp, request, work, first);

    if (!sent) {
        return false;
    }
    requester->current_psn = hca_psn_add(requester->current_psn, (int32_t)sent);
    if (hca_psn_diff(requester->current_psn, requester->unsent_psn) > 0) {
        requester->unsent_psn = requester->current_psn;
    }
    if (first + sent == request->packets) {
        requester->current++;
        requester->reads_pending += is_answered(request);
    }
    if (hca_qp_is_reliable(qp)) {
        hca_requester_await_ack(qp);
    } else {
        requester->unacked_psn = requester->current_psn;
    }
    return true;
}

/* Whether the current request must let earlier ones end first. */
static bool is_held_back(HcaQp *qp, const HcaRequest *request)
{
    const HcaRequester *requester = &qp->requester;

    if (request->status != HCA_WC_SUCCESS ||
        (request->fence && requester->reads_pending)) {
        return true;
    }
    /* An earlier request may need the key again, to retransmit. */
    if (request->opcode == HCA_WORK_INVALIDATE) {
        return requester->oldest != requester->current;
    }
    return is_answered(request) &&
           requester->reads_pending >= MAX(qp->attr.initiator_depth, 1);
}

static int32_t window_packets(HcaQp *qp)
{
    if (qp->connection) {
        return HCA_WINDOW_REQUESTS;
    }
    return hca_qp_egress(qp)->link->peer_abilities & HCA_ABILITY_LOSSY
               ? LOSSY_WINDOW_PACKETS
               : WINDOW_BYTES / hca_qp_mtu(qp);
}

static bool window_is_open(HcaQp *qp)
{
    const HcaRequester *requester = &qp->requester;
    int32_t unacked =
        hca_psn_diff(requester->current_psn, requester->unacked_psn);

    return !requester->waiting_rnr && unacked < window_packets(qp) &&
           requester->current - requester->oldest < requester->size;
}

typedef enum Step {
    STEP_TAKEN,
    STEP_BLOCKED, /* something other than a doorbell will wake the QP */
    STEP_IDLE,
} Step;

static Step step(HcaQp *qp)
{
    HcaRequester *requester = &qp->requester;
    bool is_new = requester->current == requester->end;
    HcaRequest *request;
    HcaSendWork work;

    if (!window_is_open(qp) || hca_paging_is_paused(qp, HCA_REQUESTER)) {
        return STEP_BLOCKED;
    }
    if (is_new && (qp->attr.state != HCA_QPS_RTS || !take_up(qp, &work))) {
        return STEP_IDLE;
    }
    request = hca_request_at(qp, requester->current);
    if (!request->executed) {
        if (is_held_back(qp, request)) {
            return STEP_BLOCKED;
        }
        if (!is_new && !hca_request_fetch_again(qp, request, &work)) {
            request->status = HCA_WC_LOCAL_OPERATION;
            return STEP_BLOCKED;
        }
        if (request->packets && qp->connection) {
            return hca_rdmap_transmit(qp, request, &work) ? STEP_TAKEN
                                                          : STEP_BLOCKED;
        }
        if (request->packets) {
            return transmit(qp, request, &work) ? STEP_TAKEN : STEP_BLOCKED;
        }
        request->status = hca_work_execute_local(qp, &work);
        if (request->status != HCA_WC_SUCCESS) {
            hca_blame_key_work(qp, &work);
            return STEP_BLOCKED;
        }
        request->executed = true;
        hca_qp_spend(
            qp, (work.update ? work.update->count : work.mapping.page_count) *
                    (uint32_t)sizeof(uint64_t));
    }
    requester->current++;
    return STEP_TAKEN;
}

static void flush(HcaQp *qp)
{
    HcaRequester *requester = &qp->requester;
    HcaSendWork work;

    while (requester->oldest != requester->end ||
           (!hca_qp_yields(qp) && take_up(qp, &work))) {
        complete_oldest(qp, HCA_WC_FLUSHED);
        hca_qp_spend(qp, 0);
    }
}

void hca_requester_finish_flush(HcaQp *qp)
{
    hca_qp_grant_steps(qp, qp->params.send_depth);
    flush(qp);
}

void hca_requester_serve(HcaQp *qp)
{
    Step outcome = STEP_TAKEN;

    while (outcome == STEP_TAKEN && hca_qp_is_sending(qp) && !qp->cq_failed) {
        if (!qp->requester.size) {
            outcome = STEP_IDLE;
        } else {
            outcome = hca_qp_yields(qp) ? STEP_BLOCKED : step(qp);
        }
        if (outcome == STEP_BLOCKED &&
            qp->requester.current != qp->requester.end) {
            hca_errors_defer(qp,
                             hca_request_at(qp, qp->requester.current)->cookie);
        }
        if (hca_qp_is_sending(qp)) {
            hca_requester_retire(qp);
        }
    }
    if (qp->attr.state >= HCA_QPS_SQE && qp->requester.size) {
        flush(qp);
    } else if (outcome == STEP_BLOCKED) {
        set_polled(qp, true);
    } else if (qp->dc.open && hca_qp_is_sending(qp) &&
               qp->requester.oldest == qp->requester.end) {
        hca_dc_disconnect(qp);
    }
}
