/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses and builds RoCE v1 and v2 frames. */
#include "wire/roce.h"

#include "base/bytes.h"
#include "wire/crc.h"
#include "wire/offload.h"

#include <glib.h>
#include <isa-l/crc.h>

#define IPV4_SIZE 20
#define UDP_SIZE 8

#define IPV4_WITHOUT_OPTIONS 0x45
#define IPV4_DONT_FRAGMENT 0x4000
#define IPV4_FRAGMENT 0x3fff
#define NEXT_IS_UDP 17

static const uint8_t ipv4_prefix[12] = { [10] = 0xff, [11] = 0xff };

static const struct {
    uint16_t ethertype;
    uint8_t network; /* bytes of the GRH or the IP header */
    uint8_t udp;
    uint8_t uncounted; /* bytes that the network header's length leaves out */
} framings[] = {
    [HCA_FRAMING_ROCE_V1] = { HCA_ETHERTYPE_ROCE, HCA_GRH_SIZE, 0,
                              HCA_GRH_SIZE },
    [HCA_FRAMING_IPV4] = { HCA_ETHERTYPE_IPV4, IPV4_SIZE, UDP_SIZE, 0 },
    [HCA_FRAMING_IPV6] = { HCA_ETHERTYPE_IPV6, HCA_GRH_SIZE, UDP_SIZE,
                           HCA_GRH_SIZE },
};

bool hca_gid_is_ipv4(const HcaGid *gid)
{
    return memcmp(gid->raw, ipv4_prefix, sizeof(ipv4_prefix)) == 0;
}

bool hca_gid_is_multicast(const HcaGid *gid)
{
    return hca_gid_is_ipv4(gid) ? gid->raw[12] >> 4 == 0xe
                                : gid->raw[0] == 0xff;
}

HcaMac hca_multicast_mac(const HcaGid *group)
{
    const uint8_t *end = group->raw + 12;

    return hca_gid_is_ipv4(group)
               ? (HcaMac){ { 0x01, 0x00, 0x5e, end[1] & 0x7f, end[2], end[3] } }
               : (HcaMac){ { 0x33, 0x33, end[0], end[1], end[2], end[3] } };
}

static unsigned before_bth(HcaFraming framing)
{
    return framings[framing].network + framings[framing].udp;
}

unsigned hca_roce_header_size(const HcaPacket *packet)
{
    return hca_ethernet_size(&packet->ethernet) + before_bth(packet->framing);
}

/* From the network header to the ICRC. */
static uint32_t network_bytes(const HcaPacket *single)
{
    return hca_packet_wire_bytes(single) - hca_ethernet_size(&single->ethernet);
}

uint32_t hca_roce_longest(const HcaPacket *packet)
{
    HcaPacket first;

    hca_packet_slice(packet, 0, 1, &first);
    return network_bytes(&first);
}

void hca_roce_flow_fields(const HcaPacket *packet, HcaFlowFields *fields)
{
    bool ipv4 = packet->framing == HCA_FRAMING_IPV4;
    size_t skipped = ipv4 ? sizeof(ipv4_prefix) : 0;

    *fields = (HcaFlowFields){
        .destination_mac = packet->ethernet.destination,
        .source_mac = packet->ethernet.source,
        .vlan = packet->ethernet.tagged ? packet->ethernet.tag : 0,
        .ethertype = framings[packet->framing].ethertype,
        .layers = packet->ethernet.tagged ? HCA_FRAME_HAS_VLAN : 0,
    };
    if (packet->framing == HCA_FRAMING_ROCE_V1) {
        return;
    }
    memcpy(fields->source_ip, packet->sgid.raw + skipped,
           sizeof(HcaGid) - skipped);
    memcpy(fields->destination_ip, packet->dgid.raw + skipped,
           sizeof(HcaGid) - skipped);
    fields->source_port = packet->udp_source_port;
    fields->destination_port = HCA_ROCE_UDP_PORT;
    fields->flow_label = ipv4 ? 0 : packet->flow_label;
    fields->layers |=
        HCA_FRAME_HAS_UDP | (ipv4 ? HCA_FRAME_HAS_IPV4 : HCA_FRAME_HAS_IPV6);
    fields->protocol = NEXT_IS_UDP;
    fields->traffic_class = packet->traffic_class;
    fields->hop_limit = packet->hop_limit;
}

