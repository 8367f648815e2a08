/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: on-demand paging, in both schemes of page faults. */
#include "driver/control.h"
#include "driver/cx4_work.h"
#include "driver/migration.h"
#include "driver/strict.h"

#define PAGE ((size_t)4096)
#define IOVA 0x40000000ULL
#define PAGE_FAULT 0x0c
#define READABLE 1
#define WRITABLE 3
#define OF_PAGES 1
#define OF_EQUAL_SEGMENTS 3

typedef struct Paged {
    Cx4 *cx;
    Cx4Ring faults;
    Cx4Qp *updater;
    Cx4Qp *qp;
    uint32_t key; /* of 8 pages at IOVA, all absent */
    uint8_t *memory;
} Paged;

typedef struct Fault {
    uint32_t key;
    uint64_t address;
    uint64_t length;
    uint64_t token;
} Fault;

static uint32_t key_new(Cx4 *cx, unsigned mode, uint64_t iova,
                        uint32_t capacity, unsigned log_size)
{
    return must(cx, CREATE_MKEY, { 0x60, 1, 1 },
                { KEY_UPDATABLE(IN_COMMAND), 1 },
                { KEY_RIGHTS(IN_COMMAND), 0xf }, { KEY_MODE(IN_COMMAND), mode },
                { KEY_QPN(IN_COMMAND), 0xffffff },
                { KEY_PD(IN_COMMAND), cx->pd }, { KEY_ENDLESS(IN_COMMAND), 1 },
                { KEY_IOVA(IN_COMMAND), iova },
                { KEY_CAPACITY(IN_COMMAND), capacity },
                { KEY_LOG_PAGE(IN_COMMAND), log_size })
           << 8;
}

static Cx4Qp *patient_new(Cx4 *cx, uint8_t type, uint32_t peer)
{
    Cx4Qp *qp = cx4_qp_new(cx, type, FIELDS());

    qp->waits_for_rnr = true;
    if (type == CX4_RC) {
        qp->server = cx4_qp_new(cx, CX4_RC, FIELDS());
        cx4_qp_connect(qp->server, qp->number);
    }
    cx4_qp_connect(qp, qp->server ? qp->server->number : peer);
    return qp;
}

static Paged paged_new(bool memory_faults)
{
    Paged p = { .cx = cx4_probe("guid=0x52c4000000000000") };

    p.cx->memory_faults = memory_faults;
    cx4_activate(cx4_run(p.cx));
    p.faults = cx4_eq_new(p.cx, 1 << PAGE_FAULT);
    p.updater = cx4_client_new(p.cx, true);
    p.qp = patient_new(p.cx, CX4_RC, 0);
    p.key = key_new(p.cx, OF_PAGES, IOVA, 4, 12);
    p.memory = cx4_buffer(p.cx, 8 * PAGE);
    return p;
}

/* Its four segments of entries are inline, from segment 8. */
#define ENTRIES(key, offset)                            \
    { WQE_IMMEDIATE, key }, { SEGMENT(1, 0, 8), 0xd0 }, \
        { SEGMENT(1, 32, 16), 4 },                      \
    {                                                   \
        SEGMENT(1, 48, 16), offset                      \
    }

/* The first two pages get these rights, and the others become absent. */
static void map_pages(Paged *p, unsigned first, unsigned second)
{
    uint64_t address = cx4_address(p->cx, p->memory);

    submit(p->updater, UMR, 12, ENTRIES(p->key, 0),
           { SEGMENT(8, 0, 64), first ? address | first : 0 },
           { SEGMENT(8, 64, 64), second ? (address + PAGE) | second : 0 });
    cx4_expect_done(p->updater);
}

static Fault next_fault(Paged *p)
{
    const uint8_t *event = cx4_ring_next(p->cx, &p->faults);

    assert_field(event, EQE_TYPE, PAGE_FAULT);
    g_assert_cmpuint(event[3], ==, p->cx->memory_faults ? 2 : 1);
    if (!p->cx->memory_faults) {
        return (Fault){ ldl_be_p(event + 36), ldq_be_p(event + 48),
                        ldl_be_p(event + 44), field_of(event, 0x1c8, 24) };
    }
    return (Fault){ ldl_be_p(event + 48), ldq_be_p(event + 52),
                    ldl_be_p(event + 44) + lduw_be_p(event + 34) * PAGE,
                    field_of(event, 0x130, 48) };
}

