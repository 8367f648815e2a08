/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand's transport in Ethernet frames: RoCE v1, and v2 over UDP. */
#ifndef HCA_WIRE_ROCE_H
#define HCA_WIRE_ROCE_H

#include "wire/flow.h"

#define HCA_ROCE_UDP_PORT 4791
/* What a link's MTU must hold beside a path MTU, as Linux reckons it. */
#define HCA_ROCE_OVERHEAD 96
#define HCA_CNP_PAYLOAD 16
#define HCA_ECN_MASK 3
#define HCA_ECN_CAPABLE 2
#define HCA_ECN_MARKED 3

typedef enum HcaRoceVerdict {
    HCA_ROCE_GOOD,
    HCA_NOT_ROCE, /* only of a whole frame */
    HCA_ROCE_MALFORMED,
    HCA_ROCE_BAD_ICRC,
} HcaRoceVerdict;

/* Of a frame in either form. Its headers are read once. */
HcaRoceVerdict hca_roce_parse(HcaPacket *packet, const HcaFrame *frame);

typedef void HcaFrameSink(void *opaque, const uint8_t *bytes, size_t length);
/* Gives each whole frame that `frame` stands for; none if it is malformed. */
void hca_ethernet_cut(const HcaFrame *frame, HcaFrameSink *sink, void *opaque);

/* The fields of its frames. */
void hca_roce_flow_fields(const HcaPacket *packet, HcaFlowFields *fields);

/* What the first and longest packet needs of a link's MTU. */
uint32_t hca_roce_longest(const HcaPacket *packet);

/* packet.h and crc.h reach these four for a packet that is not InfiniBand. */
void hca_roce_build(const HcaPacket *packet, HcaFrame *frame);
void hca_roce_build_grh(const HcaPacket *packet, uint8_t grh[HCA_GRH_SIZE]);
/* The bytes before the BTH. */
unsigned hca_roce_header_size(const HcaPacket *packet);
size_t hca_roce_seal(const HcaPacket *packet, uint8_t *bytes);

/* Whether it is ::ffff:a.b.c.d. */
bool hca_gid_is_ipv4(const HcaGid *gid);
bool hca_gid_is_multicast(const HcaGid *gid);
HcaMac hca_multicast_mac(const HcaGid *group);

#endif
