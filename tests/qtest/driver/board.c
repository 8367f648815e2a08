/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "board.h"
#include "hw/pci/pci_regs.h"
#include "libqos/generic-pcihost.h"
#include "libqos/pci-pc.h"
#include "libqos/pci-spapr.h"

#define Q35_ECAM_REGISTER 0x60

static QPCIBus *open_q35(QTestState *qts)
{
    QPCIBusPC *pc = test_alloc(sizeof(*pc));

    qpci_init_pc(pc, qts, NULL);
    pc->bus.config_writel(&pc->bus, 0, Q35_ECAM_REGISTER, board()->ecam | 1);
    return &pc->bus;
}

uint64_t board_widen(uint32_t address)
{
    uint64_t high = address >= BOARD_VF_SPACE ? board()->vf_space_high : 0;

    return high << 32 | address;
}

static void read_wide(QPCIBus *bus, uint32_t address, void *data, size_t length)
{
    qtest_memread(bus->qts, board_widen(address), data, length);
}

static void write_wide(QPCIBus *bus, uint32_t address, const void *data,
                       size_t length)
{
    qtest_memwrite(bus->qts, board_widen(address), data, length);
}

/* Its window below 4 GiB has no room for 127 VFs. */
static QPCIBus *open_virt(QTestState *qts)
{
    QGenericPCIBus *generic = test_alloc(sizeof(*generic));

    qpci_init_generic(generic, qts, NULL, false);
    generic->bus.memread = read_wide;
    generic->bus.memwrite = write_wide;
    return &generic->bus;
}

/* ACPI's hot-plug gives up waiting for the guest at a reset. */
static void release_by_reset(QTestState *qts, int slot)
{
    qtest_system_reset_nowait(qts);
}

static void release_by_power(QTestState *qts, int slot)
{
    g_autofree QPCIDevice *port =
        qpci_device_find(open_virt(qts), QPCI_DEVFN(slot, 0));

    qpci_config_writew(
        port, qpci_find_capability(port, PCI_CAP_ID_EXP, 0) + PCI_EXP_SLTCTL,
        PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF);
}

static void destroy_allocator(void *allocator)
{
    alloc_destroy(allocator);
}

/* Configuration goes through firmware calls, whose arguments are in RAM. */
static QPCIBus *open_pseries(QTestState *qts)
{
    QGuestAllocator *arguments = test_alloc(sizeof(*arguments));
    QPCIBusSPAPR *spapr = test_alloc(sizeof(*spapr));

    alloc_init(arguments, ALLOC_NO_FLAGS, 1 * MiB, 2 * MiB, 4 * KiB);
    test_defer(destroy_allocator, arguments);
    qpci_init_spapr(spapr, qts, arguments);
    return &spapr->bus;
}

static const Board boards[] = {
    {
        .target = "x86_64",
        .options = "-machine q35",
        .type_prefix = "pc-q35-",
        .tests = "",
        .ecam = 0xb0000000,
        .msi_window = 0xfee00000,
        .open_bus = open_q35,
        .release = release_by_reset,
    },
    {
        .target = "aarch64",
        .options = "-machine virt -cpu cortex-a57",
        .type_prefix = "virt-",
        /* What releases have stored is the state of a Q35, and VT-d is its. */
        .tests = "^(?!/hca/(stored/(?!new)|iommu/|polled/behind_vt_d))",
        .ram_base = 0x40000000,
        .ecam = 0x4010000000,
        .msi_window = 0x08020000,
        .vf_space_high = 0x80,
        .open_bus = open_virt,
        .release = release_by_power,
    },
    {
        .target = "ppc64",
        .options =
            "-machine pseries,cap-cfpc=broken,cap-sbbc=broken,cap-ibs=broken,"
            "cap-ccf-assist=off",
        /* libqos offers neither DMA nor MSI here. */
        .tests = "^/hca/registers/",
        .open_bus = open_pseries,
    },
};

const Board *board(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(boards); i++) {
        if (g_str_equal(boards[i].target, qtest_get_arch())) {
            return &boards[i];
        }
    }
    g_error("the tests know no machine for %s", qtest_get_arch());
}
