/* SPDX-License-Identifier: GPL-2.0-or-later */
/* iWARP's commands and QP states, within one adapter. */
#include "driver/control.h"
#include "driver/driver.h"
#include "driver/migration.h"
#include "driver/raw.h"
#include "driver/scenario.h"
#include "driver/virtual.h"

#include <hca/iwarp.h>

#define SERVICE 7174
#define SECOND 1000000000LL

typedef struct Link {
    Card *card;
    Pair p;
    uint32_t listener;
    uint32_t a; /* the initiator's connection */
    uint32_t b;
} Link;

static struct hca_socket socket_at(const char *address, uint16_t port)
{
    struct hca_socket socket = { .port = port };

    g_assert_true(inet_pton(AF_INET6, address, socket.address));
    return socket;
}

static uint8_t listen_at(Card *card, const char *address, uint8_t flags,
                         uint32_t *handle)
{
    struct hca_listen input = { .local = socket_at(address, SERVICE),
                                .backlog = 4,
                                .flags = flags };

    return command_create(card, HCA_CMD_LISTEN, &input, sizeof(input), handle);
}

static struct hca_connection ask(Card *card, uint16_t opcode, uint32_t handle)
{
    struct hca_connection output;

    assert_status(command(card, opcode,
                          &(struct hca_handle){ .handle = handle },
                          sizeof(struct hca_handle), &output, sizeof(output)),
                  OK);
    return output;
}

#define query(l, end) ask((l)->p.end->card, HCA_CMD_QUERY_CONNECTION, (l)->end)

/* Takes the events so far. Returns how many were this one. */
static unsigned count_events(Card *card, uint8_t type, uint32_t object)
{
    struct hca_eqe event;
    unsigned count = 0;

    vm_settle(card->vm);
    while (eq_poll(card->async, &event)) {
        count += event.type == type && event.object == object;
    }
    return count;
}

static void forget_events(void *card)
{
    count_events(card, 0, 0);
}

static Card *rnic_new(void)
{
    Card *card = card_bring_up(card_probe("link1=iwarp"));

    test_defer(forget_events, card);
    return card;
}

static Link *link_of(Qp *a, Qp *b)
{
    Link *l = test_alloc(sizeof(*l));

    l->card = a->card;
    l->p = pair_of(a, b);
    assert_status(listen_at(b->card, "::ffff:10.0.0.1", 0, &l->listener), OK);
    return l;
}

static Link *link_idle(void)
{
    Card *card = rnic_new();
    Qp *a = qp_prepare(card, HCA_QP_RC);

    a->input->flags |= HCA_QP_PRIVILEGED;
    return link_of(a, qp_prepare(card, HCA_QP_RC));
}

static struct hca_connect plan_for(const Link *l)
{
    struct hca_connect input = {
        .qp = l->p.a->handle,
        .port = 1,
        .flags = HCA_CONNECT_PEER_TO_PEER,
        .local = socket_at("::ffff:10.0.0.1", 40000),
        .remote = socket_at("::ffff:10.0.0.1", SERVICE),
        .offer = { 4, 8, 5, .private_data = "hello" },
    };

    memcpy(input.dmac, raw_mac(l->p.b->card), sizeof(input.dmac));
    return input;
}

static uint8_t dial(Link *l, struct hca_connect input)
{
    return command_create(l->card, HCA_CMD_CONNECT, &input, sizeof(input),
                          &l->a);
}

static struct hca_connection await_request(Link *l, uint32_t listener)
{
    struct hca_connection request;

    WAIT_UNTIL(
        (request = ask(l->p.b->card, HCA_CMD_TAKE_REQUEST, listener)).handle);
    l->b = request.handle;
    return request;
}

static uint8_t answer(Link *l, uint16_t opcode)
{
    struct hca_answer input = {
        .connection = l->b,
        .qp = opcode == HCA_CMD_ACCEPT ? l->p.b->handle : 0,
        .offer = { 2, 16, 3, .private_data = "bye" },
    };

    return command(l->p.b->card, opcode, &input, sizeof(input), NULL, 0);
}

