/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand paging: faults, and what a QP does while it has one. */
#include "driver/driver.h"
#include "driver/paged.h"

#define PAGE ((size_t)HCA_PAGE_SIZE)
#define REQUESTER HCA_FAULT_REQUESTER
#define RESPONDER HCA_FAULT_RESPONDER
#define FOR_READING false
#define FOR_WRITING true

/* No loss is forgiven, and RNR NAKs are without end. */
static void connect_strictly(Pair *p)
{
    p->a->attributes.retries = 0;
    p->a->attributes.rnr_retries = 7;
    p->a->attributes.path.timeout = 14;
    qp_connect(p->a, p->b);
}

static Pair strict_pair(void)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    connect_strictly(&p);
    return p;
}

static void let_retry(Pair *p)
{
    vm_step(p->a->card->vm, MILLISECOND);
}

static void resolve(Qp *qp, enum hca_fault_side side, Region *region,
                    uint64_t page, uint32_t pages, bool write)
{
    uint32_t token = fault_expect(qp, side, region, page, pages, write);

    paged_map(region, page, pages, write ? WRITABLE : READABLE);
    qp_resume(qp, token, 0);
}

static void refuse(Qp *qp, enum hca_fault_side side, Region *region,
                   uint64_t page, bool write)
{
    cites("page-fault-failed");
    qp_resume(qp, fault_expect(qp, side, region, page, 1, write),
              HCA_RESUME_FAILED);
}

TEST(paging, requester_waits_alone)
{
    Pair p = strict_pair();
    Pair other = pair_between(p.a->card, p.b->card, HCA_QP_RC);
    Region *from = paged_new(p.a->card, 40);
    Region *to = region_new(p.b->card, 40 * PAGE, ACCESS_ALL);
    uint32_t token;

    cites("page-fault");
    cites("paused-requester");
    qp_connect(other.a, other.b);
    paged_map(from, 0, 20, READABLE);
    post(p.a, WRITE, .sge = { sge(from, 0, 39 * PAGE) },
         .remote = remote(to, 0));
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 10) },
         .remote = remote(p.at_b, 0));
    token = fault_expect(p.a, REQUESTER, from, 20, 19, FOR_READING);
    vm_step(p.a->card->vm, 60 * SECOND);
    cq_expect_none(p.a->send_cq);
    assert_unchanged(p.at_b);
    pair_exchange(&other, 100);
    post_recv(p.a, sge(p.at_a, 100, 10));
    post(p.b, SEND);
    expect_done(p.b, SEND);
    expect_received(p.a, 0);

    cites("page-fault-resume");
    paged_map(from, 20, 19, READABLE);
    qp_resume(p.a, token, 0);
    expect_done(p.a, WRITE);
    expect_done(p.a, WRITE);
    assert_holds(to, 0, from->data, 39 * PAGE);
    assert_holds(p.at_b, 0, p.at_a->data, 10);
    g_assert_cmpuint(fault_query(p.a, REQUESTER).token, ==, 0);
}

TEST(paging, responses_are_asked_for_again)
{
    Pair p = strict_pair();
    Region *to = paged_new(p.a->card, 40);
    uint64_t word = 5;
    uint32_t token;

    cites("paused-requester");
    pair_enlarge(&p);
    region_write(p.at_b, 512 * KiB, &word, sizeof(word));
    paged_map(to, 0, 17, WRITABLE);
    paged_map(to, 17, 1, READABLE);
    post(p.a, READ, .sge = { sge(to, 0, 39 * PAGE) },
         .remote = remote(p.at_b, 0));
    post(p.a, FETCH_ADD, .sge = { sge(to, 39 * PAGE, 8) },
         .remote = remote(p.at_b, 512 * KiB), .atomic.swap_or_add = 1);
    token = fault_expect(p.a, REQUESTER, to, 17, 22, FOR_WRITING);
    vm_step(p.a->card->vm, 60 * SECOND);
    paged_map(to, 17, 22, WRITABLE);
    qp_resume(p.a, token, 0);
    expect_done(p.a, READ);
    assert_holds(to, 0, p.at_b->data, 39 * PAGE);
    resolve(p.a, REQUESTER, to, 39, 1, FOR_WRITING);
    expect_done(p.a, FETCH_ADD);
    assert_holds(to, 39 * PAGE, &word, sizeof(word));
    word++;
    assert_holds(p.at_b, 512 * KiB, &word, sizeof(word));
}