static uint16_t ipv4_checksum(const uint8_t *header)
{
    return hca_ip_checksum(0, header, IPV4_SIZE);
}

static void build_ipv4(const HcaPacket *packet, uint16_t length, uint8_t *p)
{
    p[0] = IPV4_WITHOUT_OPTIONS;
    p[1] = packet->traffic_class;
    hca_put16(p + 2, length);
    hca_put16(p + 4, packet->ipv4_id);
    hca_put16(p + 6, packet->ipv4_may_fragment ? 0 : IPV4_DONT_FRAGMENT);
    p[8] = packet->hop_limit;
    p[9] = NEXT_IS_UDP;
    hca_put16(p + 10, 0);
    memcpy(p + 12, packet->sgid.raw + sizeof(ipv4_prefix), 4);
    memcpy(p + 16, packet->dgid.raw + sizeof(ipv4_prefix), 4);
}

static uint8_t after_grh(const HcaPacket *packet)
{
    return packet->framing == HCA_FRAMING_IPV6 ? NEXT_IS_UDP : HCA_NEXT_IS_BTH;
}

/* What a length field holds that leaves out so many bytes. */
static uint16_t length_field(const HcaPacket *packet, unsigned uncounted)
{
    return packet->burst_mtu ? 0
                             : (uint16_t)(network_bytes(packet) - uncounted);
}

static void build_network(const HcaPacket *packet, uint8_t *p)
{
    uint16_t length = length_field(packet, framings[packet->framing].uncounted);

    if (packet->framing == HCA_FRAMING_IPV4) {
        build_ipv4(packet, length, p);
    } else {
        hca_grh_build(packet, length, after_grh(packet), p);
    }
}

void hca_roce_build_grh(const HcaPacket *packet, uint8_t grh[HCA_GRH_SIZE])
{
    unsigned unused = HCA_GRH_SIZE - framings[packet->framing].network;

    memset(grh, 0, unused);
    build_network(packet, grh + unused);
    if (packet->framing == HCA_FRAMING_IPV4) {
        hca_put16(grh + unused + 10, ipv4_checksum(grh + unused));
    }
}

void hca_roce_build(const HcaPacket *packet, HcaFrame *frame)
{
    unsigned network = framings[packet->framing].network;
    HcaEthernet ethernet = packet->ethernet;
    uint8_t *p = frame->header;

    ethernet.type = framings[packet->framing].ethertype;
    p += hca_ethernet_build(&ethernet, p);
    build_network(packet, p);
    p += network;
    if (framings[packet->framing].udp) {
        hca_put16(p, packet->udp_source_port);
        hca_put16(p + 2, HCA_ROCE_UDP_PORT);
        hca_put16(p + 4, length_field(packet, network));
        hca_put16(p + 6, 0); /* the ICRC stands in for the checksum */
        p += UDP_SIZE;
    }
    p += hca_packet_build_transport(packet, p);
    frame->header_length = (uint16_t)(p - frame->header);
    frame->payload = packet->payload;
    frame->payload_length = packet->length;
    frame->burst_mtu = packet->burst_mtu;
    frame->trail = packet->trail;
}

/*
 * Of `length` bytes from the network header on, with ones in place of an LRH
 * and of whatever a router may change.
 */
static uint32_t icrc(HcaFraming framing, const uint8_t *bytes, size_t length)
{
    uint8_t masked[HCA_LRH_SIZE + HCA_GRH_SIZE + UDP_SIZE + HCA_BTH_SIZE];
    uint8_t *p = masked + HCA_LRH_SIZE;
    unsigned bth = before_bth(framing);
    unsigned headers = bth + HCA_BTH_SIZE;

    memset(masked, 0xff, HCA_LRH_SIZE);
    memcpy(p, bytes, headers);
    if (framing == HCA_FRAMING_IPV4) {
        p[1] = p[8] = p[10] = p[11] = 0xff;
    } else {
        p[0] |= 0x0f;
        p[1] = p[2] = p[3] = p[7] = 0xff;
    }
    if (framings[framing].udp) {
        hca_put16(p + bth - 2, 0xffff);
    }
    p[bth + 4] = 0xff;
    return crc32_gzip_refl(crc32_gzip_refl(0, masked, HCA_LRH_SIZE + headers),
                           bytes + headers, length - headers);
}

