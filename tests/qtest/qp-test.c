/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: their creation, states, queues and doorbells. */
#include "driver/driver.h"

static void assert_needs_each_attribute(enum hca_qp_type type)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_new(card, type);

    cites("qp-transitions");
    qp_aim(qp, qp);
    for (unsigned state = HCA_QP_INIT; state <= HCA_QP_RTS; state++) {
        uint32_t required = qp_required(qp, state);

        for (uint32_t bit = 1; bit <= required; bit <<= 1) {
            if (required & bit) {
                assert_status(qp_modify(qp, state, required & ~bit),
                              BAD_PARAMETER);
            }
        }
        assert_status(qp_modify(qp, state, required | HCA_QP_ATTR_DRAIN_EVENT),
                      BAD_PARAMETER);
        g_assert_cmpuint(qp_query(qp).state, ==, state - 1);
        assert_status(qp_modify(qp, state, required), OK);
    }
}

TEST(qp, rc_attributes)
{
    assert_needs_each_attribute(HCA_QP_RC);
}

TEST(qp, ud_attributes)
{
    assert_needs_each_attribute(HCA_QP_UD);
}

TEST(qp, gsi_attributes)
{
    assert_needs_each_attribute(HCA_QP_GSI);
}

TEST(qp, missing_transitions)
{
    Qp *qp = qp_new(card_new(NULL), HCA_QP_UD);

    cites("qp-transitions");
    assert_status(qp_modify(qp, HCA_QP_RTR, 0), BAD_OBJECT_STATE);
    qp_advance(qp, HCA_QP_INIT);
    assert_status(qp_modify(qp, HCA_QP_RTS, HCA_QP_ATTR_SEND_PSN),
                  BAD_OBJECT_STATE);
    qp_advance(qp, HCA_QP_RTS);
    assert_status(qp_modify(qp, HCA_QP_RTR, 0), BAD_OBJECT_STATE);
    assert_status(qp_modify(qp, HCA_QP_SQE, 0), BAD_OBJECT_STATE);
    assert_status(qp_modify(qp, HCA_QP_ERROR + 1, 0), BAD_PARAMETER);
    assert_status(qp_modify(qp, HCA_QP_ERROR, 0), OK);
    assert_status(qp_modify(qp, HCA_QP_RTS, 0), BAD_OBJECT_STATE);
    qp_reset(qp);
    assert_qp_state(qp, RESET);
}

