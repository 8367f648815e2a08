/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues: their rings, arming and overrun. */
#include "driver/driver.h"

/* A pair whose first QP completes its requests on `cq`. */
static Pair pair_on(Cq *cq)
{
    Pair p = pair_between(cq->card, cq->card, HCA_QP_RC);

    assert_status(cq_create(cq), OK);
    p.a = qp_prepare(cq->card, HCA_QP_RC);
    p.a->send_cq = cq;
    assert_status(qp_create(p.a), OK);
    qp_connect(p.a, p.b);
    return p;
}

static void complete_one(Pair *p)
{
    post(p->a, WRITE, .remote = remote(p->at_b, 0));
    vm_settle(p->a->card->vm);
}

static void expect_notice(Cq *cq)
{
    eq_expect(cq->card->completions, HCA_EVENT_COMPLETION, cq->handle);
}

static void expect_no_notice(Cq *cq)
{
    eq_expect_none(cq->card->completions);
}

TEST(cq, laps_of_a_ring_of_several_pages)
{
    Pair p = pair_on(cq_prepare(card_new(NULL), 7));

    cites("entry-owner");
    for (uint32_t i = 0; i < 300; i++) {
        post(p.a, WRITE, .remote = remote(p.at_b, 0));
        g_assert_cmpuint(expect_done(p.a, WRITE).wqe, ==, i);
    }
    cq_expect_none(p.a->send_cq);
}

TEST(cq, ring_in_a_large_page)
{
    Card *card = card_new(NULL);
    Cq *cq = cq_prepare(card, 8);
    struct hca_cqe *entries = vm_alloc(card->vm, 64 * KiB, 64 * KiB);
    Pair p;

    cq->ring.shape.pages = 1;
    cq->ring.shape.log_page_size = 16;
    cq->input->ring = cq->ring.shape;
    cq->input->addresses[0] = vm_address(card->vm, entries);
    p = pair_on(cq);
    for (uint32_t i = 0; i < 100; i++) {
        post(p.a, WRITE, .remote = remote(p.at_b, 0));
        WAIT_UNTIL(qatomic_load_acquire(&entries[i].owner));
        g_assert_cmpuint(entries[i].wqe, ==, i);
    }
}

TEST(cq, one_event_for_each_arming)
{
    Cq *cq = cq_prepare(card_new(NULL), 4);
    Pair p = pair_on(cq);

    cites("cq-arm");
    complete_one(&p);
    expect_done(p.a, WRITE);
    expect_no_notice(cq);

    eq_arm(cq->card->completions);
    cq_arm(cq);
    cq_arm(cq);
    expect_no_notice(cq);
    complete_one(&p);
    complete_one(&p);
    expect_notice(cq);
    expect_no_notice(cq);
    g_assert_true(card_interrupted(cq->card, VECTOR_COMPLETIONS));
}

TEST(cq, arming_late_loses_nothing)
{
    Cq *cq = cq_prepare(card_new(NULL), 4);
    Pair p = pair_on(cq);

    cites("cq-arm-race");
    complete_one(&p);
    cq_await(cq, 1);
    cq_arm(cq);
    expect_notice(cq);

    /* That entry has had its event, though it is still not consumed. */
    cq_arm(cq);
    expect_no_notice(cq);
    complete_one(&p);
    expect_notice(cq);
}

static void receive_one(Pair *p, uint8_t flags)
{
    post_recv(p->b, sge(p->at_b, 0, 0));
    post(p->a, SEND, .flags = flags);
    expect_done(p->a, SEND);
}

