/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cx4_work.h"

#define WORK (1U << CX4_LOG_WORK)
#define SEGMENT_SIZE 16
#define MAX_WQE 1024

Cx4Ring cx4_cq_new(Cx4 *cx, unsigned log_entries)
{
    Cx4Ring cq = cx4_ring_new(cx, log_entries);

    cq.number = must(cx, CREATE_CQ, { RING_LOG_ENTRIES, log_entries },
                     { RING_UAR, cx->uar }, { CQ_EQ, cx->eq.number },
                     { CQ_RECORD, cx4_address(cx, cq.record) },
                     { PAGE_LIST, cx4_address(cx, cq.entries) });
    return cq;
}

Cx4Qp *cx4_queues_new(Cx4 *cx)
{
    Cx4Qp *qp = test_alloc(sizeof(*qp));

    qp->cx = cx;
    qp->cq = cx4_cq_new(cx, CX4_LOG_RING);
    qp->receives = vm_alloc(cx->card->vm, 4 * KiB, 4 * KiB);
    qp->requests = qp->receives + (size_t)WORK * SEGMENT_SIZE;
    qp->record = vm_alloc(cx->card->vm, 8, 8);
    return qp;
}

Cx4Qp *cx4_qp_new(Cx4 *cx, uint8_t type, const Field *more)
{
    Cx4Qp *qp = cx4_queues_new(cx);

    qp->requests = type == CX4_DCI ? qp->receives : qp->requests;
    fields_put(cx->input,
               FIELDS({ QP_TYPE, type }, { QP_PD, cx->pd },
                      { QP_LOG_RECV_ENTRIES, CX4_LOG_WORK },
                      { QP_LOG_SEND_ENTRIES, CX4_LOG_WORK },
                      { QP_UAR, cx->uar }, { QP_SEND_CQ, qp->cq.number },
                      { QP_RECV_CQ, qp->cq.number },
                      { QP_RECORD, cx4_address(cx, qp->record) },
                      { PAGE_LIST, cx4_address(cx, qp->receives) }));
    qp->number = cx4_must(cx, CX4_CREATE_QP, more);
    return qp;
}

void cx4_qp_connect(Cx4Qp *qp, uint32_t peer)
{
    const Field *fields = FIELDS(
        { NUMBER, qp->number }, { QP_MIGRATION, 3 }, { QP_PORT, 1 },
        { QP_MTU, 3 }, { QP_PEER, peer }, { QP_DLID, 1 }, { QP_TIMEOUT, 12 },
        { QP_RETRIES, 7 }, { QP_RIGHTS, 7 }, { QP_LOG_READS, 2 },
        { QP_LOG_ANSWERS, 2 }, { QP_QUEUE_KEY, CX4_QKEY },
        { QP_RNR_RETRIES, qp->waits_for_rnr ? 7 : 0 }, { QP_RNR_TIMER, 1 });

    cx4_must(qp->cx, CX4_RST2INIT_QP, fields);
    cx4_must(qp->cx, CX4_INIT2RTR_QP, fields);
    cx4_must(qp->cx, CX4_RTR2RTS_QP, fields);
}

Cx4Qp *cx4_loop_new(Cx4 *cx)
{
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS());

    cx4_qp_connect(qp, qp->number);
    return qp;
}

Cx4Qp *cx4_client_new(Cx4 *cx, bool privileged)
{
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS({ QP_PRIVILEGED, privileged }));

    qp->server = cx4_qp_new(cx, CX4_RC, FIELDS());
    cx4_qp_connect(qp, qp->server->number);
    cx4_qp_connect(qp->server, qp->number);
    return qp;
}

Cx4Qp *cx4_srq_new(Cx4 *cx)
{
    Cx4Qp *srq = cx4_queues_new(cx);

    srq->number = must(cx, CREATE_RMP, { QUEUE_STATE, 1 }, { WQ_PD, cx->pd },
                       { WQ_RECORD, cx4_address(cx, srq->record) },
                       { WQ_LOG_STRIDE, 5 }, { WQ_LOG_ENTRIES, CX4_LOG_WORK },
                       { PAGE_LIST, cx4_address(cx, srq->receives) });
    return srq;
}

