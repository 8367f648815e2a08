/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: its work requests. */
#include "driver/control.h"
#include "driver/cx4_work.h"
#include "driver/migration.h"
#include "driver/virtual.h"
#include "qemu/bitops.h"

#define LONG 5000
#define PAGE ((size_t)4096)
#define IOVA 0x7000000

TEST(cx4, send_write_and_read)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint8_t *from = cx4_buffer(cx, LONG);

    /* Five blocks a round, so that requests come to wrap in their middle. */
    for (int round = 0; round < 8; round++) {
        uint8_t *to = cx4_buffer(cx, (size_t)3 * LONG);

        cx4_post_recv(qp, to, LONG);
        submit(qp, SEND_IMMEDIATE, 5, { WQE_IMMEDIATE, 0xfeed },
               DATA(1, cx, from, 1), DATA(2, cx, from + 1, 2),
               DATA(3, cx, from + 3, 7), DATA(4, cx, from + 10, LONG - 10));
        assert_field(cx4_expect_received(qp, LONG), CQE_IMMEDIATE, 0xfeed);
        assert_field(cx4_expect_done(qp), CQE_COUNTER, 5 * round);
        submit(qp, WRITE, 5, REMOTE(1, cx, to + LONG), DATA(2, cx, to, 7),
               DATA(3, cx, to + 7, 7), DATA(4, cx, to + 14, LONG - 14));
        cx4_expect_done(qp);
        submit(qp, READ, 3, REMOTE(1, cx, to + LONG),
               DATA(2, cx, to + (size_t)2 * LONG, LONG));
        cx4_expect_done(qp);
        g_assert_cmpmem(to + (size_t)2 * LONG, LONG, from, LONG);
    }
}

/* UCX resets a failed DCI, and leaves the old count in its doorbell record. */
TEST(cx4, reset_qp_waits_for_a_doorbell)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);

    for (int round = 0; round < 2; round++) {
        submit(qp, WRITE, 2, REMOTE(1, cx, cx4_buffer(cx, 8)));
        assert_field(cx4_expect_done(qp), CQE_COUNTER, 0);
        must(cx, 2RST_QP, { NUMBER, qp->number });
        qp->request_count = 0;
        cx4_qp_connect(qp, qp->number);
        vm_step(cx->card->vm, MILLISECOND);
        g_assert_false(cx4_ring_has_entry(cx, &qp->cq));
    }
}

TEST(cx4, inline_data)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint8_t *to = cx4_buffer(cx, 8);

    submit(qp, WRITE, 3, REMOTE(1, cx, to), { SEGMENT(2, 0, 32), 1U << 31 | 8 },
           { SEGMENT(2, 32, 64), 0x0102030405060708 });
    cx4_expect_done(qp);
    g_assert_cmphex(ldq_be_p(to), ==, 0x0102030405060708);
}

TEST(cx4, datagrams_and_groups)
{
    const uint64_t qkey = (uint64_t)CX4_QKEY << 32, group = 0xff12ULL << 48;
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_qp_new(cx, CX4_UD, FIELDS());
    uint8_t *from = cx4_buffer(cx, LONG), *to = cx4_buffer(cx, LONG);
    Field number = { NUMBER, qp->number };

    cx4_qp_connect(qp, 0);
    submit(qp, SEND, 3, VECTOR(1, qkey, qp->number), DATA(2, cx, from, LONG));
    cx4_expect_error(qp, 0x01);
    must(cx, SQERR2RTS_QP, number, { QP_QUEUE_KEY, CX4_QKEY });
    must(cx, ATTACH_TO_MCG, number, { BODY(0, 64), group });
    cx4_post_recv(qp, to, LONG);
    cx4_post_recv(qp, to, LONG);
    for (int attached = 1; attached >= 0; attached--) {
        submit(qp, SEND, 5, VECTOR(1, qkey, 0xffffff), { SEGMENT(1, 64, 1), 1 },
               { SEGMENT(1, 112, 16), 0xc001 }, { SEGMENT(2, 97, 1), 1 },
               { SEGMENT(3, 0, 64), group }, DATA(4, cx, from, 100));
        vm_settle(cx->card->vm);
        for (int left = 1 + attached; left; left--) {
            g_assert_cmpuint(field_of(cx4_ring_next(cx, &qp->cq), CQE_KIND), <=,
                             2);
        }
        g_assert_false(cx4_ring_has_entry(cx, &qp->cq));
        must(cx, DETACH_FROM_MCG, number, { BODY(0, 64), group });
    }
    g_assert_cmpmem(to + 40, 100, from, 100);
}

