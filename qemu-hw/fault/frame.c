/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Classifies, cuts, copies and corrupts frames for packet faults. */
#include "fault/frame.h"

#include "mad/mad.h"
#include "wire/crc.h"
#include "wire/roce.h"

#include <netinet/in.h>

#define LINK_VERSION_BIT 1
#define ETHERTYPE_ARP 0x0806
#define IPV4_HEADER 20
#define IPV6_HEADER 40
#define TCP_HEADER 20
#define SHORT_HEADER 8 /* of UDP and ICMP */

/* What a frame holds that is not RDMA. */
typedef struct Contents {
    HcaProtocol protocol;
    uint32_t start; /* of the data behind the transport header */
    uint32_t end;
} Contents;

void hca_frame_view(HcaFrameView *view, const HcaFrame *frame, bool ethernet)
{
    view->frame = frame;
    view->ethernet = ethernet;
    view->has_packet =
        ethernet ? hca_roce_parse(&view->packet, frame) == HCA_ROCE_GOOD
                 : hca_packet_parse(&view->packet, frame);
    view->count = view->has_packet ? hca_packet_count(&view->packet) : 1;
}

static Contents look_into_ip(const HcaFrame *frame, uint8_t protocol,
                             uint32_t start, uint32_t end)
{
    end = MIN(end, frame->payload_length);
    if (protocol == IPPROTO_TCP && start + TCP_HEADER <= end) {
        return (Contents){ HCA_PROTOCOL_TCP,
                           start + (frame->payload[start + 12] >> 4) * 4U,
                           end };
    }
    if (protocol == IPPROTO_UDP) {
        return (Contents){ HCA_PROTOCOL_UDP, start + SHORT_HEADER, end };
    }
    if (protocol == IPPROTO_ICMP || protocol == IPPROTO_ICMPV6) {
        return (Contents){ HCA_PROTOCOL_ICMP, start + SHORT_HEADER, end };
    }
    return (Contents){ .protocol = HCA_PROTOCOL_OTHER };
}

static Contents look_into(const HcaFrameView *view)
{
    const HcaFrame *frame = view->frame;
    HcaEthernet header = { 0 };
    uint32_t at = view->ethernet && hca_frame_is_whole(frame)
                      ? hca_ethernet_of_frame(&header, frame)
                      : 0;
    const uint8_t *ip = frame->payload + at;
    uint32_t left = frame->payload_length - at;

    if (at && header.type == HCA_ETHERTYPE_IPV4 && left >= IPV4_HEADER) {
        return look_into_ip(frame, ip[9], at + (ip[0] & 0xfU) * 4,
                            at + hca_get16(ip + 2));
    }
    if (at && header.type == HCA_ETHERTYPE_IPV6 && left >= IPV6_HEADER) {
        return look_into_ip(frame, ip[6], at + IPV6_HEADER,
                            at + IPV6_HEADER + hca_get16(ip + 4));
    }
    return (Contents){ .protocol = header.type == ETHERTYPE_ARP
                                       ? HCA_PROTOCOL_ARP
                                       : HCA_PROTOCOL_OTHER };
}

static uint32_t packet_name(const HcaPacket *packet)
{
    unsigned kind = packet->syndrome & HCA_AETH_KIND;

    if (packet->opcode.operation != HCA_OP_ACK || kind == HCA_AETH_ACK) {
        return packet->opcode.operation;
    }
    return kind == HCA_AETH_RNR ? HCA_PACKET_RNR_NAK : HCA_PACKET_NAK;
}

static void add_management(const HcaPacket *packet, HcaTraits *traits)
{
    const uint8_t *mad = packet->payload;

    if (packet->opcode.transport == HCA_TRANSPORT_UD &&
        packet->length == HCA_MAD_BYTES &&
        (packet->dest_qpn <= 1 || packet->source_qpn <= 1)) {
        hca_trait_set(traits, HCA_TRAIT_CLASS,
                      hca_mad_is_smp(mad) ? HCA_CLASS_SUBNET
                                          : mad[HCA_MAD_CLASS]);
        hca_trait_set(traits, HCA_TRAIT_ATTRIBUTE,
                      hca_get16(mad + HCA_MAD_ATTRIBUTE));
    }
}

