/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The responder of a connected QP: the message that arrives, and what it owes.
 */
#ifndef HCA_TRANSPORT_IB_RESPONDER_H
#define HCA_TRANSPORT_IB_RESPONDER_H

#include "fault/error_log.h"
#include "function/function.h"
#include "queue/recv_queue.h"

/* A read, atomic or flush, kept in case the requester sends it again. */
typedef struct HcaResponderResource {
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
} HcaResponderResource;

typedef struct HcaResponder {
    /* The message that is arriving */
    bool in_message;
    HcaOperation operation;
    uint32_t received;
    uint32_t xrc_srq;
    uint32_t rkey;
    uint32_t length;
    uint64_t address;

    HcaResponderResource *answers; /* HCA_MAX_READS, allocated on first use */
    /* Likewise: what each of those found, if it is an atomic above 8 bytes. */
    uint8_t (*large_originals)[HCA_MAX_ATOMIC];
    uint32_t answer_count;
    uint32_t msn;
    bool ack_due;
    bool ack_repeats; /* it is due only for duplicates, up to repeated_psn */
    uint32_t repeated_psn;
    uint8_t nak_due; /* a syndrome, or 0 */
    bool nak_sent;   /* so packets out of sequence are dropped in silence */
} HcaResponder;

/* Says why a request is invalid. On UC it is only what a lost packet leaves. */
#define HCA_INVALID(qp, ...)                                                \
    (hca_qp_is_reliable(qp) ? hca_blame((qp)->object.function, __VA_ARGS__) \
                            : (void)0,                                      \
     HCA_INVALID_REQUEST)

void hca_responder_reset(HcaQp *qp);
/* A request for a connected QP. */
void hca_responder_receive(HcaQp *qp, const HcaPacket *packet);
/* Acts on a verdict other than HCA_ACCEPTED, as the QP's transport demands. */
void hca_responder_refuse(HcaQp *qp, HcaVerdict verdict);
/* Whether the QP's access flags have these HCA_MAY_ bits. */
HcaVerdict hca_responder_check_rights(HcaQp *qp, unsigned rights);
/* The PD of remote accesses; NULL if an XRC request names no SRQ of its own. */
HcaObject *hca_responder_pd(HcaQp *qp, uint32_t xrc_srq);

/* Adds what the message's last packet says to the completion. */
void hca_ib_receive_complete(HcaQp *qp, const HcaPacket *packet,
                             HcaCompletion *completion);

#endif
