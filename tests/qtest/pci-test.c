/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI function, its registers and its resets. */
#include "driver/driver.h"
#include "hw/pci/pci_regs.h"

TEST(pci, identity)
{
    Card *card = card_probe(NULL);
    QPCIDevice *pci = card->pci;
    uint8_t express = qpci_find_capability(pci, PCI_CAP_ID_EXP, 0);
    uint8_t msix = qpci_find_capability(pci, PCI_CAP_ID_MSIX, 0);

    cites("pci-identity");
    g_assert_cmphex(qpci_config_readw(pci, PCI_VENDOR_ID), ==,
                    HCA_PCI_VENDOR_ID);
    g_assert_cmphex(qpci_config_readw(pci, PCI_DEVICE_ID), ==,
                    HCA_PCI_DEVICE_ID);
    g_assert_cmphex(qpci_config_readw(pci, PCI_CLASS_DEVICE), ==,
                    HCA_PCI_CLASS);
    g_assert_cmphex(qpci_config_readb(pci, PCI_REVISION_ID), ==,
                    HCA_PCI_REVISION);
    g_assert_cmphex(qpci_config_readb(pci, PCI_INTERRUPT_PIN), ==, 0);
    g_assert_true(qpci_config_readl(pci, express + PCI_EXP_DEVCAP) &
                  PCI_EXP_DEVCAP_FLR);
    g_assert_cmphex(qpci_config_readl(pci, msix + PCI_MSIX_TABLE), ==,
                    HCA_MSIX_TABLE_OFFSET | HCA_BAR_CONTROL);
    g_assert_cmphex(qpci_config_readl(pci, msix + PCI_MSIX_PBA), ==,
                    HCA_MSIX_PBA_OFFSET | HCA_BAR_CONTROL);
}

static uint32_t bar_type(Card *card, unsigned bar)
{
    return qpci_config_readl(card->pci, PCI_BASE_ADDRESS_0 + 4 * bar) & 0xf;
}

TEST(pci, bars)
{
    const uint32_t prefetchable =
        PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH;
    Card *card = card_probe(NULL);
    uint64_t size;

    card_enable(card);
    g_assert_cmphex(bar_type(card, HCA_BAR_CONTROL), ==,
                    PCI_BASE_ADDRESS_MEM_TYPE_64);
    g_assert_cmphex(bar_type(card, HCA_BAR_DOORBELLS), ==, prefetchable);
    g_assert_cmphex(bar_type(card, HCA_BAR_MEMORY), ==, prefetchable);
    qpci_iomap(card->pci, HCA_BAR_CONTROL, &size);
    g_assert_cmphex(size, ==, HCA_CONTROL_BAR_SIZE);
    qpci_iomap(card->pci, HCA_BAR_MEMORY, &size);
    g_assert_cmphex(size, >=, card->caps.device_memory);
}

TEST(pci, initialization_segment)
{
    Card *card = card_probe(NULL);

    g_assert_cmphex(reg_read(card, REG(magic)), ==, HCA_MAGIC);
    g_assert_cmphex(reg_read(card, REG(interface_version)), ==,
                    HCA_INTERFACE_MAJOR << 16 | HCA_INTERFACE_MINOR);
    g_assert_cmphex(reg_read(card, REG(firmware_revision)), >=, 1 << 24);
    g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_DISABLED);
    g_assert_cmpuint(reg_read(card, REG(command_slots)), ==, HCA_COMMAND_SLOTS);
    g_assert_cmphex(reg_read(card, REG(command_queue_low)), ==,
                    vm_address(card->vm, card->slots));
    g_assert_cmphex(reg_read(card, REG(command_queue_high)), ==, 0);
    g_assert_cmpuint(reg_read(card, REG(health_syndrome)), ==, HCA_HEALTH_OK);
}

TEST(pci, clock)
{
    Card *card = card_probe(NULL);
    uint64_t before = card_clock(card);

    cites("device-clock");
    vm_step(card->vm, 5 * SECOND + 7);
    g_assert_cmpuint(card_clock(card) - before, ==, 5 * SECOND + 7);
}

static bool health_advances(Card *card)
{
    uint32_t before = reg_read(card, REG(health_counter));

    vm_step(card->vm, HCA_HEALTH_PERIOD_MS * MILLISECOND);
    return reg_read(card, REG(health_counter)) != before;
}

TEST(pci, health_counter)
{
    Card *card = card_probe(NULL);

    cites("health-counter");
    g_assert_true(health_advances(card));
    card_bring_up(card);
    g_assert_true(health_advances(card));
    g_assert_true(health_advances(card));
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
    g_assert_false(health_advances(card));
    expect_failure(card, HCA_HEALTH_COMMAND_DMA, 3);
    g_assert_cmphex(reg_read(card, REG(health_time_low)), ==,
                    (uint32_t)failed_at);
    g_assert_cmphex(reg_read(card, REG(health_time_high)), ==, failed_at >> 32);

    card_function_reset(card);
    card_attach(card);
    g_assert_cmpuint(reg_read(card, REG(health_syndrome)), ==, HCA_HEALTH_OK);
    g_assert_true(health_advances(card));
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
    g_assert_false(health_advances(card));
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

static uint64_t read_sized(Card *card, QPCIBar bar, uint64_t offset,
                           unsigned size)
{
    uint64_t value = 0;

    qpci_memread(card->pci, bar, offset, &value, size);
    return value;
}

static void write_ones(Card *card, QPCIBar bar, uint64_t offset, unsigned size)
{
    const uint64_t ones = UINT64_MAX;

    qpci_memwrite(card->pci, bar, offset, &ones, size);
}

TEST(pci, wrong_register_access)
{
    Card *card = card_probe(NULL);

    g_assert_cmphex(read_sized(card, card->control, REG(magic), 2), ==, 0);
    expect_broken(card, "register-access");
    g_assert_cmphex(read_sized(card, card->control, REG(magic), 8), ==, 0);
    expect_broken(card, "register-access");
    g_assert_cmphex(reg_read(card, REG(command_doorbell)), ==, 0);
    expect_broken(card, "register-access");
    g_assert_cmphex(reg_read(card, sizeof(struct hca_init_segment)), ==, 0);
    expect_broken(card, "register-access");

    reg_write(card, REG(state), HCA_STATE_RUNNING);
    expect_broken(card, "register-access");
    write_ones(card, card->control, REG(command_queue_low), 1);
    expect_broken(card, "register-access");
    card_bring_up(card);
}

/* Every size at every offset of `length` bytes. */
static void sweep(Card *card, QPCIBar bar, uint64_t start, unsigned length)
{
    for (unsigned size = 1; size <= 8; size *= 2) {
        for (unsigned offset = 0; offset + size <= length; offset++) {
            read_sized(card, bar, start + offset, size);
            write_ones(card, bar, start + offset, size);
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