static Link *establish(Link *l)
{
    assert_status(dial(l, plan_for(l)), OK);
    await_request(l, l->listener);
    assert_status(answer(l, HCA_CMD_ACCEPT), OK);
    WAIT_UNTIL(query(l, a).state == HCA_CONNECTION_ESTABLISHED);
    return l;
}

static void expect_ends(Link *l, uint8_t at_a, uint8_t at_b)
{
    WAIT_UNTIL(query(l, a).state == HCA_CONNECTION_CLOSED &&
               query(l, b).state == HCA_CONNECTION_CLOSED);
    g_assert_cmpuint(query(l, a).end, ==, at_a);
    g_assert_cmpuint(query(l, b).end, ==, at_b);
}

TEST(iwarp, features)
{
    Link *l = establish(link_idle());
    uint64_t lacking = HCA_CAP_UC | HCA_CAP_XRC | HCA_CAP_ATOMICS |
                       HCA_CAP_MULTICAST | HCA_CAP_PATH_MIGRATION;
    Card *other = card_new(NULL);
    uint32_t handle;

    cites("iwarp-features");
    g_assert_cmphex(l->card->caps.capabilities & (lacking | HCA_CAP_IWARP), ==,
                    HCA_CAP_IWARP);
    assert_status(qp_create(qp_prepare(l->card, HCA_QP_UD)), UNSUPPORTED);
    post(l->p.a, SEND_IMMEDIATE);
    expect_completion(l->p.a, l->p.a->send_cq, HCA_CQE_LOCAL_OPERATION);

    g_assert_false(other->caps.capabilities & HCA_CAP_IWARP);
    assert_status(listen_at(other, "::", 0, &handle), UNSUPPORTED);
    assert_status(command_on(other, HCA_CMD_RELEASE_ENDPOINT, 2), UNSUPPORTED);
    g_assert_nonnull(strstr(vm_refusal("ports=2,link1=iwarp"), "link2=iwarp"));
}

TEST(iwarp, listeners)
{
    Link *l = link_idle();
    struct hca_connect plan = plan_for(l);
    uint32_t any, any_ipv4, unused;

    cites("iwarp-listen");
    assert_status(listen_at(l->card, "::ffff:10.0.0.1", 0, &unused), BUSY);
    assert_status(listen_at(l->card, "::1", 2, &unused), BAD_PARAMETER);
    expect_broken(l->card, "reserved-zero");

    plan.remote = socket_at("::ffff:10.0.0.2", SERVICE);
    assert_status(listen_at(l->card, "::", 0, &any), OK);
    assert_status(dial(l, plan), OK);
    WAIT_UNTIL(query(l, a).end == HCA_END_REFUSED);

    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, any), OK);
    assert_status(listen_at(l->card, "::", HCA_LISTEN_DUAL_STACK, &any), OK);
    assert_status(dial(l, plan), OK);
    await_request(l, any);

    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, l->a), OK);
    assert_status(listen_at(l->card, "::ffff:0.0.0.0", 0, &any_ipv4), OK);
    plan.local.port++;
    assert_status(dial(l, plan), OK);
    await_request(l, any_ipv4);
}

