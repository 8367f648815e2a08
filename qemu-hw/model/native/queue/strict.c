/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the depths that programs have asked for, in strict mode. */
#include "model/native/queue/strict.h"

#include "model/native/queue/qp.h"
#include "model/native/shared/state.h"

/* 0 if the record has none. */
static uint32_t read_depth(HcaObject *object, uint64_t address)
{
    __le32 depth;

    return hca_host_read(hca_host_of(object), address, &depth, sizeof(depth))
               ? hca_le32(depth)
               : 0;
}

static uint32_t depth_asked_of(HcaCq *cq)
{
    return read_depth(&cq->object,
                      cq->record +
                          offsetof(struct hca_doorbell_record, send_producer));
}

uint32_t hca_native_cq_depth(HcaObject *object)
{
    uint32_t asked = depth_asked_of(hca_cq(object));

    return asked ? MIN(asked, hca_cq_depth(object)) : hca_cq_depth(object);
}

uint32_t hca_native_send_depth(HcaQp *qp)
{
    uint32_t asked = read_depth(
        &qp->object, hca_native_qp(&qp->object)->record +
                         offsetof(struct hca_doorbell_record, consumer));

    return asked ? MIN(asked, qp->params.send_depth) : qp->params.send_depth;
}

void hca_native_prepare_arming(HcaCq *cq)
{
    if (cq->object.function->adapter->strict && depth_asked_of(cq)) {
        hca_cq_forget_unreported(cq);
    }
}
