/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "card.h"
#include "command.h"
#include "hw/pci/pci_regs.h"
#include "port.h"
#include "qobject/qdict.h"
#include "queues.h"
#include "recorder.h"

#define INTERRUPT_DATA 0x1234

static void write_vector(Card *card, unsigned vector, unsigned offset,
                         uint32_t value)
{
    reg_write(card,
              HCA_MSIX_TABLE_OFFSET + vector * PCI_MSIX_ENTRY_SIZE + offset,
              value);
}

/* Messages go to RAM. libqos's own helper would move the control BAR. */
static void enable_msix(Card *card)
{
    uint8_t capability = qpci_find_capability(card->pci, PCI_CAP_ID_MSIX, 0);
    unsigned count = MIN(qpci_msix_table_size(card->pci), CARD_VECTORS);

    card->interrupts = vm_alloc(card->vm, CARD_VECTORS * sizeof(uint32_t), 4);
    qpci_config_writew(card->pci, capability + PCI_MSIX_FLAGS,
                       PCI_MSIX_FLAGS_ENABLE);
    for (unsigned i = 0; i < count; i++) {
        write_vector(card, i, PCI_MSIX_ENTRY_LOWER_ADDR,
                     vm_address(card->vm, &card->interrupts[i]));
        write_vector(card, i, PCI_MSIX_ENTRY_DATA, INTERRUPT_DATA);
        write_vector(card, i, PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    }
}

void card_attach(Card *card)
{
    card->control = qpci_iomap(card->pci, HCA_BAR_CONTROL, NULL);
    card->doorbells =
        qpci_iomap(card->pci, HCA_BAR_DOORBELLS, &card->doorbells_size);
    card_attach_mapped(card);
}

void card_attach_mapped(Card *card)
{
    card_set_bus_master(card, true);
    enable_msix(card);

    card->pages = NULL;
    card->slots = vm_alloc(card->vm, HCA_PAGE_SIZE, HCA_PAGE_SIZE);
    reg_write(card, REG(command_queue_low), vm_address(card->vm, card->slots));
    reg_write(card, REG(command_queue_high), 0);
}

Card *card_of(Vm *vm, int slot, QPCIDevice *pci)
{
    Card *card = test_alloc(sizeof(*card));

    card->vm = vm;
    card->slot = slot;
    card->log_doorbell_page_size = HCA_LOG_PAGE_SIZE;
    card->pci = pci;
    record_card(card);
    return card;
}

Card *card_probe_slot(Vm *vm, int slot)
{
    Card *card =
        card_of(vm, slot, qpci_device_find(vm->bus, QPCI_DEVFN(slot, 0)));

    g_assert_nonnull(card->pci);
    test_defer(g_free, card->pci);
    card_attach(card);
    return card;
}

Card *card_probe(const char *properties)
{
    return card_probe_slot(properties ? vm_start(properties) : vm_shared(),
                           VM_SLOT_ALONE);
}

void card_enable(Card *card)
{
    assert_status(command_plain(card, HCA_CMD_ENABLE_HCA), OK);
    pages_satisfy(card);
    assert_status(query_caps(card, HCA_CAPS_GENERAL), OK);
    pages_satisfy(card);
}

void card_init(Card *card)
{
    assert_status(init_hca(card), OK);
}

void card_run(Card *card)
{
    card->pages = eq_new(card, 6, HCA_EVENTS_PAGES, VECTOR_PAGES);
    card->async = eq_new(card, 7, HCA_EVENTS_ASYNC, VECTOR_ASYNC);
    test_defer(assert_only_port_changes, card->async);
    card->completions = eq_new(card, 7, 0, VECTOR_COMPLETIONS);
    card->doorbell_page = command_alloc(card, HCA_CMD_ALLOC_DOORBELL);
    card->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
}

Card *card_bring_up(Card *card)
{
    card_enable(card);
    card_init(card);
    card_run(card);
    return card;
}

Card *card_new(const char *properties)
{
    Card *card = card_bring_up(card_probe(properties));

    port_activate(card, 1, 1);
    return card;
}

void cards_new_cabled(Card **a, Card **b)
{
    *a = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_A));
    *b = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_B));
    port_activate(*a, 1, 1);
    port_activate(*b, 1, 2);
}

