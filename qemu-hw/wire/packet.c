/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses and builds InfiniBand packets, and slices bursts. */
#include "wire/packet.h"

#include "base/bytes.h"
#include "wire/roce.h"

#include <glib.h>
#include <string.h>

#define MIN_MTU 256

#define LNH_LOCAL 2
#define LNH_GLOBAL 3
#define GRH_VERSION 6
#define OPCODE_CNP 0x81
#define BTH_BECN 0x40

static void parse_deth(HcaPacket *packet, const uint8_t *p)
{
    packet->qkey = hca_get32(p);
    packet->source_qpn = hca_get24(p + 5);
}

static void build_deth(const HcaPacket *packet, uint8_t *p)
{
    hca_put32(p, packet->qkey);
    hca_put32(p + 4, packet->source_qpn & HCA_QPN_MASK);
}

static void parse_xrceth(HcaPacket *packet, const uint8_t *p)
{
    packet->xrc_srq = hca_get24(p + 1);
}

static void build_xrceth(const HcaPacket *packet, uint8_t *p)
{
    hca_put32(p, packet->xrc_srq & HCA_QPN_MASK);
}

static void parse_dceth(HcaPacket *packet, const uint8_t *p)
{
    packet->dc_key = hca_get64(p);
    packet->source_qpn = hca_get24(p + 9);
    packet->dc_serial = hca_get32(p + 12);
    packet->dc_first_psn = hca_get24(p + 17);
}

static void build_dceth(const HcaPacket *packet, uint8_t *p)
{
    hca_put64(p, packet->dc_key);
    hca_put32(p + 8, packet->source_qpn & HCA_QPN_MASK);
    hca_put32(p + 12, packet->dc_serial);
    hca_put32(p + 16, packet->dc_first_psn & HCA_PSN_MASK);
}

static void parse_feth(HcaPacket *packet, const uint8_t *p)
{
    packet->flush_selectivity = p[3] >> 4 & 3;
    packet->flush_placement = p[3] & 0xf;
}

static void build_feth(const HcaPacket *packet, uint8_t *p)
{
    hca_put32(p, (packet->flush_selectivity & 3) << 4 |
                     (packet->flush_placement & 0xf));
}

static void parse_reth(HcaPacket *packet, const uint8_t *p)
{
    packet->address = hca_get64(p);
    packet->rkey = hca_get32(p + 8);
    packet->dma_length = hca_get32(p + 12);
}

static void build_reth(const HcaPacket *packet, uint8_t *p)
{
    hca_put64(p, packet->address);
    hca_put32(p + 8, packet->rkey);
    hca_put32(p + 12, packet->dma_length);
}

static void parse_atomic_eth(HcaPacket *packet, const uint8_t *p)
{
    packet->address = hca_get64(p);
    packet->rkey = hca_get32(p + 8);
    packet->swap_or_add = hca_get64(p + 12);
    packet->compare = hca_get64(p + 20);
}

static void build_atomic_eth(const HcaPacket *packet, uint8_t *p)
{
    hca_put64(p, packet->address);
    hca_put32(p + 8, packet->rkey);
    hca_put64(p + 12, packet->swap_or_add);
    hca_put64(p + 20, packet->compare);
}

static void parse_aeth(HcaPacket *packet, const uint8_t *p)
{
    packet->syndrome = p[0];
    packet->msn = hca_get24(p + 1);
}

static void build_aeth(const HcaPacket *packet, uint8_t *p)
{
    p[0] = packet->syndrome;
    hca_put24(p + 1, packet->msn);
}

static void parse_atomic_ack_eth(HcaPacket *packet, const uint8_t *p)
{
    packet->original = hca_get64(p);
}

static void build_atomic_ack_eth(const HcaPacket *packet, uint8_t *p)
{
    hca_put64(p, packet->original);
}

static void parse_trailer(HcaPacket *packet, const uint8_t *p)
{
    packet->immediate = hca_get32(p);
}

static void build_trailer(const HcaPacket *packet, uint8_t *p)
{
    hca_put32(p, packet->immediate);
}

/* Row N is the header of bit N of the HCA_HAS_ bits. */
static const struct {
    unsigned size;
    void (*parse)(HcaPacket *packet, const uint8_t *p);
    void (*build)(const HcaPacket *packet, uint8_t *p);
} extended[] = {
    { 8, parse_deth, build_deth },
    { 4, parse_xrceth, build_xrceth },
    { 20, parse_dceth, build_dceth },
    { 4, parse_feth, build_feth },
    { 16, parse_reth, build_reth },
    { 28, parse_atomic_eth, build_atomic_eth },
    { 4, parse_aeth, build_aeth },
    { 8, parse_atomic_ack_eth, build_atomic_ack_eth },
    { 4, parse_trailer, build_trailer },
};

