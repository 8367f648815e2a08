/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts a connected QP's requests in sequence, and executes sends and writes. */
#include "transport/ib/responder.h"

#include "memory/access.h"
#include "memory/diagnosis.h"
#include "queue/diagnosis.h"
#include "queue/recv_queue.h"
#include "queue/tag_match.h"
#include "sched/scheduler.h"
#include "strict/transport.h"
#include "transport/ib/diagnosis.h"
#include "transport/ib/responder_resources.h"
#include "transport/ib/roce.h"

/* How each error shows to the peer. */
static const uint8_t naks[] = {
    [HCA_INVALID_REQUEST] = HCA_NAK_INVALID,
    [HCA_ACCESS_DENIED] = HCA_NAK_ACCESS,
    [HCA_BAD_INVALIDATION] = HCA_NAK_ACCESS,
    [HCA_RECV_TOO_SHORT] = HCA_NAK_INVALID,
    [HCA_RECV_PROTECTED] = HCA_NAK_OPERATION,
    [HCA_RECV_MALFORMED] = HCA_NAK_OPERATION,
    [HCA_RECV_QUEUE_BROKEN] = HCA_NAK_OPERATION,
};

void hca_responder_reset(HcaQp *qp)
{
    g_free(hca_ib_qp(qp)->responder.answers);
    g_free(hca_ib_qp(qp)->responder.large_originals);
    hca_ib_qp(qp)->responder = (HcaResponder){ 0 };
}

HcaObject *hca_responder_pd(HcaQp *qp, uint32_t xrc_srq)
{
    HcaSrq *srq;

    if (!qp->params.xrcd) {
        return qp->params.pd;
    }
    srq = hca_xrc_srq(qp, xrc_srq);
    return srq ? srq->pd : NULL;
}

static void queue_nak(HcaQp *qp, uint8_t syndrome)
{
    hca_ib_qp(qp)->responder.nak_due = syndrome;
    hca_ib_qp(qp)->responder.nak_sent = true;
    hca_qp_wake(qp);
}

void hca_responder_refuse(HcaQp *qp, HcaVerdict verdict)
{
    if (!hca_qp_is_reliable(qp)) {
        hca_ib_qp(qp)->responder.in_message = false;
        hca_receive_drop(qp, verdict);
        return;
    }
    hca_receive_count_refusal(qp, verdict);
    if (verdict == HCA_NOT_READY || verdict == HCA_AWAITS_PAGE) {
        queue_nak(qp, HCA_AETH_RNR | qp->attr.rnr_timer);
    } else {
        queue_nak(qp, naks[verdict]);
        hca_receive_abort(qp, verdict);
    }
}

HcaVerdict hca_responder_check_rights(HcaQp *qp, unsigned rights)
{
    unsigned has =
        (qp->attr.access & ~(unsigned)HCA_MAY_FLUSH) | qp->attr.flush_access;

    if (rights & ~has) {
        return HCA_INVALID(qp,
                           "the peer's request needs IBV_ACCESS_%s, which this "
                           "QP's access flags lack",
                           hca_right_name(rights & ~has));
    }
    return HCA_ACCEPTED;
}

static HcaVerdict check_srq(HcaQp *qp, const HcaObject *pd, uint32_t xrc_srq)
{
    if (!pd) {
        return HCA_INVALID(
            qp, "the peer named SRQ %u, which is not in the QP's XRC domain",
            xrc_srq);
    }
    /* Even a first packet has left a receive held, if it missed a page. */
    if (hca_receive_is_of_other_srq(qp, xrc_srq)) {
        return HCA_INVALID(
            qp, "the peer named SRQ %u, amid a message for another SRQ",
            xrc_srq);
    }
    return HCA_ACCEPTED;
}

