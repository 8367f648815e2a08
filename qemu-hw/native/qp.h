/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP with its rings. */
#ifndef HCA_NATIVE_QP_H
#define HCA_NATIVE_QP_H

#include "core/qp.h"
#include "host/doorbell.h"
#include "native/work_queue.h"

typedef struct HcaNativeQp {
    HcaQp core;
    HcaDoorbellPage *page; /* may be NULL without a send ring */
    uint32_t user_index;
    uint64_t record;
    HcaWorkQueue send;
    HcaWorkQueue recv;
} HcaNativeQp;

static inline HcaNativeQp *hca_native_qp(HcaObject *object)
{
    return (HcaNativeQp *)object;
}

HcaResult hca_native_qp_destroy(HcaObject *object);
HcaFetch hca_native_take_recv(HcaQp *core, HcaRecvWork *work);

#endif
