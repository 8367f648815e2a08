/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Send queues. With the queue locked, a request is opened, filled in and added.
 * Requests that were added are then either submitted or rolled back.
 */
#ifndef HCA_SEND_H
#define HCA_SEND_H

#include "hca_ring.h"

#include <hca/integrity.h>
#include <hca/raw_packet.h>
#include <hca/tag_matching.h>

/* While the device defers a queue, so many requests share one doorbell's exit.
 */
#define HCA_DOORBELL_BATCH 16
#define HCA_MAX_STRIDE (1U << HCA_MAX_LOG_STRIDE)
#define HCA_DATAGRAM_HEADER \
	(sizeof(struct hca_wqe_control) + sizeof(struct hca_wqe_datagram))
#define HCA_FRAME_HEADER \
	(sizeof(struct hca_wqe_control) + sizeof(struct hca_wqe_frame))

/* The most that the largest stride holds in every kind of request. */
#define HCA_MAX_WQE_INLINE (HCA_MAX_STRIDE - HCA_DATAGRAM_HEADER)
#define HCA_MAX_WQE_SGES \
	((HCA_MAX_WQE_INLINE - HCA_MAX_LSO_HEADER) / sizeof(struct hca_sge))

struct hca_send_queue {
	struct hca_lock lock;
	struct hca_entries ring;
	struct hca_doorbell_record *record;
	__le32 __iomem *doorbell;
	__u64 *ids;
	__u32 handle;
	__u32 submitted;
	__u32 added;
	__u32 rung;
	struct hca_send_queue **lagging; /* its CQ's */
	__u32 completed; /* advances under the CQ's lock */
	__u32 withheld; /* entries of the ring that may not be used */
	__u32 opcodes; /* bit N allows opcode N */
	__u16 max_sges;
	__u16 max_inline;
	__u8 type; /* enum hca_qp_type */
	bool lso;
	bool datagram;
	bool checksum;
	bool iwarp; /* requests may be posted early, and wait for RTS */

	struct hca_wqe_control *wqe; /* the open request */
	__u32 header; /* its bytes before the data */
};

enum {
	HCA_ON_MANAGEMENT = 1 << HCA_QP_SMI | 1 << HCA_QP_GSI,
	HCA_ON_DATAGRAM = HCA_ON_MANAGEMENT | 1 << HCA_QP_UD,
	HCA_ON_RELIABLE = 1 << HCA_QP_RC | 1 << HCA_QP_XRC_INITIATOR,
	HCA_ON_CONNECTED = HCA_ON_RELIABLE | 1 << HCA_QP_UC,
	HCA_ON_IP = 1 << HCA_QP_UD | 1 << HCA_QP_RAW, /* with its offloads */
};

struct hca_wqe_kind {
	__u16 types; /* of the QPs that take it */
	__u8 segments; /* bytes, apart from control, datagram and data */
	bool may_inline;
	__u64 capability;
};

#define HCA_WQE_OPCODES (HCA_WQE_TAG_SYNC + 1)