TEST(paging, responder_answers_rnr)
{
    Pair p = strict_pair();
    Region *to = paged_new(p.b->card, 40);
    uint32_t token;

    cites("paused-responder");
    pair_enlarge(&p);
    paged_map(to, 0, 18, WRITABLE);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 40 * PAGE) },
         .remote = remote(to, 0));
    token = fault_expect(p.b, RESPONDER, to, 18, 22, FOR_WRITING);
    paged_map(to, 18, 22, WRITABLE);
    for (int i = 0; i < 10; i++) {
        let_retry(&p);
    }
    cq_expect_none(p.a->send_cq);
    eq_expect_none(p.b->card->async);
    qp_resume(p.b, token, 0);
    let_retry(&p);
    expect_done(p.a, WRITE);
    assert_holds(to, 0, p.at_a->data, 40 * PAGE);
}

TEST(paging, peer_can_run_out_of_rnr_retries)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *to = paged_new(p.b->card, 1);

    cites("paused-responder");
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 10) }, .remote = remote(to, 0));
    fault_expect(p.b, RESPONDER, to, 0, 1, FOR_WRITING);
    expect_send_error(p.a, RNR_RETRIES_EXCEEDED);
    assert_qp_state(p.b, RTS);
}

TEST(paging, read_stops_in_the_middle)
{
    Pair p = strict_pair();
    Region *from = paged_new(p.b->card, 41);

    cites("paused-responder");
    pair_enlarge(&p);
    paged_map(from, 0, 33, READABLE);
    post(p.a, READ, .sge = { sge(p.at_a, 0, 40 * PAGE) },
         .remote = remote(from, 0));
    post(p.a, READ, .sge = { sge(p.at_a, 40 * PAGE, PAGE) },
         .remote = remote(from, 40 * PAGE));
    post(p.a, WRITE, .sge = { sge(p.at_a, 512 * KiB, 10) },
         .remote = remote(p.at_b, 0));
    for (int i = 0; i < 10; i++) {
        let_retry(&p);
    }
    resolve(p.b, RESPONDER, from, 33, 7, FOR_READING);
    let_retry(&p);
    expect_done(p.a, READ);
    resolve(p.b, RESPONDER, from, 40, 1, FOR_READING);
    let_retry(&p);
    expect_done(p.a, READ);
    expect_done(p.a, WRITE);
    assert_holds(p.at_a, 0, from->data, 41 * PAGE);
    assert_holds(p.at_b, 0, p.at_a->data + 512 * KiB, 10);
}

TEST(paging, atomic_across_pages_happens_once)
{
    Pair p = strict_pair();
    Region *to = paged_from(region_prepare_paged(p.b->card, 8, ACCESS_ALL,
                                                 HCA_LOG_PAGE_SIZE, PAGE - 4));
    uint64_t word = ldq_le_p(to->data);

    to->iova = to->input->iova = 0x8000;
    assert_status(region_create(to), OK);
    paged_map(to, 0, 1, WRITABLE);
    paged_map(to, 1, 1, READABLE);
    post(p.a, FETCH_ADD, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(to, 0),
         .atomic.swap_or_add = 0x100000001);
    resolve(p.b, RESPONDER, to, 1, 1, FOR_WRITING);
    let_retry(&p);
    expect_done(p.a, FETCH_ADD);
    assert_holds(p.at_a, 0, &word, 8);
    word += 0x100000001;
    assert_holds(to, 0, &word, 8);
}

TEST(paging, shared_receive_stays_with_its_qp)
{
    Card *card = card_new(NULL);
    Srq *srq = srq_new(card, 3);
    Region *to = paged_new(card, 8);
    Qp *qp = qp_prepare(card, HCA_QP_RC);
    Pair p;

    cites("paused-responder");
    qp_use_srq(qp, srq);
    p = pair_of(qp_prepare(card, HCA_QP_RC), qp);
    connect_strictly(&p);
    post_srq_recv(srq, sge(to, 0, 10), sge(to, 2 * PAGE, 5 * PAGE));
    post_srq_recv(srq, sge(p.at_b, 0, 2 * PAGE));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 5000) });
    resolve(p.b, RESPONDER, to, 0, 1, FOR_WRITING);
    let_retry(&p);
    resolve(p.b, RESPONDER, to, 2, 2, FOR_WRITING);
    let_retry(&p);
    expect_done(p.a, SEND);
    expect_received(p.b, 5000);
    assert_holds(to, 0, p.at_a->data, 10);
    assert_holds(to, 2 * PAGE, p.at_a->data + 10, 4990);
}