void card_function_reset(Card *card)
{
    uint8_t control =
        qpci_find_capability(card->pci, PCI_CAP_ID_EXP, 0) + PCI_EXP_DEVCTL;

    record_begin(card, (Step){ .kind = STEP_RESET }, NULL);
    qpci_config_writew(card->pci, control,
                       qpci_config_readw(card->pci, control) |
                           PCI_EXP_DEVCTL_BCR_FLR);
    record_end();
}

void card_set_bus_master(Card *card, bool enabled)
{
    record_begin(card, (Step){ STEP_MASTER, .where = enabled }, NULL);
    qpci_config_writew(card->pci, PCI_COMMAND,
                       PCI_COMMAND_MEMORY | (enabled ? PCI_COMMAND_MASTER : 0));
    record_end();
}

uint64_t card_property(Card *card, const char *name)
{
    g_autoptr(QDict) reply = qtest_qmp(
        card->vm->qts,
        "{'execute': 'qom-get', 'arguments': {'path': %s, 'property': %s}}",
        test_format("/machine/peripheral/hca%d", card->slot), name);

    g_assert_true(qdict_haskey(reply, "return"));
    return qdict_get_int(reply, "return");
}

uint32_t reg_read(Card *card, unsigned offset)
{
    return qpci_io_readl(card->pci, card->control, offset);
}

void reg_write(Card *card, unsigned offset, uint32_t value)
{
    qpci_io_writel(card->pci, card->control, offset, value);
}

uint64_t bar_read(Card *card, QPCIBar bar, uint64_t offset, unsigned size)
{
    uint64_t value = 0;

    qpci_memread(card->pci, bar, offset, &value, size);
    return value;
}

void bar_write_ones(Card *card, QPCIBar bar, uint64_t offset, unsigned size)
{
    const uint64_t ones = UINT64_MAX;

    qpci_memwrite(card->pci, bar, offset, &ones, size);
}

bool card_health_advances(Card *card)
{
    uint32_t before = reg_read(card, REG(health_counter));

    vm_step(card->vm, HCA_HEALTH_PERIOD_MS * MILLISECOND);
    return reg_read(card, REG(health_counter)) != before;
}

uint64_t card_clock(Card *card)
{
    uint64_t high = reg_read(card, REG(clock_high));

    return high << 32 | reg_read(card, REG(clock_low));
}

void doorbell_write(Card *card, uint32_t page, unsigned offset, uint32_t value)
{
    qpci_io_writel(card->pci, card->doorbells,
                   ((uint64_t)page << card->log_doorbell_page_size) + offset,
                   value);
    vm_reload_if_asked(card->vm);
}

bool card_interrupted(Card *card, unsigned vector)
{
    vm_settle(card->vm);
    return qatomic_xchg(&card->interrupts[vector], 0) == INTERRUPT_DATA;
}

void expect_broken(Card *card, const char *rule)
{
    const char *line;

    cites(rule);
    WAIT_UNTIL((line = vm_next_broken_rule(card->vm)));
    if (!g_str_has_prefix(line, test_format("%s:", rule))) {
        g_error("expected the broken rule %s, but the log has %s", rule, line);
    }
}

void expect_failure(Card *card, uint32_t syndrome, uint32_t detail)
{
    WAIT_UNTIL(reg_read(card, REG(state)) == HCA_STATE_FAILED);
    g_assert_cmpuint(reg_read(card, REG(health_syndrome)), ==, syndrome);
    g_assert_cmpuint(reg_read(card, REG(health_detail)), ==, detail);
}
