/* SPDX-License-Identifier: GPL-2.0-or-later */
/* TCP segments in Ethernet frames, over IPv4 and IPv6. */
#ifndef HCA_WIRE_SEGMENT_H
#define HCA_WIRE_SEGMENT_H

#include "wire/ethernet.h"

#define HCA_TCP_HEADER 20

/* IPv4 addresses are ::ffff:a.b.c.d. There is no padding, so it compares. */
typedef struct HcaSocket {
    HcaGid address;
    uint16_t port;
} HcaSocket;

/* What the frames that leave for a connection's peer have in common. */
typedef struct HcaRoute {
    HcaEthernet ethernet; /* without its type */
    HcaSocket local;
    HcaSocket remote;
    uint8_t traffic_class;
    uint8_t hop_limit;
} HcaRoute;

typedef struct HcaSegment {
    HcaRoute way_back;
    const uint8_t *bytes; /* from the TCP header on */
    uint16_t length;
    bool opens; /* a SYN without ACK or RST */
} HcaSegment;

/* False unless it is one whole segment. Its checksums are not checked. */
bool hca_segment_parse(HcaSegment *segment, const uint8_t *frame,
                       uint32_t length);
/* Puts headers before the segment, and its sum in. Returns the length. */
uint32_t hca_segment_wrap(const HcaRoute *route, const uint8_t *segment,
                          uint32_t length, uint8_t frame[HCA_MAX_FRAME]);
/* The bytes of an MTU that IP and TCP take. */
unsigned hca_segment_overhead(const HcaRoute *route);

bool hca_socket_is_ipv4(const HcaSocket *socket);
/* 0.0.0.0 or ::. */
bool hca_socket_is_wildcard(const HcaSocket *socket);
void hca_socket_make_wildcard(HcaSocket *socket, bool ipv4);

#endif
