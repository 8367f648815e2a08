/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Snapshots and migration, in the middle of traffic. */
#include "driver/driver.h"
#include "driver/migration.h"
#include "driver/roce.h"
#include "driver/virtual.h"
#include "qobject/qdict.h"

#include "base/snapshot.h"

#include <netinet/in.h>

#define TIMEOUT 14
#define STEP (200 * MICROSECOND)
#define PATIENCE (120 * SECOND)
#define ADDED 5

typedef void Move(Vm *vm);

static void reload(Vm *vm)
{
    g_assert_true(vm_reload(vm));
}

/* With no retries, so that a single lost packet would end the connection. */
static void make_strict(Qp *qp)
{
    qp->attributes.retries = 0;
    qp->attributes.path.timeout = TIMEOUT;
}

static Pair strict_pair(Card *a, Card *b)
{
    Pair p = pair_between(a, b, HCA_QP_RC);

    make_strict(p.a);
    make_strict(p.b);
    qp_connect(p.a, p.b);
    return p;
}

static void slow_down(Qp *qp)
{
    qp->attributes.path.av.static_rate = SLOW_RATE;
    assert_status(qp_modify(qp, HCA_QP_SQD, 0), OK);
    assert_status(qp_set(qp, HCA_QP_ATTR_AV), OK);
    assert_status(qp_modify(qp, HCA_QP_RTS, 0), OK);
}

/* A send, a write, a read and an atomic, which take some milliseconds. */
typedef struct Load {
    Pair *pair;
    Region *from[3];
    Region *to[3];
    uint64_t word;
} Load;

static Load start_load(Pair *p)
{
    Load load = { .pair = p, .word = ldq_le_p(p->at_b->data) };

    slow_down(p->a);
    slow_down(p->b);
    for (int i = 0; i < 3; i++) {
        Card *giver = i < 2 ? p->a->card : p->b->card;
        Card *taker = i < 2 ? p->b->card : p->a->card;

        load.from[i] = region_new(giver, SLOW_LENGTH, ACCESS_ALL);
        load.to[i] = region_new(taker, SLOW_LENGTH, ACCESS_ALL);
    }
    post_recv(p->b, sge(load.to[0], 0, 1000),
              sge(load.to[0], 1000, SLOW_LENGTH - 1000));
    post(p->a, SEND, .sge = { sge(load.from[0], 0, SLOW_LENGTH) });
    post(p->a, WRITE, .sge = { sge(load.from[1], 0, SLOW_LENGTH) },
         .remote = remote(load.to[1], 0));
    post(p->a, READ, .sge = { sge(load.to[2], 0, SLOW_LENGTH) },
         .remote = remote(load.from[2], 0));
    post(p->a, FETCH_ADD, .sge = { sge(p->at_a, 0, 8) },
         .remote = remote(p->at_b, 0), .atomic.swap_or_add = ADDED);
    return load;
}

static bool has_ended(const Load *load)
{
    return ldq_le_p(load->pair->at_a->data) == load->word;
}

static void check_load(const Load *load)
{
    Pair *p = load->pair;
    uint64_t sum = load->word + ADDED;

    expect_done(p->a, SEND);
    expect_done(p->a, WRITE);
    expect_done(p->a, READ);
    expect_done(p->a, FETCH_ADD);
    expect_received(p->b, SLOW_LENGTH);
    cq_expect_none(p->a->send_cq);
    cq_expect_none(p->b->recv_cq);
    for (int i = 0; i < 3; i++) {
        assert_holds(load->to[i], 0, load->from[i]->data, SLOW_LENGTH);
    }
    assert_holds(p->at_a, 0, &load->word, sizeof(load->word));
    assert_holds(p->at_b, 0, &sum, sizeof(sum));
}

static bool step_both(const Load *load, int64_t step)
{
    Vm *a = load->pair->a->card->vm;
    Vm *b = load->pair->b->card->vm;

    vm_step(a, step);
    if (b != a) {
        vm_step(b, step);
    }
    return has_ended(load);
}

static void finish_load(const Load *load)
{
    WAIT_UNTIL(step_both(load, STEP));
    check_load(load);
}

