/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: the smaller offloads, and the properties of all of them. */
#include "driver/cx4_nic.h"
#include "driver/migration.h"

#define RANGE(address, size) \
    { 0x80, 64, address },   \
    {                        \
        0xc0, 32, size       \
    }
#define MEMIC_SIZE 0xe0, 32

enum {
    GENERAL = 0,
    PAGING = 2,
    ATOMICS = 3,
    DEVICE_MEMORY = 0xf
};

static uint64_t capability(Cx4 *cx, unsigned group, unsigned bit,
                           unsigned width)
{
    must(cx, QUERY_HCA_CAP, { MODIFIER, group << 1 });
    return field_of(cx->output, BODY(bit, width));
}

TEST(cx4_offloads, properties_switch_them_off)
{
    static const struct {
        const char *name;
        bool roce;
        unsigned group;
        unsigned bit;
        uint16_t opcode; /* that then does not exist */
    } rows[] = {
        { "on-demand-paging", false, GENERAL, 0x227, CX4_PAGE_FAULT_RESUME },
        { "memory-faults", false, PAGING, 0x600, 0 },
        { "integrity", false, GENERAL, 0x217, CX4_CREATE_PSV },
        { "sqd", false, GENERAL, 0x20f, CX4_SQD_RTS_QP },
        { "tag-matching", false, GENERAL, 0x5f0, CX4_CREATE_XRQ },
        { "device-memory", false, GENERAL, 0x1a8, CX4_ALLOC_MEMIC },
        { "large-atomics", false, ATOMICS, 0xb7, 0 },
        { "qp-counters", false, GENERAL, 0x169, 0 },
        { "packet-pacing", true, 0xc, 0x000, CX4_SET_PP_RATE_LIMIT },
        { "flow-counters", true, GENERAL, 0x353, CX4_ALLOC_FLOW_COUNTER },
    };
    Cx4 *whole[] = { cx4_run(cx4_probe("link1=infiniband")),
                     cx4_run(cx4_probe("link1=roce")) };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        bool roce = rows[i].roce;
        Cx4 *cx = cx4_run(cx4_probe(test_format(
            "link1=%s,%s=off", roce ? "roce" : "infiniband", rows[i].name)));

        g_assert_true(capability(whole[roce], rows[i].group, rows[i].bit, 1));
        g_assert_false(capability(cx, rows[i].group, rows[i].bit, 1));
        if (rows[i].opcode) {
            g_assert_cmphex(cx4_call(cx, rows[i].opcode, FIELDS()), ==,
                            CX4_BAD_OPCODE);
            expect_broken(cx->card, "command-opcode");
        }
    }
}

static void describe_device_key(Cx4 *cx, uint64_t address, uint64_t length)
{
    fields_put(cx->input,
               FIELDS({ KEY_MODE(IN_COMMAND), 1 }, { BODY(0x03, 3), 1 },
                      { KEY_RIGHTS(IN_COMMAND), 0xf },
                      { KEY_QPN(IN_COMMAND), 0xffffff },
                      { KEY_PD(IN_COMMAND), cx->pd },
                      { KEY_IOVA(IN_COMMAND), address },
                      { KEY_LENGTH(IN_COMMAND), length }));
}

static uint64_t window_of(Cx4 *cx, uint64_t address, unsigned operation)
{
    must(cx, MODIFY_MEMIC, { 0x78, 8, operation }, { 0x80, 64, address });
    return field_of(cx->output, 0x80, 64);
}

TEST(cx4_offloads, device_memory)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint64_t start = capability(cx, DEVICE_MEMORY, 0x40, 64) + 4096;
    uint8_t *found = cx4_buffer(cx, 8);
    uint32_t key;

    /* These accessors are big-endian, and the operations little-endian. */
    cx4_write(cx, start, 0xdeadbeef);
    must(cx, ALLOC_MEMIC, RANGE(start, 4096), { MEMIC_SIZE, 128 });
    g_assert_cmphex(cx4_read(cx, start), ==, 0);
    cx4_write(cx, start + 64, 0xff000000);
    cx4_write(cx, window_of(cx, start, 0) + 64, 0x02000000);
    describe_device_key(cx, start + 64, 64);
    key = must(cx, CREATE_MKEY) << 8;
    g_assert_true(vm_reload(cx->card->vm));
    submit(qp, FETCH_ADD, 4, REMOTE_AT(1, key, 0), { SEGMENT(2, 0, 64), 4 },
           DATA(3, cx, found, 8));
    cx4_expect_done(qp);
    g_assert_cmphex(ldq_le_p(found), ==, 0x101);
    g_assert_cmphex(cx4_read(cx, window_of(cx, start, 1) + 64), ==, 0x05010000);
    g_assert_cmphex(cx4_read(cx, start + 64), ==, 0x01000000);

    refused(cx, BUSY, ALLOC_MEMIC, RANGE(start, 4096), { MEMIC_SIZE, 64 });
    refused(cx, BAD_PARAMETER, ALLOC_MEMIC, RANGE(0, 4096), { MEMIC_SIZE, 64 });
    refused(cx, BAD_PARAMETER, ALLOC_MEMIC, RANGE(start + 4096, 1 << 20),
            { MEMIC_SIZE, 64 });
    describe_device_key(cx, start, 0);
    must(cx, DESTROY_MKEY, { NUMBER, must(cx, CREATE_MKEY) });
    describe_device_key(cx, start, 4097);
    refused(cx, BAD_PARAMETER, CREATE_MKEY);
    cx4_write(cx, window_of(cx, start, 0) + 4096, 1);
    expect_broken(cx->card, "register-access");
    must(cx, DEALLOC_MEMIC, RANGE(start, 128));
    refused(cx, BAD_RESOURCE, DEALLOC_MEMIC, RANGE(start, 128));
    expect_broken(cx->card, "live-handle");
}

