/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: signature offload, and the draining of a QP that meets an error. */
#include "driver/control.h"
#include "driver/cx4_work.h"
#include "driver/migration.h"

#include <zlib.h>

#define BLOCK 512
#define SQ_DRAINED 0x03
#define SIGNATURE_ERROR 12

/* The format block is in segments 12 to 15 of a UMR. */
#define BSF(bit, width) SEGMENT(12, bit, width)
#define WIRE_BLOCK BSF(0x10, 8)
#define MEMORY_BLOCK BSF(0x18, 8)
#define WIRE_FORMAT BSF(0x40, 32)
#define MEMORY_FORMAT BSF(0x60, 32)
#define CRC_32 0x22000000
#define CRC_32C 0x42000000
/* A CRC guard, and a reference tag that counts. */
#define WIRE_DIF(psv)                           \
    { WIRE_BLOCK, 1 }, { WIRE_FORMAT, psv },    \
        { BSF(0x100, 64), 0xc000abcd00000007 }, \
        { BSF(0x140, 64), 0x018000000040ffff }

typedef struct Signed {
    Cx4 *cx;
    Cx4Qp *qp;
    uint32_t key;
    uint32_t psv;
    uint8_t *memory;
    uint8_t *other;
} Signed;

static Signed signed_new(void)
{
    Signed s = { .cx = cx4_new() };
    Cx4 *cx = s.cx;

    s.qp = cx4_client_new(cx, true);
    s.key =
        must(cx, CREATE_MKEY, { KEY_FREE(IN_COMMAND), 1 },
             { KEY_UPDATABLE(IN_COMMAND), 1 }, { KEY_MODE(IN_COMMAND), 2 },
             { KEY_SIGNED(IN_COMMAND), 1 }, { KEY_QPN(IN_COMMAND), 0xffffff },
             { KEY_PD(IN_COMMAND), cx->pd }, { KEY_CAPACITY(IN_COMMAND), 4 })
        << 8;
    must(cx, CREATE_PSV, { 0x40, 4, 1 }, { NUMBER, cx->pd });
    s.psv = field_of(cx->output, 0x88, 24);
    s.memory = cx4_buffer(cx, 4096);
    s.other = cx4_buffer(cx, 4096);
    return s;
}

#define SIGN(s, length, ...)                                                \
    submit((s).qp, UMR, 16, { WQE_IMMEDIATE, (s).key },                     \
           { SEGMENT(1, 0, 64), 0x8000000000040004 },                       \
           { SEGMENT(1, 64, 64), 0x201c1001 }, { KEY_RIGHTS(IN_UMR), 0x7 }, \
           { KEY_SIGNED(IN_UMR), 1 }, { KEY_LENGTH(IN_UMR), length },       \
           DATA(8, (s).cx, (s).memory, length), { BSF(0, 16), 0x80ff },     \
           __VA_ARGS__)

static void send_out(const Signed *s, uint32_t length)
{
    submit(s->qp, WRITE, 3, REMOTE(1, s->cx, s->other),
           DATA_AT(2, s->key, 0, length));
}

/* The values are those of RFC 3720 and of zlib. */
TEST(cx4_signature, crcs_are_inserted)
{
    Signed s = signed_new();
    uint32_t crc = UINT32_MAX;

    SIGN(s, 2 * BLOCK, { WIRE_BLOCK, 1 }, { WIRE_FORMAT, CRC_32 | s.psv });
    cx4_expect_done(s.qp);
    g_assert_true(vm_reload(s.cx->card->vm));
    send_out(&s, 2 * (BLOCK + 4));
    cx4_expect_done(s.qp);
    g_assert_cmpmem(s.other + BLOCK + 4, BLOCK, s.memory + BLOCK, BLOCK);
    g_assert_cmphex((uint32_t)ldl_le_p(s.other + BLOCK), ==,
                    crc32(0, s.memory, BLOCK));

    SIGN(s, BLOCK, { WIRE_BLOCK, 1 }, { WIRE_FORMAT, CRC_32C | s.psv });
    cx4_expect_done(s.qp);
    send_out(&s, BLOCK + 4);
    cx4_expect_done(s.qp);
    for (unsigned bit = 0; bit < 8 * BLOCK; bit++) {
        crc = crc >> 1 ^
              ((crc ^ s.memory[bit / 8] >> bit % 8) & 1 ? 0x82f63b78 : 0);
    }
    g_assert_cmphex((uint32_t)ldl_le_p(s.other + BLOCK), ==, ~crc);

    send_out(&s, BLOCK + 5);
    cx4_expect_error(s.qp, CX4_LOCAL_PROTECTION);
}

