/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a subnet manager programs in a switch, beside its ports. */
#ifndef HCA_MAD_SWITCH_H
#define HCA_MAD_SWITCH_H

#include "mad/mad.h"

#define HCA_MAX_SWITCH_PORTS 254
#define HCA_NO_PORT 255
#define HCA_MULTICAST_ENTRIES 4096

typedef uint8_t HcaLaneMap[HCA_SERVICE_LEVELS / 2];

/* The tables grow as they are written, so a large fabric starts small. */
struct HcaSwitchTables {
    uint8_t arrival; /* the relay sets it before it hands port 0 a packet */

    /* The rest is of no use outside of mad/. */
    uint8_t ports;
    bool enhanced_port0;
    bool port_state_changed;
    uint8_t lifetime;
    uint8_t default_ports[3]; /* unicast, multicast primary and not primary */
    uint16_t linear_top;
    GByteArray *linear;
    GArray *multicast;  /* for each LID, masks of 16 ports */
    HcaLaneMap **lanes; /* by output port, then by input port */
};

static inline HcaNodePort *hca_switch_port0(const HcaNode *node)
{
    return &node->ports[node->port_count];
}

static inline uint8_t hca_sl_to_vl(const HcaLaneMap map, uint8_t sl)
{
    return map[sl % HCA_SERVICE_LEVELS / 2] >> (sl & 1 ? 0 : 4) & 0xf;
}

/* The way to a unicast LID. It may be a port that the switch does not have. */
uint8_t hca_switch_route(const HcaSwitchTables *tables, uint16_t lid);
/* Whether a multicast packet that came by port `in` leaves by `out`. */
bool hca_switch_replicates(const HcaSwitchTables *tables, uint16_t lid,
                           uint8_t in, uint8_t out);
uint8_t hca_switch_lane(const HcaSwitchTables *tables, uint8_t in, uint8_t out,
                        uint8_t sl);

#endif
