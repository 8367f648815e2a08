/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A cable between two QEMUs, whose ends come and go. */
#include "driver/driver.h"

#define TIMEOUT 10

static const char *new_cable(void)
{
    return test_format("cable1=%s", test_path("cable"));
}

/* If either end has just been saved, a death is waited out as a migration. */
static const char *cable_to_a_mortal(void)
{
    vm_forgo_reloads();
    return new_cable();
}

static Pair carry_traffic(Card *a, Card *b)
{
    Pair p = pair_between(a, b, HCA_QP_RC);

    port_activate(a, 1, 1);
    port_activate(b, 1, 2);
    p.a->attributes.path.timeout = TIMEOUT;
    qp_connect(p.a, p.b);
    pair_exchange(&p, 60000);
    return p;
}

static void expect_loss(Card *card)
{
    cites("cable-follows-peer");
    expect_port_change(card, 1, HCA_PORT_CHANGE_DOWN);
    g_assert_cmpuint(port_status(card, 1).state, ==, PORT_DOWN);
}

TEST(cable, trains_when_both_ends_run)
{
    const char *cable = new_cable();
    Card *first = card_bring_up(card_probe(cable));
    Card *second = card_probe(cable);

    cites("port-training");
    card_enable(second);
    g_assert_cmpuint(port_status(first, 1).state, ==, PORT_DOWN);
    card_init(second);
    card_run(second);
    carry_traffic(second, first);

    cites("default-guids");
    g_assert_cmphex(first->caps.node_guid, !=, second->caps.node_guid);
    /* Locally administered, but not from 0x02, where SRP cannot listen. */
    g_assert_cmphex(first->caps.node_guid >> 56, ==, 0x52);
}

TEST(cable, each_end_dies_and_comes_back)
{
    const char *cable = cable_to_a_mortal();
    Card *older = card_bring_up(card_probe(cable));
    Card *younger = card_bring_up(card_probe(cable));

    /* First the end that came second, and then the one that came first. */
    carry_traffic(older, younger);
    vm_kill(younger->vm);
    expect_loss(older);
    younger = card_bring_up(card_probe(cable));
    carry_traffic(older, younger);

    vm_kill(older->vm);
    expect_loss(younger);
    carry_traffic(card_bring_up(card_probe(cable)), younger);
}

static bool completes_in_time(Qp *qp, struct hca_cqe *cqe)
{
    vm_step(qp->card->vm, 4096LL << TIMEOUT);
    return cq_poll(qp->send_cq, cqe);
}

TEST(cable, requests_to_a_dead_peer_time_out)
{
    const char *cable = cable_to_a_mortal();
    Card *a = card_bring_up(card_probe(cable));
    Pair p = carry_traffic(a, card_bring_up(card_probe(cable)));
    struct hca_cqe cqe;

    vm_kill(p.b->card->vm);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, 0));
    expect_loss(a);
    WAIT_UNTIL(completes_in_time(p.a, &cqe));
    g_assert_cmphex(cqe.status, ==, HCA_CQE_RETRIES_EXCEEDED);
}

TEST(cable, a_paused_peer_costs_no_retries)
{
    const char *cable = new_cable();
    Card *a = card_bring_up(card_probe(cable));
    Pair p = carry_traffic(a, card_bring_up(card_probe(cable)));
    struct hca_cqe cqe;

    cites("paused-peer");
    qtest_qmp_assert_success(p.b->card->vm->qts, "{'execute': 'stop'}");
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, 60000));
    for (int i = 0; i < 10; i++) {
        g_assert_false(completes_in_time(p.a, &cqe));
        vm_step(a->vm, 60 * SECOND);
    }
    assert_unchanged(p.at_b);
    g_assert_cmpuint(port_status(a, 1).state, ==, PORT_ACTIVE);

    qtest_qmp_assert_success(p.b->card->vm->qts, "{'execute': 'cont'}");
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 60000, p.at_a->data, 100);
}

TEST(cable, a_connection_outlives_a_short_outage)
{
    struct hca_cqe cqe;
    Card *a;
    Card *b;
    Pair p;

    cites("timeout-retry");
    a = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_A));
    b = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_B));
    p = carry_traffic(a, b);
    port_set_up(b, 1, false);
    expect_loss(a);
    expect_loss(b);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(p.at_b, 0));
    g_assert_false(completes_in_time(p.a, &cqe));

    port_set_up(b, 1, true);
    port_activate(a, 1, 1);
    port_activate(b, 1, 2);
    vm_step(a->vm, 4096LL << TIMEOUT);
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 0, p.at_a->data, 5000);
}

static void assert_refused(const char *properties, const char *named)
{
    const char *message = vm_refusal(properties);
    /* QEMU begins by quoting the whole option. */
    const char *reason = strstr(message, test_format("%s: ", properties));

    g_assert_nonnull(reason);
    if (!strstr(reason + strlen(properties), named)) {
        g_error("the message does not name %s: %s", named, message);
    }
}

TEST(property, bad_values_are_named)
{
    assert_refused("ports=0", "ports");
    assert_refused("ports=3", "ports");
    assert_refused("vectors=0", "vectors");
    assert_refused("vectors=4000", "vectors");
    assert_refused("guid=nonsense", "guid");
    assert_refused("guid=0xffffffffffffffff", "guid");
    assert_refused("mtu=1500", "mtu");
}

TEST(property, bad_cables_are_named)
{
    assert_refused(test_format("cable2=%s", test_path("cable")), "cable2");
    assert_refused(test_format("cable1=%s/cable", test_path("missing")),
                   "cable1");
    assert_refused(test_format("cable1=%s%0200d", test_path("long"), 0),
                   "cable1");
}

static off_t size_of(const char *path)
{
    struct stat file = { 0 };

    g_assert_no_errno(stat(path, &file));
    return file.st_size;
}

static void capture_to(Card *card, const char *path)
{
    qtest_qmp_assert_success(
        card->vm->qts,
        "{'execute': 'qom-set', 'arguments': {'path': 'hca4', 'property': 'capture', 'value': %s}}",
        path);
}

TEST(cable, capture_is_switched_at_run_time)
{
    const char *first = test_path("first.pcap");
    const char *second = test_path("second.pcap");
    const char *cable = new_cable();
    Card *a =
        card_bring_up(card_probe(test_format("%s,capture=%s", cable, first)));
    Pair p = carry_traffic(a, card_bring_up(card_probe(cable)));
    off_t recorded = size_of(first);

    g_assert_cmpint(recorded, >, 60000);
    capture_to(a, "");
    pair_exchange(&p, 100);
    capture_to(a, second);
    pair_exchange(&p, 5000);
    g_assert_cmpint(size_of(first), ==, recorded);
    g_assert_cmpint(size_of(second), >, 5000);
    g_assert_nonnull(strstr(vm_refusal("capture=/dev/null"), "regular file"));
}
