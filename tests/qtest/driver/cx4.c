/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cx4.h"
#include "port.h"
#include "qemu/bitops.h"

#define INLINE 16
#define MAILBOX_DATA 512
#define MAILBOXES ((CX4_MESSAGE - INLINE) / MAILBOX_DATA)
#define TOKEN 0x5a
#define SPARE_PAGES 1024
#define PAGES_AT_ONCE 128
/* All but commands, pages, page faults and the port's changes. */
#define QUEUE_EVENTS (0x1fffffffULL & ~0x1e00)

void fields_put(void *bytes, const Field *fields)
{
    for (; fields->width; fields++) {
        for (unsigned i = 0; i < fields->width; i++) {
            unsigned bit = fields->bit + fields->width - 1 - i;
            uint8_t *byte = (uint8_t *)bytes + bit / 8;

            *byte = deposit32(*byte, 7 - (int)(bit % 8), 1, fields->value >> i);
        }
    }
}

uint64_t field_of(const void *bytes, unsigned bit, unsigned width)
{
    uint64_t value = 0;

    for (unsigned at = bit; at < bit + width; at++) {
        value =
            value << 1 | (((const uint8_t *)bytes)[at / 8] >> (7 - at % 8) & 1);
    }
    return value;
}

uint32_t cx4_read(Cx4 *cx, unsigned offset)
{
    return bswap32(reg_read(cx->card, offset));
}

void cx4_write(Cx4 *cx, uint64_t offset, uint32_t value)
{
    reg_write(cx->card, offset, bswap32(value));
    vm_reload_if_asked(cx->card->vm);
}

uint64_t cx4_address(Cx4 *cx, const void *pointer)
{
    return vm_address(cx->card->vm, pointer);
}

void cx4_start_queue(Cx4 *cx)
{
    card_set_bus_master(cx->card, true);
    cx4_write(cx, 0x10, 0);
    cx4_write(cx, 0x14, cx4_address(cx, cx->slot));
}

static Cx4 *attach(Card *card)
{
    Cx4 *cx = test_alloc(sizeof(*cx));

    cx->card = card;
    cx->slot = vm_alloc(card->vm, 4 * KiB, 4 * KiB);
    cx->inputs = vm_alloc(card->vm, MAILBOXES * KiB, KiB);
    cx->outputs = vm_alloc(card->vm, MAILBOXES * KiB, KiB);
    if (!card->control.addr) {
        card->control = qpci_iomap(card->pci, 0, NULL);
    }
    return cx;
}

Cx4 *cx4_on(Card *card)
{
    Cx4 *cx = attach(card);

    cx4_start_queue(cx);
    return cx;
}

Cx4 *cx4_in(Vm *vm)
{
    QPCIDevice *pci = qpci_device_find(vm->bus, QPCI_DEVFN(VM_SLOT_ALONE, 0));

    test_defer(g_free, pci);
    return attach(card_of(vm, VM_SLOT_ALONE, pci));
}

Cx4 *cx4_probe(const char *properties)
{
    Cx4 *cx = cx4_in(
        vm_start_with(test_format("-device hca-cx4,id=hca%d,addr=%d,%s",
                                  VM_SLOT_ALONE, VM_SLOT_ALONE, properties)));

    cx4_start_queue(cx);
    return cx;
}

static void chain(Cx4 *cx, uint8_t *mailboxes, const uint8_t *message)
{
    for (size_t i = 0; i < MAILBOXES; i++) {
        uint8_t *mailbox = mailboxes + i * KiB;

        memcpy(mailbox, message + INLINE + i * MAILBOX_DATA, MAILBOX_DATA);
        stq_be_p(mailbox + 0x230, cx4_address(cx, mailbox + KiB));
        stl_be_p(mailbox + 0x238, i);
        mailbox[0x23d] = TOKEN;
    }
}

void cx4_prepare(Cx4 *cx, uint16_t opcode, const Field *fields,
                 uint32_t input_length, uint32_t output_length)
{
    uint8_t *slot = memset(cx->slot, 0, CX4_ENTRY);

    stw_be_p(cx->input, opcode);
    stw_be_p(cx->input + 2, cx->uid);
    fields_put(cx->input, fields);
    memset(cx->output, 0, sizeof(cx->output));
    chain(cx, cx->inputs, cx->input);
    chain(cx, cx->outputs, cx->output);
    slot[0] = 7;
    stl_be_p(slot + 0x04, input_length);
    stq_be_p(slot + 0x08, cx4_address(cx, cx->inputs));
    memcpy(slot + 0x10, cx->input, INLINE);
    stq_be_p(slot + 0x30, cx4_address(cx, cx->outputs));
    stl_be_p(slot + 0x38, output_length);
    slot[0x3c] = TOKEN;
    slot[0x3f] = 1;
    memset(cx->input, 0, sizeof(cx->input));
}

uint8_t cx4_execute(Cx4 *cx)
{
    cx4_write(cx, 0x18, 1);
    WAIT_UNTIL(!(qatomic_load_acquire(&cx->slot[0x3f]) & 1));
    memcpy(cx->output, cx->slot + 0x20, INLINE);
    for (size_t i = 0; i < MAILBOXES; i++) {
        memcpy(cx->output + INLINE + i * MAILBOX_DATA, cx->outputs + i * KiB,
               MAILBOX_DATA);
    }
    return cx->output[0];
}

uint8_t cx4_call(Cx4 *cx, uint16_t opcode, const Field *fields)
{
    cx4_prepare(cx, opcode, fields, CX4_MESSAGE, CX4_MESSAGE);
    return cx4_execute(cx);
}

