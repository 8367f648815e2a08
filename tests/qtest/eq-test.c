/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Event queues and interrupts. */
#include "driver/driver.h"
#include "hw/pci/pci_regs.h"

/* A card with an EQ for commands, whose events a test can cause at will. */
static Eq *command_eq(const char *properties, unsigned log_entries)
{
    Card *card = card_bring_up(card_probe(properties));

    return eq_new(card, log_entries, HCA_EVENTS_COMMAND, VECTOR_SPARE);
}

static void raise_event(Eq *eq, unsigned slot)
{
    Command nop = command_prepare(eq->card, slot, HCA_CMD_NOP, NULL, 0, 0);

    nop.slot->flags = HCA_COMMAND_EVENT;
    assert_status(command_execute(&nop), OK);
    vm_settle(eq->card->vm);
}

static void expect_slots(Eq *eq, uint32_t slots)
{
    g_assert_cmphex(eq_expect(eq, HCA_EVENT_COMMAND, 0), ==, slots);
}

TEST(eq, phase_turns_with_each_lap)
{
    Eq *eq = command_eq(NULL, 2);

    cites("entry-owner");
    for (unsigned i = 0; i < 13; i++) {
        raise_event(eq, i);
        expect_slots(eq, 1U << i);
        eq_expect_none(eq);
    }
}

TEST(eq, one_interrupt_for_each_arming)
{
    Eq *eq = command_eq(NULL, 4);
    Card *card = eq->card;

    cites("eq-arm");
    raise_event(eq, 1);
    g_assert_false(card_interrupted(card, VECTOR_SPARE));

    /* An entry that the driver has not consumed interrupts at once. */
    eq_arm(eq);
    g_assert_true(card_interrupted(card, VECTOR_SPARE));
    raise_event(eq, 2);
    g_assert_false(card_interrupted(card, VECTOR_SPARE));

    expect_slots(eq, 1 << 1);
    expect_slots(eq, 1 << 2);
    eq_arm(eq);
    g_assert_false(card_interrupted(card, VECTOR_SPARE));
    raise_event(eq, 3);
    g_assert_true(card_interrupted(card, VECTOR_SPARE));
    g_assert_false(card_interrupted(card, VECTOR_PAGES));
}

TEST(eq, masked_vector_keeps_its_interrupt)
{
    const unsigned control = HCA_MSIX_TABLE_OFFSET +
                             VECTOR_SPARE * PCI_MSIX_ENTRY_SIZE +
                             PCI_MSIX_ENTRY_VECTOR_CTRL;
    Eq *eq = command_eq(NULL, 4);
    Card *card = eq->card;

    reg_write(card, control, PCI_MSIX_ENTRY_CTRL_MASKBIT);
    eq_arm(eq);
    raise_event(eq, 1);
    g_assert_false(card_interrupted(card, VECTOR_SPARE));
    g_assert_cmphex(reg_read(card, HCA_MSIX_PBA_OFFSET), ==, 1 << VECTOR_SPARE);
    reg_write(card, control, 0);
    g_assert_true(card_interrupted(card, VECTOR_SPARE));
}

TEST(eq, all_share_one_vector)
{
    Eq *eq = command_eq("vectors=1", 4);
    Card *card = eq->card;
    Pair p = pair_between(card, card, HCA_QP_RC);

    cites("eq-shared-vector");
    g_assert_cmpuint(card->caps.vectors, ==, 1);
    eq_arm(eq);
    eq_arm(card->async);
    eq_arm(card->completions);
    card_interrupted(card, 0);

    raise_event(eq, 1);
    g_assert_true(card_interrupted(card, 0));
    port_activate(card, 1, 1);
    g_assert_true(card_interrupted(card, 0));
    qp_connect(p.a, p.b);
    cq_arm(p.b->recv_cq);
    g_assert_false(card_interrupted(card, 0));
    pair_exchange(&p, 10);
    g_assert_true(card_interrupted(card, 0));
}

TEST(eq, events_wait_for_room)
{
    Eq *eq = command_eq(NULL, 1);

    cites("eq-backlog");
    for (unsigned slot = 1; slot <= 5; slot++) {
        raise_event(eq, slot);
    }
    expect_slots(eq, 1 << 1);
    expect_slots(eq, 1 << 2);
    expect_slots(eq, 1 << 3 | 1 << 4 | 1 << 5);
    eq_expect_none(eq);
}