size_t hca_roce_seal(const HcaPacket *packet, uint8_t *bytes)
{
    uint8_t *network = bytes + hca_ethernet_size(&packet->ethernet);
    size_t length = hca_packet_wire_bytes(packet);
    uint8_t *trailer = bytes + length - HCA_ICRC_SIZE;
    uint8_t *p = bytes;
    HcaFrame frame;
    uint32_t crc;

    hca_roce_build(packet, &frame);
    memcpy(p, frame.header, frame.header_length);
    p += frame.header_length;
    if (packet->length) {
        memcpy(p, packet->payload, packet->length);
        p += packet->length;
    }
    memset(p, 0, (size_t)(trailer - p));
    if (packet->framing == HCA_FRAMING_IPV4) {
        hca_put16(network + 10, ipv4_checksum(network));
    }
    crc = GUINT32_TO_LE(
        icrc(packet->framing, network, (size_t)(trailer - network)));
    memcpy(trailer, &crc, sizeof(crc));
    while (length < HCA_MIN_FRAME) {
        bytes[length++] = 0;
    }
    return length;
}

/* HCA_FRAMING_INFINIBAND if it is not RoCE. */
static HcaFraming recognize(uint16_t ethertype, const uint8_t *p, size_t length)
{
    if (ethertype == HCA_ETHERTYPE_ROCE) {
        return HCA_FRAMING_ROCE_V1;
    }
    if (ethertype == HCA_ETHERTYPE_IPV4 && length >= IPV4_SIZE + UDP_SIZE &&
        p[0] == IPV4_WITHOUT_OPTIONS && !(hca_get16(p + 6) & IPV4_FRAGMENT) &&
        p[9] == NEXT_IS_UDP &&
        hca_get16(p + IPV4_SIZE + 2) == HCA_ROCE_UDP_PORT) {
        return HCA_FRAMING_IPV4;
    }
    if (ethertype == HCA_ETHERTYPE_IPV6 && length >= HCA_GRH_SIZE + UDP_SIZE &&
        p[6] == NEXT_IS_UDP &&
        hca_get16(p + HCA_GRH_SIZE + 2) == HCA_ROCE_UDP_PORT) {
        return HCA_FRAMING_IPV6;
    }
    return HCA_FRAMING_INFINIBAND;
}

static void parse_ipv4_address(HcaGid *gid, const uint8_t *p)
{
    memcpy(gid->raw, ipv4_prefix, sizeof(ipv4_prefix));
    memcpy(gid->raw + sizeof(ipv4_prefix), p, 4);
}

static bool parse_network(HcaPacket *packet, const uint8_t *p)
{
    if (framings[packet->framing].udp) {
        packet->udp_source_port =
            hca_get16(p + framings[packet->framing].network);
    }
    if (packet->framing == HCA_FRAMING_IPV4) {
        packet->traffic_class = p[1];
        packet->ipv4_id = hca_get16(p + 4);
        packet->ipv4_may_fragment = !(hca_get16(p + 6) & IPV4_DONT_FRAGMENT);
        packet->hop_limit = p[8];
        parse_ipv4_address(&packet->sgid, p + 12);
        parse_ipv4_address(&packet->dgid, p + 16);
        return true;
    }
    return hca_grh_parse(packet, after_grh(packet), p);
}

static uint16_t stated_length(HcaFraming framing, const uint8_t *network)
{
    return hca_get16(network + (framing == HCA_FRAMING_IPV4 ? 2 : 4));
}

static bool lengths_agree(const HcaPacket *packet, const uint8_t *p)
{
    HcaFraming framing = packet->framing;
    unsigned network = framings[framing].network;

    return stated_length(framing, p) ==
               length_field(packet, framings[framing].uncounted) &&
           (!framings[framing].udp ||
            hca_get16(p + network + 4) == length_field(packet, network));
}

