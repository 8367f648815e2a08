/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adapters in threads of their own, whose transfers are interrupted. */
#include "driver/control.h"
#include "driver/cx4_work.h"
#include "driver/driver.h"
#include "driver/migration.h"

#define OWN_THREAD "doorbells=iothread"
#define ROUNDS 5
#define WRITES 48
/* More than it takes for a doorbell to be given an ioeventfd. */
#define MANY_DOORBELLS 200

static Pair connected(Card *a, Card *b)
{
    Pair p = pair_between(a, b, HCA_QP_RC);

    qp_connect(p.a, p.b);
    pair_enlarge(&p);
    return p;
}

static Card *activated(Card *card, uint16_t lid)
{
    port_activate(card, 1, lid);
    return card;
}

static Pair cabled(const char *objects, const char *properties)
{
    const char *cable = test_path("cable");
    Vm *vm = vm_start_with(test_format(
        "%s -device hca,id=hca%d,addr=%d,cable1=%s,%s "
        "-device hca,id=hca%d,addr=%d,cable1=%s,%s",
        objects, VM_SLOT_CABLE_A, VM_SLOT_CABLE_A, cable, properties,
        VM_SLOT_CABLE_B, VM_SLOT_CABLE_B, cable, properties));
    Card *a = card_bring_up(card_probe_slot(vm, VM_SLOT_CABLE_A));
    Card *b = card_bring_up(card_probe_slot(vm, VM_SLOT_CABLE_B));

    vm_forgo_reloads(); /* they would let each transfer finish first */
    return connected(activated(a, 1), activated(b, 2));
}

/* Returns once the first write has arrived, and the others are on their way. */
static void start_traffic(Pair *p)
{
    for (int i = 0; i < WRITES; i++) {
        qp_write_request(p->a,
                         &(Request){ .opcode = HCA_WQE_WRITE,
                                     .sge = { sge(p->at_a, 0, SLOW_LENGTH) },
                                     .remote = remote(p->at_b, 0) });
    }
    qp_submit(p->a);
    expect_done(p->a, WRITE);
}

static void finish_traffic(Pair *p)
{
    for (int i = 1; i < WRITES; i++) {
        expect_done(p->a, WRITE);
    }
    assert_holds(p->at_b, 0, p->at_a->data, SLOW_LENGTH);
}

/* A later byte of the transfer would show among the zeros. */
static void assert_dma_has_ended(Vm *vm, Region *region)
{
    static const uint8_t zeros[SLOW_LENGTH];

    region_write(region, 0, zeros, sizeof(zeros));
    vm_settle(vm);
    assert_unchanged(region);
}

TEST(thread, two_adapters_share_the_users)
{
    Pair p = cabled("-object iothread,id=io", "iothread=io");

    start_traffic(&p);
    finish_traffic(&p);
    pair_exchange(&p, 100);
}

TEST(thread, stop_ends_dma_and_cont_finishes)
{
    Pair p = cabled("", OWN_THREAD);
    Vm *vm = p.a->card->vm;

    for (int round = 0; round < ROUNDS; round++) {
        start_traffic(&p);
        vm_command(vm, "stop");
        assert_dma_has_ended(vm, p.at_b);
        vm_command(vm, "cont");
        for (int i = 1; i < WRITES; i++) {
            expect_done(p.a, WRITE);
        }
        start_traffic(&p);
        finish_traffic(&p);
    }
}

TEST(thread, migration_under_traffic)
{
    Pair p = cabled("", OWN_THREAD);
    const char *file = test_path("state");

    for (int round = 0; round < 2; round++) {
        start_traffic(&p);
        vm_migrate_to_file(p.a->card->vm, file);
        vm_kill(p.a->card->vm);
        vm_migrate_from_file(p.a->card->vm, file);
        finish_traffic(&p);
    }
}

TEST(thread, views_and_captures_under_traffic)
{
    Pair p = cabled("", OWN_THREAD);

    start_traffic(&p);
    g_assert_cmpuint(count_rows(p.a->card, "qps"), ==, 1);
    g_assert_cmpuint(card_property(p.b->card, "objects"), >, 0);
    for (const char *const *path =
             (const char *[]){ test_path("capture"), "", NULL };
         *path; path++) {
        qtest_qmp_assert_success(
            p.a->card->vm->qts,
            "{'execute': 'qom-set', 'arguments': {'path': 'hca5', 'property': 'capture', 'value': %s}}",
            *path);
    }
    finish_traffic(&p);
}