TEST(eq, endless_backlog_fails_the_function)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_new_datagram(card, HCA_QP_UD);
    const unsigned events = HCA_EQ_BACKLOG + 2;
    struct hca_command_slot batch[HCA_COMMAND_SLOTS];
    Eq *eq;

    cites("eq-overrun");
    assert_status(command_on(card, HCA_CMD_DESTROY_EQ, card->async->number),
                  OK);
    eq = eq_new(card, 1, HCA_EVENTS_ASYNC, VECTOR_ASYNC);

    /* Each trip from RTS to SQD and back raises an event. */
    for (unsigned i = 0; i < HCA_COMMAND_SLOTS; i++) {
        struct hca_modify_qp input = {
            .handle = qp->handle,
            .mask = HCA_QP_ATTR_STATE | (i % 2 ? 0 : HCA_QP_ATTR_DRAIN_EVENT),
            .attributes.state = i % 2 ? HCA_QP_RTS : HCA_QP_SQD,
        };

        command_prepare(card, i, HCA_CMD_MODIFY_QP, &input, sizeof(input), 0);
    }
    memcpy(batch, card->slots, sizeof(batch));
    for (unsigned raised = 0; raised <= events;
         raised += ARRAY_SIZE(batch) / 2) {
        g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_RUNNING);
        memcpy(card->slots, batch, sizeof(batch));
        reg_write(card, REG(command_doorbell), UINT32_MAX);
    }
    expect_failure(card, HCA_HEALTH_EQ_OVERRUN, eq->number);
}

static void assert_doorbell_ignored(Eq *eq, uint32_t number, uint32_t count)
{
    reg_write(eq->card, REG(eq_arm),
              number << HCA_EQ_DOORBELL_NUMBER_SHIFT | count);
    expect_broken(eq->card, "eq-doorbell");
    g_assert_false(card_interrupted(eq->card, VECTOR_SPARE));
}

TEST(eq, bad_doorbells)
{
    Eq *eq = command_eq(NULL, 4);

    raise_event(eq, 1);
    raise_event(eq, 2);
    expect_slots(eq, 1 << 1);
    assert_doorbell_ignored(eq, 0, 1);
    assert_doorbell_ignored(eq, 255, 1);
    assert_doorbell_ignored(eq, eq->number, 0);
    assert_doorbell_ignored(eq, eq->number, 3);
    expect_slots(eq, 1 << 2);
}

TEST(eq, one_for_each_class)
{
    Eq *first = command_eq(NULL, 4);
    Card *card = first->card;
    Eq *second = eq_prepare(card, 4, HCA_EVENTS_COMMAND, VECTOR_SPARE);

    cites("eq-classes");
    assert_status(eq_create(second), BUSY);
    assert_status(command_on(card, HCA_CMD_DESTROY_EQ, first->number), OK);
    raise_event(first, 1);
    assert_status(eq_create(second), OK);
    raise_event(second, 2);
    expect_slots(second, 1 << 2);
    eq_expect_none(first);
}

TEST(eq, bad_parameters)
{
    Card *card = card_bring_up(card_probe(NULL));
    Eq *eq = eq_prepare(card, 4, HCA_EVENTS_ASYNC << 1, VECTOR_SPARE);

    assert_status(eq_create(eq), BAD_PARAMETER);
    expect_broken(card, "reserved-zero");
    eq->input->classes = 0;
    eq->input->vector = card->caps.vectors;
    assert_status(eq_create(eq), BAD_PARAMETER);
    assert_status(
        eq_create(eq_prepare(card, card->caps.log_max_eqes + 1, 0, 0)),
        BAD_PARAMETER);
}

TEST(eq, numbers_run_out)
{
    Card *card = card_bring_up(card_probe(NULL));
    Eq *eq = eq_prepare(card, 4, 0, VECTOR_SPARE);

    for (unsigned count = 3; count < card->caps.max_eqs; count++) {
        assert_status(eq_create(eq), OK);
        g_assert_cmpuint(eq->number, <=, card->caps.max_eqs);
    }
    assert_status(eq_create(eq), LIMIT);
}

TEST(eq, ring_out_of_reach)
{
    Card *card = card_bring_up(card_probe(NULL));
    Eq *eq = eq_prepare(card, 4, HCA_EVENTS_COMMAND, VECTOR_SPARE);

    eq->input->addresses[0] = NOWHERE;
    assert_status(eq_create(eq), OK);
    raise_event(eq, 1);
    expect_broken(card, "dma-reach");
    expect_failure(card, HCA_HEALTH_EQ_DMA, eq->number);
}
