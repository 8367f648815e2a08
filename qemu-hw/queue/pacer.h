/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Holds a QP's sending to its own rate, and to that of its vport. */
#ifndef HCA_QUEUE_PACER_H
#define HCA_QUEUE_PACER_H

#include "function/function.h"

typedef struct HcaPacer {
    int64_t until; /* when what it has sent would have left, at that rate */
    HcaSoftTimer timer;
} HcaPacer;

void hca_pacer_reset(HcaQp *qp);
/* If so, the QP is woken when it may send again. */
bool hca_pacer_is_ahead(HcaQp *qp);
/* The QP's own rate is 0 if it has none. */
void hca_pacer_charge(HcaQp *qp, uint32_t bytes, uint32_t kbit_per_second);

#endif
