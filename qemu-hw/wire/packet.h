/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * InfiniBand packets, without their CRCs.
 *
 * A burst is a run of packets of one message, described as if it were one long
 * packet: its opcode says whether it begins and whether it ends the message,
 * and its PSN is that of its first packet.
 */
#ifndef HCA_WIRE_PACKET_H
#define HCA_WIRE_PACKET_H

#include "wire/opcode.h"

#include <stddef.h>
#include <string.h>

#define HCA_MAX_MTU 4096
#define HCA_MAX_MTU_CODE 5
#define HCA_MAX_BURST 65536 /* payload bytes */
#define HCA_MAX_HEADER 112
#define HCA_LRH_SIZE 8
#define HCA_GRH_SIZE 40
#define HCA_BTH_SIZE 12
#define HCA_ICRC_SIZE 4
#define HCA_NEXT_IS_BTH 0x1b

#define HCA_PSN_MASK 0xffffff
#define HCA_QPN_MASK 0xffffff
#define HCA_MULTICAST_QPN 0xffffff
#define HCA_FIRST_MULTICAST_LID 0xc000
#define HCA_PERMISSIVE_LID 0xffff
#define HCA_MANAGEMENT_VL 15
#define HCA_DEFAULT_PKEY 0xffff
#define HCA_PKEY_FULL_MEMBER 0x8000
#define HCA_GSI_QKEY 0x80010000
#define HCA_LINK_LOCAL_PREFIX 0xfe80000000000000ULL

/* The top bits of an AETH syndrome, and what the low five then hold. */
enum {
    HCA_AETH_KIND = 0xe0,
    HCA_AETH_ACK = 0x00, /* credits */
    HCA_AETH_RNR = 0x20, /* a timer code */
    HCA_AETH_NAK = 0x60, /* a cause */
    HCA_AETH_VALUE = 0x1f,

    HCA_ACK_NO_CREDITS = HCA_AETH_ACK | 0x1f,
    HCA_NAK_SEQUENCE = HCA_AETH_NAK | 0,
    HCA_NAK_INVALID = HCA_AETH_NAK | 1,
    HCA_NAK_ACCESS = HCA_AETH_NAK | 2,
    HCA_NAK_OPERATION = HCA_AETH_NAK | 3,
};

/* The payload of a masked atomic. */
enum {
    HCA_MASKED_SWAP_MASK = 0, /* or the top bit of each field of a sum */
    HCA_MASKED_COMPARE_MASK = 8,
    HCA_MASKED_SIZE = 16, /* of the operands */
    HCA_MASKED_PAYLOAD = 20,
};

/* Operands of more than 8 bytes follow that: two of a sum, or else four. */
static inline uint32_t hca_large_operands_length(HcaOperation operation,
                                                 uint32_t size)
{
    if (size <= sizeof(uint64_t)) {
        return 0;
    }
    return (operation == HCA_OP_FETCH_ADD ? 2 : 4) * size;
}

typedef struct HcaGid {
    uint8_t raw[16];
} HcaGid;

