/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "qemu/osdep.h"

#include "frontend/qemu/function.h"

#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "qemu/module.h"

#include <hca/registers.h>

#define POWER_CAP_OFFSET 0x40
#define MSIX_CAP_OFFSET 0x50
#define EXPRESS_CAP_OFFSET 0x60

#define ARI_CAP_OFFSET 0x100

#define BAR_64 (PCI_BASE_ADDRESS_SPACE_MEMORY | PCI_BASE_ADDRESS_MEM_TYPE_64)
#define BAR_64_PREFETCH (BAR_64 | PCI_BASE_ADDRESS_MEM_PREFETCH)

/* An access that waited for the big lock may arrive after unplugging. */
static uint64_t read_bar(HcaPciFunction *function, unsigned bar, hwaddr offset,
                         unsigned size)
{
    HcaHost *host = function->host;

    return host ? hca_host_model(host)->read(host, bar, offset, size) : 0;
}

static void write_bar(HcaPciFunction *function, unsigned bar, hwaddr offset,
                      uint64_t value, unsigned size)
{
    HcaHost *host = function->host;

    if (host) {
        hca_host_model(host)->write(host, bar, offset, value, size);
        hca_pci_deliver(function->bus.raising);
    }
}

static uint64_t control_read(void *opaque, hwaddr offset, unsigned size)
{
    return read_bar(opaque, HCA_BAR_CONTROL, offset, size);
}

static void control_write(void *opaque, hwaddr offset, uint64_t value,
                          unsigned size)
{
    write_bar(opaque, HCA_BAR_CONTROL, offset, value, size);
}

static uint64_t doorbell_read(void *opaque, hwaddr offset, unsigned size)
{
    return read_bar(opaque, HCA_BAR_DOORBELLS, offset, size);
}

static void doorbell_write(void *opaque, hwaddr offset, uint64_t value,
                           unsigned size)
{
    write_bar(opaque, HCA_BAR_DOORBELLS, offset, value, size);
}

/* Each access arrives as it was made, so that a wrong one is seen as such. */
#define ANY_ACCESS \
    { .min_access_size = 1, .max_access_size = 8, .unaligned = true }

static const MemoryRegionOps control_ops = {
    .read = control_read,
    .write = control_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = ANY_ACCESS,
    .impl = ANY_ACCESS,
};

static const MemoryRegionOps doorbell_ops = {
    .read = doorbell_read,
    .write = doorbell_write,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = ANY_ACCESS,
    .impl = ANY_ACCESS,
};

static bool init_bars(HcaPciFunction *function, const HcaModel *model,
                      Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(function);
    Object *owner = OBJECT(function);

    if (function->has_memory) {
        if (!memory_region_init_ram_flags_nomigrate(
                &function->memory, owner, "hca-memory", HCA_DEVICE_MEMORY_SIZE,
                0, errp)) {
            return false;
        }
        pci_register_bar(pci, HCA_BAR_MEMORY, BAR_64_PREFETCH,
                         &function->memory);
    }
    memory_region_init_io(&function->control, owner, &control_ops, function,
                          "hca-control", model->control_bar_size);
    pci_register_bar(
        pci, HCA_BAR_CONTROL,
        pci_is_vf(pci) || !model->doorbell_bar_size ? BAR_64_PREFETCH : BAR_64,
        &function->control);
    if (model->doorbell_bar_size) {
        memory_region_init_io(&function->doorbells, owner, &doorbell_ops,
                              function, "hca-doorbells",
                              model->doorbell_bar_size);
        pci_register_bar(pci, HCA_BAR_DOORBELLS, BAR_64_PREFETCH,
                         &function->doorbells);
    }
    return true;
}

