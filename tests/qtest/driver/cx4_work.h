/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The queues of hca-cx4, and their work. */
#ifndef HCA_QTEST_CX4_WORK_H
#define HCA_QTEST_CX4_WORK_H

#include "cx4.h"

#define CX4_QKEY 0x11223344
#define CX4_DC_KEY 0x0102030405060708

enum {
    CX4_RC = 0,
    CX4_UD = 2,
    CX4_DCI = 5,
};

enum {
    WQE_NOP = 0x00,
    WQE_WRITE = 0x08,
    WQE_SEND = 0x0a,
    WQE_SEND_IMMEDIATE = 0x0b,
    WQE_READ = 0x10,
    WQE_COMPARE_SWAP = 0x11,
    WQE_FETCH_ADD = 0x12,
    WQE_MASKED_COMPARE_SWAP = 0x14,
    WQE_MASKED_FETCH_ADD = 0x15,
    WQE_SET_PSV = 0x20,
    WQE_UMR = 0x25,
    WQE_TAGS = 0x28,
};

/* Syndromes of completions. */
enum {
    CX4_LOCAL_LENGTH = 0x01,
    CX4_LOCAL_OPERATION = 0x02,
    CX4_LOCAL_PROTECTION = 0x04,
    CX4_FLUSHED = 0x05,
    CX4_KEY_OPERATION = 0x06,
    CX4_REMOTE_INVALID = 0x12,
    CX4_REMOTE_ACCESS = 0x13,
    CX4_REMOTE_OPERATION = 0x14,
    CX4_RETRIES_EXCEEDED = 0x15,
    CX4_RNR_RETRIES_EXCEEDED = 0x16,
};

/* A QP, an SQ, an RQ or an SRQ. One CQ serves both of its rings. */
typedef struct Cx4Qp {
    Cx4 *cx;
    uint32_t number;
    struct Cx4Qp *server; /* of a client */
    bool waits_for_rnr;   /* once it is connected, without a limit */
    Cx4Ring cq;
    uint8_t *receives;
    uint8_t *requests;
    uint32_t *record;
    uint32_t receive_count;
    uint32_t request_count;
} Cx4Qp;

/* Sixteen of each, in the page that starts with the receives. */
#define CX4_LOG_WORK 4

Cx4Ring cx4_cq_new(Cx4 *cx, unsigned log_entries);
/* With its memory and its CQ, but unknown to the card. */
Cx4Qp *cx4_queues_new(Cx4 *cx);
/* In RESET. `more` prevails over the usual. */
Cx4Qp *cx4_qp_new(Cx4 *cx, uint8_t type, const Field *more);
/* From RESET to RTS, on the port's own LID. */
void cx4_qp_connect(Cx4Qp *qp, uint32_t peer);
/* An RC QP that is connected to itself. */
Cx4Qp *cx4_loop_new(Cx4 *cx);
/* Its peer is another QP, whose failure does not flush its requests. */
Cx4Qp *cx4_client_new(Cx4 *cx, bool privileged);
Cx4Qp *cx4_srq_new(Cx4 *cx);
uint32_t cx4_dct_new(Cx4 *cx, const Cx4Qp *srq);

/* Random bytes. */
uint8_t *cx4_buffer(Cx4 *cx, size_t size);

/* clang-format off */
#define DATA_AT(n, key, address, length) \
    { SEGMENT(n, 0, 32), length }, { SEGMENT(n, 32, 32), key }, \
    { SEGMENT(n, 64, 64), address }
#define DATA(n, cx, pointer, length) \
    DATA_AT(n, (cx)->key, cx4_address(cx, pointer), length)
#define REMOTE_AT(n, key, address) \
    { SEGMENT(n, 0, 64), address }, { SEGMENT(n, 64, 32), key }
#define REMOTE(n, cx, pointer) REMOTE_AT(n, (cx)->key, cx4_address(cx, pointer))
/* A short address vector, to LID 1. A Q_Key is the top half of its key. */
#define VECTOR(n, key, qpn) \
    { SEGMENT(n, 0, 64), key }, { SEGMENT(n, 72, 24), qpn }, \
    { SEGMENT(n, 112, 16), 1 }
/* clang-format on */

/* Puts a signalled request into the ring, and returns its first block. */
uint8_t *cx4_enqueue(Cx4Qp *qp, uint8_t opcode, unsigned segments,
                     const Field *fields);
uint64_t cx4_doorbell_offset(const Cx4Qp *qp);
void cx4_ring_doorbell(Cx4Qp *qp);
#define submit(qp, opcode, segments, ...)                          \
    (cx4_enqueue(qp, WQE_##opcode, segments, FIELDS(__VA_ARGS__)), \
     cx4_ring_doorbell(qp))
void cx4_post_recv(Cx4Qp *qp, void *buffer, uint32_t length);
void cx4_post_shared(Cx4Qp *srq, void *buffer, uint32_t length);

const uint8_t *cx4_expect_done(Cx4Qp *qp);
const uint8_t *cx4_expect_received(Cx4Qp *qp, uint32_t length);
const uint8_t *cx4_expect_error(Cx4Qp *qp, uint8_t syndrome);

#endif
