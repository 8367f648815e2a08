/* SPDX-License-Identifier: GPL-2.0-or-later */
/* InfiniBand's transports, which RoCE uses too: RC, UC, UD, XRC and DC. */
#ifndef HCA_TRANSPORT_IB_TRANSPORT_H
#define HCA_TRANSPORT_IB_TRANSPORT_H

#include "queue/transport.h"

extern const HcaTransportOps hca_ib_transport;

#endif