TEST(cx4, atomics)
{
    static const struct {
        uint8_t opcode, size;
        uint64_t before, operands[4], after;
    } cases[] = {
        { WQE_FETCH_ADD, 8, 0xff, { 1 }, 0x100 },
        { WQE_COMPARE_SWAP, 8, 5, { 7, 5 }, 7 },
        { WQE_COMPARE_SWAP, 8, 5, { 7, 6 }, 5 },
        /* The second operand marks the top bit of each field. */
        { WQE_MASKED_FETCH_ADD, 8, 0x01ff, { 0x0101, 0x80 }, 0x0200 },
        { WQE_MASKED_FETCH_ADD, 4, 0x77ffffffff, { 2 }, 0x7700000001 },
        /* What to swap and to compare, and their masks. */
        { WQE_MASKED_COMPARE_SWAP,
          8,
          0x1234,
          { 0xabcd, 0x9934, 0xf00, 0xff },
          0x1b34 },
        { WQE_MASKED_COMPARE_SWAP,
          8,
          0x1234,
          { 0xabcd, 0x1235, 0xf00, 0xff },
          0x1234 },
        { WQE_MASKED_COMPARE_SWAP,
          4,
          0x7700000001,
          { 9, 1, UINT32_MAX, UINT32_MAX },
          0x7700000009 },
    };
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_client_new(cx, false);
    uint8_t *word = cx4_buffer(cx, 16), *result = word + 8;

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const uint64_t *operands = cases[i].operands;
        unsigned size = cases[i].size, bits = 8 * size;
        unsigned last =
            cases[i].opcode == WQE_MASKED_COMPARE_SWAP && size == 8 ? 4 : 3;
        bool masked = cases[i].opcode >= WQE_MASKED_COMPARE_SWAP;

        stq_le_p(word, cases[i].before);
        cx4_enqueue(qp, cases[i].opcode, last + 1,
                    FIELDS({ WQE_MODIFIER, masked ? 8 + size / 8 : 0 },
                           REMOTE(1, cx, word),
                           { SEGMENT(2, 0, bits), operands[0] },
                           { SEGMENT(2, bits, bits), operands[1] },
                           { SEGMENT(2, 2 * bits, bits), operands[2] },
                           { SEGMENT(2, 3 * bits, bits), operands[3] },
                           DATA(last, cx, result, size)));
        cx4_ring_doorbell(qp);
        cx4_expect_done(qp);
        g_assert_cmphex(ldq_le_p(word), ==, cases[i].after);
        g_assert_cmphex(size == 8 ? ldq_le_p(result)
                                  : (uint32_t)ldl_be_p(result),
                        ==, extract64(cases[i].before, 0, bits));
    }
    submit(qp, FETCH_ADD, 4, REMOTE(1, cx, word + 4), DATA(3, cx, result, 8));
    cx4_expect_error(qp, CX4_REMOTE_INVALID);
}

TEST(cx4, malformed_requests)
{
    static const Field flaws[] = {
        { SEGMENT(0, 24, 8), 0x7f }, /* no such opcode */
        { WQE_INDEX, 1 },
        { WQE_QPN, 1 },
        { WQE_MODIFIER, 1 },
        { WQE_SEGMENTS, 0 },
        { WQE_SEGMENTS, 1 },
        { WQE_SEGMENTS, 63 },
        { SEGMENT(2, 0, 32), UINT32_MAX }, /* inline, and far too long */
    };
    Cx4 *cx = cx4_new();
    uint8_t *buffer = cx4_buffer(cx, 8);

    for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
        Cx4Qp *qp = cx4_loop_new(cx);

        submit(qp, WRITE, 3, REMOTE(1, cx, buffer), DATA(2, cx, buffer, 8),
               flaws[i]);
        cx4_expect_error(qp, CX4_LOCAL_OPERATION);
        expect_broken(cx->card, "wqe-layout");
    }
}

TEST(cx4, misused_doorbells)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint64_t other = must(cx, ALLOC_UAR) * PAGE;

    /* A thread that still polls the new QP would need no doorbell. */
    vm_settle(cx->card->vm);
    cx4_enqueue(qp, WQE_NOP, 1, FIELDS());
    cx4_write(cx, other + 0x804, qp->number << 8);
    expect_broken(cx->card, "doorbell-owner");
    cx4_write(cx, other + PAGE + 0x804, qp->number << 8);
    expect_broken(cx->card, "doorbell-access");
    g_assert_false(cx4_ring_has_entry(cx, &qp->cq));
    stl_be_p(&qp->record[1], 1000);
    cx4_ring_doorbell(qp);
    expect_broken(cx->card, "ring-producer");
    cx4_expect_event(cx, 0x05, qp->number);
}