uint32_t cx4_must(Cx4 *cx, uint16_t opcode, const Field *fields)
{
    if (cx4_call(cx, opcode, fields)) {
        g_error("command 0x%x: status 0x%x, syndrome %u", opcode, cx->output[0],
                ldl_be_p(cx->output + 4));
    }
    return field_of(cx->output, NUMBER);
}

void cx4_give_pages(Cx4 *cx, uint32_t count)
{
    for (uint32_t part; (part = MIN(count, PAGES_AT_ONCE)); count -= part) {
        for (size_t i = 0; i < part; i++) {
            stq_be_p(cx->input + INLINE + 8 * i, vm_spare_page(cx->card->vm));
        }
        must(cx, MANAGE_PAGES, { MODIFIER, 1 }, { PAGE_COUNT, part });
    }
}

void cx4_init(Cx4 *cx)
{
    must(cx, ENABLE_HCA);
    for (unsigned phase = 1; phase <= 2; phase++) {
        must(cx, QUERY_PAGES, { MODIFIER, phase });
        cx4_give_pages(cx, field_of(cx->output, PAGE_COUNT));
    }
    if (cx->memory_faults) {
        must(cx, SET_HCA_CAP, { MODIFIER, 2 << 1 }, { BODY(0x600, 1), 1 });
    }
    must(cx, INIT_HCA);
}

Cx4Ring cx4_ring_new(Cx4 *cx, unsigned log_entries)
{
    Cx4Ring ring = {
        .entries = vm_alloc(cx->card->vm, 4 * KiB, 4 * KiB),
        .log_entries = log_entries,
        .record = vm_alloc(cx->card->vm, 8, 8),
    };

    /* No entry seems to be written yet. */
    memset(ring.entries, 1, 4 * KiB);
    return ring;
}

Cx4Ring cx4_eq_new(Cx4 *cx, uint64_t events)
{
    Cx4Ring eq = cx4_ring_new(cx, CX4_LOG_RING);

    eq.number = must(cx, CREATE_EQ, { RING_LOG_ENTRIES, CX4_LOG_RING },
                     { RING_UAR, cx->uar }, { EQ_EVENTS, events },
                     { PAGE_LIST, cx4_address(cx, eq.entries) });
    return eq;
}

uint32_t cx4_physical_key_new(Cx4 *cx, uint32_t pd)
{
    return must(cx, CREATE_MKEY, { KEY_RIGHTS(IN_COMMAND), 0xf },
                { KEY_QPN(IN_COMMAND), 0xffffff },
                { KEY_ENDLESS(IN_COMMAND), 1 }, { KEY_PD(IN_COMMAND), pd })
           << 8;
}

Cx4 *cx4_run(Cx4 *cx)
{
    cx4_init(cx);
    cx4_give_pages(cx, SPARE_PAGES);
    cx->uar = must(cx, ALLOC_UAR);
    cx->pd = must(cx, ALLOC_PD);
    cx->eq = cx4_eq_new(cx, QUEUE_EVENTS);
    cx->key = cx4_physical_key_new(cx, cx->pd);
    return cx;
}

static Mad ask_agent(Cx4 *cx, Mad mad)
{
    memcpy(cx->input + INLINE, &mad, sizeof(mad));
    must(cx, MAD_IFC, { MODIFIER, 1 }, { 0x58, 8, 1 });
    memcpy(&mad, cx->output + INLINE, sizeof(mad));
    g_assert_cmphex(mad.status, ==, 0);
    return mad;
}

Cx4 *cx4_activate(Cx4 *cx)
{
    Mad get = mad_new(MAD_CLASS_SMP, MAD_GET, SMP_PORT_INFO, 1);

    WAIT_UNTIL((ask_agent(cx, get).data[PORT_INFO_STATE] & 0xf) == PORT_INIT);
    for (unsigned state = PORT_ARMED; state <= PORT_ACTIVE; state++) {
        Mad info = ask_agent(cx, get);

        info.method = MAD_SET;
        stw_be_p(&info.data[PORT_INFO_LID], 1);
        stw_be_p(&info.data[PORT_INFO_SM_LID], 1);
        info.data[PORT_INFO_MTU_AND_SM_SL] = 5 << 4;
        info.data[PORT_INFO_STATE] = state;
        info.data[PORT_INFO_PHYSICAL_STATE] = 0;
        ask_agent(cx, info);
    }
    return cx;
}

Cx4 *cx4_new_with(const char *properties)
{
    return cx4_activate(cx4_run(
        cx4_probe(test_format("guid=0x52c4000000000000%s", properties))));
}

Cx4 *cx4_new(void)
{
    return cx4_new_with("");
}

static uint8_t *entry_of(const Cx4Ring *ring)
{
    return ring->entries +
           (size_t)(ring->count % (1U << ring->log_entries)) * CX4_ENTRY;
}

bool cx4_ring_has_entry(Cx4 *cx, const Cx4Ring *ring)
{
    uint8_t *owner = entry_of(ring) + CX4_ENTRY - 1;

    vm_settle(cx->card->vm);
    return (qatomic_load_acquire(owner) & 1) ==
           (ring->count >> ring->log_entries & 1);
}

const uint8_t *cx4_ring_next(Cx4 *cx, Cx4Ring *ring)
{
    uint8_t *copy = test_alloc(CX4_ENTRY);

    WAIT_UNTIL(cx4_ring_has_entry(cx, ring));
    memcpy(copy, entry_of(ring), CX4_ENTRY);
    stl_be_p(ring->record, ++ring->count);
    return copy;
}

void cx4_expect_event(Cx4 *cx, uint8_t type, uint32_t queue)
{
    const uint8_t *event = cx4_ring_next(cx, &cx->eq);

    assert_field(event, EQE_TYPE, type);
    assert_field(event, EQE_QUEUE, queue);
}
