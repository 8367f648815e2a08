/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI function at work: its health, bus mastering and resets. */
#include "driver/driver.h"

TEST(pci, memory_bar_holds_the_device_memory)
{
    Card *card = card_probe(NULL);
    uint64_t size;

    card_enable(card);
    qpci_iomap(card->pci, HCA_BAR_MEMORY, &size);
    g_assert_cmphex(size, >=, card->caps.device_memory);
}

TEST(pci, health_counter)
{
    Card *card = card_probe(NULL);

    cites("health-counter");
    g_assert_true(card_health_advances(card));
    card_bring_up(card);
    g_assert_true(card_health_advances(card));
    g_assert_true(card_health_advances(card));
}

TEST(pci, unreachable_command_queue)
{
    Card *card = card_probe(NULL);
    uint64_t failed_at;

    vm_step(card->vm, 5 * SECOND);
    failed_at = card_clock(card);
    reg_write(card, REG(command_queue_high), NOWHERE >> 32);
    reg_write(card, REG(command_doorbell), 1 << 3);
    expect_broken(card, "dma-reach");

    cites("failed-function");
    g_assert_false(card_health_advances(card));
    expect_failure(card, HCA_HEALTH_COMMAND_DMA, 3);
    g_assert_cmphex(reg_read(card, REG(health_time_low)), ==,
                    (uint32_t)failed_at);
    g_assert_cmphex(reg_read(card, REG(health_time_high)), ==, failed_at >> 32);

    card_function_reset(card);
    card_attach(card);
    g_assert_cmpuint(reg_read(card, REG(health_syndrome)), ==, HCA_HEALTH_OK);
    g_assert_true(card_health_advances(card));
    card_bring_up(card);
}

TEST(pci, halt)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;

    cites("halt");
    reg_write(card, REG(halt), 1);
    expect_failure(card, HCA_HEALTH_HALTED, 0);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(p.at_b, 0));
    cq_expect_none(p.a->send_cq);
    g_assert_false(card_health_advances(card));
}

TEST(pci, command_queue_in_own_bar)
{
    Card *card = card_probe(NULL);

    reg_write(card, REG(command_queue_low), card->control.addr);
    reg_write(card, REG(command_queue_high), 0);
    reg_write(card, REG(command_doorbell), 1);
    expect_broken(card, "dma-reach");
    expect_failure(card, HCA_HEALTH_COMMAND_DMA, 0);
}

TEST(pci, command_without_bus_mastering)
{
    Card *card = card_probe(NULL);
    Command nop = command_prepare(card, 1, HCA_CMD_NOP, NULL, 0, 0);

    cites("bus-master");
    card_set_bus_master(card, false);
    command_submit(&nop);
    expect_broken(card, "dma-reach");
    expect_failure(card, HCA_HEALTH_COMMAND_DMA, 1);

    /* A failed function stays silent when it could speak again. */
    card_set_bus_master(card, true);
    command_submit(&nop);
    vm_settle(card->vm);
    g_assert_false(command_has_ended(&nop));
}

TEST(pci, traffic_without_bus_mastering)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("bus-master");
    card_set_bus_master(p.b->card, false);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 100) },
         .remote = remote(p.at_b, 0));
    expect_send_error(p.a, REMOTE_ACCESS);
    expect_broken(p.b->card, "dma-reach");
    expect_failure(p.b->card, HCA_HEALTH_EQ_DMA, p.b->card->async->number);
}

/* Every size at every offset of `length` bytes. */
static void sweep(Card *card, QPCIBar bar, uint64_t start, unsigned length)
{
    for (unsigned size = 1; size <= 8; size *= 2) {
        for (unsigned offset = 0; offset + size <= length; offset++) {
            bar_read(card, bar, start + offset, size);
            bar_write_ones(card, bar, start + offset, size);
        }
    }
}