/* Linux finds out by a NOP whose copy asks for a completion, and it alone. */
TEST(cx4, blue_flame_copy_is_used)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);

    vm_settle(cx->card->vm);
    for (size_t sent = CX4_ENTRY; sent; sent -= CX4_ENTRY / 2) {
        uint8_t *block = cx4_enqueue(
            qp, WQE_NOP, 1,
            FIELDS({ SEGMENT(0, 92, 2), sent < CX4_ENTRY ? 2 : 0 }));

        for (size_t at = 0; at < sent; at += 8) {
            qtest_writeq(cx->card->vm->qts,
                         cx->card->control.addr + cx4_doorbell_offset(qp) + at,
                         ldq_le_p(block + at) | (at == 8 ? 8 << 24 : 0));
        }
        vm_settle(cx->card->vm);
        /* One that is cut short is taken from the ring, in the end. */
        g_assert_cmpint(cx4_ring_has_entry(cx, &qp->cq), ==, sent == CX4_ENTRY);
        vm_step(cx->card->vm, MILLISECOND);
        cx4_expect_done(qp);
    }
}

enum {
    UMR_WHOLE_MAPPING =
        1 << 0 | 1 << 1 | 1 << 6 | 1 << 13 | 0xf << 18 | 1 << 29,
    UMR_FREE = 1 << 29,
    KEY_OF_PAGES = 1,
    KEY_OF_KEYS = 2,
};

static uint32_t free_key(Cx4 *cx, unsigned mode)
{
    return must(cx, CREATE_MKEY, { KEY_FREE(IN_COMMAND), 1 },
                { KEY_UPDATABLE(IN_COMMAND), 1 },
                { KEY_MODE(IN_COMMAND), mode },
                { KEY_QPN(IN_COMMAND), 0xffffff },
                { KEY_PD(IN_COMMAND), cx->pd }, { KEY_CAPACITY(IN_COMMAND), 4 })
           << 8;
}

/* Its list is inline, from segment 8. The key's byte becomes 0x55. */
#define MAPPING(key, length)                                                  \
    { WQE_IMMEDIATE, key }, { SEGMENT(1, 0, 8), 0xa0 },                       \
        { SEGMENT(1, 32, 16), 4 }, { SEGMENT(1, 64, 64), UMR_WHOLE_MAPPING }, \
        { KEY_RIGHTS(IN_UMR), 0xf }, { KEY_QPN(IN_UMR), 0xffffff },           \
        { KEY_BYTE(IN_UMR), 0x55 }, { KEY_IOVA(IN_UMR), IOVA },               \
        { KEY_LENGTH(IN_UMR), length }, { KEY_LOG_PAGE(IN_UMR), 12 }

TEST(cx4, umr_registers_and_invalidates)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_client_new(cx, true);
    uint8_t *from = cx4_buffer(cx, 2 * PAGE), *to = cx4_buffer(cx, 2 * PAGE);
    uint32_t key = free_key(cx, KEY_OF_PAGES);

    submit(qp, UMR, 12, MAPPING(key, 2 * PAGE),
           { SEGMENT(8, 0, 64), cx4_address(cx, to + PAGE) | 3 },
           { SEGMENT(8, 64, 64), cx4_address(cx, to) | 3 });
    cx4_expect_done(qp);
    must(cx, QUERY_MKEY, { NUMBER, key >> 8 });
    assert_field(cx->output, KEY_LENGTH(IN_COMMAND), 2 * PAGE);
    g_assert_true(vm_reload(cx->card->vm));
    submit(qp, WRITE, 3, REMOTE_AT(1, key | 0x55, IOVA),
           DATA(2, cx, from, 2 * PAGE));
    cx4_expect_done(qp);
    g_assert_cmpmem(to, PAGE, from + PAGE, PAGE);
    g_assert_cmpmem(to + PAGE, PAGE, from, PAGE);

    submit(qp, UMR, 8, { WQE_IMMEDIATE, key | 0x55 },
           { SEGMENT(1, 64, 64), UMR_FREE }, { KEY_FREE(IN_UMR), 1 });
    cx4_expect_done(qp);
    submit(qp, WRITE, 3, REMOTE_AT(1, key | 0x55, IOVA), DATA(2, cx, from, 8));
    cx4_expect_error(qp, CX4_REMOTE_ACCESS);
}

