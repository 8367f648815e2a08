// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Posting work requests by both interfaces, without system calls. */

#include <config.h>

#include "hca.h"

/* A window's rights have the same bits in verbs and in the device. */
#define HCA_WINDOW_RIGHTS                                   \
	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_ZERO_BASED)
static_assert(HCA_WINDOW_RIGHTS ==
		      (HCA_ACCESS_REMOTE_WRITE | HCA_ACCESS_REMOTE_READ |
		       HCA_ACCESS_REMOTE_ATOMIC | HCA_ACCESS_ZERO_BASED),
	      "rights differ");

static int hca_open(struct hca_qp *qp, uint8_t opcode, uint64_t id,
		    unsigned int flags)
{
	if (unlikely(qp->verbs.qp.state < IBV_QPS_RTS &&
		     !qp->queues.send.iwarp))
		return -EINVAL;
	return hca_send_open(&qp->queues.send, opcode, id, flags);
}

static int hca_set_binding(struct hca_send_queue *sq, const struct ibv_mw *mw,
			   enum ibv_mw_type type, uint32_t key,
			   const struct ibv_mw_bind_info *info)
{
	struct hca_wqe_bind *bind = hca_send_segment(sq);

	if (mw->type != type || (info->length && !info->mr))
		return -EINVAL;
	/* The window is named by itself, and the caller chooses the key byte.
	 */
	*bind = (struct hca_wqe_bind){
		.key = htole32((mw->rkey & ~UINT8_MAX) | (key & UINT8_MAX)),
		.access = htole32(info->mw_access_flags & HCA_WINDOW_RIGHTS),
		.address = htole64(info->addr),
		.length = htole64(info->length),
		.region_key = htole32(info->mr ? info->mr->lkey : 0),
	};
	return 0;
}

static int hca_put_data(struct hca_send_queue *sq, const struct ibv_send_wr *wr)
{
	if (sq->type == HCA_QP_XRC_INITIATOR)
		sq->wqe->xrc_srq = htole32(wr->qp_type.xrc.remote_srqn);
	return hca_send_set_data(sq, wr->sg_list, wr->num_sge, wr->send_flags);
}

static int hca_put_send(struct hca_send_queue *sq, const struct ibv_send_wr *wr)
{
	if (sq->datagram) {
		if (unlikely(!wr->wr.ud.ah))
			return -EINVAL;
		hca_send_set_datagram(sq, &to_hca_ah(wr->wr.ud.ah)->av,
				      wr->wr.ud.remote_qpn,
				      wr->wr.ud.remote_qkey);
	}
	return hca_put_data(sq, wr);
}

static int hca_put_tso(struct hca_send_queue *sq, const struct ibv_send_wr *wr)
{
	int err =
		hca_send_set_lso(sq, wr->tso.hdr, wr->tso.hdr_sz, wr->tso.mss);

	return err ? err : hca_put_data(sq, wr);
}

static int hca_put_rdma(struct hca_send_queue *sq, const struct ibv_send_wr *wr)
{
	hca_send_set_remote(sq, wr->wr.rdma.remote_addr, wr->wr.rdma.rkey);
	return hca_put_data(sq, wr);
}