TEST(iwarp, opening)
{
    Link *l = link_idle();
    struct hca_connection seen;

    cites("iwarp-requests");
    assert_status(dial(l, plan_for(l)), OK);
    expect_event(l->card, ENDPOINT, l->listener);
    seen = await_request(l, l->listener);
    g_assert_cmpuint(seen.state, ==, HCA_CONNECTION_REQUESTED);
    g_assert_cmpuint(seen.remote.port, ==, 40000);
    g_assert_cmpmem(seen.peer.private_data, seen.peer.private_length, "hello",
                    5);
    g_assert_cmpuint(ask(l->card, HCA_CMD_TAKE_REQUEST, l->listener).handle, ==,
                     0);

    cites("iwarp-depths");
    assert_status(answer(l, HCA_CMD_ACCEPT), OK);
    expect_event(l->card, ENDPOINT, l->b);
    expect_event(l->card, ENDPOINT, l->a);
    seen = query(l, a);
    g_assert_cmpmem(seen.peer.private_data, seen.peer.private_length, "bye", 3);
    assert_qp_state(l->p.a, RTS);
    g_assert_cmpuint(qp_query(l->p.a).initiator_depth, ==, 8);
    g_assert_cmpuint(qp_query(l->p.b).responder_depth, ==, 8);
    g_assert_cmpuint(qp_query(l->p.b).initiator_depth, ==, 4);
}

TEST(iwarp, bad_connects)
{
    Link *l = link_idle();
    struct hca_connect bad[8];

    cites("iwarp-connect");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        bad[i] = plan_for(l);
    }
    bad[0].port = 2;
    bad[1].remote.port = 0;
    bad[2].remote = socket_at("fd00::1", SERVICE);
    bad[3].local = socket_at("::ffff:0.0.0.0", 1);
    bad[4].dmac[0] |= 1;
    bad[5].offer.ird = l->card->caps.max_reads + 1;
    bad[6].offer.private_length = HCA_IWARP_PRIVATE_DATA + 1;
    bad[7].flags |= HCA_CONNECT_REVISION_1;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_status(dial(l, bad[i]), BAD_PARAMETER);
    }
    establish(l);
    assert_status(dial(l, plan_for(l)), BAD_OBJECT_STATE);
    bad[0] = plan_for(l);
    bad[0].qp = qp_new(l->card, HCA_QP_RC)->handle;
    assert_status(dial(l, bad[0]), BUSY);
    l->b = l->listener;
    assert_status(answer(l, HCA_CMD_ACCEPT), BAD_HANDLE);
    expect_broken(l->card, "live-handle");
}

TEST(iwarp, reject)
{
    Link *l = link_idle();

    cites("iwarp-reject");
    assert_status(dial(l, plan_for(l)), OK);
    await_request(l, l->listener);
    assert_status(answer(l, HCA_CMD_REJECT), OK);
    assert_status(answer(l, HCA_CMD_ACCEPT), BAD_OBJECT_STATE);
    expect_ends(l, HCA_END_REJECTED, HCA_END_REJECTED);
    g_assert_cmpuint(query(l, a).peer.private_length, ==, 3);
    assert_qp_state(l->p.a, RESET);
}

TEST(iwarp, timeout)
{
    Link *l = link_idle();

    cites("iwarp-timeout");
    assert_status(dial(l, plan_for(l)), OK);
    await_request(l, l->listener);
    vm_step(l->card->vm, (HCA_IWARP_TIMEOUT - 1) * SECOND);
    g_assert_cmpuint(query(l, a).state, ==, HCA_CONNECTION_OPENING);
    vm_step(l->card->vm, 2 * SECOND);
    expect_ends(l, HCA_END_TIMEOUT, HCA_END_RESET);
}

TEST(iwarp, release)
{
    Link *l = link_idle();
    uint64_t objects = card_property(l->card, "objects");

    cites("iwarp-release");
    establish(l);
    g_assert_cmpuint(card_property(l->card, "objects"), ==, objects + 2);
    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, l->a), OK);
    assert_qp_state(l->p.a, ERROR);
    WAIT_UNTIL(query(l, b).end == HCA_END_RESET);
    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, l->b), OK);

    qp_reset(l->p.a);
    forget_events(l->card);
    ask(l->card, HCA_CMD_TAKE_REQUEST, l->listener);
    assert_status(dial(l, plan_for(l)), OK);
    expect_event(l->card, ENDPOINT, l->listener);
    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, l->listener),
                  OK);
    WAIT_UNTIL(query(l, a).end == HCA_END_RESET);
    card_function_reset(l->card);
    g_assert_cmpuint(card_property(l->card, "objects"), ==, 0);
}

