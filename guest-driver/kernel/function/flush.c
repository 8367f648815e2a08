// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/*
 * Completes the outstanding work of a failed function, so that nobody waits for
 * it. Whoever polls an abandoned CQ generates its flush completions: see
 * hca_flush.h.
 */

#include "function/function.h"
#include "verbs/verbs.h"

/* A process is woken once, and then polls until it meets the error. */
static void hca_flush_cq(struct hca_dev *dev, u32 handle)
{
	struct hca_cq *cq = xa_load(&dev->cqs, handle);
	bool notify;

	if (!cq)
		return;
	notify = hca_cq_abandon(cq);
	if (hca_in_kernel(&cq->record))
		notify = hca_cq_has_entries(&cq->queue) && xchg(&cq->armed, 0);
	if (notify && cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static void hca_flush_qp(struct hca_dev *dev, u32 handle)
{
	struct hca_qp *qp = xa_load(&dev->qps, handle);
	struct hca_eqe eqe = {
		.type = HCA_EVENT_QP_LAST_WQE,
		.object = cpu_to_le32(handle),
	};

	if (qp && qp->ibqp.srq && READ_ONCE(qp->state) == IB_QPS_ERR &&
	    !READ_ONCE(qp->told_last_wqe))
		hca_deliver_event(dev, &eqe);
}

/* The lock keeps an object from being freed, as it does for real events. */
static void hca_flush_each(struct hca_dev *dev, struct xarray *objects,
			   void (*flush)(struct hca_dev *dev, u32 handle))
{
	struct hca_eq *eq = &dev->eqs[HCA_EQ_ASYNC];
	unsigned long handle;
	void *object;

	xa_for_each(objects, handle, object) {
		local_bh_disable();
		scoped_guard(spinlock_irq, &eq->lock)
			flush(dev, handle);
		local_bh_enable();
		cond_resched();
	}
}

void hca_flush(struct hca_dev *dev)
{
	hca_eq_flush(&dev->eqs[HCA_EQ_ASYNC]);
	hca_flush_each(dev, &dev->cqs, hca_flush_cq);
	hca_flush_each(dev, &dev->qps, hca_flush_qp);
}
