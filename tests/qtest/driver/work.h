/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Posting work requests, and expecting their completions. */
#ifndef HCA_QTEST_WORK_H
#define HCA_QTEST_WORK_H

#include "qp.h"

#include <hca/raw_packet.h>

#include <hca/integrity.h>
#include <hca/tag_matching.h>

#define GRH_SIZE 40
#define MOST_SGES 31

/* The list ends with the last entry that has a key. */
typedef struct Scatter {
    struct hca_sge sge[MOST_SGES];
} Scatter;

/* A send request. Its opcode and the QP's type select the segments. */
typedef struct Request {
    uint8_t opcode;
    uint8_t flags; /* HCA_WQE_SIGNALED and HCA_WQE_INLINE are added */
    bool unsignaled;
    uint32_t immediate; /* as the WQE and the CQE have it */
    uint32_t invalidate_key;
    uint32_t xrc_srq;
    struct hca_wqe_datagram datagram;
    struct hca_wqe_frame frame;
    struct hca_wqe_remote remote;
    struct hca_wqe_atomic atomic;
    struct hca_wqe_flush flush;
    struct hca_wqe_register registration;
    struct hca_wqe_bind bind;
    struct hca_wqe_integrity integrity;
    struct hca_wqe_tag tag;
    const void *header; /* LSO: of the length that its segment gives */
    const void *inline_data;
    uint16_t inline_length;
    struct hca_sge sge[MOST_SGES];
} Request;

/* Fills the next entry, which the device does not see before qp_submit(). */
struct hca_wqe_control *qp_write_request(Qp *qp, const Request *request);
/* Publishes the entries, and rings the doorbell unless it may be skipped. */
void qp_submit(Qp *qp);
void qp_post(Qp *qp, const Request *request);
/* post(qp, WRITE, .sge = { sge(from, 0, 10) }, .remote = remote(to, 0)) */
#define post(qp, name, ...) \
    qp_post(qp, &(Request){ .opcode = HCA_WQE_##name, __VA_ARGS__ })

/* A receive's tag is RECV_TAG(its count). */
#define RECV_TAG(count) (0x7a000000 + (count))
struct hca_recv_wqe *ring_post_recv(Ring *ring,
                                    struct hca_doorbell_record *record,
                                    const Scatter *scatter);
/* post_recv(qp, sge(to, 0, 10), sge(to, 20, 10)) */
#define post_recv(qp, ...)                         \
    ring_post_recv(&(qp)->recv_ring, (qp)->record, \
                   &(Scatter){ { __VA_ARGS__ } })
#define post_srq_recv(srq, ...) \
    ring_post_recv(&(srq)->ring, (srq)->record, &(Scatter){ { __VA_ARGS__ } })

/* The datagram segment that reaches `peer`, without a GRH. */
struct hca_wqe_datagram datagram_to(const Qp *peer);

/* The next completion on `cq` must be the QP's, and have this status. */
struct hca_cqe expect_completion(Qp *qp, Cq *cq, uint8_t status);
struct hca_cqe expect_success(Qp *qp, Cq *cq, uint8_t opcode);
struct hca_cqe expect_received(Qp *qp, uint32_t length);
#define expect_done(qp, name) expect_success(qp, (qp)->send_cq, HCA_WQE_##name)
#define expect_send_error(qp, status) \
    expect_completion(qp, (qp)->send_cq, HCA_CQE_##status)
#define expect_recv_error(qp, status) \
    expect_completion(qp, (qp)->recv_cq, HCA_CQE_##status)

/* Sends `length` new bytes from a to b, and checks both ends. */
void pair_exchange(Pair *pair, uint32_t length);

#endif
