/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Configuration space and registers. These tests need neither DMA nor MSI. */
#include "driver/driver.h"
#include "hw/pci/pci_regs.h"

TEST(registers, identity)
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

TEST(registers, bars)
{
    const uint32_t prefetchable =
        PCI_BASE_ADDRESS_MEM_TYPE_64 | PCI_BASE_ADDRESS_MEM_PREFETCH;
    Card *card = card_probe(NULL);
    uint64_t size;

    g_assert_cmphex(bar_type(card, HCA_BAR_CONTROL), ==,
                    PCI_BASE_ADDRESS_MEM_TYPE_64);
    g_assert_cmphex(bar_type(card, HCA_BAR_DOORBELLS), ==, prefetchable);
    g_assert_cmphex(bar_type(card, HCA_BAR_MEMORY), ==, prefetchable);
    qpci_iomap(card->pci, HCA_BAR_CONTROL, &size);
    g_assert_cmphex(size, ==, HCA_CONTROL_BAR_SIZE);
}

TEST(registers, initialization_segment)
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

TEST(registers, clock)
{
    Card *card = card_probe(NULL);
    uint64_t before = card_clock(card);

    cites("device-clock");
    vm_step(card->vm, 5 * SECOND + 7);
    g_assert_cmpuint(card_clock(card) - before, ==, 5 * SECOND + 7);
}

TEST(registers, wrong_access)
{
    Card *card = card_probe(NULL);

    g_assert_cmphex(bar_read(card, card->control, REG(magic), 2), ==, 0);
    expect_broken(card, "register-access");
    g_assert_cmphex(bar_read(card, card->control, REG(magic), 8), ==, 0);
    expect_broken(card, "register-access");
    g_assert_cmphex(reg_read(card, REG(command_doorbell)), ==, 0);
    expect_broken(card, "register-access");
    g_assert_cmphex(reg_read(card, sizeof(struct hca_init_segment)), ==, 0);
    expect_broken(card, "register-access");

    reg_write(card, REG(state), HCA_STATE_RUNNING);
    expect_broken(card, "register-access");
    bar_write_ones(card, card->control, REG(command_queue_low), 1);
    expect_broken(card, "register-access");
    g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_DISABLED);
    g_assert_cmphex(reg_read(card, REG(command_queue_low)), ==,
                    vm_address(card->vm, card->slots));
}

TEST(registers, halt_and_function_reset)
{
    Card *card = card_probe(NULL);

    g_assert_true(card_health_advances(card));
    reg_write(card, REG(halt), 1);
    expect_failure(card, HCA_HEALTH_HALTED, 0);
    g_assert_false(card_health_advances(card));

    card_function_reset(card);
    card_attach(card);
    g_assert_cmpuint(reg_read(card, REG(state)), ==, HCA_STATE_DISABLED);
    g_assert_true(card_health_advances(card));
}

TEST(registers, device_memory_keeps_its_byte_order)
{
    static const uint8_t bytes[] = { 1, 2, 3, 4, 5, 6, 7, 8 };
    Card *card = card_probe(NULL);
    QPCIBar memory = qpci_iomap(card->pci, HCA_BAR_MEMORY, NULL);

    qpci_memwrite(card->pci, memory, 8, bytes, sizeof(bytes));
    g_assert_cmphex(bar_read(card, memory, 8, 8), ==, 0x0807060504030201);
    g_assert_cmphex(bar_read(card, memory, 10, 2), ==, 0x0403);
}
