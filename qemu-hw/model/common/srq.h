/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An SRQ with its ring. A model's own struct starts with this one. */
#ifndef HCA_MODEL_COMMON_SRQ_H
#define HCA_MODEL_COMMON_SRQ_H

#include "queue/srq.h"
#include "model/common/work_queue.h"

typedef struct HcaHostSrq {
    HcaSrq core;
    uint32_t user_index;
    HcaWorkQueue queue;
} HcaHostSrq;

/* What is loaded before hca_host_srq_add_loaded(). */
extern const HcaStateField hca_host_srq_fields[];

/* `size` is that of the model's struct. Frees it if the command has failed. */
bool hca_host_srq_add(HcaCommand *command, HcaHostSrq *srq, size_t size);
HcaResult hca_host_srq_destroy(HcaObject *object);
void hca_host_srq_arm(HcaCommand *command, HcaHostSrq *srq, uint32_t limit);
/*
 * Reads the producer count again where the old one would trip the limit. False
 * if the queue is broken.
 */
bool hca_host_srq_refresh_for_limit(HcaHostSrq *srq);

bool hca_host_srq_load(HcaLoader *loader, size_t size,
                       const HcaStateField *fields);
bool hca_host_srq_add_loaded(HcaLoader *loader, HcaHostSrq *srq, size_t size);

static inline HcaHostSrq *hca_host_srq(HcaObject *object)
{
    return (HcaHostSrq *)object;
}

#endif
