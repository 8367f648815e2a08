/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unreliable connections. */
#include "driver/driver.h"

TEST(uc, send_and_write)
{
    Pair p = pair_new(HCA_QP_UC);
    struct hca_cqe cqe;

    cites("uc-delivery");
    pair_exchange(&p, 0);
    pair_exchange(&p, 60001);

    post_recv(p.b, sge(p.at_b, 0, 0));
    post(p.a, WRITE, .sge = { sge(p.at_a, 9, 3000) },
         .remote = remote(p.at_b, 7));
    post(p.a, WRITE_IMMEDIATE, .sge = { sge(p.at_a, 1, 2049) },
         .remote = remote(p.at_b, 5001), .immediate = 42);
    expect_done(p.a, WRITE);
    expect_done(p.a, WRITE_IMMEDIATE);
    cqe = expect_success(p.b, p.b->recv_cq, HCA_CQE_RECV_WRITE);
    g_assert_cmpuint(cqe.immediate, ==, 42);
    g_assert_cmpuint(cqe.length, ==, 2049);
    assert_holds(p.at_b, 7, p.at_a->data + 9, 3000);
    assert_holds(p.at_b, 5001, p.at_a->data + 1, 2049);
}

TEST(uc, dropped_in_silence)
{
    Pair p = pair_new(HCA_QP_UC);

    cites("uc-drop");
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 5000) });
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(p.at_b, PAIR_REGION_SIZE - 4999));
    expect_done(p.a, SEND);
    expect_done(p.a, WRITE);
    cq_expect_none(p.b->recv_cq);
    assert_unchanged(p.at_b);
    assert_qp_state(p.b, RTS);
    pair_exchange(&p, 100);
}

TEST(uc, a_broken_message_leaves_its_receive)
{
    Pair p = pair_unconnected(HCA_QP_UC);

    cites("uc-drop");
    pair_enlarge(&p);
    p.a->attributes.path.av.static_rate = SLOW_RATE;
    qp_connect(p.a, p.b);
    post_recv(p.b, sge(p.at_b, 0, SLOW_LENGTH));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, SLOW_LENGTH) });
    cq_expect_none(p.b->recv_cq);
    assert_holds(p.at_b, 0, p.at_a->data, 100);
    region_ignore(p.at_b, 0, SLOW_LENGTH);

    qp_reset(p.a);
    p.a->attributes.send_psn = 12345;
    qp_advance(p.a, HCA_QP_RTS);
    post(p.a, SEND, .sge = { sge(p.at_a, 1, 100) });
    g_assert_cmphex(expect_received(p.b, 100).wqe, ==, RECV_TAG(0));
    assert_holds(p.at_b, 0, p.at_a->data + 1, 100);
}

TEST(uc, receive_too_short)
{
    Pair p = pair_new(HCA_QP_UC);

    cites("datagram-too-long");
    post_recv(p.b, sge(p.at_b, 0, 99));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    expect_done(p.a, SEND);
    expect_recv_error(p.b, LOCAL_LENGTH);
    region_ignore(p.at_b, 0, 99);
    pair_exchange(&p, 100);
}

TEST(uc, recovers_from_operations_that_it_lacks)
{
    static const uint8_t opcodes[] = {
        HCA_WQE_READ,         HCA_WQE_COMPARE_SWAP,    HCA_WQE_FETCH_ADD,
        HCA_WQE_ATOMIC_WRITE, HCA_WQE_SEND_INVALIDATE,
    };
    Pair p = pair_new(HCA_QP_UC);
    Pair back = { p.b, p.a, p.at_b, p.at_a };

    cites("sqe-recovery");
    for (unsigned i = 0; i < ARRAY_SIZE(opcodes); i++) {
        qp_post(p.a, &(Request){ .opcode = opcodes[i],
                                 .sge = { sge(p.at_a, 0, 8) },
                                 .remote = remote(p.at_b, 0) });
        post(p.a, SEND, .unsignaled = true);
        expect_send_error(p.a, LOCAL_OPERATION);
        expect_send_error(p.a, FLUSHED);
        assert_qp_state(p.a, SQE);
        pair_exchange(&back, 100);
        assert_status(qp_modify(p.a, HCA_QP_RTS, 0), OK);
        pair_exchange(&p, 3000);
    }
}

TEST(uc, from_another_lid)
{
    Pair p = pair_new(HCA_QP_UC);
    Pair strangers = pair_between(p.b->card, p.b->card, HCA_QP_UC);

    cites("source-check");
    qp_aim(strangers.a, p.b);
    qp_advance(strangers.a, HCA_QP_RTS);
    post(strangers.a, WRITE, .sge = { sge(strangers.at_a, 0, 100) },
         .remote = remote(p.at_b, 0));
    expect_done(strangers.a, WRITE);
    vm_settle(p.b->card->vm);
    assert_unchanged(p.at_b);
    pair_exchange(&p, 100);
}