/* Refuses the step with one attribute changed to this value. */
#define assert_out_of_range(qp, state, field, value)                        \
    do {                                                                    \
        struct hca_qp_attributes good = (qp)->attributes;                   \
                                                                            \
        qp_advance(qp, HCA_QP_##state - 1);                                 \
        (qp)->attributes.field = (value);                                   \
        assert_status(                                                      \
            qp_modify(qp, HCA_QP_##state, qp_required(qp, HCA_QP_##state)), \
            BAD_PARAMETER);                                                 \
        (qp)->attributes = good;                                            \
    } while (0)

TEST(qp, attributes_out_of_range)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_new(card, HCA_QP_RC);

    qp_aim(qp, qp);
    qp->attributes.path.av.flags = HCA_AV_GRH;
    assert_out_of_range(qp, INIT, port, 0);
    assert_out_of_range(qp, INIT, port, 2);
    assert_out_of_range(qp, INIT, path.pkey_index, card->caps.pkeys);
    assert_out_of_range(qp, RTR, mtu, 0);
    assert_out_of_range(qp, RTR, mtu, 6);
    assert_out_of_range(qp, RTR, rnr_timer, 32);
    assert_out_of_range(qp, RTR, responder_depth, card->caps.max_reads + 1);
    assert_out_of_range(qp, RTR, path.av.port, 2);
    assert_out_of_range(qp, RTR, path.av.sl, 16);
    assert_out_of_range(qp, RTR, path.av.sgid_index, card->caps.gids);
    assert_out_of_range(qp, RTS, path.timeout, 32);
    assert_out_of_range(qp, RTS, retries, 8);
    assert_out_of_range(qp, RTS, rnr_retries, 8);
    assert_out_of_range(qp, RTS, initiator_depth, card->caps.max_reads + 1);
    qp_advance(qp, HCA_QP_RTS);
}

TEST(qp, query_returns_what_was_set)
{
    Pair p = pair_unconnected(HCA_QP_RC);
    struct hca_qp_attributes *set = &p.a->attributes;
    struct hca_qp_attributes queried;

    cites("qp-query");
    set->qkey = 0;
    set->rnr_retries = 5;
    set->initiator_depth = 2;
    set->path.timeout = 17;
    set->path.av = (struct hca_address_vector){
        .flags = HCA_AV_GRH,
        .sl = 3,
        .flow_label = 0x12345,
        .traffic_class = 9,
        .hop_limit = 2,
    };
    memcpy(set->path.av.dgid, port_gid(p.b->card, 1, 0).gid, 16);
    qp_connect(p.a, p.b);
    queried = qp_query(p.a);
    g_assert_cmpmem(&queried, sizeof(queried), set, sizeof(*set));

    /* Five packets of 1024 bytes take the PSNs past their wrap. */
    pair_exchange(&p, 5000);
    g_assert_cmphex(qp_query(p.a).send_psn, ==, (set->send_psn + 5) & 0xffffff);
    g_assert_cmphex(qp_query(p.b).recv_psn, ==, (set->send_psn + 5) & 0xffffff);
}

static void assert_not_created(Qp *qp, uint8_t status)
{
    g_assert_cmphex(qp_create(qp), ==, status);
    *qp = *qp_prepare(qp->card, HCA_QP_RC);
}

TEST(qp, bad_parameters)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_prepare(card, HCA_QP_RC);

    qp->input->type = HCA_QP_RAW + 1;
    assert_not_created(qp, HCA_STATUS_BAD_PARAMETER);
    qp->input->type = HCA_QP_RAW;
    assert_not_created(qp, HCA_STATUS_UNSUPPORTED);
    qp->send_ring =
        ring_new(card, card->caps.log_max_wqes + 1, HCA_MIN_LOG_SEND_STRIDE);
    assert_not_created(qp, HCA_STATUS_BAD_PARAMETER);

    qp->send_ring = ring_new(card, 4, HCA_MIN_LOG_SEND_STRIDE - 1);
    assert_not_created(qp, HCA_STATUS_BAD_PARAMETER);
    expect_broken(card, "ring-layout");
    qp->recv_ring = ring_new(card, 4, HCA_MAX_LOG_STRIDE + 1);
    assert_not_created(qp, HCA_STATUS_BAD_PARAMETER);
    expect_broken(card, "ring-layout");

    qp->input->pd = 99;
    assert_not_created(qp, HCA_STATUS_BAD_HANDLE);
    expect_broken(card, "live-handle");
    qp->recv_cq->handle = 99;
    assert_not_created(qp, HCA_STATUS_BAD_HANDLE);
    expect_broken(card, "live-handle");
    qp->input->doorbell_page = 99;
    assert_not_created(qp, HCA_STATUS_BAD_HANDLE);
    expect_broken(card, "live-handle");
}

TEST(qp, with_one_queue_each)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.a = qp_prepare(p.a->card, HCA_QP_RC);
    p.a->recv_ring = (Ring){ 0 };
    p.a->recv_cq = NULL;
    p.a->send_ring = ring_new(p.a->card, 0, HCA_MIN_LOG_SEND_STRIDE);
    p.b = qp_prepare(p.b->card, HCA_QP_RC);
    p.b->send_ring = (Ring){ 0 };
    p.b->send_cq = NULL;
    p.b->recv_ring = ring_new(p.b->card, 0, HCA_MIN_LOG_RECV_STRIDE);
    assert_status(qp_create(p.a), OK);
    assert_status(qp_create(p.b), OK);
    qp_connect(p.a, p.b);
    for (int i = 0; i < 3; i++) {
        pair_exchange(&p, 100);
    }
}

TEST(qp, numbers_are_not_reused_soon)
{
    Card *card = card_new(NULL);
    Qp *first = qp_new(card, HCA_QP_RC);

    cites("qp-numbers");
    g_assert_cmpuint(first->qpn, >, 1);
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, first->handle), OK);
    g_assert_cmpuint(qp_new(card, HCA_QP_RC)->qpn, !=, first->qpn);
}

