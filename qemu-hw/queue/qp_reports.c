/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Passes a QP's events and completions to its owner. */
#include "queue/qp.h"
#include "queue/qp_errors.h"
#include "queue/strict_hooks.h"
#include "sched/busy_poll.h"

/* An error of one connection is not an error of the parent. */
void hca_qp_raise_event(HcaQp *qp, HcaAsyncEvent event)
{
    if (!qp->parent) {
        hca_qp_ops(qp)->event(&qp->object, event);
    }
}

void hca_qp_complete(HcaQp *qp, HcaObject *cq, HcaCompletion *completion)
{
    completion->qp = qp;
    hca_count_completion(completion);
    if (completion->status != HCA_WC_SUCCESS) {
        hca_errors_add_completion(completion);
    }
    completion->qp = qp->parent ? qp->parent : qp;
    if (!hca_qp_strict(qp) ||
        !hca_qp_strict(qp)->hold_completion(cq, completion)) {
        hca_qp_deliver(qp, cq, completion);
    }
}

void hca_qp_deliver(HcaQp *qp, HcaObject *cq, const HcaCompletion *completion)
{
    hca_qp_adapter(qp)->busy_poll->completions++;
    /* The QP fails in its next turn, as the caller still uses its state. */
    if (!hca_qp_ops(qp)->complete(cq, completion) && !qp->cq_failed) {
        qp->cq_failed = true;
        hca_qp_wake(qp);
    }
}
