/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tag matching. A send to an SRQ with a list begins with a header, which the
 * sender's software writes: an opcode, 32 bits of its own, and a tag.
 */
#ifndef HCA_QUEUE_TAG_MATCH_H
#define HCA_QUEUE_TAG_MATCH_H

#include "queue/qp.h"

#define HCA_MAX_RENDEZVOUS_REQUEST 64

/* Offsets in the headers, whose numbers are big-endian, and their opcodes. */
enum {
    HCA_TMH_OPCODE = 0,
    HCA_TMH_TAG = 8,
    /* Only in a rendezvous request */
    HCA_RVH_ADDRESS = 16,
    HCA_RVH_KEY = 24,
    HCA_RVH_LENGTH = 28,
    HCA_RENDEZVOUS_HEADERS = 32,

    HCA_TMH_RENDEZVOUS = 1,
    HCA_TMH_FINISHED = 2,
    HCA_TMH_EAGER = 3,
};

static inline bool hca_qp_matches_tags(const HcaQp *qp)
{
    return qp->params.srq && qp->params.srq->tags;
}

/*
 * Takes the place of hca_receive_take() for a message's first packet. If it
 * accepts a rendezvous that the adapter carries out, the QP holds no receive.
 */
HcaVerdict hca_tags_receive(HcaQp *qp, const HcaPacket *packet);

/* For recv_queue.c, while the QP holds a receive of such an SRQ. */

/* Leaves out of a write the bytes that are not for the buffer. */
void hca_tags_trim(const HcaQp *qp, uint32_t *offset, const void **data,
                   uint32_t *length);
void hca_tags_finish(HcaQp *qp, HcaCompletion *completion);

#endif
