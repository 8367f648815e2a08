/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues. */
#include "driver/driver.h"

#define LOG_ENTRIES 3

static Srq *cabled_srq(Card **sender)
{
    Card *receiver;

    cards_new_cabled(sender, &receiver);
    return srq_new(receiver, LOG_ENTRIES);
}

/* In RESET; b takes its receives from the SRQ. */
static Pair pair_into(Card *sender, Srq *srq, enum hca_qp_type type)
{
    Qp *b = qp_prepare(srq->card, type);

    qp_use_srq(b, srq);
    return pair_of(qp_prepare(sender, type), b);
}

static Pair connected_pair(void)
{
    Card *sender;
    Srq *srq = cabled_srq(&sender);
    Pair p = pair_into(sender, srq, HCA_QP_RC);

    qp_connect(p.a, p.b);
    return p;
}

/* Entry N is for the 100 bytes at 100 * N. */
static void fill(Pair *p, unsigned count)
{
    Srq *srq = p->b->srq;

    while (count--) {
        post_srq_recv(srq, sge(p->at_b, 100UL * srq->ring.count, 100));
    }
}

static void assert_takes(Pair *p, unsigned entry)
{
    post(p->a, SEND, .sge = { sge(p->at_a, entry, 100) });
    expect_done(p->a, SEND);
    g_assert_cmphex(expect_received(p->b, 100).wqe, ==, RECV_TAG(entry));
    assert_holds(p->at_b, 100UL * entry, p->at_a->data + entry, 100);
}

static uint8_t arm(Srq *srq, uint32_t limit)
{
    struct hca_srq_limit input = { srq->handle, limit };

    return command_in(srq->card, HCA_CMD_ARM_SRQ, &input);
}

static uint32_t query_limit(Srq *srq)
{
    struct hca_handle input = { .handle = srq->handle };
    struct hca_srq_limit output = { 0 };

    assert_status(command(srq->card, HCA_CMD_QUERY_SRQ, &input, sizeof(input),
                          &output, sizeof(output)),
                  OK);
    return output.limit;
}

static uint8_t resize(Srq *srq, unsigned log_entries, unsigned log_stride,
                      uint32_t oldest)
{
    Ring ring = ring_new(srq->card, log_entries, log_stride);
    uint8_t status;

    for (ring.count = oldest; ring.count != srq->ring.count; ring.count++) {
        memcpy(ring_entry(&ring, ring.count),
               ring_entry(&srq->ring, ring.count),
               1U << HCA_MIN_LOG_RECV_STRIDE);
    }
    status = ring_resize(srq->card, HCA_CMD_RESIZE_SRQ, srq->handle, &ring,
                         &(struct hca_resized_cq){ 0 });
    if (status == HCA_STATUS_OK) {
        memset(srq->ring.memory, 0xee,
               (size_t)srq->ring.shape.pages * HCA_PAGE_SIZE);
        srq->ring = ring;
    }
    return status;
}

TEST(srq, shared_by_each_transport)
{
    static const uint8_t types[] = { HCA_QP_RC, HCA_QP_UC, HCA_QP_UD };
    Card *sender;
    Srq *srq = cabled_srq(&sender);
    Region *buffers = region_new(srq->card, 600, ACCESS_ALL);

    cites("srq-sharing");
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        post_srq_recv(srq, sge(buffers, 200 * i, 200));
    }
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        Pair p = pair_into(sender, srq, types[i]);
        uint32_t skipped = types[i] == HCA_QP_UD ? GRH_SIZE : 0;

        qp_connect(p.a, p.b);
        post(p.a, SEND, .sge = { sge(p.at_a, 0, 99) },
             .datagram = datagram_to(p.b));
        g_assert_cmphex(expect_received(p.b, skipped + 99).wqe, ==,
                        RECV_TAG(i));
        assert_holds(buffers, 200 * i + skipped, p.at_a->data, 99);
    }
}

TEST(srq, empty_or_with_a_foreign_key)
{
    Card *sender;
    Card *receiver = cabled_srq(&sender)->card;
    Srq *srq = srq_prepare(receiver, LOG_ENTRIES);
    Pair p;

    cites("srq-sharing");
    srq->input->pd = command_alloc(receiver, HCA_CMD_ALLOC_PD);
    assert_status(srq_create(srq), OK);
    p = pair_into(sender, srq, HCA_QP_RC);
    qp_connect(p.a, p.b);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    pair_expect_failure(&p, HCA_CQE_RNR_RETRIES_EXCEEDED);

    /* The key is of the QP's PD, and not of the SRQ's. */
    fill(&p, 1);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    expect_send_error(p.a, REMOTE_OPERATION);
    expect_recv_error(p.b, LOCAL_PROTECTION);
    expect_event(receiver, QP_LAST_WQE, p.b->handle);
}

