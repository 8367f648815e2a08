/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transport of raw packet QPs, which carry whole Ethernet frames. */
#ifndef HCA_TRANSPORT_RAW_TRANSPORT_H
#define HCA_TRANSPORT_RAW_TRANSPORT_H

#include "queue/transport.h"

extern const HcaTransportOps hca_raw_transport;

#endif
