/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of a QP's work in flight, and what must hold for it. */
#include "core/receive.h"
#include "core/send_work.h"
#include "core/snapshot.h"

#define MAX_REQUEST_PACKETS (HCA_MAX_MESSAGE / 256)

static const HcaStateField request_fields[] = {
    HCA_NUMBER("cookie", HcaRequest, cookie),
    HCA_UP_TO("psn", HcaRequest, psn, HCA_PSN_MASK),
    HCA_UP_TO("packets", HcaRequest, packets, MAX_REQUEST_PACKETS),
    HCA_UP_TO("length", HcaRequest, length, HCA_MAX_MESSAGE),
    HCA_UP_TO("opcode", HcaRequest, opcode, HCA_WORK_RECV - 1),
    HCA_UP_TO("status", HcaRequest, status, HCA_WORK_STATUSES - 1),
    HCA_NUMBER("signaled", HcaRequest, signaled),
    HCA_NUMBER("fence", HcaRequest, fence),
    HCA_NUMBER("executed", HcaRequest, executed),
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
        hca_save_fields(saver, request_fields, hca_request_at(qp_of(owner), i));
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
    return hca_load_fields(loader, request_fields,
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

static const HcaStateField requester_fields[] = {
    HCA_NUMBER("oldest", HcaRequester, oldest),
    HCA_POST_LOAD(begin_requests),
    HCA_LIST("requests", HcaRequester, requests, UINT32_MAX, save_requests,
             load_request),
    HCA_NUMBER("current", HcaRequester, current),
    HCA_NUMBER("next_cookie", HcaRequester, next_cookie),
    HCA_UP_TO("unacked_psn", HcaRequester, unacked_psn, HCA_PSN_MASK),
    HCA_UP_TO("current_psn", HcaRequester, current_psn, HCA_PSN_MASK),
    HCA_UP_TO("unsent_psn", HcaRequester, unsent_psn, HCA_PSN_MASK),
    HCA_NUMBER("reads_pending", HcaRequester, reads_pending),
    HCA_NUMBER("retries_used", HcaRequester, retries_used),
    HCA_NUMBER("rnr_retries_used", HcaRequester, rnr_retries_used),
    HCA_NUMBER("retrying", HcaRequester, retrying),
    HCA_NUMBER("waiting_rnr", HcaRequester, waiting_rnr),
    HCA_NUMBER("polled", HcaRequester, polled),
    HCA_NUMBER("has_free_retry", HcaRequester, has_free_retry),
    HCA_ALARM("alarm", HcaRequester, alarm),
    HCA_TIME("link_mark", HcaRequester, link_mark),
    HCA_TIME("excused", HcaRequester, excused),
    HCA_POST_LOAD(check_requester),
    HCA_REBUILT(HcaRequester, size, end, helped, answer, deferred_cause,
                deferred_cookie),
    { 0 },
};

const HcaStateField hca_sge_fields[] = {
    HCA_NUMBER("address", HcaSge, address),
    HCA_NUMBER("length", HcaSge, length),
    HCA_NUMBER("key", HcaSge, key),
    { 0 },
};

static void save_sges(HcaSaver *saver, void *owner)
{
    HcaScatter *scatter = owner;

    for (uint32_t i = 0; i < scatter->count; i++) {
        hca_save_next(saver);
        hca_save_fields(saver, hca_sge_fields, &scatter->sges[i]);
    }
}

static bool load_sge(HcaLoader *loader, void *owner)
{
    HcaScatter *scatter = owner;

    return hca_load_fields(loader, hca_sge_fields,
                           &scatter->sges[scatter->count++]);
}

static const HcaStateField scatter_fields[] = {
    HCA_LIST("sges", HcaScatter, sges, HCA_SCATTER_CAPACITY, save_sges,
             load_sge),
    HCA_REBUILT(HcaScatter, count),
    { 0 },
};

static const HcaStateField recv_fields[] = {
    HCA_NUMBER("cookie", HcaRecvWork, cookie),
    HCA_RECORD("data", HcaRecvWork, data, scatter_fields),
    HCA_REBUILT(HcaRecvWork, left, frame_length, padding, is_filler),
    { 0 },
};

static void save_recv(HcaSaver *saver, void *owner)
{
    HcaResponder *responder = owner;

    if (responder->holds_recv) {
        hca_save_fields(saver, recv_fields, responder->recv);
    }
}

static bool load_recv(HcaLoader *loader, void *owner)
{
    HcaResponder *responder = owner;

    if (!responder->holds_recv) {
        return true;
    }
    responder->recv = g_new0(HcaRecvWork, 1);
    return hca_load_fields(loader, recv_fields, responder->recv);
}

static const HcaStateField answer_fields[] = {
    HCA_UP_TO("operation", HcaAnswer, operation, HCA_OP_ATOMIC_WRITE),
    HCA_UP_TO("psn", HcaAnswer, psn, HCA_PSN_MASK),
    HCA_NUMBER("packets", HcaAnswer, packets),
    HCA_NUMBER("start", HcaAnswer, start),
    HCA_NUMBER("next", HcaAnswer, next),
    HCA_NUMBER("sent_once", HcaAnswer, sent_once),
    HCA_NUMBER("msn", HcaAnswer, msn),
    HCA_NUMBER("xrc_srq", HcaAnswer, xrc_srq),
    HCA_NUMBER("rkey", HcaAnswer, rkey),
    HCA_UP_TO("length", HcaAnswer, length, HCA_MAX_MESSAGE),
    HCA_NUMBER("address", HcaAnswer, address),
    HCA_NUMBER("original", HcaAnswer, original),
    { 0 },
};

static void save_answers(HcaSaver *saver, void *owner)
{
    HcaResponder *responder = owner;

    for (unsigned i = 0; responder->answers && i < HCA_MAX_READS; i++) {
        hca_save_next(saver);
        hca_save_fields(saver, answer_fields, &responder->answers[i]);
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
    return hca_load_fields(loader, answer_fields, answer) &&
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

static const HcaStateField responder_fields[] = {
    HCA_NUMBER("in_message", HcaResponder, in_message),
    HCA_UP_TO("operation", HcaResponder, operation, HCA_OP_WRITE),
    HCA_UP_TO("received", HcaResponder, received,
              HCA_MAX_MESSAGE + HCA_MAX_BURST),
    HCA_NUMBER("xrc_srq", HcaResponder, xrc_srq),
    HCA_NUMBER("rkey", HcaResponder, rkey),
    HCA_NUMBER("length", HcaResponder, length),
    HCA_NUMBER("address", HcaResponder, address),
    HCA_NUMBER("holds_recv", HcaResponder, holds_recv),
    HCA_CUSTOM("recv", HcaResponder, recv, save_recv, load_recv),
    HCA_NUMBER("recv_srq", HcaResponder, recv_srq),
    HCA_UP_TO("forced_status", HcaResponder, forced_status,
              HCA_WORK_STATUSES - 1),
    HCA_LIST("answers", HcaResponder, answers, HCA_MAX_READS, save_answers,
             load_answer),
    HCA_NUMBER("answer_count", HcaResponder, answer_count),
    HCA_NUMBER("msn", HcaResponder, msn),
    HCA_NUMBER("ack_due", HcaResponder, ack_due),
    HCA_REBUILT(HcaResponder, ack_repeats, repeated_psn),
    HCA_NUMBER("nak_due", HcaResponder, nak_due),
    HCA_NUMBER("nak_sent", HcaResponder, nak_sent),
    HCA_POST_LOAD(check_responder),
    { 0 },
};

const HcaStateField hca_transport_fields[] = {
    HCA_RECORD("requester", HcaQp, requester, requester_fields),
    HCA_RECORD("responder", HcaQp, responder, responder_fields),
    { 0 },
};