static Cx4Qp *atomic_client_new(Cx4 *cx, unsigned log_size)
{
    Cx4Qp *qp = cx4_client_new(cx, false);

    must(cx, RTS2RTS_QP, { NUMBER, qp->server->number }, { QP_OPTIONS, 1 << 2 },
         { QP_RIGHTS, 7 }, { QP_ATOMIC_MODE, log_size });
    return qp;
}

/* A carry runs through all words but the last, where a field has ended. */
TEST(cx4_offloads, large_sums)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = atomic_client_new(cx, 8);
    uint8_t *target = cx4_buffer(cx, 512), *found = cx4_buffer(cx, 256);

    for (unsigned log = 4; log <= 8; log++) {
        unsigned size = 1U << log, end = 2 + size / 8;

        memset(target, 0xff, 512);
        target[0] = 0xfe;
        submit(qp, MASKED_FETCH_ADD, end + 1, { WQE_MODIFIER, 6 + log },
               REMOTE(1, cx, target), { SEGMENT(2, 0, 64), 2 },
               { SEGMENT(end - 1, 0, 1), 1 }, DATA(end, cx, found, size));
        cx4_expect_done(qp);
        g_assert_cmphex(ldq_be_p(found), ==, -2ULL);
        g_assert_cmphex(ldq_be_p(found + size - 8), ==, -1ULL);
        for (unsigned i = 0; i < 512; i++) {
            g_assert_cmphex(target[i], ==, i < size - 8 ? 0 : 0xff);
        }
        g_assert_true(vm_reload(cx->card->vm));
    }
}

#define SWAP_16(cx, target, compare, found)                                \
    { WQE_MODIFIER, 10 }, REMOTE(1, cx, target),                           \
        { SEGMENT(2, 0, 64), 0x1122 }, { SEGMENT(3, 64, 64), compare },    \
        { SEGMENT(4, 0, 64), 0xff00 }, { SEGMENT(5, 64, 64), UINT64_MAX }, \
        DATA(6, cx, found, 16)

TEST(cx4_offloads, large_swaps)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = atomic_client_new(cx, 4);
    uint8_t *target = cx4_buffer(cx, 32), *found = cx4_buffer(cx, 16);

    stq_le_p(target, 0x3344);
    stq_le_p(target + 8, 9);
    for (uint64_t compare = 8; compare <= 9; compare++) {
        submit(qp, MASKED_COMPARE_SWAP, 7, SWAP_16(cx, target, compare, found));
        cx4_expect_done(qp);
        g_assert_cmphex(ldq_be_p(found), ==, 0x3344);
    }
    g_assert_cmphex(ldq_le_p(target), ==, 0x1144);

    submit(qp, MASKED_COMPARE_SWAP, 7, SWAP_16(cx, target + 8, 0, found));
    cx4_expect_error(qp, CX4_REMOTE_INVALID);
    qp = atomic_client_new(cx, 3);
    submit(qp, MASKED_COMPARE_SWAP, 7, SWAP_16(cx, target, 0, found));
    cx4_expect_error(qp, CX4_REMOTE_INVALID);
    qp = atomic_client_new(cx, 8);
    submit(qp, MASKED_COMPARE_SWAP, 5, SWAP_16(cx, target, 0, found));
    cx4_expect_error(qp, CX4_LOCAL_OPERATION);
    expect_broken(cx->card, "wqe-layout");
    refused(cx, BAD_PARAMETER, RTS2RTS_QP, { NUMBER, qp->server->number },
            { QP_ATOMIC_MODE, 9 });
}