TEST(cx4_signature, psv_sets_the_tags_and_errors_reach_the_responder)
{
    Signed s = signed_new();
    uint8_t *second = s.other + BLOCK + 8 + BLOCK;
    const uint8_t *error;

    SIGN(s, 2 * BLOCK, WIRE_DIF(s.psv));
    submit(s.qp, SET_PSV, 2, { SEGMENT(1, 0, 32), s.psv },
           { SEGMENT(1, 64, 64), 0x0000123400000100 });
    send_out(&s, 2 * (BLOCK + 8));
    for (int i = 0; i < 3; i++) {
        cx4_expect_done(s.qp);
    }
    g_assert_cmphex(field_of(second, 16, 48), ==, 0x123400000101);

    second[7] = 0x55;
    for (int round = 0; round < 2; round++) {
        submit(s.qp, WRITE, 3, REMOTE_AT(1, s.key, 0),
               DATA(2, s.cx, s.other, 2 * (BLOCK + 8)));
        cx4_expect_done(s.qp);
    }
    error = cx4_ring_next(s.cx, &s.qp->server->cq);
    assert_field(error, CQE_KIND, SIGNATURE_ERROR);
    assert_field(error, CQE_QPN, s.qp->server->number);
    g_assert_cmphex(ldq_be_p(error + 24), ==, 0x0000015500000101);
    g_assert_cmphex(ldl_be_p(error + 32), ==, 1 << 27);
    g_assert_cmphex(ldl_be_p(error + 36), ==, s.key);
    g_assert_cmpuint(ldq_be_p(error + 40), ==, BLOCK + 8);
    g_assert_false(cx4_ring_has_entry(s.cx, &s.qp->server->cq));
    assert_cell(shown_row(s.cx->card, "keys", NULL, NULL), "signature",
                "failed");
}

/* The fenced request has been fetched by the time that the read's data comes.
 */
TEST(cx4_signature, bad_block_drains_the_send_queue)
{
    Signed s = signed_new();
    Field number = { NUMBER, s.qp->number };
    uint8_t *cancelled;
    uint32_t stop;

    must(s.cx, RTS2RTS_QP, number, { QP_OPTIONS, 1 << 11 },
         { QPC(0x25, 1), 1 });
    SIGN(s, BLOCK, WIRE_DIF(s.psv));
    cx4_expect_done(s.qp);
    cx4_enqueue(
        s.qp, WQE_READ, 3,
        FIELDS(REMOTE(1, s.cx, s.other), DATA_AT(2, s.key, 0, BLOCK + 8)));
    stop = s.qp->request_count;
    cancelled =
        cx4_enqueue(s.qp, WQE_SEND, 1, FIELDS({ SEGMENT(0, 0x58, 3), 4 }));
    cx4_ring_doorbell(s.qp);
    assert_field(cx4_ring_next(s.cx, &s.qp->cq), CQE_KIND, SIGNATURE_ERROR);
    cx4_expect_done(s.qp);
    cx4_expect_event(s.cx, SQ_DRAINED, s.qp->number);
    g_assert_true(vm_reload(s.cx->card->vm));
    must(s.cx, QUERY_QP, number);
    assert_field(s.cx->output, QP_STATE, 5);
    assert_field(s.cx->output, QPC(0x5a0, 16), stop);

    cancelled[3] = WQE_NOP;
    must(s.cx, SQD_RTS_QP, number);
    assert_field(cx4_expect_done(s.qp), CQE_COUNTER, stop);
    refused(s.cx, BAD_RESOURCE_STATE, SQD_RTS_QP, number);
}

static void expect_malformed(Signed *s)
{
    cx4_expect_error(s->qp, CX4_LOCAL_OPERATION);
    expect_broken(s->cx->card, "wqe-layout");
    s->qp = cx4_client_new(s->cx, true);
}

TEST(cx4_signature, bad_input)
{
    Signed s = signed_new();

    SIGN(s, BLOCK, { WIRE_BLOCK, 5 }, { WIRE_FORMAT, CRC_32 | s.psv });
    expect_malformed(&s);
    SIGN(s, BLOCK, { WIRE_BLOCK, 1 }, { WIRE_FORMAT, 0x52000000 | s.psv });
    expect_malformed(&s);
    SIGN(s, BLOCK, WIRE_DIF(s.psv + 1));
    expect_malformed(&s);
    submit(s.qp, SET_PSV, 2, { SEGMENT(1, 0, 32), s.psv + 1 });
    expect_malformed(&s);
    SIGN(s, BLOCK, WIRE_DIF(s.psv), { MEMORY_BLOCK, 2 },
         { MEMORY_FORMAT, CRC_32 | s.psv });
    cx4_expect_error(s.qp, CX4_KEY_OPERATION);

    refused(s.cx, BAD_PARAMETER, CREATE_PSV, { 0x40, 4, 5 },
            { NUMBER, s.cx->pd });
    must(s.cx, DESTROY_PSV, { NUMBER, s.psv });
    refused(s.cx, BAD_RESOURCE, DESTROY_PSV, { NUMBER, s.psv });
    expect_broken(s.cx->card, "live-handle");
}
