/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the QP that a packet is for, and checks that it may have it. */
#ifndef HCA_TRANSPORT_IB_INGRESS_H
#define HCA_TRANSPORT_IB_INGRESS_H

#include "function/vport.h"

/* `looped` says that this very port sent it. */
void hca_ib_receive_packet(HcaPort *port, HcaVport *vport,
                           const HcaPacket *packet, bool looped);

#endif
