/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds and sends the request packets of connected QPs. */
#include "transport/ib/requester.h"

#include "base/bytes.h"
#include "queue/send_work.h"
#include "queue/strict_hooks.h"
#include "transport/ib/completer.h"
#include "transport/ib/egress.h"
#include "transport/ib/qp.h"

/* The most bytes in flight: four rings, which keeps a path of switches full. */
#define WINDOW_BYTES (4 << 20)

/* A loss has all that is in flight sent again, and other stations are slow. */
#define LOSSY_WINDOW_PACKETS 128
/* With the longest message behind it, well within half of the PSNs. */
#define MAX_OVERTAKEN_PACKETS (1U << 20)

static void fill_headers(const HcaSendWork *work, uint32_t offset,
                         uint32_t left, HcaPacket *packet)
{
    const HcaWorkKind *kind = hca_work_kind(work->opcode);

    packet->opcode.operation = kind->operation;
    packet->opcode.trailer = kind->trailer;
    packet->opcode.masked = kind->masked;
    packet->immediate =
        kind->trailer == HCA_TRAILER_INVALIDATE ? work->key : work->immediate;
    packet->solicited =
        work->solicited && packet->opcode.last &&
        (kind->operation == HCA_OP_SEND || kind->trailer != HCA_TRAILER_NONE);
    packet->xrc_srq = work->xrc_srq;
    packet->address = work->remote.address + offset;
    packet->rkey = work->remote.key;
    packet->dma_length =
        work->opcode == HCA_WORK_FLUSH ? work->remote.flush_length : left;
    packet->swap_or_add = work->remote.swap_or_add;
    packet->compare = work->remote.compare;
    packet->flush_placement = work->remote.flush_placement;
    packet->flush_selectivity = work->remote.flush_whole_region;
}

static void put_masks(const HcaSendWork *work, uint8_t *payload)
{
    hca_put64(payload + HCA_MASKED_SWAP_MASK, work->remote.swap_mask);
    hca_put64(payload + HCA_MASKED_COMPARE_MASK, work->remote.compare_mask);
    hca_put32(payload + HCA_MASKED_SIZE, work->remote.masked_size);
    if (hca_work_operands_length(work)) {
        memcpy(payload + HCA_MASKED_PAYLOAD, work->remote.operands,
               hca_work_operands_length(work));
    }
}

/* Sends from packet `first` on. Returns the PSNs used, or 0 if it cannot. */
static uint32_t send_burst(HcaQp *qp, HcaRequest *request,
                           const HcaSendWork *work, uint32_t first)
{
    uint32_t offset = first * hca_qp_mtu(qp);
    uint32_t left = request->length - offset;
    HcaOutgoing out;
    HcaPacket *packet = &out.packet;
    HcaPageMiss miss = { 0 };

    hca_outgoing_to_peer(qp, &out);
    if (hca_work_kind(work->opcode)->flow == HCA_DATA_OUT) {
        hca_packet_set_length(packet, MIN(left, HCA_MAX_BURST), hca_qp_mtu(qp));
        packet->opcode.first = first == 0;
        packet->opcode.last = packet->length == left;
    }
    fill_headers(work, offset, left, packet);
    if (packet->opcode.masked) {
        packet->length = HCA_MASKED_PAYLOAD + hca_work_operands_length(work);
    }
    packet->psn = qp->sq.current_psn;
    packet->ack_request = hca_qp_is_reliable(qp);
    if (!hca_outgoing_reserve(qp, &out)) {
        return 0;
    }
    if (packet->opcode.masked) {
        put_masks(work, out.payload);
    } else if (!hca_work_gather(qp, work, offset, out.payload, packet->length,
                                &miss)) {
        hca_request_gather_failed(qp, request, &miss);
        return 0;
    }
    hca_outgoing_send(qp, &out);
    hca_ib_qp(qp)->retry.marked_link = out.egress->link;
    hca_ib_qp(qp)->retry.link_mark = hca_link_mark(out.egress->link);
    return packet->opcode.last ? request->packets - first
                               : hca_packet_count(packet);
}

bool hca_requester_transmit(HcaQp *qp, HcaRequest *request,
                            const HcaSendWork *work)
{
    uint32_t first = hca_sq_next_packet(qp, request);

    if (!hca_sq_advance(qp, request, send_burst(qp, request, work, first))) {
        return false;
    }
    if (hca_qp_is_reliable(qp)) {
        hca_completer_start_timer(qp);
    }
    return true;
}

int32_t hca_requester_window(HcaQp *qp)
{
    int32_t window = hca_qp_egress(qp)->link->peer_abilities & HCA_ABILITY_LOSSY
                         ? LOSSY_WINDOW_PACKETS
                         : WINDOW_BYTES / hca_qp_mtu(qp);

    /* So that the next request can overtake even a long read. */
    if (hca_qp_strict(qp) && qp->sq.reads_pending) {
        window += (int32_t)MIN(hca_request_at(qp, qp->sq.oldest)->packets,
                               MAX_OVERTAKEN_PACKETS);
    }
    return window;
}