static int hca_put_atomic(struct hca_send_queue *sq,
			  const struct ibv_send_wr *wr)
{
	hca_send_set_atomic(sq, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey,
			    wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	return hca_put_data(sq, wr);
}

static int hca_put_bind(struct hca_send_queue *sq, const struct ibv_send_wr *wr)
{
	return hca_set_binding(sq, wr->bind_mw.mw, IBV_MW_TYPE_2,
			       wr->bind_mw.rkey, &wr->bind_mw.bind_info);
}

/* A struct ibv_send_wr has no fields for a flush. */
static int hca_put_flush(struct hca_send_queue *sq,
			 const struct ibv_send_wr *wr)
{
	return -EINVAL;
}

static const struct hca_request {
	enum hca_wqe_opcode opcode;
	enum ibv_qp_create_send_ops_flags operation;
	int (*put)(struct hca_send_queue *sq, const struct ibv_send_wr *wr);
} hca_requests[] = {
	[IBV_WR_SEND] = { HCA_WQE_SEND, IBV_QP_EX_WITH_SEND, hca_put_send },
	[IBV_WR_SEND_WITH_IMM] = { HCA_WQE_SEND_IMMEDIATE,
				   IBV_QP_EX_WITH_SEND_WITH_IMM, hca_put_send },
	[IBV_WR_SEND_WITH_INV] = { HCA_WQE_SEND_INVALIDATE,
				   IBV_QP_EX_WITH_SEND_WITH_INV, hca_put_send },
	[IBV_WR_TSO] = { HCA_WQE_LSO, IBV_QP_EX_WITH_TSO, hca_put_tso },
	[IBV_WR_RDMA_WRITE] = { HCA_WQE_WRITE, IBV_QP_EX_WITH_RDMA_WRITE,
				hca_put_rdma },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { HCA_WQE_WRITE_IMMEDIATE,
					 IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM,
					 hca_put_rdma },
	[IBV_WR_RDMA_READ] = { HCA_WQE_READ, IBV_QP_EX_WITH_RDMA_READ,
			       hca_put_rdma },
	[IBV_WR_ATOMIC_WRITE] = { HCA_WQE_ATOMIC_WRITE,
				  IBV_QP_EX_WITH_ATOMIC_WRITE, hca_put_rdma },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { HCA_WQE_COMPARE_SWAP,
					IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP,
					hca_put_atomic },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { HCA_WQE_FETCH_ADD,
					  IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
					  hca_put_atomic },
	[IBV_WR_FLUSH] = { HCA_WQE_FLUSH, IBV_QP_EX_WITH_FLUSH, hca_put_flush },
	[IBV_WR_BIND_MW] = { HCA_WQE_BIND, IBV_QP_EX_WITH_BIND_MW,
			     hca_put_bind },
	[IBV_WR_LOCAL_INV] = { HCA_WQE_INVALIDATE, IBV_QP_EX_WITH_LOCAL_INV,
			       NULL },
};

static int hca_put_request(struct hca_qp *qp, const struct ibv_send_wr *wr)
{
	const struct hca_request *request;
	int err;

	if (unlikely(wr->opcode >= ARRAY_SIZE(hca_requests)))
		return -EINVAL;
	request = &hca_requests[wr->opcode];
	err = hca_open(qp, request->opcode, wr->wr_id, wr->send_flags);
	if (unlikely(err))
		return err;
	hca_send_set_operand(&qp->queues.send, wr->imm_data);
	return request->put ? request->put(&qp->queues.send, wr) : 0;
}

static int hca_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr,
			 struct ibv_send_wr **bad_wr)
{
	struct hca_qp *qp = to_hca_qp(ibv);
	struct hca_send_queue *sq = &qp->queues.send;
	int err = 0;

	hca_lock(&sq->lock);
	for (; wr; wr = wr->next) {
		err = hca_put_request(qp, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		hca_send_add(sq);
	}
	hca_send_submit(sq);
	hca_unlock(&sq->lock);
	return -err;
}

static int hca_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
			 struct ibv_recv_wr **bad_wr)
{
	struct hca_recv_queue *rq = &to_hca_qp(qp)->queues.recv;
	const struct ibv_recv_wr *list = wr;
	int err = -EINVAL;

	if (likely(qp->state != IBV_QPS_RESET && rq->ring.count))
		err = hca_recv_post(rq, &list);
	if (err)
		*bad_wr = (struct ibv_recv_wr *)list;
	return -err;
}

static int hca_bind_mw(struct ibv_qp *ibv, struct ibv_mw *mw,
		       struct ibv_mw_bind *bind)
{
	struct hca_qp *qp = to_hca_qp(ibv);
	struct hca_send_queue *sq = &qp->queues.send;
	uint32_t key = ibv_inc_rkey(mw->rkey);
	int err;

	hca_lock(&sq->lock);
	err = hca_open(qp, HCA_WQE_BIND, bind->wr_id, bind->send_flags);
	if (!err)
		err = hca_set_binding(sq, mw, IBV_MW_TYPE_1, key,
				      &bind->bind_info);
	if (!err) {
		mw->rkey = key;
		hca_send_add(sq);
		hca_send_submit(sq);
	}
	hca_unlock(&sq->lock);
	return -err;
}

const struct verbs_context_ops hca_post_ops = {
	.bind_mw = hca_bind_mw,
	.post_recv = hca_post_recv,
	.post_send = hca_post_send,
};

static struct hca_qp *hca_qp_of(struct ibv_qp_ex *qp)
{
	return container_of(qp, struct hca_qp, verbs.qp_ex);
}

static void hca_wr_start(struct ibv_qp_ex *ibv)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	hca_lock(&qp->queues.send.lock);
	qp->error = 0;
}

static void hca_wr_abort(struct ibv_qp_ex *ibv)
{
	struct hca_send_queue *sq = &hca_qp_of(ibv)->queues.send;

	hca_send_roll_back(sq);
	hca_unlock(&sq->lock);
}

static int hca_wr_complete(struct ibv_qp_ex *ibv)
{
	struct hca_qp *qp = hca_qp_of(ibv);
	int err = qp->error;

	if (likely(!err))
		hca_send_submit(&qp->queues.send);
	hca_wr_abort(ibv);
	return -err;
}