static inline const struct hca_wqe_kind *hca_wqe_kind(__u8 opcode)
{
	enum {
		REMOTE = sizeof(struct hca_wqe_remote),
		ATOMIC = REMOTE + sizeof(struct hca_wqe_atomic),
		FLUSH = REMOTE + sizeof(struct hca_wqe_flush),
		REGISTER = sizeof(struct hca_wqe_register),
		BIND = sizeof(struct hca_wqe_bind),
		INTEGRITY = sizeof(struct hca_wqe_integrity),
		TAG = sizeof(struct hca_wqe_tag),
		ON_UD = 1 << HCA_QP_UD,
		ON_ALL = HCA_ON_CONNECTED | HCA_ON_DATAGRAM,
		KEYS = HCA_CAP_FAST_REGISTRATION | HCA_CAP_WINDOWS,
	};
	static const struct hca_wqe_kind kinds[HCA_WQE_OPCODES] = {
		[HCA_WQE_SEND] = { ON_ALL | 1 << HCA_QP_RAW, 0, true, 0 },
		[HCA_WQE_SEND_IMMEDIATE] = { ON_ALL & ~HCA_ON_MANAGEMENT, 0,
					     true, 0 },
		[HCA_WQE_SEND_INVALIDATE] = { HCA_ON_RELIABLE, 0, true, KEYS },
		[HCA_WQE_WRITE] = { HCA_ON_CONNECTED, REMOTE, true, 0 },
		[HCA_WQE_WRITE_IMMEDIATE] = { HCA_ON_CONNECTED, REMOTE, true,
					      0 },
		[HCA_WQE_READ] = { HCA_ON_RELIABLE, REMOTE, false, 0 },
		[HCA_WQE_COMPARE_SWAP] = { HCA_ON_RELIABLE, ATOMIC, false,
					   HCA_CAP_ATOMICS },
		[HCA_WQE_FETCH_ADD] = { HCA_ON_RELIABLE, ATOMIC, false,
					HCA_CAP_ATOMICS },
		[HCA_WQE_ATOMIC_WRITE] = { HCA_ON_RELIABLE, REMOTE, true,
					   HCA_CAP_ATOMIC_WRITE },
		[HCA_WQE_FLUSH] = { HCA_ON_RELIABLE, FLUSH, false,
				    HCA_CAP_FLUSH },
		[HCA_WQE_LSO] = { HCA_ON_IP, 0, false, HCA_CAP_LSO },
		[HCA_WQE_REGISTER] = { HCA_ON_CONNECTED, REGISTER, false,
				       HCA_CAP_FAST_REGISTRATION },
		[HCA_WQE_INVALIDATE] = { HCA_ON_CONNECTED, 0, false, KEYS },
		[HCA_WQE_BIND] = { HCA_ON_CONNECTED, BIND, false,
				   HCA_CAP_WINDOWS },
		[HCA_WQE_REGISTER_INTEGRITY] = { HCA_ON_CONNECTED, INTEGRITY,
						 false, HCA_CAP_INTEGRITY },
		[HCA_WQE_TAG_ADD] = { ON_UD, TAG, false, HCA_CAP_TAG_MATCHING },
		[HCA_WQE_TAG_REMOVE] = { ON_UD, TAG, false,
					 HCA_CAP_TAG_MATCHING },
		[HCA_WQE_TAG_SYNC] = { ON_UD, TAG, false,
				       HCA_CAP_TAG_MATCHING },
	};

	return &kinds[opcode];
}

/* The first step of set-up: decides which requests the queue takes. */
static inline void hca_send_set_type(struct hca_send_queue *sq,
				     const struct hca_abi_limits *limits,
				     enum hca_qp_type type, bool lso)
{
	int opcode;

	sq->type = type;
	sq->lso = lso;
	sq->iwarp = type == HCA_QP_RC && limits->capabilities & HCA_CAP_IWARP;
	sq->datagram = HCA_ON_DATAGRAM & 1 << type;
	sq->checksum = HCA_ON_IP & 1 << type &&
		       limits->capabilities & HCA_CAP_CHECKSUM;
	for (opcode = 0; opcode < HCA_WQE_OPCODES; opcode++) {
		const struct hca_wqe_kind *kind = hca_wqe_kind(opcode);

		if (kind->capability &&
		    !(kind->capability & limits->capabilities))
			continue;
		if (kind->types & 1 << type && (lso || opcode != HCA_WQE_LSO))
			sq->opcodes |= 1U << opcode;
	}
	if (sq->iwarp)
		sq->opcodes &= ~(1U << HCA_WQE_SEND_IMMEDIATE |
				 1U << HCA_WQE_WRITE_IMMEDIATE);
}

/* The bytes of an entry that are not for SGEs or inline data. */
static inline __u32 hca_send_overhead(const struct hca_send_queue *sq)
{
	__u32 lso_header = sq->lso ? HCA_MAX_LSO_HEADER : 0;

	if (sq->datagram)
		return HCA_DATAGRAM_HEADER + lso_header;
	if (sq->type == HCA_QP_RAW)
		return HCA_FRAME_HEADER + lso_header;
	return sizeof(struct hca_wqe_control) + sizeof(struct hca_wqe_remote);
}

/* Chooses the smallest ring that holds what `cap` asks for. */
static inline int hca_send_calc_size(const struct hca_send_queue *sq,
				     const struct hca_abi_limits *limits,
				     const struct hca_verb_cap *cap,
				     struct hca_entries *ring)
{
	__u32 size;

	if (cap->max_send_wr > limits->max_wqes ||
	    cap->max_send_sge > limits->max_sges ||
	    cap->max_inline_data > limits->max_inline)
		return -EINVAL;
	size = hca_send_overhead(sq) +
	       max_t(__u32, cap->max_send_sge * sizeof(struct hca_sge),
		     cap->max_inline_data);
	if (size > HCA_MAX_STRIDE)
		return -EINVAL;
	if (cap->max_send_wr)
		hca_ring_calc_size(ring, cap->max_send_wr,
				   max_t(__u32, size,
					 1U << HCA_MIN_LOG_SEND_STRIDE));
	return 0;
}

