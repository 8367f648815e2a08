/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two RNICs in one process, at the ends of a cable. */
#include "control/control.h"
#include "support/iwarp_peer.h"

#define SLOT (1 << 17)
#define ROUND 30

typedef struct Pair {
    HcaMachine *m;
    Side sides[2];
    HcaListener *listener;
    HcaConnection *ends[2];
} Pair;

static const HcaOffer offer = { 2, true, .ird = 4, .ord = 4 };

static void run(Pair *p, int64_t nanoseconds)
{
    fake_machine_run(p->m);
    fake_machine_advance(p->m, nanoseconds);
}

static void pair_connect(Pair *p, HcaRoute route)
{
    p->ends[0] = side_dial(&p->sides[0], route, offer);
    fake_machine_run(p->m);
    p->ends[1] = take_request(p->listener);
    g_assert_cmpint(hca_connection_accept(p->ends[1], &p->sides[1].qp, &offer),
                    ==, HCA_OK);
    fake_machine_run(p->m);
    g_assert_cmpint(p->sides[0].qp.attr.state, ==, HCA_QPS_RTS);
}

static Pair *pair_unconnected(void)
{
    Pair *p = g_new0(Pair, 1);
    HcaLink *ends[2];

    p->m = fake_machine_new();
    hca_local_link_pair(p->m, ends);
    side_init_rnic(&p->sides[0], p->m, ends[0], 1);
    side_init_rnic(&p->sides[1], p->m, ends[1], 2);
    p->listener = side_listen(&p->sides[1], 1);
    fake_machine_run(p->m);
    return p;
}

static Pair *pair_new(void)
{
    Pair *p = pair_unconnected();

    pair_connect(p, route_between(1, 2, false));
    return p;
}

