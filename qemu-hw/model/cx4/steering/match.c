/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Converts frames and the matches in commands to one form, and compares them.
 */
#include "model/cx4/steering/match.h"

#include "wire/offload.h"

#include <netinet/in.h>

#define IPV4_ADDRESS 4
#define IP_ADDRESS 16
#define IPV4_FRAGMENT_BITS 0x3fff /* its offset, and that more follow */

/* In a match. */
enum {
    SOURCE_MAC = 0x00,
    ETHERTYPE = CX4_FIELD(0x030, 16),
    DESTINATION_MAC = 0x08,
    TAG = CX4_FIELD(0x070, 16),
    PROTOCOL = CX4_FIELD(0x080, 8),
    TRAFFIC_CLASS = CX4_FIELD(0x088, 8),
    HAS_CUSTOMER_TAG = CX4_FIELD(0x090, 1),
    HAS_SERVICE_TAG = CX4_FIELD(0x091, 1),
    IS_FRAGMENT = CX4_FIELD(0x092, 1),
    IP_VERSION = CX4_FIELD(0x093, 4),
    TCP_PORTS = CX4_FIELD(0x0a0, 32),
    HOP_LIMIT = CX4_FIELD(0x0d8, 8),
    UDP_PORTS = CX4_FIELD(0x0e0, 32),
    SOURCE_IP = 0x20,
    DESTINATION_IP = 0x30,
    FLOW_LABEL = CX4_FIELD(0x20c, 20),
    SOURCE_QUEUE = CX4_FIELD(0x228, 24),
    SOURCE_VPORT = CX4_FIELD(0x250, 16),
};

bool hca_cx4_decode_match(const uint8_t *given, const uint8_t *allowed,
                          uint8_t match[CX4_MATCH_SIZE])
{
    /* The outer headers, the flow label and the source. */
    static const struct {
        uint8_t start;
        uint8_t end;
    } parts[] = { { 0x00, 0x40 }, { 0x5c, 0x60 }, { 0x40, 0x48 } };
    uint8_t rest[CX4_GIVEN_MATCH_SIZE];
    size_t next = 0;

    memcpy(rest, given, sizeof(rest));
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        for (size_t at = parts[i].start; at < parts[i].end; at++, next++) {
            match[next] = given[at] & allowed[next];
            rest[at] ^= match[next];
        }
    }
    return hca_is_zero(rest, sizeof(rest));
}

void hca_cx4_supported_match_mask(uint8_t mask[CX4_MATCH_SIZE])
{
    static const unsigned fields[] = {
        ETHERTYPE,        TAG,
        PROTOCOL,         TRAFFIC_CLASS,
        HAS_CUSTOMER_TAG, HAS_SERVICE_TAG,
        IP_VERSION,       TCP_PORTS,
        HOP_LIMIT,        UDP_PORTS,
        FLOW_LABEL,       IS_FRAGMENT,
        SOURCE_QUEUE,     SOURCE_VPORT,
    };

    memset(mask + SOURCE_MAC, UINT8_MAX, sizeof(HcaMac));
    memset(mask + DESTINATION_MAC, UINT8_MAX, sizeof(HcaMac));
    memset(mask + SOURCE_IP, UINT8_MAX, 2 * IP_ADDRESS);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        cx4_put(mask, fields[i], UINT32_MAX);
    }
}

static uint16_t first_type_of(const HcaSwitchFrame *frame)
{
    if (frame->bytes) {
        return hca_get16(frame->bytes + HCA_ETHERNET_HEADER - 2);
    }
    return frame->fields.layers & HCA_FRAME_HAS_VLAN ? HCA_ETHERTYPE_VLAN
                                                     : frame->fields.ethertype;
}

