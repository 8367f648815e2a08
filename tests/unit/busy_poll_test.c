/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Polling loses no work, and always ends. */
#include "sched/busy_poll.h"
#include "support/connection.h"

#include <string.h>

#define MTU_4096 5
#define SMALL 64
#define MIB (1 << 20)

static void post_write(Connection *c, unsigned from, uint32_t offset,
                       uint32_t length)
{
    Side *side = &c->sides[from];

    memset(side->ram + offset, (int)(1 + offset % 251), length);
    side_post(side, (HcaSendWork){
                        .opcode = HCA_WORK_WRITE,
                        .signaled = true,
                        .remote = { .address = SIDE_IOVA + offset,
                                    .key = c->sides[!from].key },
                        .data = side_scatter(side, offset, length, 1),
                    });
}

static void assert_settles(Connection *c)
{
    connection_run(c, HCA_MS);
    g_assert_cmpmem(c->sides[0].ram, SIDE_RAM, c->sides[1].ram, SIDE_RAM);
    for (unsigned i = 0; i < 2; i++) {
        const Side *side = &c->sides[i];

        g_assert_cmpuint(side->sent->len, ==, side->sends->len);
        for (unsigned k = 0; k < side->sent->len; k++) {
            g_assert_cmpint(COMPLETION(side->sent, k)->status, ==,
                            HCA_WC_SUCCESS);
        }
        g_assert_false(side->adapter->busy_poll->polling);
        g_assert_false(side->qp.sq.polled);
    }
}

static Connection *streaming(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_4096, 1);
    const HcaBusyPoll *poll = c->sides[0].adapter->busy_poll;

    fake_machine_set_core(c->m, HCA_POLL_IN_VCPU);
    for (uint32_t i = 0; !poll->deferred; i++) {
        g_assert_cmpuint(i, <, 100);
        post_write(c, 0, i * SMALL, SMALL);
    }
    fake_machine_set_core(c->m, HCA_POLL_FORBIDDEN);
    return c;
}

static void post_without_doorbell(Side *side)
{
    HcaSendWork work = g_array_index(side->sends, HcaSendWork, 0);

    g_array_append_val(side->sends, work);
}

static void test_request_without_doorbell(void)
{
    Connection *c = streaming();

    post_without_doorbell(&c->sides[0]);
    assert_settles(c);
    connection_free(c);
}

static void test_peer_speaks_after_the_last_doorbell(void)
{
    Connection *c = streaming();

    post_write(c, 1, MIB, SMALL);
    assert_settles(c);
    connection_free(c);
}

static void test_streaming_qp_is_reset(void)
{
    Connection *c = streaming();
    HcaQp *qp = &c->sides[0].qp;
    HcaQpAttributes attr = { .state = HCA_QPS_RESET };

    g_assert_cmpint(hca_qp_modify(qp, HCA_SET_STATE, &attr), ==, HCA_OK);
    g_assert_null(c->sides[0].adapter->busy_poll->deferred);
    connection_free(c);
}

static void test_doorbell_returns_though_the_peer_is_stuck(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_4096, 1);
    int64_t start = c->m->now(c->m, HCA_CLOCK_HOST);

    bad_cable_faults(c->cable)->stalled = true;
    fake_machine_set_core(c->m, HCA_POLL_IN_VCPU);
    post_write(c, 0, 0, 8 * MIB);
    g_assert_cmpint(c->m->now(c->m, HCA_CLOCK_HOST) - start, >, 100 * HCA_US);
    g_assert_cmpint(c->m->now(c->m, HCA_CLOCK_HOST) - start, <, HCA_MS);
    fake_machine_set_core(c->m, HCA_POLL_FORBIDDEN);
    bad_cable_faults(c->cable)->stalled = false;
    assert_settles(c);
    connection_free(c);
}

static void test_idle_cpu_sleeps_again(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_4096, 1);
    bool polled = false;

    fake_machine_set_core(c->m, HCA_POLL_ON_IDLE_CPU);
    post_write(c, 0, 0, 8 * MIB);
    while (fake_machine_step(c->m)) {
        polled |= c->sides[1].adapter->busy_poll->polling;
    }
    g_assert_true(polled);
    assert_settles(c);
    connection_free(c);
}

/* No task runs here, so the waiter alone has received the message. */
static void test_waiter_takes_what_has_come(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_4096, 1);
    HcaBusyPoll *poll = c->sides[1].adapter->busy_poll;
    uint32_t patience_without_help = hca_busy_poll_for_waiter(poll);
    int64_t start;

    post_write(c, 0, 0, SMALL);
    g_assert_cmpuint(c->sides[1].ram[0], ==, 0);
    fake_machine_set_core(c->m, HCA_POLL_IN_VCPU);
    start = c->m->now(c->m, HCA_CLOCK_HOST);
    g_assert_cmpuint(hca_busy_poll_for_waiter(poll), <, patience_without_help);
    g_assert_cmpint(c->m->now(c->m, HCA_CLOCK_HOST) - start, <, 100 * HCA_US);
    g_assert_cmpuint(c->sides[1].ram[0], ==, 1);
    fake_machine_set_core(c->m, HCA_POLL_FORBIDDEN);
    assert_settles(c);
    connection_free(c);
}

/* Returns once the sender's queue is polled. */
static Connection *on_spare_core(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_4096, 1);
    const Side *side = &c->sides[0];

    fake_machine_set_core(c->m, HCA_POLL_ON_SPARE_CORE);
    post_write(c, 0, 0, MIB);
    /* The doorbell itself has fetched nothing. */
    g_assert_cmpuint(side->qp.sq.end, ==, 0);
    while (!side->adapter->busy_poll->watched_count) {
        g_assert_true(fake_machine_step(c->m));
    }
    return c;
}

static void test_spare_core_needs_no_doorbell(void)
{
    Connection *c = on_spare_core();

    post_without_doorbell(&c->sides[0]);
    assert_settles(c);
    g_assert_cmpuint(c->sides[0].adapter->busy_poll->watched_count, ==, 0);
    connection_free(c);
}

static void test_spare_core_is_taken_away(void)
{
    Connection *c = on_spare_core();

    post_without_doorbell(&c->sides[0]);
    fake_machine_set_core(c->m, HCA_POLL_FORBIDDEN);
    assert_settles(c);
    connection_free(c);
}

static void test_watched_qp_is_reset(void)
{
    Connection *c = on_spare_core();
    HcaQpAttributes attr = { .state = HCA_QPS_RESET };

    g_assert_cmpint(hca_qp_modify(&c->sides[0].qp, HCA_SET_STATE, &attr), ==,
                    HCA_OK);
    g_assert_cmpuint(c->sides[0].adapter->busy_poll->watched_count, ==, 0);
    connection_free(c);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/busy-poll/no-doorbell", test_request_without_doorbell);
    g_test_add_func("/busy-poll/peer-speaks",
                    test_peer_speaks_after_the_last_doorbell);
    g_test_add_func("/busy-poll/reset", test_streaming_qp_is_reset);
    g_test_add_func("/busy-poll/stuck-peer",
                    test_doorbell_returns_though_the_peer_is_stuck);
    g_test_add_func("/busy-poll/spare-core", test_idle_cpu_sleeps_again);
    g_test_add_func("/busy-poll/waiter", test_waiter_takes_what_has_come);
    g_test_add_func("/busy-poll/spare/no-doorbell",
                    test_spare_core_needs_no_doorbell);
    g_test_add_func("/busy-poll/spare/taken-away",
                    test_spare_core_is_taken_away);
    g_test_add_func("/busy-poll/spare/reset", test_watched_qp_is_reset);
    return g_test_run();
}
