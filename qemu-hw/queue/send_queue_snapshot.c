/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The saved state of a QP's send requests in flight, and what must hold for it.
 */
#include "queue/recv_queue.h"
#include "queue/send_work.h"
#include "queue/snapshot.h"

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

static HcaQp *qp_of(HcaSendQueue *sq)
{
    return HCA_CONTAINER(sq, HcaQp, sq);
}

static void save_requests(HcaSaver *saver, void *owner)
{
    HcaSendQueue *sq = owner;

    for (uint32_t i = sq->oldest; i != sq->end; i++) {
        hca_save_next(saver);
        hca_save_fields(saver, request_fields, hca_request_at(qp_of(owner), i));
    }
}

static bool begin_requests(HcaLoader *loader, void *owner)
{
    HcaSendQueue *sq = owner;

    sq->end = sq->oldest;
    return true;
}

static bool load_request(HcaLoader *loader, void *owner)
{
    HcaSendQueue *sq = owner;

    if (hca_load_index(loader) >= sq->size) {
        return false;
    }
    if (!sq->requests) {
        sq->requests = g_new(HcaRequest, sq->size);
    }
    return hca_load_fields(loader, request_fields,
                           hca_request_at(qp_of(owner), sq->end++));
}

static uint32_t distance(uint32_t from, uint32_t to)
{
    return (to - from) & HCA_PSN_MASK;
}

/* Whether `psn` is one that the request at `count` has yet to get past. */
static bool lies_in(HcaQp *qp, uint32_t count, uint32_t psn)
{
    const HcaRequest *request;

    if (count == qp->sq.end) {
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
    if (!(qp->info->opcodes & 1U << request->opcode)) {
        return false;
    }
    return kind->flow == HCA_LOCAL
               ? !request->packets && (request->executed || !passed)
               : request->packets && !request->executed;
}

/* The requests take up the PSNs one after another, up to the next free one. */
static bool requests_are_in_sequence(HcaQp *qp)
{
    const HcaSendQueue *sq = &qp->sq;
    uint32_t first = sq->oldest == sq->end
                         ? qp->attr.send_psn
                         : hca_request_at(qp, sq->oldest)->psn;
    uint32_t sent = distance(first, sq->unsent_psn);
    uint32_t used = 0;

    for (uint32_t i = sq->oldest; i != sq->end; i++) {
        const HcaRequest *request = hca_request_at(qp, i);

        if (distance(first, request->psn) != used ||
            !is_possible(qp, request, used < sent)) {
            return false;
        }
        used += request->packets;
    }
    return used == distance(first, qp->attr.send_psn) && sent <= used &&
           distance(first, sq->current_psn) <= sent &&
           lies_in(qp, sq->oldest, sq->unacked_psn) &&
           lies_in(qp, sq->current, sq->current_psn) &&
           distance(first, sq->unacked_psn) <=
               distance(first, sq->current_psn) &&
           distance(sq->unacked_psn, sq->unsent_psn) <= HCA_PSN_MASK / 2;
}

static bool check_send_queue(HcaLoader *loader, void *owner)
{
    HcaSendQueue *sq = owner;
    HcaQp *qp = qp_of(owner);
    uint32_t count = sq->end - sq->oldest;

    if (sq->current - sq->oldest > count) {
        return false;
    }
    switch (qp->attr.state) {
    case HCA_QPS_RTS:
    case HCA_QPS_SQD:
        return requests_are_in_sequence(qp);
    case HCA_QPS_SQE:
        return sq->unacked_psn == qp->attr.send_psn &&
               sq->current_psn == qp->attr.send_psn &&
               sq->unsent_psn == qp->attr.send_psn;
    default:
        return qp->attr.state == HCA_QPS_ERROR || !count;
    }
}

const HcaStateField hca_send_queue_fields[] = {
    HCA_NUMBER("oldest", HcaSendQueue, oldest),
    HCA_POST_LOAD(begin_requests),
    HCA_LIST("requests", HcaSendQueue, requests, UINT32_MAX, save_requests,
             load_request),
    HCA_NUMBER("current", HcaSendQueue, current),
    HCA_NUMBER("next_cookie", HcaSendQueue, next_cookie),
    HCA_UP_TO("unacked_psn", HcaSendQueue, unacked_psn, HCA_PSN_MASK),
    HCA_UP_TO("current_psn", HcaSendQueue, current_psn, HCA_PSN_MASK),
    HCA_UP_TO("unsent_psn", HcaSendQueue, unsent_psn, HCA_PSN_MASK),
    HCA_NUMBER("reads_pending", HcaSendQueue, reads_pending),
    HCA_NUMBER("waiting_rnr", HcaSendQueue, backing_off),
    HCA_NUMBER("polled", HcaSendQueue, polled),
    HCA_POST_LOAD(check_send_queue),
    HCA_REBUILT(HcaSendQueue, size, end, helped, answer, deferred_cause,
                deferred_cookie),
    { 0 },
};
