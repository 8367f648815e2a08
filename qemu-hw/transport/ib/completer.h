/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reliable requester's other half: responses, timeouts and retries. */
#ifndef HCA_TRANSPORT_IB_COMPLETER_H
#define HCA_TRANSPORT_IB_COMPLETER_H

#include "queue/qp.h"

void hca_requester_receive(HcaQp *qp, const HcaPacket *packet);
/* Starts the timeout, unless it is running. */
void hca_requester_await_ack(HcaQp *qp);
void hca_requester_alarm(HcaAlarm *alarm);

#endif
