// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Polling and arming completion queues, without system calls. */

#include <config.h>

#include "hca.h"
#include "hca_cqe.h"

static bool hca_finish(struct hca_work_queues *queues,
		       const struct hca_cqe *cqe, uint64_t *id)
{
	if (unlikely(queues->tags))
		return hca_tag_complete(queues, cqe, id);
	*id = hca_complete(queues, cqe);
	return true;
}

/* Consumes the oldest entry, which stays intact until the CQ is released. */
static const struct hca_cqe *hca_next_cqe(struct hca_cq *cq, uint64_t *id)
{
	const struct hca_context *context =
		to_hca_context(cq->verbs.cq.context);
	struct hca_work_queues *queues;
	const struct hca_cqe *cqe;
	bool skipped = false;

	/* Only a process that wrote over its rings meets an unknown index. */
	do {
		cqe = hca_cq_take(&cq->queue);
		if (!cqe) {
			if (unlikely(skipped))
				hca_cq_release(&cq->queue);
			return NULL;
		}
		skipped = true;
		cq->empty_polls = 0;
		queues = hca_index_lookup(context, le32toh(cqe->user_index));
	} while (unlikely(!queues) || !hca_finish(queues, cqe, id));
	return cqe;
}

/* Unlocks a CQ that was found empty. */
static void hca_end_empty_poll(struct hca_cq *cq)
{
	uint32_t patience = hca_load(cq->patience);
	bool spins = patience && ++cq->empty_polls >= patience;

	if (spins)
		cq->empty_polls = 0;
	hca_cq_ring_deferred_doorbell(&cq->queue);
	hca_unlock(&cq->queue.lock);
	if (spins)
		hca_store(cq->patience,
			  le32toh(hca_load(cq->queue.doorbells->idle)));
}

/* An abandoned CQ that is empty fails, so that nobody polls it for ever. */
static bool hca_cq_is_drained(struct hca_cq *cq)
{
	return unlikely(hca_cq_is_abandoned(&cq->queue)) &&
	       !hca_cq_has_entries(&cq->queue);
}

/*
 * For a RoCE datagram, ConnectX cards give the kind of its header in place of
 * the SL. UCX expects that of every card, and else drops all that is IPv4.
 */
static uint8_t hca_cqe_sl(const struct hca_cqe *cqe)
{
	if (!cqe->network || !(le16toh(cqe->flags) & HCA_CQE_GRH))
		return cqe->sl;
	if (cqe->network == HCA_NETWORK_IPV4)
		return 2;
	return cqe->network == HCA_NETWORK_IPV6 ? 1 : 0;
}

static int hca_poll_cq(struct ibv_cq *ibv, int budget, struct ibv_wc *wc)
{
	struct hca_cq *cq = to_hca_cq(ibv);
	int polled;

	hca_lock(&cq->queue.lock);
	for (polled = 0; polled < budget; polled++, wc++) {
		const struct hca_cqe *cqe = hca_next_cqe(cq, &wc->wr_id);

		if (!cqe)
			break;
		hca_cqe_to_wc(cqe, wc);
		if (unlikely(hca_is_tag_cqe(cqe)))
			hca_tag_cqe_to_wc(cqe, wc);
		wc->sl = hca_cqe_sl(cqe);
		wc->qp_num = le32toh(cqe->qpn);
		wc->imm_data = hca_cqe_operand(cqe);
	}
	if (!polled) {
		hca_end_empty_poll(cq);
		return hca_cq_is_drained(cq) ? -EIO : 0;
	}
	hca_cq_release(&cq->queue);
	hca_unlock(&cq->queue.lock);
	return polled;
}

static int hca_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	hca_cq_arm(&to_hca_cq(cq)->queue, solicited_only);
	return 0;
}

static struct hca_cq *hca_cq_of(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct hca_cq, verbs.cq_ex);
}

static struct ibv_wc hca_tag_wc(const struct hca_cqe *cqe)
{
	struct ibv_wc wc = {};

	hca_tag_cqe_to_wc(cqe, &wc);
	return wc;
}

static int hca_advance(struct ibv_cq_ex *ibv)
{
	struct hca_cq *cq = hca_cq_of(ibv);

	cq->current = hca_next_cqe(cq, &ibv->wr_id);
	if (!cq->current)
		return ENOENT;
	if (unlikely(hca_is_tag_cqe(cq->current)))
		ibv->status = hca_tag_wc(cq->current).status;
	else
		ibv->status = hca_cqe_status(cq->current);
	return 0;
}