/* Moves the machines of the two ends in turn, at every so many steps. */
static void move_under_load(Pair *p, Move *move, unsigned every)
{
    Load load = start_load(p);
    unsigned moves = 0;

    for (unsigned steps = 0; !step_both(&load, STEP); steps++) {
        g_assert_cmpuint(steps, <, 10000);
        if (steps % every == 0) {
            move((moves++ % 2 ? p->a : p->b)->card->vm);
        }
    }
    g_assert_cmpuint(moves * every, >, 20);
    check_load(&load);
    /* Above all, neither has seen its link go down. */
    eq_expect_none(p->a->card->async);
    eq_expect_none(p->b->card->async);
}

static Pair pair_across(const char *first, const char *second)
{
    Card *a = card_bring_up(card_probe(first));
    Card *b = card_bring_up(card_probe(second));

    port_activate(a, 1, 1);
    port_activate(b, 1, 2);
    return strict_pair(a, b);
}

static Pair pair_on_cable(void)
{
    const char *cable = test_format("cable1=%s", test_path("cable"));

    return pair_across(cable, cable);
}

TEST(migration, reload_in_loopback)
{
    Card *card = card_new("");
    Pair p = strict_pair(card, card);

    move_under_load(&p, reload, 1);
}

TEST(migration, reload_of_both_ends_at_once)
{
    Card *a;
    Card *b;
    Pair p;

    cards_new_cabled(&a, &b);
    p = strict_pair(a, b);
    move_under_load(&p, reload, 1);
}

TEST(migration, reload_of_either_end)
{
    Pair p = pair_on_cable();

    move_under_load(&p, reload, 1);
}

TEST(migration, heir_takes_over_the_cable)
{
    Pair p = pair_on_cable();
    uint64_t guid = p.b->card->caps.node_guid;

    move_under_load(&p, vm_migrate, 6);
    assert_status(query_caps(p.b->card, HCA_CAPS_GENERAL), OK);
    g_assert_cmphex(p.b->card->caps.node_guid, ==, guid);
}

