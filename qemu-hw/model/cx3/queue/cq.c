/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for completion queues. */
#include "model/common/cq.h"
#include "model/cx3/memory/icm.h"
#include "model/cx3/queue/cqe.h"
#include "model/cx3/queue/ring.h"

#define STATUS_OVERRUN 9
#define WITHOUT_OUTPUT 1

enum {
    TIMESTAMPS = CX3_BITS(0x00, 19, 1),
    COLLAPSED = CX3_BITS(0x00, 18, 1),
    IGNORE_OVERRUN = CX3_BITS(0x00, 17, 1),
    DOORBELL_PAGE = CX3_NUMBER(0x0c),
    PERIOD = CX3_HALF(0x10),
    MAX_COUNT = CX3_HALF(0x12),
    EQ = CX3_BYTE(0x17),
    RECORD = 0x38,
};

enum {
    RESIZE,
    MODERATE,
};

static bool init_ring(HcaRing *ring, HcaCx3Command *command)
{
    return hca_cx3_entry_ring_init(
        ring, command, &hca_host_model(command->base.host)->cq_limits);
}

static void sw2hw_cq(HcaCx3Command *command)
{
    const uint8_t *context = command->input;
    HcaHost *host = command->base.host;
    HcaCq cq = {
        .flags =
            (cx3_get(context, TIMESTAMPS) ? HCA_CQ_FLAG_TIMESTAMPS : 0) |
            (cx3_get(context, IGNORE_OVERRUN) ? HCA_CQ_FLAG_IGNORE_OVERRUN : 0),
        .record = hca_get64(context + RECORD),
        .moderation_count = (uint16_t)cx3_get(context, MAX_COUNT),
        .moderation_us = (uint16_t)cx3_get(context, PERIOD),
        .eq = hca_command_eq(&command->base, cx3_get(context, EQ)),
        .page = hca_doorbell_page_claim(&command->base,
                                        cx3_get(context, DOORBELL_PAGE)),
    };

    if (hca_cx3_valid(command, !cx3_get(context, COLLAPSED)) &&
        hca_cx3_check_entry(command, CX3_CQ_TABLE, command->modifier) &&
        hca_cx3_claim_number(command, HCA_KIND_CQ, command->modifier) &&
        init_ring(&cq.ring, command)) {
        hca_cx3_valid(command, hca_cx3_ring_clear(host, &cq.ring, 0));
        hca_cq_create(&command->base, &cq);
    }
    hca_doorbell_page_drop_unused(host, cq.page);
}

static void describe(const HcaCq *cq, uint8_t *context)
{
    const HcaHost *host = hca_host_of(&cq->object);

    cx3_put(context, CX3_QUEUE_STATUS, cq->failed ? STATUS_OVERRUN : 0);
    cx3_put(context, TIMESTAMPS, !!(cq->flags & HCA_CQ_FLAG_TIMESTAMPS));
    cx3_put(context, IGNORE_OVERRUN,
            !!(cq->flags & HCA_CQ_FLAG_IGNORE_OVERRUN));
    cx3_put(context, CX3_QUEUE_LOG_ENTRIES, cq->ring.log_entries);
    cx3_put(context, DOORBELL_PAGE,
            (uint32_t)(cq->page - host->doorbells.pages));
    cx3_put(context, PERIOD, cq->moderation_us);
    cx3_put(context, MAX_COUNT, cq->moderation_count);
    cx3_put(context, EQ, cq->eq->number);
    cx3_put(context, CX3_QUEUE_CONSUMER, cq->consumer);
    cx3_put(context, CX3_QUEUE_PRODUCER, cq->producer);
    hca_put64(context + RECORD, cq->record);
}

static void hw2sw_cq(HcaCx3Command *command)
{
    HcaCq *cq = hca_cq(hca_cx3_object_to_destroy(command, HCA_KIND_CQ));

    if (cq && hca_command_unused(&command->base, cq->object.users)) {
        HcaDoorbellPage *page = cq->page;

        describe(cq, command->output);
        hca_cq_destroy(&cq->object);
        hca_doorbell_page_drop_unused(command->base.host, page);
    }
}

static void query_cq(HcaCx3Command *command)
{
    const HcaCq *cq = hca_cq(hca_cx3_command_object(command, HCA_KIND_CQ));

    if (cq) {
        describe(cq, command->output);
    }
}

static void resize_cq(HcaCx3Command *command, HcaCq *cq)
{
    HcaHost *host = command->base.host;
    HcaRing ring = { 0 };
    HcaRing old = cq->ring;

    old.pages = g_memdup2(cq->ring.pages, hca_ring_size(&cq->ring));
    if (init_ring(&ring, command) &&
        hca_command_check(&command->base,
                          !cq->failed && hca_cq_read_consumer(cq),
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        hca_cx3_valid(command,
                      hca_cq_unconsumed(cq) < MIN(hca_ring_entries(&ring),
                                                  hca_ring_entries(&old))) &&
        hca_cx3_valid(command,
                      hca_cx3_ring_clear(host, &ring, cq->producer + 1)) &&
        hca_ring_replace(&cq->ring, &ring, &command->base, &cq->object)) {
        hca_cq_count_resize_mark(cq, hca_cx3_write_resize_mark(cq, &old));
    }
    hca_ring_fini(&old);
    hca_ring_fini(&ring);
}

static void modify_cq(HcaCx3Command *command)
{
    HcaCq *cq = hca_cq(hca_cx3_command_object(command, HCA_KIND_CQ));

    if (cq && command->variant == RESIZE) {
        resize_cq(command, cq);
    } else if (cq && hca_cx3_valid(command, command->variant == MODERATE)) {
        hca_cq_moderate(cq, (uint16_t)cx3_get(command->input, MAX_COUNT),
                        (uint16_t)cx3_get(command->input, PERIOD));
    }
}

const HcaCx3CommandType hca_cx3_cq_commands[] = {
    { CX3_RUNS(SW2HW_CQ, sw2hw_cq), .input = CX3_QUEUE_CONTEXT,
      .names_owner = true },
    { CX3_RUNS(HW2SW_CQ, hw2sw_cq), .destroys = true,
      .output = CX3_QUEUE_CONTEXT,
      .variants_without_output = 1 << WITHOUT_OUTPUT },
    { CX3_RUNS(QUERY_CQ, query_cq), .output = CX3_QUEUE_CONTEXT },
    { CX3_RUNS(MODIFY_CQ, modify_cq), .input = CX3_QUEUE_CONTEXT },
    { 0 },
};