TEST(paging, window_faults_in_its_region)
{
    Pair p = strict_pair();
    Region *to = paged_from(
        region_prepare(p.b->card, 4 * PAGE, ACCESS_ALL | HCA_ACCESS_BIND));
    struct hca_wqe_bind bind = {
        .key = key_new_bare(p.b->card, HCA_KEY_WINDOW_2, 0),
        .access = HCA_ACCESS_REMOTE_WRITE | HCA_ACCESS_ZERO_BASED,
        .address = to->iova + 2 * PAGE,
        .length = PAGE,
    };

    assert_status(region_create(to), OK);
    bind.region_key = to->key;
    post(p.b, BIND, .bind = bind);
    expect_done(p.b, BIND);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 10) }, .remote.key = bind.key);
    resolve(p.b, RESPONDER, to, 2, 1, FOR_WRITING);
    let_retry(&p);
    expect_done(p.a, WRITE);
    assert_holds(to, 2 * PAGE, p.at_a->data, 10);
}

static void send_datagram(Qp *from, Qp *to, struct hca_sge payload)
{
    post(from, SEND, .sge = { payload }, .datagram = datagram_to(to));
    expect_done(from, SEND);
}

TEST(paging, datagrams_wait_in_order)
{
    Card *card = card_new(NULL);
    Qp *a = qp_new_datagram(card, HCA_QP_UD);
    Qp *b = qp_new_datagram(card, HCA_QP_UD);
    Region *from = paged_new(card, 1);
    Region *to = paged_new(card, 2);

    cites("paused-datagrams");
    for (size_t i = 0; i < 4; i++) {
        post_recv(b, sge(to, i * PAGE / 2, PAGE / 2));
    }
    post(a, SEND, .sge = { sge(from, 0, 100) }, .datagram = datagram_to(b));
    resolve(a, REQUESTER, from, 0, 1, FOR_READING);
    expect_done(a, SEND);
    for (size_t i = 1; i < 4; i++) {
        send_datagram(a, b, sge(from, i, 100 + i));
    }
    for (size_t i = 0; i < 4; i++) {
        if (i % 2 == 0) {
            cq_expect_none(b->recv_cq);
            resolve(b, RESPONDER, to, i / 2, 1, FOR_WRITING);
        }
        expect_received(b, GRH_SIZE + 100 + i);
        assert_holds(to, i * PAGE / 2 + GRH_SIZE, from->data + i, 100 + i);
    }
}

/* Sends too many datagrams to a new QP, which faults at the first. */
static Qp *flood(Qp *from, Region *to, uint32_t *token)
{
    Qp *qp = qp_prepare(from->card, HCA_QP_UD);

    qp_use_srq(qp, srq_new(from->card, 9));
    qp->recv_cq = cq_new(from->card, 9);
    assert_status(qp_create(qp), OK);
    qp_advance(qp, HCA_QP_RTS);
    for (int i = 0; i < HCA_HELD_PER_QP + 10; i++) {
        post_srq_recv(qp->srq, sge(to, 0, 100));
        post(from, SEND, .datagram = datagram_to(qp), .inline_data = "x",
             .inline_length = 1);
        expect_done(from, SEND);
    }
    *token = fault_expect(qp, RESPONDER, to, 0, 1, FOR_WRITING);
    vm_settle(from->card->vm);
    return qp;
}

static void expect_datagrams(Qp *qp, uint32_t token, int count)
{
    qp_resume(qp, token, 0);
    while (count--) {
        expect_received(qp, GRH_SIZE + 1);
    }
    cq_expect_none(qp->recv_cq);
}

