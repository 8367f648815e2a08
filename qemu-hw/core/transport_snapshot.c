/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of a QP's work in flight, and what must hold for it. */
#include "core/receive.h"
#include "core/send_work.h"
#include "core/snapshot.h"

#define MAX_REQUEST_PACKETS (HCA_MAX_MESSAGE / 256)

static const HcaRow request_rows[] = {
    HCA_NUMBER(HcaRequest, cookie),
    HCA_UP_TO(HcaRequest, psn, HCA_PSN_MASK),
    HCA_UP_TO(HcaRequest, packets, MAX_REQUEST_PACKETS),
    HCA_UP_TO(HcaRequest, length, HCA_MAX_MESSAGE),
    HCA_UP_TO(HcaRequest, opcode, HCA_WORK_RECV - 1),
    HCA_UP_TO(HcaRequest, status, HCA_WORK_STATUSES - 1),
    HCA_NUMBER(HcaRequest, signaled),
    HCA_NUMBER(HcaRequest, fence),
    HCA_NUMBER(HcaRequest, executed),
    { 0 },
};

static HcaQp *qp_of(HcaRequester *requester)
{
    return HCA_CONTAINER(requester, HcaQp, requester);
}

static void save_requests(HcaSaver *saver, void *owner)
{
    HcaRequester *requester = owner;

    for (uint32_t i = requester->oldest; i != requester->end; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, request_rows, hca_request_at(qp_of(owner), i));
    }
}

static bool begin_requests(HcaLoader *loader, void *owner)
{
    HcaRequester *requester = owner;

    requester->end = requester->oldest;
    return true;
}

static bool load_request(HcaLoader *loader, void *owner)
{
    HcaRequester *requester = owner;

    if (hca_load_index(loader) >= requester->size) {
        return false;
    }
    if (!requester->requests) {
        requester->requests = g_new(HcaRequest, requester->size);
    }
    return hca_load_rows(loader, request_rows,
                         hca_request_at(qp_of(owner), requester->end++));
}

static uint32_t distance(uint32_t from, uint32_t to)
{
    return (to - from) & HCA_PSN_MASK;
}

/* Whether `psn` is one that the request at `count` has yet to get past. */
static bool lies_in(HcaQp *qp, uint32_t count, uint32_t psn)
{
    const HcaRequest *request;

    if (count == qp->requester.end) {
        return psn == qp->attr.send_psn;
    }
    request = hca_request_at(qp, count);
    return distance(request->psn, psn) < MAX(request->packets, 1);
}

/* `passed` says that packets of later requests have been sent. */
static bool is_possible(const HcaQp *qp, const HcaRequest *request, bool passed)
{
    const HcaWorkKind *kind = hca_work_kind(request->opcode);

    if (request->status != HCA_WC_SUCCESS) {
        return !request->executed;
    }
    if (!(kind->qp_types & 1U << qp->params.type)) {
        return false;
    }
    return kind->flow == HCA_LOCAL
               ? !request->packets && (request->executed || !passed)
               : request->packets && !request->executed;
}

/* The requests take up the PSNs one after another, up to the next free one. */
static bool requests_are_in_sequence(HcaQp *qp)
{
    const HcaRequester *requester = &qp->requester;
    uint32_t first = requester->oldest == requester->end
                         ? qp->attr.send_psn
                         : hca_request_at(qp, requester->oldest)->psn;
    uint32_t sent = distance(first, requester->unsent_psn);
    uint32_t used = 0;

    for (uint32_t i = requester->oldest; i != requester->end; i++) {
        const HcaRequest *request = hca_request_at(qp, i);

        if (distance(first, request->psn) != used ||
            !is_possible(qp, request, used < sent)) {
            return false;
        }
        used += request->packets;
    }
    return used == distance(first, qp->attr.send_psn) && sent <= used &&
           distance(first, requester->current_psn) <= sent &&
           lies_in(qp, requester->oldest, requester->unacked_psn) &&
           lies_in(qp, requester->current, requester->current_psn) &&
           distance(first, requester->unacked_psn) <=
               distance(first, requester->current_psn) &&
           distance(requester->unacked_psn, requester->unsent_psn) <=
               HCA_PSN_MASK / 2;
}

