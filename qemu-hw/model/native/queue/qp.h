/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP with its rings. */
#ifndef HCA_NATIVE_QP_H
#define HCA_NATIVE_QP_H

#include "model/common/qp.h"
#include "model/native/shared/work_queue.h"

typedef struct HcaNativeQp {
    HcaHostQp base;
    uint64_t record;
} HcaNativeQp;

static inline HcaNativeQp *hca_native_qp(HcaObject *object)
{
    return (HcaNativeQp *)object;
}

HcaFetch hca_native_take_recv(HcaQp *core, HcaRecvWork *work);

#endif
