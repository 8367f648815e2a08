/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What transports tell and ask strict mode, while hca_qp_strict() is set. */
#ifndef HCA_STRICT_TRANSPORT_H
#define HCA_STRICT_TRANSPORT_H

#include "queue/strict_hooks.h"
#include "wire/packet.h"

/* The request of that count is about to get its data, up to byte `end`. */
void hca_strict_before_response(HcaQp *qp, uint32_t count,
                                const HcaSendWork *work, uint32_t end);
/* One has arrived that the QP has no room to answer. This works in any mode. */
void hca_strict_too_many_reads(HcaQp *qp, HcaWorkOpcode opcode,
                               uint64_t address);

/* These two enclose the execution of a request packet that is accepted. */
void hca_strict_before_request(HcaQp *qp, const HcaPacket *packet);
void hca_strict_after_request(HcaQp *qp, const HcaPacket *packet);
/*
 * For a send that has its receive, or a write that has passed its checks.
 * Returns how many of the packet's first bytes strict mode will place itself.
 */
uint32_t hca_strict_withhold(HcaQp *qp, const HcaPacket *packet);
/* If responses and ACKs must wait, this wakes the QP when they may go. */
bool hca_strict_may_answer(HcaQp *qp);
/* The peer has run out of patience. */
void hca_strict_answer_now(HcaQp *qp);

#endif