TEST(iwarp, delivery)
{
    Link *l = link_idle();
    Pair p = l->p;

    cites("iwarp-delivery");
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(p.at_b, 1));
    establish(l);
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 1, p.at_a->data, 5000);
    post(p.b, READ, .sge = { sge(p.at_b, 0, 7), sge(p.at_b, 100, 3000) },
         .remote = remote(p.at_a, 9));
    expect_done(p.b, READ);
    assert_holds(p.at_b, 0, p.at_a->data + 9, 7);
    assert_holds(p.at_b, 100, p.at_a->data + 16, 3000);
    pair_exchange(&p, 4001);
}

TEST(iwarp, read_invalidate)
{
    Link *l = establish(link_idle());
    Pair p = l->p;
    uint32_t key = key_new_bare(l->card, HCA_KEY_FAST, 1);
    uint8_t *page = vm_alloc(l->card->vm, HCA_PAGE_SIZE, HCA_PAGE_SIZE);
    uint64_t *list = vm_alloc(l->card->vm, 8, 8);
    struct hca_sge sink = { 0x1000, 100, key };

    cites("iwarp-read-invalidate");
    *list = vm_address(l->card->vm, page) | HCA_PAGE_PRESENT;
    post(p.a, REGISTER,
         .registration = { key, HCA_ACCESS_LOCAL_WRITE, 0x1000, 100,
                           vm_address(l->card->vm, list), 1, 0, 12 });
    expect_done(p.a, REGISTER);
    post(p.a, READ, .sge = { sink }, .remote = remote(p.at_b, 0),
         .invalidate_key = key);
    expect_done(p.a, READ);
    g_assert_cmpmem(page, 100, p.at_b->data, 100);
    post(p.a, READ, .sge = { sink }, .remote = remote(p.at_b, 0));
    expect_completion(p.a, p.a->send_cq, HCA_CQE_LOCAL_PROTECTION);
}

TEST(iwarp, states)
{
    Link *l = link_idle();

    cites("iwarp-states");
    assert_status(qp_modify(l->p.a, HCA_QP_RTR, HCA_QP_ATTR_PORT), OK);
    assert_status(qp_modify(l->p.a, HCA_QP_INIT, HCA_QP_ATTR_MTU),
                  BAD_PARAMETER);
    assert_status(qp_modify(l->p.a, HCA_QP_RTS, 0), BAD_OBJECT_STATE);
    establish(l);
    assert_status(qp_modify(l->p.a, HCA_QP_INIT, 0), BAD_OBJECT_STATE);
    assert_status(qp_modify(l->p.a, HCA_QP_SQE, 0), OK);
    expect_ends(l, HCA_END_SENT_TERMINATE, HCA_END_GOT_TERMINATE);
    assert_status(qp_modify(l->p.a, HCA_QP_SQD, 0), OK);
    assert_qp_state(l->p.a, ERROR);
}

TEST(iwarp, close)
{
    Link *l = establish(link_idle());

    cites("iwarp-close");
    post_recv(l->p.b, sge(l->p.at_b, 0, 10));
    assert_status(qp_modify(l->p.a, HCA_QP_SQD, 0), OK);
    expect_ends(l, HCA_END_IN_ORDER, HCA_END_IN_ORDER);
    expect_completion(l->p.b, l->p.b->recv_cq, HCA_CQE_FLUSHED);
    assert_qp_state(l->p.a, ERROR);
}

TEST(iwarp, abort)
{
    Link *l = establish(link_idle());

    cites("iwarp-abort");
    assert_status(qp_modify(l->p.a, HCA_QP_ERROR, 0), OK);
    expect_ends(l, HCA_END_ABORTED, HCA_END_RESET);
    g_assert_cmpuint(count_events(l->card, HCA_EVENT_QP_FATAL, l->p.b->handle),
                     ==, 1);
    assert_qp_state(l->p.b, ERROR);
}

