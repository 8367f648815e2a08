// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The driver's details on objects, for "rdma resource" and for debugfs. */

#include "verbs/verbs.h"

static void hca_add_detail(struct hca_details *details, const char *name,
			   u32 value)
{
	if (WARN_ON_ONCE(details->count == ARRAY_SIZE(details->rows)))
		return;
	details->rows[details->count].name = name;
	details->rows[details->count++].value = value;
}

void hca_qp_details(const struct hca_qp *qp, struct hca_details *details)
{
	struct hca_doorbell_record record = hca_record_read(&qp->record);

	hca_add_detail(details, "handle", qp->handle);
	hca_add_detail(details, "sq_entries", qp->send_buffer.ring.count);
	hca_add_detail(details, "sq_posted", le32_to_cpu(record.send_producer));
	hca_add_detail(details, "rq_entries", qp->recv_buffer.ring.count);
	hca_add_detail(details, "rq_posted", le32_to_cpu(record.recv_producer));
	/* A process keeps these to itself. */
	if (hca_in_kernel(&qp->record)) {
		hca_add_detail(details, "sq_completed",
			       READ_ONCE(qp->queues.send.completed));
		hca_add_detail(details, "rq_completed",
			       READ_ONCE(qp->queues.recv.completed));
	}
}

void hca_cq_details(const struct hca_cq *cq, struct hca_details *details)
{
	hca_add_detail(details, "handle", cq->queue.handle);
	hca_add_detail(details, "eq", cq->eq->number);
	hca_add_detail(details, "entries", cq->ibcq.cqe);
	hca_add_detail(details, "consumed",
		       le32_to_cpu(hca_record_read(&cq->record).consumer));
}

void hca_srq_details(const struct hca_srq *srq, struct hca_details *details)
{
	hca_add_detail(details, "handle", srq->handle);
	hca_add_detail(details, "entries", srq->buffer.ring.count);
	hca_add_detail(details, "posted",
		       le32_to_cpu(
			       hca_record_read(&srq->record).recv_producer));
}

static int hca_put_details(struct sk_buff *msg,
			   const struct hca_details *details)
{
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_DRIVER);
	unsigned int i;

	if (!table)
		return -EMSGSIZE;
	for (i = 0; i < details->count; i++) {
		if (rdma_nl_put_driver_u32(msg, details->rows[i].name,
					   details->rows[i].value)) {
			nla_nest_cancel(msg, table);
			return -EMSGSIZE;
		}
	}
	nla_nest_end(msg, table);
	return 0;
}

static int hca_fill_qp(struct sk_buff *msg, struct ib_qp *qp)
{
	struct hca_details details = {};

	hca_qp_details(to_hca_qp(qp), &details);
	return hca_put_details(msg, &details);
}

static int hca_fill_cq(struct sk_buff *msg, struct ib_cq *cq)
{
	struct hca_details details = {};

	hca_cq_details(to_hca_cq(cq), &details);
	return hca_put_details(msg, &details);
}

static int hca_fill_srq(struct sk_buff *msg, struct ib_srq *srq)
{
	struct hca_details details = {};

	hca_srq_details(to_hca_srq(srq), &details);
	return hca_put_details(msg, &details);
}

static int hca_fill_mr(struct sk_buff *msg, struct ib_mr *mr)
{
	struct hca_details details = {};

	hca_add_detail(&details, "access", to_hca_mr(mr)->access);
	hca_add_detail(&details, "page_size", mr->page_size);
	return hca_put_details(msg, &details);
}

const struct ib_device_ops hca_resource_ops = {
	.fill_res_cq_entry = hca_fill_cq,
	.fill_res_mr_entry = hca_fill_mr,
	.fill_res_qp_entry = hca_fill_qp,
	.fill_res_srq_entry = hca_fill_srq,
};