/* Takes a ring, and reports in `cap` what it really holds. */
static inline void hca_send_set_ring(struct hca_send_queue *sq,
				     const struct hca_abi_limits *limits,
				     const struct hca_entries *ring,
				     struct hca_verb_cap *cap)
{
	__u32 room = 0;

	if (ring->count)
		room = (1U << ring->log_stride) - hca_send_overhead(sq);
	sq->ring = *ring;
	sq->max_sges =
		min_t(__u32, room / sizeof(struct hca_sge), limits->max_sges);
	sq->max_inline = min_t(__u32, room, limits->max_inline);
	cap->max_send_wr = ring->count;
	cap->max_send_sge = sq->max_sges;
	cap->max_inline_data = sq->max_inline;
}

/* `flags` are the verb's; those that the request cannot use are dropped. */
static inline int hca_send_open(struct hca_send_queue *sq, __u8 opcode,
				__u64 id, unsigned int flags)
{
	struct hca_wqe_control control = { .opcode = opcode };

	if (unlikely(!(sq->opcodes & 1U << opcode)))
		return -EINVAL;
	if (unlikely(sq->added - hca_load(sq->completed) + sq->withheld >=
		     sq->ring.count))
		return -ENOMEM;

	if (flags & HCA_VERB(SEND_SIGNALED))
		control.flags |= HCA_WQE_SIGNALED;
	if (flags & HCA_VERB(SEND_SOLICITED))
		control.flags |= HCA_WQE_SOLICITED;
	if (flags & HCA_VERB(SEND_FENCE))
		control.flags |= HCA_WQE_FENCE;
	if (flags & HCA_VERB(SEND_IP_CSUM) && sq->checksum)
		control.flags |= HCA_WQE_CHECKSUM;

	sq->ids[hca_ring_index(&sq->ring, sq->added)] = id;
	sq->wqe = hca_ring_entry(&sq->ring, sq->added);
	*sq->wqe = control;
	if (sq->datagram) {
		sq->header = HCA_DATAGRAM_HEADER;
	} else if (sq->type == HCA_QP_RAW) {
		sq->header = HCA_FRAME_HEADER;
		memset(sq->wqe + 1, 0, sizeof(struct hca_wqe_frame));
	} else {
		sq->header = sizeof(control) + hca_wqe_kind(opcode)->segments;
	}
	return 0;
}

/* Verbs have one field for immediate data and for a key to invalidate. */
static inline void hca_send_set_operand(struct hca_send_queue *sq,
					__be32 operand)
{
	enum {
		IMMEDIATE = 1 << HCA_WQE_SEND_IMMEDIATE |
			    1 << HCA_WQE_WRITE_IMMEDIATE,
		KEY = 1 << HCA_WQE_SEND_INVALIDATE | 1 << HCA_WQE_INVALIDATE,
	};

	if (IMMEDIATE & 1 << sq->wqe->opcode)
		sq->wqe->immediate = operand;
	else if (KEY & 1 << sq->wqe->opcode)
		sq->wqe->invalidate_key = cpu_to_le32((__force __u32)operand);
}

/* The segment that follows the control segment. */
static inline void *hca_send_segment(const struct hca_send_queue *sq)
{
	return sq->wqe + 1;
}

/* Returns the segment that follows. */
static inline void *hca_send_set_remote(struct hca_send_queue *sq,
					__u64 address, __u32 key)
{
	struct hca_wqe_remote *remote = hca_send_segment(sq);

	*remote = (struct hca_wqe_remote){
		.address = cpu_to_le64(address),
		.key = cpu_to_le32(key),
	};
	return remote + 1;
}

/* The operands are named as in a verb's work request. */
static inline void hca_send_set_atomic(struct hca_send_queue *sq, __u64 address,
				       __u32 key, __u64 compare_add, __u64 swap)
{
	struct hca_wqe_atomic *atomic = hca_send_set_remote(sq, address, key);
	bool add = sq->wqe->opcode == HCA_WQE_FETCH_ADD;

	atomic->swap_or_add = cpu_to_le64(add ? compare_add : swap);
	atomic->compare = cpu_to_le64(add ? 0 : compare_add);
}

static inline struct hca_wqe_datagram *
hca_send_set_datagram(struct hca_send_queue *sq,
		      const struct hca_address_vector *av, __u32 qpn,
		      __u32 qkey)
{
	struct hca_wqe_datagram *datagram = hca_send_segment(sq);

	*datagram = (struct hca_wqe_datagram){
		.av = *av,
		.qpn = cpu_to_le32(qpn & HCA_HANDLE_MASK),
		.qkey = cpu_to_le32(qkey),
	};
	return datagram;
}

