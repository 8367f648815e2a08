/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields by which Ethernet frames are steered and hashed. */
#ifndef HCA_WIRE_FLOW_H
#define HCA_WIRE_FLOW_H

#include "wire/ethernet.h"

#define HCA_TOEPLITZ_KEY 40

enum {
    HCA_FRAME_HAS_VLAN = 1 << 0,
    HCA_FRAME_HAS_IPV4 = 1 << 1,
    HCA_FRAME_HAS_IPV6 = 1 << 2,
    HCA_FRAME_HAS_TCP = 1 << 3,
    HCA_FRAME_HAS_UDP = 1 << 4,
};

/* The fields of an absent layer are zero. It has no holes, to be compared. */
typedef struct HcaFlowFields {
    HcaMac destination_mac;
    HcaMac source_mac;
    uint16_t vlan;
    uint16_t ethertype;
    uint8_t source_ip[16];
    uint8_t destination_ip[16];
    uint16_t source_port;
    uint16_t destination_port;
    uint32_t flow_label;
    uint32_t layers; /* HCA_FRAME_HAS_ bits */
    uint8_t protocol;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint8_t ipv4_flags;
} HcaFlowFields;

enum {
    HCA_HASH_IPV4_SOURCE = 1 << 0,
    HCA_HASH_IPV4_DESTINATION = 1 << 1,
    HCA_HASH_IPV6_SOURCE = 1 << 2,
    HCA_HASH_IPV6_DESTINATION = 1 << 3,
    HCA_HASH_TCP_SOURCE = 1 << 4,
    HCA_HASH_TCP_DESTINATION = 1 << 5,
    HCA_HASH_UDP_SOURCE = 1 << 6,
    HCA_HASH_UDP_DESTINATION = 1 << 7,
};

typedef enum HcaHashKind {
    HCA_HASHED_NOTHING,
    HCA_HASHED_ADDRESSES,
    HCA_HASHED_PORTS, /* and maybe addresses */
} HcaHashKind;

typedef struct HcaHash {
    HcaHashKind kind;
    uint32_t value;
} HcaHash;

/* The frame must have a whole Ethernet header. */
void hca_flow_parse(HcaFlowFields *fields, const uint8_t *frame,
                    uint32_t length);
bool hca_flow_matches(const HcaFlowFields *fields, const HcaFlowFields *value,
                      const HcaFlowFields *mask);
/* The Toeplitz hash of those `chosen` (HCA_HASH_ bits) that the frame has. */
HcaHash hca_flow_hash(const HcaFlowFields *fields, unsigned chosen,
                      const uint8_t key[HCA_TOEPLITZ_KEY]);

#endif