static Fault expect_fault(Paged *p, uint32_t key, uint64_t address,
                          uint64_t length)
{
    Fault fault = next_fault(p);

    g_assert_cmphex(fault.key, ==, key);
    g_assert_cmphex(fault.address, ==, address);
    g_assert_cmphex(fault.length, ==, length);
    return fault;
}

/* A requester that got an RNR NAK meanwhile then tries again. */
static void resume(Paged *p, Fault fault, bool failed)
{
    must(p->cx, PAGE_FAULT_RESUME, { 0x50, 48, fault.token },
         { 0x40, 1, failed });
    vm_step(p->cx->card->vm, MILLISECOND / 10);
}

static void pages_come_and_go(bool memory_faults)
{
    Paged p = paged_new(memory_faults);
    uint8_t *other = cx4_buffer(p.cx, 2 * PAGE);
    uint8_t first = p.memory[0];
    Fault fault;

    submit(p.qp, WRITE, 3, REMOTE(1, p.cx, other),
           DATA_AT(2, p.key, IOVA + 100, PAGE));
    fault = expect_fault(&p, p.key, IOVA, 2 * PAGE);
    g_assert_true(vm_reload(p.cx->card->vm));
    map_pages(&p, WRITABLE, READABLE);
    resume(&p, (Fault){ .token = fault.token + 1 }, true);
    g_assert_false(cx4_ring_has_entry(p.cx, &p.qp->cq));
    resume(&p, fault, false);
    cx4_expect_done(p.qp);
    g_assert_cmpmem(other, PAGE, p.memory + 100, PAGE);

    /* Nothing lands while the second page is read-only. */
    other[0] = ~first;
    submit(p.qp, WRITE, 3, REMOTE_AT(1, p.key, IOVA),
           DATA(2, p.cx, other, 2 * PAGE));
    fault = expect_fault(&p, p.key, IOVA + PAGE, PAGE);
    g_assert_cmpuint(p.memory[0], ==, first);
    map_pages(&p, WRITABLE, WRITABLE);
    resume(&p, fault, false);
    cx4_expect_done(p.qp);
    g_assert_cmpmem(p.memory, 2 * PAGE, other, 2 * PAGE);

    map_pages(&p, 0, 0);
    submit(p.qp, READ, 3, REMOTE_AT(1, p.key, IOVA), DATA(2, p.cx, other, 8));
    resume(&p, expect_fault(&p, p.key, IOVA, PAGE), true);
    cx4_expect_error(p.qp, CX4_REMOTE_ACCESS);
}

TEST(cx4_paging, transport_scheme)
{
    pages_come_and_go(false);
}

TEST(cx4_paging, memory_scheme)
{
    pages_come_and_go(true);
}

/* The driver may have forgotten a child already, so faults name the parent. */
TEST(cx4_paging, implicit_key)
{
    Paged p = paged_new(true);
    uint8_t *to = cx4_buffer(p.cx, 2 * PAGE);
    uint32_t parent;
    Fault fault;

    cx4_give_pages(p.cx, 80);
    parent = key_new(p.cx, OF_EQUAL_SEGMENTS, 0, 8192, 30);
    submit(p.qp, WRITE, 3, REMOTE(1, p.cx, to),
           DATA_AT(2, parent, IOVA, 2 * PAGE));
    fault = expect_fault(&p, parent, IOVA, 2 * PAGE);
    submit(p.updater, UMR, 12, ENTRIES(parent, 0), DATA_AT(9, p.key, IOVA, 0));
    cx4_expect_done(p.updater);
    map_pages(&p, READABLE, 0);
    g_assert_true(vm_reload(p.cx->card->vm));
    resume(&p, fault, false);
    fault = expect_fault(&p, parent, IOVA + PAGE, PAGE);
    map_pages(&p, READABLE, READABLE);
    resume(&p, fault, false);
    cx4_expect_done(p.qp);
    g_assert_cmpmem(to, 2 * PAGE, p.memory, 2 * PAGE);

    submit(p.updater, UMR, 12, ENTRIES(parent, 8190));
    cx4_expect_error(p.updater, CX4_KEY_OPERATION);
}

