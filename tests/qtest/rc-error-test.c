/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Retries on a reliable connection, and its errors at both ends. */
#include "driver/driver.h"

/* RNR timer code 14, and local ACK timeout code 10. */
#define RNR_TIMER 14
#define RNR_DELAY (1280 * MICROSECOND)
#define TIMEOUT 10
#define TIMEOUT_DELAY (4096LL << TIMEOUT)

static Pair impatient_pair(uint8_t rnr_retries)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.a->attributes.rnr_retries = rnr_retries;
    p.b->attributes.rnr_timer = RNR_TIMER;
    qp_connect(p.a, p.b);
    return p;
}

TEST(rc_error, rnr_retry_waits_its_time)
{
    Pair p = impatient_pair(1);
    Vm *vm = p.a->card->vm;

    cites("rnr-retry");
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 3000) });
    vm_settle(vm);
    post_recv(p.b, sge(p.at_b, 0, 3000));
    vm_step(vm, RNR_DELAY - MICROSECOND);
    cq_expect_none(p.b->recv_cq);
    vm_step(vm, 2 * MICROSECOND);
    expect_done(p.a, SEND);
    expect_received(p.b, 3000);
    assert_holds(p.at_b, 0, p.at_a->data, 3000);
}

TEST(rc_error, rnr_retries_run_out)
{
    Pair p = impatient_pair(2);

    cites("rnr-exceeded");
    post(p.a, WRITE_IMMEDIATE, .remote = remote(p.at_b, 0));
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(p.at_b, 0));
    vm_step(p.a->card->vm, RNR_DELAY);
    cq_expect_none(p.a->send_cq);
    vm_step(p.a->card->vm, RNR_DELAY);
    expect_send_error(p.a, RNR_RETRIES_EXCEEDED);
    expect_send_error(p.a, FLUSHED);
    assert_qp_state(p.a, ERROR);
    assert_qp_state(p.b, RTS);
}

TEST(rc_error, seven_rnr_retries_never_run_out)
{
    Pair p = impatient_pair(7);

    cites("rnr-retry");
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 0) });
    for (int i = 0; i < 12; i++) {
        vm_step(p.a->card->vm, RNR_DELAY);
    }
    post_recv(p.b, sge(p.at_b, 0, 0));
    vm_step(p.a->card->vm, RNR_DELAY);
    expect_done(p.a, SEND);
}

/* The second QP is left in INIT, where it drops every packet. */
static Pair deaf_pair(uint8_t timeout, uint8_t retries)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.a->attributes.path.timeout = timeout;
    p.a->attributes.retries = retries;
    qp_aim(p.a, p.b);
    qp_aim(p.b, p.a);
    qp_advance(p.a, HCA_QP_RTS);
    qp_advance(p.b, HCA_QP_INIT);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 3000) },
         .remote = remote(p.at_b, 0));
    return p;
}

TEST(rc_error, retry_after_a_timeout)
{
    Pair p = deaf_pair(TIMEOUT, 1);
    Vm *vm = p.a->card->vm;

    cites("timeout-retry");
    vm_step(vm, TIMEOUT_DELAY - MICROSECOND);
    qp_advance(p.b, HCA_QP_RTS);
    cq_expect_none(p.a->send_cq);
    vm_step(vm, 2 * MICROSECOND);
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 0, p.at_a->data, 3000);
}

TEST(rc_error, a_gap_is_mended_without_a_timeout)
{
    Pair p = deaf_pair(0, 1);

    cites("exactly-once");
    vm_settle(p.a->card->vm);
    qp_advance(p.b, HCA_QP_RTS);
    post(p.a, READ, .sge = { sge(p.at_a, 4000, 3000) },
         .remote = remote(p.at_b, 0));
    expect_done(p.a, WRITE);
    expect_done(p.a, READ);
    assert_holds(p.at_b, 0, p.at_a->data, 3000);
    assert_holds(p.at_a, 4000, p.at_a->data, 3000);
}

