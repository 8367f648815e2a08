// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Queue pairs: creating, changing and destroying them. */

#include <config.h>

#include "hca.h"

#define HCA_QP_INIT_ATTRS                                               \
	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |                  \
	 IBV_QP_INIT_ATTR_MAX_TSO_HEADER | IBV_QP_INIT_ATTR_IND_TABLE | \
	 IBV_QP_INIT_ATTR_RX_HASH | IBV_QP_INIT_ATTR_CREATE_FLAGS |     \
	 IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static const enum hca_qp_type hca_qp_types[] = {
	[IBV_QPT_RC] = HCA_QP_RC,
	[IBV_QPT_UC] = HCA_QP_UC,
	[IBV_QPT_UD] = HCA_QP_UD,
	[IBV_QPT_RAW_PACKET] = HCA_QP_RAW,
	[IBV_QPT_XRC_SEND] = HCA_QP_XRC_INITIATOR,
	[IBV_QPT_XRC_RECV] = HCA_QP_XRC_TARGET,
};

static int hca_qp_alloc_rings(struct hca_context *context, struct hca_qp *qp,
			      const struct ibv_qp_init_attr_ex *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;
	int err;

	err = hca_send_calc_size(&qp->queues.send, &context->limits, cap,
				 &qp->send_buffer.ring);
	if (!err && !attr->srq && attr->qp_type != IBV_QPT_XRC_SEND)
		err = hca_recv_calc_size(&context->limits, cap->max_recv_wr,
					 cap->max_recv_sge,
					 &qp->recv_buffer.ring);
	if (!err)
		err = hca_buffer_alloc(context, &qp->send_buffer, attr->pd);
	if (!err)
		err = hca_buffer_alloc(context, &qp->recv_buffer, attr->pd);
	return err ? err : hca_record_alloc(context, &qp->record);
}

static bool hca_has_cqs(const struct ibv_qp_init_attr_ex *attr)
{
	if (attr->comp_mask & IBV_QP_INIT_ATTR_IND_TABLE)
		return attr->send_cq || !attr->cap.max_send_wr;
	return attr->send_cq &&
	       (attr->recv_cq || attr->qp_type == IBV_QPT_XRC_SEND);
}

static int hca_qp_init_queues(struct hca_context *context, struct hca_qp *qp,
			      const struct ibv_qp_init_attr_ex *attr)
{
	struct hca_work_queues *queues = &qp->queues;
	struct ibv_qp_cap granted;
	int err;

	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd ||
	    !hca_has_cqs(attr))
		return -EINVAL;
	err = hca_qp_alloc_rings(context, qp, attr);
	if (err)
		return err;

	hca_lock_init(&queues->send.lock, attr->pd);
	hca_lock_init(&queues->recv.lock, attr->pd);
	hca_send_set_ring(&queues->send, &context->limits,
			  &qp->send_buffer.ring, &granted);
	hca_recv_set_ring(&queues->recv, &context->limits,
			  &qp->recv_buffer.ring);
	if (attr->srq)
		queues->shared = &to_hca_srq(attr->srq)->shared;
	err = hca_queues_init(queues, qp->record.record, context->doorbells);
	return err ? err : hca_index_add(context, queues);
}

static int hca_qp_create(struct hca_context *context, struct hca_qp *qp,
			 struct ibv_qp_init_attr_ex *attr)
{
	struct {
		struct ibv_create_qp_ex core;
		struct hca_abi_create_qp driver;
	} cmd = {};
	struct {
		struct ib_uverbs_ex_create_qp_resp core;
		struct hca_abi_queue_resp driver;
	} resp = {};
	int err;

	err = hca_rss_from_verb(attr, &cmd.driver.rss);
	if (err)
		return err;
	cmd.driver.flags = qp->queues.send.lso ? HCA_ABI_QP_LSO : 0;
	cmd.driver.send_ring = hca_buffer_describe(&qp->send_buffer);
	cmd.driver.recv_ring = hca_buffer_describe(&qp->recv_buffer);
	cmd.driver.record = (uintptr_t)qp->record.record;
	cmd.driver.user_index = qp->queues.user_index;
	err = ibv_cmd_create_qp_ex2(&context->verbs.context, &qp->verbs, attr,
				    &cmd.core, sizeof(cmd), &resp.core,
				    sizeof(resp));
	qp->queues.send.handle = resp.driver.handle;
	return -err;
}

static void hca_qp_free(struct hca_context *context, struct hca_qp *qp)
{
	hca_index_remove(context, &qp->queues);
	hca_queues_cleanup(&qp->queues);
	hca_record_free(context, &qp->record);
	hca_buffer_free(&qp->recv_buffer);
	hca_buffer_free(&qp->send_buffer);
	free(qp->ahs);
	free(qp);
}

static int hca_qp_set_type(struct hca_context *context, struct hca_qp *qp,
			   const struct ibv_qp_init_attr_ex *attr)
{
	bool lso = attr->comp_mask & IBV_QP_INIT_ATTR_MAX_TSO_HEADER &&
		   attr->max_tso_header;

	if (lso && (attr->qp_type != IBV_QPT_RAW_PACKET ||
		    !(context->limits.capabilities & HCA_CAP_LSO)))
		return -EOPNOTSUPP;
	if (lso && attr->max_tso_header > HCA_MAX_LSO_HEADER)
		return -EINVAL;
	hca_send_set_type(&qp->queues.send, &context->limits,
			  hca_qp_types[attr->qp_type], lso);
	return 0;
}

