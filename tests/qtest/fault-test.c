/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injected faults of links, commands and functions, as a driver meets them. */
#include "driver/control.h"
#include "driver/driver.h"
#include "driver/virtual.h"

#define HEALTH_PERIOD (HCA_HEALTH_PERIOD_MS * MILLISECOND)

TEST(fault, pulled_cable_shows_at_both_ends)
{
    Card *a;
    Card *b;

    cards_new_cabled(&a, &b);
    inject(a, "link down");
    expect_port_change(a, 1, HCA_PORT_CHANGE_DOWN);
    port_await(b, 1, PORT_DOWN);

    /* The cable is outside of the card, so no reset plugs it back in. */
    card_function_reset(a);
    card_attach(a);
    card_bring_up(a);
    vm_step(a->vm, SECOND);
    g_assert_cmpuint(port_status(a, 1).state, ==, PORT_DOWN);

    inject(a, "link up");
    port_await(a, 1, PORT_INIT);
    port_await(b, 1, PORT_INIT);
}

TEST(fault, link_fault_keeps_its_times_and_its_port)
{
    Card *card = card_new("ports=2");

    inject(card, "link down port=2 after=5ms for=1ms");
    vm_step(card->vm, 5 * MILLISECOND - 1);
    g_assert_cmpuint(port_status(card, 2).state, ==, PORT_INIT);
    vm_step(card->vm, 1);
    g_assert_cmpuint(port_status(card, 2).state, ==, PORT_DOWN);
    g_assert_cmpuint(port_status(card, 1).state, ==, PORT_ACTIVE);
    vm_step(card->vm, MILLISECOND);
    g_assert_cmpuint(port_status(card, 2).state, ==, PORT_INIT);
}

TEST(fault, ethernet_link_goes_down_and_slow)
{
    Card *card = card_bring_up(card_probe("link1=roce"));

    port_await(card, 1, PORT_ACTIVE);
    inject(card, "link down");
    port_await(card, 1, PORT_DOWN);
    inject(card, "link up; link slow speed=qdr width=1x");
    port_await(card, 1, PORT_ACTIVE);
    assert_number(shown_row(card, "ports", "link", "roce"), "mbps", 10000);
}

/* Whether a datagram gets from one to the other. */
static bool carries(Qp *from, Qp *to, Region *buffer)
{
    struct hca_cqe cqe;

    post_recv(to, sge(buffer, 0, GRH_SIZE));
    post(from, SEND, .datagram = datagram_to(to));
    expect_done(from, SEND);
    vm_settle(to->card->vm);
    return cq_poll(to->recv_cq, &cqe);
}

TEST(fault, silent_and_one_way_links_stay_active)
{
    Pair p = pair_new(HCA_QP_UD);
    Card *card = p.a->card;

    inject(card, "link silent");
    g_assert_false(carries(p.a, p.b, p.at_b));
    g_assert_false(carries(p.b, p.a, p.at_a));
    g_assert_true(carries(p.a, p.a, p.at_a));
    inject(card, "link up; link one-way");
    g_assert_false(carries(p.a, p.b, p.at_b));
    g_assert_true(carries(p.b, p.a, p.at_a));
    inject(card, "link up; link one-way lose=in");
    g_assert_true(carries(p.a, p.b, p.at_b));
    g_assert_false(carries(p.b, p.a, p.at_a));
    g_assert_cmpuint(port_status(card, 1).state, ==, PORT_ACTIVE);
    g_assert_cmpuint(port_status(p.b->card, 1).state, ==, PORT_ACTIVE);
}

static void time_slow_write(Pair *p)
{
    /* Four times SLOW_LENGTH takes 13 ms at 2.5 Gb/s. */
    for (int i = 0; i < 4; i++) {
        post(p->a, WRITE, .sge = { sge(p->at_a, 0, SLOW_LENGTH) },
             .remote = remote(p->at_b, 0), .unsignaled = i < 3);
    }
    vm_run_for(p->a->card->vm, 9 * MILLISECOND);
    cq_expect_none(p->a->send_cq);
    vm_run_for(p->a->card->vm, 6 * MILLISECOND);
    expect_done(p->a, WRITE);
    assert_holds(p->at_b, 0, p->at_a->data, SLOW_LENGTH);
}

TEST(fault, slow_link_is_slow_in_both_directions)
{
    Card *a;
    Card *b;
    Pair p;

    cards_new_cabled(&a, &b);
    inject(a, "link slow speed=sdr width=1x");
    expect_port_change(a, 1, HCA_PORT_CHANGE_DOWN);
    expect_port_change(b, 1, HCA_PORT_CHANGE_DOWN);
    port_activate(a, 1, 3);
    port_activate(b, 1, 4);
    assert_number(shown_row(b, "ports", NULL, NULL), "mbps", 2500);
    for (int i = 0; i < 2; i++) {
        p = pair_between(i ? b : a, i ? a : b, HCA_QP_RC);
        qp_connect(p.a, p.b);
        pair_enlarge(&p);
        time_slow_write(&p);
    }
}

TEST(fault, failed_command_has_no_effect)
{
    Card *card = card_new(NULL);
    uint64_t objects = card_property(card, "objects");
    uint32_t handle;

    inject(card, "fail-command opcode=alloc-pd status=busy nth=2");
    command_alloc(card, HCA_CMD_ALLOC_PD);
    assert_status(command_plain(card, HCA_CMD_NOP), OK);
    assert_status(command_create(card, HCA_CMD_ALLOC_PD, NULL, 0, &handle),
                  BUSY);
    command_alloc(card, HCA_CMD_ALLOC_PD);
    g_assert_cmpuint(card_property(card, "objects"), ==, objects + 2);
}

