// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Completion queues: creating, changing and destroying them. */

#include <config.h>

#include "hca.h"

#define HCA_WC_FLAGS                                    \
	(IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_CVLAN | \
	 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_TM_INFO)
#define HCA_CQ_FLAGS \
	(IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN)

static int hca_cq_alloc_ring(struct hca_context *context,
			     struct hca_buffer *buffer, uint32_t entries,
			     struct ibv_pd *pd)
{
	int err = hca_cq_calc_size(&context->limits, entries, &buffer->ring);

	return err ? err : hca_buffer_alloc(context, buffer, pd);
}

static int hca_cq_create(struct hca_context *context, struct hca_cq *cq,
			 const struct ibv_cq_init_attr_ex *attr)
{
	struct {
		struct ibv_create_cq_ex core;
		struct hca_abi_create_cq driver;
	} cmd = {};
	struct {
		struct ib_uverbs_ex_create_cq_resp core;
		struct hca_abi_queue_resp driver;
	} resp = {};
	int err;

	cmd.driver.ring = hca_buffer_describe(&cq->buffer);
	cmd.driver.record = (uintptr_t)cq->record.record;
	err = ibv_cmd_create_cq_ex(&context->verbs.context, attr, &cq->verbs,
				   &cmd.core, sizeof(cmd), &resp.core,
				   sizeof(resp), 0);
	cq->queue.handle = resp.driver.handle;
	return -err;
}

static void hca_cq_free(struct hca_context *context, struct hca_cq *cq)
{
	hca_record_free(context, &cq->record);
	hca_buffer_free(&cq->buffer);
	free(cq);
}

static struct ibv_cq_ex *hca_create_cq_ex(struct ibv_context *ibv,
					  struct ibv_cq_init_attr_ex *attr)
{
	struct hca_context *context = to_hca_context(ibv);
	struct ibv_pd *pd = NULL;
	struct hca_cq *cq;
	uint32_t flags = 0;
	int err;

	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS)
		flags = attr->flags;
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		pd = attr->parent_domain;
	if (!check_comp_mask(attr->wc_flags, HCA_WC_FLAGS) ||
	    !check_comp_mask(flags, HCA_CQ_FLAGS))
		return hca_refuse(NULL, EOPNOTSUPP);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	err = hca_cq_alloc_ring(context, &cq->buffer, attr->cqe, pd);
	if (!err)
		err = hca_record_alloc(context, &cq->record);
	if (!err)
		err = hca_cq_create(context, cq, attr);
	if (err) {
		hca_cq_free(context, cq);
		return hca_refuse(NULL, -err);
	}

	pthread_mutex_init(&cq->resize_mutex, NULL);
	hca_lock_init(&cq->queue.lock, pd);
	if (flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		cq->queue.lock.needed = false;
	cq->queue.ring = cq->buffer.ring;
	cq->queue.record = cq->record.record;
	cq->queue.doorbells = context->doorbells;
	cq->patience = context->strict ? 0 : HCA_FIRST_PATIENCE;
	hca_limit_cq(cq, attr->cqe);
	hca_cq_extend(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}

static struct ibv_cq *hca_create_cq(struct ibv_context *context, int entries,
				    struct ibv_comp_channel *channel,
				    int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = channel,
		.comp_vector = vector,
	};

	return ibv_cq_ex_to_cq(hca_create_cq_ex(context, &attr));
}

static int hca_destroy_cq(struct ibv_cq *cq)
{
	int err = ibv_cmd_destroy_cq(cq);

	if (!err)
		hca_cq_free(to_hca_context(cq->context), to_hca_cq(cq));
	return err;
}

static int hca_cq_move(struct hca_cq *cq, struct hca_buffer *buffer)
{
	struct {
		struct ibv_resize_cq core;
		struct hca_abi_resize driver;
	} cmd = { .driver.ring = hca_buffer_describe(buffer) };
	struct ib_uverbs_resize_cq_resp resp;
	int err;

	err = hca_cq_begin_resize(&cq->queue, &buffer->ring);
	if (err)
		return err;
	err = -ibv_cmd_resize_cq(&cq->verbs.cq, (int)buffer->ring.count,
				 &cmd.core, sizeof(cmd), &resp, sizeof(resp));
	hca_cq_end_resize(&cq->queue, !err);
	if (!err)
		hca_buffer_swap(&cq->buffer, buffer);
	return err;
}

static int hca_resize_cq(struct ibv_cq *ibv, int entries)
{
	struct hca_cq *cq = to_hca_cq(ibv);
	struct hca_buffer buffer = {};
	int err;

	pthread_mutex_lock(&cq->resize_mutex);
	err = hca_cq_alloc_ring(to_hca_context(ibv->context), &buffer, entries,
				cq->buffer.pd ? &cq->buffer.pd->ibv : NULL);
	if (!err)
		err = hca_cq_move(cq, &buffer);
	if (!err)
		hca_limit_cq(cq, entries);
	pthread_mutex_unlock(&cq->resize_mutex);
	hca_buffer_free(&buffer);
	return -err;
}

static int hca_modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	struct ibv_modify_cq cmd = {};

	return ibv_cmd_modify_cq(cq, attr, &cmd, sizeof(cmd));
}

const struct verbs_context_ops hca_cq_ops = {
	.create_cq = hca_create_cq,
	.create_cq_ex = hca_create_cq_ex,
	.destroy_cq = hca_destroy_cq,
	.modify_cq = hca_modify_cq,
	.resize_cq = hca_resize_cq,
};
