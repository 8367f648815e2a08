/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses a frame's flow fields, and matches and hashes them. */
#include "wire/flow.h"

#include "base/bytes.h"
#include "wire/offload.h"

#include <glib.h>
#include <netinet/in.h>

#define IPV4_ADDRESS 4
#define IPV6_ADDRESS 16
#define IPV4_FLAGS_SHIFT 5
#define IPV6_CLASS_SHIFT 20
#define IPV6_LABEL_MASK 0xfffff
#define PORT_SIZE 2

G_STATIC_ASSERT(sizeof(HcaFlowFields) == 64);

static void parse_ipv4(HcaFlowFields *fields, const uint8_t *ip)
{
    const uint8_t *addresses = ip + HCA_IP4_ADDRESSES;

    fields->layers |= HCA_FRAME_HAS_IPV4;
    fields->protocol = ip[HCA_IP4_PROTOCOL];
    fields->traffic_class = ip[HCA_IP4_TOS];
    fields->hop_limit = ip[HCA_IP4_TTL];
    fields->ipv4_flags = ip[HCA_IP4_FRAGMENT] >> IPV4_FLAGS_SHIFT;
    memcpy(fields->source_ip, addresses, IPV4_ADDRESS);
    memcpy(fields->destination_ip, addresses + IPV4_ADDRESS, IPV4_ADDRESS);
}

static void parse_ipv6(HcaFlowFields *fields, const uint8_t *ip)
{
    const uint8_t *addresses = ip + HCA_IP6_ADDRESSES;

    fields->layers |= HCA_FRAME_HAS_IPV6;
    fields->protocol = ip[HCA_IP6_PROTOCOL];
    fields->traffic_class = (uint8_t)(hca_get32(ip) >> IPV6_CLASS_SHIFT);
    fields->flow_label = hca_get32(ip) & IPV6_LABEL_MASK;
    fields->hop_limit = ip[HCA_IP6_HOP_LIMIT];
    memcpy(fields->source_ip, addresses, IPV6_ADDRESS);
    memcpy(fields->destination_ip, addresses + IPV6_ADDRESS, IPV6_ADDRESS);
}

void hca_flow_parse(HcaFlowFields *fields, const uint8_t *frame,
                    uint32_t length)
{
    HcaHeaders headers;
    bool has_ip =
        hca_offload_find_headers(HCA_OVER_ETHERNET, frame, length, &headers);

    *fields = (HcaFlowFields){ .ethertype = headers.ethertype };
    memcpy(&fields->destination_mac, frame, sizeof(HcaMac));
    memcpy(&fields->source_mac, frame + sizeof(HcaMac), sizeof(HcaMac));
    if (hca_offload_is_tagged(frame, length)) {
        fields->layers = HCA_FRAME_HAS_VLAN;
        fields->vlan = hca_get16(frame + HCA_ETHERNET_HEADER);
    }
    if (!has_ip) {
        return;
    }
    if (headers.ipv4) {
        parse_ipv4(fields, frame + headers.ip);
    } else {
        parse_ipv6(fields, frame + headers.ip);
    }
    if ((headers.protocol == IPPROTO_TCP || headers.protocol == IPPROTO_UDP) &&
        headers.transport + 2 * PORT_SIZE <= MIN(length, headers.end)) {
        fields->layers |= headers.protocol == IPPROTO_TCP ? HCA_FRAME_HAS_TCP
                                                          : HCA_FRAME_HAS_UDP;
        fields->source_port = hca_get16(frame + headers.transport);
        fields->destination_port =
            hca_get16(frame + headers.transport + PORT_SIZE);
    }
}

bool hca_flow_matches(const HcaFlowFields *fields, const HcaFlowFields *value,
                      const HcaFlowFields *mask)
{
    const uint8_t *seen = (const uint8_t *)fields;
    const uint8_t *wanted = (const uint8_t *)value;
    const uint8_t *bits = (const uint8_t *)mask;
    uint8_t differences = 0;

    for (size_t i = 0; i < sizeof(*fields); i++) {
        differences |= (seen[i] ^ wanted[i]) & bits[i];
    }
    return !differences;
}

/* Each set bit of the input adds the 32 bits of the key that start there. */
static uint32_t toeplitz(const uint8_t *key, const uint8_t *input,
                         size_t length)
{
    uint32_t hash = 0;

    for (size_t i = 0; i < length; i++) {
        uint64_t window = (uint64_t)hca_get32(key + i) << 8 | key[i + 4];

        for (unsigned bit = 0; bit < 8; bit++) {
            if (input[i] & 0x80 >> bit) {
                hash ^= (uint32_t)(window >> (8 - bit));
            }
        }
    }
    return hash;
}

HcaHash hca_flow_hash(const HcaFlowFields *fields, unsigned chosen,
                      const uint8_t key[HCA_TOEPLITZ_KEY])
{
    uint16_t source_port = GUINT16_TO_BE(fields->source_port);
    uint16_t destination_port = GUINT16_TO_BE(fields->destination_port);
    /* By bit number, which is also the order of the input. */
    const struct {
        unsigned layer;
        unsigned size;
        const void *bytes;
    } parts[] = {
        { HCA_FRAME_HAS_IPV4, IPV4_ADDRESS, fields->source_ip },
        { HCA_FRAME_HAS_IPV4, IPV4_ADDRESS, fields->destination_ip },
        { HCA_FRAME_HAS_IPV6, IPV6_ADDRESS, fields->source_ip },
        { HCA_FRAME_HAS_IPV6, IPV6_ADDRESS, fields->destination_ip },
        { HCA_FRAME_HAS_TCP, PORT_SIZE, &source_port },
        { HCA_FRAME_HAS_TCP, PORT_SIZE, &destination_port },
        { HCA_FRAME_HAS_UDP, PORT_SIZE, &source_port },
        { HCA_FRAME_HAS_UDP, PORT_SIZE, &destination_port },
    };
    uint8_t input[2 * (IPV6_ADDRESS + PORT_SIZE)];
    HcaHashKind kind = HCA_HASHED_NOTHING;
    size_t length = 0;

    for (unsigned i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (chosen & 1U << i && fields->layers & parts[i].layer) {
            memcpy(input + length, parts[i].bytes, parts[i].size);
            length += parts[i].size;
            kind = parts[i].size == PORT_SIZE ? HCA_HASHED_PORTS
                                              : HCA_HASHED_ADDRESSES;
        }
    }
    return (HcaHash){ kind, toeplitz(key, input, length) };
}
