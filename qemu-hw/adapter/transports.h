/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transports that every adapter is built with. */
#ifndef HCA_ADAPTER_TRANSPORTS_H
#define HCA_ADAPTER_TRANSPORTS_H

#include "queue/transport.h"

extern const HcaTransportOps *const hca_transports[];

#endif