unsigned hca_transport_header_size(uint8_t opcode)
{
    unsigned parts = hca_opcode_parts(opcode);
    unsigned size = HCA_BTH_SIZE;

    for (unsigned i = 0; i < G_N_ELEMENTS(extended); i++) {
        size += parts & 1U << i ? extended[i].size : 0;
    }
    return size;
}

static uint8_t encode(const HcaOpcode *opcode)
{
    return opcode->transport == HCA_TRANSPORT_CNP ? OPCODE_CNP
                                                  : hca_opcode_encode(opcode);
}

static unsigned before_bth(const HcaPacket *packet)
{
    return hca_packet_is_roce(packet)
               ? hca_roce_header_size(packet)
               : HCA_LRH_SIZE + (packet->has_grh ? HCA_GRH_SIZE : 0U);
}

static unsigned padding(uint32_t length)
{
    return -length & 3;
}

/* What the LRH's length field counts. In a burst, the field is zero. */
static unsigned length_field(unsigned header, const HcaPacket *packet)
{
    return packet->burst_mtu ? 0
                             : header + packet->length +
                                   padding(packet->length) + HCA_ICRC_SIZE;
}

bool hca_grh_parse(HcaPacket *packet, uint8_t next, const uint8_t *p)
{
    uint32_t word = hca_get32(p);

    packet->traffic_class = (uint8_t)(word >> 20);
    packet->flow_label = word & 0xfffff;
    packet->hop_limit = p[7];
    memcpy(&packet->sgid, p + 8, sizeof(HcaGid));
    memcpy(&packet->dgid, p + 24, sizeof(HcaGid));
    return word >> 28 == GRH_VERSION && p[6] == next;
}

void hca_grh_build(const HcaPacket *packet, uint16_t length, uint8_t next,
                   uint8_t *grh)
{
    hca_put32(grh, (uint32_t)GRH_VERSION << 28 |
                       (uint32_t)packet->traffic_class << 20 |
                       (packet->flow_label & 0xfffff));
    hca_put16(grh + 4, length);
    grh[6] = next;
    grh[7] = packet->hop_limit;
    memcpy(grh + 8, &packet->sgid, sizeof(HcaGid));
    memcpy(grh + 24, &packet->dgid, sizeof(HcaGid));
}

void hca_packet_build_grh(const HcaPacket *packet, uint8_t grh[HCA_GRH_SIZE])
{
    unsigned after_grh = hca_transport_header_size(encode(&packet->opcode));

    if (hca_packet_is_roce(packet)) {
        hca_roce_build_grh(packet, grh);
    } else {
        hca_grh_build(packet, (uint16_t)length_field(after_grh, packet),
                      HCA_NEXT_IS_BTH, grh);
    }
}

static bool parse_bth(HcaPacket *packet, const uint8_t *p)
{
    packet->solicited = p[1] & 0x80;
    packet->migrated = p[1] & 0x40;
    packet->pkey = hca_get16(p + 2);
    packet->dest_qpn = hca_get24(p + 5);
    packet->ack_request = p[8] & 0x80;
    packet->psn = hca_get24(p + 9);
    if ((p[1] & 0x3f) != padding(packet->length) << 4) {
        return false;
    }
    if (p[0] == OPCODE_CNP && packet->framing >= HCA_FRAMING_IPV4) {
        packet->opcode = (HcaOpcode){ .transport = HCA_TRANSPORT_CNP };
        return packet->length == HCA_CNP_PAYLOAD;
    }
    /* Behind RoCE's headers, DC's would not fit in a frame's. */
    return hca_opcode_decode(p[0], &packet->opcode) &&
           (packet->opcode.transport != HCA_TRANSPORT_DC ||
            !hca_packet_is_roce(packet));
}

static void build_bth(const HcaPacket *packet, uint8_t opcode, uint8_t *p)
{
    p[0] = opcode;
    p[1] = (uint8_t)(packet->solicited << 7 | packet->migrated << 6 |
                     padding(packet->length) << 4);
    hca_put16(p + 2, packet->pkey);
    hca_put32(p + 4, packet->dest_qpn & HCA_QPN_MASK);
    p[4] = opcode == OPCODE_CNP ? BTH_BECN : 0;
    p[8] = (uint8_t)(packet->ack_request << 7);
    hca_put24(p + 9, packet->psn);
}

static bool payload_is_valid(const HcaPacket *packet, unsigned parts)
{
    HcaOperation operation = packet->opcode.operation;
    unsigned mtu = packet->burst_mtu;

    if (!mtu) {
        return packet->length <= (parts & HCA_HAS_PAYLOAD ? HCA_MAX_MTU : 0);
    }
    return packet->opcode.transport != HCA_TRANSPORT_UD &&
           (operation == HCA_OP_SEND || operation == HCA_OP_WRITE ||
            operation == HCA_OP_READ_RESPONSE) &&
           mtu >= MIN_MTU && mtu <= HCA_MAX_MTU && !(mtu & (mtu - 1)) &&
           packet->length > mtu && packet->length <= HCA_MAX_BURST;
}

