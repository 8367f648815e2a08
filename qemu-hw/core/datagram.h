/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UD, and the management QPs that are built on it. */
#ifndef HCA_CORE_DATAGRAM_H
#define HCA_CORE_DATAGRAM_H

#include "core/qp.h"

HcaWorkStatus hca_datagram_check(HcaQp *qp, const HcaSendWork *work);
/* Sends packet `index` of the request. Returns 1, or 0 if it cannot. */
uint32_t hca_datagram_send(HcaQp *qp, HcaRequest *request,
                           const HcaSendWork *work, uint32_t index);
/* Returns whether the QP took the packet. */
bool hca_datagram_receive(HcaQp *qp, const HcaPacket *packet,
                          uint16_t pkey_index);

#endif