TEST(fault, delayed_commands_end_each_at_its_time)
{
    Card *card = card_new(NULL);
    Command first = command_prepare(card, 1, HCA_CMD_NOP, NULL, 0, 0);
    Command second = command_prepare(card, 2, HCA_CMD_NOP, NULL, 0, 0);

    inject(card, "delay-command time=3ms count=2");
    command_submit(&first);
    vm_step(card->vm, MILLISECOND);
    command_submit(&second);
    assert_status(command_plain(card, HCA_CMD_NOP), OK);
    vm_step(card->vm, 2 * MILLISECOND - 1);
    g_assert_false(command_has_ended(&first));
    vm_step(card->vm, 1);
    g_assert_true(command_has_ended(&first));
    g_assert_false(command_has_ended(&second));
    vm_step(card->vm, MILLISECOND);
    assert_status(command_wait(&second), OK);
}

TEST(fault, hung_command_lasts_until_a_reset)
{
    Card *card = card_new(NULL);
    Command hung = command_prepare(card, 1, HCA_CMD_NOP, NULL, 0, 0);
    Command next;

    inject(card, "hang-command opcode=nop count=1");
    command_submit(&hung);
    vm_step(card->vm, 3600 * SECOND);
    g_assert_false(command_has_ended(&hung));
    command_submit(&hung);
    expect_broken(card, "slot-owner");
    card_function_reset(card);
    card_attach(card);
    next = command_prepare(card, 1, HCA_CMD_NOP, NULL, 0, 0);
    assert_status(command_execute(&next), OK);
}

TEST(fault, only_one_interrupt_is_lost)
{
    Card *card = card_new(NULL);

    eq_arm(card->async);
    card_interrupted(card, VECTOR_ASYNC);
    inject(card, "lose-interrupt vector=%d count=1; event sm-change",
           VECTOR_ASYNC);
    g_assert_false(card_interrupted(card, VECTOR_ASYNC));
    inject(card, "event lid-change");
    g_assert_true(card_interrupted(card, VECTOR_ASYNC));
    expect_port_change(card, 1, HCA_PORT_CHANGE_SM | HCA_PORT_CHANGE_LID);
}

static bool health_counter_moves(Card *card)
{
    uint32_t before = reg_read(card, REG(health_counter));

    vm_step(card->vm, 10 * HEALTH_PERIOD);
    return reg_read(card, REG(health_counter)) != before;
}

TEST(fault, stalled_health_ends_by_clearing_or_reset)
{
    Card *card = card_new(NULL);

    inject(card, "stall-health");
    g_assert_false(health_counter_moves(card));
    assert_status(command_plain(card, HCA_CMD_NOP), OK);
    inject(card, "clear");
    g_assert_true(health_counter_moves(card));
    inject(card, "stall-health");
    card_function_reset(card);
    card_attach(card);
    g_assert_true(health_counter_moves(card));
}

static uint32_t latest_id(Card *card)
{
    return (uint32_t)qdict_get_int(shown_row(card, "faults", NULL, NULL), "id");
}

TEST(fault, fatal_error_waits_for_a_stopped_machine)
{
    Card *card = card_new("");

    qtest_qmp_assert_success(card->vm->qts, "{'execute': 'stop'}");
    inject(card, "fatal");
    assert_cell(shown_row(card, "functions", NULL, NULL), "state", "RUNNING");
    qtest_qmp_assert_success(card->vm->qts, "{'execute': 'cont'}");
    vm_step(card->vm, 1);
    expect_failure(card, HCA_HEALTH_INTERNAL, latest_id(card));
}

TEST(fault, fault_of_a_vf_spares_the_others)
{
    Host *host = host_new(2);
    Card *first = vf_new(host, 0);
    Card *second = vf_new(host, 1);

    inject(host->pf, "fail-command vf=0 opcode=nop");
    assert_status(command_plain(first, HCA_CMD_NOP), LIMIT);
    assert_status(command_plain(second, HCA_CMD_NOP), OK);
    assert_status(command_plain(host->pf, HCA_CMD_NOP), OK);
    inject(host->pf, "clear; fatal vf=1");
    expect_failure(second, HCA_HEALTH_INTERNAL, latest_id(host->pf));
    assert_status(command_plain(first, HCA_CMD_NOP), OK);
    assert_status(command_plain(host->pf, HCA_CMD_NOP), OK);
}

TEST(fault, rules_can_be_given_with_the_device)
{
    Card *card = card_probe("inject=fail-command");

    assert_status(command_plain(card, HCA_CMD_ENABLE_HCA), LIMIT);
    g_assert_nonnull(strstr(vm_refusal("inject=link"),
                            "inject: line 1: 'link' must be followed by"));
}

TEST(fault, wrong_rule_changes_nothing)
{
    Card *card = card_new(NULL);

    inject(card, "drop qp=77");
    g_assert_cmpstr(rule_refusal(card, "inject", "clear\nfatal\n\ndrop rate=5"),
                    ==,
                    "line 4: rate=5: write a percentage, such as 1% or 0.5%");
    g_assert_null(rule_refusal(card, "check-rules", "clear; fatal"));
    g_assert_cmpuint(count_rows(card, "faults"), ==, 1);
    assert_cell(shown_row(card, "faults", NULL, NULL), "rule", "drop qp=77");
    assert_status(command_plain(card, HCA_CMD_NOP), OK);
}
