/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The iWARP transport: RC QPs over RDMAP, DDP, MPA and TCP. */
#ifndef HCA_TRANSPORT_IWARP_TRANSPORT_H
#define HCA_TRANSPORT_IWARP_TRANSPORT_H

#include "queue/transport.h"

extern const HcaTransportOps hca_iwarp_transport;

#endif
