/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that a reliable responder sends: the responses to reads, atomics and
 * flushes, in order, and behind them its ACK or NAK.
 */
#ifndef HCA_TRANSPORT_IB_RESPONDER_RESOURCES_H
#define HCA_TRANSPORT_IB_RESPONDER_RESOURCES_H

#include "queue/qp.h"

/* Executes a request that is in sequence, and queues its response. */
HcaVerdict hca_responder_execute_rd_atomic(HcaQp *qp, HcaObject *pd,
                                           const HcaPacket *packet,
                                           HcaPageMiss *miss);
/* Repeats a response. Only a read is executed again. */
void hca_responder_replay(HcaQp *qp, const HcaPacket *packet);
/* Sends for one turn. */
void hca_responder_serve(HcaQp *qp);
/* Sends a due ACK or NAK at once, unless a response must come first. */
void hca_responder_flush_ack(HcaQp *qp);

#endif
