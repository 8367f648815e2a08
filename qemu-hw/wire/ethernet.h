/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Ethernet frames, without their check sequence. An HcaFrame holds one in one
 * of two forms:
 *
 * - Whole: `header_length` and `burst_mtu` are 0, and the payload is the frame
 *   as on a real wire. If it is RoCE, it ends with its ICRC.
 * - Split, for RoCE between our own ports: `header` runs from the destination
 *   MAC to the last transport header, and the payload is the packet's or the
 *   burst's, without padding or ICRC. The IPv4 checksum is 0, and so are the
 *   length fields of a burst.
 */
#ifndef HCA_WIRE_ETHERNET_H
#define HCA_WIRE_ETHERNET_H

#include "wire/packet.h"

#include <string.h>

#define HCA_ETHERNET_HEADER 14
#define HCA_VLAN_TAG 4
#define HCA_MIN_FRAME 60 /* senders pad to it; receivers do not insist */
#define HCA_MIN_LINK_MTU 68
#define HCA_MAX_LINK_MTU 9600
#define HCA_MAX_FRAME \
    (HCA_ETHERNET_HEADER + 2 * HCA_VLAN_TAG + HCA_MAX_LINK_MTU)

#define HCA_ETHERTYPE_IPV4 0x0800
#define HCA_ETHERTYPE_VLAN 0x8100
#define HCA_ETHERTYPE_SERVICE_VLAN 0x88a8
#define HCA_ETHERTYPE_IPV6 0x86dd
#define HCA_ETHERTYPE_ROCE 0x8915

#define HCA_VLAN_ID_MASK 0xfff
#define HCA_VLAN_PRIORITY_SHIFT 13

/* In an HcaLink's abilities. Ends that differ in it do not come up. */
#define HCA_ABILITY_ETHERNET (1U << 31)
/* Beyond this end lie stations that are not ours, and frames may be lost. */
#define HCA_ABILITY_LOSSY (1U << 30)

/*
 * Reads the header, with at most one 802.1Q tag. Returns its length, or 0 if
 * the bytes are too few.
 */
unsigned hca_ethernet_parse(HcaEthernet *header, const uint8_t *bytes,
                            size_t length);
/* Of a frame in either form. */
unsigned hca_ethernet_of_frame(HcaEthernet *header, const HcaFrame *frame);
/* Returns the length. */
unsigned hca_ethernet_build(const HcaEthernet *header, uint8_t *bytes);

static inline unsigned hca_ethernet_size(const HcaEthernet *header)
{
    return HCA_ETHERNET_HEADER + (header->tagged ? HCA_VLAN_TAG : 0);
}

/* 0 without a tag, as with one that holds only a priority. */
static inline uint16_t hca_ethernet_vlan(const HcaEthernet *header)
{
    return header->tagged ? header->tag & HCA_VLAN_ID_MASK : 0;
}

static inline bool hca_frame_is_whole(const HcaFrame *frame)
{
    return !frame->header_length;
}

/* Broadcast included. */
static inline bool hca_mac_is_multicast(const HcaMac *mac)
{
    return mac->raw[0] & 1;
}

static inline bool hca_macs_equal(const HcaMac *a, const HcaMac *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool hca_mac_is_broadcast(const HcaMac *mac)
{
    return hca_macs_equal(mac,
                          &(HcaMac){ { 0xff, 0xff, 0xff, 0xff, 0xff, 0xff } });
}

static inline bool hca_mac_is_zero(const HcaMac *mac)
{
    return hca_macs_equal(mac, &(HcaMac){ 0 });
}

/* Whether a station may have it. */
static inline bool hca_mac_is_valid(const HcaMac *mac)
{
    return !hca_mac_is_multicast(mac) && !hca_mac_is_zero(mac);
}

#endif
