/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A port of the Ethernet switch: its queues, and its flow control both ways. */
#ifndef HCA_FABRIC_BRIDGE_PORT_H
#define HCA_FABRIC_BRIDGE_PORT_H

#include "fabric/ingress_credits.h"
#include "wire/pause.h"

/* A queue that sends nothing for so long loses its frames. */
#define HCA_BRIDGE_STALL_TIMEOUT 1000000000LL /* nanoseconds */
/* A port's waiting bytes of one priority, at which PFC stops their sender. */
#define HCA_BRIDGE_XOFF_BYTES (256 << 10)
/* The chance of an ECN mark rises from 0 to 1 between these backlogs of a port.
 */
#define HCA_BRIDGE_ECN_MIN (32 << 10)
#define HCA_BRIDGE_ECN_MAX HCA_BRIDGE_XOFF_BYTES

typedef struct HcaBridgePolicy {
    bool ecn;
    bool lossy; /* it neither sends nor obeys pause frames */
} HcaBridgePolicy;

typedef struct HcaBridgeQueue {
    GQueue frames;
    size_t bytes;
    int64_t moved_at;
    int64_t paused_until;
    bool stalled; /* nothing waits here, until a frame has gone out again */
} HcaBridgeQueue;

typedef struct HcaBridgePort {
    HcaMachine *machine;
    HcaLink *link;
    HcaBridgePolicy policy;
    HcaTimer *timer;

    /* What is to go out here */
    HcaBridgeQueue queues[HCA_PRIORITIES];
    uint64_t next_ticket;

    /* What came in here and waits, by how its sender can be held back */
    size_t by_pause;
    size_t by_pfc[HCA_PRIORITIES];
    size_t by_nothing;
    bool pausing;
    uint8_t pausing_priorities;
    bool held;
    int64_t refresh_at;
} HcaBridgePort;

void hca_bridge_port_init(HcaBridgePort *port, HcaMachine *machine,
                          HcaLink *link, HcaBridgePolicy policy);
/* Only together with all other ports. It frees the link. */
void hca_bridge_port_fini(HcaBridgePort *port);
/* Drops what waits to go out, and forgets the pauses that it was told. */
void hca_bridge_port_empty(HcaBridgePort *port);

void hca_bridge_port_forward(HcaBridgePort *from, HcaBridgePort *to,
                             const HcaFrame *frame, const HcaEthernet *header);
void hca_bridge_port_obey(HcaBridgePort *port, const HcaPause *pause);
/* When its link has room again. */
void hca_bridge_port_resume(HcaBridgePort *port);

#endif
