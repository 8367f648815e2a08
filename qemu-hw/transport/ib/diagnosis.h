/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Explains the refusals of InfiniBand's transports, with hca_blame(). */
#ifndef HCA_TRANSPORT_IB_DIAGNOSIS_H
#define HCA_TRANSPORT_IB_DIAGNOSIS_H

#include "transport/ib/qp.h"

bool hca_ib_blame_send(HcaQp *qp, const HcaSendWork *work);
/* These two tell the list of refusals, if the sender will go on trying. */
void hca_note_not_ready(HcaQp *qp, const HcaPacket *packet, HcaVerdict verdict);
void hca_note_wrong_psn(HcaQp *qp, const HcaPacket *packet);
char *hca_ib_explain_wait(HcaQp *qp);

#endif
