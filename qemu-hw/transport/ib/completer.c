/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handles a reliable requester's ACKs, NAKs, responses and timeouts. */
#include "transport/ib/completer.h"

#include "base/bytes.h"
#include "memory/access.h"
#include "port/paused_peers.h"
#include "queue/send_work.h"
#include "sched/scheduler.h"
#include "strict/transport.h"
#include "transport/ib/egress.h"
#include "transport/ib/qp.h"

/* The specification's unit of timeouts, in nanoseconds. */
#define TIMEOUT_UNIT 4096LL
/* About a millisecond. Real adapters have a floor, too. */
#define MIN_TIMEOUT_CODE 8
/*
 * A peer that has not yet taken our packets off the cable has lost none: its
 * host is busy. For up to this long, waiting for it costs no retry.
 */
#define SLOW_PEER_GRACE (10 * HCA_SECOND)

static int64_t timeout_of(const HcaQp *qp)
{
    return MAX(TIMEOUT_UNIT << MAX(qp->attr.path.timeout, MIN_TIMEOUT_CODE),
               qp->object.function->adapter->config.min_ack_timeout * HCA_MS);
}

/* 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on; code 0 is longest. */
static int64_t rnr_delay(unsigned code)
{
    code = code ? code : 32;
    return (code % 2 && code > 1 ? 15 * HCA_US : 10 * HCA_US) << code / 2;
}

void hca_completer_start_timer(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;
    HcaRetry *retry = &hca_ib_qp(qp)->retry;

    if (qp->attr.path.timeout && !hca_soft_timer_is_set(&retry->timer) &&
        sq->unacked_psn != sq->unsent_psn) {
        hca_soft_timer_set(&hca_qp_adapter(qp)->timers, &retry->timer,
                           timeout_of(qp));
    }
}

static void rewind_send_queue(HcaQp *qp)
{
    HcaSendQueue *sq = &qp->sq;
    HcaRetry *retry = &hca_ib_qp(qp)->retry;

    sq->current = sq->oldest;
    sq->current_psn = sq->unacked_psn;
    sq->reads_pending = 0;
    retry->retrying = true;
    hca_soft_timer_cancel(&retry->timer);
}

static void retransmit(HcaQp *qp)
{
    HcaRetry *retry = &hca_ib_qp(qp)->retry;

    if (retry->has_free_retry) {
        retry->has_free_retry = false;
    } else if (retry->retries_used < qp->attr.retries) {
        retry->retries_used++;
    } else if (qp->attr.migration == HCA_PATH_ARMED) {
        hca_qp_migrate(qp);
    } else {
        hca_sq_fail(qp, HCA_WC_RETRIES_EXCEEDED);
        return;
    }
    rewind_send_queue(qp);
    hca_completer_start_timer(qp);
    hca_qp_wake(qp);
}

/* Every packet behind a lost one reports the loss, so retry only once. */
static void sequence_error(HcaQp *qp)
{
    HcaRetry *retry = &hca_ib_qp(qp)->retry;

    if (!retry->retrying) {
        hca_qp_count(qp, HCA_STAT_SEQUENCE_ERRORS);
        retransmit(qp);
    }
}

static void handle_rnr_nak(HcaQp *qp, unsigned timer_code)
{
    HcaSendQueue *sq = &qp->sq;
    HcaRetry *retry = &hca_ib_qp(qp)->retry;
    HcaAdapter *adapter = hca_qp_adapter(qp);

    if (sq->backing_off) {
        return;
    }
    hca_qp_count(qp, HCA_STAT_RNR_NAKS);
    if (qp->attr.rnr_retries != HCA_RNR_FOR_EVER &&
        retry->rnr_retries_used >= qp->attr.rnr_retries) {
        hca_sq_fail(qp, HCA_WC_RNR_RETRIES_EXCEEDED);
        return;
    }
    retry->rnr_retries_used += retry->rnr_retries_used < UINT8_MAX;
    rewind_send_queue(qp);
    retry->retries_used = 0;
    retry->excused = 0;
    sq->backing_off = true;
    hca_soft_timer_set(&adapter->timers, &retry->timer, rnr_delay(timer_code));
}

static bool peer_is_only_slow(HcaQp *qp, HcaLink *link)
{
    HcaSendQueue *sq = &qp->sq;
    HcaRetry *retry = &hca_ib_qp(qp)->retry;
    bool retry_is_unsent = sq->current_psn == sq->unacked_psn;

    if (hca_link_peer_is_paused(link)) {
        return true;
    }
    if (hca_qp_peer_is_paused(qp, link)) {
        retry->has_free_retry = true;
        return true;
    }
    if (retry->excused >= SLOW_PEER_GRACE ||
        (!retry_is_unsent &&
         ((retry->marked_link && retry->marked_link != link) ||
          hca_link_delivered(link, retry->link_mark)))) {
        return false;
    }
    retry->excused += timeout_of(qp);
    return true;
}