TEST(iwarp, terminate)
{
    Link *l = establish(link_idle());
    struct hca_wqe_remote wrong = remote(l->p.at_b, 0);

    cites("iwarp-terminate");
    wrong.key++;
    post(l->p.a, READ, .sge = { sge(l->p.at_a, 0, 10) }, .remote = wrong);
    expect_completion(l->p.a, l->p.a->send_cq, HCA_CQE_REMOTE_ACCESS);
    expect_ends(l, HCA_END_GOT_TERMINATE, HCA_END_SENT_TERMINATE);
    g_assert_cmphex(query(l, a).terminate, ==, 0x0100);
    g_assert_cmpuint(
        count_events(l->card, HCA_EVENT_QP_ACCESS_ERROR, l->p.b->handle), ==,
        1);
}

TEST(iwarp, errors_have_their_causes)
{
    Link *l = establish(link_idle());
    Qp *b = l->p.b;

    post_recv(b, sge(l->p.at_b, 0, 10));
    post(l->p.a, SEND_INVALIDATE, .invalidate_key = 0xabcdef00);
    expect_completion(b, b->recv_cq, HCA_CQE_KEY_OPERATION);
    assert_why(b, "mw-bind-err", "*0xabcdef00*");
    expect_ends(l, HCA_END_GOT_TERMINATE, HCA_END_SENT_TERMINATE);

    /* That error is not why a later life of the QP ends. */
    assert_status(qp_modify(b, HCA_QP_RESET, 0), OK);
    assert_status(qp_modify(b, HCA_QP_INIT, 0), OK);
    post_recv(b, sge(l->p.at_b, 0, 10));
    assert_status(qp_modify(b, HCA_QP_ERROR, 0), OK);
    expect_completion(b, b->recv_cq, HCA_CQE_FLUSHED);
    assert_why(b, "wr-flush-err", "*software had moved the QP*");
}

TEST(iwarp, immediates_are_refused_by_name)
{
    Qp *a = establish(link_idle())->p.a;

    post(a, SEND_IMMEDIATE);
    expect_completion(a, a->send_cq, HCA_CQE_LOCAL_OPERATION);
    assert_why(a, "loc-qp-op-err", "iWARP carries no immediate data");
}

TEST(iwarp, between_functions)
{
    Host *host = host_probe(1, "link1=iwarp");
    Card *pf = card_bring_up(host->pf);
    Card *vf;
    Link *l;

    host_enable_vfs(host, 1);
    vf = card_bring_up(vf_probe(host, 0));
    test_defer(forget_events, pf);
    test_defer(forget_events, vf);
    l = establish(
        link_of(qp_prepare(vf, HCA_QP_RC), qp_prepare(pf, HCA_QP_RC)));
    pair_exchange(&l->p, 5000);
    card_function_reset(vf);
    WAIT_UNTIL(query(l, b).end == HCA_END_RESET);
}

TEST(iwarp, only_listeners_migrate)
{
    Link *l = link_idle();
    Vm *vm = l->card->vm;
    g_autofree char *complaint = NULL;

    vm_migrate(vm);
    establish(l);
    g_assert_false(vm_save(vm));
    complaint = qtest_hmp(vm->qts, "savevm again");
    g_assert_nonnull(strstr(complaint, "iWARP connections"));
    pair_exchange(&l->p, 5000);

    assert_status(qp_modify(l->p.a, HCA_QP_SQD, 0), OK);
    expect_ends(l, HCA_END_IN_ORDER, HCA_END_IN_ORDER);
    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, l->a), OK);
    assert_status(command_on(l->card, HCA_CMD_RELEASE_ENDPOINT, l->b), OK);
    g_assert_true(vm_reload(vm));
}