static bool check_requester(HcaLoader *loader, void *owner)
{
    HcaRequester *requester = owner;
    HcaQp *qp = qp_of(owner);
    uint32_t count = requester->end - requester->oldest;

    if (requester->current - requester->oldest > count ||
        (hca_alarm_is_set(&requester->alarm) &&
         !(hca_qp_is_sending(qp) && hca_qp_is_reliable(qp)))) {
        return false;
    }
    switch (qp->attr.state) {
    case HCA_QPS_RTS:
    case HCA_QPS_SQD:
        return requests_are_in_sequence(qp);
    case HCA_QPS_SQE:
        return requester->unacked_psn == qp->attr.send_psn &&
               requester->current_psn == qp->attr.send_psn &&
               requester->unsent_psn == qp->attr.send_psn;
    default:
        return qp->attr.state == HCA_QPS_ERROR || !count;
    }
}

static const HcaRow requester_rows[] = {
    HCA_NUMBER(HcaRequester, oldest),
    HCA_THEN(begin_requests),
    HCA_LIST(HcaRequester, requests, UINT32_MAX, save_requests, load_request),
    HCA_NUMBER(HcaRequester, current),
    HCA_NUMBER(HcaRequester, next_cookie),
    HCA_UP_TO(HcaRequester, unacked_psn, HCA_PSN_MASK),
    HCA_UP_TO(HcaRequester, current_psn, HCA_PSN_MASK),
    HCA_UP_TO(HcaRequester, unsent_psn, HCA_PSN_MASK),
    HCA_NUMBER(HcaRequester, reads_pending),
    HCA_NUMBER(HcaRequester, retries_used),
    HCA_NUMBER(HcaRequester, rnr_retries_used),
    HCA_NUMBER(HcaRequester, retrying),
    HCA_NUMBER(HcaRequester, waiting_rnr),
    HCA_NUMBER(HcaRequester, polled),
    HCA_NUMBER(HcaRequester, has_free_retry),
    HCA_ALARM(HcaRequester, alarm),
    HCA_TIME(HcaRequester, link_mark),
    HCA_TIME(HcaRequester, excused),
    HCA_THEN(check_requester),
    HCA_REBUILT(HcaRequester, size, end, helped, answer, deferred_cause,
                deferred_cookie),
    { 0 },
};

const HcaRow hca_sge_rows[] = {
    HCA_NUMBER(HcaSge, address),
    HCA_NUMBER(HcaSge, length),
    HCA_NUMBER(HcaSge, key),
    { 0 },
};

static void save_sges(HcaSaver *saver, void *owner)
{
    HcaScatter *scatter = owner;

    for (uint32_t i = 0; i < scatter->count; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, hca_sge_rows, &scatter->sges[i]);
    }
}

static bool load_sge(HcaLoader *loader, void *owner)
{
    HcaScatter *scatter = owner;

    return hca_load_rows(loader, hca_sge_rows,
                         &scatter->sges[scatter->count++]);
}

static const HcaRow scatter_rows[] = {
    HCA_LIST(HcaScatter, sges, HCA_SCATTER_CAPACITY, save_sges, load_sge),
    HCA_REBUILT(HcaScatter, count),
    { 0 },
};

static const HcaRow recv_rows[] = {
    HCA_NUMBER(HcaRecvWork, cookie),
    HCA_RECORD(HcaRecvWork, data, scatter_rows),
    HCA_REBUILT(HcaRecvWork, left, frame_length, padding, is_filler),
    { 0 },
};

static void save_recv(HcaSaver *saver, void *owner)
{
    HcaResponder *responder = owner;

    if (responder->holds_recv) {
        hca_save_rows(saver, recv_rows, responder->recv);
    }
}

static bool load_recv(HcaLoader *loader, void *owner)
{
    HcaResponder *responder = owner;

    if (!responder->holds_recv) {
        return true;
    }
    responder->recv = g_new0(HcaRecvWork, 1);
    return hca_load_rows(loader, recv_rows, responder->recv);
}

