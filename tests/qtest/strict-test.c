/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Strict mode's findings, and the lawful programs that must cause none. */
#include "driver/cx4_work.h"
#include "driver/migration.h"
#include "driver/strict.h"

#define HALF (PAIR_REGION_SIZE / 2)

static void change_byte(Region *region, size_t offset)
{
    uint8_t other = ~region->data[offset];

    region_write(region, offset, &other, 1);
}

static void write_and_change(Pair *p, size_t offset)
{
    post(p->a, WRITE, .sge = { sge(p->at_a, 0, 100), sge(p->at_a, 200, HALF) },
         .remote = remote(p->at_b, 0));
    change_byte(p->at_a, offset);
    await_done(p->a, WRITE);
    region_ignore(p->at_b, 0, 100 + HALF);
}

TEST(strict, names_the_first_changed_byte_of_a_source)
{
    Pair p = strict_pair();
    QDict *row;

    write_and_change(&p, 150);
    assert_findings(p.a->card, 0);
    write_and_change(&p, 20200);
    row = assert_finding(p.a->card, p.a->qpn, "source-changed",
                         "a write of 32868 bytes at *: byte 20100 was *");
    assert_cell(row, "opcode", "write");
    assert_cell(row, "address", test_format("0x%" PRIx64, p.at_a->iova));
    assert_number(row, "byte", 20100);
    g_assert_cmpuint(p.at_b->data[20100], ==, p.at_a->data[20200]);

    write_and_change(&p, 0);
    assert_findings(p.a->card, 1);
    assert_number(shown_row(p.a->card, "findings", NULL, NULL), "count", 2);
}

TEST(strict, a_retransmission_reads_the_source_again)
{
    Pair p = strict_pair();
    Card *card = p.a->card;

    post(p.a, SEND, .sge = { sge(p.at_a, 0, 64) });
    STEP_UNTIL(card, count_rows(card, "refusals"));
    change_byte(p.at_a, 63);
    post_recv(p.b, sge(p.at_b, 0, 64));
    await_received(p.b, 64);
    await_done(p.a, SEND);
    assert_holds(p.at_b, 0, p.at_a->data, 64);
    assert_finding(card, p.a->qpn, "source-changed", "a send *byte 63 *");
}

TEST(strict, a_source_is_watched_until_its_completion_or_an_answer)
{
    Pair p = strict_pair();
    Card *card = p.a->card;

    for (int answered = 1; answered >= 0; answered--) {
        post(p.a, WRITE, .sge = { sge(p.at_a, 0, 64) },
             .remote = remote(p.at_b, 0));
        STEP_UNTIL(card, !memcmp(p.at_b->data, p.at_a->data, 64));
        assert_holds(p.at_b, 0, p.at_a->data, 64);
        /* A stream is not late, so it arrives before the completion. */
        for (int i = 0; answered && i < 16; i++) {
            qp_write_request(
                p.b, &(Request){ .opcode = HCA_WQE_WRITE, .unsignaled = true });
        }
        qp_submit(p.b);
        change_byte(p.at_a, 5);
        await_done(p.a, WRITE);
        assert_findings(card, !answered);
    }
    assert_finding(card, p.a->qpn, "source-changed", "a write *byte 5 *");
}

TEST(strict, kinds_are_turned_off_singly)
{
    Pair p = pair_looped(strict_card(",strict-ignore=not-ready+source_changed"),
                         HCA_QP_RC);

    write_and_change(&p, 0);
    assert_findings(p.a->card, 0);
    g_assert_null(rule_refusal(p.a->card, "strict-ignore", "cq-overflow"));
    write_and_change(&p, 0);
    assert_findings(p.a->card, 1);
    g_assert_nonnull(strstr(vm_refusal("strict-ignore=sauce"),
                            "'sauce' is no kind of finding: use source-"));
}