TEST(rc_error, request_changed_before_its_retry)
{
    Pair p = deaf_pair(TIMEOUT, 1);
    struct hca_wqe_control *control = ring_entry(&p.a->send_ring, 0);

    vm_settle(p.a->card->vm);
    control->opcode = HCA_WQE_READ;
    qp_advance(p.b, HCA_QP_RTS);
    vm_step(p.a->card->vm, TIMEOUT_DELAY);
    expect_send_error(p.a, LOCAL_OPERATION);
}

TEST(rc_error, retries_run_out)
{
    Pair p = deaf_pair(TIMEOUT, 2);

    cites("timeout-exceeded");
    post(p.a, SEND, .unsignaled = true);
    for (int attempt = 0; attempt < 3; attempt++) {
        cq_expect_none(p.a->send_cq);
        vm_step(p.a->card->vm, TIMEOUT_DELAY);
    }
    g_assert_cmpuint(expect_send_error(p.a, RETRIES_EXCEEDED).wqe, ==, 0);
    g_assert_cmpuint(expect_send_error(p.a, FLUSHED).wqe, ==, 1);
    assert_qp_state(p.a, ERROR);
}

TEST(rc_error, timeout_zero_waits_for_ever)
{
    Pair p = deaf_pair(0, 0);

    cites("timeout-retry");
    vm_step(p.a->card->vm, 3600 * SECOND);
    cq_expect_none(p.a->send_cq);
    assert_qp_state(p.a, RTS);
}

/* The first QP starts again, and so repeats PSNs that the second has seen. */
static void rewind_requester(Pair *p)
{
    qp_reset(p->a);
    qp_advance(p->a, HCA_QP_RTS);
}

TEST(rc_error, duplicates_are_answered_and_not_executed)
{
    Pair p = pair_new(HCA_QP_RC);
    const uint64_t before = 40;
    const uint64_t after = 42;

    cites("exactly-once");
    region_write(p.at_b, 0, &before, sizeof(before));
    for (size_t round = 0; round < 2; round++) {
        post_recv(p.b, sge(p.at_b, 100 + 100 * round, 100));
        post(p.a, FETCH_ADD, .sge = { sge(p.at_a, 8 * round, 8) },
             .remote = remote(p.at_b, 0), .atomic.swap_or_add = 2);
        post(p.a, SEND, .sge = { sge(p.at_a, 100, 100) });
        expect_done(p.a, FETCH_ADD);
        expect_done(p.a, SEND);
        assert_holds(p.at_a, 8 * round, &before, sizeof(before));
        rewind_requester(&p);
    }
    assert_holds(p.at_b, 0, &after, sizeof(after));
    expect_received(p.b, 100);
    assert_holds(p.at_b, 100, p.at_a->data + 100, 100);
    cq_expect_none(p.b->recv_cq);
}

TEST(rc_error, packets_from_the_future_are_not_executed)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("exactly-once");
    p.a->attributes.send_psn = 5;
    p.b->attributes.recv_psn = 4;
    p.a->attributes.retries = 0;
    p.a->attributes.path.timeout = TIMEOUT;
    qp_connect(p.a, p.b);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(p.at_b, 0));
    vm_step(p.a->card->vm, TIMEOUT_DELAY);
    expect_send_error(p.a, RETRIES_EXCEEDED);
    g_assert_cmpuint(qp_query(p.b).recv_psn, ==, 4);
}

static void assert_both_failed(Pair *p)
{
    assert_qp_state(p->a, ERROR);
    assert_qp_state(p->b, ERROR);
}

TEST(rc_error, receive_too_short)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("receive-too-short");
    post_recv(p.b, sge(p.at_b, 0, 2999));
    post_recv(p.b, sge(p.at_b, 4000, 3000));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 3000) });
    expect_recv_error(p.b, LOCAL_LENGTH);
    expect_recv_error(p.b, FLUSHED);
    expect_send_error(p.a, REMOTE_INVALID);
    assert_both_failed(&p);
    region_ignore(p.at_b, 0, 2999);
}

TEST(rc_error, receive_without_the_right)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("receive-protection");
    post_recv(p.b, sge(region_new(p.b->card, 100, 0), 0, 100));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    expect_recv_error(p.b, LOCAL_PROTECTION);
    expect_send_error(p.a, REMOTE_OPERATION);
    assert_both_failed(&p);
}

