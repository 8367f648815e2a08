/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Receive queues, of one QP and shared. */
#ifndef HCA_RECV_H
#define HCA_RECV_H

#include "hca_ring.h"

#include <hca/raw_packet.h>

#define HCA_RSS_FIELDS ((HCA_RSS_UDP_DESTINATION << 1) - 1)

struct hca_recv_queue {
	struct hca_lock lock;
	struct hca_entries ring;
	struct hca_doorbell_record *record;
	__u64 *ids; /* by tag */
	__u32 posted;
	__u32 completed;
	__u32 withheld; /* entries of the ring that may not be used */
	__u16 max_sges;
};

/*
 * Entries complete in any order, so tags come from a free list, whose links
 * take the place of the ids. While the device may be on either of two rings,
 * both get each new entry.
 */
struct hca_shared_queue {
	struct hca_recv_queue queue;
	struct hca_entries next_ring;
	__u32 tags;
	__u32 free_tag;
};

/* Chooses the smallest ring that holds so many requests of so many SGEs. */
static inline int hca_recv_calc_size(const struct hca_abi_limits *limits,
				     __u32 requests, __u32 sges,
				     struct hca_entries *ring)
{
	__u32 data = max_t(__u32, sges, 1) * sizeof(struct hca_sge);

	if (requests > limits->max_wqes || sges > limits->max_sges)
		return -EINVAL;
	if (requests)
		hca_ring_calc_size(ring, requests,
				   sizeof(struct hca_recv_wqe) + data);
	return 0;
}

static inline void hca_recv_set_ring(struct hca_recv_queue *rq,
				     const struct hca_abi_limits *limits,
				     const struct hca_entries *ring)
{
	__u32 room = 0;

	if (ring->count)
		room = (1U << ring->log_stride) - sizeof(struct hca_recv_wqe);
	rq->ring = *ring;
	rq->max_sges =
		min_t(__u32, room / sizeof(struct hca_sge), limits->max_sges);
}

static inline int hca_recv_check(const struct hca_recv_queue *rq,
				 const struct hca_entries *ring,
				 const struct hca_verb_recv_wr *wr)
{
	if (unlikely((__u32)wr->num_sge > rq->max_sges))
		return -EINVAL;
	if (unlikely(rq->posted - hca_load(rq->completed) + rq->withheld >=
		     ring->count))
		return -ENOMEM;
	return 0;
}

static inline void hca_recv_write(struct hca_recv_wqe *wqe, __u32 tag,
				  const struct hca_verb_recv_wr *wr)
{
	*wqe = (struct hca_recv_wqe){
		.tag = cpu_to_le32(tag),
		.count = cpu_to_le16(wr->num_sge),
	};
	hca_write_sges((struct hca_sge *)(wqe + 1), wr->sg_list, wr->num_sge);
}

/* Posts a list of requests, and leaves `list` at the one that failed. */
static inline int hca_recv_post(struct hca_recv_queue *rq,
				const struct hca_verb_recv_wr **list)
{
	const struct hca_verb_recv_wr *wr;
	int err = 0;

	hca_lock(&rq->lock);
	for (wr = *list; wr; wr = wr->next) {
		__u32 tag = hca_ring_index(&rq->ring, rq->posted);

		err = hca_recv_check(rq, &rq->ring, wr);
		if (err)
			break;
		rq->ids[tag] = wr->wr_id;
		hca_recv_write(hca_ring_entry(&rq->ring, tag), tag, wr);
		rq->posted++;
	}
	hca_publish(&rq->record->recv_producer, rq->posted);
	hca_unlock(&rq->lock);
	*list = wr;
	return err;
}

/* Runs under the CQ's lock. */
static inline __u64 hca_recv_complete(struct hca_recv_queue *rq, __u32 tag)
{
	__u64 id = rq->ids[hca_ring_index(&rq->ring, tag)];

	hca_release_barrier();
	hca_store(rq->completed, rq->completed + 1);
	return id;
}

static inline void hca_shared_free_tag(struct hca_shared_queue *srq, __u32 tag)
{
	srq->queue.ids[tag] = srq->free_tag;
	srq->free_tag = tag;
}

/* Tags are never taken away, as any of them may be in use. */
static inline int hca_shared_add_tags(struct hca_shared_queue *srq, __u32 tags)
{
	__u64 *old = srq->queue.ids;
	__u64 *ids;

	if (tags <= srq->tags)
		return 0;
	ids = hca_alloc_ids(tags);
	if (!ids)
		return -ENOMEM;

	hca_lock(&srq->queue.lock);
	if (old)
		memcpy(ids, old, srq->tags * sizeof(*ids));
	srq->queue.ids = ids;
	while (srq->tags < tags)
		hca_shared_free_tag(srq, srq->tags++);
	hca_unlock(&srq->queue.lock);
	hca_free_ids(old);
	return 0;
}

static inline int hca_shared_post_one(struct hca_shared_queue *srq,
				      const struct hca_verb_recv_wr *wr)
{
	struct hca_recv_queue *rq = &srq->queue;
	__u32 tag = srq->free_tag;
	int err;

	err = hca_recv_check(rq, &rq->ring, wr);
	if (err)
		return err;
	if (unlikely(srq->next_ring.count)) {
		err = hca_recv_check(rq, &srq->next_ring, wr);
		if (err)
			return err;
		hca_recv_write(hca_ring_entry(&srq->next_ring, rq->posted), tag,
			       wr);
	}
	hca_recv_write(hca_ring_entry(&rq->ring, rq->posted), tag, wr);
	srq->free_tag = rq->ids[tag];
	rq->ids[tag] = wr->wr_id;
	rq->posted++;
	return 0;
}

/* As hca_recv_post(). */
static inline int hca_shared_post(struct hca_shared_queue *srq,
				  const struct hca_verb_recv_wr **list)
{
	int err = 0;

	hca_lock(&srq->queue.lock);
	for (; *list; *list = (*list)->next) {
		err = hca_shared_post_one(srq, *list);
		if (err)
			break;
	}
	hca_publish(&srq->queue.record->recv_producer, srq->queue.posted);
	hca_unlock(&srq->queue.lock);
	return err;
}

static inline __u64 hca_shared_complete(struct hca_shared_queue *srq, __u32 tag)
{
	__u64 id;

	hca_lock(&srq->queue.lock);
	tag &= srq->tags - 1;
	id = srq->queue.ids[tag];
	hca_shared_free_tag(srq, tag);
	srq->queue.completed++;
	hca_unlock(&srq->queue.lock);
	return id;
}

/* Comes before RESIZE_SRQ. The caller allows one resize at a time. */
static inline int hca_shared_begin_resize(struct hca_shared_queue *srq,
					  const struct hca_entries *ring)
{
	struct hca_recv_queue *rq = &srq->queue;
	__u32 count;
	int err;

	err = hca_shared_add_tags(srq, ring->count);
	if (err)
		return err;

	hca_lock(&rq->lock);
	if (rq->posted - rq->completed <= ring->count) {
		for (count = rq->completed; count != rq->posted; count++)
			memcpy(hca_ring_entry(ring, count),
			       hca_ring_entry(&rq->ring, count),
			       (size_t)1 << ring->log_stride);
		srq->next_ring = *ring;
	} else {
		err = -EINVAL;
	}
	hca_unlock(&rq->lock);
	return err;
}

static inline void hca_shared_end_resize(struct hca_shared_queue *srq,
					 bool resized)
{
	hca_lock(&srq->queue.lock);
	if (resized)
		srq->queue.ring = srq->next_ring;
	srq->next_ring.count = 0;
	hca_unlock(&srq->queue.lock);
}

#endif