/*
 * Checks a whole frame, of which `p` is a copy from the network header on, and
 * finds its payload. `*headers` becomes the length of all before that.
 */
static HcaRoceVerdict unwrap(HcaPacket *packet, const HcaFrame *frame,
                             const uint8_t *p, unsigned *headers)
{
    HcaFraming framing = packet->framing;
    unsigned ethernet = hca_ethernet_size(&packet->ethernet);
    const uint8_t *bth = p + before_bth(framing);
    unsigned length = stated_length(framing, p) + framings[framing].uncounted;
    unsigned trailer = (bth[1] >> 4 & 3U) + HCA_ICRC_SIZE;
    uint32_t crc;

    if (length > frame->payload_length - ethernet ||
        length < before_bth(framing) + HCA_BTH_SIZE + HCA_ICRC_SIZE ||
        (framing == HCA_FRAMING_IPV4 && ipv4_checksum(p))) {
        return HCA_ROCE_MALFORMED;
    }
    memcpy(&crc, frame->payload + ethernet + length - HCA_ICRC_SIZE,
           sizeof(crc));
    if (GUINT32_FROM_LE(crc) !=
        icrc(framing, frame->payload + ethernet, length - HCA_ICRC_SIZE)) {
        return HCA_ROCE_BAD_ICRC;
    }
    *headers = before_bth(framing) + hca_transport_header_size(bth[0]);
    if (length < *headers + trailer) {
        return HCA_ROCE_MALFORMED;
    }
    packet->payload += ethernet + *headers;
    packet->length = length - *headers - trailer;
    return HCA_ROCE_GOOD;
}

HcaRoceVerdict hca_roce_parse(HcaPacket *packet, const HcaFrame *frame)
{
    bool whole = hca_frame_is_whole(frame);
    uint8_t copy[HCA_MAX_HEADER];
    const uint8_t *p = whole ? copy : frame->header;
    unsigned length =
        whole ? MIN(frame->payload_length, sizeof(copy)) : frame->header_length;
    unsigned ethernet;
    unsigned bth;

    *packet = (HcaPacket){
        .has_grh = true,
        .payload = frame->payload,
        .length = frame->payload_length,
        .burst_mtu = whole ? 0 : frame->burst_mtu,
        .trail = frame->trail,
    };
    if (whole) {
        memcpy(copy, frame->payload, length);
    }
    ethernet = hca_ethernet_parse(&packet->ethernet, p, length);
    p += ethernet;
    length -= ethernet;
    packet->framing = recognize(packet->ethernet.type, p, length);
    if (!ethernet || packet->framing == HCA_FRAMING_INFINIBAND) {
        return whole ? HCA_NOT_ROCE : HCA_ROCE_MALFORMED;
    }
    packet->sl = (uint8_t)(packet->ethernet.tag >> HCA_VLAN_PRIORITY_SHIFT);
    bth = before_bth(packet->framing);
    if (length < bth + HCA_BTH_SIZE || !parse_network(packet, p)) {
        return HCA_ROCE_MALFORMED;
    }
    if (whole) {
        HcaRoceVerdict verdict = unwrap(packet, frame, p, &length);

        if (verdict != HCA_ROCE_GOOD) {
            return verdict;
        }
    }
    return hca_packet_parse_transport(packet, p + bth, length - bth) &&
                   lengths_agree(packet, p)
               ? HCA_ROCE_GOOD
               : HCA_ROCE_MALFORMED;
}

void hca_ethernet_cut(const HcaFrame *frame, HcaFrameSink *sink, void *opaque)
{
    uint8_t bytes[HCA_MAX_WIRE_BYTES];
    HcaPacket burst;

    if (hca_frame_is_whole(frame)) {
        sink(opaque, frame->payload, frame->payload_length);
        return;
    }
    if (hca_roce_parse(&burst, frame) != HCA_ROCE_GOOD) {
        return;
    }
    for (uint32_t i = 0; i < hca_packet_count(&burst); i++) {
        HcaPacket single;

        hca_packet_slice(&burst, i, 1, &single);
        sink(opaque, bytes, hca_roce_seal(&single, bytes));
    }
}
