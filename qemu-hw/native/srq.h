/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An SRQ with its ring. */
#ifndef HCA_NATIVE_SRQ_H
#define HCA_NATIVE_SRQ_H

#include "core/srq.h"
#include "native/work_queue.h"

typedef struct HcaNativeSrq {
    HcaSrq core;
    uint32_t user_index;
    HcaWorkQueue queue;
} HcaNativeSrq;

static inline HcaNativeSrq *hca_native_srq(HcaObject *object)
{
    return (HcaNativeSrq *)object;
}

HcaResult hca_native_srq_destroy(HcaObject *object);
HcaFetch hca_native_take_shared_recv(HcaSrq *core, HcaRecvWork *work);

#endif
