/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an Ethernet port has beyond its link: flow control and counters. */
#ifndef HCA_FUNCTION_ETH_PORT_H
#define HCA_FUNCTION_ETH_PORT_H

#include "base/soft_timer.h"
#include "wire/pause.h"

#define HCA_DSCPS 64
#define HCA_DSCP_SHIFT 2
/* RMON's classes of length, and the card's beyond them. */
#define HCA_LENGTH_CLASSES 10

typedef enum HcaEthPortCounter {
    HCA_ETH_BROADCASTS_SENT, /* the port counts both among its multicasts */
    HCA_ETH_BROADCASTS_RECEIVED,
    HCA_ETH_PAUSES_SENT, /* of either kind */
    HCA_ETH_PAUSES_RECEIVED,
    HCA_ETH_FCS_ERRORS,
    HCA_ETH_PORT_COUNTERS,
} HcaEthPortCounter;

/* Pause frames that are not PFC count under priority 0, as on cards. */
typedef enum HcaPriorityCounter {
    HCA_PRIORITY_FRAMES_SENT,
    HCA_PRIORITY_BYTES_SENT,
    HCA_PRIORITY_FRAMES_RECEIVED,
    HCA_PRIORITY_BYTES_RECEIVED,
    HCA_PRIORITY_PAUSES_SENT,
    HCA_PRIORITY_PAUSES_RECEIVED,
    HCA_PRIORITY_TRANSITIONS, /* from sending to being paused */
    HCA_PRIORITY_PAUSED_NS,   /* to the end of the present pause */
    HCA_PRIORITY_COUNTERS,
} HcaPriorityCounter;

typedef struct HcaPriority {
    uint64_t counters[HCA_PRIORITY_COUNTERS];
    int64_t paused_until;
} HcaPriority;

/* All zero: it obeys pause frames, and takes priorities from VLAN tags. */
typedef struct HcaEthPort {
    bool ignores_pause;
    bool withholds_pause;
    uint8_t pfc; /* bit N is priority N. Any takes the place of pause frames. */
    bool trusts_dscp;
    /* Each is XORed with the default, which is the DSCP's top three bits. */
    uint8_t dscp_changes[HCA_DSCPS];
    bool roce_uses_ecn;
    bool has_flow_tables; /* which the e-switch follows, instead of MACs */

    uint64_t counters[HCA_ETH_PORT_COUNTERS];
    uint64_t lengths[HCA_LENGTH_CLASSES]; /* of the frames received */
    HcaPriority priorities[HCA_PRIORITIES];
    uint8_t paused; /* bit N is priority N */
} HcaEthPort;

static inline uint8_t hca_dscp_priority(const HcaEthPort *port, unsigned dscp)
{
    return (dscp / HCA_PRIORITIES ^ port->dscp_changes[dscp]) % HCA_PRIORITIES;
}

#endif