void hca_frame_traits(const HcaFrameView *view, uint32_t index,
                      HcaTraits *traits)
{
    HcaPacket packet;

    if (!view->has_packet) {
        hca_trait_set(traits, HCA_TRAIT_PROTOCOL, look_into(view).protocol);
        hca_trait_set(traits, HCA_TRAIT_LENGTH,
                      view->frame->header_length + view->frame->payload_length);
        return;
    }
    hca_packet_slice(&view->packet, index, 1, &packet);
    hca_trait_set(traits, HCA_TRAIT_PROTOCOL, HCA_PROTOCOL_RDMA);
    hca_trait_set(traits, HCA_TRAIT_LENGTH, hca_packet_wire_bytes(&packet));
    hca_trait_set(traits, HCA_TRAIT_OPCODE, packet_name(&packet));
    hca_trait_set(traits, HCA_TRAIT_BTH_OPCODE,
                  hca_opcode_encode(&packet.opcode));
    add_management(&packet, traits);
}

void hca_frame_cut(const HcaFrameView *view, uint32_t first, uint32_t count,
                   HcaFrame *piece)
{
    HcaPacket slice;

    if (count == view->count) {
        *piece = *view->frame;
    } else {
        hca_packet_slice(&view->packet, first, count, &slice);
        hca_packet_build(&slice, piece);
    }
}

HcaFrameCopy *hca_frame_copy(const HcaFrame *frame)
{
    HcaFrameCopy *kept = g_malloc(hca_frame_copy_size(frame));

    kept->frame = *frame;
    kept->frame.payload = kept->payload;
    if (frame->payload_length) {
        memcpy(kept->payload, frame->payload, frame->payload_length);
    }
    return kept;
}

static void flip_bit(uint8_t *bytes, size_t length, uint64_t dice)
{
    if (length) {
        bytes[dice / 8 % length] ^= 1U << dice % 8;
    }
}

static HcaFrameCopy *spoil_roce(const HcaFrameView *view, uint64_t dice)
{
    uint8_t bytes[HCA_MAX_WIRE_BYTES];
    uint32_t length = (uint32_t)hca_roce_seal(&view->packet, bytes);
    uint32_t tail = view->packet.length + HCA_ICRC_SIZE;

    flip_bit(bytes + length - tail, tail, dice);
    return hca_frame_copy(&(HcaFrame){ .payload = bytes,
                                       .payload_length = length,
                                       .trail = view->frame->trail });
}

HcaFrameCopy *hca_frame_corrupt(const HcaFrameView *view, uint64_t dice)
{
    HcaFrameCopy *kept;

    if (view->ethernet && view->has_packet) {
        return spoil_roce(view, dice);
    }
    /* Cables carry no link CRC, so the damage must be plain to a parser. */
    kept = hca_frame_copy(view->frame);
    if (view->ethernet) {
        kept->frame.header_length = 0;
        kept->frame.payload_length =
            MIN(kept->frame.payload_length, HCA_ETHERNET_HEADER - 1);
    } else {
        kept->frame.header[0] |= LINK_VERSION_BIT;
    }
    return kept;
}

/* The Internet checksum does not notice this. */
static void swap_two_words(uint8_t *data, uint32_t length, uint64_t dice)
{
    uint32_t pairs = length / 2 - 1;

    for (uint32_t i = 0; length >= 4 && i < pairs; i++) {
        uint8_t *first = data + (dice % pairs + i) % pairs * 2;
        uint16_t word = hca_get16(first);

        if (word != hca_get16(first + 2)) {
            hca_put16(first, hca_get16(first + 2));
            hca_put16(first + 2, word);
            return;
        }
    }
}

HcaFrameCopy *hca_frame_corrupt_silently(const HcaFrameView *view,
                                         uint64_t dice)
{
    HcaFrameCopy *kept;
    Contents contents;
    HcaFrame without_crc;

    if (view->has_packet) {
        hca_packet_build(&view->packet, &without_crc);
        kept = hca_frame_copy(&without_crc);
        flip_bit(kept->payload, view->packet.length, dice);
        return kept;
    }
    kept = hca_frame_copy(view->frame);
    contents = look_into(view);
    if (contents.start < contents.end) {
        swap_two_words(kept->payload + contents.start,
                       contents.end - contents.start, dice);
    }
    return kept;
}