static bool init_capabilities(HcaPciFunction *function, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(function);

    if (pci_pm_init(pci, POWER_CAP_OFFSET, errp) < 0 ||
        msix_init(pci, function->vectors, &function->control, HCA_BAR_CONTROL,
                  HCA_MSIX_TABLE_OFFSET, &function->control, HCA_BAR_CONTROL,
                  HCA_MSIX_PBA_OFFSET, MSIX_CAP_OFFSET, errp) < 0) {
        return false;
    }
    pci_set_word(pci->config + POWER_CAP_OFFSET + PCI_PM_PMC,
                 PCI_PM_CAP_VER_1_2);
    pci_set_word(pci->config + POWER_CAP_OFFSET + PCI_PM_CTRL,
                 PCI_PM_CTRL_NO_SOFT_RESET);
    pci_set_word(pci->wmask + POWER_CAP_OFFSET + PCI_PM_CTRL,
                 PCI_PM_CTRL_STATE_MASK);
    for (unsigned vector = 0; vector < function->vectors; vector++) {
        msix_vector_use(pci, vector);
    }
    pcie_endpoint_cap_init(pci, EXPRESS_CAP_OFFSET);
    hca_pcie_fill_link(pci, QEMU_PCI_EXP_LNK_X16, QEMU_PCI_EXP_LNK_16GT);
    pcie_cap_deverr_init(pci);
    pcie_cap_flr_init(pci);
    return true;
}

bool hca_pci_function_init(HcaPciFunction *function, HcaAdapter *adapter,
                           GQueue *raising, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(function);

    function->has_memory = hca_has_feature(adapter, HCA_FEATURE_DEVICE_MEMORY);
    if (!init_bars(function, adapter->config.model, errp) ||
        !init_capabilities(function, errp)) {
        return false;
    }
    if (adapter->config.vfs) {
        pcie_ari_init(pci, ARI_CAP_OFFSET);
    }
    hca_pci_bus_init(&function->bus, pci, raising);
    function->host = hca_host_new(
        adapter, hca_pci_function_index(pci), &function->bus.ops,
        function->vectors,
        function->has_memory ? memory_region_get_ram_ptr(&function->memory)
                             : NULL);
    return true;
}

void hca_pci_function_describe_vf_bars(HcaPciFunction *pf)
{
    PCIDevice *pci = PCI_DEVICE(pf);

    for (int bar = 0; bar < PCI_ROM_SLOT; bar++) {
        if (pci->io_regions[bar].size) {
            pcie_sriov_pf_init_vf_bar(pci, bar, BAR_64_PREFETCH,
                                      pci->io_regions[bar].size);
        }
    }
}

void hca_pci_function_fini(HcaPciFunction *function)
{
    PCIDevice *pci = PCI_DEVICE(function);

    g_clear_pointer(&function->host, hca_host_free);
    hca_pci_bus_fini(&function->bus);
    pcie_cap_exit(pci);
    msix_unuse_all_vectors(pci);
    msix_uninit(pci, &function->control, &function->control);
}

static bool in_function_level_reset(PCIDevice *pci)
{
    return pci_get_word(pci->config + EXPRESS_CAP_OFFSET + PCI_EXP_DEVCTL) &
           PCI_EXP_DEVCTL_BCR_FLR;
}

static void reset_hold(Object *object, ResetType type)
{
    HcaPciFunction *function = HCA_FUNCTION(object);
    PCIDevice *pci = PCI_DEVICE(object);

    hca_host_reset(function->host);
    hca_pci_bus_reset(&function->bus);
    pcie_cap_deverr_reset(pci);
    if (!in_function_level_reset(pci)) {
        hca_host_reopen_log(function->host);
    }
}

static void write_config(PCIDevice *pci, uint32_t address, uint32_t value,
                         int length)
{
    pci_default_write_config(pci, address, value, length);
    pcie_cap_flr_write_config(pci, address, value, length);
}

static void function_class_init(ObjectClass *klass, HcaClassData *data)
{
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->config_write = write_config;
    pc->vendor_id = HCA_PCI_VENDOR_ID;
    pc->class_id = HCA_PCI_CLASS;
    pc->revision = HCA_PCI_REVISION;
    RESETTABLE_CLASS(klass)->phases.hold = reset_hold;
}

static const TypeInfo function_types[] = {
    {
        .name = TYPE_HCA_FUNCTION,
        .parent = TYPE_PCI_DEVICE,
        .abstract = true,
        .instance_size = sizeof(HcaPciFunction),
        .class_init = function_class_init,
        .interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, {} },
    },
};

DEFINE_TYPES(function_types)