/* All packets but the last are full, and only a lone one may be empty. */
static HcaVerdict check_length(HcaQp *qp, const HcaPacket *packet)
{
    uint32_t mtu = hca_qp_mtu(qp);
    uint32_t longest = hca_packet_longest(packet);
    bool may_be_short = packet->opcode.last && !packet->burst_mtu;

    if (may_be_short ? longest > mtu : longest != mtu) {
        return HCA_INVALID(
            qp,
            "the peer sent a packet of %u bytes, and this QP's path MTU "
            "is %u: give both ends the same",
            longest, mtu);
    }
    if (may_be_short ? !packet->length && !packet->opcode.first
                     : !packet->opcode.last && packet->length % mtu) {
        return HCA_INVALID(qp,
                           "the packet with PSN %u is too short for its "
                           "place in the message",
                           packet->psn);
    }
    return HCA_ACCEPTED;
}

static HcaVerdict check_opcode_sequence(HcaQp *qp, const HcaPacket *packet)
{
    const HcaResponder *responder = &hca_ib_qp(qp)->responder;
    bool continues = responder->in_message &&
                     responder->operation == packet->opcode.operation &&
                     responder->xrc_srq == packet->xrc_srq &&
                     packet->length <= HCA_MAX_MESSAGE - responder->received;

    if (packet->opcode.first ? responder->in_message : !continues) {
        return HCA_INVALID(qp,
                           "the packet with PSN %u does not fit its "
                           "message's sequence",
                           packet->psn);
    }
    return HCA_ACCEPTED;
}

static void complete_receive(HcaQp *qp, const HcaPacket *packet,
                             HcaWorkOpcode opcode, const void *data)
{
    HcaCompletion completion = {
        .opcode = opcode,
        .length = hca_ib_qp(qp)->responder.received + packet->length,
        .data = data,
        .source_qpn = qp->attr.dest_qpn,
        .pkey_index = qp->attr.path.pkey_index,
    };

    hca_ib_receive_complete(qp, packet, &completion);
}

/* How many of the packet's first bytes are strict mode's to place. */
static uint32_t withheld_bytes(HcaQp *qp, const HcaPacket *packet)
{
    return hca_qp_strict(qp) ? hca_strict_withhold(qp, packet) : 0;
}

static HcaVerdict execute_send(HcaQp *qp, HcaObject *pd,
                               const HcaPacket *packet, HcaPageMiss *miss)
{
    bool has_tags = hca_qp_matches_tags(qp);
    HcaVerdict verdict = has_tags && packet->opcode.first
                             ? hca_tags_receive(qp, packet)
                             : hca_receive_take(qp, packet->xrc_srq);
    bool in_completion =
        verdict == HCA_ACCEPTED && !has_tags && packet->opcode.first &&
        packet->opcode.last &&
        hca_qp_completes_with_data(qp, HCA_WORK_RECV, packet->length) &&
        hca_receive_fits(qp, packet->length);

    if (!qp->rq.holds_recv) {
        return verdict; /* refused, or the start of a rendezvous */
    }
    if (verdict == HCA_ACCEPTED && !in_completion) {
        uint32_t skipped = withheld_bytes(qp, packet);

        verdict = hca_receive_write(
            qp, hca_ib_qp(qp)->responder.received + skipped,
            packet->payload + skipped, packet->length - skipped, miss);
    }
    if (verdict != HCA_ACCEPTED || !packet->opcode.last) {
        return verdict;
    }
    if (packet->opcode.trailer == HCA_TRAILER_INVALIDATE &&
        !hca_key_invalidate(&qp->key_user, pd, packet->immediate, true)) {
        hca_blame_invalidation(&qp->key_user, pd, packet->immediate);
        return HCA_BAD_INVALIDATION;
    }
    complete_receive(qp, packet, HCA_WORK_RECV,
                     in_completion ? packet->payload : NULL);
    return HCA_ACCEPTED;
}