static void pair_free(Pair *p)
{
    g_assert_cmpuint(fake_machine_logged(p->m, "lwIP"), ==, 0);
    side_fini(&p->sides[0]);
    side_fini(&p->sides[1]);
    fake_machine_free(p->m);
    g_free(p);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

static void inject(Side *side, const char *rules)
{
    g_assert_true(hca_inject(side->adapter, rules, NULL));
}

static void move(Side *side, HcaQpState state)
{
    g_assert_cmpint(hca_qp_modify(&side->qp, HCA_SET_STATE,
                                  &(HcaQpAttributes){ .state = state }),
                    ==, HCA_OK);
}

static void post(Side *side, const Side *peer, HcaWorkOpcode opcode,
                 uint32_t here, uint32_t there, uint32_t length)
{
    side_post(side,
              (HcaSendWork){
                  .opcode = opcode,
                  .signaled = true,
                  .data = side_scatter(side, here, length, 3),
                  .remote = { .address = SIDE_IOVA + there, .key = peer->key },
              });
}

static void expect_ends(const Pair *p, HcaEnding first, HcaEnding second)
{
    for (unsigned i = 0; i < 2; i++) {
        g_assert_cmpint(p->ends[i]->state, ==, HCA_CONN_CLOSED);
        g_assert_cmpint(p->ends[i]->ending, ==, i ? second : first);
        g_assert_cmpint(p->sides[i].qp.attr.state, ==, HCA_QPS_ERROR);
        g_assert_cmpuint(p->sides[i].function.rnic->pool.held, ==, 0);
    }
}

static uint32_t length_of(unsigned message)
{
    return message * message * message * 5 + message / 2;
}

/* Message N of side S uses slot 2N + S at both ends. */
static void exchange(Pair *p, int64_t patience)
{
    static const HcaWorkOpcode opcodes[] = { HCA_WORK_SEND, HCA_WORK_READ,
                                             HCA_WORK_READ, HCA_WORK_WRITE };

    for (unsigned slot = 0; slot < 2 * ROUND; slot++) {
        HcaWorkOpcode opcode = opcodes[slot / 2 % G_N_ELEMENTS(opcodes)];
        Side *side = &p->sides[slot % 2], *peer = &p->sides[!(slot % 2)];
        uint8_t *source = (opcode == HCA_WORK_READ ? peer : side)->ram;
        uint32_t length = length_of(slot / 2), at = slot * SLOT;

        for (uint32_t i = 0; i < length; i++) {
            source[at + i] = (uint8_t)(slot + i % 251 + 1);
        }
        if (opcode == HCA_WORK_SEND) {
            side_post_recv(peer, side_scatter(peer, at, length, 2));
        }
        post(side, peer, opcode, at, at, length);
    }
    run(p, patience);
    for (unsigned i = 0; i < 2; i++) {
        const GArray *sent = p->sides[i].sent;

        g_assert_cmpuint(sent->len, ==, ROUND);
        for (unsigned message = 0; message < ROUND; message++) {
            g_assert_cmpint(COMPLETION(sent, message)->status, ==, 0);
            g_assert_cmpuint(COMPLETION(sent, message)->cookie, ==, message);
        }
        g_assert_cmpuint(p->sides[i].received->len, ==, (ROUND + 3) / 4);
    }
    g_assert_cmpmem(p->sides[0].ram, SIDE_RAM, p->sides[1].ram, SIDE_RAM);
    g_assert_cmpuint(p->sides[0].ram[(2 * ROUND - 1) * SLOT], !=, 0);
}

static void test_traffic(void)
{
    for (unsigned ipv6 = 0; ipv6 < 2; ipv6++) {
        g_autoptr(Pair) p = pair_unconnected();

        p->sides[ipv6].function.vports[0].ethernet.mtu = 9000;
        pair_connect(p, route_between(1, 2, ipv6));
        exchange(p, 0);
    }
}

static void *repeat_traffic(void *unused)
{
    for (unsigned round = 0; round < 4; round++) {
        test_traffic();
    }
    return NULL;
}

/* Their connections share lwIP's globals. */
static void test_adapters_in_threads(void)
{
    GThread *other = g_thread_new("other", repeat_traffic, NULL);

    repeat_traffic(NULL);
    g_thread_join(other);
}

static void test_bad_network(void)
{
    for (unsigned seed = 1; seed <= (g_test_slow() ? 40 : 4); seed++) {
        g_autoptr(Pair) p = pair_new();
        g_autofree char *rules = g_strdup_printf(
            "drop rate=5%% dir=both seed=%u\nduplicate rate=5%% seed=%u\n"
            "reorder rate=5%% by=4 seed=%u",
            seed, seed + 100, seed + 200);

        inject(&p->sides[0], rules);
        exchange(p, 60 * HCA_SECOND);
        move(&p->sides[0], HCA_QPS_SQD);
        run(p, HCA_CONNECTION_TIMEOUT);
        g_assert_cmpint(p->sides[1].qp.attr.state, ==, HCA_QPS_ERROR);
        g_assert_cmpuint(p->sides[0].function.rnic->pool.held, ==, 0);
    }
}

/* The window is larger than the cable, so both ends must wait for room. */
static void test_full_cable(void)
{
    g_autoptr(Pair) p = pair_new();

    for (unsigned i = 0; i < 2; i++) {
        memset(p->sides[i].ram + i * (5 << 20), (int)i + 1, 5 << 20);
        post(&p->sides[i], &p->sides[!i], HCA_WORK_WRITE, i * (5 << 20),
             i * (5 << 20), 5 << 20);
    }
    run(p, 0);
    g_assert_cmpuint(p->sides[0].sent->len + p->sides[1].sent->len, ==, 2);
    g_assert_cmpmem(p->sides[0].ram, SIDE_RAM, p->sides[1].ram, SIDE_RAM);
}

static void test_close_delivers_first(void)
{
    g_autoptr(Pair) p = pair_new();
    Side *a = &p->sides[0], *b = &p->sides[1];

    side_post_recv(b, side_scatter(b, 0, SLOT, 1));
    side_post_recv(b, side_scatter(b, 0, SLOT, 1));
    post(a, b, HCA_WORK_SEND, 0, 0, SLOT);
    move(a, HCA_QPS_SQD);
    run(p, 0);
    expect_ends(p, HCA_ENDED_IN_ORDER, HCA_ENDED_IN_ORDER);
    g_assert_cmpint(COMPLETION(a->sent, 0)->status, ==, HCA_WC_SUCCESS);
    g_assert_cmpuint(COMPLETION(b->received, 0)->length, ==, SLOT);
    g_assert_cmpint(COMPLETION(b->received, 1)->status, ==, HCA_WC_FLUSHED);
    g_assert_cmphex(a->events | b->events, ==, 0);
}

static void test_both_close_at_once(void)
{
    g_autoptr(Pair) p = pair_new();

    move(&p->sides[0], HCA_QPS_SQD);
    move(&p->sides[1], HCA_QPS_SQD);
    run(p, 0);
    expect_ends(p, HCA_ENDED_IN_ORDER, HCA_ENDED_IN_ORDER);
}

static void test_abort(void)
{
    g_autoptr(Pair) p = pair_new();

    move(&p->sides[0], HCA_QPS_ERROR);
    run(p, 0);
    expect_ends(p, HCA_ENDED_BY_OWNER, HCA_ENDED_BY_RESET);
}

static void test_local_error_terminates(void)
{
    g_autoptr(Pair) p = pair_new();

    post(&p->sides[0], &p->sides[1], HCA_WORK_WRITE, SIDE_REGION, 0, 10);
    run(p, 0);
    expect_ends(p, HCA_ENDED_BY_OWN_TERMINATE, HCA_ENDED_BY_PEER_TERMINATE);
    g_assert_cmpint(COMPLETION(p->sides[0].sent, 0)->status, ==,
                    HCA_WC_LOCAL_PROTECTION);
    g_assert_cmphex(p->ends[1]->termination, ==, HCA_TERM_LOCAL);
}

static void test_dead_network(void)
{
    g_autoptr(Pair) p = pair_new();
    Side *a = &p->sides[0];

    run(p, 2 * HCA_SECOND);
    inject(a, "drop dir=both");
    run(p, 600 * HCA_SECOND);
    g_assert_cmpint(a->qp.attr.state, ==, HCA_QPS_RTS);
    post(a, &p->sides[1], HCA_WORK_WRITE, 0, 0, 10);
    run(p, 30 * HCA_SECOND);
    g_assert_cmpint(a->qp.attr.state, ==, HCA_QPS_RTS);
    run(p, 600 * HCA_SECOND);
    g_assert_cmpint(p->ends[0]->ending, ==, HCA_ENDED_BY_TIMEOUT);
    g_assert_cmpint(COMPLETION(a->sent, 0)->status, ==, HCA_WC_FLUSHED);
}

static void test_late_acknowledgement_is_asked_for(void)
{
    g_autoptr(Pair) p = pair_new();

    inject(&p->sides[1], "drop count=1");
    post(&p->sides[0], &p->sides[1], HCA_WORK_WRITE, 0, 0, 10);
    run(p, 0);
    g_assert_cmpuint(p->sides[0].sent->len, ==, 0);
    run(p, HCA_TCP_TAIL_PROBE);
    g_assert_cmpuint(p->sides[0].sent->len, ==, 1);
}

static void test_paused_peer(void)
{
    g_autoptr(Pair) p = pair_new();

    hca_adapter_set_paused(p->sides[1].adapter, true);
    post(&p->sides[0], &p->sides[1], HCA_WORK_WRITE, 0, 0, SLOT);
    run(p, 900 * HCA_SECOND);
    hca_adapter_set_paused(p->sides[1].adapter, false);
    run(p, 0);
    g_assert_cmpuint(p->sides[0].sent->len, ==, 1);
    g_assert_cmpint(COMPLETION(p->sides[0].sent, 0)->status, ==, 0);
}

static void test_backlog(void)
{
    g_autoptr(Pair) p = pair_unconnected();
    HcaRoute route = route_between(1, 2, false);
    HcaQp twin = { 0 };
    uint32_t handle;

    side_dial(&p->sides[0], route, offer);
    g_assert_cmpint(
        hca_qp_init(&p->sides[0].function, &twin, &p->sides[0].qp.params, 0),
        ==, HCA_OK);
    g_assert_cmpint(hca_connect(&twin, 1, &route, &offer, &handle), ==,
                    HCA_BUSY);
    route.local.port++;
    g_assert_cmpint(hca_connect(&twin, 1, &route, &offer, &handle), ==, HCA_OK);
    run(p, HCA_SECOND);
    g_assert_cmpuint(p->listener->requests.length, ==, 1);
    take_request(p->listener);
    run(p, HCA_SECOND);
    g_assert_cmpuint(take_request(p->listener)->key.remote.port, ==,
                     route.local.port);
    hca_qp_fini(&twin);
}

static void test_many_connections(void)
{
    g_autoptr(Pair) p = pair_unconnected();
    uint64_t charged[] = { p->sides[0].function.charged,
                           p->sides[1].function.charged };

    for (unsigned round = 0; round < 1000; round++) {
        pair_connect(p, route_between(1, 2, round % 2));
        move(&p->sides[round % 2], round % 3 ? HCA_QPS_SQD : HCA_QPS_ERROR);
        run(p, 0);
        for (unsigned i = 0; i < 2; i++) {
            const HcaRnic *rnic = p->sides[i].function.rnic;

            g_assert_cmpuint(g_hash_table_size(rnic->connections), ==, 0);
            g_assert_cmpuint(rnic->pool.held, ==, 0);
            hca_endpoint_release(&p->ends[i]->endpoint);
            move(&p->sides[i], HCA_QPS_RESET);
            g_assert_cmpuint(p->sides[i].function.charged, ==, charged[i]);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/iwarp/traffic", test_traffic);
    g_test_add_func("/iwarp/threads", test_adapters_in_threads);
    g_test_add_func("/iwarp/bad-network", test_bad_network);
    g_test_add_func("/iwarp/full-cable", test_full_cable);
    g_test_add_func("/iwarp/close/delivers-first", test_close_delivers_first);
    g_test_add_func("/iwarp/close/both-at-once", test_both_close_at_once);
    g_test_add_func("/iwarp/close/abort", test_abort);
    g_test_add_func("/iwarp/close/local-error", test_local_error_terminates);
    g_test_add_func("/iwarp/dead-network", test_dead_network);
    g_test_add_func("/iwarp/late-acknowledgement",
                    test_late_acknowledgement_is_asked_for);
    g_test_add_func("/iwarp/paused-peer", test_paused_peer);
    g_test_add_func("/iwarp/backlog", test_backlog);
    g_test_add_func("/iwarp/many-connections", test_many_connections);
    return g_test_run();
}