/* Begins a request. Returns NULL once the batch has failed. */
static struct hca_send_queue *hca_wr_begin(struct ibv_qp_ex *ibv,
					   uint8_t opcode)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	if (likely(!qp->error))
		qp->error = hca_open(qp, opcode, ibv->wr_id, ibv->wr_flags);
	if (unlikely(qp->error))
		return NULL;
	hca_send_add(&qp->queues.send);
	return &qp->queues.send;
}

/* For a setter, which fails the batch unless it `applies` to a request. */
static struct hca_send_queue *hca_wr_continue(struct hca_qp *qp, bool applies)
{
	struct hca_send_queue *sq = &qp->queues.send;

	if (unlikely(!qp->error && (!applies || sq->added == sq->submitted)))
		qp->error = -EINVAL;
	return qp->error ? NULL : sq;
}

static void hca_wr_plain(struct ibv_qp_ex *qp, uint8_t opcode, __be32 operand)
{
	struct hca_send_queue *sq = hca_wr_begin(qp, opcode);

	if (!sq)
		return;
	hca_send_set_operand(sq, operand);
}

/* Returns the segment after the remote one, or NULL. */
static void *hca_wr_remote(struct ibv_qp_ex *qp, uint8_t opcode, uint32_t key,
			   uint64_t address)
{
	struct hca_send_queue *sq = hca_wr_begin(qp, opcode);

	return sq ? hca_send_set_remote(sq, address, key) : NULL;
}

static void hca_wr_send(struct ibv_qp_ex *qp)
{
	hca_wr_begin(qp, HCA_WQE_SEND);
}

static void hca_wr_send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
	hca_wr_plain(qp, HCA_WQE_SEND_IMMEDIATE, immediate);
}

static void hca_wr_send_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	hca_wr_plain(qp, HCA_WQE_SEND_INVALIDATE, (__force __be32)key);
}

static void hca_wr_send_tso(struct ibv_qp_ex *qp, void *header, uint16_t length,
			    uint16_t mss)
{
	struct hca_send_queue *sq = hca_wr_begin(qp, HCA_WQE_LSO);

	if (sq)
		hca_qp_of(qp)->error =
			hca_send_set_lso(sq, header, length, mss);
}

static void hca_wr_local_inv(struct ibv_qp_ex *qp, uint32_t key)
{
	hca_wr_plain(qp, HCA_WQE_INVALIDATE, (__force __be32)key);
}

static void hca_wr_rdma_read(struct ibv_qp_ex *qp, uint32_t key,
			     uint64_t address)
{
	hca_wr_remote(qp, HCA_WQE_READ, key, address);
}

static void hca_wr_rdma_write(struct ibv_qp_ex *qp, uint32_t key,
			      uint64_t address)
{
	hca_wr_remote(qp, HCA_WQE_WRITE, key, address);
}

static void hca_wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t key,
				  uint64_t address, __be32 immediate)
{
	if (hca_wr_remote(qp, HCA_WQE_WRITE_IMMEDIATE, key, address))
		hca_send_set_operand(&hca_qp_of(qp)->queues.send, immediate);
}

static void hca_wr_atomic_write(struct ibv_qp_ex *ibv, uint32_t key,
				uint64_t address, const void *value)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	if (hca_wr_remote(ibv, HCA_WQE_ATOMIC_WRITE, key, address))
		qp->error = hca_send_append_inline(&qp->queues.send, value,
						   sizeof(uint64_t));
}

static void hca_wr_flush(struct ibv_qp_ex *qp, uint32_t key, uint64_t address,
			 size_t length, uint8_t placement, uint8_t level)
{
	struct hca_wqe_flush *flush =
		hca_wr_remote(qp, HCA_WQE_FLUSH, key, address);
	bool valid = length <= UINT32_MAX && level <= IBV_FLUSH_MR &&
		     placement &&
		     check_comp_mask(placement,
				     IBV_FLUSH_GLOBAL | IBV_FLUSH_PERSISTENT);

	if (!hca_wr_continue(hca_qp_of(qp), valid) || !flush)
		return;
	*flush = (struct hca_wqe_flush){
		.length = htole32(length),
		.whole_region = level == IBV_FLUSH_MR,
	};
	if (placement & IBV_FLUSH_GLOBAL)
		flush->placement |= HCA_FLUSH_GLOBAL;
	if (placement & IBV_FLUSH_PERSISTENT)
		flush->placement |= HCA_FLUSH_PERSISTENT;
}

