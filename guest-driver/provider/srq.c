// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Shared receive queues. */

#include <config.h>

#include "hca.h"

static int hca_srq_alloc_ring(struct hca_buffer *buffer, struct ibv_pd *pd,
			      uint32_t requests, uint32_t sges)
{
	struct hca_context *context = to_hca_context(pd->context);

	if (!requests ||
	    hca_recv_calc_size(&context->limits, requests, sges, &buffer->ring))
		return -EINVAL;
	return hca_buffer_alloc(context, buffer, pd);
}

static int hca_srq_init(struct hca_context *context, struct hca_srq *srq,
			struct ibv_srq_init_attr_ex *attr, uint32_t *handle)
{
	struct {
		struct ibv_create_xsrq core;
		struct hca_abi_create_srq driver;
	} cmd = {};
	struct hca_recv_queue *queue = &srq->shared.queue;
	struct {
		struct ib_uverbs_create_srq_resp core;
		struct hca_abi_queue_resp driver;
	} resp = {};
	int err;

	pthread_mutex_init(&srq->resize_mutex, NULL);
	hca_lock_init(&queue->lock, attr->pd);
	err = hca_srq_alloc_ring(&srq->buffer, attr->pd, attr->attr.max_wr,
				 attr->attr.max_sge);
	if (!err)
		err = hca_record_alloc(context, &srq->record);
	if (!err)
		err = hca_shared_add_tags(&srq->shared, srq->buffer.ring.count);
	if (!err && srq->queues.shared)
		err = hca_index_add(context, &srq->queues);
	if (err)
		return err;
	hca_recv_set_ring(queue, &context->limits, &srq->buffer.ring);
	queue->record = srq->record.record;

	cmd.driver.ring = hca_buffer_describe(&srq->buffer);
	cmd.driver.record = (uintptr_t)queue->record;
	cmd.driver.user_index = srq->queues.user_index;
	err = ibv_cmd_create_srq_ex(&context->verbs.context, &srq->verbs, attr,
				    &cmd.core, sizeof(cmd), &resp.core,
				    sizeof(resp));
	*handle = resp.driver.handle;
	return -err;
}

static void hca_srq_free(struct hca_context *context, struct hca_srq *srq)
{
	hca_index_remove(context, &srq->queues);
	hca_free_ids(srq->shared.queue.ids);
	hca_record_free(context, &srq->record);
	hca_buffer_free(&srq->buffer);
	free(srq);
}

static int hca_destroy_srq(struct ibv_srq *ibv)
{
	struct hca_srq *srq = to_hca_srq(ibv);
	int err = ibv_cmd_destroy_srq(ibv);

	if (err)
		return err;
	if (srq->queues.shared)
		hca_cq_purge(&to_hca_cq(srq->verbs.cq)->queue, &srq->queues);
	hca_tag_list_destroy(srq->queues.tags);
	hca_srq_free(to_hca_context(ibv->context), srq);
	return 0;
}

static void hca_report_srq_limits(const struct hca_srq *srq,
				  struct ibv_srq_attr *attr)
{
	const struct hca_recv_queue *queue = &srq->shared.queue;

	attr->max_wr = queue->ring.count - queue->withheld;
	attr->max_sge = queue->max_sges;
}

static bool hca_describes_list(const struct ibv_srq_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ && attr->cq &&
	       attr->comp_mask & IBV_SRQ_INIT_ATTR_TM && attr->tm_cap.max_ops;
}

static struct ibv_srq *hca_create_srq_ex(struct ibv_context *ibv,
					 struct ibv_srq_init_attr_ex *attr)
{
	struct hca_context *context = to_hca_context(ibv);
	enum ibv_srq_type type = IBV_SRQT_BASIC;
	struct ibv_srq_attr asked = attr->attr;
	struct hca_srq *srq;
	uint32_t handle;
	int err;

	if (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE)
		type = attr->srq_type;
	if (!hca_has(ibv, HCA_CAP_SRQ) || type > IBV_SRQT_TM ||
	    (type == IBV_SRQT_TM && !hca_has(ibv, HCA_CAP_TAG_MATCHING)))
		return hca_refuse(NULL, EOPNOTSUPP);
	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) ||
	    (type == IBV_SRQT_TM && !hca_describes_list(attr)))
		return hca_refuse(NULL, EINVAL);

	srq = calloc(1, sizeof(*srq));
	if (!srq)
		return NULL;
	if (type != IBV_SRQT_BASIC)
		srq->queues.shared = &srq->shared;
	err = hca_srq_init(context, srq, attr, &handle);
	if (err) {
		hca_srq_free(context, srq);
		return hca_refuse(NULL, -err);
	}
	err = type == IBV_SRQT_TM ? hca_tag_list_create(srq, handle, attr) : 0;
	if (err) {
		hca_destroy_srq(&srq->verbs.srq);
		return hca_refuse(NULL, -err);
	}
	hca_limit_srq(srq, asked.max_wr, asked.max_sge);
	hca_report_srq_limits(srq, &attr->attr);
	return &srq->verbs.srq;
}

