// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The commands for raw packet QPs, and such QPs of the driver's own. */

#include "verbs/raw.h"

int hca_raw_domain_create(struct hca_dev *dev, struct hca_raw_domain *domain)
{
	struct hca_key_context context = {
		.type = HCA_KEY_PHYSICAL,
		.access = cpu_to_le32(HCA_ACCESS_LOCAL_WRITE),
	};
	u32 handle;
	int err;

	err = hca_create_object(dev, HCA_CMD_ALLOC_PD, NULL, 0, &domain->pd);
	if (err)
		return err;
	context.pd = cpu_to_le32(domain->pd);
	err = hca_create_object(dev, HCA_CMD_CREATE_KEY, &context,
				sizeof(context), &handle);
	if (err) {
		hca_destroy_object(dev, HCA_CMD_FREE_PD, domain->pd);
		return err;
	}
	domain->key = handle << HCA_KEY_HANDLE_SHIFT;
	return 0;
}

void hca_raw_domain_destroy(struct hca_dev *dev, struct hca_raw_domain *domain)
{
	hca_destroy_object(dev, HCA_CMD_DESTROY_KEY,
			   domain->key >> HCA_KEY_HANDLE_SHIFT);
	hca_destroy_object(dev, HCA_CMD_FREE_PD, domain->pd);
}

/* The port counts only on the way to INIT. */
int hca_raw_move(struct hca_dev *dev, u32 qp, enum hca_qp_state state, u32 port)
{
	u32 mask = state == HCA_QP_INIT ? HCA_QP_ATTR_PORT : 0;
	struct hca_modify_qp modify = {
		.handle = cpu_to_le32(qp),
		.mask = cpu_to_le32(mask | HCA_QP_ATTR_STATE),
		.attributes = { .state = state, .port = port },
	};

	return hca_command(dev, HCA_CMD_MODIFY_QP, &modify, sizeof(modify),
			   NULL, 0);
}

/* From RESET to RTS. */
int hca_raw_start(struct hca_dev *dev, u32 qp, u32 port)
{
	enum hca_qp_state state;
	int err = 0;

	for (state = HCA_QP_INIT; state <= HCA_QP_RTS && !err; state++)
		err = hca_raw_move(dev, qp, state, port);
	return err;
}

int hca_raw_set_options(struct hca_dev *dev, u32 qp, u32 options)
{
	struct hca_raw_options set = {
		.qp = cpu_to_le32(qp),
		.options = cpu_to_le32(options),
	};

	return hca_command(dev, HCA_CMD_SET_RAW_OPTIONS, &set, sizeof(set),
			   NULL, 0);
}

int hca_raw_set_rss(struct hca_dev *dev, u32 qp, u32 fields, const u8 *key,
		    const u32 *qps, u32 entries)
{
	struct hca_set_rss *set;
	size_t size = struct_size(set, qps, entries);
	int err;
	u32 i;

	set = kzalloc(size, GFP_KERNEL);
	if (!set)
		return -ENOMEM;
	set->qp = cpu_to_le32(qp);
	set->fields = cpu_to_le32(fields);
	set->entries = cpu_to_le32(entries);
	memcpy(set->key, key, sizeof(set->key));
	for (i = 0; i < entries; i++)
		set->qps[i] = cpu_to_le32(qps[i]);
	err = hca_command(dev, HCA_CMD_SET_RSS, set, size, NULL, 0);
	kfree(set);
	return err;
}

static int hca_raw_cq_create(struct hca_dev *dev, struct hca_raw_queue *queue,
			     const struct hca_raw_queue_attr *attr)
{
	const struct hca_work_queues *queues = &queue->qp.queues;
	struct ib_cq_init_attr init = {
		.cqe = queues->send.ring.count + queues->recv.ring.count,
		.comp_vector = attr->vector,
	};
	struct ib_cq *cq = &queue->cq.ibcq;
	int err;

	if (!init.cqe)
		return 0;
	cq->device = &dev->ibdev;
	cq->comp_handler = attr->handler;
	cq->cq_context = attr->context;
	err = hca_cq_ops.create_cq(cq, &init, NULL);
	if (err)
		queue->cq.queue.handle = 0;
	return err;
}

int hca_raw_queue_create(struct hca_dev *dev, struct hca_raw_queue *queue,
			 const struct hca_raw_queue_attr *attr)
{
	struct hca_create_qp head = {
		.type = HCA_QP_RAW,
		.doorbell_page = cpu_to_le32(dev->doorbell_page),
		.pd = cpu_to_le32(attr->domain->pd),
		.flags = cpu_to_le32(HCA_QP_BLOCK_LOOPBACK),
	};
	int err;

	memset(queue, 0, sizeof(*queue));
	hca_send_set_type(&queue->qp.queues.send, &dev->limits, HCA_QP_RAW,
			  hca_has(dev, HCA_CAP_LSO));
	err = hca_qp_get_rings(dev, &queue->qp, &attr->cap, true, NULL);
	if (!err)
		err = hca_raw_cq_create(dev, queue, attr);
	head.send_cq = cpu_to_le32(queue->cq.queue.handle);
	head.recv_cq = head.send_cq;
	if (!err)
		err = hca_cmd_create_qp(dev, &queue->qp, &head);
	if (!err)
		err = hca_raw_start(dev, queue->qp.handle, attr->port);
	if (err)
		hca_raw_queue_destroy(dev, queue);
	return err;
}

/* Its flow rules go with it. It may be done twice. */
void hca_raw_queue_destroy(struct hca_dev *dev, struct hca_raw_queue *queue)
{
	struct hca_qp *qp = &queue->qp;

	if (qp->handle)
		hca_destroy_object(dev, HCA_CMD_DESTROY_QP, qp->handle);
	if (queue->cq.queue.handle)
		hca_cq_ops.destroy_cq(&queue->cq.ibcq, NULL);
	hca_qp_free_rings(dev, qp);
	memset(queue, 0, sizeof(*queue));
}