TEST(rc_error, refused_write_with_immediate)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("write-immediate-refused");
    post_recv(p.b, sge(p.at_b, 0, 0));
    post(p.a, WRITE_IMMEDIATE, .sge = { sge(p.at_a, 0, 8) },
         .remote = remote(p.at_b, PAIR_REGION_SIZE));
    expect_recv_error(p.b, LOCAL_ACCESS);
    expect_send_error(p.a, REMOTE_ACCESS);
    assert_both_failed(&p);
}

static void expect_invalid_request(Pair *p)
{
    cites("invalid-request");
    expect_send_error(p->a, REMOTE_INVALID);
    expect_event(p->b->card, QP_REQUEST_ERROR, p->b->handle);
    assert_both_failed(p);
}

TEST(rc_error, misaligned_atomic)
{
    Pair p = pair_new(HCA_QP_RC);

    post(p.a, FETCH_ADD, .sge = { sge(p.at_a, 0, 8) },
         .remote = remote(p.at_b, 4), .atomic.swap_or_add = 1);
    expect_invalid_request(&p);
}

TEST(rc_error, ends_disagree_on_the_mtu)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.a->attributes.mtu = 4;
    qp_connect(p.a, p.b);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(p.at_b, 0));
    expect_invalid_request(&p);
}

TEST(rc_error, response_of_the_wrong_size)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.b->attributes.mtu = 4;
    qp_connect(p.a, p.b);
    post(p.a, READ, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(p.at_b, 0));
    expect_send_error(p.a, BAD_RESPONSE);
    assert_qp_state(p.a, ERROR);
}

TEST(rc_error, operation_that_the_qp_forbids)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("qp-access");
    p.b->attributes.access = HCA_ACCESS_REMOTE_READ;
    qp_connect(p.a, p.b);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(p.at_b, 0));
    expect_invalid_request(&p);
}

TEST(rc_error, lengths_that_cannot_be)
{
    Pair p = pair_new(HCA_QP_RC);
    const uint32_t most = p.a->card->caps.max_message;

    cites("request-length");
    post(p.a, SEND, .sge = { sge(p.at_a, 0, most), sge(p.at_a, 0, 1) });
    expect_send_error(p.a, LOCAL_LENGTH);
    pair_reconnect(&p);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, UINT32_MAX), sge(p.at_a, 0, 2) });
    expect_send_error(p.a, LOCAL_LENGTH);
    pair_reconnect(&p);
    post(p.a, FETCH_ADD, .sge = { sge(p.at_a, 0, 4) },
         .remote = remote(p.at_b, 0), .atomic.swap_or_add = 1);
    expect_send_error(p.a, LOCAL_LENGTH);
}

TEST(rc_error, an_error_keeps_its_place_in_the_queue)
{
    Pair p = pair_new(HCA_QP_RC);
    Request write = { .opcode = HCA_WQE_WRITE, .unsignaled = true };

    cites("error-order");
    for (size_t i = 0; i < 3; i++) {
        write.sge[0] = sge(p.at_a, i == 1 ? PAIR_REGION_SIZE : 0, 100);
        write.remote = remote(p.at_b, 100 * i);
        qp_write_request(p.a, &write);
    }
    qp_submit(p.a);
    g_assert_cmpuint(expect_send_error(p.a, LOCAL_PROTECTION).wqe, ==, 1);
    g_assert_cmpuint(expect_send_error(p.a, FLUSHED).wqe, ==, 2);
    assert_holds(p.at_b, 0, p.at_a->data, 100);
}

TEST(rc_error, one_failure_harms_no_other_qp)
{
    Pair p = pair_new(HCA_QP_RC);
    Pair other = pair_between(p.a->card, p.b->card, HCA_QP_RC);

    qp_connect(other.a, other.b);
    post(p.a, READ, .sge = { sge(p.at_a, 0, 8) },
         .remote = remote(p.at_b, PAIR_REGION_SIZE));
    expect_send_error(p.a, REMOTE_ACCESS);
    expect_event(p.b->card, QP_ACCESS_ERROR, p.b->handle);
    pair_exchange(&other, 5000);
}
