/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs and shared receive queues. */
#ifndef HCA_QTEST_QP_H
#define HCA_QTEST_QP_H

#include "queues.h"
#include "region.h"

#define QP_LOG_ENTRIES 6
#define QP_QKEY 0x11223344
#define GSI_QKEY 0x80010000

typedef struct Srq {
    Card *card;
    struct hca_create_srq *input;
    Ring ring;
    struct hca_doorbell_record *record;
    uint32_t handle;
} Srq;

Srq *srq_prepare(Card *card, unsigned log_entries);
uint8_t srq_create(Srq *srq);
Srq *srq_new(Card *card, unsigned log_entries);

typedef struct Qp {
    Card *card;
    /* qp_create() adds the rings, the CQs and the SRQ that are set below. */
    struct hca_create_qp *input;
    Ring send_ring;
    Ring recv_ring;
    Cq *send_cq;
    Cq *recv_cq;
    Srq *srq;
    struct hca_doorbell_record *record;
    /* What qp_modify() sets. Timeouts are off, and PSNs are about to wrap. */
    struct hca_qp_attributes attributes;
    uint32_t handle;
    uint32_t qpn;
} Qp;

/*
 * With what its type needs, and a CQ for each ring. An XRC target still needs
 * input->xrcd.
 */
Qp *qp_prepare(Card *card, enum hca_qp_type type);
/* Between qp_prepare() and qp_create(). */
void qp_use_srq(Qp *qp, Srq *srq);
size_t qp_input_length(const struct hca_create_qp *input);
uint8_t qp_create(Qp *qp);
Qp *qp_new(Card *card, enum hca_qp_type type);

/* Sets the state, and those of qp->attributes that `mask` names. */
uint8_t qp_modify(Qp *qp, enum hca_qp_state state, uint32_t mask);
/* The same, without HCA_QP_ATTR_STATE. */
uint8_t qp_set(Qp *qp, uint32_t mask);
/* What the step up to INIT, RTR or RTS requires. */
uint32_t qp_required(const Qp *qp, enum hca_qp_state state);
/* Takes the steps from its present state up to INIT, RTR or RTS. */
void qp_advance(Qp *qp, enum hca_qp_state state);
/* To RESET, with the driver's counts too. */
void qp_reset(Qp *qp);
struct hca_qp_attributes qp_query(Qp *qp);
#define assert_qp_state(qp, name) \
    g_assert_cmpuint(qp_query(qp).state, ==, HCA_QP_##name)

/* Puts the peer's address and number into qp->attributes. */
void qp_aim(Qp *qp, const Qp *peer);
/* Aims each at the other, and takes both to RTS. */
void qp_connect(Qp *a, Qp *b);
/* A UD, SMI or GSI QP in RTS. */
Qp *qp_new_datagram(Card *card, enum hca_qp_type type);
uint8_t qp_multicast(Qp *qp, uint16_t opcode, const uint8_t *gid);

#define PAIR_REGION_SIZE (64 * KiB)

/* Two QPs, each with a region that allows everything. */
typedef struct Pair {
    Qp *a;
    Qp *b;
    Region *at_a;
    Region *at_b;
} Pair;

/* In RESET, on two cards or on the same one. */
Pair pair_between(Card *a, Card *b, enum hca_qp_type type);
/* In RESET, at the ends of a cable. */
Pair pair_unconnected(enum hca_qp_type type);
/* In RTS, at the ends of a cable. */
Pair pair_new(enum hca_qp_type type);
/* Resets both QPs, drops their completions, and connects them again. */
void pair_reconnect(Pair *pair);

#endif
