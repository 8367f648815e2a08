// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* What goes with raw packet QPs: flow rules, work queues and RSS. */

#include <config.h>

#include <util/util.h>

#include "hca.h"

#define HCA_SAME_FIELD(verb, device)                               \
	static_assert((int)IBV_RX_HASH_##verb == HCA_RSS_##device, \
		      "bits differ")
HCA_SAME_FIELD(SRC_IPV4, IPV4_SOURCE);
HCA_SAME_FIELD(DST_IPV4, IPV4_DESTINATION);
HCA_SAME_FIELD(SRC_IPV6, IPV6_SOURCE);
HCA_SAME_FIELD(DST_IPV6, IPV6_DESTINATION);
HCA_SAME_FIELD(SRC_PORT_TCP, TCP_SOURCE);
HCA_SAME_FIELD(DST_PORT_TCP, TCP_DESTINATION);
HCA_SAME_FIELD(SRC_PORT_UDP, UDP_SOURCE);
HCA_SAME_FIELD(DST_PORT_UDP, UDP_DESTINATION);

/* The largest power of two that leaves room for a header. */
#define HCA_MAX_TSO (HCA_MAX_LSO_LENGTH / 2)

struct hca_wq {
	struct ibv_wq ibv;
	struct hca_work_queues queues;
	struct hca_buffer buffer;
	struct hca_record record;
};

#define to_hca_wq(ptr) container_of(ptr, struct hca_wq, ibv)

/* Adds what the kernel's answer has no fields for. */
void hca_raw_describe(struct ibv_context *context,
		      struct ibv_device_attr_ex *attr, size_t size)
{
	if (!hca_has(context, HCA_CAP_RAW_PACKET))
		return;
	if (hca_has(context, HCA_CAP_LSO) &&
	    size >= offsetofend(struct ibv_device_attr_ex, tso_caps)) {
		attr->tso_caps.max_tso = HCA_MAX_TSO;
		attr->tso_caps.supported_qpts = 1U << IBV_QPT_RAW_PACKET;
	}
	if (hca_has(context, HCA_CAP_RSS) &&
	    size >= offsetofend(struct ibv_device_attr_ex, rss_caps)) {
		attr->rss_caps.rx_hash_fields_mask = HCA_RSS_FIELDS;
		attr->rss_caps.rx_hash_function = IBV_RX_HASH_FUNC_TOEPLITZ;
	}
}

/* Leaves `rss` zero for a QP without an indirection table. */
int hca_rss_from_verb(const struct ibv_qp_init_attr_ex *attr,
		      struct hca_abi_rss *rss)
{
	const uint32_t both = IBV_QP_INIT_ATTR_IND_TABLE |
			      IBV_QP_INIT_ATTR_RX_HASH;
	const struct ibv_rx_hash_conf *hash = &attr->rx_hash_conf;

	if (!(attr->comp_mask & both))
		return 0;
	if ((attr->comp_mask & both) != both || !attr->rwq_ind_tbl)
		return -EINVAL;
	if (hash->rx_hash_function != IBV_RX_HASH_FUNC_TOEPLITZ ||
	    !check_comp_mask(hash->rx_hash_fields_mask, HCA_RSS_FIELDS))
		return -EOPNOTSUPP;
	if (hash->rx_hash_key_len != sizeof(rss->key) || !hash->rx_hash_key)
		return -EINVAL;
	rss->fields = hash->rx_hash_fields_mask;
	memcpy(rss->key, hash->rx_hash_key, sizeof(rss->key));
	return 0;
}

static struct ibv_flow *hca_create_flow(struct ibv_qp *qp,
					struct ibv_flow_attr *attr)
{
	struct ibv_flow *flow = calloc(1, sizeof(*flow));
	int err;

	if (!flow)
		return NULL;
	err = ibv_cmd_create_flow(qp, flow, attr, NULL, 0);
	return err ? hca_refuse(flow, err) : flow;
}

static int hca_destroy_flow(struct ibv_flow *flow)
{
	int err = ibv_cmd_destroy_flow(flow);

	if (!err)
		free(flow);
	return err;
}

static int hca_post_wq_recv(struct ibv_wq *wq, struct ibv_recv_wr *wr,
			    struct ibv_recv_wr **bad_wr)
{
	const struct ibv_recv_wr *list = wr;
	int err = hca_recv_post(&to_hca_wq(wq)->queues.recv, &list);

	if (err)
		*bad_wr = (struct ibv_recv_wr *)list;
	return -err;
}

