/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for shared receive queues, whose entries form a linked list. */
#include "model/cx3/queue/srq.h"

#include "function/snapshot.h"
#include "model/common/connectx/wqe.h"
#include "model/cx3/memory/icm.h"
#include "model/cx3/queue/ring.h"

#define CONTEXT_SIZE 0x30
#define WITHOUT_OUTPUT 1
#define LOG_SEGMENT 4
#define NEXT_ENTRY CX3_HALF(2) /* in the segment that starts an entry */

enum {
    FAILED = CX3_BITS(0x00, 28, 1),
    LOG_ENTRIES = CX3_BITS(0x00, 24, 4),
    NUMBER = CX3_NUMBER(0x00),
    LOG_SEGMENTS = CX3_BITS(0x04, 24, 3),
    XRCD = CX3_HALF(0x06),
    OFFSET_IN_BLOCKS = CX3_BITS(0x08, 26, 6),
    CQ = CX3_NUMBER(0x08), /* only XRC has one */
    PAGES = 0x10,
    PD = CX3_NUMBER(0x18),
    LIMIT = CX3_HALF(0x1c),
    CONSUMER = CX3_HALF(0x22),
    RECORD = 0x28,
};

typedef struct Srq {
    HcaHostSrq base;
    uint16_t head;
} Srq;

static const HcaRingLimits limits = { LOG_SEGMENT + 1, HCA_LOG_MAX_RECV_WQE,
                                      CX3_LOG_MAX_WQES };

HcaFetch hca_cx3_take_shared_recv(HcaSrq *core, HcaRecvWork *work)
{
    Srq *srq = (Srq *)core;
    HcaWorkQueue *queue = &srq->base.queue;
    uint8_t link[HCA_WQE_SEGMENT];
    HcaFetch fetch =
        hca_host_srq_refresh_for_limit(&srq->base)
            ? hca_connectx_fetch_recv(hca_host_of(&core->object), queue,
                                      srq->head, link, sizeof(link), work)
            : HCA_FETCH_BROKEN;

    if (fetch == HCA_FETCH_OK) {
        srq->head = (uint16_t)(cx3_get(link, NEXT_ENTRY) %
                               hca_ring_entries(&queue->ring));
    }
    return fetch;
}

static void sw2hw_srq(HcaCx3Command *command)
{
    const uint8_t *context = command->input;
    HcaCx3Placement placement = {
        context + PAGES, cx3_get(context, OFFSET_IN_BLOCKS) * CX3_BLOCK, 0
    };
    HcaObject *pd = hca_cx3_domain(command, HCA_KIND_PD, cx3_get(context, PD));
    HcaObject *xrcd = NULL;
    Srq *srq = g_new0(Srq, 1);
    HcaWorkQueue *queue = &srq->base.queue;

    if (cx3_get(context, CQ)) {
        xrcd = hca_cx3_domain(command, HCA_KIND_XRCD, cx3_get(context, XRCD));
        srq->base.core.cq =
            hca_command_find(&command->base, HCA_KIND_CQ, cx3_get(context, CQ));
    }
    srq->base.core.pd = pd;
    srq->base.core.xrcd = xrcd;
    srq->base.core.limit = cx3_get(context, LIMIT);
    queue->producer_address = hca_get64(context + RECORD);
    queue->ring.log_entries = (uint8_t)cx3_get(context, LOG_ENTRIES);
    queue->ring.log_stride =
        (uint8_t)(cx3_get(context, LOG_SEGMENTS) + LOG_SEGMENT);
    hca_cx3_check_entry(command, CX3_SRQ_TABLE, command->modifier);
    hca_cx3_claim_number(command, HCA_KIND_SRQ, command->modifier);
    hca_cx3_ring_init(&queue->ring, command, &placement, &limits);
    hca_host_srq_add(&command->base, &srq->base, sizeof(*srq));
    hca_cx3_drop_domain(pd);
    hca_cx3_drop_domain(xrcd);
}

static void describe(const HcaHostSrq *srq, uint8_t *context)
{
    cx3_put(context, FAILED, srq->core.failed);
    cx3_put(context, LOG_ENTRIES, srq->queue.ring.log_entries);
    cx3_put(context, NUMBER, srq->core.object.handle);
    cx3_put(context, LOG_SEGMENTS, srq->queue.ring.log_stride - LOG_SEGMENT);
    cx3_put(context, CQ, srq->core.cq ? srq->core.cq->handle : 0);
    cx3_put(context, PD, srq->core.pd->handle);
    cx3_put(context, LIMIT, srq->core.limit);
    cx3_put(context, CONSUMER, srq->queue.consumer);
    hca_put64(context + RECORD, srq->queue.producer_address);
}

static void hw2sw_srq(HcaCx3Command *command)
{
    HcaHostSrq *srq =
        hca_host_srq(hca_cx3_object_to_destroy(command, HCA_KIND_SRQ));

    if (srq && hca_command_unused(&command->base, srq->core.object.users)) {
        HcaObject *pd = srq->core.pd;
        HcaObject *xrcd = srq->core.xrcd;

        describe(srq, command->output);
        hca_host_srq_destroy(&srq->core.object);
        hca_cx3_drop_domain(pd);
        hca_cx3_drop_domain(xrcd);
    }
}

static void query_srq(HcaCx3Command *command)
{
    HcaObject *srq = hca_cx3_command_object(command, HCA_KIND_SRQ);

    if (srq) {
        describe(hca_host_srq(srq), command->output);
    }
}

static void arm_srq(HcaCx3Command *command)
{
    HcaObject *srq = hca_cx3_command_object(command, HCA_KIND_SRQ);

    if (srq) {
        hca_host_srq_arm(&command->base, hca_host_srq(srq),
                         (uint32_t)command->parameter);
    }
}

const HcaCx3CommandType hca_cx3_srq_commands[] = {
    { CX3_RUNS(SW2HW_SRQ, sw2hw_srq), .input = CONTEXT_SIZE,
      .names_owner = true },
    { CX3_RUNS(HW2SW_SRQ, hw2sw_srq), .destroys = true, .output = CONTEXT_SIZE,
      .variants_without_output = 1 << WITHOUT_OUTPUT },
    { CX3_RUNS(QUERY_SRQ, query_srq), .output = CONTEXT_SIZE },
    { CX3_RUNS(ARM_SRQ, arm_srq) },
    { 0 },
};

static bool add_loaded(HcaLoader *loader, void *owner)
{
    HcaHostSrq *srq = owner;

    return hca_work_queue_is_valid(&srq->queue, &limits) &&
           hca_host_srq_add_loaded(loader, srq, sizeof(Srq));
}

static const HcaStateField srq_fields[] = {
    HCA_INCLUDE(Srq, base, hca_host_srq_fields),
    HCA_NUMBER("head", Srq, head),
    HCA_POST_LOAD(add_loaded),
    { 0 },
};

static void save_srqs(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_SRQ, srq_fields);
}

static bool load_srq(HcaLoader *loader, void *owner)
{
    return hca_host_srq_load(loader, sizeof(Srq), srq_fields);
}

const HcaStateField hca_cx3_srqs_fields[] = {
    HCA_COMPUTED_LIST("srqs", HCA_MAX_SAVED_OBJECTS, save_srqs, load_srq),
    { 0 },
};