TEST(srq, last_wqe)
{
    Card *sender;
    Srq *srq = cabled_srq(&sender);
    Pair slow = pair_into(sender, srq, HCA_QP_RC);
    Pair other = pair_into(sender, srq, HCA_QP_RC);

    cites("srq-last-wqe");
    pair_enlarge(&slow);
    slow.a->attributes.path.av.static_rate = SLOW_RATE;
    qp_connect(slow.a, slow.b);
    qp_connect(other.a, other.b);
    post_srq_recv(srq, sge(slow.at_b, 0, SLOW_LENGTH));
    fill(&other, 2);
    post(slow.a, SEND, .sge = { sge(slow.at_a, 0, SLOW_LENGTH) });
    cq_expect_none(slow.b->recv_cq);
    assert_takes(&other, 1);

    assert_status(qp_modify(slow.b, HCA_QP_ERROR, 0), OK);
    g_assert_cmphex(expect_recv_error(slow.b, FLUSHED).wqe, ==, RECV_TAG(0));
    expect_event(srq->card, QP_LAST_WQE, slow.b->handle);
    cq_expect_none(slow.b->recv_cq);
    region_ignore(slow.at_b, 0, SLOW_LENGTH);
    assert_takes(&other, 2);
}

TEST(srq, limit)
{
    Pair p = connected_pair();
    Srq *srq = p.b->srq;

    cites("srq-limit");
    assert_status(arm(srq, (1 << LOG_ENTRIES) + 1), BAD_PARAMETER);
    fill(&p, 3);
    assert_takes(&p, 0);
    /* The device has not seen these yet, and must count them. */
    fill(&p, 2);
    assert_status(arm(srq, 3), OK);
    assert_takes(&p, 1);
    eq_expect_none(srq->card->async);
    g_assert_cmpuint(query_limit(srq), ==, 3);

    assert_takes(&p, 2);
    expect_event(srq->card, SRQ_LIMIT, srq->handle);
    g_assert_cmpuint(query_limit(srq), ==, 0);
    assert_status(arm(srq, 5), OK);
    assert_status(arm(srq, 0), OK);
    assert_takes(&p, 3);
    eq_expect_none(srq->card->async);
}

TEST(srq, resize)
{
    Pair p = connected_pair();
    Srq *srq = p.b->srq;
    unsigned stride = srq->ring.shape.log_stride;

    cites("srq-resize");
    fill(&p, 8);
    assert_takes(&p, 0);
    assert_status(resize(srq, 2, stride, 1), BAD_PARAMETER);
    assert_status(resize(srq, 5, stride + 1, 1), BAD_PARAMETER);
    expect_broken(srq->card, "ring-layout");
    assert_takes(&p, 1);

    assert_status(resize(srq, 5, stride, 2), OK);
    fill(&p, 26);
    for (unsigned entry = 2; entry < 32; entry++) {
        assert_takes(&p, entry);
    }
    assert_status(resize(srq, 1, stride, 32), OK);
    assert_takes(&p, 32);
    assert_takes(&p, 33);
}

TEST(srq, producer_runs_away)
{
    Card *sender;
    Srq *srq = cabled_srq(&sender);

    cites("srq-error");
    srq->record->recv_producer = (1 << LOG_ENTRIES) + 1;
    for (int i = 0; i < 2; i++) {
        Pair p = pair_into(sender, srq, HCA_QP_RC);

        qp_connect(p.a, p.b);
        post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
        expect_send_error(p.a, REMOTE_OPERATION);
        if (!i) {
            expect_broken(srq->card, "ring-producer");
            expect_event(srq->card, SRQ_ERROR, srq->handle);
        }
        expect_event(srq->card, QP_FATAL, p.b->handle);
        expect_event(srq->card, QP_LAST_WQE, p.b->handle);
    }
    assert_status(arm(srq, 1), BAD_OBJECT_STATE);
}

TEST(srq, destroyed_after_its_qps)
{
    Pair p = connected_pair();
    Card *card = p.b->card;
    uint32_t handle = p.b->srq->handle;

    assert_status(command_on(card, HCA_CMD_DESTROY_SRQ, handle), BUSY);
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, p.b->handle), OK);
    assert_status(command_on(card, HCA_CMD_DESTROY_SRQ, handle), OK);
    assert_status(arm(p.b->srq, 0), BAD_HANDLE);
    expect_broken(card, "live-handle");
}
