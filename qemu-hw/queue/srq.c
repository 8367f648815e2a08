/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Creates shared receive queues, takes their entries and raises their events.
 */
#include "queue/srq.h"

#include "queue/snapshot.h"
#include "queue/strict_hooks.h"

HcaResult hca_srq_init(HcaFunction *function, HcaSrq *srq, size_t extra)
{
    HcaResult result;

    if (!hca_has_feature(function->adapter,
                         srq->xrcd ? HCA_FEATURE_XRC : HCA_FEATURE_SRQ)) {
        return HCA_UNSUPPORTED;
    }
    if (!srq->pd || !srq->xrcd != !srq->cq) {
        return HCA_BAD_PARAMETER;
    }
    result = hca_object_add(function, &srq->object, HCA_KIND_SRQ,
                            sizeof(*srq) + extra);
    if (result == HCA_OK) {
        hca_object_hold(srq->pd);
        hca_object_hold(srq->xrcd);
        hca_object_hold(srq->cq);
    }
    return result;
}

HcaResult hca_srq_fini(HcaSrq *srq)
{
    HcaAdapter *adapter = srq->object.function->adapter;
    HcaResult result;

    if (adapter->strict && srq->xrcd) {
        adapter->strict->release_completions(adapter);
    }
    result = hca_object_remove(&srq->object);
    if (result == HCA_OK) {
        hca_object_release(srq->pd);
        hca_object_release(srq->xrcd);
        hca_object_release(srq->cq);
    }
    return result;
}

HcaFetch hca_srq_take(HcaSrq *srq, HcaRecvWork *work)
{
    const HcaInterfaceOps *ops = srq->object.function->ops;
    HcaFetch fetch;

    if (srq->failed) {
        return HCA_FETCH_BROKEN;
    }
    fetch = ops->take_shared_recv(srq, work);
    if (fetch == HCA_FETCH_BROKEN) {
        srq->failed = true;
        ops->event(&srq->object, HCA_ASYNC_SRQ_ERROR);
    } else if (fetch == HCA_FETCH_OK && work->left < srq->limit) {
        srq->limit = 0;
        ops->event(&srq->object, HCA_ASYNC_SRQ_LIMIT);
    }
    return fetch;
}

const HcaStateField hca_srq_fields[] = {
    HCA_BY_HOOK(HcaSrq, object),
    HCA_BY_HOOK(HcaObject, handle, owner, user_memories),
    HCA_REBUILT(HcaObject, function, kind, users, charge),
    HCA_OBJECT("pd", HcaSrq, pd, PD),
    HCA_OBJECT("xrcd", HcaSrq, xrcd, XRCD),
    HCA_OBJECT("cq", HcaSrq, cq, CQ),
    HCA_NUMBER("limit", HcaSrq, limit),
    HCA_NUMBER("failed", HcaSrq, failed),
    { 0 },
};

bool hca_load_srq(HcaLoader *loader, HcaSrq *srq, size_t extra)
{
    return hca_load_handle(loader, HCA_KIND_SRQ) &&
           hca_load_result(loader,
                           hca_srq_init(hca_load_scope(loader), srq, extra));
}