/* Checks all that is still to come, so that a bad write changes nothing. */
static bool write_payload(HcaQp *qp, HcaObject *pd, const HcaPacket *packet,
                          HcaPageMiss *miss)
{
    const HcaResponder *responder = &hca_ib_qp(qp)->responder;
    HcaMemoryCursor place;
    uint32_t skipped;

    if (!hca_check_rkey(&qp->key_user, pd, responder->rkey,
                        responder->address + responder->received,
                        responder->length - responder->received, HCA_MAY_WRITE,
                        &place)) {
        return false;
    }
    skipped = withheld_bytes(qp, packet);
    place.offset += skipped;
    return hca_qp_end_access(qp, HCA_RESPONDER,
                             hca_memory_write(&place, packet->payload + skipped,
                                              packet->length - skipped, miss));
}

static HcaVerdict execute_write(HcaQp *qp, HcaObject *pd,
                                const HcaPacket *packet, HcaPageMiss *miss)
{
    uint32_t left =
        hca_ib_qp(qp)->responder.length - hca_ib_qp(qp)->responder.received;
    bool notifies = packet->opcode.trailer == HCA_TRAILER_IMMEDIATE;
    HcaVerdict verdict = hca_responder_check_rights(qp, HCA_MAY_WRITE);

    if (verdict != HCA_ACCEPTED) {
        return verdict;
    }
    if (left > HCA_MAX_MESSAGE ||
        (packet->opcode.last ? packet->length != left
                             : packet->length >= left)) {
        return HCA_INVALID(qp,
                           "the packet with PSN %u does not fit the %u bytes "
                           "that are left of its write",
                           packet->psn, left);
    }
    verdict = notifies ? hca_receive_take(qp, packet->xrc_srq) : HCA_ACCEPTED;
    if (verdict != HCA_ACCEPTED) {
        return verdict;
    }
    if (left && !write_payload(qp, pd, packet, miss)) {
        return HCA_ACCESS_DENIED;
    }
    if (notifies) {
        complete_receive(qp, packet, HCA_WORK_RECV_WRITE, NULL);
    }
    return HCA_ACCEPTED;
}

static HcaVerdict execute_request(HcaQp *qp, const HcaPacket *packet,
                                  HcaPageMiss *miss)
{
    HcaResponder *responder = &hca_ib_qp(qp)->responder;
    HcaOperation operation = packet->opcode.operation;
    HcaObject *pd = hca_responder_pd(qp, packet->xrc_srq);
    HcaVerdict verdict;

    if (check_srq(qp, pd, packet->xrc_srq) != HCA_ACCEPTED ||
        check_length(qp, packet) != HCA_ACCEPTED ||
        check_opcode_sequence(qp, packet) != HCA_ACCEPTED) {
        return HCA_INVALID_REQUEST;
    }
    if (hca_operation_is_rd_atomic(operation)) {
        return hca_responder_execute_rd_atomic(qp, pd, packet, miss);
    }
    if (packet->opcode.first) {
        responder->operation = operation;
        responder->received = 0;
        responder->xrc_srq = packet->xrc_srq;
        responder->address = packet->address;
        responder->rkey = packet->rkey;
        responder->length = packet->dma_length;
    }
    verdict = operation == HCA_OP_SEND ? execute_send(qp, pd, packet, miss)
                                       : execute_write(qp, pd, packet, miss);
    if (verdict != HCA_ACCEPTED) {
        return verdict;
    }
    responder->received += packet->length;
    responder->in_message = !packet->opcode.last;
    responder->msn += packet->opcode.last;
    qp->attr.recv_psn =
        hca_psn_add(packet->psn, (int32_t)hca_packet_count(packet));
    if (packet->ack_request && hca_qp_is_reliable(qp)) {
        responder->ack_due = true;
        responder->ack_repeats = false;
        hca_qp_wake(qp);
    }
    return HCA_ACCEPTED;
}

/* For a packet that the responder has carried out. */
static void count_request(HcaQp *qp, const HcaPacket *packet)
{
    HcaOperation operation = packet->opcode.operation;

    if (operation == HCA_OP_WRITE && packet->opcode.last) {
        hca_qp_count(qp, HCA_STAT_WRITES_RECEIVED);
    } else if (operation == HCA_OP_READ) {
        hca_qp_count(qp, HCA_STAT_READS_RECEIVED);
    } else if (hca_operation_is_atomic(operation)) {
        hca_qp_count(qp, HCA_STAT_ATOMICS_RECEIVED);
    }
}