TEST(qp, requests_wait_for_rts)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("qp-send-states");
    qp_aim(p.a, p.b);
    qp_aim(p.b, p.a);
    qp_advance(p.a, HCA_QP_RTR);
    qp_advance(p.b, HCA_QP_RTS);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, 0));
    cq_expect_none(p.a->send_cq);
    assert_unchanged(p.at_b);

    qp_advance(p.a, HCA_QP_RTS);
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 0, p.at_a->data, 100);
}

TEST(qp, established_in_rtr)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("qp-established");
    qp_aim(p.a, p.b);
    qp_aim(p.b, p.a);
    qp_advance(p.a, HCA_QP_RTS);
    qp_advance(p.b, HCA_QP_RTR);
    pair_exchange(&p, 100);
    expect_event(p.b->card, QP_ESTABLISHED, p.b->handle);
    pair_exchange(&p, 100);
    eq_expect_none(p.b->card->async);
}

TEST(qp, error_flushes_both_queues)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("qp-flush");
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    for (int i = 0; i < 3; i++) {
        post(p.a, SEND, .unsignaled = true);
        post_recv(p.a, sge(p.at_a, 0, 100));
    }
    assert_status(qp_modify(p.a, HCA_QP_ERROR, 0), OK);
    for (uint32_t i = 0; i < 3; i++) {
        g_assert_cmpuint(expect_send_error(p.a, FLUSHED).wqe, ==, i);
        g_assert_cmphex(expect_recv_error(p.a, FLUSHED).wqe, ==, RECV_TAG(i));
    }

    cites("qp-flush-later");
    post(p.a, SEND, .unsignaled = true);
    g_assert_cmpuint(expect_send_error(p.a, FLUSHED).wqe, ==, 3);
    vm_step(p.a->card->vm, 10 * SECOND);
    post_recv(p.a, sge(p.at_a, 0, 100));
    vm_step(p.a->card->vm, 10 * MILLISECOND);
    g_assert_cmphex(expect_recv_error(p.a, FLUSHED).wqe, ==, RECV_TAG(3));
}

TEST(qp, reset_forgets_in_silence)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("qp-reset");
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    pair_exchange(&p, 100);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    post_recv(p.a, sge(p.at_a, 0, 100));
    qp_reset(p.a);
    vm_step(p.a->card->vm, SECOND);
    cq_expect_none(p.a->send_cq);
    cq_expect_none(p.a->recv_cq);

    pair_reconnect(&p);
    post(p.a, WRITE, .remote = remote(p.at_b, 0));
    g_assert_cmpuint(expect_done(p.a, WRITE).wqe, ==, 0);
    pair_exchange(&p, 100);
}

TEST(qp, destroyed_with_work_in_flight)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    cites("qp-destroyed");
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    post_recv(p.a, sge(p.at_a, 0, 100));
    vm_settle(p.a->card->vm);
    assert_status(command_on(p.a->card, HCA_CMD_DESTROY_QP, p.a->handle), OK);

    post_recv(p.b, sge(p.at_b, 0, 100));
    post(p.b, SEND, .sge = { sge(p.at_b, 0, 100) });
    vm_step(p.a->card->vm, SECOND);
    cq_expect_none(p.a->send_cq);
    cq_expect_none(p.a->recv_cq);
    cq_expect_none(p.b->recv_cq);
}

TEST(qp, wrong_doorbells)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;
    uint32_t own = card->doorbell_page;
    uint32_t foreign = command_alloc(card, HCA_CMD_ALLOC_DOORBELL);

    qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_WRITE });
    vm_settle(card->vm);
    p.a->record->send_producer = 1;
    doorbell_write(card, foreign, DOORBELL(send), p.a->handle);
    expect_broken(card, "doorbell-owner");
    doorbell_write(card, own, DOORBELL(send), p.a->handle + 1);
    expect_broken(card, "doorbell-owner");
    doorbell_write(card, foreign + 1, DOORBELL(send), p.a->handle);
    expect_broken(card, "doorbell-access");
    doorbell_write(card, own, DOORBELL(mode), p.a->handle);
    expect_broken(card, "doorbell-access");
    qpci_io_writew(card->pci, card->doorbells, own * HCA_PAGE_SIZE,
                   p.a->handle);
    expect_broken(card, "doorbell-access");
    cq_expect_none(p.a->send_cq);

    qp_submit(p.a);
    expect_done(p.a, WRITE);
}

