// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Tag matching: an SRQ's list of tagged buffers, and its completions. */

#include <config.h>

#include "hca.h"
#include "hca_cqe.h"

/* The device counts in 16 bits, so software must not fall far behind. */
#define HCA_MAX_UNHANDLED 0x3fff

struct hca_tag_entry {
	uint64_t id;
	uint32_t next_free;
};

struct hca_tag_list {
	struct hca_qp *qp; /* changes the list; its send lock guards the rest */
	uint32_t srq;
	uint32_t count;
	uint32_t first_free; /* `count` if there is none */
	struct hca_tag_entry entries[];
};

static int hca_start_list_qp(struct ibv_qp *qp)
{
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN,
	};
	struct ibv_qp_attr attr = { .port_num = 1 };
	int err = 0;

	while (!err && attr.qp_state < IBV_QPS_RTS) {
		attr.qp_state++;
		err = ibv_modify_qp(qp, &attr,
				    IBV_QP_STATE | masks[attr.qp_state]);
	}
	return -err;
}

int hca_tag_list_create(struct hca_srq *srq, uint32_t handle,
			const struct ibv_srq_init_attr_ex *attr)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_UD,
		.send_cq = attr->cq,
		.recv_cq = attr->cq,
		.cap.max_send_wr = attr->tm_cap.max_ops,
	};
	uint32_t count = attr->tm_cap.max_num_tags;
	struct hca_tag_list *list;
	struct ibv_qp *qp;
	uint32_t i;

	list = calloc(1, sizeof(*list) + count * sizeof(list->entries[0]));
	if (!list)
		return -ENOMEM;
	qp = hca_qp_ops.create_qp(attr->pd, &init);
	if (!qp) {
		free(list);
		return -errno;
	}
	list->qp = to_hca_qp(qp);
	list->srq = handle;
	list->count = count;
	for (i = 0; i < count; i++)
		list->entries[i].next_free = i + 1;
	srq->queues.tags = list;
	list->qp->queues.tags = list;
	return hca_start_list_qp(qp);
}

/* After the SRQ, as that stays whole if a QP still uses it. */
void hca_tag_list_destroy(struct hca_tag_list *list)
{
	if (!list)
		return;
	hca_qp_ops.destroy_qp(&list->qp->verbs.qp);
	free(list);
}

static int hca_put_addition(struct hca_tag_list *list, struct ibv_ops_wr *wr,
			    struct hca_wqe_tag *segment)
{
	struct hca_tag_entry *entry = &list->entries[list->first_free];

	if ((unsigned int)wr->tm.add.num_sge > 1)
		return -EINVAL;
	if (list->first_free == list->count)
		return -ENOMEM;
	wr->tm.handle = list->first_free;
	list->first_free = entry->next_free;
	entry->id = wr->tm.add.recv_wr_id;
	segment->tag = htole64(wr->tm.add.tag);
	segment->mask = htole64(wr->tm.add.mask);
	hca_write_sges(&segment->buffer, wr->tm.add.sg_list,
		       wr->tm.add.num_sge);
	return 0;
}

static int hca_put_operation(struct hca_tag_list *list, struct ibv_ops_wr *wr)
{
	static const uint8_t opcodes[] = {
		[IBV_WR_TAG_ADD] = HCA_WQE_TAG_ADD,
		[IBV_WR_TAG_DEL] = HCA_WQE_TAG_REMOVE,
		[IBV_WR_TAG_SYNC] = HCA_WQE_TAG_SYNC,
	};
	struct hca_send_queue *sq = &list->qp->queues.send;
	struct hca_wqe_tag *segment;
	int err;

	if (wr->opcode >= ARRAY_SIZE(opcodes) ||
	    (wr->opcode == IBV_WR_TAG_DEL && wr->tm.handle >= list->count))
		return -EINVAL;
	err = hca_send_open(sq, opcodes[wr->opcode], wr->wr_id,
			    wr->flags & IBV_OPS_SIGNALED ? IBV_SEND_SIGNALED :
							   0);
	if (err)
		return err;
	segment = hca_send_segment(sq);
	*segment = (struct hca_wqe_tag){
		.srq = htole32(list->srq),
		.handled = htole16(wr->tm.unexpected_cnt),
		.flags = htole32(
			wr->flags & IBV_OPS_TM_SYNC ? HCA_TAG_HAS_COUNT : 0),
	};
	if (wr->opcode == IBV_WR_TAG_ADD)
		err = hca_put_addition(list, wr, segment);
	segment->index = htole16(wr->tm.handle);
	return err;
}

