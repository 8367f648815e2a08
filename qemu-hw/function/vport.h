/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A function's view of a port. The PF sees the port itself. A VF shares its
 * LID, and has a GUID, a state and a choice of P_Keys of its own.
 */
#ifndef HCA_FUNCTION_VPORT_H
#define HCA_FUNCTION_VPORT_H

#include "function/counters.h"
#include "function/device.h"
#include "function/eth_vport.h"
#include "function/switching.h"

#define HCA_VPORT_PKEYS 16 /* of a VF */
#define HCA_VPORT_NO_PKEY 0xff
#define HCA_MAX_VPORT_RATE 1000000 /* Mb/s */

typedef enum HcaLinkPolicy {
    HCA_LINK_FOLLOWS_PORT,
    HCA_LINK_ALWAYS_UP,
    HCA_LINK_ALWAYS_DOWN,
} HcaLinkPolicy;

/* What the PF decides for a VF. */
typedef struct HcaVportSettings {
    uint64_t guid;
    HcaLinkPolicy link;
    uint8_t pkeys[HCA_VPORT_PKEYS]; /* indices into the port's table */
    /* Only on Ethernet */
    HcaMac mac;    /* zero leaves the choice to the VF */
    uint16_t vlan; /* that it is confined to, or 0 */
    uint8_t priority;
    bool spoof_check;
    uint32_t max_rate; /* of its sending, in Mb/s; 0 for none */
} HcaVportSettings;

typedef struct HcaTraffic {
    uint64_t sent_packets;
    uint64_t sent_bytes;
    uint64_t received_packets;
    uint64_t received_bytes;
    uint64_t received_multicasts;
    uint64_t refused;
} HcaTraffic;

/* Parts of a vport's traffic. Broadcasts are among the multicasts too. */
typedef enum HcaGroupTraffic {
    HCA_RDMA_MULTICASTS_SENT,
    HCA_RDMA_MULTICASTS_RECEIVED,
    HCA_PLAIN_MULTICASTS_SENT,
    HCA_PLAIN_MULTICASTS_RECEIVED,
    HCA_BROADCASTS_SENT,
    HCA_BROADCASTS_RECEIVED,
    HCA_GROUP_TRAFFICS,
} HcaGroupTraffic;

typedef struct HcaVport {
    HcaFunction *function;
    HcaPort *port;
    HcaQp *special[2]; /* QP0 and QP1 */
    HcaTraffic traffic;
    HcaTraffic plain_traffic; /* the part of that which is not RDMA */
    HcaFlowCount groups[HCA_GROUP_TRAFFICS];
    int64_t paced_until; /* as in HcaPacer, for `max_rate` */
    GSList *flows;       /* in the order in which they see a frame */
    uint64_t statistics[HCA_STAT_SETS][HCA_STATS];
    HcaEthVport ethernet;

    HcaVportSettings settings;
    bool registered; /* the subnet administrator has accepted its GUID */

    /* What the function last heard, so that it hears only of what changes. */
    bool reported_active;
    HcaGid reported_gid;
    uint16_t reported_pkeys[HCA_VPORT_PKEYS];
} HcaVport;

/* The settings that a VF has until the PF changes them. */
void hca_vport_defaults(const HcaVport *vport, HcaVportSettings *settings);
bool hca_vport_settings_are_valid(const HcaVport *vport,
                                  const HcaVportSettings *settings);
/* Tells the function of what has changed for it, and of these changes too. */
void hca_vport_refresh(HcaVport *vport, unsigned changes);

HcaPortState hca_vport_state(const HcaVport *vport);
/* Whether it may send and receive. For the PF, the port itself decides. */
bool hca_vport_is_open(const HcaVport *vport);

/* On an InfiniBand port. */
unsigned hca_function_gids(const HcaFunction *function);
unsigned hca_vport_gids(const HcaVport *vport);
unsigned hca_function_pkeys(const HcaFunction *function);
uint64_t hca_vport_guid(const HcaVport *vport, unsigned index);
void hca_vport_gid(const HcaVport *vport, unsigned index, HcaGid *gid);
bool hca_vport_has_gid(const HcaVport *vport, const HcaGid *gid);
/* 0, which matches nothing, where a VF was given none. */
uint16_t hca_vport_pkey(const HcaVport *vport, unsigned index);

/* The index of one that matches, a full member's if there is any; or -1. */
int hca_vport_find_pkey(const HcaVport *vport, uint16_t pkey);

/* For use on the port with that number, which need not exist. */
bool hca_address_is_valid(const HcaFunction *function, unsigned port,
                          const HcaAddress *address);

#endif
