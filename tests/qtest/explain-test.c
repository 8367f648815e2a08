/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the host sees of the adapter's objects, and its reasons for errors. */
#include "driver/control.h"
#include "driver/driver.h"

TEST(explain, overrun_names_the_key_and_the_bytes)
{
    Pair p = pair_new(HCA_QP_RC);
    QDict *refusal;

    assert_denied(&p, remote(p.at_b, PAIR_REGION_SIZE - 83), 100);
    assert_why(p.b, "qp-access-err",
               "a remote write of 100 bytes at 0x%" PRIx64 " with rkey 0x%x "
               "overran its region (65536 bytes at 0x%" PRIx64 ") by 17 bytes",
               p.at_b->iova + PAIR_REGION_SIZE - 83, p.at_b->key, p.at_b->iova);
    assert_why(p.a, "rem-access-err",
               "the peer's QP %u denied the access to 100 bytes at * rkey 0x%x",
               p.b->qpn, p.at_b->key);
    refusal = shown_row(p.b->card, "errors", "error", "qp-access-err");
    assert_number(shown_row(p.a->card, "errors", "error", "rem-access-err"),
                  "psn", qdict_get_int(refusal, "psn"));
}

TEST(explain, each_wrong_remote_key_has_its_reason)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.b->card;
    Region *read_only = region_new(card, 100, HCA_ACCESS_REMOTE_READ);
    Region *foreign = region_prepare(card, 100, ACCESS_ALL);
    struct hca_wqe_remote target = remote(p.at_b, 0);

    target.address -= 5;
    assert_denied(&p, target, 10);
    assert_why(p.b, "qp-access-err", "* starts 5 bytes before its region *");
    assert_denied(&p, remote(p.at_b, PAIR_REGION_SIZE + 9), 10);
    assert_why(p.b, "qp-access-err", "* starts 9 bytes past the end of *");
    target.key ^= 1;
    assert_denied(&p, target, 10);
    assert_why(p.b, "qp-access-err", "* is stale or wrong: *key is 0x%x",
               p.at_b->key);
    target.key = 0xabcdef00;
    assert_denied(&p, target, 10);
    assert_why(p.b, "qp-access-err", "* 0xabcdef00 names no region *");
    assert_denied(&p, remote(read_only, 0), 10);
    assert_why(p.b, "qp-access-err", "* needs IBV_ACCESS_REMOTE_WRITE, *");
    foreign->input->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
    assert_status(region_create(foreign), OK);
    assert_denied(&p, remote(foreign, 0), 10);
    assert_why(p.b, "qp-access-err", "* of PD %u, but the QP is in PD %u",
               foreign->input->pd, card->pd);
}

TEST(explain, cause_waits_with_its_request)
{
    Pair p = pair_new(HCA_QP_RC);
    Pair other = pair_looped(p.a->card, HCA_QP_RC);
    int64_t id;

    /* Saving loses the delayed packet, and the explanations. */
    vm_forgo_reloads();
    inject(p.a->card, "delay time=1ms qp=%u", p.a->qpn);
    post(p.a, WRITE, .remote = remote(p.at_b, 0));
    post(p.a, SEND, .sge = { sge(p.at_a, PAIR_REGION_SIZE - 1, 4) });
    post(p.a, SEND);
    post(p.a, SEND);
    assert_denied(&other, remote(other.at_b, PAIR_REGION_SIZE), 1);
    vm_step(p.a->card->vm, MILLISECOND);
    expect_done(p.a, WRITE);
    expect_send_error(p.a, LOCAL_PROTECTION);
    cq_await(p.a->send_cq, 2);
    assert_why(p.a, "loc-prot-err",
               "a local read of 4 bytes * lkey 0x%x overran * by 3 bytes",
               p.at_a->key);
    id = qdict_get_int(shown_row(p.a->card, "errors", "error", "loc-prot-err"),
                       "id");
    assert_why(p.a, "wr-flush-err", "flushed, as error %" PRId64 " had *", id);
    assert_number(shown_row(p.a->card, "errors", NULL, NULL), "count", 2);
}