static void hca_wr_atomic_cmp_swp(struct ibv_qp_ex *qp, uint32_t key,
				  uint64_t address, uint64_t compare,
				  uint64_t swap)
{
	struct hca_send_queue *sq = hca_wr_begin(qp, HCA_WQE_COMPARE_SWAP);

	if (sq)
		hca_send_set_atomic(sq, address, key, compare, swap);
}

static void hca_wr_atomic_fetch_add(struct ibv_qp_ex *qp, uint32_t key,
				    uint64_t address, uint64_t add)
{
	struct hca_send_queue *sq = hca_wr_begin(qp, HCA_WQE_FETCH_ADD);

	if (sq)
		hca_send_set_atomic(sq, address, key, add, 0);
}

static void hca_wr_bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw,
			   uint32_t key, const struct ibv_mw_bind_info *info)
{
	struct hca_send_queue *sq = hca_wr_begin(qp, HCA_WQE_BIND);

	if (sq)
		hca_qp_of(qp)->error =
			hca_set_binding(sq, mw, IBV_MW_TYPE_2, key, info);
}

static void hca_wr_set_ud_addr(struct ibv_qp_ex *ibv, struct ibv_ah *ah,
			       uint32_t qpn, uint32_t qkey)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	if (hca_wr_continue(qp, qp->queues.send.datagram))
		hca_send_set_datagram(&qp->queues.send, &to_hca_ah(ah)->av, qpn,
				      qkey);
}

static void hca_wr_set_xrc_srqn(struct ibv_qp_ex *ibv, uint32_t srq)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	if (hca_wr_continue(qp, qp->queues.send.type == HCA_QP_XRC_INITIATOR))
		qp->queues.send.wqe->xrc_srq = htole32(srq);
}

static void hca_wr_set_sge_list(struct ibv_qp_ex *ibv, size_t count,
				const struct ibv_sge *sges)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	if (hca_wr_continue(qp, true))
		qp->error = hca_send_set_sges(&qp->queues.send, sges, count);
}

static void hca_wr_set_sge(struct ibv_qp_ex *qp, uint32_t key, uint64_t address,
			   uint32_t length)
{
	struct ibv_sge sge = { .addr = address, .length = length, .lkey = key };

	hca_wr_set_sge_list(qp, 1, &sge);
}

static void hca_wr_set_inline_data(struct ibv_qp_ex *ibv, void *data,
				   size_t length)
{
	struct hca_qp *qp = hca_qp_of(ibv);

	if (hca_wr_continue(qp, true))
		qp->error =
			hca_send_append_inline(&qp->queues.send, data, length);
}

static void hca_wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
					const struct ibv_data_buf *buffers)
{
	for (; count; count--, buffers++)
		hca_wr_set_inline_data(qp, buffers->addr, buffers->length);
}

/* Offers ibv_wr_*(), if the QP can do all of these operations. */
int hca_qp_extend(struct hca_qp *qp, uint64_t operations)
{
	struct ibv_qp_ex *ibv = &qp->verbs.qp_ex;
	size_t i;

	for (i = 0; i < ARRAY_SIZE(hca_requests); i++)
		if (qp->queues.send.opcodes & 1U << hca_requests[i].opcode)
			operations &= ~(uint64_t)hca_requests[i].operation;
	if (operations)
		return -EOPNOTSUPP;

	ibv->wr_start = hca_wr_start;
	ibv->wr_complete = hca_wr_complete;
	ibv->wr_abort = hca_wr_abort;
	ibv->wr_send = hca_wr_send;
	ibv->wr_send_imm = hca_wr_send_imm;
	ibv->wr_send_inv = hca_wr_send_inv;
	ibv->wr_send_tso = hca_wr_send_tso;
	ibv->wr_local_inv = hca_wr_local_inv;
	ibv->wr_rdma_read = hca_wr_rdma_read;
	ibv->wr_rdma_write = hca_wr_rdma_write;
	ibv->wr_rdma_write_imm = hca_wr_rdma_write_imm;
	ibv->wr_atomic_write = hca_wr_atomic_write;
	ibv->wr_flush = hca_wr_flush;
	ibv->wr_atomic_cmp_swp = hca_wr_atomic_cmp_swp;
	ibv->wr_atomic_fetch_add = hca_wr_atomic_fetch_add;
	ibv->wr_bind_mw = hca_wr_bind_mw;
	ibv->wr_set_ud_addr = hca_wr_set_ud_addr;
	ibv->wr_set_xrc_srqn = hca_wr_set_xrc_srqn;
	ibv->wr_set_sge = hca_wr_set_sge;
	ibv->wr_set_sge_list = hca_wr_set_sge_list;
	ibv->wr_set_inline_data = hca_wr_set_inline_data;
	ibv->wr_set_inline_data_list = hca_wr_set_inline_data_list;
	return 0;
}