TEST(thread, function_reset_under_traffic)
{
    Card *card = card_new(OWN_THREAD);

    vm_forgo_reloads(); /* they would let each transfer finish first */
    for (int round = 0; round < ROUNDS; round++) {
        Pair p = connected(card, card);

        start_traffic(&p);
        card_function_reset(card);
        assert_dma_has_ended(card->vm, p.at_b);
        card_attach(card);
        activated(card_bring_up(card), 1);
    }
}

TEST(thread, system_reset_under_traffic)
{
    Pair p = cabled("", OWN_THREAD);

    start_traffic(&p);
    qtest_system_reset(p.a->card->vm->qts);
    assert_dma_has_ended(p.a->card->vm, p.at_b);
}

TEST(thread, bus_mastering_ends_under_traffic)
{
    Pair p = cabled("", OWN_THREAD);

    start_traffic(&p);
    card_set_bus_master(p.b->card, false);
    assert_dma_has_ended(p.a->card->vm, p.at_b);
    card_function_reset(p.a->card);
    card_function_reset(p.b->card);
    vm_forgive_rules(p.a->card->vm);
}

TEST(thread, unplug_under_traffic)
{
    Card *card = activated(card_bring_up(host_probe(2, OWN_THREAD)->pf), 1);
    Pair p = connected(card, card);

    vm_forgo_reloads(); /* they would let the transfer finish first */
    start_traffic(&p);
    qemu_unplug(card->vm->qts, test_format("hca%d", VM_SLOT_ALONE));
    assert_dma_has_ended(card->vm, p.at_b);
    vm_forgive_rules(card->vm);
}

/* The device has stopped polling by then. */
static void exchange_by_doorbell(Pair *p)
{
    vm_settle(p->a->card->vm);
    pair_exchange(p, 64);
}

TEST(thread, ioeventfd_rings_for_each_qp_of_its_page)
{
    Card *card = card_new(OWN_THREAD);
    Pair busy = connected(card, card);
    Pair later;
    uint64_t signals;

    vm_forgo_reloads(); /* a stop takes the ioeventfds back */
    for (int i = 0; i < MANY_DOORBELLS; i++) {
        exchange_by_doorbell(&busy);
    }
    signals = card_property(card, "ioeventfd-doorbells");
    g_assert_cmpuint(signals, >, 0);
    later = connected(card, card);
    exchange_by_doorbell(&later);
    g_assert_cmpuint(card_property(card, "ioeventfd-doorbells"), ==,
                     signals + 1);

    /* Among many QPs, a doorbell must say which it means. */
    for (int i = 0; i < 32; i++) {
        qp_new(card, HCA_QP_RC);
    }
    later = connected(card, card);
    exchange_by_doorbell(&later);
    g_assert_cmpuint(card_property(card, "ioeventfd-doorbells"), ==,
                     signals + 1);
}

static void cx4_write_nothing(Cx4Qp *qp, uint8_t *buffer)
{
    submit(qp, WRITE, 2, REMOTE(1, qp->cx, buffer));
    cx4_expect_done(qp);
}

TEST(thread, cx4_qp_that_was_reset_gets_its_own_doorbell)
{
    Cx4 *cx = cx4_new_with("," OWN_THREAD);
    Cx4Qp *qp = cx4_loop_new(cx);
    uint8_t *buffer = cx4_buffer(cx, 8);

    vm_forgo_reloads(); /* a stop takes the ioeventfds back */
    for (int i = 0; i < MANY_DOORBELLS; i++) {
        cx4_write_nothing(qp, buffer);
    }
    g_assert_cmpuint(card_property(cx->card, "ioeventfd-doorbells"), >, 0);
    must(cx, 2RST_QP, { NUMBER, qp->number });
    qp->request_count = 0;
    cx4_qp_connect(qp, qp->number);
    g_assert_false(cx4_ring_has_entry(cx, &qp->cq));
    cx4_write_nothing(qp, buffer);
}

TEST(thread, refusals)
{
    g_assert_nonnull(
        strstr(vm_refusal("doorbells=main"), "use auto, iothread or vcpu"));
    g_assert_nonnull(strstr(vm_refusal("iothread=missing"), "missing"));
}