static inline bool hca_gids_equal(const HcaGid *a, const HcaGid *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

typedef struct HcaMac {
    uint8_t raw[6];
} HcaMac;

typedef struct HcaEthernet {
    HcaMac destination;
    HcaMac source;
    bool tagged;
    uint16_t tag;  /* 802.1Q: priority, drop eligibility and VLAN */
    uint16_t type; /* behind the tag */
} HcaEthernet;

/* What comes before the BTH. */
typedef enum HcaFraming {
    HCA_FRAMING_INFINIBAND,
    HCA_FRAMING_ROCE_V1,
    HCA_FRAMING_IPV4,
    HCA_FRAMING_IPV6,
} HcaFraming;

/* No part of a packet: switches pass it along, as to end routing loops. */
typedef struct HcaTrail {
    uint32_t serial; /* given on entering a switch's process; 0 if made there */
    union {
        uint8_t hops;         /* on InfiniBand */
        uint8_t flow_control; /* on an Ethernet cable: see pause.h */
        uint8_t sender;       /* on an Ethernet loopback: see port/eswitch.c */
    };
    union {
        uint8_t shortcut; /* if not 0, the route's next frames take that one */
        uint8_t receiver; /* on an Ethernet loopback */
    };
} HcaTrail;

/* A packet or burst as a link carries it. For Ethernet, see ethernet.h. */
typedef struct HcaFrame {
    const uint8_t *payload; /* the sender may still change it: read it once */
    uint32_t payload_length;
    uint16_t burst_mtu; /* 0 for a single packet */
    uint16_t header_length;
    uint8_t header[HCA_MAX_HEADER]; /* as on the wire, from the LRH on */
    HcaTrail trail;
} HcaFrame;

typedef struct HcaPacket {
    HcaFraming framing;
    /* RoCE. The IP header's other fields count as the GRH's. */
    HcaEthernet ethernet; /* its type follows from the framing */
    uint16_t udp_source_port;
    uint16_t ipv4_id;
    bool ipv4_may_fragment;
    /* LRH */
    uint8_t vl;
    uint8_t sl;
    uint16_t dlid;
    uint16_t slid;
    /* GRH */
    bool has_grh;
    uint8_t traffic_class;
    uint8_t hop_limit;
    uint32_t flow_label;
    HcaGid sgid;
    HcaGid dgid;
    /* BTH */
    HcaOpcode opcode;
    bool solicited;
    bool migrated;
    bool ack_request;
    uint16_t pkey;
    uint32_t dest_qpn;
    uint32_t psn;
    /* Those of the extended headers that the opcode has */
    uint32_t qkey;
    uint32_t source_qpn;
    uint32_t xrc_srq;
    uint64_t dc_key;
    uint32_t dc_serial;
    uint32_t dc_first_psn;
    uint8_t flush_selectivity;
    uint8_t flush_placement;
    uint64_t address;
    uint32_t rkey;
    uint32_t dma_length;
    uint64_t swap_or_add;
    uint64_t compare;
    uint8_t syndrome;
    uint32_t msn;
    uint64_t original;
    uint32_t immediate; /* or the key to invalidate */

    const uint8_t *payload;
    uint32_t length;
    uint16_t burst_mtu;
    HcaTrail trail;
} HcaPacket;

/*
 * Returns false for a frame that is malformed or has an unknown opcode. This
 * one is for InfiniBand alone: see hca_roce_parse().
 */
bool hca_packet_parse(HcaPacket *packet, const HcaFrame *frame);
void hca_packet_build(const HcaPacket *packet, HcaFrame *frame);
void hca_packet_build_grh(const HcaPacket *packet, uint8_t grh[HCA_GRH_SIZE]);
/* A GRH is laid out as an IPv6 header. `next` names the header after it. */
void hca_grh_build(const HcaPacket *packet, uint16_t length, uint8_t next,
                   uint8_t *grh);
bool hca_grh_parse(HcaPacket *packet, uint8_t next, const uint8_t *p);

/* From the BTH on. Parsing needs the packet's framing and payload set. */
bool hca_packet_parse_transport(HcaPacket *packet, const uint8_t *p,
                                unsigned length);
unsigned hca_packet_build_transport(const HcaPacket *packet, uint8_t *p);
unsigned hca_transport_header_size(uint8_t opcode);

/* The packets from `first` to `first + count` of a burst. */
void hca_packet_slice(const HcaPacket *burst, uint32_t first, uint32_t count,
                      HcaPacket *slice);

/* All that its packets would be on a real wire, up to the ICRC's end. */
uint32_t hca_packet_wire_bytes(const HcaPacket *packet);

static inline uint32_t hca_packets_in(uint32_t length, uint32_t mtu)
{
    return length ? (length - 1) / mtu + 1 : 1;
}

static inline uint32_t hca_packet_count(const HcaPacket *packet)
{
    return packet->burst_mtu ? hca_packets_in(packet->length, packet->burst_mtu)
                             : 1;
}

/* The payload of its first and longest packet. */
static inline uint32_t hca_packet_longest(const HcaPacket *packet)
{
    return packet->burst_mtu ? packet->burst_mtu : packet->length;
}

/* Sets the payload's length, which makes a burst if it exceeds the MTU. */
static inline void hca_packet_set_length(HcaPacket *packet, uint32_t length,
                                         uint16_t mtu)
{
    packet->length = length;
    packet->burst_mtu = length > mtu ? mtu : 0;
}

static inline uint32_t hca_psn_add(uint32_t psn, int32_t count)
{
    return (psn + (uint32_t)count) & HCA_PSN_MASK;
}

/* How far a is after b; negative in the half of the space before it. */
static inline int32_t hca_psn_diff(uint32_t a, uint32_t b)
{
    return (int32_t)((a - b) << 8) >> 8;
}

static inline bool hca_lid_is_multicast(uint16_t lid)
{
    return lid >= HCA_FIRST_MULTICAST_LID && lid != HCA_PERMISSIVE_LID;
}

static inline bool hca_packet_is_roce(const HcaPacket *packet)
{
    return packet->framing != HCA_FRAMING_INFINIBAND;
}

static inline bool hca_packet_is_multicast(const HcaPacket *packet)
{
    return hca_packet_is_roce(packet) ? packet->ethernet.destination.raw[0] & 1
                                      : hca_lid_is_multicast(packet->dlid);
}

/* From PortInfo's code, 1 to 5. */
static inline uint16_t hca_mtu_bytes(uint8_t code)
{
    return (uint16_t)(128 << code);
}

static inline bool hca_pkeys_match(uint16_t a, uint16_t b)
{
    return (a & ~HCA_PKEY_FULL_MEMBER) && !((a ^ b) & ~HCA_PKEY_FULL_MEMBER) &&
           ((a | b) & HCA_PKEY_FULL_MEMBER);
}

#endif
