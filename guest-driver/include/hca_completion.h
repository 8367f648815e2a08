/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Completion queues, and the work queues that their entries lead back to. */
#ifndef HCA_COMPLETION_H
#define HCA_COMPLETION_H

#include "hca_recv.h"
#include "hca_send.h"

/* A send or receive queue's place in the ring of those that share a CQ. */
struct hca_cq_member {
	struct hca_cq_member *next;
	struct hca_cq_member *previous;
	struct hca_work_queues *queues; /* NULL while it is in no ring */
};

/* What a CQE's user index names: a QP, or an SRQ that has a CQ of its own. */
struct hca_work_queues {
	struct hca_send_queue send;
	struct hca_recv_queue recv;
	struct hca_shared_queue *shared;
	struct hca_tag_list *tags; /* a provider's; NULL without tag matching */
	__u32 user_index;
	__u32 qpn;
	struct hca_cq_member sender;
	struct hca_cq_member receiver;
};

struct hca_completion_queue {
	struct hca_lock lock;
	struct hca_entries ring;
	struct hca_entries next_ring; /* where a resize is taking the device */
	struct hca_doorbell_record *record;
	struct hca_doorbell_page __iomem *doorbells;
	__u32 handle;
	__u32 consumed;
	struct hca_cq_member *members;
	struct hca_send_queue *lagging; /* it may have left a doorbell out */
	struct hca_cqe made_up;
};

static inline int hca_cq_calc_size(const struct hca_abi_limits *limits,
				   __u32 entries, struct hca_entries *ring)
{
	if (!entries || entries > limits->max_cqes)
		return -EINVAL;
	hca_ring_calc_size(ring, entries, sizeof(struct hca_cqe));
	return 0;
}

/* The count of the first entry that the device has not put in this ring. */
static inline __u32 hca_cq_end(const struct hca_completion_queue *cq)
{
	__u32 count = cq->consumed;

	while (count - cq->consumed < cq->ring.count &&
	       hca_ring_written(&cq->ring, count))
		count++;
	return count;
}

static inline void hca_cq_copy(const struct hca_entries *ring, __u32 count,
			       const struct hca_cqe *cqe)
{
	struct hca_cqe *copy = hca_ring_entry(ring, count);

	*copy = *cqe;
	copy->owner = hca_ring_owner(ring, count);
}

/* Moves to the next ring, which the device is known to have done. */
static inline void hca_cq_switch(struct hca_completion_queue *cq)
{
	__u32 end = hca_cq_end(cq);
	__u32 count;

	for (count = cq->consumed; count != end; count++)
		hca_cq_copy(&cq->next_ring, count,
			    hca_ring_entry(&cq->ring, count));
	cq->ring = cq->next_ring;
	cq->next_ring.count = 0;
}

/* An entry in the next ring can raise an event before RESIZE_CQ has ended. */
static inline void hca_cq_follow_resize(struct hca_completion_queue *cq)
{
	if (unlikely(cq->next_ring.count) &&
	    hca_ring_written(&cq->next_ring, hca_cq_end(cq)))
		hca_cq_switch(cq);
}

/* Comes before RESIZE_CQ. The caller allows one resize at a time. */
static inline int hca_cq_begin_resize(struct hca_completion_queue *cq,
				      const struct hca_entries *ring)
{
	int err = -EINVAL;

	hca_lock(&cq->lock);
	if (hca_cq_end(cq) - cq->consumed <= ring->count) {
		cq->next_ring = *ring;
		err = 0;
	}
	hca_unlock(&cq->lock);
	return err;
}

static inline void hca_cq_end_resize(struct hca_completion_queue *cq,
				     bool resized)
{
	hca_lock(&cq->lock);
	if (resized && cq->next_ring.count)
		hca_cq_switch(cq);
	cq->next_ring.count = 0;
	hca_unlock(&cq->lock);
}

/* The oldest entry, or NULL. The CQ is locked. */
static inline const struct hca_cqe *hca_cq_peek(struct hca_completion_queue *cq)
{
	hca_cq_follow_resize(cq);
	return hca_ring_written(&cq->ring, cq->consumed);
}

/* Lets the device overwrite the entries that were consumed. */
static inline void hca_cq_release(struct hca_completion_queue *cq)
{
	hca_publish(&cq->record->consumer, cq->consumed);
}

/* For a locked CQ that was found empty. */
static inline void
hca_cq_ring_deferred_doorbell(struct hca_completion_queue *cq)
{
	const struct hca_send_queue *sq = hca_load(cq->lagging);

	if (sq &&
	    le32_to_cpu(hca_load(sq->record->send_polled)) == HCA_POLLED_LATE)
		hca_ring_doorbell(sq->doorbell, sq->handle);
}

/*
 * Keeps the CQ's pollers from ringing for a send queue, and from reading it.
 * This comes before the queue is destroyed, once nobody posts to it.
 */
