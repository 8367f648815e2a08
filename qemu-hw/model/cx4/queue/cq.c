/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for completion queues. */
#include "model/cx4/queue/cqe.h"
#include "model/cx4/queue/ring.h"
#include "model/cx4/shared/owner.h"

#define COMPLETIONS 1ULL /* among the types of events that an EQ selects */

enum {
    CHANGES = CX4_FIELD(0x060, 32),
    STATUS = CX4_FIELD(0x080, 4),
    ENTRY_SIZE = CX4_FIELD(0x088, 3),
    COLLAPSED = CX4_FIELD(0x08b, 1),
    IGNORE_OVERRUN = CX4_FIELD(0x08e, 1),
    COMPRESSED = CX4_FIELD(0x091, 1),
    MINI_FORM = CX4_FIELD(0x092, 2),
    COMPRESSION_LAYOUT = CX4_FIELD(0x09e, 2),
    FURTHER_MINI_FORM = CX4_FIELD(0x0dc, 2),

    LOG_ENTRIES = CX4_FIELD(0x0e3, 5),
    DOORBELL_PAGE = CX4_FIELD(0x0e8, 24),
    PERIOD_MODE = CX4_FIELD(0x08f, 2),
    PERIOD = CX4_FIELD(0x104, 12),
    MAX_COUNT = CX4_FIELD(0x110, 16),
    EQ = CX4_FIELD(0x120, 32),
    LOG_PAGE_SIZE = CX4_FIELD(0x143, 5),
    PRODUCER = CX4_FIELD(0x1e8, 24),
    RECORD = CX4_FIELD(0x240, 64),
};

enum {
    CHANGE_PERIOD = 1 << 0,
    CHANGE_COUNT = 1 << 1,
    CHANGE_PERIOD_MODE = 1 << 4,
};

#define RESIZE 1
#define PADDED_TO_128 2
#define STATUS_OVERRUN 9

static const HcaCx4BufferLayout layout = {
    .log_page_size = LOG_PAGE_SIZE,
    .page_offset = CX4_FIELD(0x0d4, 6),
    .record = RECORD,
    .in_umem = CX4_FIELD(0x2e0, 1),
    .umem = CX4_FIELD(0x2c0, 32),
    .umem_offset = CX4_FIELD(0x280, 64),
    .record_in_umem = CX4_FIELD(0x086, 1),
    .record_umem = CX4_FIELD(0x0a0, 32),
};

bool hca_cx4_complete(HcaObject *object, const HcaCompletion *completion)
{
    return hca_cq_complete(hca_cq(object), completion,
                           hca_cx4_write_completion);
}

static bool init_ring(HcaRing *ring, HcaCommand *command, HcaCx4Buffer *buffer)
{
    const HcaRingLimits *limits = &hca_host_model(command->host)->cq_limits;
    const uint8_t *input = command->input;
    unsigned size = cx4_get(input, ENTRY_SIZE);

    buffer->written = true;
    return hca_cx4_ring_init(
        ring, command, buffer, 0, cx4_get(input, LOG_ENTRIES),
        limits->min_log_stride + (size == PADDED_TO_128 ? 1 : size), limits);
}

static uint8_t decode_compression(HcaCommand *command)
{
    const uint8_t *input = command->input;
    unsigned form = cx4_get(input, MINI_FORM) + 1;

    if (!cx4_get(input, COMPRESSED)) {
        return 0;
    }
    hca_cx4_supported(command, !cx4_get(input, COMPRESSION_LAYOUT),
                      "cqe_compression_layout");
    hca_cx4_supported(
        command,
        (form <= CX4_MINI_SUM || form == CX4_MINI_SUM_AND_COUNTER) &&
            !cx4_get(input, FURTHER_MINI_FORM),
        "mini_cqe_res_format");
    return (uint8_t)form;
}

static void create_cq(HcaCommand *command)
{
    const uint8_t *input = command->input;
    HcaCx4Buffer buffer = hca_cx4_decode_buffer(command, &layout);
    HcaCq cq = {
        .flags =
            cx4_get(input, IGNORE_OVERRUN) ? HCA_CQ_FLAG_IGNORE_OVERRUN : 0,
        .record = buffer.record,
        .moderation_count = (uint16_t)cx4_get(input, MAX_COUNT),
        .moderation_us = (uint16_t)cx4_get(input, PERIOD),
    };

    hca_cx4_supported(command, !cx4_get(input, COLLAPSED), "cc");
    cq.compression = decode_compression(command);
    cq.page = hca_command_doorbell_page(command, cx4_get(input, DOORBELL_PAGE));
    cq.eq = hca_command_eq(command, cx4_get(input, EQ));
    /* Completions of a process must not crowd out the driver's own events. */
    hca_cx4_driver_only(command, cq.eq && cq.eq->selection & ~COMPLETIONS,
                        "c_eqn");
    if (init_ring(&cq.ring, command, &buffer)) {
        hca_cx4_set_owner_by_handle(command, HCA_KIND_CQ,
                                    hca_cq_create(command, &cq), buffer.umems);
    }
}