static const HcaRow answer_rows[] = {
    HCA_UP_TO(HcaAnswer, operation, HCA_OP_ATOMIC_WRITE),
    HCA_UP_TO(HcaAnswer, psn, HCA_PSN_MASK),
    HCA_NUMBER(HcaAnswer, packets),
    HCA_NUMBER(HcaAnswer, start),
    HCA_NUMBER(HcaAnswer, next),
    HCA_NUMBER(HcaAnswer, sent_once),
    HCA_NUMBER(HcaAnswer, msn),
    HCA_NUMBER(HcaAnswer, xrc_srq),
    HCA_NUMBER(HcaAnswer, rkey),
    HCA_UP_TO(HcaAnswer, length, HCA_MAX_MESSAGE),
    HCA_NUMBER(HcaAnswer, address),
    HCA_NUMBER(HcaAnswer, original),
    { 0 },
};

static void save_answers(HcaSaver *saver, void *owner)
{
    HcaResponder *responder = owner;

    for (unsigned i = 0; responder->answers && i < HCA_MAX_READS; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, answer_rows, &responder->answers[i]);
    }
}

static bool load_answer(HcaLoader *loader, void *owner)
{
    HcaResponder *responder = owner;
    HcaQp *qp = HCA_CONTAINER(owner, HcaQp, responder);
    HcaAnswer *answer;

    if (!responder->answers) {
        responder->answers = g_new0(HcaAnswer, HCA_MAX_READS);
    }
    answer = &responder->answers[hca_load_index(loader)];
    return hca_load_rows(loader, answer_rows, answer) &&
           answer->next <= answer->packets &&
           (!answer->packets ||
            (hca_operation_is_answered(answer->operation) &&
             (answer->operation == HCA_OP_READ || !answer->length) &&
             answer->packets ==
                 hca_packets_in(answer->length, hca_qp_mtu(qp))));
}

/* An XRC target's SRQ may have gone, which the next packet would then show. */
static bool recv_has_source(HcaQp *qp)
{
    const HcaResponder *responder = &qp->responder;
    uint32_t srq = responder->recv_srq;

    if (qp->params.xrcd) {
        return responder->in_message && srq == responder->xrc_srq &&
               (hca_xrc_srq(qp, srq) ||
                !hca_object_find(qp->object.function, HCA_KIND_SRQ, srq));
    }
    return qp->params.srq ? srq == qp->params.srq->object.handle
                          : qp->params.has_recv_queue && !srq;
}

static bool check_responder(HcaLoader *loader, void *owner)
{
    const HcaResponder *responder = owner;
    HcaQp *qp = HCA_CONTAINER(owner, HcaQp, responder);
    bool answers =
        responder->answers || responder->ack_due || responder->nak_due;

    return (!answers || (hca_qp_is_reliable(qp) && qp->attr.mtu)) &&
           (responder->holds_recv
                ? hca_qp_is_receiving(qp) && recv_has_source(qp)
                : !responder->recv_srq);
}

static const HcaRow responder_rows[] = {
    HCA_NUMBER(HcaResponder, in_message),
    HCA_UP_TO(HcaResponder, operation, HCA_OP_WRITE),
    HCA_UP_TO(HcaResponder, received, HCA_MAX_MESSAGE + HCA_MAX_BURST),
    HCA_NUMBER(HcaResponder, xrc_srq),
    HCA_NUMBER(HcaResponder, rkey),
    HCA_NUMBER(HcaResponder, length),
    HCA_NUMBER(HcaResponder, address),
    HCA_NUMBER(HcaResponder, holds_recv),
    HCA_CUSTOM(HcaResponder, recv, save_recv, load_recv),
    HCA_NUMBER(HcaResponder, recv_srq),
    HCA_UP_TO(HcaResponder, forced_status, HCA_WORK_STATUSES - 1),
    HCA_LIST(HcaResponder, answers, HCA_MAX_READS, save_answers, load_answer),
    HCA_NUMBER(HcaResponder, answer_count),
    HCA_NUMBER(HcaResponder, msn),
    HCA_NUMBER(HcaResponder, ack_due),
    HCA_REBUILT(HcaResponder, ack_repeats, repeated_psn),
    HCA_NUMBER(HcaResponder, nak_due),
    HCA_NUMBER(HcaResponder, nak_sent),
    HCA_THEN(check_responder),
    { 0 },
};

const HcaRow hca_transport_rows[] = {
    HCA_RECORD(HcaQp, requester, requester_rows),
    HCA_RECORD(HcaQp, responder, responder_rows),
    { 0 },
};