void hca_completer_timer_expired(HcaSoftTimer *timer)
{
    HcaQp *qp = hca_qp_of_ib(HCA_CONTAINER(timer, HcaIbQp, retry.timer));
    HcaSendQueue *sq = &qp->sq;
    HcaLink *link = hca_qp_egress(qp)->link;
    bool excused;

    if (sq->backing_off) {
        sq->backing_off = false;
        hca_qp_wake(qp);
        return;
    }
    excused =
        hca_paging_is_paused(qp, HCA_REQUESTER) || peer_is_only_slow(qp, link);
    /* If it is our own host that is busy, the answer is waiting. */
    hca_link_poll(link);
    if (!hca_qp_is_sending(qp) || hca_soft_timer_is_set(timer) ||
        sq->unacked_psn == sq->unsent_psn) {
        return;
    }
    if (excused) {
        hca_completer_start_timer(qp);
    } else {
        hca_qp_count(qp, HCA_STAT_TIMEOUTS);
        retransmit(qp);
    }
}

static void advance_unacked_psn(HcaQp *qp, int32_t packets)
{
    HcaSendQueue *sq = &qp->sq;
    HcaRetry *retry = &hca_ib_qp(qp)->retry;

    sq->unacked_psn = hca_psn_add(sq->unacked_psn, packets);
    if (hca_psn_diff(sq->unacked_psn, sq->current_psn) > 0) {
        sq->current_psn = sq->unacked_psn;
    }
    retry->retries_used = 0;
    retry->rnr_retries_used = 0;
    retry->excused = 0;
    retry->retrying = false;
    sq->backing_off = false;
    hca_soft_timer_cancel(&retry->timer);
    if (sq->polled || sq->current != sq->end || hca_ib_qp(qp)->dc.open) {
        hca_qp_wake(qp);
    }
    hca_sq_retire(qp);
}

/* The packets of the oldest request that are not yet acknowledged. */
static int32_t unacked_packets(HcaQp *qp)
{
    const HcaRequest *request = hca_request_at(qp, qp->sq.oldest);

    return (int32_t)request->packets -
           hca_psn_diff(qp->sq.unacked_psn, request->psn);
}

static const HcaWorkKind *oldest_kind(HcaQp *qp)
{
    return hca_work_kind(hca_request_at(qp, qp->sq.oldest)->opcode);
}

/* Returns whether all before `psn` is now acknowledged. */
static bool acknowledge_up_to(HcaQp *qp, uint32_t psn)
{
    while (hca_qp_is_sending(qp)) {
        int32_t gap = hca_psn_diff(psn, qp->sq.unacked_psn);

        if (!gap) {
            return true;
        }
        if (hca_operation_is_rd_atomic(oldest_kind(qp)->operation)) {
            sequence_error(qp);
            break;
        }
        advance_unacked_psn(qp, MIN(gap, unacked_packets(qp)));
    }
    return false;
}

static void handle_nak(HcaQp *qp, uint8_t syndrome)
{
    switch (syndrome) {
    case HCA_NAK_SEQUENCE:
        sequence_error(qp);
        break;
    case HCA_NAK_INVALID:
        hca_sq_fail(qp, HCA_WC_REMOTE_INVALID);
        break;
    case HCA_NAK_ACCESS:
        hca_sq_fail(qp, HCA_WC_REMOTE_ACCESS);
        break;
    case HCA_NAK_OPERATION:
        hca_sq_fail(qp, HCA_WC_REMOTE_OPERATION);
        break;
    default:
        if ((syndrome & HCA_AETH_KIND) == HCA_AETH_RNR) {
            handle_rnr_nak(qp, syndrome & HCA_AETH_VALUE);
        } else {
            hca_sq_fail(qp, HCA_WC_BAD_RESPONSE);
        }
    }
}

static bool response_matches(HcaQp *qp, const HcaPacket *packet, uint32_t left)
{
    HcaOperation asked = oldest_kind(qp)->operation;
    uint32_t full = hca_packet_count(packet) * hca_qp_mtu(qp);

    /* A larger one is answered as a read is. */
    if (hca_operation_is_atomic(asked) && left <= sizeof(packet->original)) {
        return packet->opcode.operation == HCA_OP_ATOMIC_ACK;
    }
    left = asked == HCA_OP_READ || hca_operation_is_atomic(asked) ? left : 0;
    return hca_operation_is_rd_atomic(asked) &&
           packet->opcode.operation == HCA_OP_READ_RESPONSE &&
           (!packet->burst_mtu || packet->burst_mtu == hca_qp_mtu(qp)) &&
           packet->length == MIN(left, full) &&
           packet->opcode.last == (left <= full);
}