TEST(strict, the_kernel_owns_only_the_header_of_a_send)
{
    Card *card = strict_card("");
    Qp *a = qp_prepare(card, HCA_QP_RC);
    Pair p;

    a->input->flags = HCA_QP_PRIVILEGED;
    p = pair_of(a, qp_prepare(card, HCA_QP_RC));
    qp_connect(p.a, p.b);
    write_and_change(&p, 0);
    for (int offset = 64; offset >= 0; offset -= 64) {
        assert_findings(card, 0);
        post_recv(p.b, sge(p.at_b, 0, 128));
        post(a, SEND, .sge = { sge(p.at_a, 0, 64), sge(p.at_a, 64, 64) });
        change_byte(p.at_a, offset);
        await_received(p.b, 128);
        await_done(a, SEND);
        assert_holds(p.at_b, 0, p.at_a->data, 128);
    }
    assert_finding(card, a->qpn, "source-changed", "*byte 0 *");
}

TEST(strict, a_read_owns_its_destination)
{
    Pair p = strict_pair();

    post(p.a, READ, .sge = { sge(p.at_a, 10, HALF) },
         .remote = remote(p.at_b, 0));
    g_assert_cmphex(p.at_a->data[10], ==, POISON);
    g_assert_cmphex(p.at_a->data[10 + HALF - 1], ==, POISON);
    p.at_a->data[10 + 17000] = 7;
    await_done(p.a, READ);
    assert_holds(p.at_a, 10, p.at_b->data, HALF);
    assert_finding(p.a->card, p.a->qpn, "destination-changed",
                   "a read of 32768 bytes *: byte 17000 became 0x07");
}

TEST(strict, a_read_spoils_no_earlier_request)
{
    Pair p = strict_pair();
    const uint8_t *original = g_memdup2(p.at_a->data, 100);

    test_defer(g_free, (void *)original);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, 0), .unsignaled = true);
    for (int i = 0; i < 2; i++) {
        post(p.a, READ, .sge = { sge(p.at_a, 0, 100) },
             .remote = remote(p.at_b, 0));
    }
    await_done(p.a, READ);
    await_done(p.a, READ);
    assert_holds(p.at_b, 0, original, 100);
    assert_findings(p.a->card, 0);
}

static void read_and_forward(Pair *p, uint8_t flags)
{
    post(p->a, READ, .sge = { sge(p->at_a, 100, 100) },
         .remote = remote(p->at_b, 0), .unsignaled = true);
    post(p->a, WRITE, .flags = flags, .sge = { sge(p->at_a, 60, 100) },
         .remote = remote(p->at_b, 1000));
    await_done(p->a, WRITE);
    assert_holds(p->at_a, 100, p->at_b->data, 100);
}

TEST(strict, only_a_fence_lets_a_request_send_what_a_read_fills)
{
    Pair p = strict_pair();

    read_and_forward(&p, HCA_WQE_FENCE);
    assert_holds(p.at_b, 1000, p.at_a->data + 60, 100);
    assert_findings(p.a->card, 0);
    read_and_forward(&p, 0);
    g_assert_cmphex(p.at_b->data[1040], ==, POISON);
    region_ignore(p.at_b, 1000, 100);
    assert_findings(p.a->card, 1);
    assert_finding(p.a->card, p.a->qpn, "unfenced-read",
                   "a write * from byte 40 on, that an earlier read has *");
}

TEST(strict, a_key_must_outlive_its_requests)
{
    Pair p = strict_pair();
    Card *card = p.a->card;
    Region *brief = region_new(card, 100, ACCESS_ALL);

    /* After ERROR, nothing uses it. */
    post(p.a, WRITE, .sge = { sge(brief, 0, 100) },
         .remote = remote(p.at_b, 0));
    assert_status(qp_modify(p.a, HCA_QP_ERROR, 0), OK);
    assert_status(key_destroy(card, brief->key), OK);
    pair_expect_failure(&p, HCA_CQE_FLUSHED);
    /* A key that was never good is a plain error. */
    post(p.a, WRITE, .sge = { sge(brief, 0, 100) },
         .remote = remote(p.at_b, 0));
    STEP_UNTIL(card, cq_pending(p.a->send_cq));
    pair_expect_failure(&p, HCA_CQE_LOCAL_PROTECTION);
    assert_findings(card, 0);

    brief = region_new(card, 100, ACCESS_ALL);
    post(p.a, WRITE, .sge = { sge(brief, 0, 100) },
         .remote = remote(p.at_b, 0));
    assert_status(key_destroy(card, brief->key), OK);
    STEP_UNTIL(card, cq_pending(p.a->send_cq));
    expect_send_error(p.a, LOCAL_PROTECTION);
    assert_finding(card, p.a->qpn, "key-destroyed",
                   test_format("a write * region, with key 0x%x, was "
                               "deregistered",
                               brief->key));
    assert_why(p.a, "loc-prot-err", "* any more: it was deregistered");
}