TEST(cx4, umr_is_checked)
{
    Cx4 *cx = cx4_new();
    uint64_t page = cx4_address(cx, cx4_buffer(cx, PAGE));
    Cx4Qp *qp = cx4_loop_new(cx);

    /* Only the kernel may name addresses on the bus. */
    submit(qp, UMR, 12, MAPPING(free_key(cx, KEY_OF_PAGES), PAGE),
           { SEGMENT(8, 0, 64), page });
    cx4_expect_error(qp, CX4_KEY_OPERATION);
    qp = cx4_client_new(cx, true);
    submit(qp, UMR, 12, MAPPING(free_key(cx, KEY_OF_PAGES), 9 * PAGE),
           { SEGMENT(8, 0, 64), page });
    cx4_expect_error(qp, CX4_KEY_OPERATION);
    qp = cx4_client_new(cx, true);
    submit(qp, UMR, 12, MAPPING(cx->key, PAGE), { SEGMENT(8, 0, 64), page });
    cx4_expect_error(qp, CX4_KEY_OPERATION);
}

TEST(cx4, indirect_keys)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_client_new(cx, false);
    uint8_t *from = cx4_buffer(cx, 30), *to = cx4_buffer(cx, 30);
    uint32_t key = free_key(cx, KEY_OF_KEYS), loop = free_key(cx, KEY_OF_KEYS);

    submit(qp, UMR, 12, MAPPING(key, 30), DATA(8, cx, to + 20, 10),
           DATA(9, cx, to, 20));
    cx4_expect_done(qp);
    g_assert_true(vm_reload(cx->card->vm));
    submit(qp, WRITE, 3, REMOTE_AT(1, key | 0x55, IOVA), DATA(2, cx, from, 30));
    cx4_expect_done(qp);
    g_assert_cmpmem(to + 20, 10, from, 10);
    g_assert_cmpmem(to, 20, from + 10, 20);

    qp = cx4_client_new(cx, true);
    submit(qp, UMR, 12, MAPPING(loop, 30), { SEGMENT(8, 0, 32), 30 },
           { SEGMENT(8, 32, 32), loop | 0x55 }, { SEGMENT(8, 64, 64), IOVA });
    cx4_expect_done(qp);
    submit(qp, WRITE, 3, REMOTE_AT(1, loop | 0x55, IOVA),
           DATA(2, cx, from, 30));
    cx4_expect_error(qp, CX4_REMOTE_ACCESS);
}

TEST(cx4, windows_are_checked_at_binding)
{
    Cx4 *cx = cx4_new();
    uint64_t page = cx4_address(cx, cx4_buffer(cx, PAGE));
    uint32_t region = free_key(cx, KEY_OF_PAGES);
    const uint8_t remote_read = 2, remote_write = 4, atomic = 8;
    const struct {
        uint32_t key;
        uint64_t address;
        uint8_t rights;
        bool allowed;
    } cases[] = {
        { region | 0x55, IOVA + PAGE - 30, remote_read, true },
        { region | 0x55, IOVA + PAGE - 29, remote_read, false },
        { region | 0x55, IOVA - 1, remote_read, false },
        { region | 0x56, IOVA, remote_read, false },
        { region | 0x55, IOVA, remote_write, false },
        { region | 0x55, IOVA, atomic, false },
    };
    Cx4Qp *qp = cx4_client_new(cx, true);

    submit(qp, UMR, 12, MAPPING(region, PAGE), { KEY_RIGHTS(IN_UMR), 0 },
           { SEGMENT(8, 0, 64), page });
    cx4_expect_done(qp);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        qp = cx4_client_new(cx, false);
        submit(qp, UMR, 12, MAPPING(free_key(cx, KEY_OF_KEYS), 30),
               { KEY_RIGHTS(IN_UMR), cases[i].rights },
               { SEGMENT(8, 0, 32), 30 }, { SEGMENT(8, 32, 32), cases[i].key },
               { SEGMENT(8, 64, 64), cases[i].address });
        if (cases[i].allowed) {
            cx4_expect_done(qp);
        } else {
            assert_field(cx4_expect_error(qp, CX4_KEY_OPERATION),
                         CQE_VENDOR_CODE, 0x78);
        }
    }
}

static Cx4Qp *initiator_new(Cx4 *cx)
{
    Cx4Qp *qp = cx4_qp_new(cx, CX4_DCI, FIELDS());

    cx4_qp_connect(qp, 0);
    return qp;
}

