/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* CQEs in the terms of verbs. */
#ifndef HCA_CQE_H
#define HCA_CQE_H

#include "hca_send.h"

static inline int hca_cqe_status(const struct hca_cqe *cqe)
{
	static const __u8 statuses[] = {
		[HCA_CQE_SUCCESS] = HCA_VERB(WC_SUCCESS),
		[HCA_CQE_LOCAL_LENGTH] = HCA_VERB(WC_LOC_LEN_ERR),
		[HCA_CQE_LOCAL_OPERATION] = HCA_VERB(WC_LOC_QP_OP_ERR),
		[HCA_CQE_LOCAL_PROTECTION] = HCA_VERB(WC_LOC_PROT_ERR),
		[HCA_CQE_FLUSHED] = HCA_VERB(WC_WR_FLUSH_ERR),
		[HCA_CQE_KEY_OPERATION] = HCA_VERB(WC_MW_BIND_ERR),
		[HCA_CQE_BAD_RESPONSE] = HCA_VERB(WC_BAD_RESP_ERR),
		[HCA_CQE_LOCAL_ACCESS] = HCA_VERB(WC_LOC_ACCESS_ERR),
		[HCA_CQE_REMOTE_INVALID] = HCA_VERB(WC_REM_INV_REQ_ERR),
		[HCA_CQE_REMOTE_ACCESS] = HCA_VERB(WC_REM_ACCESS_ERR),
		[HCA_CQE_REMOTE_OPERATION] = HCA_VERB(WC_REM_OP_ERR),
		[HCA_CQE_RETRIES_EXCEEDED] = HCA_VERB(WC_RETRY_EXC_ERR),
		[HCA_CQE_RNR_RETRIES_EXCEEDED] = HCA_VERB(WC_RNR_RETRY_EXC_ERR),
	};

	if (unlikely(cqe->status >= ARRAY_SIZE(statuses)))
		return HCA_VERB(WC_GENERAL_ERR);
	return statuses[cqe->status];
}

static inline int hca_cqe_opcode(const struct hca_cqe *cqe)
{
	static const __u8 opcodes[HCA_WQE_OPCODES] = {
		[HCA_WQE_SEND] = HCA_VERB(WC_SEND),
		[HCA_WQE_SEND_IMMEDIATE] = HCA_VERB(WC_SEND),
		[HCA_WQE_SEND_INVALIDATE] = HCA_VERB(WC_SEND),
		[HCA_WQE_WRITE] = HCA_VERB(WC_RDMA_WRITE),
		[HCA_WQE_WRITE_IMMEDIATE] = HCA_VERB(WC_RDMA_WRITE),
		[HCA_WQE_READ] = HCA_VERB(WC_RDMA_READ),
		[HCA_WQE_COMPARE_SWAP] = HCA_VERB(WC_COMP_SWAP),
		[HCA_WQE_FETCH_ADD] = HCA_VERB(WC_FETCH_ADD),
		[HCA_WQE_ATOMIC_WRITE] = HCA_VERB(WC_ATOMIC_WRITE),
		[HCA_WQE_FLUSH] = HCA_VERB(WC_FLUSH),
		[HCA_WQE_LSO] = HCA_VERB_WC_LSO,
		[HCA_WQE_REGISTER] = HCA_VERB_WC_REG_MR,
		[HCA_WQE_INVALIDATE] = HCA_VERB(WC_LOCAL_INV),
		[HCA_WQE_BIND] = HCA_VERB(WC_BIND_MW),
		[HCA_WQE_REGISTER_INTEGRITY] = HCA_VERB_WC_REG_MR,
	};

	if (cqe->opcode < HCA_WQE_OPCODES)
		return opcodes[cqe->opcode];
	if (cqe->opcode == HCA_CQE_RECV_WRITE)
		return HCA_VERB(WC_RECV_RDMA_WITH_IMM);
	return HCA_VERB(WC_RECV);
}

static inline unsigned int hca_cqe_flags(const struct hca_cqe *cqe)
{
	__u16 flags = le16_to_cpu(cqe->flags);

	if (likely(!flags))
		return 0;
	return (flags & HCA_CQE_GRH ? HCA_VERB(WC_GRH) : 0) |
	       (flags & HCA_CQE_IMMEDIATE ? HCA_VERB(WC_WITH_IMM) : 0) |
	       (flags & HCA_CQE_INVALIDATED ? HCA_VERB_WC_WITH_INV : 0) |
	       (flags & HCA_CQE_CHECKSUM_OK ? HCA_VERB(WC_IP_CSUM_OK) : 0);
}

/* Verbs have one field for immediate data and for an invalidated key. */
static inline __be32 hca_cqe_operand(const struct hca_cqe *cqe)
{
	if (le16_to_cpu(cqe->flags) & HCA_CQE_INVALIDATED)
		return (__force __be32)le32_to_cpu(cqe->invalidated_key);
	return cqe->immediate;
}

/* Fills in the fields that both kinds of work completion have. */
static inline void hca_cqe_to_wc(const struct hca_cqe *cqe,
				 struct hca_verb_wc *wc)
{
	wc->status = hca_cqe_status(cqe);
	wc->opcode = hca_cqe_opcode(cqe);
	wc->vendor_err = cqe->status;
	wc->byte_len = le32_to_cpu(cqe->length);
	wc->src_qp = le32_to_cpu(cqe->source_qpn);
	wc->wc_flags = hca_cqe_flags(cqe);
	wc->pkey_index = le16_to_cpu(cqe->pkey_index);
	wc->slid = le16_to_cpu(cqe->slid);
	wc->sl = cqe->sl;
	wc->dlid_path_bits = cqe->dlid_path_bits;
}

#endif
