// SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause
/* Posting the work requests of the kernel's consumers. */

#include "verbs/verbs.h"

static int hca_put_data(struct hca_send_queue *sq, const struct ib_send_wr *wr)
{
	return hca_send_set_data(sq, wr->sg_list, wr->num_sge, wr->send_flags);
}

static struct hca_wqe_datagram *hca_put_address(struct hca_send_queue *sq,
						const struct ib_ud_wr *wr)
{
	return hca_send_set_datagram(sq, &to_hca_ah(wr->ah)->av, wr->remote_qpn,
				     wr->remote_qkey);
}

static int hca_put_send(struct hca_send_queue *sq, const struct ib_send_wr *wr)
{
	if (sq->datagram) {
		struct hca_wqe_datagram *to = hca_put_address(sq, ud_wr(wr));

		if (sq->type == HCA_QP_GSI)
			to->pkey_index = cpu_to_le16(ud_wr(wr)->pkey_index);
	}
	return hca_put_data(sq, wr);
}

static int hca_put_lso(struct hca_send_queue *sq, const struct ib_send_wr *wr)
{
	const struct ib_ud_wr *ud = ud_wr(wr);
	struct hca_wqe_datagram *datagram = hca_put_address(sq, ud);

	datagram->mss = cpu_to_le16(ud->mss);
	datagram->header_length = cpu_to_le16(ud->hlen);
	return hca_send_put_header(sq, ud->header, ud->hlen) ?:
		       hca_put_data(sq, wr);
}

static int hca_put_rdma(struct hca_send_queue *sq, const struct ib_send_wr *wr)
{
	hca_send_set_remote(sq, rdma_wr(wr)->remote_addr, rdma_wr(wr)->rkey);
	return hca_put_data(sq, wr);
}

static int hca_put_read_invalidate(struct hca_send_queue *sq,
				   const struct ib_send_wr *wr)
{
	if (!sq->iwarp || wr->num_sge < 1)
		return -EINVAL;
	sq->wqe->invalidate_key = cpu_to_le32(wr->sg_list[0].lkey);
	return hca_put_rdma(sq, wr);
}

static int hca_put_atomic(struct hca_send_queue *sq,
			  const struct ib_send_wr *wr)
{
	const struct ib_atomic_wr *atomic = atomic_wr(wr);

	hca_send_set_atomic(sq, atomic->remote_addr, atomic->rkey,
			    atomic->compare_add, atomic->swap);
	return hca_put_data(sq, wr);
}

static int hca_put_register(struct hca_send_queue *sq,
			    const struct ib_send_wr *wr)
{
	struct hca_wqe_register *segment = hca_send_segment(sq);
	const struct ib_reg_wr *reg = reg_wr(wr);
	struct hca_mr *mr = to_hca_mr(reg->mr);

	if (!mr->pages)
		return -EINVAL;
	*segment = (struct hca_wqe_register){
		.key = cpu_to_le32(reg->key),
		.access = hca_rights(mr->ibmr.device, reg->access),
		.iova = cpu_to_le64(mr->ibmr.iova),
		.length = cpu_to_le64(mr->ibmr.length),
		.page_list = cpu_to_le64(mr->page_list_address),
		.pages = cpu_to_le32(mr->pages),
		.first_byte = cpu_to_le32(mr->first_byte),
		.log_page_size = ilog2(mr->ibmr.page_size),
	};
	return 0;
}

static const struct hca_request {
	enum hca_wqe_opcode opcode;
	int (*put)(struct hca_send_queue *sq, const struct ib_send_wr *wr);
} hca_requests[] = {
	[IB_WR_SEND] = { HCA_WQE_SEND, hca_put_send },
	[IB_WR_SEND_WITH_IMM] = { HCA_WQE_SEND_IMMEDIATE, hca_put_send },
	[IB_WR_SEND_WITH_INV] = { HCA_WQE_SEND_INVALIDATE, hca_put_send },
	[IB_WR_LSO] = { HCA_WQE_LSO, hca_put_lso },
	[IB_WR_RDMA_WRITE] = { HCA_WQE_WRITE, hca_put_rdma },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { HCA_WQE_WRITE_IMMEDIATE, hca_put_rdma },
	[IB_WR_RDMA_READ] = { HCA_WQE_READ, hca_put_rdma },
	[IB_WR_RDMA_READ_WITH_INV] = { HCA_WQE_READ, hca_put_read_invalidate },
	[IB_WR_ATOMIC_WRITE] = { HCA_WQE_ATOMIC_WRITE, hca_put_rdma },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { HCA_WQE_COMPARE_SWAP, hca_put_atomic },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { HCA_WQE_FETCH_ADD, hca_put_atomic },
	[IB_WR_REG_MR] = { HCA_WQE_REGISTER, hca_put_register },
	[IB_WR_REG_MR_INTEGRITY] = { HCA_WQE_REGISTER_INTEGRITY,
				     hca_put_integrity },
	[IB_WR_LOCAL_INV] = { HCA_WQE_INVALIDATE },
};

static int hca_put_request(struct hca_send_queue *sq,
			   const struct ib_send_wr *wr, enum ib_qp_state state)
{
	const struct hca_request *request;
	int err;

	if (unlikely((state < IB_QPS_RTS && !sq->iwarp) ||
		     wr->opcode >= ARRAY_SIZE(hca_requests)))
		return -EINVAL;
	/* The core drains a queue with an RDMA write, even a datagram QP's. */
	if (unlikely(state == IB_QPS_ERR && wr->opcode == IB_WR_RDMA_WRITE &&
		     sq->datagram)) {
		err = hca_send_open(sq, HCA_WQE_SEND, wr->wr_id, 0);
		if (!err)
			memset(hca_send_segment(sq), 0,
			       sizeof(struct hca_wqe_datagram));
		return err;
	}

	request = &hca_requests[wr->opcode];
	err = hca_send_open(sq, request->opcode, wr->wr_id, wr->send_flags);
	if (unlikely(err))
		return err;
	hca_send_set_operand(sq, wr->ex.imm_data);
	return request->put ? request->put(sq, wr) : 0;
}

static int hca_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr)
{
	struct hca_qp *qp = to_hca_qp(ibqp);
	struct hca_send_queue *sq = &qp->queues.send;
	int err = 0;

	hca_lock(&sq->lock);
	for (; wr; wr = wr->next) {
		err = hca_put_request(sq, wr, READ_ONCE(qp->state));
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		hca_send_add(sq);
	}
	hca_send_submit(sq);
	hca_unlock(&sq->lock);
	return err;
}

static int hca_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	struct hca_qp *qp = to_hca_qp(ibqp);
	int err = -EINVAL;

	if (likely(READ_ONCE(qp->state) != IB_QPS_RESET && !ibqp->srq))
		err = hca_recv_post(&qp->queues.recv, &wr);
	if (err)
		*bad_wr = wr;
	return err;
}

const struct ib_device_ops hca_post_ops = {
	.post_recv = hca_post_recv,
	.post_send = hca_post_send,
};