TEST(strict, a_key_must_outlive_its_receives)
{
    Pair p = strict_pair();
    Card *card = p.a->card;
    Region *brief = region_new(card, 100, ACCESS_ALL);

    post_recv(p.b, sge(brief, 0, 100));
    assert_status(key_destroy(card, brief->key), OK);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    STEP_UNTIL(card, cq_pending(p.b->recv_cq));
    expect_recv_error(p.b, LOCAL_PROTECTION);
    assert_finding(card, p.b->qpn, "key-destroyed", "a recv * deregistered");
}

TEST(strict, a_qp_must_outlive_requests_that_are_not_stuck)
{
    Pair p = strict_pair();
    Card *card = p.a->card;

    post(p.a, SEND);
    post(p.a, SEND);
    STEP_UNTIL(card, count_rows(card, "refusals"));
    pair_reconnect(&p);
    assert_findings(card, 0);
    post(p.a, SEND);
    pair_reconnect(&p);
    assert_finding(card, p.a->qpn, "queue-destroyed", "a send of 0 bytes *");

    post(p.b, SEND);
    card_function_reset(card);
    assert_findings(card, 1);
}

TEST(strict, an_address_handle_must_outlive_its_requests)
{
    Card *card = strict_card("");
    Qp *qp = qp_new_datagram(card, HCA_QP_UD);
    struct hca_wqe_control *wqe = qp_write_request(
        qp, &(Request){ .opcode = HCA_WQE_SEND, .datagram = datagram_to(qp) });

    cites("strict-address");
    post_recv(qp, sge(region_new(card, GRH_SIZE, ACCESS_ALL), 0, GRH_SIZE));
    qp_submit(qp);
    ((struct hca_wqe_datagram *)(wqe + 1))->flags = HCA_DATAGRAM_AH_DESTROYED;
    await_received(qp, GRH_SIZE);
    await_done(qp, SEND);
    assert_finding(card, qp->qpn, "ah-destroyed", "a send *");
}

TEST(strict, queues_are_as_deep_as_was_asked)
{
    Card *card = strict_card("");
    Pair p = pair_between(card, card, HCA_QP_RC);

    cites("strict-depths");
    p.a->send_cq->record->send_producer = 3;
    p.b->record->consumer = 5;
    qp_connect(p.a, p.b);
    for (int i = 0; i < 4; i++) {
        assert_findings(card, 0);
        post(p.a, WRITE);
    }
    assert_finding(card, p.a->qpn, "cq-overflow",
                   "* makes 4 signalled requests * which holds 3");

    for (int i = 0; i < 10; i++) {
        assert_findings(card, 1);
        post(p.b, WRITE, .unsignaled = i != 4);
    }
    assert_finding(card, p.b->qpn, "nothing-signaled", "* queue's 5 entries *");
}

TEST(strict, receives_can_overflow_a_cq)
{
    Pair p = strict_pair();
    Card *card = p.a->card;

    p.b->recv_cq->record->send_producer = 2;
    for (unsigned i = 0; i < 4; i++) {
        assert_findings(card, 0);
        post_recv(p.b);
        post(p.a, SEND);
        STEP_UNTIL(card, cq_pending(p.b->recv_cq) > i);
    }
    assert_finding(card, p.b->qpn, "cq-overflow", "* all 2 entries of CQ *");
}