static inline void hca_cq_forget_doorbell(struct hca_completion_queue *cq,
					  const struct hca_send_queue *sq)
{
	if (!cq)
		return;
	hca_lock(&cq->lock);
	if (hca_load(cq->lagging) == sq)
		hca_store(cq->lagging, NULL);
	hca_unlock(&cq->lock);
}

static inline void hca_cq_arm(struct hca_completion_queue *cq, bool solicited)
{
	hca_ring_doorbell(solicited ? &cq->doorbells->arm_cq_solicited :
				      &cq->doorbells->arm_cq,
			  cq->handle);
}

/* Frees the request that a CQE reports, and returns its id. */
static inline __u64 hca_complete(struct hca_work_queues *queues,
				 const struct hca_cqe *cqe)
{
	__u32 wqe = le32_to_cpu(cqe->wqe);

	if (cqe->opcode < HCA_CQE_RECV)
		return hca_send_complete(&queues->send, wqe);
	if (queues->shared)
		return hca_shared_complete(queues->shared, wqe);
	return hca_recv_complete(&queues->recv, wqe);
}

/* Drops the entries of queues that the device no longer works on. */
static inline void hca_cq_purge(struct hca_completion_queue *cq,
				struct hca_work_queues *queues)
{
	__u32 dropped = 0;
	__u32 count;

	hca_lock(&cq->lock);
	hca_cq_follow_resize(cq);
	for (count = hca_cq_end(cq); count-- != cq->consumed;) {
		const struct hca_cqe *cqe = hca_ring_entry(&cq->ring, count);

		if (le32_to_cpu(cqe->user_index) == queues->user_index) {
			hca_complete(queues, cqe);
			dropped++;
		} else if (dropped) {
			hca_cq_copy(&cq->ring, count + dropped, cqe);
		}
	}
	cq->consumed += dropped;
	hca_cq_release(cq);
	hca_unlock(&cq->lock);
}

/* Readies a QP's queues, which have their rings, for requests. */
static inline int hca_queues_init(struct hca_work_queues *queues,
				  struct hca_doorbell_record *record,
				  struct hca_doorbell_page __iomem *doorbells)
{
	__u32 sends = queues->send.ring.count;
	__u64 *ids = hca_alloc_ids(sends + queues->recv.ring.count + 1);

	if (!ids)
		return -ENOMEM;
	queues->send.ids = ids;
	queues->recv.ids = ids + sends;
	queues->send.record = record;
	queues->recv.record = record;
	queues->send.doorbell = &doorbells->send;
	return 0;
}

static inline void hca_queues_cleanup(struct hca_work_queues *queues)
{
	hca_free_ids(queues->send.ids);
}

static inline void hca_cq_join(struct hca_completion_queue *cq,
			       struct hca_cq_member *member,
			       struct hca_work_queues *queues)
{
	if (!cq)
		return;
	hca_lock(&cq->lock);
	if (!member->queues) {
		struct hca_cq_member *first = cq->members;

		member->queues = queues;
		member->next = first ? first : member;
		member->previous = first ? first->previous : member;
		member->next->previous = member;
		member->previous->next = member;
		cq->members = member->next;
	}
	hca_unlock(&cq->lock);
}

static inline void hca_cq_leave(struct hca_completion_queue *cq,
				struct hca_cq_member *member)
{
	if (!cq)
		return;
	hca_lock(&cq->lock);
	if (member->queues) {
		member->queues = NULL;
		member->next->previous = member->previous;
		member->previous->next = member->next;
		cq->members = member->next == member ? NULL : member->next;
	}
	hca_unlock(&cq->lock);
}

/* Lets the CQs find the requests of a QP that is out of RESET, to flush them.
 */
static inline void hca_queues_join(struct hca_work_queues *queues, __u32 qpn,
				   struct hca_completion_queue *send_cq,
				   struct hca_completion_queue *recv_cq)
{
	queues->qpn = qpn;
	queues->send.lagging = send_cq ? &send_cq->lagging : NULL;
	hca_cq_join(send_cq, &queues->sender, queues);
	hca_cq_join(recv_cq, &queues->receiver, queues);
}

/* Forgets all requests of a QP that was reset or destroyed. */
static inline void hca_queues_reset(struct hca_work_queues *queues,
				    struct hca_completion_queue *send_cq,
				    struct hca_completion_queue *recv_cq)
{
	hca_cq_leave(send_cq, &queues->sender);
	hca_cq_leave(recv_cq, &queues->receiver);
	if (send_cq)
		hca_cq_purge(send_cq, queues);
	if (recv_cq && recv_cq != send_cq)
		hca_cq_purge(recv_cq, queues);

	hca_lock(&queues->send.lock);
	queues->send.submitted = 0;
	queues->send.added = 0;
	queues->send.completed = 0;
	hca_unlock(&queues->send.lock);

	hca_lock(&queues->recv.lock);
	queues->recv.posted = 0;
	queues->recv.completed = 0;
	memset(queues->recv.record, 0, sizeof(*queues->recv.record));
	hca_unlock(&queues->recv.lock);
}

#endif
