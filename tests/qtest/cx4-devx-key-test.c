/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: the keys that processes make. */
#include "driver/cx4_devx.h"
#include "driver/migration.h"

#define PAGE ((size_t)4096)
#define IOVA 0x7000000
#define FIRST_ENTRY 17 /* in CREATE_MKEY, as a segment */
#define REPEATED_BLOCK 0x400

enum {
    PAGES = 1,
    INDIRECT = 2,
    EQUAL_SEGMENTS = 3,
};

/* clang-format off */
#define BLOCK(n, length, repeats, entries) \
    { SEGMENT(n, 0, 32), length }, { SEGMENT(n, 32, 32), REPEATED_BLOCK }, \
    { SEGMENT(n, 64, 32), repeats }, { SEGMENT(n, 112, 16), entries }
#define STRIDED(n, cx, pointer, length, stride) \
    DATA(n, cx, pointer, length), { SEGMENT(n, 0, 16), stride }
/* clang-format on */

static void describe_key(Cx4 *cx, unsigned mode, uint64_t iova, uint64_t length)
{
    fields_put(cx->input, FIELDS({ KEY_MODE(IN_COMMAND), mode },
                                 { KEY_RIGHTS(IN_COMMAND), 0xf },
                                 { KEY_QPN(IN_COMMAND), 0xffffff },
                                 { KEY_PD(IN_COMMAND), cx->pd },
                                 { KEY_IOVA(IN_COMMAND), iova },
                                 { KEY_LENGTH(IN_COMMAND), length },
                                 { KEY_CAPACITY(IN_COMMAND), 4 }));
}

static void write_through(Cx4Qp *qp, uint32_t key, uint64_t address,
                          const uint8_t *from, uint32_t length)
{
    submit(qp, WRITE, 3, REMOTE_AT(1, key, address),
           DATA(2, qp->cx, from, length));
}

/* Its peer is another QP, whose failure does not flush its requests. */
static Cx4Qp *client_new(void)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS()),
          *server = cx4_qp_new(cx, CX4_RC, FIELDS());

    cx4_qp_connect(qp, server->number);
    cx4_qp_connect(server, qp->number);
    return qp;
}

TEST(cx4, region_in_a_umem)
{
    Cx4Qp *qp = client_new();
    Cx4 *cx = qp->cx;
    uint8_t *from = cx4_buffer(cx, PAGE), *to = cx4_buffer(cx, 3 * PAGE);
    uint32_t umem = cx4_umem_new(cx, to + 100, 2 * PAGE, UMEM_WRITABLE), key;

    describe_key(cx, PAGES, IOVA + 110, PAGE);
    key = must(cx, CREATE_MKEY, { KEY_IN_UMEM, 1 }, { KEY_UMEM, umem },
               { KEY_UMEM_OFFSET, PAGE + 10 });
    g_assert_true(vm_reload(cx->card->vm));
    write_through(qp, key << 8, IOVA + 110, from, PAGE);
    cx4_expect_done(qp);
    g_assert_cmpmem(to + PAGE + 110, PAGE, from, PAGE);
    refused(cx, BUSY, DESTROY_UMEM, { NUMBER, umem });
    expect_broken(cx->card, "destroy-order");
    must(cx, DESTROY_MKEY, { NUMBER, key });
    must(cx, DESTROY_UMEM, { NUMBER, umem });
}