/* A response that goes into the CQE is copied to `kept` until it completes. */
static HcaWorkStatus store_response(HcaQp *qp, const HcaPacket *packet,
                                    uint8_t kept[HCA_MAX_COMPLETION_DATA],
                                    HcaPageMiss *miss)
{
    const HcaRequest *request = hca_request_at(qp, qp->sq.oldest);
    uint32_t offset =
        (uint32_t)hca_psn_diff(packet->psn, request->psn) * hca_qp_mtu(qp);
    bool atomic = packet->opcode.operation == HCA_OP_ATOMIC_ACK;
    /* As on the cards that have them, only 8 bytes come in the host's order. */
    uint64_t original = request->length == sizeof(uint64_t)
                            ? GUINT64_TO_LE(packet->original)
                            : GUINT64_TO_BE(packet->original << 32);
    const void *data = atomic ? (const void *)&original : packet->payload;
    uint32_t length =
        atomic ? MIN(request->length, sizeof(original)) : packet->length;
    HcaSendWork work;

    if (!response_matches(qp, packet, request->length - offset)) {
        return HCA_WC_BAD_RESPONSE;
    }
    if (!length) {
        return HCA_WC_SUCCESS;
    }
    if (!hca_request_fetch_again(qp, request, &work)) {
        return HCA_WC_LOCAL_OPERATION;
    }
    if (hca_qp_strict(qp)) {
        hca_strict_before_response(qp, qp->sq.oldest, &work, offset + length);
    }
    if (request->signaled && length == request->length &&
        hca_qp_completes_with_data(qp, request->opcode, length) &&
        hca_scatter_is_accessible(qp->params.pd, &work.data, true)) {
        qp->sq.answer = memcpy(kept, data, length);
        if (atomic && length == sizeof(original)) {
            hca_put64(kept, packet->original);
        }
        return HCA_WC_SUCCESS;
    }
    return hca_qp_end_access(qp, HCA_REQUESTER,
                             hca_scatter_fill(qp->params.pd, &work.data, offset,
                                              data, length, miss))
               ? HCA_WC_SUCCESS
               : HCA_WC_LOCAL_PROTECTION;
}

static void handle_response(HcaQp *qp, const HcaPacket *packet)
{
    bool is_ack = packet->opcode.operation == HCA_OP_ACK;
    uint8_t kept[HCA_MAX_COMPLETION_DATA];
    HcaPageMiss miss = { 0 };
    HcaWorkStatus status;

    if (is_ack && (packet->syndrome & HCA_AETH_KIND) == HCA_AETH_ACK) {
        acknowledge_up_to(qp, hca_psn_add(packet->psn, 1));
        return;
    }
    if (!acknowledge_up_to(qp, packet->psn)) {
        return;
    }
    if (is_ack) {
        handle_nak(qp, packet->syndrome);
        return;
    }
    status = store_response(qp, packet, kept, &miss);
    if (status == HCA_WC_SUCCESS) {
        advance_unacked_psn(qp, (int32_t)hca_packet_count(packet));
        qp->sq.answer = NULL;
    } else if (status == HCA_WC_LOCAL_PROTECTION &&
               hca_paging_pause(qp, HCA_REQUESTER, packet->psn, &miss)) {
        /* The response is lost, and asked for again when the page is there. */
        rewind_send_queue(qp);
    } else {
        hca_sq_fail(qp, status);
    }
}

void hca_completer_receive(HcaQp *qp, const HcaPacket *packet)
{
    const HcaSendQueue *sq = &qp->sq;
    int32_t count = (int32_t)hca_packet_count(packet);
    int32_t start = hca_psn_diff(packet->psn, sq->unacked_psn);
    int32_t awaited = hca_psn_diff(sq->unsent_psn, sq->unacked_psn);
    HcaPacket rest;

    /* Drops duplicates, and responses to what was never sent. */
    if (!hca_qp_is_sending(qp) || start + count <= 0 ||
        start + count > awaited) {
        return;
    }
    if (start < 0) {
        hca_packet_slice(packet, (uint32_t)-start, (uint32_t)(start + count),
                         &rest);
        packet = &rest;
    }
    handle_response(qp, packet);
    if (hca_qp_is_sending(qp)) {
        hca_completer_start_timer(qp);
    }
}
