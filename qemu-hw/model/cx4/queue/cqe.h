/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes completions. */
#ifndef HCA_CX4_CQE_H
#define HCA_CX4_CQE_H

#include "model/cx4/shared/layout.h"
#include "model/cx4/shared/state.h"

/* The fields that compression needs too. */
enum {
    CX4_CQE_HASH = CX4_FIELD(0x060, 32),
    CX4_CQE_FRAME_SUM = CX4_FIELD(0x0a0, 16),
    CX4_CQE_LENGTH = CX4_FIELD(0x160, 32),
    CX4_CQE_STRIDES = CX4_FIELD(0x161, 15), /* in that, on a striding RQ */
    CX4_CQE_TIMESTAMP = CX4_FIELD(0x180, 64),
    CX4_CQE_COUNTER = CX4_FIELD(0x1e0, 16),
    CX4_CQE_FORMAT = CX4_FIELD(0x1fc, 2),
};

/* Both put an entry at the producer count, if that is within reach. */
bool hca_cx4_write_completion(HcaCq *cq, const HcaCompletion *completion);
/* The last entry of a ring that is being replaced. */
bool hca_cx4_write_resize_mark(const HcaCq *cq, const HcaRing *old);

#endif
