/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: how its requests fail, and how long that takes. */
#include "driver/cx4_work.h"
#include "driver/migration.h"
#include "driver/scenario.h"

#define NO_SUCH_KEY 0x7fff00
#define NO_SUCH_QP 0x7777

#define expect_codes(qp, syndrome, code) \
    assert_field(cx4_expect_error(qp, CX4_##syndrome), CQE_VENDOR_CODE, code)

static Cx4Qp *client_of(Cx4 *cx, Cx4Qp **server)
{
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS());

    *server = cx4_qp_new(cx, CX4_RC, FIELDS());
    cx4_qp_connect(qp, (*server)->number);
    cx4_qp_connect(*server, qp->number);
    return qp;
}

TEST(cx4, errors_have_vendor_codes)
{
    Cx4 *cx = cx4_new();
    uint8_t *data = cx4_buffer(cx, 512);
    Cx4Qp *server, *qp = client_of(cx, &server);

    submit(qp, WRITE, 3, REMOTE_AT(1, NO_SUCH_KEY, 0), DATA(2, cx, data, 64));
    expect_codes(qp, REMOTE_ACCESS, 0x88);
    submit(qp, NOP, 1);
    expect_codes(qp, FLUSHED, 0xf9);

    qp = client_of(cx, &server);
    submit(qp, SEND, 2, DATA(1, cx, data, 64),
           { SEGMENT(1, 32, 32), NO_SUCH_KEY });
    expect_codes(qp, LOCAL_PROTECTION, 0x53);

    qp = client_of(cx, &server);
    submit(qp, SEND, 2, DATA(1, cx, data, 64));
    expect_codes(qp, RNR_RETRIES_EXCEEDED, 0x87);

    qp = client_of(cx, &server);
    cx4_post_recv(server, data, 16);
    submit(qp, SEND, 2, DATA(1, cx, data, 512));
    expect_codes(qp, REMOTE_INVALID, 0x8a);
    expect_codes(server, LOCAL_LENGTH, 0xd7);

    qp = client_of(cx, &server);
    cx4_post_recv(server, data, 512);
    fields_put(server->receives, FIELDS({ SEGMENT(0, 32, 32), NO_SUCH_KEY }));
    submit(qp, SEND, 2, DATA(1, cx, data, 512));
    expect_codes(qp, REMOTE_OPERATION, 0x89);
    expect_codes(server, LOCAL_PROTECTION, 0x32);
}

/* Its timeout is 17 ms, and it has seven retries. */
static Cx4Qp *send_to_nobody(Cx4 *cx)
{
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS());

    cx4_qp_connect(qp, NO_SUCH_QP);
    submit(qp, SEND, 1);
    return qp;
}

static void expect_failure_between(Cx4Qp *qp, int64_t least_ms, int64_t most_ms)
{
    const int64_t step_ms = 20;
    int64_t passed = 0;

    for (; !cx4_ring_has_entry(qp->cx, &qp->cq); passed += step_ms) {
        g_assert_cmpint(passed, <, most_ms);
        vm_step(qp->cx->card->vm, step_ms * MILLISECOND);
    }
    g_assert_cmpint(passed, >=, least_ms);
    expect_codes(qp, RETRIES_EXCEEDED, 0x81);
}

TEST(cx4, short_ack_timeouts_are_raised)
{
    expect_failure_between(send_to_nobody(cx4_new()), 3700, 4000);
    expect_failure_between(send_to_nobody(cx4_new_with(",min-ack-timeout=0")),
                           130, 160);
}

/* The try that is under way keeps its deadline. */
TEST(cx4, ack_timeout_may_change_by_migration)
{
    Cx4 *cx = cx4_new_with(",min-ack-timeout=200");
    Cx4Qp *qp = send_to_nobody(cx);
    Vm *vm = cx->card->vm;

    strstr(vm->devices, "=200")[1] = '1';
    vm_migrate(vm);
    expect_failure_between(qp, 900, 920);
}