static bool is_fragment(const HcaSwitchFrame *frame)
{
    HcaHeaders headers;

    if (frame->fields.layers & HCA_FRAME_HAS_IPV6) {
        return frame->fields.protocol == IPPROTO_FRAGMENT;
    }
    /* Of a fragment, the fields have no transport layer. */
    return frame->bytes &&
           !(frame->fields.layers & (HCA_FRAME_HAS_TCP | HCA_FRAME_HAS_UDP)) &&
           hca_offload_find_headers(HCA_OVER_ETHERNET, frame->bytes,
                                    frame->length, &headers) &&
           hca_get16(frame->bytes + headers.ip + HCA_IP4_FRAGMENT) &
               IPV4_FRAGMENT_BITS;
}

void hca_cx4_fill_match(const HcaSwitchFrame *frame,
                        uint8_t match[CX4_MATCH_SIZE])
{
    const HcaFlowFields *fields = &frame->fields;
    uint16_t first_type = first_type_of(frame);
    uint32_t ports =
        (uint32_t)fields->source_port << 16 | fields->destination_port;
    size_t size =
        fields->layers & HCA_FRAME_HAS_IPV4 ? IPV4_ADDRESS : IP_ADDRESS;

    memcpy(match + SOURCE_MAC, &fields->source_mac, sizeof(HcaMac));
    memcpy(match + DESTINATION_MAC, &fields->destination_mac, sizeof(HcaMac));
    memcpy(match + SOURCE_IP + IP_ADDRESS - size, fields->source_ip, size);
    memcpy(match + DESTINATION_IP + IP_ADDRESS - size, fields->destination_ip,
           size);
    cx4_put(match, ETHERTYPE, fields->ethertype);
    cx4_put(match, TAG, fields->vlan);
    cx4_put(match, HAS_CUSTOMER_TAG, first_type == HCA_ETHERTYPE_VLAN);
    cx4_put(match, HAS_SERVICE_TAG, first_type == HCA_ETHERTYPE_SERVICE_VLAN);
    cx4_put(match, PROTOCOL, fields->protocol);
    cx4_put(match, TRAFFIC_CLASS, fields->traffic_class);
    cx4_put(match, IP_VERSION,
            fields->layers & HCA_FRAME_HAS_IPV4   ? 4
            : fields->layers & HCA_FRAME_HAS_IPV6 ? 6
                                                  : 0);
    cx4_put(match, fields->layers & HCA_FRAME_HAS_TCP ? TCP_PORTS : UDP_PORTS,
            ports);
    cx4_put(match, HOP_LIMIT, fields->hop_limit);
    cx4_put(match, FLOW_LABEL, fields->flow_label);
    cx4_put(match, IS_FRAGMENT, is_fragment(frame));
    cx4_put(match, SOURCE_QUEUE, frame->send_queue);
    cx4_put(match, SOURCE_VPORT,
            frame->source == HCA_UPLINK ? CX4_UPLINK : frame->source);
}

HcaTagging hca_cx4_match_tagging(const uint8_t match[CX4_MATCH_SIZE])
{
    bool tagged = cx4_get(match, HAS_CUSTOMER_TAG);

    return (HcaTagging){ .tagged = tagged,
                         .tag = tagged ? (uint16_t)cx4_get(match, TAG) : 0 };
}

void hca_cx4_retag_match(uint8_t match[CX4_MATCH_SIZE],
                         const HcaTagging *tagging)
{
    cx4_replace(match, TAG, tagging->tag);
    cx4_replace(match, HAS_CUSTOMER_TAG, tagging->tagged);
    cx4_replace(match, HAS_SERVICE_TAG, 0);
}

const HcaCx4FlowEntry *hca_cx4_matching_entry(const HcaCx4FlowTable *table,
                                              const uint8_t *match,
                                              unsigned *passed)
{
    *passed = 0;
    for (const GList *link = table->entries; link; link = link->next) {
        const HcaCx4FlowEntry *entry = link->data;
        uint8_t differences = 0;

        for (size_t i = 0; i < CX4_MATCH_SIZE; i++) {
            differences |= (match[i] & entry->mask[i]) ^ entry->value[i];
        }
        if (!differences) {
            return entry;
        }
        ++*passed;
    }
    return NULL;
}
