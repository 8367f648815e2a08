/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Draining a send queue, static rates, and path migration. */
#include "driver/driver.h"

#define NOBODYS_LID 9

static Pair slow_write(uint8_t rate)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    pair_enlarge(&p);
    p.a->attributes.path.av.static_rate = rate;
    qp_connect(p.a, p.b);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, SLOW_LENGTH) },
         .remote = remote(p.at_b, 0));
    vm_settle(p.a->card->vm); /* until it has begun */
    return p;
}

static void expect_slow_write(Pair *p)
{
    expect_done(p->a, WRITE);
    assert_holds(p->at_b, 0, p->at_a->data, SLOW_LENGTH);
}

TEST(path, static_rate)
{
    Pair p = slow_write(SLOW_RATE);

    /* It needs 3.4 ms, and may be ahead by a millisecond and one burst. */
    cites("static-rate");
    vm_run_for(p.a->card->vm, 2 * MILLISECOND);
    cq_expect_none(p.a->send_cq);
    vm_run_for(p.a->card->vm, 2 * MILLISECOND);
    expect_slow_write(&p);
}

TEST(path, unknown_static_rate)
{
    Pair p = slow_write(63);

    cites("static-rate");
    expect_slow_write(&p);
}

TEST(path, drain)
{
    Pair p = slow_write(SLOW_RATE);
    Card *card = p.a->card;

    cites("qp-drain");
    assert_status(qp_modify(p.a, HCA_QP_SQD, HCA_QP_ATTR_DRAIN_EVENT), OK);
    post_recv(p.b, sge(p.at_b, 0, 0));
    post(p.a, SEND);
    eq_expect_none(card->async);
    g_assert_true(qp_query(p.a).draining);
    assert_status(qp_modify(p.a, HCA_QP_SQD, HCA_QP_ATTR_RETRIES),
                  BAD_OBJECT_STATE);

    vm_run_for(card->vm, 4 * MILLISECOND);
    expect_event(card, QP_DRAINED, p.a->handle);
    expect_slow_write(&p);
    g_assert_false(qp_query(p.a).draining);
    cq_expect_none(p.b->recv_cq);

    p.a->attributes.retries = 3;
    assert_status(qp_modify(p.a, HCA_QP_SQD, HCA_QP_ATTR_RETRIES), OK);
    g_assert_cmpuint(qp_query(p.a).retries, ==, 3);
    assert_status(qp_modify(p.a, HCA_QP_RTS, 0), OK);
    expect_done(p.a, SEND);
    expect_received(p.b, 0);
}

TEST(path, drain_when_idle)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("qp-drain");
    assert_status(qp_modify(p.b, HCA_QP_SQD, 0), OK);
    eq_expect_none(p.b->card->async);
    pair_exchange(&p, 100);
    assert_status(qp_modify(p.a, HCA_QP_SQD, HCA_QP_ATTR_DRAIN_EVENT), OK);
    expect_event(p.a->card, QP_DRAINED, p.a->handle);
}

/* In RESET on one card, for a path on port 1 and an alternate on port 2. */
static Pair pair_with_two_ports(void)
{
    Card *card = card_new("ports=2");
    Pair p = pair_between(card, card, HCA_QP_RC);
    const struct hca_qp_path alternate = { .av = { .port = 2, .dlid = 2 } };

    port_activate(card, 2, 2);
    p.a->attributes.alternate = alternate;
    p.b->attributes.alternate = alternate;
    return p;
}

static uint8_t set_migration(Qp *qp, enum hca_migration_state state,
                             uint32_t mask)
{
    qp->attributes.migration = state;
    return qp_set(qp, HCA_QP_ATTR_MIGRATION | mask);
}