TEST(explain, receives_say_what_they_lacked)
{
    Pair p = pair_new(HCA_QP_RC);

    post_recv(p.b, sge(p.at_b, 0, 60));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) });
    expect_send_error(p.a, REMOTE_INVALID);
    assert_why(p.b, "loc-len-err", "* 100 bytes overran * 60 bytes by 40");
    assert_why(p.a, "rem-inv-req-err", "* refused as invalid the send of 100*");

    pair_reconnect(&p);
    post_recv(p.b, sge(p.at_b, 0, 60));
    assert_status(qp_modify(p.b, HCA_QP_ERROR, 0), OK);
    expect_recv_error(p.b, FLUSHED);
    assert_why(p.b, "wr-flush-err", "flushed, as software had moved *");
}

TEST(explain, invalid_requests_name_the_attribute)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.b->attributes.access = HCA_ACCESS_REMOTE_ATOMIC;
    qp_connect(p.a, p.b);
    post(p.a, READ, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(p.at_b, 0));
    pair_expect_invalid(&p);
    assert_why(p.b, "qp-req-err", "* IBV_ACCESS_REMOTE_READ, which this QP's*");
    post(p.a, FETCH_ADD, .sge = { sge(p.at_a, 0, 8) },
         .remote = { .address = p.at_b->iova | 1, .key = p.at_b->key });
    pair_expect_invalid(&p);
    assert_why(p.b, "qp-req-err", "* is not aligned to 8 bytes");
    post(p.a, FETCH_ADD, .sge = { sge(p.at_a, 0, 7) });
    expect_send_error(p.a, LOCAL_LENGTH);
    assert_why(p.a, "loc-len-err", "it has 7 bytes, and must have exactly 8");
}

TEST(explain, timeouts_and_injected_errors_name_the_fault)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    p.a->attributes.path.timeout = 8;
    p.a->attributes.retries = 1;
    qp_connect(p.a, p.b);
    inject(p.a->card, "link silent");
    post(p.a, SEND);
    vm_run_for(p.a->card->vm, 3 * MILLISECOND);
    pair_expect_failure(&p, HCA_CQE_RETRIES_EXCEEDED);
    assert_why(p.a, "retry-exc-err", "* in 2 tries *(link silent) is active");

    inject(p.a->card, "fail-work status=IBV_WC_REM_OP_ERR");
    post(p.a, SEND);
    expect_send_error(p.a, REMOTE_OPERATION);
    assert_why(p.a, "rem-op-err", "injected by fault * (fail-work *)");
}

TEST(explain, objects_are_shown)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;
    Srq *srq = srq_new(card, 3);
    QDict *row;

    pair_exchange(&p, 100);
    row = shown_row(card, "qps", "qp", test_format("%u", p.a->qpn));
    assert_cell(row, "type", "rc");
    assert_cell(row, "state", "RTS");
    assert_number(row, "peer-qp", p.b->qpn);
    assert_number(row, "send-cq", p.a->send_cq->handle);
    row = shown_row(card, "cqs", "cq", test_format("%u", p.a->send_cq->handle));
    assert_number(row, "written", 1);
    row = shown_row(card, "srqs", "srq", test_format("%u", srq->handle));
    assert_number(row, "entries", 8);
    row = shown_row(card, "keys", "key", test_format("0x%x", p.at_a->key));
    assert_cell(row, "address", test_format("0x%" PRIx64, p.at_a->iova));
    assert_number(row, "length", PAIR_REGION_SIZE);
    assert_cell(row, "access", "local-write,write,read,atomic");
    row = shown_row(card, "ports", "port", "1");
    assert_cell(row, "state", "ACTIVE");
    assert_number(row, "lid", 1);
    assert_number(shown_row(card, "functions", "function", "pf"), "qps", 1);
    assert_number(shown_row(card, "counters", "counter", "sent_packets"),
                  "value", 1);
}

static void assert_traced(const char *log, const char *line)
{
    if (!strstr(log, line)) {
        g_error("\"%s\" is not in the trace:\n%s", line, log);
    }
}

