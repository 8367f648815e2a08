/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The request packets of a QP that has a peer. */
#ifndef HCA_TRANSPORT_IB_REQUESTER_H
#define HCA_TRANSPORT_IB_REQUESTER_H

#include "queue/qp.h"

bool hca_requester_transmit(HcaQp *qp, HcaRequest *request,
                            const HcaSendWork *work);
/* How many PSNs may be unacknowledged. */
int32_t hca_requester_window(HcaQp *qp);

#endif