static int hca_start_poll(struct ibv_cq_ex *ibv, struct ibv_poll_cq_attr *attr)
{
	struct hca_cq *cq = hca_cq_of(ibv);
	int err;

	if (unlikely(attr->comp_mask))
		return EINVAL;
	hca_lock(&cq->queue.lock);
	err = hca_advance(ibv);
	if (!err)
		return 0;
	hca_end_empty_poll(cq);
	return hca_cq_is_drained(cq) ? EIO : err;
}

static int hca_next_poll(struct ibv_cq_ex *ibv)
{
	hca_cq_release(&hca_cq_of(ibv)->queue);
	return hca_advance(ibv);
}

static void hca_end_poll(struct ibv_cq_ex *ibv)
{
	struct hca_cq *cq = hca_cq_of(ibv);

	hca_cq_release(&cq->queue);
	hca_unlock(&cq->queue.lock);
}

static const struct hca_cqe *hca_current(struct ibv_cq_ex *cq)
{
	return hca_cq_of(cq)->current;
}

static enum ibv_wc_opcode hca_read_opcode(struct ibv_cq_ex *cq)
{
	if (unlikely(hca_is_tag_cqe(hca_current(cq))))
		return hca_tag_wc(hca_current(cq)).opcode;
	return hca_cqe_opcode(hca_current(cq));
}

static uint32_t hca_read_vendor_err(struct ibv_cq_ex *cq)
{
	return hca_current(cq)->status;
}

static uint32_t hca_read_byte_len(struct ibv_cq_ex *cq)
{
	return le32toh(hca_current(cq)->length);
}

static __be32 hca_read_imm_data(struct ibv_cq_ex *cq)
{
	return hca_cqe_operand(hca_current(cq));
}

static uint32_t hca_read_qp_num(struct ibv_cq_ex *cq)
{
	return le32toh(hca_current(cq)->qpn);
}

static uint32_t hca_read_src_qp(struct ibv_cq_ex *cq)
{
	return le32toh(hca_current(cq)->source_qpn);
}

static unsigned int hca_read_wc_flags(struct ibv_cq_ex *cq)
{
	if (unlikely(hca_is_tag_cqe(hca_current(cq))))
		return hca_tag_wc(hca_current(cq)).wc_flags;
	return hca_cqe_flags(hca_current(cq));
}

static uint32_t hca_read_slid(struct ibv_cq_ex *cq)
{
	return le16toh(hca_current(cq)->slid);
}

static uint8_t hca_read_sl(struct ibv_cq_ex *cq)
{
	return hca_cqe_sl(hca_current(cq));
}

static uint8_t hca_read_dlid_path_bits(struct ibv_cq_ex *cq)
{
	return hca_current(cq)->dlid_path_bits;
}

static uint16_t hca_read_cvlan(struct ibv_cq_ex *cq)
{
	return le16toh(hca_current(cq)->vlan);
}

static uint64_t hca_read_completion_ts(struct ibv_cq_ex *cq)
{
	return le64toh(hca_current(cq)->timestamp);
}

static void hca_read_tm_info(struct ibv_cq_ex *cq, struct ibv_wc_tm_info *info)
{
	hca_tag_read_info(hca_current(cq), info);
}

void hca_cq_extend(struct ibv_cq_ex *cq)
{
	cq->start_poll = hca_start_poll;
	cq->next_poll = hca_next_poll;
	cq->end_poll = hca_end_poll;
	cq->read_opcode = hca_read_opcode;
	cq->read_vendor_err = hca_read_vendor_err;
	cq->read_byte_len = hca_read_byte_len;
	cq->read_imm_data = hca_read_imm_data;
	cq->read_qp_num = hca_read_qp_num;
	cq->read_src_qp = hca_read_src_qp;
	cq->read_wc_flags = hca_read_wc_flags;
	cq->read_slid = hca_read_slid;
	cq->read_sl = hca_read_sl;
	cq->read_dlid_path_bits = hca_read_dlid_path_bits;
	cq->read_cvlan = hca_read_cvlan;
	cq->read_tm_info = hca_read_tm_info;
	cq->read_completion_ts = hca_read_completion_ts;
}

const struct verbs_context_ops hca_poll_ops = {
	.poll_cq = hca_poll_cq,
	.req_notify_cq = hca_req_notify_cq,
};