TEST(cx4_offloads, flow_counters)
{
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *rq = nic_queue_new(cx, 0);
    uint32_t table = nic_table_new(cx, 0), tir = nic_tir_to(&nic, rq);
    uint32_t group = nic_group_new(cx, table, 0xff);
    uint32_t counter = must(cx, ALLOC_FLOW_COUNTER);

    must(cx, SET_FLOW_TABLE_ROOT, { TABLE, table });
    g_assert_cmphex(nic_set_entry(cx, table, group, 1, 2 << 24 | tir), ==, 0);
    must(cx, SET_FLOW_TABLE_ENTRY, { TABLE, table }, { ENTRY_INDEX, 2 },
         { 0x220, 32, group }, { 0x270, 16, 4 | 8 }, { 0x288, 24, 1 },
         { 0x2a8, 24, 1 }, { 0x400 + LAST_MAC_BYTE, 2 },
         { 0x1a00, 32, 2 << 24 | tir }, { 0x1a40, 32, counter });
    nic_expect_arrival(&nic, rq, 2);
    nic_expect_arrival(&nic, rq, 1);
    g_assert_true(vm_reload(cx->card->vm));
    nic_expect_arrival(&nic, rq, 2);
    must(cx, QUERY_FLOW_COUNTER, { 0xc0, 1, 1 }, { 0xd0, 16, 4 },
         { 0xe0, 32, counter - 1 });
    assert_field(cx->output, BODY(0, 64), 0);
    assert_field(cx->output, BODY(128, 64), 2);
    assert_field(cx->output, BODY(192, 64), 2ULL * FRAME);
    must(cx, QUERY_FLOW_COUNTER, { 0xe0, 32, counter });
    assert_field(cx->output, BODY(0, 64), 0);

    refused(cx, BAD_PARAMETER, QUERY_FLOW_COUNTER, { 0xd0, 16, 129 });
    refused(cx, BAD_OUTPUT_LENGTH, QUERY_FLOW_COUNTER, { 0xd0, 16, 128 });
    expect_broken(cx->card, "command-length");
    refused(cx, BUSY, DEALLOC_FLOW_COUNTER, { NUMBER, counter });
    expect_broken(cx->card, "destroy-order");
    must(cx, DELETE_FLOW_TABLE_ENTRY, { TABLE, table }, { ENTRY_INDEX, 2 });
    must(cx, DEALLOC_FLOW_COUNTER, { NUMBER, counter });
}

/* At 48 kbit/s, a frame of 60 bytes takes 10 ms. */
TEST(cx4_offloads, rate_limit_keeps_its_context)
{
    Cx4 *cx = nic_new().cx;
    uint32_t uid = must(cx, CREATE_UCTX);
    Field owner = { CONTEXT_ID, uid }, index = { 0x50, 16, 5 };

    must(cx, SET_PP_RATE_LIMIT, owner, index, { BODY(0, 32), 48 });
    refused(cx, BUSY, DESTROY_UCTX, { NUMBER, uid });
    expect_broken(cx->card, "destroy-order");
    must(cx, SET_PP_RATE_LIMIT, owner, index);
    must(cx, DESTROY_UCTX, { NUMBER, uid });
}

TEST(cx4_offloads, packet_pacing)
{
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *sq =
        nic_queue_new(cx, must(cx, CREATE_TIS, { DOMAIN_NUMBER, nic.domain }));
    const Field *limit =
        FIELDS({ NUMBER, sq->number }, { QUEUE_PRESENT_STATE, 1 },
               { QUEUE_STATE, 1 }, { CHANGES, 1 }, { 0x1f0, 16, 5 });
    uint8_t *frame = cx4_buffer(cx, FRAME);

    memcpy(frame, nic_frame_to(1)->bytes, FRAME);
    g_assert_cmphex(cx4_call(cx, CX4_MODIFY_SQ, limit), ==, CX4_BAD_RESOURCE);
    expect_broken(cx->card, "live-handle");
    refused(cx, BAD_PARAMETER, SET_PP_RATE_LIMIT, { 0x50, 16, 256 });
    must(cx, SET_PP_RATE_LIMIT, { 0x50, 16, 5 }, { BODY(0, 32), 48 });
    cx4_must(cx, CX4_MODIFY_SQ, limit);
    for (int i = 0; i < 4; i++) {
        submit(sq, SEND, 3, DATA(2, cx, frame, FRAME));
    }
    for (int i = 0; i < 2; i++) {
        cx4_expect_done(sq);
        g_assert_true(vm_reload(cx->card->vm));
        vm_step(cx->card->vm, 8 * MILLISECOND);
        g_assert_false(cx4_ring_has_entry(cx, &sq->cq));
        vm_step(cx->card->vm, 2 * MILLISECOND);
    }
    cx4_expect_done(sq);
    must(cx, SET_PP_RATE_LIMIT, { 0x50, 16, 5 });
    cx4_expect_done(sq);
}