static struct ibv_qp *hca_create_qp_ex(struct ibv_context *ibv,
				       struct ibv_qp_init_attr_ex *attr)
{
	bool extended = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct hca_context *context = to_hca_context(ibv);
	struct ibv_qp_cap asked = attr->cap;
	struct hca_qp *qp;
	int err;

	if (attr->qp_type >= ARRAY_SIZE(hca_qp_types) ||
	    !hca_qp_types[attr->qp_type] ||
	    !check_comp_mask(attr->comp_mask, HCA_QP_INIT_ATTRS))
		return hca_refuse(NULL, EOPNOTSUPP);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;

	err = hca_qp_set_type(context, qp, attr);
	if (!err && extended)
		err = hca_qp_extend(qp, attr->send_ops_flags);
	if (!err && attr->qp_type != IBV_QPT_XRC_RECV)
		err = hca_qp_init_queues(context, qp, attr);
	if (!err)
		err = hca_qp_create(context, qp, attr);
	if (err) {
		hca_qp_free(context, qp);
		return hca_refuse(NULL, -err);
	}
	hca_limit_qp(qp, &asked);
	hca_report_limits(qp, &attr->cap);
	if (extended)
		qp->verbs.comp_mask |= VERBS_QP_EX;
	return &qp->verbs.qp;
}

static struct ibv_qp *hca_create_qp(struct ibv_pd *pd,
				    struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = hca_create_qp_ex(pd->context, &extended);

	if (qp)
		attr->cap = extended.cap;
	return qp;
}

static struct ibv_qp *hca_open_qp(struct ibv_context *context,
				  struct ibv_qp_open_attr *attr)
{
	struct hca_qp *qp = calloc(1, sizeof(*qp));
	struct ib_uverbs_create_qp_resp resp;
	struct ibv_open_qp cmd = {};
	int err;

	if (!qp)
		return NULL;
	err = ibv_cmd_open_qp(context, &qp->verbs, sizeof(qp->verbs), attr,
			      &cmd, sizeof(cmd), &resp, sizeof(resp));
	return err ? hca_refuse(qp, err) : &qp->verbs.qp;
}

/* A QP with an indirection table may lack both. */
static struct hca_completion_queue *hca_send_cq(struct ibv_qp *qp)
{
	return qp->send_cq ? &to_hca_cq(qp->send_cq)->queue : NULL;
}

static struct hca_completion_queue *hca_recv_cq(struct ibv_qp *qp)
{
	if (qp->qp_type == IBV_QPT_XRC_SEND || !qp->recv_cq)
		return NULL;
	return &to_hca_cq(qp->recv_cq)->queue;
}

/* For a QP that is out of RESET. */
static void hca_qp_attach_cqs(struct ibv_qp *qp)
{
	if (qp->qp_type != IBV_QPT_XRC_RECV)
		hca_queues_join(&to_hca_qp(qp)->queues, qp->qp_num,
				hca_send_cq(qp), hca_recv_cq(qp));
}

/* For a QP that the device has reset or destroyed. */
static void hca_qp_detach_cqs(struct ibv_qp *qp)
{
	if (qp->qp_type != IBV_QPT_XRC_RECV)
		hca_queues_reset(&to_hca_qp(qp)->queues, hca_send_cq(qp),
				 hca_recv_cq(qp));
}

static int hca_destroy_qp(struct ibv_qp *qp)
{
	int err;

	if (qp->qp_type != IBV_QPT_XRC_RECV)
		hca_cq_forget_doorbell(hca_send_cq(qp),
				       &to_hca_qp(qp)->queues.send);
	err = ibv_cmd_destroy_qp(qp);
	if (err)
		return err;
	hca_qp_detach_cqs(qp);
	hca_qp_free(to_hca_context(qp->context), to_hca_qp(qp));
	return 0;
}

static int hca_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp cmd = {};
	int err = ibv_cmd_modify_qp(qp, attr, mask, &cmd, sizeof(cmd));

	if (err || !(mask & IBV_QP_STATE))
		return err;
	if (attr->qp_state == IBV_QPS_RESET)
		hca_qp_detach_cqs(qp);
	else
		hca_qp_attach_cqs(qp);
	hca_announce_depth(to_hca_qp(qp));
	return 0;
}

static int hca_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init)
{
	struct ibv_query_qp cmd;
	int err = ibv_cmd_query_qp(qp, attr, mask, init, &cmd, sizeof(cmd));

	hca_report_limits(to_hca_qp(qp), &attr->cap);
	hca_report_limits(to_hca_qp(qp), &init->cap);
	return err;
}

const struct verbs_context_ops hca_qp_ops = {
	.attach_mcast = ibv_cmd_attach_mcast,
	.create_qp = hca_create_qp,
	.create_qp_ex = hca_create_qp_ex,
	.destroy_qp = hca_destroy_qp,
	.detach_mcast = ibv_cmd_detach_mcast,
	.modify_qp = hca_modify_qp,
	.open_qp = hca_open_qp,
	.query_qp = hca_query_qp,
};