TEST(cx4, process_maps_only_its_own_umems)
{
    Cx4 *driver = cx4_new(), *cx = cx4_process_new(driver, 0);
    uint8_t *page = cx4_buffer(cx, PAGE);
    uint32_t umem = cx4_umem_new(cx, page, PAGE, UMEM_WRITABLE);
    const struct {
        Field flaw;
        const char *logged;
    } cases[] = {
        { { KEY_IN_UMEM, 0 }, "access_mode without a umem" },
        { { KEY_MODE(IN_COMMAND), 0 }, "access_mode without a umem" },
        { { KEY_LENGTH(IN_COMMAND), PAGE + 1 }, "beyond its umem" },
        { { KEY_LENGTH(IN_COMMAND), UINT64_MAX }, "beyond its umem" },
        { { KEY_IOVA(IN_COMMAND), IOVA + 1 }, "start_addr" },
        { { KEY_PD(IN_COMMAND), driver->pd }, "not its user context's" },
        { { KEY_UMEM, cx4_umem_new(cx, page, PAGE, UMEM_READ_ONLY) },
          "read-only" },
        { { KEY_UMEM, cx4_umem_new(cx4_process_new(driver, 0), page, PAGE,
                                   UMEM_WRITABLE) },
          "not its user context's" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        describe_key(cx, PAGES, IOVA, PAGE);
        g_assert_cmphex(cx4_call(cx, CX4_CREATE_MKEY,
                                 FIELDS({ KEY_IN_UMEM, 1 }, { KEY_UMEM, umem },
                                        cases[i].flaw)),
                        !=, 0);
        cx4_expect_logged(cx, cases[i].logged);
    }
}

/* As UCX makes them for atomics: each address is 24 above the memory's own. */
TEST(cx4, key_of_equal_segments)
{
    Cx4Qp *qp = client_new();
    Cx4 *cx = qp->cx;
    uint8_t *from = cx4_buffer(cx, 16), *to = cx4_buffer(cx, 2 * PAGE);
    uint64_t before = ldq_le_p(to + 16);
    uint32_t key;

    describe_key(cx, EQUAL_SEGMENTS, IOVA + 24, 2 * PAGE);
    key = must(cx, CREATE_MKEY, { KEY_LOG_PAGE(IN_COMMAND), 12 },
               { KEY_GIVEN, 2 }, DATA(FIRST_ENTRY, cx, to + PAGE, 0),
               DATA(FIRST_ENTRY + 1, cx, to, 0));
    g_assert_true(vm_reload(cx->card->vm));
    must(cx, QUERY_MKEY, { NUMBER, key });
    assert_field(cx->output, KEY_MODE(IN_COMMAND), EQUAL_SEGMENTS);
    write_through(qp, key << 8, IOVA + 24 + PAGE - 8, from, 16);
    cx4_expect_done(qp);
    g_assert_cmpmem(to + 2 * PAGE - 8, 8, from, 8);
    g_assert_cmpmem(to, 8, from + 8, 8);
    submit(qp, FETCH_ADD, 4, REMOTE_AT(1, key << 8, IOVA + 24 + PAGE + 16),
           { SEGMENT(2, 0, 64), 5 }, DATA(3, cx, from, 8));
    cx4_expect_done(qp);
    g_assert_cmphex(ldq_le_p(to + 16), ==, before + 5);

    describe_key(cx, EQUAL_SEGMENTS, IOVA, 4 * PAGE + 1);
    refused(cx, BAD_PARAMETER, CREATE_MKEY, { KEY_LOG_PAGE(IN_COMMAND), 12 });
    describe_key(cx, EQUAL_SEGMENTS, IOVA, PAGE);
    refused(cx, BAD_PARAMETER, CREATE_MKEY, { KEY_LOG_PAGE(IN_COMMAND), 32 });
}

TEST(cx4, indirect_key_reaches_no_other_pd)
{
    Cx4Qp *qp = client_new();
    Cx4 *cx = qp->cx;
    uint8_t *from = cx4_buffer(cx, 8), *to = vm_alloc(cx->card->vm, 8, 8);
    uint32_t key, foreign;

    foreign = must(cx, ALLOC_PD, { CONTEXT_ID, 0 });
    foreign =
        must(cx, CREATE_MKEY, { CONTEXT_ID, 0 },
             { KEY_RIGHTS(IN_COMMAND), 0xf }, { KEY_QPN(IN_COMMAND), 0xffffff },
             { KEY_ENDLESS(IN_COMMAND), 1 }, { KEY_PD(IN_COMMAND), foreign });
    describe_key(cx, INDIRECT, IOVA, 8);
    key = must(cx, CREATE_MKEY, { KEY_GIVEN, 1 }, DATA(FIRST_ENTRY, cx, to, 8),
               { SEGMENT(FIRST_ENTRY, 32, 32), foreign << 8 });
    write_through(qp, key << 8, IOVA, from, 8);
    cx4_expect_error(qp, CX4_REMOTE_ACCESS);
    g_assert_cmphex(ldq_le_p(to), ==, 0);
}

TEST(cx4, repeated_block)
{
    Cx4Qp *qp = client_new();
    Cx4 *cx = qp->cx;
    uint8_t *from = cx4_buffer(cx, 16), *to = vm_alloc(cx->card->vm, 40, 8);
    uint8_t expected[40] = { 0 };
    uint32_t key;

    /* The third key would have had the number that marks a block. */
    describe_key(cx, INDIRECT, IOVA, 0);
    key = must(cx, CREATE_MKEY, { KEY_UPDATABLE(IN_COMMAND), 1 }) << 8;
    g_assert_cmphex(cx->key, <, REPEATED_BLOCK);
    g_assert_cmphex(key, >, REPEATED_BLOCK);
    submit(qp, UMR, 12, { WQE_IMMEDIATE, key }, { SEGMENT(1, 0, 1), 1 },
           { SEGMENT(1, 32, 16), 4 }, { SEGMENT(1, 64, 64), 1 },
           { KEY_LENGTH(IN_UMR), 16 }, BLOCK(8, 5, 3, 2),
           STRIDED(9, cx, to, 3, 8), STRIDED(10, cx, to + 30, 2, 2));
    cx4_expect_done(qp);
    g_assert_true(vm_reload(cx->card->vm));
    write_through(qp, key, IOVA, from, 7);
    write_through(qp, key, IOVA + 7, from + 7, 8);
    cx4_expect_done(qp);
    cx4_expect_done(qp);
    for (size_t round = 0; round < 3; round++) {
        memcpy(expected + 8 * round, from + 5 * round, 3);
        memcpy(expected + 30 + 2 * round, from + 5 * round + 3, 2);
    }
    write_through(qp, key, IOVA + 15, from, 1); /* beyond the last round */
    cx4_expect_error(qp, CX4_REMOTE_ACCESS);
    g_assert_cmpmem(to, sizeof(expected), expected, sizeof(expected));

    describe_key(cx, INDIRECT, IOVA, 6);
    refused(cx, BAD_PARAMETER, CREATE_MKEY, { KEY_GIVEN, 2 },
            BLOCK(FIRST_ENTRY, 3, 2, 2),
            STRIDED(FIRST_ENTRY + 1, cx, to, 3, 8));
    cx4_expect_logged(cx, "the repeated block");
}

static uint32_t local_key_new(Cx4 *cx)
{
    describe_key(cx, INDIRECT, IOVA, 0);
    return must(cx, CREATE_MKEY, { KEY_UPDATABLE(IN_COMMAND), 1 },
                { KEY_RIGHTS(IN_COMMAND), 1 },
                { KEY_INVALIDABLE(IN_COMMAND), 1 });
}

static void assert_free(Cx4 *cx, uint32_t key)
{
    must(cx, QUERY_MKEY, { NUMBER, key });
    assert_field(cx->output, KEY_FREE(IN_COMMAND), 1);
}

TEST(cx4, key_without_a_qp_or_remote_rights_is_invalidated)
{
    const uint8_t send_invalidate = 0x01;
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Qp *qp = cx4_loop_new(cx);
    uint32_t key = local_key_new(cx);

    /* It checks the key's QP, and frees the key. */
    submit(qp, UMR, 8, { WQE_IMMEDIATE, key << 8 }, { SEGMENT(1, 4, 1), 1 },
           { SEGMENT(1, 64, 64), 1 << 29 }, { KEY_FREE(IN_UMR), 1 });
    cx4_expect_done(qp);
    assert_free(cx, key);

    key = local_key_new(cx);
    cx4_post_recv(qp, qp->record, 0);
    cx4_enqueue(qp, send_invalidate, 1, FIELDS({ WQE_IMMEDIATE, key << 8 }));
    cx4_ring_doorbell(qp);
    cx4_expect_received(qp, 0);
    assert_free(cx, key);
}

/* Reading this list would break a rule, as its key does not exist. */
TEST(cx4, flushed_umr_does_not_read_its_list)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Qp *qp = cx4_loop_new(cx);
    uint32_t key = local_key_new(cx);

    must(cx, 2ERR_QP, { NUMBER, qp->number });
    submit(qp, UMR, 9, { WQE_IMMEDIATE, key << 8 },
           { SEGMENT(1, 32, 16), 0xffff }, { SEGMENT(8, 0, 32), 1 << 20 },
           { SEGMENT(8, 32, 32), 0x7777 });
    cx4_expect_error(qp, CX4_FLUSHED);
}
