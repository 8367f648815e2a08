/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The completer: it ends a reliable QP's requests, or has them sent again. */
#ifndef HCA_TRANSPORT_IB_COMPLETER_H
#define HCA_TRANSPORT_IB_COMPLETER_H

#include "queue/qp.h"

void hca_completer_receive(HcaQp *qp, const HcaPacket *packet);
/* Starts the timeout, unless it is running. */
void hca_completer_start_timer(HcaQp *qp);
void hca_completer_timer_expired(HcaSoftTimer *timer);

#endif
