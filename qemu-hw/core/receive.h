/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The receive request that a QP is filling, from its own queue or an SRQ. */
#ifndef HCA_CORE_RECEIVE_H
#define HCA_CORE_RECEIVE_H

#include "core/qp.h"

/* NULL unless it is an SRQ of this XRC target's domain. */
HcaSrq *hca_xrc_srq(HcaQp *qp, uint32_t handle);

/* Takes one, unless the QP still holds one from a message that was dropped. */
HcaVerdict hca_receive_take(HcaQp *qp, uint32_t xrc_srq);
/* The same for a raw QP, with room for so many bytes if its queue can choose.
 */
HcaVerdict hca_receive_take_for_frame(HcaQp *qp, uint32_t length);
HcaVerdict hca_receive_write(HcaQp *qp, uint32_t offset, const void *data,
                             uint32_t length);
/* Whether hca_receive_write() would take a whole message of that length. */
bool hca_receive_fits(HcaQp *qp, uint32_t length);
void hca_receive_finish(HcaQp *qp, HcaCompletion *completion);
/* Adds what the message's last packet says to the completion. */
void hca_receive_complete(HcaQp *qp, const HcaPacket *packet,
                          HcaCompletion *completion);
/* Completes the one that it holds, if any. */
void hca_receive_fail(HcaQp *qp, HcaWorkStatus status);
/* In ERROR, flushes the QP's own queue for one turn. */
void hca_receive_flush(HcaQp *qp);

#endif