bool hca_packet_parse_transport(HcaPacket *packet, const uint8_t *p,
                                unsigned length)
{
    unsigned parts;

    if (length < HCA_BTH_SIZE || !parse_bth(packet, p)) {
        return false;
    }
    parts = hca_opcode_parts(p[0]);
    if (length != hca_transport_header_size(p[0]) ||
        !payload_is_valid(packet, parts)) {
        return false;
    }
    p += HCA_BTH_SIZE;
    for (unsigned i = 0; i < G_N_ELEMENTS(extended); i++) {
        if (parts & 1U << i) {
            extended[i].parse(packet, p);
            p += extended[i].size;
        }
    }
    return true;
}

unsigned hca_packet_build_transport(const HcaPacket *packet, uint8_t *p)
{
    uint8_t opcode = encode(&packet->opcode);
    unsigned parts = hca_opcode_parts(opcode);
    unsigned size = HCA_BTH_SIZE;

    build_bth(packet, opcode, p);
    for (unsigned i = 0; i < G_N_ELEMENTS(extended); i++) {
        if (parts & 1U << i) {
            extended[i].build(packet, p + size);
            size += extended[i].size;
        }
    }
    return size;
}

bool hca_packet_parse(HcaPacket *packet, const HcaFrame *frame)
{
    const uint8_t *p = frame->header;
    unsigned next_header = p[1] & 3;
    unsigned lrh_length = (hca_get16(p + 4) & 0x7ffU) * 4;
    unsigned bth;

    *packet = (HcaPacket){
        .vl = p[0] >> 4,
        .sl = p[1] >> 4,
        .dlid = hca_get16(p + 2),
        .slid = hca_get16(p + 6),
        .has_grh = next_header == LNH_GLOBAL,
        .payload = frame->payload,
        .length = frame->payload_length,
        .burst_mtu = frame->burst_mtu,
        .trail = frame->trail,
    };
    bth = before_bth(packet);
    return !(p[0] & 0xf) && next_header >= LNH_LOCAL &&
           frame->header_length >= bth &&
           (!packet->has_grh ||
            hca_grh_parse(packet, HCA_NEXT_IS_BTH, p + HCA_LRH_SIZE)) &&
           hca_packet_parse_transport(packet, p + bth,
                                      frame->header_length - bth) &&
           lrh_length == length_field(frame->header_length, packet);
}

void hca_packet_build(const HcaPacket *packet, HcaFrame *frame)
{
    uint8_t *p = frame->header;
    unsigned bth;

    if (hca_packet_is_roce(packet)) {
        hca_roce_build(packet, frame);
        return;
    }
    bth = before_bth(packet);
    frame->header_length =
        (uint16_t)(bth + hca_packet_build_transport(packet, p + bth));
    frame->payload = packet->payload;
    frame->payload_length = packet->length;
    frame->burst_mtu = packet->burst_mtu;
    frame->trail = packet->trail;

    p[0] = (uint8_t)(packet->vl << 4);
    p[1] =
        (uint8_t)(packet->sl << 4 | (packet->has_grh ? LNH_GLOBAL : LNH_LOCAL));
    hca_put16(p + 2, packet->dlid);
    hca_put16(p + 4,
              (uint16_t)(length_field(frame->header_length, packet) / 4));
    hca_put16(p + 6, packet->slid);
    if (packet->has_grh) {
        hca_packet_build_grh(packet, p + HCA_LRH_SIZE);
    }
}

void hca_packet_slice(const HcaPacket *burst, uint32_t first, uint32_t count,
                      HcaPacket *slice)
{
    uint32_t offset = first * burst->burst_mtu;
    bool ends_burst = first + count >= hca_packet_count(burst);

    *slice = *burst;
    if (!burst->burst_mtu) {
        return;
    }
    slice->psn = hca_psn_add(burst->psn, (int32_t)first);
    slice->payload = burst->payload + offset;
    hca_packet_set_length(
        slice, ends_burst ? burst->length - offset : count * burst->burst_mtu,
        burst->burst_mtu);
    slice->opcode.first &= first == 0;
    if (!ends_burst) {
        slice->opcode.last = false;
        slice->opcode.trailer = HCA_TRAILER_NONE;
        slice->solicited = false;
        slice->ack_request = false;
    }
}

static uint32_t overhead(const HcaPacket *packet, bool first, bool last)
{
    HcaOpcode opcode = packet->opcode;

    opcode.first &= first;
    opcode.last &= last;
    return before_bth(packet) + hca_transport_header_size(encode(&opcode)) +
           HCA_ICRC_SIZE;
}

uint32_t hca_packet_wire_bytes(const HcaPacket *packet)
{
    uint32_t count = hca_packet_count(packet);
    uint32_t bytes = packet->length + padding(packet->length);

    if (count == 1) {
        return bytes + overhead(packet, true, true);
    }
    return bytes + overhead(packet, true, false) +
           (count - 2) * overhead(packet, false, false) +
           overhead(packet, false, true);
}
