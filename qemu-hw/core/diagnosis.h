/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Works out why something has just failed, and says so with hca_blame(). The
 * paths that succeed then need not keep track.
 */
#ifndef HCA_CORE_DIAGNOSIS_H
#define HCA_CORE_DIAGNOSIS_H

#include "core/errors.h"

typedef struct HcaFault HcaFault;

typedef struct HcaAccess {
    HcaObject *pd;
    const HcaQp *remote_qp; /* whose peer asks; NULL for a local access */
    uint32_t key;
    uint64_t address;
    uint64_t length;
    unsigned rights;
} HcaAccess;

void hca_blame_access(const HcaAccess *access);
void hca_blame_invalidation(HcaQp *qp, HcaObject *pd, uint32_t value);
/* For a request that hca_work_execute_local() refused. */
void hca_blame_key_work(HcaQp *qp, const HcaSendWork *work);
/* For a request that hca_work_check() refused. */
void hca_blame_work(HcaQp *qp, const HcaSendWork *work, HcaWorkStatus status);
/* For a packet that is an invalid request. */
void hca_blame_request(HcaQp *qp, const HcaPacket *packet);
void hca_blame_fault(const HcaQp *qp, const HcaFault *fault);

/* For errors that nobody has explained. */
void hca_blame_completion(const HcaCompletion *completion, bool sending);
void hca_blame_event(HcaQp *qp, HcaAsyncEvent event);

#endif