TEST(cx4, dc_initiator_changes_targets)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *srqs[] = { cx4_srq_new(cx), cx4_srq_new(cx) };
    uint32_t targets[] = { cx4_dct_new(cx, srqs[0]), cx4_dct_new(cx, srqs[1]) };
    Cx4Qp *qp = initiator_new(cx);
    uint8_t *from = cx4_buffer(cx, (size_t)6 * LONG),
            *to = cx4_buffer(cx, (size_t)6 * LONG);

    for (size_t i = 0; i < 6; i++) {
        cx4_post_shared(srqs[i % 2], to + i * LONG, LONG);
        cx4_enqueue(qp, WQE_SEND, 3,
                    FIELDS(VECTOR(1, CX4_DC_KEY, targets[i % 2]),
                           DATA(2, cx, from + i * LONG, LONG)));
    }
    cx4_ring_doorbell(qp);
    for (size_t i = 0; i < 6; i++) {
        assert_field(cx4_expect_received(srqs[i % 2], LONG), CQE_QPN,
                     targets[i % 2]);
        cx4_expect_done(qp);
    }
    g_assert_cmpmem(to, 6 * LONG, from, 6 * LONG);
}

TEST(cx4, dc_migrates_beside_an_ethernet_port)
{
    Host *host = host_find(vm_start_behind_port(
        "driver=hca-cx4,guid=0x52c4000000000000,ports=2,vfs=1,link2=roce"));
    Cx4 *cx = cx4_activate(cx4_run(cx4_on(host->pf)));
    Cx4Qp *srq = cx4_srq_new(cx);
    uint32_t target = cx4_dct_new(cx, srq);
    Cx4Qp *qp = initiator_new(cx);
    uint8_t *from = cx4_buffer(cx, LONG), *to = cx4_buffer(cx, LONG);

    vm_migrate(cx->card->vm);
    cx4_post_shared(srq, to, LONG);
    submit(qp, SEND, 3, VECTOR(1, CX4_DC_KEY, target), DATA(2, cx, from, LONG));
    cx4_expect_received(srq, LONG);
    cx4_expect_done(qp);
    g_assert_cmpmem(to, LONG, from, LONG);
}

TEST(cx4, dc_target_outlives_its_initiators)
{
    Cx4 *cx = cx4_new();
    uint32_t target = cx4_dct_new(cx, cx4_srq_new(cx));
    uint8_t *word = vm_alloc(cx->card->vm, 16, 8);
    Field number = { NUMBER, target };

    /* More than it has responders for, and every tenth has the wrong key. */
    for (int i = 0; i < 80; i++) {
        Cx4Qp *qp = initiator_new(cx);

        submit(qp, FETCH_ADD, 5, VECTOR(1, CX4_DC_KEY + !(i % 10), target),
               REMOTE(2, cx, word), { SEGMENT(3, 0, 64), 1 },
               DATA(4, cx, word + 8, 8));
        if (i % 10) {
            cx4_expect_done(qp);
        } else {
            cx4_expect_error(qp, CX4_REMOTE_ACCESS);
        }
    }
    g_assert_cmpuint(ldq_le_p(word), ==, 72);
    g_assert_true(vm_reload(cx->card->vm));
    must(cx, DRAIN_DCT, number);
    cx4_expect_event(cx, 0x1c, target);
    must(cx, QUERY_DCT, number);
    assert_field(cx->output, BODY(0x04, 4), 2);
    must(cx, DESTROY_DCT, number);
}

TEST(cx4, dc_does_each_request_once_on_a_bad_link)
{
    Cx4 *cx = cx4_new_with(",min-ack-timeout=0");
    uint32_t targets[] = { cx4_dct_new(cx, cx4_srq_new(cx)),
                           cx4_dct_new(cx, cx4_srq_new(cx)) };
    Cx4Qp *qp = initiator_new(cx);
    uint8_t *word = vm_alloc(cx->card->vm, 16, 8);

    inject(cx->card, "duplicate rate=20%% seed=1");
    inject(cx->card, "drop rate=15%% seed=2");
    for (uint64_t sum = 0; sum < 60;) {
        for (int i = 0; i < 3; i++) {
            submit(qp, FETCH_ADD, 5, VECTOR(1, CX4_DC_KEY, targets[i / 2]),
                   REMOTE(2, cx, word), { SEGMENT(3, 0, 64), 1 },
                   DATA(4, cx, word + 8, 8));
        }
        for (int i = 0; i < 3; i++, sum++) {
            WAIT_UNTIL(cx4_ring_has_entry(cx, &qp->cq) ||
                       (vm_step(cx->card->vm, 5 * MILLISECOND), false));
            cx4_expect_done(qp);
        }
        g_assert_cmpuint(ldq_le_p(word), ==, sum);
        g_assert_cmpuint(ldq_le_p(word + 8), ==, sum - 1);
    }
    g_assert_cmpuint(fault_hits(cx->card), >, 10);
}
