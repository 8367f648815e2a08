// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Shared receive queues. */

#include "verbs/verbs.h"

static int hca_srq_get_buffer(struct hca_dev *dev, struct hca_buffer *buffer,
			      u32 requests, u32 sges,
			      const struct hca_abi_ring *user)
{
	if (!requests ||
	    hca_recv_calc_size(&dev->limits, requests, sges, &buffer->ring))
		return -EINVAL;
	return hca_buffer_get(dev, buffer, user);
}

static int hca_srq_get_memory(struct hca_dev *dev, struct hca_srq *srq,
			      const struct ib_srq_attr *attr,
			      const struct hca_abi_create_srq *user)
{
	int err;

	err = hca_srq_get_buffer(dev, &srq->buffer, attr->max_wr, attr->max_sge,
				 user ? &user->ring : NULL);
	if (!err)
		err = hca_record_get(dev, &srq->record,
				     user ? &user->record : NULL);
	if (err || user)
		return err;
	return hca_shared_add_tags(&srq->shared, srq->buffer.ring.count);
}

static void hca_srq_free_memory(struct hca_dev *dev, struct hca_srq *srq)
{
	hca_free_ids(srq->shared.queue.ids);
	hca_record_free(dev, &srq->record);
	hca_buffer_free(dev, &srq->buffer);
}

static int hca_srq_create(struct hca_dev *dev, struct hca_srq *srq,
			  u32 user_index, u32 tags)
{
	struct ib_srq *ibsrq = &srq->ibsrq;
	struct hca_create_srq *create;
	size_t size = struct_size(create, addresses, srq->buffer.pages);
	int err;

	create = kvzalloc(size, GFP_KERNEL);
	if (!create)
		return -ENOMEM;
	hca_buffer_describe(&srq->buffer, &create->ring, create->addresses);
	create->record = cpu_to_le64(srq->record.address);
	create->pd = cpu_to_le32(to_hca_pd(ibsrq->pd)->handle);
	create->tag_entries = cpu_to_le32(tags);
	if (ibsrq->srq_type == IB_SRQT_XRC)
		create->xrcd =
			cpu_to_le32(to_hca_xrcd(ibsrq->ext.xrc.xrcd)->handle);
	if (ib_srq_has_cq(ibsrq->srq_type)) {
		struct hca_cq *cq = to_hca_cq(ibsrq->ext.cq);

		create->cq = cpu_to_le32(cq->queue.handle);
		create->user_index = cpu_to_le32(user_index);
	}
	err = hca_create_object(dev, HCA_CMD_CREATE_SRQ, create, size,
				&srq->handle);
	kvfree(create);
	return err;
}

static int hca_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct hca_dev *dev = to_hca_dev(ibsrq->device);
	struct hca_srq *srq = to_hca_srq(ibsrq);

	xa_erase(&dev->srqs, srq->handle);
	hca_destroy_object(dev, HCA_CMD_DESTROY_SRQ, srq->handle);
	hca_eq_flush(&dev->eqs[HCA_EQ_ASYNC]);
	hca_srq_free_memory(dev, srq);
	return 0;
}

static int hca_srq_answer(struct hca_srq *srq, struct ib_udata *udata)
{
	struct hca_abi_queue_resp answer = { .handle = srq->handle };

	return hca_respond(udata, &answer, sizeof(answer));
}

static int hca_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			  struct ib_udata *udata)
{
	struct hca_dev *dev = to_hca_dev(ibsrq->device);
	struct hca_srq *srq = to_hca_srq(ibsrq);
	struct hca_recv_queue *queue = &srq->shared.queue;
	bool tagged = init->srq_type == IB_SRQT_TM;
	u32 tags = tagged ? init->ext.tag_matching.max_num_tags : 0;
	struct hca_abi_create_srq request;
	int err;

	/*
	 * The kernel's verbs cannot tell which QP an XRC receive came by, and
	 * cannot change a list of tags.
	 */
	if ((init->srq_type != IB_SRQT_BASIC && !udata) ||
	    (tagged && !hca_has(dev, HCA_CAP_TAG_MATCHING)))
		return -EOPNOTSUPP;
	if (tagged && (!tags || tags > le32_to_cpu(dev->caps.max_tags)))
		return -EINVAL;
	err = hca_read_request(udata, &request, sizeof(request));
	if (err || request.reserved)
		return err ?: -EOPNOTSUPP;

	mutex_init(&srq->resize_lock);
	spin_lock_init(&queue->lock.spin);
	err = hca_srq_get_memory(dev, srq, &init->attr,
				 udata ? &request : NULL);
	if (!err)
		err = hca_srq_create(dev, srq, request.user_index, tags);
	if (err) {
		hca_srq_free_memory(dev, srq);
		return err;
	}

	hca_recv_set_ring(queue, &dev->limits, &srq->buffer.ring);
	queue->record = srq->record.cpu;
	init->attr.max_wr = queue->ring.count;
	init->attr.max_sge = queue->max_sges;
	if (init->srq_type == IB_SRQT_XRC)
		ibsrq->ext.xrc.srq_num = srq->handle;

	err = tagged ? hca_srq_answer(srq, udata) : 0;
	if (!err)
		err = xa_insert(&dev->srqs, srq->handle, srq, GFP_KERNEL);
	if (err)
		hca_destroy_srq(ibsrq, udata);
	return err;
}