TEST(explain, trace_events_follow_a_request)
{
    Card *card = card_new("");
    Pair p = pair_looped(card, HCA_QP_RC);
    char *log = test_alloc(64 * KiB);

    qtest_qmp_assert_success(card->vm->qts,
                             "{'execute': 'trace-event-set-state', 'arguments':"
                             " {'name': 'hca_*', 'enable': true}}");
    inject(card, "fail-command opcode=nop");
    command_plain(card, HCA_CMD_NOP);
    eq_arm(card->async);
    assert_denied(&p, remote(p.at_b, PAIR_REGION_SIZE), 100);
    clearerr(card->vm->log);
    g_assert_cmpuint(fread(log, 1, 64 * KiB - 1, card->vm->log), >, 0);
    assert_traced(log, "hca_command function 0 slot 0 nop (0x0001)");
    assert_traced(log, "strikes: fail-command opcode=nop");
    assert_traced(log, "hca_command_end function 0 slot 0 nop: limit");
    assert_traced(log, "hca_doorbell function 0 offset 0x");
    assert_traced(log, test_format("hca_packet_send port 1 loopback: write to "
                                   "QP %u",
                                   p.b->qpn));
    assert_traced(log, "hca_packet_receive port 1 loopback: nak to QP");
    assert_traced(log, test_format("hca_error function 0 QP %u: a remote write",
                                   p.b->qpn));
    assert_traced(
        log, test_format("hca_interrupt function 0 vector %d", VECTOR_ASYNC));
    qtest_qmp_assert_success(card->vm->qts,
                             "{'execute': 'trace-event-set-state', 'arguments':"
                             " {'name': 'hca_*', 'enable': false}}");
}

TEST(explain, registration_needs_the_kernels_qp)
{
    Pair p = pair_new(HCA_QP_RC);

    post(p.a, REGISTER);
    expect_send_error(p.a, LOCAL_OPERATION);
    assert_why(p.a, "loc-qp-op-err", "only a QP of the kernel may *");
}

static void assert_last_why(Card *card, const char *view, const char *pattern)
{
    const char *why = qdict_get_str(shown_row(card, view, NULL, NULL), "why");

    if (!g_pattern_match_simple(pattern, why)) {
        g_error("\"%s\" does not match \"%s\"", why, pattern);
    }
}

/* The two ends must agree on the PSN, by which hca-ctl joins their rows. */
static void assert_stuck(Pair *p, const char *wait, const char *refusal)
{
    uint32_t psn = qp_query(p->a).send_psn;

    post(p->a, SEND);
    vm_settle(p->a->card->vm);
    assert_last_why(p->a->card, "waits", wait);
    assert_last_why(p->b->card, "refusals", refusal);
    assert_number(shown_row(p->a->card, "waits", NULL, NULL), "psn", psn);
    assert_number(shown_row(p->b->card, "refusals", NULL, NULL), "psn", psn);
    qp_reset(p->a);
    qp_reset(p->b);
    g_assert_cmpuint(count_rows(p->a->card, "waits"), ==, 0);
}

TEST(explain, both_ends_say_why_a_qp_is_stuck)
{
    Card *card = card_new("");
    Pair p = pair_between(card, card, HCA_QP_RC);
    const char *silence = "* with timeout 0 this QP waits for ever";

    vm_forgo_reloads();
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    assert_stuck(&p, "* not ready (RNR), * tries for ever",
                 "its QP * has no receive posted");

    qp_advance(p.a, HCA_QP_RTS);
    qp_advance(p.b, HCA_QP_INIT);
    assert_stuck(&p, silence, "its QP * is in INIT, *");

    p.b->attributes.recv_psn = 5;
    qp_connect(p.a, p.b);
    assert_stuck(&p, silence, "its QP * has rq_psn 5, *");

    p.b->attributes.path.av.dlid = 9;
    qp_advance(p.a, HCA_QP_RTS);
    qp_advance(p.b, HCA_QP_RTS);
    assert_stuck(&p, silence, "* connected to LID 9, and the sender has LID 1");
}