TEST(cq, armed_for_solicited)
{
    Pair p = pair_new(HCA_QP_RC);
    Cq *cq = p.b->recv_cq;

    cites("cq-arm-solicited");
    receive_one(&p, 0);
    cq_arm_solicited(cq);
    receive_one(&p, 0);
    expect_no_notice(cq);
    receive_one(&p, HCA_WQE_SOLICITED);
    expect_notice(cq);
    g_assert_cmphex(expect_received(p.b, 0).flags, ==, 0);
    g_assert_cmphex(expect_received(p.b, 0).flags, ==, 0);
    g_assert_cmphex(expect_received(p.b, 0).flags, ==, HCA_CQE_SOLICITED);

    /* Arming for solicited entries does not narrow an arming for any. */
    cq_arm(cq);
    cq_arm_solicited(cq);
    receive_one(&p, 0);
    expect_notice(cq);

    cq_arm_solicited(cq);
    post_recv(p.b, sge(p.at_b, 0, 0));
    assert_status(qp_modify(p.b, HCA_QP_ERROR, 0), OK);
    expect_notice(cq);
}

TEST(cq, armed_late_for_solicited)
{
    Pair p = pair_new(HCA_QP_RC);
    Cq *cq = p.b->recv_cq;

    cites("cq-arm-race");
    receive_one(&p, HCA_WQE_SOLICITED);
    receive_one(&p, 0);
    expect_received(p.b, 0);
    cq_arm_solicited(cq);
    expect_no_notice(cq);
    receive_one(&p, HCA_WQE_SOLICITED);
    expect_notice(cq);

    receive_one(&p, HCA_WQE_SOLICITED);
    receive_one(&p, 0);
    cq_arm_solicited(cq);
    expect_notice(cq);
}

TEST(cq, waiting_events_merge_and_go_with_their_cq)
{
    Card *card = card_new(NULL);
    Cq *kept;
    Cq *destroyed;
    Pair p;
    Pair q;

    cites("eq-backlog");
    card->completions = eq_new(card, 0, 0, VECTOR_SPARE);
    kept = cq_prepare(card, 4);
    destroyed = cq_prepare(card, 4);
    p = pair_on(kept);
    q = pair_on(destroyed);
    for (int i = 0; i < 3; i++) {
        cq_arm(kept);
        complete_one(&p);
        cq_arm(destroyed);
        complete_one(&q);
    }
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, q.a->handle), OK);
    assert_status(command_on(card, HCA_CMD_DESTROY_CQ, destroyed->handle), OK);
    expect_notice(kept);
    expect_notice(kept);
    expect_no_notice(kept);
}

TEST(cq, events_go_to_its_own_eq)
{
    Card *card = card_new(NULL);
    Eq *eq = eq_new(card, 4, 0, VECTOR_SPARE);
    Cq *cq = cq_prepare(card, 4);
    Pair p;

    cq->input->eq = eq->number;
    p = pair_on(cq);
    eq_arm(eq);
    eq_arm(card->completions);
    cq_arm(cq);
    complete_one(&p);
    eq_expect(eq, HCA_EVENT_COMPLETION, cq->handle);
    g_assert_true(card_interrupted(card, VECTOR_SPARE));
    g_assert_false(card_interrupted(card, VECTOR_COMPLETIONS));
}

static void expect_cq_failure(Qp *qp)
{
    expect_event(qp->card, CQ_ERROR, qp->send_cq->handle);
    expect_event(qp->card, QP_FATAL, qp->handle);
    assert_qp_state(qp, ERROR);
}

TEST(cq, overrun)
{
    Pair p = pair_on(cq_prepare(card_new(NULL), 2));

    cites("cq-overrun");
    for (int i = 0; i < 4; i++) {
        complete_one(&p);
    }
    cq_await(p.a->send_cq, 4);
    eq_expect_none(p.a->card->async);
    complete_one(&p);
    expect_cq_failure(p.a);

    for (uint32_t i = 0; i < 4; i++) {
        g_assert_cmpuint(expect_done(p.a, WRITE).wqe, ==, i);
    }
    complete_one(&p);
    cq_expect_none(p.a->send_cq);
}

