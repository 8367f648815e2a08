/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sender's half of DCQCN: CNPs cut a QP's rate, and time restores it. */
#ifndef HCA_TRANSPORT_IB_DCQCN_H
#define HCA_TRANSPORT_IB_DCQCN_H

#include "base/machine.h"

/* Rates are in kbit/s. It starts zeroed. */
typedef struct HcaDcqcn {
    uint32_t rate;    /* 0 while the QP is not held back */
    uint32_t target;  /* the rate before the last cut, which it returns to */
    uint32_t alpha;   /* how congested the path has been of late */
    uint32_t periods; /* since the last cut */
    int64_t period_start;
} HcaDcqcn;

void hca_dcqcn_take_cnp(HcaDcqcn *state, int64_t now, uint32_t link_rate);
/* Brings `rate` up to date. */
void hca_dcqcn_recover(HcaDcqcn *state, int64_t now, uint32_t link_rate);

#endif