static void handle_in_sequence(HcaQp *qp, const HcaPacket *packet)
{
    HcaPageMiss miss = { 0 };
    HcaVerdict verdict;

    hca_ib_qp(qp)->responder.nak_due = 0;
    hca_ib_qp(qp)->responder.nak_sent = false;
    if (hca_qp_strict(qp)) {
        hca_strict_before_request(qp, packet);
    }
    verdict = hca_paging_is_paused(qp, HCA_RESPONDER)
                  ? HCA_AWAITS_PAGE
                  : execute_request(qp, packet, &miss);
    if ((verdict == HCA_ACCESS_DENIED || verdict == HCA_RECV_PROTECTED) &&
        hca_paging_pause(qp, HCA_RESPONDER, qp->attr.recv_psn, &miss)) {
        verdict = HCA_AWAITS_PAGE;
    }
    if (verdict != HCA_ACCEPTED) {
        hca_note_not_ready(qp, packet, verdict);
        hca_responder_refuse(qp, verdict);
        return;
    }
    count_request(qp, packet);
    if (hca_qp_strict(qp)) {
        hca_strict_after_request(qp, packet);
    }
}

static void handle_duplicate(HcaQp *qp, const HcaPacket *packet)
{
    hca_qp_count(qp, HCA_STAT_DUPLICATE_REQUESTS);
    hca_note_wrong_psn(qp, packet);
    if (hca_qp_strict(qp)) {
        hca_strict_answer_now(qp);
    }
    if (hca_operation_is_rd_atomic(packet->opcode.operation)) {
        hca_responder_replay(qp, packet);
    } else if (!hca_ib_qp(qp)->responder.ack_due ||
               hca_ib_qp(qp)->responder.ack_repeats) {
        hca_ib_qp(qp)->responder.ack_due = true;
        hca_ib_qp(qp)->responder.ack_repeats = true;
        hca_ib_qp(qp)->responder.repeated_psn = packet->psn;
    }
    hca_qp_wake(qp);
}

void hca_responder_receive(HcaQp *qp, const HcaPacket *packet)
{
    int32_t start = hca_psn_diff(packet->psn, qp->attr.recv_psn);
    int32_t end = start + (int32_t)hca_packet_count(packet);
    HcaPacket rest;

    if (!hca_qp_is_reliable(qp)) {
        /* A gap loses the message; the next one starts afresh. */
        hca_ib_qp(qp)->responder.in_message &= !start && !packet->opcode.first;
        handle_in_sequence(qp, packet);
    } else if (!start) {
        handle_in_sequence(qp, packet);
    } else if (end <= 0) {
        handle_duplicate(qp, packet);
    } else if (start < 0) {
        hca_packet_slice(packet, (uint32_t)-start, (uint32_t)end, &rest);
        handle_in_sequence(qp, &rest);
    } else if (!hca_ib_qp(qp)->responder.nak_sent) {
        hca_note_wrong_psn(qp, packet);
        hca_qp_count(qp, HCA_STAT_OUT_OF_SEQUENCE);
        queue_nak(qp, HCA_NAK_SEQUENCE);
    }
}

void hca_ib_receive_complete(HcaQp *qp, const HcaPacket *packet,
                             HcaCompletion *completion)
{
    completion->trailer = packet->opcode.trailer;
    completion->immediate = packet->immediate;
    completion->solicited = packet->solicited;
    completion->slid = packet->slid;
    completion->sl = packet->sl;
    completion->dlid_path_bits =
        (uint8_t)(packet->dlid & ((1U << hca_qp_port(qp)->ib->lmc) - 1));
    if (hca_packet_is_roce(packet)) {
        hca_roce_describe(hca_qp_vport(qp), packet, completion);
    }
    hca_receive_finish(qp, completion);
}
