/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The buffers of a switch's port. A packet that finds its way out full waits in
 * the queue of its lane, at the expense of the port by which it came; a port
 * that has too much waiting takes no more from its cable.
 */
#ifndef HCA_FABRIC_EGRESS_QUEUE_H
#define HCA_FABRIC_EGRESS_QUEUE_H

#include "base/copier.h"
#include "fabric/ingress_credits.h"
#include "mad/node.h"

typedef struct HcaLaneQueues HcaLaneQueues;

/* Starts zeroed, apart from `port`. */
typedef struct HcaEgressQueue {
    HcaNodePort *port;
    HcaLaneQueues *queues; /* NULL until a packet has to wait */
    HcaIngressCredits ingress;
    HcaCopier copier;
} HcaEgressQueue;

/* The packet has its lane. `from` is NULL for the switch's own. */
void hca_egress_queue_send(HcaEgressQueue *egress, HcaEgressQueue *from,
                           const HcaPacket *packet);
/* Sends what waits, as far as there is room. */
void hca_egress_queue_resume(HcaEgressQueue *egress);
/* Discards what waits, and frees the queues. */
void hca_egress_queue_clear(HcaEgressQueue *egress);

#endif
