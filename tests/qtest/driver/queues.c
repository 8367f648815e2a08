/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "queues.h"
#include "command.h"

Ring ring_new(Card *card, unsigned log_entries, unsigned log_stride)
{
    size_t pages =
        DIV_ROUND_UP((size_t)1 << (log_entries + log_stride), HCA_PAGE_SIZE);

    return (Ring){
        .shape = {
            .pages = pages,
            .log_page_size = HCA_LOG_PAGE_SIZE,
            .log_entries = log_entries,
            .log_stride = log_stride,
        },
        .memory = vm_alloc(card->vm, pages * HCA_PAGE_SIZE, HCA_PAGE_SIZE),
    };
}

static uint8_t *ring_page(const Ring *ring, size_t page)
{
    return ring->memory + (ring->shape.pages - 1 - page) * HCA_PAGE_SIZE;
}

void *ring_entry(const Ring *ring, uint32_t count)
{
    size_t offset = (size_t)(count % (1U << ring->shape.log_entries))
                    << ring->shape.log_stride;

    return ring_page(ring, offset / HCA_PAGE_SIZE) + offset % HCA_PAGE_SIZE;
}

void ring_list_pages(Card *card, const Ring *ring, __le64 *addresses)
{
    for (size_t i = 0; i < ring->shape.pages; i++) {
        addresses[i] = vm_address(card->vm, ring_page(ring, i));
    }
}

size_t ring_input_length(const struct hca_ring *shape, size_t size)
{
    return size + shape->pages * sizeof(__le64);
}

void *ring_input_new(Card *card, const Ring *ring, size_t size)
{
    void *input = test_alloc(ring_input_length(&ring->shape, size));

    ring_list_pages(card, ring, input + size);
    return memcpy(input, &ring->shape, sizeof(ring->shape));
}

struct hca_doorbell_record *record_new(Card *card, __le64 *address)
{
    struct hca_doorbell_record *record =
        vm_alloc(card->vm, sizeof(*record), sizeof(*record));

    *address = vm_address(card->vm, record);
    return record;
}

/* Whether the device has written the EQE or CQE of this count. */
static bool ring_has(const Ring *ring, uint32_t count)
{
    uint8_t *entry = ring_entry(ring, count);
    uint8_t phase = count >> ring->shape.log_entries & HCA_ENTRY_PHASE;

    return qatomic_load_acquire(&entry[(1 << ring->shape.log_stride) - 1]) ==
           (HCA_ENTRY_VALID | phase);
}

static bool ring_take(Ring *ring, void *entry)
{
    if (!ring_has(ring, ring->count)) {
        return false;
    }
    memcpy(entry, ring_entry(ring, ring->count++), 1 << ring->shape.log_stride);
    return true;
}

Eq *eq_prepare(Card *card, unsigned log_entries, uint32_t classes,
               unsigned vector)
{
    Eq *eq = test_alloc(sizeof(*eq));

    eq->card = card;
    eq->ring = ring_new(card, log_entries, ctz32(sizeof(struct hca_eqe)));
    eq->input = ring_input_new(card, &eq->ring, sizeof(*eq->input));
    eq->input->classes = classes;
    eq->input->vector = vector % card->caps.vectors;
    return eq;
}

uint8_t eq_create(Eq *eq)
{
    return command_create(
        eq->card, HCA_CMD_CREATE_EQ, eq->input,
        ring_input_length(&eq->ring.shape, sizeof(*eq->input)), &eq->number);
}

Eq *eq_new(Card *card, unsigned log_entries, uint32_t classes, unsigned vector)
{
    Eq *eq = eq_prepare(card, log_entries, classes, vector);

    assert_status(eq_create(eq), OK);
    return eq;
}

static void eq_ring_doorbell(Eq *eq, unsigned offset)
{
    reg_write(eq->card, offset,
              eq->number << HCA_EQ_DOORBELL_NUMBER_SHIFT |
                  (eq->ring.count & HCA_EQ_DOORBELL_COUNT_MASK));
}

bool eq_poll(Eq *eq, struct hca_eqe *event)
{
    if (!ring_take(&eq->ring, event)) {
        return false;
    }
    eq_ring_doorbell(eq, REG(eq_update));
    return true;
}

void eq_arm(Eq *eq)
{
    eq_ring_doorbell(eq, REG(eq_arm));
}

uint32_t eq_expect(Eq *eq, uint8_t type, uint32_t object)
{
    struct hca_eqe event;

    WAIT_UNTIL(eq_poll(eq, &event));
    g_assert_cmphex(event.type, ==, type);
    g_assert_cmphex(event.object, ==, object);
    return event.data;
}

void eq_drain(Eq *eq)
{
    struct hca_eqe event;

    while (eq_poll(eq, &event)) {
    }
}

void eq_expect_none(Eq *eq)
{
    struct hca_eqe event;

    vm_settle(eq->card->vm);
    if (eq_poll(eq, &event)) {
        g_error("unexpected event 0x%x for object 0x%x", event.type,
                event.object);
    }
}

void assert_only_port_changes(void *opaque)
{
    Eq *eq = opaque;
    struct hca_eqe event;

    while (ring_take(&eq->ring, &event)) {
        g_assert_cmphex(event.type, ==, HCA_EVENT_PORT_CHANGE);
    }
}

Cq *cq_prepare(Card *card, unsigned log_entries)
{
    Cq *cq = test_alloc(sizeof(*cq));

    cq->card = card;
    cq->ring = ring_new(card, log_entries, ctz32(sizeof(struct hca_cqe)));
    cq->input = ring_input_new(card, &cq->ring, sizeof(*cq->input));
    cq->input->doorbell_page = card->doorbell_page;
    cq->input->eq = card->completions->number;
    cq->record = record_new(card, &cq->input->record);
    return cq;
}

uint8_t cq_create(Cq *cq)
{
    return command_create(
        cq->card, HCA_CMD_CREATE_CQ, cq->input,
        ring_input_length(&cq->ring.shape, sizeof(*cq->input)), &cq->handle);
}

Cq *cq_new(Card *card, unsigned log_entries)
{
    Cq *cq = cq_prepare(card, log_entries);

    assert_status(cq_create(cq), OK);
    return cq;
}

bool cq_poll(Cq *cq, struct hca_cqe *cqe)
{
    if (!ring_take(&cq->ring, cqe)) {
        return false;
    }
    qatomic_store_release(&cq->record->consumer, cq->ring.count);
    return true;
}

void cq_await(Cq *cq, unsigned count)
{
    WAIT_UNTIL(ring_has(&cq->ring, cq->ring.count + count - 1));
}

struct hca_cqe cq_next(Cq *cq)
{
    struct hca_cqe cqe;

    WAIT_UNTIL(cq_poll(cq, &cqe));
    return cqe;
}

void cq_expect_none(Cq *cq)
{
    struct hca_cqe cqe;

    vm_settle(cq->card->vm);
    if (cq_poll(cq, &cqe)) {
        g_error("unexpected completion of opcode 0x%x with status 0x%x",
                cqe.opcode, cqe.status);
    }
}

void cq_arm(Cq *cq)
{
    doorbell_write(cq->card, cq->input->doorbell_page, DOORBELL(arm_cq),
                   cq->handle);
}

void cq_arm_solicited(Cq *cq)
{
    doorbell_write(cq->card, cq->input->doorbell_page,
                   DOORBELL(arm_cq_solicited), cq->handle);
}
