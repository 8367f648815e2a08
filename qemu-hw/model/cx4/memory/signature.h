/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Signature offload: PSVs, the format block (BSF) of a UMR, and error CQEs. */
#ifndef HCA_CX4_SIGNATURE_H
#define HCA_CX4_SIGNATURE_H

#include "queue/qp.h"
#include "model/cx4/shared/state.h"

#define CX4_BSF_SIZE 64

/* These two fill in the function's send copy. False if it is malformed. */
bool hca_cx4_decode_bsf(HcaQp *qp, const uint8_t *bsf, uint32_t key);
bool hca_cx4_decode_set_psv(HcaQp *qp, const uint8_t *segment,
                            HcaSendWork *work);

/* All of the CQE but its kind and its QP. */
void hca_cx4_describe_bad_block(const HcaBadBlock *bad, uint8_t *entry);

#endif