static int hca_wq_init_queue(struct hca_context *context, struct hca_wq *wq,
			     const struct ibv_wq_init_attr *attr)
{
	struct hca_work_queues *queues = &wq->queues;
	int err;

	if (!attr->pd || !attr->cq || !attr->max_wr)
		return -EINVAL;
	err = hca_recv_calc_size(&context->limits, attr->max_wr, attr->max_sge,
				 &wq->buffer.ring);
	if (!err)
		err = hca_buffer_alloc(context, &wq->buffer, attr->pd);
	if (!err)
		err = hca_record_alloc(context, &wq->record);
	if (err)
		return err;
	hca_lock_init(&queues->recv.lock, attr->pd);
	hca_recv_set_ring(&queues->recv, &context->limits, &wq->buffer.ring);
	err = hca_queues_init(queues, wq->record.record, context->doorbells);
	return err ? err : hca_index_add(context, queues);
}

static int hca_wq_create(struct hca_context *context, struct hca_wq *wq,
			 struct ibv_wq_init_attr *attr)
{
	struct {
		struct ibv_create_wq core;
		struct hca_abi_create_wq driver;
	} cmd = {};
	struct {
		struct ib_uverbs_ex_create_wq_resp core;
		struct hca_abi_queue_resp driver;
	} resp = {};

	cmd.driver.ring = hca_buffer_describe(&wq->buffer);
	cmd.driver.record = (uintptr_t)wq->record.record;
	cmd.driver.user_index = wq->queues.user_index;
	return -ibv_cmd_create_wq(&context->verbs.context, attr, &wq->ibv,
				  &cmd.core, sizeof(cmd), &resp.core,
				  sizeof(resp));
}

static void hca_wq_free(struct hca_context *context, struct hca_wq *wq)
{
	hca_index_remove(context, &wq->queues);
	hca_queues_cleanup(&wq->queues);
	hca_record_free(context, &wq->record);
	hca_buffer_free(&wq->buffer);
	free(wq);
}

static struct ibv_wq *hca_create_wq(struct ibv_context *ibv,
				    struct ibv_wq_init_attr *attr)
{
	struct hca_context *context = to_hca_context(ibv);
	struct hca_wq *wq;
	int err;

	if (!hca_has(ibv, HCA_CAP_RSS))
		return hca_refuse(NULL, EOPNOTSUPP);
	wq = calloc(1, sizeof(*wq));
	if (!wq)
		return NULL;
	err = hca_wq_init_queue(context, wq, attr);
	if (!err)
		err = hca_wq_create(context, wq, attr);
	if (err) {
		hca_wq_free(context, wq);
		return hca_refuse(NULL, -err);
	}
	wq->ibv.post_recv = hca_post_wq_recv;
	return &wq->ibv;
}

static void hca_wq_forget_requests(struct ibv_wq *wq)
{
	hca_queues_reset(&to_hca_wq(wq)->queues, NULL,
			 &to_hca_cq(wq->cq)->queue);
}

static int hca_modify_wq(struct ibv_wq *wq, struct ibv_wq_attr *attr)
{
	bool was_reset = wq->state == IBV_WQS_RESET;
	struct ibv_modify_wq cmd = {};
	int err = ibv_cmd_modify_wq(wq, attr, &cmd, sizeof(cmd));

	if (err)
		return err;
	if (wq->state != IBV_WQS_RESET)
		hca_queues_join(&to_hca_wq(wq)->queues, wq->wq_num, NULL,
				&to_hca_cq(wq->cq)->queue);
	else if (!was_reset)
		hca_wq_forget_requests(wq);
	return 0;
}

static int hca_destroy_wq(struct ibv_wq *wq)
{
	int err = ibv_cmd_destroy_wq(wq);

	if (err)
		return err;
	hca_wq_forget_requests(wq);
	hca_wq_free(to_hca_context(wq->context), to_hca_wq(wq));
	return 0;
}

static struct ibv_rwq_ind_table *
hca_create_table(struct ibv_context *context,
		 struct ibv_rwq_ind_table_init_attr *attr)
{
	struct ib_uverbs_ex_create_rwq_ind_table_resp resp = {};
	struct ibv_rwq_ind_table *table;
	int err;

	if (attr->log_ind_tbl_size > hca_log2_ceil(HCA_MAX_RSS_ENTRIES))
		return hca_refuse(NULL, EINVAL);
	table = calloc(1, sizeof(*table));
	if (!table)
		return NULL;
	err = ibv_cmd_create_rwq_ind_table(context, attr, table, &resp,
					   sizeof(resp));
	return err ? hca_refuse(table, err) : table;
}

static int hca_destroy_table(struct ibv_rwq_ind_table *table)
{
	int err = ibv_cmd_destroy_rwq_ind_table(table);

	if (!err)
		free(table);
	return err;
}

const struct verbs_context_ops hca_raw_ops = {
	.create_flow = hca_create_flow,
	.create_rwq_ind_table = hca_create_table,
	.create_wq = hca_create_wq,
	.destroy_flow = hca_destroy_flow,
	.destroy_rwq_ind_table = hca_destroy_table,
	.destroy_wq = hca_destroy_wq,
	.modify_wq = hca_modify_wq,
};
