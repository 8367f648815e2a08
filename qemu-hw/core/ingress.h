/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the QP that a packet is for, and checks that it may have it. */
#ifndef HCA_CORE_INGRESS_H
#define HCA_CORE_INGRESS_H

#include "core/adapter.h"

/* `looped` says that this very port sent it. */
void hca_ingress(HcaPort *port, const HcaPacket *packet, bool looped);

#endif
