/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Resizing, moderation and timestamps of CQs. */
#include "driver/driver.h"

/* The pair's a completes into a CQ of four entries. */
static Pair pair_with_small_cq(uint32_t flags)
{
    Card *card = card_new(NULL);
    Qp *a = qp_prepare(card, HCA_QP_RC);
    Pair p;

    a->send_cq = cq_prepare(card, 2);
    a->send_cq->input->flags = flags;
    assert_status(cq_create(a->send_cq), OK);
    p = pair_of(a, qp_prepare(card, HCA_QP_RC));
    qp_connect(p.a, p.b);
    return p;
}

static void post_writes(Pair *p, unsigned count)
{
    while (count--) {
        post(p->a, WRITE, .remote = remote(p->at_b, 0));
    }
}

static void complete_writes(Pair *p, unsigned count)
{
    post_writes(p, count);
    cq_await(p->a->send_cq, p->a->send_ring.count - p->a->send_cq->ring.count);
}

static void assert_in_order(Pair *p, unsigned count)
{
    while (count--) {
        uint32_t next = p->a->send_cq->ring.count;

        g_assert_cmpuint(expect_done(p->a, WRITE).wqe, ==, next);
    }
}

static uint8_t resize(Cq *cq, unsigned log_entries)
{
    Ring ring = ring_new(cq->card, log_entries, cq->ring.shape.log_stride);
    struct hca_resized_cq output = { 0 };
    uint8_t status =
        ring_resize(cq->card, HCA_CMD_RESIZE_CQ, cq->handle, &ring, &output);

    if (status != HCA_STATUS_OK) {
        return status;
    }
    ring.count = cq->ring.count;
    for (uint32_t count = ring.count; count != output.producer; count++) {
        struct hca_cqe *cqe = ring_entry(&ring, count);

        *cqe = *(struct hca_cqe *)ring_entry(&cq->ring, count);
        cqe->owner = HCA_ENTRY_VALID | (count >> log_entries & 1);
    }
    cq->ring = ring;
    return status;
}

TEST(cq, resize)
{
    Pair p = pair_with_small_cq(0);
    Cq *cq = p.a->send_cq;

    cites("cq-resize");
    complete_writes(&p, 4);
    assert_in_order(&p, 1);
    assert_status(resize(cq, 1), BAD_PARAMETER);
    complete_writes(&p, 1);
    assert_status(resize(cq, 5), OK);
    complete_writes(&p, 28);
    assert_in_order(&p, 30);
    assert_status(resize(cq, 1), OK);
    assert_in_order(&p, 2);

    /* The new size is the one that overruns. */
    complete_writes(&p, 2);
    post_writes(&p, 1);
    expect_event(cq->card, CQ_ERROR, cq->handle);
    expect_event(cq->card, QP_FATAL, p.a->handle);
    assert_status(resize(cq, 5), BAD_OBJECT_STATE);
}

TEST(cq, resize_under_traffic)
{
    Pair p = pair_with_small_cq(0);

    cites("cq-resize");
    assert_status(resize(p.a->send_cq, 6), OK);
    for (unsigned round = 0; round < 20; round++) {
        for (unsigned i = 0; i < 50; i++) {
            qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_WRITE,
                                              .sge = { sge(p.at_a, 0, 60000) },
                                              .remote = remote(p.at_b, 0) });
        }
        qp_submit(p.a);
        assert_status(resize(p.a->send_cq, 6 + round % 3), OK);
        assert_in_order(&p, 50);
    }
    assert_holds(p.at_b, 0, p.at_a->data, 60000);
}

static void expect_completion_event(Cq *cq)
{
    eq_expect(cq->card->completions, HCA_EVENT_COMPLETION, cq->handle);
}

TEST(cq, moderation)
{
    Pair p = pair_with_small_cq(0);
    Cq *cq = p.a->send_cq;
    Card *card = cq->card;

    cites("cq-moderation");
    assert_status(cq_moderate(cq, 3, 100), OK);
    cq_arm(cq);
    complete_writes(&p, 2);
    eq_expect_none(card->completions);
    complete_writes(&p, 1);
    expect_completion_event(cq);
    assert_in_order(&p, 3);

    cq_arm(cq);
    vm_step(card->vm, MILLISECOND);
    complete_writes(&p, 1);
    vm_step(card->vm, 99 * MICROSECOND);
    complete_writes(&p, 1);
    eq_expect_none(card->completions);
    vm_step(card->vm, MICROSECOND);
    expect_completion_event(cq);
    assert_in_order(&p, 2);

    /* Turning it off releases an event that waits. */
    cq_arm(cq);
    complete_writes(&p, 1);
    assert_status(cq_moderate(cq, 3, 0), OK);
    expect_completion_event(cq);
    vm_step(card->vm, MILLISECOND);
    eq_expect_none(card->completions);
}

TEST(cq, destroyed_while_its_event_waits)
{
    Pair p = pair_with_small_cq(0);
    Cq *cq = p.a->send_cq;

    assert_status(cq_moderate(cq, 3, 100), OK);
    complete_writes(&p, 1);
    cq_arm(cq);
    assert_status(command_on(cq->card, HCA_CMD_DESTROY_QP, p.a->handle), OK);
    assert_status(command_on(cq->card, HCA_CMD_DESTROY_CQ, cq->handle), OK);
    vm_step(cq->card->vm, MILLISECOND);
    eq_expect_none(cq->card->completions);
}

TEST(cq, timestamps)
{
    Pair p = pair_with_small_cq(HCA_CQ_TIMESTAMPS);
    Card *card = p.a->card;

    cites("cq-timestamps");
    for (int i = 0; i < 2; i++) {
        vm_step(card->vm, 5 * SECOND + 1);
        post_recv(p.b, sge(p.at_b, 0, 0));
        post(p.a, SEND);
        g_assert_cmpuint(expect_done(p.a, SEND).timestamp, ==,
                         card_clock(card));
        g_assert_cmpuint(expect_received(p.b, 0).timestamp, ==, 0);
    }
}