static int hca_post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *wr,
			    struct ibv_ops_wr **bad_wr)
{
	struct hca_tag_list *list = to_hca_srq(srq)->queues.tags;
	struct hca_send_queue *sq;
	int err = 0;

	if (!list) {
		*bad_wr = wr;
		return EINVAL;
	}
	sq = &list->qp->queues.send;
	hca_lock(&sq->lock);
	for (; wr; wr = wr->next) {
		err = hca_put_operation(list, wr);
		if (err) {
			*bad_wr = wr;
			break;
		}
		hca_send_add(sq);
	}
	hca_send_submit(sq);
	hca_unlock(&sq->lock);
	return -err;
}

static uint64_t hca_use_entry(struct hca_tag_list *list, uint32_t index,
			      bool last)
{
	struct hca_lock *lock = &list->qp->queues.send.lock;
	uint64_t id;

	index %= list->count;
	hca_lock(lock);
	id = list->entries[index].id;
	if (last) {
		list->entries[index].next_free = list->first_free;
		list->first_free = index;
	}
	hca_unlock(lock);
	return id;
}

bool hca_tag_complete(struct hca_work_queues *queues, const struct hca_cqe *cqe,
		      uint64_t *id)
{
	bool last = cqe->status || le16toh(cqe->flags) & HCA_CQE_TAG_DELIVERED;
	bool wanted = true;

	if (cqe->opcode == HCA_CQE_RECV_TAGGED) {
		*id = hca_use_entry(queues->tags, le32toh(cqe->wqe), last);
		return true;
	}
	if (cqe->opcode == HCA_WQE_TAG_REMOVE && queues->send.ring.count) {
		const struct hca_wqe_control *wqe =
			hca_ring_entry(&queues->send.ring, le32toh(cqe->wqe));
		const struct hca_wqe_tag *segment = (const void *)(wqe + 1);

		wanted = cqe->status || wqe->flags & HCA_WQE_SIGNALED;
		if (!cqe->status)
			hca_use_entry(queues->tags, le16toh(segment->index),
				      true);
	}
	*id = hca_complete(queues, cqe);
	return wanted;
}

static struct hca_tag_cqe hca_as_tag_cqe(const struct hca_cqe *cqe)
{
	struct hca_tag_cqe tagged;

	memcpy(&tagged, cqe, sizeof(tagged));
	return tagged;
}

void hca_tag_cqe_to_wc(const struct hca_cqe *cqe, struct ibv_wc *wc)
{
	uint16_t unhandled = le16toh(hca_as_tag_cqe(cqe).unhandled);
	uint16_t flags = le16toh(cqe->flags);
	uint16_t tolerated = 0;

	wc->status = hca_cqe_status(cqe);
	if (cqe->status == HCA_CQE_TAG_GONE)
		wc->status = IBV_WC_TM_ERR;
	if (cqe->status == HCA_CQE_RENDEZVOUS_INCOMPLETE)
		wc->status = IBV_WC_TM_RNDV_INCOMPLETE;

	if (cqe->opcode == HCA_WQE_TAG_ADD) {
		wc->opcode = IBV_WC_TM_ADD;
	} else if (cqe->opcode == HCA_WQE_TAG_REMOVE) {
		wc->opcode = IBV_WC_TM_DEL;
	} else if (cqe->opcode == HCA_WQE_TAG_SYNC) {
		wc->opcode = IBV_WC_TM_SYNC;
	} else {
		wc->opcode = cqe->opcode == HCA_CQE_RECV_UNTAGGED ?
				     IBV_WC_TM_NO_TAG :
				     IBV_WC_TM_RECV;
		tolerated = HCA_MAX_UNHANDLED;
	}
	wc->wc_flags =
		hca_cqe_flags(cqe) |
		(flags & HCA_CQE_TAG_MATCHED ? IBV_WC_TM_MATCH : 0) |
		(flags & HCA_CQE_TAG_DELIVERED ? IBV_WC_TM_DATA_VALID : 0) |
		(unhandled > tolerated ? IBV_WC_TM_SYNC_REQ : 0);
}

void hca_tag_read_info(const struct hca_cqe *cqe, struct ibv_wc_tm_info *info)
{
	struct hca_tag_cqe tagged = {};

	if (hca_is_tag_cqe(cqe))
		tagged = hca_as_tag_cqe(cqe);
	info->tag = be64toh(tagged.tag);
	info->priv = be32toh(tagged.context);
}

const struct verbs_context_ops hca_tag_ops = {
	.post_srq_ops = hca_post_srq_ops,
};
