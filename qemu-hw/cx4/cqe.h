/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes completions. */
#ifndef HCA_CX4_CQE_H
#define HCA_CX4_CQE_H

#include "cx4/state.h"

/* Both put an entry at the producer count, if that is within reach. */
bool hca_cx4_write_completion(HcaCq *cq, const HcaCompletion *completion);
/* The last entry of a ring that is being replaced. */
bool hca_cx4_write_resize_mark(const HcaCq *cq, const HcaRing *old);

#endif
