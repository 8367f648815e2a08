/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The receiving side of a QP. */
#ifndef HCA_CORE_RESPONDER_H
#define HCA_CORE_RESPONDER_H

#include "core/function.h"

/* A request with a response of its own, kept in case it is repeated. */
typedef struct HcaAnswer {
    HcaOperation operation;
    uint32_t psn;
    uint32_t packets; /* 0 in an unused slot */
    uint32_t start;   /* the packet that this run of responses began with */
    uint32_t next;    /* the packet to send; `packets` when there is none */
    bool sent_once;
    uint32_t msn;
    uint32_t xrc_srq;
    uint32_t rkey;
    uint32_t length;
    uint64_t address;
    uint64_t original; /* of an atomic */
} HcaAnswer;

typedef struct HcaResponder {
    /* The message that is arriving */
    bool in_message;
    HcaOperation operation;
    uint32_t received;
    uint32_t xrc_srq;
    uint32_t rkey;
    uint32_t length;
    uint64_t address;

    /* The receive that it fills, allocated on first use */
    HcaRecvWork *recv;
    uint32_t recv_srq; /* the handle of the SRQ that it came from, or 0 */
    bool holds_recv;
    uint8_t forced_status; /* an HcaWorkStatus that a fault gave it, or 0 */

    HcaAnswer *answers; /* HCA_MAX_READS, allocated on first use */
    uint32_t answer_count;
    uint32_t msn;
    bool ack_due;
    bool ack_repeats; /* it is due only for duplicates, up to repeated_psn */
    uint32_t repeated_psn;
    uint8_t nak_due; /* a syndrome, or 0 */
    bool nak_sent;   /* so packets out of sequence are dropped in silence */
} HcaResponder;

/* What becomes of a request. */
typedef enum HcaVerdict {
    HCA_ACCEPTED,
    HCA_NOT_READY,
    HCA_AWAITS_PAGE,
    HCA_INVALID_REQUEST,
    HCA_ACCESS_DENIED,
    HCA_BAD_INVALIDATION,
    HCA_RECV_TOO_SHORT,
    HCA_RECV_PROTECTED,
    HCA_RECV_MALFORMED,
    HCA_RECV_QUEUE_BROKEN,
} HcaVerdict;

/* The host memory that a responder can come to hold. */
#define HCA_RESPONDER_SIZE \
    (sizeof(HcaRecvWork) + HCA_MAX_READS * sizeof(HcaAnswer))

void hca_responder_reset(HcaQp *qp);
/* A request for a connected QP. */
void hca_responder_receive(HcaQp *qp, const HcaPacket *packet);
/* Acts on a verdict other than HCA_ACCEPTED, as the QP's transport demands. */
void hca_responder_refuse(HcaQp *qp, HcaVerdict verdict);
/* The PD of remote accesses; NULL if an XRC request names no SRQ of its own. */
HcaObject *hca_responder_pd(HcaQp *qp, uint32_t xrc_srq);

#endif