uint32_t cx4_dct_new(Cx4 *cx, const Cx4Qp *srq)
{
    return must(cx, CREATE_DCT, { BODY(0x48, 24), srq->cq.number },
                { BODY(0x6c, 3), 7 }, { BODY(0xa8, 24), srq->number },
                { BODY(0xc8, 24), cx->pd }, { BODY(0x100, 64), CX4_DC_KEY },
                { BODY(0x145, 3), 3 }, { BODY(0x148, 8), 1 });
}

uint8_t *cx4_buffer(Cx4 *cx, size_t size)
{
    uint8_t *buffer = vm_alloc(cx->card->vm, size, 4 * KiB);

    for (size_t i = 0; i < size; i++) {
        buffer[i] = g_test_rand_int();
    }
    return buffer;
}

static uint8_t *block_at(const Cx4Qp *qp, uint32_t count)
{
    return qp->requests + (size_t)(count % WORK) * CX4_ENTRY;
}

uint8_t *cx4_enqueue(Cx4Qp *qp, uint8_t opcode, unsigned segments,
                     const Field *fields)
{
    uint8_t *first = block_at(qp, qp->request_count);
    uint8_t wqe[MAX_WQE] = { [3] = opcode, [11] = 8 };

    fields_put(wqe,
               FIELDS({ WQE_INDEX, qp->request_count }, { WQE_QPN, qp->number },
                      { WQE_SEGMENTS, segments }));
    fields_put(wqe, fields);
    for (size_t at = 0; at < (size_t)segments * SEGMENT_SIZE; at += CX4_ENTRY) {
        memcpy(block_at(qp, qp->request_count++), wqe + at, CX4_ENTRY);
    }
    qatomic_store_release(&qp->record[1],
                          cpu_to_be32(qp->request_count & UINT16_MAX));
    return first;
}

uint64_t cx4_doorbell_offset(const Cx4Qp *qp)
{
    return qp->cx->uar * 4 * KiB + 0x800;
}

void cx4_ring_doorbell(Cx4Qp *qp)
{
    cx4_write(qp->cx, cx4_doorbell_offset(qp) + 4, qp->number << 8);
}

static void count_receive(Cx4Qp *qp)
{
    qatomic_store_release(&qp->record[0], cpu_to_be32(++qp->receive_count));
}

void cx4_post_recv(Cx4Qp *qp, void *buffer, uint32_t length)
{
    fields_put(qp->receives,
               FIELDS(DATA(qp->receive_count % WORK, qp->cx, buffer, length)));
    count_receive(qp);
}

/* The list takes every third entry, so that the links matter. */
void cx4_post_shared(Cx4Qp *srq, void *buffer, uint32_t length)
{
    unsigned index = 3 * srq->receive_count % WORK;

    fields_put(srq->receives,
               FIELDS({ SEGMENT(2 * index, 16, 16), (index + 3) % WORK },
                      DATA(2 * index + 1, srq->cx, buffer, length)));
    count_receive(srq);
}

static const uint8_t *expect_kind(Cx4Qp *qp, unsigned least, unsigned most)
{
    const uint8_t *cqe = cx4_ring_next(qp->cx, &qp->cq);
    uint64_t kind = field_of(cqe, CQE_KIND);

    if (kind < least || kind > most) {
        g_error("a completion of kind %" PRIu64 ", with syndrome 0x%" PRIx64,
                kind, field_of(cqe, CQE_SYNDROME));
    }
    return cqe;
}

const uint8_t *cx4_expect_done(Cx4Qp *qp)
{
    const uint8_t *cqe = expect_kind(qp, 0, 0);

    assert_field(cqe, CQE_QPN, qp->number);
    return cqe;
}

const uint8_t *cx4_expect_received(Cx4Qp *qp, uint32_t length)
{
    const uint8_t *cqe = expect_kind(qp, 1, 4);

    assert_field(cqe, CQE_LENGTH, length);
    return cqe;
}

const uint8_t *cx4_expect_error(Cx4Qp *qp, uint8_t syndrome)
{
    const uint8_t *cqe = expect_kind(qp, 13, 14);

    assert_field(cqe, CQE_SYNDROME, syndrome);
    return cqe;
}
