/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Checksum and large-send offload: TCP and UDP, straight after an IPv4 or IPv6
 * header. Data starts at the header of the carrier.
 */
#ifndef HCA_WIRE_OFFLOAD_H
#define HCA_WIRE_OFFLOAD_H

#include <stdbool.h>
#include <stdint.h>

typedef enum HcaCarrier {
    HCA_OVER_IPOIB,
    HCA_OVER_ETHERNET, /* with up to two VLAN tags */
} HcaCarrier;

/* Offsets in the headers. */
enum {
    HCA_IP4_TOS = 1,
    HCA_IP4_LENGTH = 2,
    HCA_IP4_ID = 4,
    HCA_IP4_FRAGMENT = 6,
    HCA_IP4_TTL = 8,
    HCA_IP4_PROTOCOL = 9,
    HCA_IP4_CHECKSUM = 10,
    HCA_IP4_ADDRESSES = 12,
    HCA_IP4_SIZE = 20,

    HCA_IP6_LENGTH = 4,
    HCA_IP6_PROTOCOL = 6,
    HCA_IP6_HOP_LIMIT = 7,
    HCA_IP6_ADDRESSES = 8,
    HCA_IP6_SIZE = 40,
};

/* Where the headers of a packet are. */
typedef struct HcaHeaders {
    uint16_t ethertype;
    uint32_t ip;
    bool ipv4;
    uint8_t protocol; /* IPPROTO_FRAGMENT for any fragment */
    uint32_t transport;
    uint32_t end; /* as the IP header says: not checked */
} HcaHeaders;

/* Without a whole IP header it returns false, and only `ethertype` counts. */
bool hca_offload_find_headers(HcaCarrier carrier, const uint8_t *data,
                              uint32_t length, HcaHeaders *headers);

/* RFC 1071's checksum, of a sum that starts at `seed`. */
uint16_t hca_ip_checksum(uint16_t seed, const uint8_t *data, uint32_t length);
/* Fills the IPv4 header's sum and TCP's or UDP's, where there are such. */
void hca_offload_fill_checksums(HcaCarrier carrier, uint8_t *data,
                                uint32_t length);
/* True only for a whole TCP or UDP packet whose sums are there and right. */
bool hca_offload_checksums_ok(HcaCarrier carrier, const uint8_t *data,
                              uint32_t length);

/* Whether these are the carrier's, IP and TCP headers, and nothing more. */
bool hca_offload_can_segment(HcaCarrier carrier, const uint8_t *header,
                             uint32_t header_length);
/* The same with UDP's, for a datagram in each segment. */
bool hca_offload_can_segment_udp(HcaCarrier carrier, const uint8_t *header,
                                 uint32_t header_length);
/*
 * Makes a packet of a copy of such headers and one segment's payload, `length`
 * bytes in all. `index` segments with `offset` bytes of payload came before.
 */
void hca_offload_finish_segment(HcaCarrier carrier, uint8_t *data,
                                uint32_t header_length, uint32_t length,
                                uint32_t offset, uint32_t index, bool last);

/* Whether a VLAN tag follows the addresses: 802.1Q's, or 802.1ad's. */
bool hca_offload_is_tagged(const uint8_t *frame, uint32_t length);

#endif