TEST(paging, held_datagrams_are_limited)
{
    enum {
        FULL = HCA_HELD_PER_FUNCTION / HCA_HELD_PER_QP
    };
    Card *card = card_new(NULL);
    Qp *from = qp_new_datagram(card, HCA_QP_UD);
    Region *to = paged_new(card, 1);
    uint32_t tokens[FULL + 1];
    Qp *qps[FULL + 1];

    cites("paused-datagrams");
    for (int i = 0; i <= FULL; i++) {
        qps[i] = flood(from, to, &tokens[i]);
    }
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, qps[0]->handle), OK);
    qps[0] = flood(from, to, &tokens[0]);
    paged_map(to, 0, 1, WRITABLE);
    for (int i = 0; i <= FULL; i++) {
        expect_datagrams(qps[i], tokens[i], i < FULL ? HCA_HELD_PER_QP : 0);
    }
    assert_holds(to, GRH_SIZE, "x", 1);
}

TEST(paging, unreliable_connection_loses_the_message)
{
    Pair p = pair_new(HCA_QP_UC);
    Region *to = paged_new(p.b->card, 1);

    cites("paused-datagrams");
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 10) }, .remote = remote(to, 0));
    expect_done(p.a, WRITE);
    refuse(p.b, RESPONDER, to, 0, FOR_WRITING);
    for (int i = 0; i < 2; i++) {
        post(p.a, WRITE, .sge = { sge(p.at_a, 0, 10) },
             .remote = remote(to, 0));
        expect_done(p.a, WRITE);
    }
    resolve(p.b, RESPONDER, to, 0, 1, FOR_WRITING);
    assert_unchanged(to);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 10) }, .remote = remote(to, 0));
    expect_done(p.a, WRITE);
    vm_settle(p.b->card->vm);
    assert_holds(to, 0, p.at_a->data, 10);
}

TEST(paging, failure_is_an_access_error)
{
    static const uint8_t opcodes[] = { HCA_WQE_WRITE, HCA_WQE_READ,
                                       HCA_WQE_FETCH_ADD };
    Pair p = strict_pair();
    Region *near = paged_new(p.a->card, 1);
    Region *far = paged_new(p.b->card, 1);

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        qp_post(p.a, &(Request){ .opcode = opcodes[i],
                                 .sge = { sge(near, 0, 8) },
                                 .remote = remote(p.at_b, 0) });
        refuse(p.a, REQUESTER, near, 0, opcodes[i] != HCA_WQE_WRITE);
        assert_qp_state(p.b, RTS);
        pair_expect_failure(&p, HCA_CQE_LOCAL_PROTECTION);

        qp_post(p.a, &(Request){ .opcode = opcodes[i],
                                 .sge = { sge(p.at_a, 0, 8) },
                                 .remote = remote(far, 0) });
        refuse(p.b, RESPONDER, far, 0, opcodes[i] != HCA_WQE_READ);
        let_retry(&p);
        pair_expect_denied(&p);
    }
    post_recv(p.b, sge(far, 0, 8));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 8) });
    refuse(p.b, RESPONDER, far, 0, FOR_WRITING);
    let_retry(&p);
    expect_recv_error(p.b, LOCAL_PROTECTION);
    pair_expect_failure(&p, HCA_CQE_REMOTE_OPERATION);
}

TEST(paging, late_resume_is_ignored)
{
    Pair p = strict_pair();
    Region *from = paged_new(p.a->card, 1);
    uint32_t stale;

    cites("page-fault-resume");
    post(p.a, WRITE, .sge = { sge(from, 0, 8) }, .remote = remote(p.at_b, 0));
    stale = fault_expect(p.a, REQUESTER, from, 0, 1, FOR_READING);
    assert_status(qp_modify(p.a, HCA_QP_ERROR, 0), OK);
    pair_expect_failure(&p, HCA_CQE_FLUSHED);
    g_assert_cmpuint(fault_query(p.a, REQUESTER).token, ==, 0);

    post(p.a, WRITE, .sge = { sge(from, 0, 8) }, .remote = remote(p.at_b, 0));
    qp_resume(p.a, stale, HCA_RESUME_FAILED);
    /* Without the page, it only faults again. */
    qp_resume(p.a, fault_expect(p.a, REQUESTER, from, 0, 1, FOR_READING), 0);
    stale = fault_expect(p.a, REQUESTER, from, 0, 1, FOR_READING);
    assert_status(key_destroy(p.a->card, from->key), OK);
    qp_resume(p.a, stale, 0);
    expect_send_error(p.a, LOCAL_PROTECTION);
}
