/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The request packets of a QP that has a peer. */
#ifndef HCA_CORE_CONNECTED_H
#define HCA_CORE_CONNECTED_H

#include "core/qp.h"

/* Sends from packet `first` on. Returns the PSNs used, or 0 if it cannot. */
uint32_t hca_connected_send(HcaQp *qp, HcaRequest *request,
                            const HcaSendWork *work, uint32_t first);

#endif
