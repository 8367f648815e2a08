/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells a QP's owner of the blocks that failed their signature's check. */
#include "fault/error_log.h"
#include "queue/qp.h"

static HcaObject *cq_of(const HcaQp *qp, HcaSide side)
{
    const HcaQpParams *params = &qp->params;

    return side == HCA_RESPONDER && params->recv_cq ? params->recv_cq
                                                    : params->send_cq;
}

bool hca_qp_report_bad_blocks(HcaQp *qp, HcaSide side)
{
    GSList *blocks = g_steal_pointer(&qp->object.function->bad_blocks);
    HcaObject *cq = cq_of(qp, side);

    for (GSList *link = blocks; cq && link; link = link->next) {
        HcaCompletion completion = {
            .opcode = HCA_WORK_NOP,
            .bad_block = link->data,
        };

        hca_qp_complete(qp, cq, &completion);
    }
    g_slist_free_full(blocks, g_free);
    if (!cq) {
        hca_blame(qp->object.function,
                  "a block failed its check, and the QP has no CQ to say so");
    }
    if (qp->drains_on_bad_block && qp->attr.state == HCA_QPS_RTS) {
        qp->must_drain = true;
        hca_qp_wake(qp);
    }
    return cq;
}
