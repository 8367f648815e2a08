/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Waking a thread costs many times what a packet does, and on a small host it
 * takes the core of a guest. So for short whiles the adapter polls its links,
 * on a core that has nothing better to do.
 */
#ifndef HCA_CORE_ATTENTION_H
#define HCA_CORE_ATTENTION_H

#include "base/machine.h"

typedef struct HcaAdapter HcaAdapter;
typedef struct HcaQp HcaQp;

/* None of it is saved: it only decides which thread does the work. */
typedef struct HcaAttention {
    bool attending; /* the links wake nobody */
    bool spinning;
    uint64_t batches;  /* of frames, on any link */
    uint64_t requests; /* that have arrived whole */
    int64_t batch_at;
    HcaTask *watch;

    /* Of the guest's doorbells */
    uint64_t requests_before;
    int64_t returned_at;
    uint32_t last_qpn;
    uint32_t streak;
    bool rung; /* since the lease was last looked at */
    bool leased;
    HcaTimer *lease;
    HcaQp *lagging; /* it was told HCA_COMES_LATE */

    /* How waiting for replies has paid */
    int credit;
    uint32_t rest; /* chances to pass up before the next try */
    uint32_t next_rest;
} HcaAttention;

void hca_attention_init(HcaAdapter *adapter);
void hca_attention_fini(HcaAdapter *adapter);
/* After each batch of frames. */
void hca_attention_received(HcaAdapter *adapter);
void hca_attention_forget(HcaQp *qp);
/* Leaves all to wake-ups again. */
void hca_attention_end(HcaAdapter *adapter);

#endif