/* A provider moves the entries of its own SRQs. */
static int hca_srq_move(struct hca_dev *dev, struct hca_srq *srq,
			struct hca_buffer *buffer)
{
	bool in_kernel = hca_in_kernel(&srq->record);
	int err;

	if (in_kernel) {
		err = hca_shared_begin_resize(&srq->shared, &buffer->ring);
		if (err)
			return err;
	}
	err = hca_buffer_resize(dev, HCA_CMD_RESIZE_SRQ, srq->handle, buffer);
	if (in_kernel)
		hca_shared_end_resize(&srq->shared, !err);
	if (!err)
		swap(srq->buffer, *buffer);
	return err;
}

static int hca_srq_resize(struct hca_dev *dev, struct hca_srq *srq,
			  u32 requests, struct ib_udata *udata)
{
	struct hca_buffer buffer = {};
	struct hca_abi_resize request;
	int err;

	if (!hca_has(dev, HCA_CAP_SRQ_RESIZE))
		return -EOPNOTSUPP;
	err = hca_read_request(udata, &request, sizeof(request));
	if (!err)
		err = hca_srq_get_buffer(dev, &buffer, requests,
					 srq->shared.queue.max_sges,
					 udata ? &request.ring : NULL);
	if (!err)
		err = hca_srq_move(dev, srq, &buffer);
	hca_buffer_free(dev, &buffer);
	return err;
}

static int hca_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			  enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct hca_dev *dev = to_hca_dev(ibsrq->device);
	struct hca_srq *srq = to_hca_srq(ibsrq);
	struct hca_srq_limit arm = {
		.handle = cpu_to_le32(srq->handle),
		.limit = cpu_to_le32(attr->srq_limit),
	};
	bool resize = mask & IB_SRQ_MAX_WR;
	int err;

	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT))
		return -EOPNOTSUPP;

	guard(mutex)(&srq->resize_lock);
	if (mask & IB_SRQ_LIMIT &&
	    attr->srq_limit > (resize ? attr->max_wr : srq->buffer.ring.count))
		return -EINVAL;
	err = resize ? hca_srq_resize(dev, srq, attr->max_wr, udata) :
		       hca_expect_no_request(udata);
	if (err)
		return err;
	attr->max_wr = srq->buffer.ring.count;
	if (!(mask & IB_SRQ_LIMIT))
		return 0;
	return hca_command(dev, HCA_CMD_ARM_SRQ, &arm, sizeof(arm), NULL, 0);
}

static int hca_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct hca_srq *srq = to_hca_srq(ibsrq);
	struct hca_srq_limit armed;
	int err;

	guard(mutex)(&srq->resize_lock);
	err = hca_query_object(to_hca_dev(ibsrq->device), HCA_CMD_QUERY_SRQ,
			       srq->handle, &armed, sizeof(armed));
	if (err)
		return err;
	attr->max_wr = srq->buffer.ring.count;
	attr->max_sge = srq->shared.queue.max_sges;
	attr->srq_limit = le32_to_cpu(armed.limit);
	return 0;
}

static int hca_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad_wr)
{
	int err = hca_shared_post(&to_hca_srq(ibsrq)->shared, &wr);

	if (err)
		*bad_wr = wr;
	return err;
}

const struct ib_device_ops hca_srq_ops = {
	.create_srq = hca_create_srq,
	.destroy_srq = hca_destroy_srq,
	.modify_srq = hca_modify_srq,
	.post_srq_recv = hca_post_srq_recv,
	.query_srq = hca_query_srq,

	INIT_RDMA_OBJ_SIZE(ib_srq, hca_srq, ibsrq),
};