/* Each connection of a DC target waits by itself. */
TEST(cx4_paging, dc_target)
{
    Paged p = paged_new(false);
    uint32_t target = cx4_dct_new(p.cx, cx4_srq_new(p.cx));
    uint8_t *from = cx4_buffer(p.cx, 8);
    Cx4Qp *initiators[2];
    Fault faults[2];

    for (size_t i = 0; i < 2; i++) {
        initiators[i] = patient_new(p.cx, CX4_DCI, 0);
        submit(initiators[i], WRITE, 4, VECTOR(1, CX4_DC_KEY, target),
               REMOTE_AT(2, p.key, IOVA + i * PAGE), DATA(3, p.cx, from, 8));
        faults[i] = expect_fault(&p, p.key, IOVA + i * PAGE, PAGE);
    }
    map_pages(&p, WRITABLE, 0);
    resume(&p, faults[1], true);
    resume(&p, faults[0], false);
    /* A target's RNR timer is at its longest. */
    vm_step(p.cx->card->vm, 700 * MILLISECOND);
    cx4_expect_done(initiators[0]);
    cx4_expect_error(initiators[1], CX4_REMOTE_ACCESS);
    g_assert_cmpmem(p.memory, 8, from, 8);
}

/* Behind so many requests, strict mode lets the invalidation go at once. */
TEST(cx4_paging, strict_mode_places_late_bytes_before_their_page_goes)
{
    Paged p = paged_new(true);
    Cx4Qp *server = p.qp->server;
    uint8_t *from = cx4_buffer(p.cx, 200);
    Card *card = p.cx->card;

    map_pages(&p, WRITABLE, 0);
    vm_forgo_reloads();
    set_strict(card, true);
    cx4_post_recv(server, p.memory, 200);
    fields_put(server->receives, FIELDS(DATA_AT(0, p.key, IOVA, 200)));
    submit(p.qp, SEND, 2, DATA(1, p.cx, from, 200));
    STEP_UNTIL(card, !memcmp(p.memory + 192, from + 192, 8));
    g_assert_cmphex(p.memory[0], ==, POISON);
    for (int i = 0; i < 8; i++) {
        cx4_enqueue(p.updater, WQE_NOP, 1, FIELDS());
    }
    submit(p.updater, UMR, 12, ENTRIES(p.key, 0));
    vm_run_for(card->vm, MILLISECOND);
    assert_number(shown_row(card, "keys", NULL, NULL), "absent-pages", 8);
    g_assert_false(cx4_ring_has_entry(p.cx, &server->cq));
    g_assert_cmpmem(p.memory, 200, from, 200);
    assert_findings(card, 0);
}

TEST(cx4_paging, fails_without_an_eq)
{
    Paged p = paged_new(true);

    must(p.cx, DESTROY_EQ, { EQ_NUMBER, p.faults.number });
    submit(p.qp, WRITE, 3, REMOTE(1, p.cx, p.memory),
           DATA_AT(2, p.key, IOVA, 8));
    cx4_expect_error(p.qp, CX4_LOCAL_PROTECTION);
    assert_number(shown_row(p.cx->card, "keys", NULL, NULL), "absent-pages", 8);
}

/* Linux fills the holes of an implicit region with it. */
TEST(cx4_paging, null_key_is_no_region)
{
    Cx4 *cx = cx4_new();
    uint32_t key;

    must(cx, QUERY_SPECIAL_CONTEXTS);
    key = ldl_be_p(cx->output + 0x10);
    g_assert_cmphex(key, !=, 0);
    refused(cx, BAD_RESOURCE, QUERY_MKEY, { NUMBER, key >> 8 });
    expect_broken(cx->card, "live-handle");
}

/* Linux hands such a key to the next process, and does not reset its QP. */
TEST(cx4, process_cannot_update_an_implicit_region)
{
    Paged p = paged_new(false);
    uint32_t top = key_new(p.cx, OF_EQUAL_SEGMENTS, 0, 4, 30);
    Cx4Qp *qp = cx4_client_new(p.cx, false);

    submit(qp, UMR, 8, { WQE_IMMEDIATE, top }, { SEGMENT(1, 0, 1), 1 },
           { SEGMENT(1, 64, 64), 1 << 14 }, { KEY_QPN(IN_UMR), qp->number });
    cx4_expect_error(qp, 0x06);
}