static unsigned free_port(void)
{
    struct sockaddr_in address = { .sin_family = AF_INET,
                                   .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    g_assert_cmpint(fd, >=, 0);
    g_assert_no_errno(bind(fd, (struct sockaddr *)&address, size));
    g_assert_no_errno(getsockname(fd, (struct sockaddr *)&address, &size));
    close(fd);
    return ntohs(address.sin_port);
}

TEST(migration, heir_takes_over_a_tcp_cable)
{
    unsigned port = free_port();
    Pair p = pair_across(test_format("cable1=tcp-listen:%u", port),
                         test_format("cable1=tcp:127.0.0.1:%u", port));

    move_under_load(&p, vm_migrate, 10);
}

TEST(migration, roce)
{
    const char *cable = test_format("link1=roce,cable1=%s", test_path("cable"));
    Card *a = card_bring_up(card_probe(cable));
    Card *b = ethernet_bring_up(card_probe(cable));
    struct hca_eqe event;
    HcaMac mac = ethernet_mac(b);
    HcaMac later;
    Pair p;

    port_await(a, 1, PORT_ACTIVE);
    assert_status(ethernet_set_mtu(a, JUMBO_MTU), OK);
    gid_add(a, HCA_GID_ROCE_V2, "10.0.0.1", 0);
    gid_add(b, HCA_GID_ROCE_V2, "10.0.0.2", 0);
    p = roce_pair(a, b, HCA_QP_RC);
    while (eq_poll(a->async, &event) || eq_poll(b->async, &event)) {
    }
    move_under_load(&p, vm_migrate, 10);
    later = ethernet_mac(b);
    g_assert_cmpmem(&later, sizeof(later), &mac, sizeof(mac));
}

TEST(migration, virtual_functions)
{
    Host *host = host_new(3);
    Card *first = vf_new(host, 0);
    Card *last = vf_new(host, 2);
    Pair p = strict_pair(first, last);
    Cq *cq = cq_new(last, 3);

    move_under_load(&p, vm_migrate, 10);

    /* Handles go on from where they were, and the idle VF can still start. */
    g_assert_cmpuint(cq_new(last, 3)->handle, ==, cq->handle + 1);
    vf_new(host, 1);
    card_interrupted(last, VECTOR_COMPLETIONS);
    eq_arm(last->completions);
    cq_arm(p.b->recv_cq);
    vm_migrate(last->vm);
    pair_exchange(&p, 100);
    eq_expect(last->completions, HCA_EVENT_COMPLETION, p.b->recv_cq->handle);
    g_assert_true(card_interrupted(last, VECTOR_COMPLETIONS));
}

TEST(migration, device_memory)
{
    Card *card = card_new("");
    QPCIBar bar = qpci_iomap(card->pci, HCA_BAR_MEMORY, NULL);
    uint64_t last = card->caps.device_memory - sizeof(uint32_t);

    qpci_io_writel(card->pci, bar, 8, 0x01020304);
    qpci_io_writel(card->pci, bar, last, 0x05060708);
    vm_migrate(card->vm);
    g_assert_cmphex(qpci_io_readl(card->pci, bar, 8), ==, 0x01020304);
    g_assert_cmphex(qpci_io_readl(card->pci, bar, last), ==, 0x05060708);
}

TEST(migration, peer_waits_while_the_state_is_in_a_file)
{
    const char *file = test_path("state");
    Pair p = pair_on_cable();
    Vm *moved = p.b->card->vm;
    Load load = start_load(&p);

    vm_migrate_to_file(moved, file);
    vm_kill(moved);
    for (int i = 0; i < 100; i++) {
        vm_step(p.a->card->vm, SECOND);
    }
    cq_expect_none(p.a->send_cq);
    vm_migrate_from_file(moved, file);
    finish_load(&load);
    eq_expect_none(p.a->card->async);
}

static bool is_down_after(Card *card, int64_t delay)
{
    vm_step(card->vm, delay);
    return port_status(card, 1).state == PORT_DOWN;
}

TEST(migration, peer_does_not_wait_for_ever)
{
    const char *file = test_path("state");
    Pair p = pair_on_cable();

    /* An end that is saved while it waits begins to wait anew. */
    vm_forgo_reloads();
    vm_migrate_to_file(p.b->card->vm, file);
    g_assert_false(is_down_after(p.a->card, PATIENCE - SECOND));
    g_assert_true(is_down_after(p.a->card, 2 * SECOND));
    expect_port_change(p.a->card, 1, HCA_PORT_CHANGE_DOWN);

    /* The latecomer sees the link go down and train again. */
    vm_migrate_from_file(p.b->card->vm, file);
    expect_port_change(p.b->card, 1, HCA_PORT_CHANGE_DOWN);
    port_await(p.a->card, 1, PORT_INIT);
    port_await(p.b->card, 1, PORT_INIT);
}

TEST(migration, source_may_go_on_after_it_has_completed)
{
    Pair p = pair_on_cable();
    Load load = start_load(&p);

    vm_migrate_to_file(p.b->card->vm, test_path("state"));
    vm_step(p.a->card->vm, SECOND);
    vm_command(p.b->card->vm, "cont");
    finish_load(&load);
}

TEST(migration, failure_leaves_the_source_running)
{
    Pair p = pair_on_cable();
    Vm *vm = p.b->card->vm;
    Load load = start_load(&p);

    vm_migrate_in_vain(vm, test_format("%s,xrc=off 2>/dev/null", vm->devices));
    finish_load(&load);
    eq_expect_none(p.a->card->async);
}

TEST(migration, a_stopped_machine_is_not_written_to)
{
    Pair p = pair_on_cable();
    Vm *vm = p.b->card->vm;
    Load load = start_load(&p);
    g_autofree uint8_t *before = NULL;

    vm_command(vm, "stop");
    before = g_memdup2(vm->ram, vm->allocated);
    vm_run_for(p.a->card->vm, 10 * MILLISECOND);
    vm_migrate(vm);
    g_assert_false(vm_is_running(vm));
    vm_settle(vm);
    g_assert_cmpint(memcmp(vm->ram, before, vm->allocated), ==, 0);
    vm_command(vm, "cont");
    finish_load(&load);
}

/* A machine has room for one snapshot, which a reload would replace. */
static Pair pair_for_snapshots(void)
{
    vm_forgo_reloads();
    return pair_on_cable();
}

TEST(migration, both_ends_go_back_to_their_snapshots)
{
    Pair p = pair_for_snapshots();
    Vm *vms[] = { p.a->card->vm, p.b->card->vm };
    Load load = start_load(&p);
    uint8_t *rams[2];

    /* So that there are frames on the cable. */
    vm_command(vms[1], "stop");
    vm_run_for(vms[0], MILLISECOND);
    vm_command(vms[0], "stop");
    for (int i = 0; i < 2; i++) {
        g_assert_true(vm_save(vms[i]));
        rams[i] = g_memdup2(vms[i]->ram, vms[i]->allocated);
        test_defer(g_free, rams[i]);
    }
    vm_command(vms[0], "cont");
    vm_command(vms[1], "cont");
    WAIT_UNTIL(step_both(&load, STEP));
    for (int i = 0; i < 2; i++) {
        vm_command(vms[i], "stop");
        vm_load(vms[i]);
        memcpy(vms[i]->ram, rams[i], vms[i]->allocated);
    }
    g_assert_false(has_ended(&load));
    vm_command(vms[0], "cont");
    vm_command(vms[1], "cont");
    finish_load(&load);
}

TEST(migration, one_end_that_goes_back_finds_a_new_link)
{
    Pair p = pair_for_snapshots();
    Vm *vm = p.b->card->vm;

    vm_command(vm, "stop");
    g_assert_true(vm_save(vm));
    vm_command(vm, "cont");
    post(p.a, WRITE);
    expect_done(p.a, WRITE);
    vm_command(vm, "stop");
    vm_load(vm);
    vm_command(vm, "cont");
    expect_port_change(p.a->card, 1, HCA_PORT_CHANGE_DOWN);
    expect_port_change(p.b->card, 1, HCA_PORT_CHANGE_DOWN);
    port_await(p.a->card, 1, PORT_INIT);
}

static void assert_refused(Vm *vm, const char *added, const char *file,
                           const char *cause)
{
    const char *message =
        vm_file_refusal(vm, test_format("%s%s", vm->devices, added), file);

    if (!strstr(message, cause)) {
        g_error("expected '%s', but QEMU said: %s", cause, message);
    }
}

TEST(migration, other_properties_are_refused)
{
    const char *file = test_path("state");
    Vm *vm = card_new("")->vm;

    vm_migrate_to_file(vm, file);
    assert_refused(vm, ",ports=2", file,
                   "saved with ports=1, and this device has ports=2");
    assert_refused(vm, ",vectors=4", file, "this device has vectors=4");
    assert_refused(vm, ",srq=off", file, "this device has srq=false");
    assert_refused(vm, ",guid=5", file, "this device has guid=5");
    assert_refused(vm, test_format(",cable1=%s", test_path("cable")), file,
                   "saved without a cable");
    vm_command(vm, "cont");
}

/* The copy ends after `length` bytes, unless that is 0. */
static const char *damaged(const char *file, size_t offset, size_t length)
{
    const char *copy = test_path("state");
    g_autofree char *bytes = NULL;
    size_t size;
    char *state;

    g_assert_true(g_file_get_contents(file, &bytes, &size, NULL));
    /* The first is the list of properties. */
    state = memmem(bytes, size, HCA_SNAPSHOT_MAGIC, 8) + 1;
    state = memmem(state, bytes + size - state, HCA_SNAPSHOT_MAGIC, 8);
    state[offset] ^= 2;
    g_assert_true(g_file_set_contents(
        copy, bytes, length ? state + length - bytes : size, NULL));
    return copy;
}

TEST(migration, a_damaged_stream_is_refused)
{
    const char *file = test_path("state");
    Vm *vm = card_new("")->vm;

    vm_migrate_to_file(vm, file);
    assert_refused(vm, "", damaged(file, 1000, 0), "its checksum is wrong");
    assert_refused(vm, "", damaged(file, 1000, 500), "its checksum is wrong");
    assert_refused(vm, "", damaged(file, 0, 0), "it lacks its header");
    assert_refused(vm, "",
                   damaged(file, offsetof(HcaSnapshotHeader, version), 0),
                   "has format 3, and this release reads format 1");
    vm_command(vm, "cont");
}