static inline void *hca_send_data(const struct hca_send_queue *sq)
{
	return (void *)sq->wqe + sq->header;
}

/* For a request of a raw QP. */
static inline void hca_send_set_vlan(struct hca_send_queue *sq, __u16 tag)
{
	struct hca_wqe_frame *frame = hca_send_segment(sq);

	frame->flags = cpu_to_le16(HCA_FRAME_INSERT_VLAN);
	frame->vlan = cpu_to_le16(tag);
}

/* The headers of a large send, before its SGEs. */
static inline int hca_send_put_header(struct hca_send_queue *sq,
				      const void *header, __u32 length)
{
	if (unlikely(length > HCA_MAX_LSO_HEADER))
		return -EINVAL;
	memcpy(hca_send_data(sq), header, length);
	sq->header += (length + HCA_WQE_ALIGN - 1) & ~(HCA_WQE_ALIGN - 1);
	return 0;
}

/* For a large send of a raw QP. */
static inline int hca_send_set_lso(struct hca_send_queue *sq,
				   const void *header, __u32 length, __u16 mss)
{
	struct hca_wqe_frame *frame = hca_send_segment(sq);

	frame->mss = cpu_to_le16(mss);
	frame->header_length = cpu_to_le16(length);
	return hca_send_put_header(sq, header, length);
}

static inline int hca_send_set_sges(struct hca_send_queue *sq,
				    const struct hca_verb_sge *sges,
				    size_t count)
{
	if (unlikely(count > sq->max_sges ||
		     sq->header + count * sizeof(struct hca_sge) >
			     1U << sq->ring.log_stride))
		return -EINVAL;
	hca_write_sges(hca_send_data(sq), sges, count);
	sq->wqe->count = cpu_to_le16(count);
	return 0;
}

static inline int hca_send_append_inline(struct hca_send_queue *sq,
					 const void *data, size_t length)
{
	__u16 used = le16_to_cpu(sq->wqe->count);
	size_t limit = sq->max_inline;

	/* Its operand fits any stride, whatever the limit. */
	if (sq->wqe->opcode == HCA_WQE_ATOMIC_WRITE)
		limit = sizeof(__u64);
	if (unlikely(!hca_wqe_kind(sq->wqe->opcode)->may_inline))
		return -EINVAL;
	if (unlikely(used > limit || length > limit - used))
		return -ENOMEM;
	if (length)
		memcpy(hca_send_data(sq) + used, data, length);
	sq->wqe->flags |= HCA_WQE_INLINE;
	sq->wqe->count = cpu_to_le16(used + length);
	return 0;
}

/* Sets the data of a verb's work request. */
static inline int hca_send_set_data(struct hca_send_queue *sq,
				    const struct hca_verb_sge *sges, int count,
				    unsigned int flags)
{
	int err = 0;
	int i;

	if (!(flags & HCA_VERB(SEND_INLINE)) ||
	    !hca_wqe_kind(sq->wqe->opcode)->may_inline)
		return hca_send_set_sges(sq, sges, count);
	for (i = 0; i < count && !err; i++) {
		const void *data = (void *)(uintptr_t)sges[i].addr;

		err = hca_send_append_inline(sq, data, sges[i].length);
	}
	return err;
}

static inline void hca_send_add(struct hca_send_queue *sq)
{
	sq->added++;
}

static inline void hca_send_roll_back(struct hca_send_queue *sq)
{
	sq->added = sq->submitted;
}

static inline void hca_send_submit(struct hca_send_queue *sq)
{
	__u32 polled;

	if (unlikely(sq->added == sq->submitted))
		return;
	sq->submitted = sq->added;
	hca_publish(&sq->record->send_producer, sq->submitted);
	/* The device clears send_polled before its last look at the count. */
	hca_full_barrier();
	polled = le32_to_cpu(hca_load(sq->record->send_polled));
	if (polled == HCA_POLLED_LATE && sq->lagging)
		hca_store(*sq->lagging, sq);
	if (!polled || (polled == HCA_POLLED_LATE &&
			sq->submitted - sq->rung >= HCA_DOORBELL_BATCH)) {
		sq->rung = sq->submitted;
		hca_ring_doorbell(sq->doorbell, sq->handle);
	}
}

/* Also frees the entries of the unsignalled requests before it. */
static inline __u64 hca_send_complete(struct hca_send_queue *sq, __u32 count)
{
	__u64 id = sq->ids[hca_ring_index(&sq->ring, count)];

	hca_release_barrier();
	hca_store(sq->completed, count + 1);
	return id;
}

#endif