static struct ibv_srq *hca_create_srq(struct ibv_pd *pd,
				      struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex extended = {
		.srq_context = attr->srq_context,
		.attr = attr->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_srq *srq = hca_create_srq_ex(pd->context, &extended);

	if (srq)
		attr->attr = extended.attr;
	return srq;
}

static int hca_srq_move(struct hca_srq *srq, struct hca_buffer *buffer)
{
	struct {
		struct ibv_modify_srq core;
		struct hca_abi_resize driver;
	} cmd = { .driver.ring = hca_buffer_describe(buffer) };
	struct ibv_srq_attr attr = { .max_wr = buffer->ring.count };
	int err;

	err = hca_shared_begin_resize(&srq->shared, &buffer->ring);
	if (err)
		return err;
	err = -ibv_cmd_modify_srq(&srq->verbs.srq, &attr, IBV_SRQ_MAX_WR,
				  &cmd.core, sizeof(cmd));
	hca_shared_end_resize(&srq->shared, !err);
	if (!err)
		hca_buffer_swap(&srq->buffer, buffer);
	return err;
}

static int hca_srq_resize(struct hca_srq *srq, uint32_t *requests)
{
	struct hca_buffer buffer = {};
	int err;

	pthread_mutex_lock(&srq->resize_mutex);
	err = hca_srq_alloc_ring(&buffer, srq->verbs.srq.pd, *requests,
				 srq->shared.queue.max_sges);
	if (!err) {
		/* For a while it has two rings, of different sizes. */
		hca_limit_srq(srq, UINT32_MAX, UINT32_MAX);
		err = hca_srq_move(srq, &buffer);
	}
	if (!err) {
		hca_limit_srq(srq, *requests, UINT32_MAX);
		*requests = srq->buffer.ring.count - srq->shared.queue.withheld;
	}
	pthread_mutex_unlock(&srq->resize_mutex);
	hca_buffer_free(&buffer);
	return err;
}

/* In two steps, so that an error leaves no doubt about the ring in use. */
static int hca_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr,
			  int mask)
{
	struct ibv_modify_srq cmd;

	if (!check_comp_mask(mask, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return EINVAL;
	if (mask & IBV_SRQ_MAX_WR) {
		int err;

		if (mask & IBV_SRQ_LIMIT && attr->srq_limit > attr->max_wr)
			return EINVAL;
		err = hca_srq_resize(to_hca_srq(srq), &attr->max_wr);
		if (err)
			return -err;
	}
	if (!(mask & IBV_SRQ_LIMIT))
		return 0;
	return ibv_cmd_modify_srq(srq, attr, IBV_SRQ_LIMIT, &cmd, sizeof(cmd));
}

static int hca_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq cmd;
	int err = ibv_cmd_query_srq(srq, attr, &cmd, sizeof(cmd));

	hca_report_srq_limits(to_hca_srq(srq), attr);
	return err;
}

static int hca_get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
	struct hca_srq *srq = to_hca_srq(ibv);

	if (!srq->queues.shared || srq->queues.tags)
		return EOPNOTSUPP;
	*number = srq->verbs.srq_num;
	return 0;
}

static int hca_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr,
			     struct ibv_recv_wr **bad_wr)
{
	const struct ibv_recv_wr *list = wr;
	int err = hca_shared_post(&to_hca_srq(srq)->shared, &list);

	if (err)
		*bad_wr = (struct ibv_recv_wr *)list;
	return -err;
}

const struct verbs_context_ops hca_srq_ops = {
	.create_srq = hca_create_srq,
	.create_srq_ex = hca_create_srq_ex,
	.destroy_srq = hca_destroy_srq,
	.get_srq_num = hca_get_srq_num,
	.modify_srq = hca_modify_srq,
	.post_srq_recv = hca_post_srq_recv,
	.query_srq = hca_query_srq,
};
