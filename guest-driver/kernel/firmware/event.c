// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Hands each event to whoever waits for it. Runs under its EQ's lock. */

#include "iwarp/iwarp.h"
#include "odp/paging.h"
#include "verbs/verbs.h"

static void hca_on_completion(struct hca_dev *dev, const struct hca_eqe *eqe,
			      struct ib_event *event)
{
	struct hca_cq *cq = xa_load(&dev->cqs, le32_to_cpu(eqe->object));

	if (cq && cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
}

static void hca_on_command(struct hca_dev *dev, const struct hca_eqe *eqe,
			   struct ib_event *event)
{
	wake_up_all(&dev->commands.ended);
}

static void hca_on_pages(struct hca_dev *dev, const struct hca_eqe *eqe,
			 struct ib_event *event)
{
	queue_work(dev->pages.queue, &dev->pages.work);
}

/* Merged changes lose their order, so loss comes first and recovery last. */
static const struct {
	enum hca_port_change change;
	enum ib_event_type event;
} hca_port_events[] = {
	{ HCA_PORT_CHANGE_DOWN, IB_EVENT_PORT_ERR },
	{ HCA_PORT_CHANGE_LID, IB_EVENT_LID_CHANGE },
	{ HCA_PORT_CHANGE_PKEY, IB_EVENT_PKEY_CHANGE },
	{ HCA_PORT_CHANGE_GID, IB_EVENT_GID_CHANGE },
	{ HCA_PORT_CHANGE_SM, IB_EVENT_SM_CHANGE },
	{ HCA_PORT_CHANGE_REREGISTER, IB_EVENT_CLIENT_REREGISTER },
	{ HCA_PORT_CHANGE_ACTIVE, IB_EVENT_PORT_ACTIVE },
};

static void hca_on_port(struct hca_dev *dev, const struct hca_eqe *eqe,
			struct ib_event *event)
{
	u32 port = le32_to_cpu(eqe->object);
	unsigned int i;

	if (hca_is_ethernet(dev, port)) {
		hca_net_on_port(dev, port, le32_to_cpu(eqe->data));
		return;
	}
	if (!dev->reports_ports || !rdma_is_port_valid(&dev->ibdev, port))
		return;
	event->element.port_num = port;
	for (i = 0; i < ARRAY_SIZE(hca_port_events); i++) {
		event->event = hca_port_events[i].event;
		if (le32_to_cpu(eqe->data) & hca_port_events[i].change)
			ib_dispatch_event(event);
	}
}

static void hca_on_cq(struct hca_dev *dev, const struct hca_eqe *eqe,
		      struct ib_event *event)
{
	struct hca_cq *cq = xa_load(&dev->cqs, le32_to_cpu(eqe->object));

	if (!cq || !cq->ibcq.event_handler)
		return;
	event->element.cq = &cq->ibcq;
	cq->ibcq.event_handler(event, cq->ibcq.cq_context);
}

static void hca_on_qp(struct hca_dev *dev, const struct hca_eqe *eqe,
		      struct ib_event *event)
{
	struct hca_qp *qp = xa_load(&dev->qps, le32_to_cpu(eqe->object));

	if (!qp || !qp->ibqp.event_handler)
		return;
	if (event->event == IB_EVENT_QP_LAST_WQE_REACHED)
		WRITE_ONCE(qp->told_last_wqe, true);
	event->element.qp = &qp->ibqp;
	qp->ibqp.event_handler(event, qp->ibqp.qp_context);
}

static void hca_on_srq(struct hca_dev *dev, const struct hca_eqe *eqe,
		       struct ib_event *event)
{
	struct hca_srq *srq = xa_load(&dev->srqs, le32_to_cpu(eqe->object));

	if (!srq || !srq->ibsrq.event_handler)
		return;
	event->element.srq = &srq->ibsrq;
	srq->ibsrq.event_handler(event, srq->ibsrq.srq_context);
}

static void hca_on_endpoint(struct hca_dev *dev, const struct hca_eqe *eqe,
			    struct ib_event *event)
{
	struct hca_iwarp *iwarp = READ_ONCE(dev->iwarp);

	if (iwarp)
		hca_endpoint_mark_pending(iwarp, le32_to_cpu(eqe->object));
}

static const struct {
	void (*handle)(struct hca_dev *dev, const struct hca_eqe *eqe,
		       struct ib_event *event);
	enum ib_event_type event;
} hca_events[] = {
	[HCA_EVENT_COMPLETION] = { hca_on_completion },
	[HCA_EVENT_COMMAND] = { hca_on_command },
	[HCA_EVENT_PAGES] = { hca_on_pages },
	[HCA_EVENT_PORT_CHANGE] = { hca_on_port },
	[HCA_EVENT_CQ_ERROR] = { hca_on_cq, IB_EVENT_CQ_ERR },
	[HCA_EVENT_QP_FATAL] = { hca_on_qp, IB_EVENT_QP_FATAL },
	[HCA_EVENT_QP_REQUEST_ERROR] = { hca_on_qp, IB_EVENT_QP_REQ_ERR },
	[HCA_EVENT_QP_ACCESS_ERROR] = { hca_on_qp, IB_EVENT_QP_ACCESS_ERR },
	[HCA_EVENT_QP_ESTABLISHED] = { hca_on_qp, IB_EVENT_COMM_EST },
	[HCA_EVENT_QP_DRAINED] = { hca_on_qp, IB_EVENT_SQ_DRAINED },
	[HCA_EVENT_QP_MIGRATED] = { hca_on_qp, IB_EVENT_PATH_MIG },
	[HCA_EVENT_QP_MIGRATION_ERROR] = { hca_on_qp, IB_EVENT_PATH_MIG_ERR },
	[HCA_EVENT_QP_LAST_WQE] = { hca_on_qp, IB_EVENT_QP_LAST_WQE_REACHED },
	[HCA_EVENT_SRQ_LIMIT] = { hca_on_srq, IB_EVENT_SRQ_LIMIT_REACHED },
	[HCA_EVENT_SRQ_ERROR] = { hca_on_srq, IB_EVENT_SRQ_ERR },
	[HCA_EVENT_PAGE_FAULT] = { hca_on_page_fault },
	[HCA_EVENT_ENDPOINT] = { hca_on_endpoint },
};

void hca_deliver_event(struct hca_dev *dev, const struct hca_eqe *eqe)
{
	struct ib_event event = { .device = &dev->ibdev };
	u8 type = eqe->type;

	if (type >= ARRAY_SIZE(hca_events) || !hca_events[type].handle)
		return;
	event.event = hca_events[type].event;
	hca_events[type].handle(dev, eqe, &event);
}
