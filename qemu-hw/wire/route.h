/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which frames a fabric treats alike, and carries along the same path. */
#ifndef HCA_WIRE_ROUTE_H
#define HCA_WIRE_ROUTE_H

#include "base/bytes.h"
#include "wire/ethernet.h"

/* All the fields that switches forward or filter by. */
typedef struct HcaRouteKey {
    uint64_t to;
    uint64_t from;
} HcaRouteKey;

static inline bool hca_route_keys_equal(const HcaRouteKey *a,
                                        const HcaRouteKey *b)
{
    return a->to == b->to && a->from == b->from;
}

static inline HcaRouteKey hca_route_key_of_packet(const HcaPacket *packet)
{
    return (HcaRouteKey){
        .to = (uint64_t)!packet->dest_qpn << 32 | packet->vl << 24 |
              packet->sl << 16 | packet->dlid,
        .from = (uint64_t)packet->pkey << 16 | packet->slid,
    };
}

/* The VLAN and the MAC. */
static inline uint64_t hca_station_address(const HcaEthernet *header,
                                           const HcaMac *mac)
{
    return (uint64_t)hca_ethernet_vlan(header) << 48 |
           (uint64_t)hca_get16(mac->raw) << 32 | hca_get32(mac->raw + 2);
}

static inline HcaRouteKey hca_route_key_of_ethernet(const HcaEthernet *header)
{
    return (HcaRouteKey){
        .to = hca_station_address(header, &header->destination),
        .from = hca_station_address(header, &header->source),
    };
}

#endif
