// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* The commands for raw packet QPs, and such QPs of the driver's own. */

#include "raw.h"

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

/* Makes the QP whose memory `qp` has. `head` gives all else. */
int hca_raw_qp_create(struct hca_dev *dev, struct hca_qp *qp,
		      const struct hca_create_qp *head)
{
	u32 pages = qp->send_buffer.pages + qp->recv_buffer.pages;
	struct hca_created_qp created;
	struct hca_create_qp *create;
	size_t size = struct_size(create, addresses, pages);
	int err;

	create = kvzalloc(size, GFP_KERNEL);
	if (!create)
		return -ENOMEM;
	*create = *head;
	create->type = HCA_QP_RAW;
	create->record = cpu_to_le64(qp->record.address);
	hca_buffer_describe(&qp->send_buffer, &create->send_ring,
			    create->addresses);
	hca_buffer_describe(&qp->recv_buffer, &create->recv_ring,
			    create->addresses + qp->send_buffer.pages);
	err = hca_command(dev, HCA_CMD_CREATE_QP, create, size, &created,
			  sizeof(created));
	kvfree(create);
	if (err)
		return err;
	qp->handle = le32_to_cpu(created.handle);
	qp->queues.send.handle = qp->handle;
	qp->ibqp.qp_num = le32_to_cpu(created.qpn);
	return 0;
}

static int hca_raw_get_rings(struct hca_dev *dev, struct hca_qp *qp,
			     const struct ib_qp_cap *cap)
{
	struct hca_work_queues *queues = &qp->queues;
	int err;

	hca_send_set_type(&queues->send, &dev->limits, HCA_QP_RAW,
			  hca_has(dev, HCA_CAP_LSO));
	err = hca_send_shape(&queues->send, &dev->limits, cap,
			     &qp->send_buffer.ring);
	if (!err)
		err = hca_recv_shape(&dev->limits, cap->max_recv_wr,
				     cap->max_recv_sge, &qp->recv_buffer.ring);
	if (!err)
		err = hca_buffer_get(dev, &qp->send_buffer, NULL);
	if (!err)
		err = hca_buffer_get(dev, &qp->recv_buffer, NULL);
	if (!err)
		err = hca_record_get(dev, &qp->record, NULL);
	if (err)
		return err;

	hca_send_set_ring(&queues->send, &dev->limits, &qp->send_buffer.ring,
			  &qp->cap);
	hca_recv_set_ring(&queues->recv, &dev->limits, &qp->recv_buffer.ring);
	spin_lock_init(&queues->send.lock.spin);
	spin_lock_init(&queues->recv.lock.spin);
	return hca_queues_init(queues, qp->record.cpu, dev->doorbells);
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
		.doorbell_page = cpu_to_le32(dev->doorbell_page),
		.pd = cpu_to_le32(attr->domain->pd),
		.flags = cpu_to_le32(HCA_QP_BLOCK_LOOPBACK),
	};
	int err;

	memset(queue, 0, sizeof(*queue));
	err = hca_raw_get_rings(dev, &queue->qp, &attr->cap);
	if (!err)
		err = hca_raw_cq_create(dev, queue, attr);
	head.send_cq = cpu_to_le32(queue->cq.queue.handle);
	head.recv_cq = head.send_cq;
	if (!err)
		err = hca_raw_qp_create(dev, &queue->qp, &head);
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
	hca_queues_cleanup(&qp->queues);
	hca_record_free(dev, &qp->record);
	hca_buffer_free(dev, &qp->recv_buffer);
	hca_buffer_free(dev, &qp->send_buffer);
	memset(queue, 0, sizeof(*queue));
}