static HcaCq *find_cq(HcaCommand *command)
{
    return hca_cq(
        hca_command_find(command, HCA_KIND_CQ, hca_cx4_number(command)));
}

static void destroy_cq(HcaCommand *command)
{
    HcaObject *cq =
        hca_command_find(command, HCA_KIND_CQ, hca_cx4_number(command));

    if (hca_cx4_release_owner(command, cq)) {
        hca_cq_destroy(cq);
    }
}

static void query_cq(HcaCommand *command)
{
    const HcaCq *cq = find_cq(command);
    uint8_t *output = command->output;

    if (cq) {
        cx4_put(output, STATUS, cq->failed ? STATUS_OVERRUN : 0);
        cx4_put(output, ENTRY_SIZE, hca_ring_stride(&cq->ring) > CX4_BLOCK);
        cx4_put(output, IGNORE_OVERRUN,
                !!(cq->flags & HCA_CQ_FLAG_IGNORE_OVERRUN));
        cx4_put(output, COMPRESSED, !!cq->compression);
        cx4_put(output, LOG_ENTRIES, cq->ring.log_entries);
        cx4_put(output, PERIOD, cq->moderation_us);
        cx4_put(output, MAX_COUNT, cq->moderation_count);
        cx4_put(output, EQ, cq->eq->number);
        cx4_put(output, LOG_PAGE_SIZE,
                cq->ring.log_page_size - HCA_LOG_PAGE_SIZE);
        cx4_put(output, PRODUCER, cq->producer);
        cx4_put(output, DOORBELL_PAGE,
                (uint32_t)(cq->page - command->host->doorbells.pages));
        /* A process is not to learn where its memory lies. */
        cx4_put64(output, RECORD, command->user ? 0 : cq->record);
    }
}

static void resize_cq(HcaCommand *command, HcaCq *cq)
{
    HcaCx4Buffer buffer = hca_cx4_decode_rings(command, &layout);
    HcaRing ring = { 0 };
    HcaRing old = cq->ring;

    old.pages = g_memdup2(cq->ring.pages, hca_ring_size(&cq->ring));
    if (init_ring(&ring, command, &buffer) &&
        hca_command_check(command, !cq->failed && hca_cq_read_consumer(cq),
                          HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        hca_cx4_in_range(command,
                         hca_cq_unconsumed(cq) < hca_ring_entries(&ring) &&
                             hca_cq_unconsumed(cq) < hca_ring_entries(&old),
                         "log_cq_size") &&
        hca_ring_replace(&cq->ring, &ring, command, &cq->object)) {
        hca_cq_count_resize_mark(cq, hca_cx4_write_resize_mark(cq, &old));
        hca_cx4_release_references(&cq->object);
        cq->object.user_memories[CX4_UMEM_OF_RINGS] =
            buffer.umems[CX4_UMEM_OF_RINGS];
        hca_cx4_hold_references(&cq->object);
    }
    hca_ring_fini(&old);
    hca_ring_fini(&ring);
}

static void moderate_cq(HcaCommand *command, HcaCq *cq)
{
    const uint8_t *input = command->input;
    uint32_t changes = cx4_get(input, CHANGES);

    if (hca_cx4_supported(
            command,
            !(changes & ~(CHANGE_PERIOD | CHANGE_COUNT | CHANGE_PERIOD_MODE)),
            "modify_field_select") &&
        hca_cx4_supported(command,
                          !(changes & CHANGE_PERIOD_MODE) ||
                              !cx4_get(input, PERIOD_MODE),
                          "cq_period_mode")) {
        hca_cq_moderate(
            cq,
            changes & CHANGE_COUNT ? (uint16_t)cx4_get(input, MAX_COUNT)
                                   : cq->moderation_count,
            changes & CHANGE_PERIOD ? (uint16_t)cx4_get(input, PERIOD)
                                    : cq->moderation_us);
    }
}

static void modify_cq(HcaCommand *command)
{
    unsigned action = cx4_get(command->input, CX4_MODIFIER);
    HcaCq *cq = find_cq(command);

    if (cq && hca_cx4_in_range(command, action <= RESIZE, "op_mod")) {
        (action == RESIZE ? resize_cq : moderate_cq)(command, cq);
    }
}

const HcaCx4Command hca_cx4_cq_commands[] = {
    { CX4_USER_RUNS(CREATE_CQ, create_cq), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DESTROY_CQ, destroy_cq), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(QUERY_CQ, query_cq), CX4_TAKES_NUMBER,
      .output = CX4_PAGE_LIST },
    { CX4_USER_RUNS(MODIFY_CQ, modify_cq), .input = CX4_PAGE_LIST },
    { 0 },
};