TEST(cq, overrun_ignored)
{
    Cq *cq = cq_prepare(card_new(NULL), 2);
    Pair p;

    cites("cq-overrun");
    cq->input->flags = HCA_CQ_IGNORE_OVERRUN;
    p = pair_on(cq);
    for (int i = 0; i < 6; i++) {
        complete_one(&p);
    }
    cq->ring.count = 2;
    for (uint32_t i = 2; i < 6; i++) {
        g_assert_cmpuint(expect_done(p.a, WRITE).wqe, ==, i);
    }
}

TEST(cq, consumer_ahead_of_the_device)
{
    Cq *cq = cq_prepare(card_new(NULL), 2);
    Pair p = pair_on(cq);

    cq->record->consumer = 100;
    for (int i = 0; i < 5; i++) {
        complete_one(&p);
    }
    expect_broken(cq->card, "cq-consumer");
    expect_cq_failure(p.a);
}

TEST(cq, ring_out_of_reach)
{
    Cq *cq = cq_prepare(card_new(NULL), 2);
    Pair p;

    cq->input->addresses[0] = NOWHERE;
    p = pair_on(cq);
    complete_one(&p);
    expect_broken(cq->card, "dma-reach");
    expect_cq_failure(p.a);
}

TEST(cq, record_out_of_reach)
{
    Cq *cq = cq_prepare(card_new(NULL), 0);
    Pair p;

    cq->input->record = NOWHERE;
    p = pair_on(cq);
    complete_one(&p);
    complete_one(&p);
    expect_broken(cq->card, "dma-reach");
    expect_cq_failure(p.a);
}

TEST(cq, armed_through_a_foreign_page)
{
    Cq *cq = cq_prepare(card_new(NULL), 4);
    Pair p = pair_on(cq);
    uint32_t page = command_alloc(cq->card, HCA_CMD_ALLOC_DOORBELL);

    doorbell_write(cq->card, page, DOORBELL(arm_cq), cq->handle);
    expect_broken(cq->card, "doorbell-owner");
    doorbell_write(cq->card, page, DOORBELL(arm_cq_solicited), 0xffffffff);
    expect_broken(cq->card, "doorbell-owner");
    complete_one(&p);
    expect_no_notice(cq);
}

/* Refuses the input as it is, and restores it. */
static void assert_refused(Cq *cq, uint8_t status, const char *rule)
{
    g_assert_cmphex(cq_create(cq), ==, status);
    expect_broken(cq->card, rule);
    *cq = *cq_prepare(cq->card, cq->ring.shape.log_entries);
}

static void assert_bad_layout(Cq *cq)
{
    assert_refused(cq, HCA_STATUS_BAD_PARAMETER, "ring-layout");
}

TEST(cq, bad_rings)
{
    Cq *cq = cq_prepare(card_new(NULL), 7);

    cq->input->ring.log_stride--;
    assert_bad_layout(cq);
    cq->input->ring.log_page_size = HCA_LOG_PAGE_SIZE - 1;
    assert_bad_layout(cq);
    cq->input->ring.log_page_size = 255;
    assert_bad_layout(cq);
    cq->input->ring.log_entries++;
    assert_bad_layout(cq);
    cq->input->ring.log_entries--;
    assert_bad_layout(cq);
    cq->input->addresses[1] += 64;
    assert_bad_layout(cq);
    cq->input->record += 4;
    assert_bad_layout(cq);
    cq->input->ring.log_entries = 255;
    assert_status(cq_create(cq), BAD_PARAMETER);
}

TEST(cq, bad_parameters)
{
    Cq *cq = cq_prepare(card_new(NULL), 4);

    cq->input->eq = 9;
    assert_refused(cq, HCA_STATUS_BAD_HANDLE, "live-handle");
    cq->input->doorbell_page++;
    assert_refused(cq, HCA_STATUS_BAD_HANDLE, "live-handle");
    cq->input->flags = HCA_CQ_IGNORE_OVERRUN << 1;
    assert_refused(cq, HCA_STATUS_BAD_PARAMETER, "reserved-zero");
    assert_status(cq_create(cq), OK);
}