TEST(strict, read_limits_are_exact)
{
    Card *card = strict_card("");
    Pair p = pair_between(card, card, HCA_QP_RC);

    p.b->attributes.responder_depth = 1;
    p.b->attributes.initiator_depth = 0;
    qp_connect(p.a, p.b);
    post(p.b, READ, .remote = remote(p.at_a, 0));
    assert_finding(card, p.b->qpn, "read-limit", "* with max_rd_atomic 0");
    await_done(p.b, READ);

    post(p.a, READ, .remote = remote(p.at_b, 0));
    post(p.a, READ, .remote = remote(p.at_b, 0));
    STEP_UNTIL(card, cq_pending(p.a->send_cq) == 2);
    expect_event(card, QP_REQUEST_ERROR, p.b->handle);
    assert_number(shown_row(card, "findings", NULL, NULL), "count", 2);
    assert_why(p.b, "qp-req-err", "* than the 1 of max_dest_rd_atomic");
}

TEST(strict, an_empty_entry_counts_where_it_would_reach_a_card)
{
    Card *card = strict_card("");
    Srq *srq = srq_new(card, 2);
    Qp *b = qp_prepare(card, HCA_QP_RC);
    Pair p;

    qp_use_srq(b, srq);
    p = pair_of(qp_prepare(card, HCA_QP_RC), b);
    qp_connect(p.a, p.b);
    post_recv(p.a, sge(p.at_a, 0, 0));
    post(b, SEND, .sge = { sge(p.at_b, 0, 0) });
    await_received(p.a, 0);
    assert_findings(card, 0);
    post_srq_recv(srq, sge(p.at_b, 0, 8), sge(p.at_b, 8, 0));
    post(p.a, SEND);
    STEP_UNTIL(card, cq_pending(b->recv_cq));
    assert_finding(card, b->qpn, "zero-length", "a recv * entry 1, *");
}

TEST(strict, sends_must_wait_for_rts)
{
    Card *card = strict_card("");
    Pair p = pair_between(card, card, HCA_QP_RC);

    qp_aim(p.a, p.b);
    qp_advance(p.a, HCA_QP_RTR);
    assert_findings(card, 0);
    post(p.a, SEND);
    assert_finding(card, p.a->qpn, "not-ready", "* before the QP was in RTS");
    assert_cell(shown_row(card, "waits", NULL, NULL), "why",
                "it has requests posted, but it is in RTR, and starts them "
                "only in RTS");
}

TEST(strict, findings_and_requests_survive_a_migration)
{
    Pair p = strict_pair();
    Card *card = p.a->card;

    write_and_change(&p, 0);
    /* The read is in flight, and its data is due to the fenced write. */
    post(p.a, READ, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, HALF + 1000));
    post(p.a, WRITE, .flags = HCA_WQE_FENCE, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, 0));
    STEP_UNTIL(card, qdict_get_int(shown_row(card, "qps", "qp",
                                             test_format("%u", p.a->qpn)),
                                   "in-flight"));
    vm_migrate(card->vm);
    await_done(p.a, READ);
    await_done(p.a, WRITE);
    assert_holds(p.at_a, 0, p.at_b->data + HALF + 1000, 100);
    assert_holds(p.at_b, 0, p.at_a->data, 100);
    assert_findings(card, 1);
    assert_number(assert_finding(card, p.a->qpn, "source-changed", "*byte 0 *"),
                  "count", 1);
}

static void turn_off(void *card)
{
    set_strict(card, false);
}

TEST(strict, cx4_reads_an_empty_entry_as_2_gib)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint8_t *buffer = cx4_buffer(cx, 200);

    vm_forgo_reloads();
    set_strict(cx->card, true);
    test_defer(turn_off, cx->card);
    submit(qp, WRITE, 3, REMOTE(1, cx, buffer + 100), DATA(2, cx, buffer, 100));
    buffer[9] ^= 1;
    vm_run_for(cx->card->vm, 10 * MILLISECOND);
    cx4_expect_done(qp);
    assert_finding(cx->card, qp->number, "source-changed", "*byte 9 *");
    submit(qp, WRITE, 4, REMOTE(1, cx, buffer + 100), DATA(2, cx, buffer, 100),
           DATA(3, cx, buffer, 0));
    vm_run_for(cx->card->vm, 10 * MILLISECOND);
    assert_finding(cx->card, qp->number, "zero-length", "a write * entry 1, *");
    cx4_expect_error(qp, CX4_LOCAL_LENGTH);
}