static void connect_and_arm(Pair *p)
{
    qp_connect(p->a, p->b);
    assert_status(
        set_migration(p->a, HCA_MIGRATION_REARM, HCA_QP_ATTR_ALTERNATE), OK);
    pair_exchange(p, 100);
    g_assert_cmpuint(qp_query(p->a).migration, ==, HCA_MIGRATION_REARM);
    assert_status(
        set_migration(p->b, HCA_MIGRATION_REARM, HCA_QP_ATTR_ALTERNATE), OK);
    pair_exchange(p, 100);
    g_assert_cmpuint(qp_query(p->a).migration, ==, HCA_MIGRATION_ARMED);
    g_assert_cmpuint(qp_query(p->b).migration, ==, HCA_MIGRATION_ARMED);
}

static void expect_migrated(Qp *qp)
{
    struct hca_qp_attributes now;

    expect_event(qp->card, QP_MIGRATED, qp->handle);
    now = qp_query(qp);
    g_assert_cmpuint(now.migration, ==, HCA_MIGRATION_MIGRATED);
    g_assert_cmpuint(now.port, ==, 2);
    g_assert_cmpuint(now.path.av.dlid, ==, 2);
}

TEST(path, migration_on_request)
{
    Pair p = pair_with_two_ports();

    cites("path-migration");
    connect_and_arm(&p);
    assert_status(set_migration(p.a, HCA_MIGRATION_MIGRATED, 0), OK);
    expect_migrated(p.a);
    pair_exchange(&p, 5000);
    expect_migrated(p.b);
}

TEST(path, migration_when_retries_run_out)
{
    Pair p = pair_with_two_ports();
    Card *card = p.a->card;

    cites("path-migration");
    p.a->attributes.retries = 1;
    p.a->attributes.path.timeout = 8;
    connect_and_arm(&p);
    assert_status(qp_modify(p.a, HCA_QP_SQD, 0), OK);
    p.a->attributes.path.av.dlid = NOBODYS_LID;
    assert_status(qp_modify(p.a, HCA_QP_SQD, HCA_QP_ATTR_AV), OK);
    assert_status(qp_modify(p.a, HCA_QP_RTS, 0), OK);

    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(p.at_b, 0));
    cq_expect_none(p.a->send_cq);
    vm_run_for(card->vm, 5 * MILLISECOND);
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 0, p.at_a->data, 5000);
    expect_migrated(p.a);
    expect_migrated(p.b);
}

TEST(path, migration_to_another_path)
{
    Pair p = pair_with_two_ports();

    cites("migration-error");
    p.b->attributes.alternate.av.dlid = NOBODYS_LID;
    connect_and_arm(&p);
    assert_status(set_migration(p.a, HCA_MIGRATION_MIGRATED, 0), OK);
    expect_migrated(p.a);
    for (int i = 0; i < 2; i++) {
        post(p.a, WRITE, .sge = { sge(p.at_a, 1000, 100) },
             .remote = remote(p.at_b, 0));
    }
    expect_event(p.b->card, QP_MIGRATION_ERROR, p.b->handle);
    cq_expect_none(p.a->send_cq);
    g_assert_cmpuint(qp_query(p.b).port, ==, 1);
}

TEST(path, migration_from_another_partition)
{
    Pair p = pair_with_two_ports();

    cites("migration-error");
    port_set_pkey(p.a->card, 2, 1, 0x8123);
    p.a->attributes.alternate.pkey_index = 1;
    connect_and_arm(&p);
    assert_status(set_migration(p.a, HCA_MIGRATION_MIGRATED, 0), OK);
    expect_migrated(p.a);
    post(p.a, WRITE);
    expect_event(p.b->card, QP_MIGRATION_ERROR, p.b->handle);
    g_assert_cmpuint(qp_query(p.b).port, ==, 1);
}

TEST(path, arming_needs_an_alternate)
{
    Pair p = pair_new(HCA_QP_RC);

    assert_status(set_migration(p.a, HCA_MIGRATION_REARM, 0), BAD_PARAMETER);
    p.a->attributes.alternate.av.port = 2;
    assert_status(qp_set(p.a, HCA_QP_ATTR_ALTERNATE), BAD_PARAMETER);
}