/* A qtest has no vCPU to lend, so the device asks to be left alone. */
TEST(qp, idle_register_gives_a_count_of_polls)
{
    Card *card = card_new("");
    uint64_t offset = card->doorbell_page * HCA_PAGE_SIZE + DOORBELL(idle);

    g_assert_cmpuint(bar_read(card, card->doorbells, offset, 4), >, 1000);
}

static void expect_fatal(Qp *qp, const char *rule)
{
    expect_broken(qp->card, rule);
    expect_event(qp->card, QP_FATAL, qp->handle);
    assert_qp_state(qp, ERROR);
}

TEST(qp, send_producer_runs_away)
{
    Pair p = pair_new(HCA_QP_RC);

    p.a->send_ring.count = (1 << QP_LOG_ENTRIES) + 1;
    qp_submit(p.a);
    expect_fatal(p.a, "ring-producer");
    vm_step(p.a->card->vm, SECOND);
    cq_expect_none(p.a->send_cq);
}

TEST(qp, receive_producer_goes_back)
{
    Pair p = pair_new(HCA_QP_RC);

    pair_exchange(&p, 100);
    p.b->record->recv_producer = 0;
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    expect_fatal(p.b, "ring-producer");
    vm_step(p.b->card->vm, SECOND);
    cq_expect_none(p.b->recv_cq);
}

TEST(qp, record_out_of_reach)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_prepare(card, HCA_QP_UD);

    qp->input->record = NOWHERE;
    assert_status(qp_create(qp), OK);
    qp_advance(qp, HCA_QP_RTS);
    qp_submit(qp);
    expect_fatal(qp, "dma-reach");
    /* Once more, as it looks for receives to flush. */
    expect_broken(card, "dma-reach");
}

TEST(qp, send_ring_out_of_reach)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_prepare(card, HCA_QP_UD);
    struct hca_created_qp created;

    /* The first QP serves only to fill in the input. */
    assert_status(qp_create(qp), OK);
    qp->input->addresses[0] = NOWHERE;
    assert_status(command(card, HCA_CMD_CREATE_QP, qp->input,
                          qp_input_length(qp->input), &created,
                          sizeof(created)),
                  OK);
    qp->handle = created.handle;
    qp_advance(qp, HCA_QP_RTS);
    post(qp, SEND, .datagram = datagram_to(qp));
    expect_fatal(qp, "dma-reach");
    cq_expect_none(qp->send_cq);
}

static void assert_malformed(Pair *p)
{
    qp_submit(p->a);
    expect_send_error(p->a, LOCAL_OPERATION);
    expect_broken(p->a->card, "wqe-layout");
    assert_qp_state(p->a, ERROR);
    pair_reconnect(p);
}

TEST(qp, malformed_requests)
{
    Pair p = pair_new(HCA_QP_RC);
    Request write = { .opcode = HCA_WQE_WRITE, .remote = remote(p.at_b, 0) };
    struct hca_wqe_control *control;

    qp_write_request(p.a, &write)->opcode = 0;
    assert_malformed(&p);
    qp_write_request(p.a, &write)->opcode = 0xff;
    assert_malformed(&p);
    qp_write_request(p.a, &write)->flags = HCA_WQE_CHECKSUM << 1;
    assert_malformed(&p);
    qp_write_request(p.a, &write)->count = UINT16_MAX;
    assert_malformed(&p);
    control = qp_write_request(p.a, &write);
    control->flags |= HCA_WQE_INLINE;
    control->count = 1 << HCA_MAX_LOG_STRIDE;
    assert_malformed(&p);
    write.remote.reserved = 1;
    qp_write_request(p.a, &write);
    assert_malformed(&p);
}

TEST(qp, malformed_receive)
{
    Pair p = pair_new(HCA_QP_RC);

    post_recv(p.b, sge(p.at_b, 0, 100))->count = UINT16_MAX;
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    g_assert_cmphex(expect_recv_error(p.b, LOCAL_OPERATION).wqe, ==,
                    RECV_TAG(0));
    expect_broken(p.b->card, "wqe-layout");
    expect_send_error(p.a, REMOTE_OPERATION);
}
