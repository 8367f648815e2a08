/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The work request that changes a memory key. */
#ifndef HCA_CX4_UMR_H
#define HCA_CX4_UMR_H

#include "queue/qp.h"

/* The two segments of a UMR that come before its entries. */
#define CX4_UMR_SIZE 112

/*
 * `rest` has the `room` bytes of the request behind those. Sets the work's
 * opcode and update. Returns false if the request is malformed.
 */
bool hca_cx4_decode_umr(HcaQp *qp, const uint8_t *umr, const uint8_t *rest,
                        size_t room, HcaSendWork *work);

#endif