TEST(pci, any_access_to_any_bar)
{
    Card *card = card_new("");
    Pair p = pair_between(card, card, HCA_QP_RC);
    unsigned after_halt = REG(halt) + sizeof(uint32_t);
    uint64_t memory_size;
    QPCIBar memory = qpci_iomap(card->pci, HCA_BAR_MEMORY, &memory_size);

    qp_connect(p.a, p.b);
    sweep(card, card->control, 0, REG(halt));
    sweep(card, card->control, after_halt,
          sizeof(struct hca_init_segment) + 8 - after_halt);
    sweep(card, card->control, HCA_MSIX_TABLE_OFFSET - 16, 16);
    sweep(card, card->control, HCA_MSIX_PBA_OFFSET - 8, 24);
    sweep(card, card->control, HCA_CONTROL_BAR_SIZE - 16, 16);
    sweep(card, card->doorbells, 0, 16);
    sweep(card, card->doorbells, card->doorbell_page * HCA_PAGE_SIZE - 8, 32);
    sweep(card, card->doorbells, card->doorbells_size - 16, 16);
    sweep(card, memory, memory_size - 16, 16);

    g_assert_cmpuint(card_property(card, "broken-rules"), >, 1000);
    vm_forgive_rules(card->vm);
    g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_RUNNING);
    pair_exchange(&p, 100);

    sweep(card, card->control, REG(halt) - 8, 20);
    vm_forgive_rules(card->vm);
    expect_failure(card, HCA_HEALTH_HALTED, 0);
}

TEST(pci, broken_rules_are_counted)
{
    Card *card = card_probe(NULL);
    uint64_t before = card_property(card, "broken-rules");

    card_bring_up(card);
    g_assert_cmpuint(card_property(card, "broken-rules"), ==, before);
    reg_write(card, REG(magic), 0);
    expect_broken(card, "register-access");
    g_assert_cmpuint(card_property(card, "broken-rules"), ==, before + 1);
}

static void assert_as_new(Card *card)
{
    cites("reset-clears");
    card_attach(card);
    g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_DISABLED);
    g_assert_cmpuint(card_property(card, "objects"), ==, 0);
    g_assert_cmpuint(card_property(card, "firmware-pages"), ==, 0);
}

static void system_reset(Card *card)
{
    qtest_system_reset(card->vm->qts);
}

static void reset_at_each_step(void (*reset)(Card *))
{
    static void (*const steps[])(Card *) = { card_enable, card_init, card_run };
    Card *card = card_probe(NULL);
    const uint64_t free_bar_space = card->vm->bus->mmio_alloc_ptr;
    Pair p;

    for (unsigned count = 0; count <= ARRAY_SIZE(steps); count++) {
        for (unsigned i = 0; i < count; i++) {
            steps[i](card);
        }
        reset(card);
        card->vm->bus->mmio_alloc_ptr = free_bar_space;
        assert_as_new(card);
    }
    card_bring_up(card);
    port_activate(card, 1, 1);
    p = pair_between(card, card, HCA_QP_RC);
    qp_connect(p.a, p.b);
    pair_exchange(&p, 100);
}

TEST(pci, function_reset_at_each_step)
{
    reset_at_each_step(card_function_reset);
}

TEST(pci, system_reset_at_each_step)
{
    reset_at_each_step(system_reset);
}

TEST(pci, reset_with_work_in_flight)
{
    Pair p = pair_unconnected(HCA_QP_RC);
    Card *card = p.a->card;

    /* One QP waits to retry after an RNR NAK, and has timers running. */
    p.a->attributes.rnr_retries = 7;
    p.a->attributes.path.timeout = 10;
    qp_connect(p.a, p.b);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 5000) });
    post_recv(p.a, sge(p.at_a, 0, 100));
    cq_arm(p.a->send_cq);
    vm_settle(card->vm);

    card_function_reset(card);
    assert_as_new(card);
    post_recv(p.b, sge(p.at_b, 0, 5000));
    vm_step(card->vm, 10 * SECOND);
    cq_expect_none(p.a->send_cq);
    cq_expect_none(p.a->recv_cq);
    cq_expect_none(p.b->recv_cq);
    port_await(p.b->card, 1, PORT_DOWN);
}
