/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cx4_devx.h"

#define PAGE ((size_t)4096)
#define SHARED_CONTEXT 0xffff
#define RECORD_SIZE 8

Cx4 *cx4_process_new(Cx4 *driver, uint32_t rights)
{
    Cx4 *cx = memcpy(test_alloc(sizeof(*cx)), driver, sizeof(*cx));

    cx->uid = SHARED_CONTEXT;
    cx->eq = cx4_eq_new(cx, 0);
    cx->uid = must(driver, CREATE_UCTX, { UCTX_RIGHTS, rights });
    cx->uar = must(cx, ALLOC_UAR);
    cx->pd = must(cx, ALLOC_PD);
    cx->key = cx4_physical_key_new(driver, cx->pd);
    return cx;
}

uint32_t cx4_umem_new(Cx4 *cx, const void *start, size_t length,
                      unsigned access)
{
    uint64_t address = cx4_address(cx, start);
    size_t count = DIV_ROUND_UP(address % PAGE + length, PAGE);

    for (size_t i = 0; i < count; i++) {
        fields_put(cx->input, FIELDS({ UMEM_PAGE(i),
                                       (address / PAGE + i) * PAGE | access }));
    }
    return must(cx, CREATE_UMEM, { UMEM_PAGE_COUNT, count },
                { UMEM_FIRST_BYTE, address % PAGE });
}

void cx4_describe_cq(Cx4 *cx, const Cx4Ring *cq)
{
    uint32_t entries = cx4_umem_new(cx, cq->entries, PAGE, UMEM_WRITABLE);
    uint32_t record = cx4_umem_new(cx, cq->record, RECORD_SIZE, UMEM_READ_ONLY);

    fields_put(cx->input,
               FIELDS({ RING_LOG_ENTRIES, cq->log_entries },
                      { RING_UAR, cx->uar }, { CQ_EQ, cx->eq.number },
                      { CQ_IN_UMEM, 1 }, { CQ_UMEM, entries },
                      { CQ_RECORD_IN_UMEM, 1 }, { CQ_RECORD_UMEM, record }));
}

void cx4_describe_qp(Cx4Qp *qp)
{
    Cx4 *cx = qp->cx;
    uint32_t rings = cx4_umem_new(cx, qp->receives, PAGE, UMEM_READ_ONLY);
    uint32_t record = cx4_umem_new(cx, qp->record, RECORD_SIZE, UMEM_READ_ONLY);

    fields_put(cx->input,
               FIELDS({ QP_PD, cx->pd }, { QP_LOG_RECV_ENTRIES, CX4_LOG_WORK },
                      { QP_LOG_SEND_ENTRIES, CX4_LOG_WORK },
                      { QP_UAR, cx->uar }, { QP_SEND_CQ, qp->cq.number },
                      { QP_RECV_CQ, qp->cq.number }, { QP_IN_UMEM, 1 },
                      { QP_UMEM, rings }, { QP_RECORD_IN_UMEM, 1 },
                      { QP_RECORD_UMEM, record }));
}

void cx4_describe_wq(Cx4Qp *queue, unsigned log_stride)
{
    Cx4 *cx = queue->cx;
    uint32_t ring = cx4_umem_new(cx, queue->receives, PAGE, UMEM_READ_ONLY);
    uint32_t record =
        cx4_umem_new(cx, queue->record, RECORD_SIZE, UMEM_READ_ONLY);

    fields_put(cx->input,
               FIELDS({ WQ_TYPE, 1 }, { WQ_PD, cx->pd }, { WQ_UAR, cx->uar },
                      { WQ_LOG_STRIDE, log_stride },
                      { WQ_LOG_ENTRIES, CX4_LOG_WORK }, { WQ_IN_UMEMS, 3 },
                      { WQ_UMEM, ring }, { WQ_RECORD_UMEM, record }));
}

Cx4Qp *cx4_devx_queues_new(Cx4 *cx)
{
    Cx4Qp *qp = cx4_queues_new(cx);

    must(cx, DESTROY_CQ, { NUMBER, qp->cq.number });
    cx4_describe_cq(cx, &qp->cq);
    qp->cq.number = must(cx, CREATE_CQ);
    return qp;
}

Cx4Qp *cx4_devx_loop_new(Cx4 *cx, const Field *more)
{
    Cx4Qp *qp = cx4_devx_queues_new(cx);

    cx4_describe_qp(qp);
    qp->number = cx4_must(cx, CX4_CREATE_QP, more);
    cx4_qp_connect(qp, qp->number);
    return qp;
}

void cx4_expect_logged(Cx4 *cx, const char *text)
{
    FILE *log = cx->card->vm->log;
    char line[512];

    clearerr(log);
    do {
        if (!fgets(line, sizeof(line), log)) {
            g_error("the log lacks \"%s\"", text);
        }
    } while (!strstr(line, text));
}
