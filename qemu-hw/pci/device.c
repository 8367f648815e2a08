/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PCI function: its BARs and capabilities, its life and its resets. */
#include "qemu/osdep.h"

#include "pci/device.h"

#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "migration/vmstate.h"
#include "qapi/error.h"
#include "qemu/module.h"

#include <hca/registers.h>

#define POWER_CAP_OFFSET 0x40
#define MSIX_CAP_OFFSET 0x50
#define EXPRESS_CAP_OFFSET 0x60

#define BAR_64 (PCI_BASE_ADDRESS_SPACE_MEMORY | PCI_BASE_ADDRESS_MEM_TYPE_64)
#define BAR_64_PREFETCH (BAR_64 | PCI_BASE_ADDRESS_MEM_PREFETCH)

/* An access that waited for the big lock may arrive after unplugging. */
static uint64_t control_read(void *opaque, hwaddr offset, unsigned size)
{
    HcaDevice *hca = opaque;

    return hca->native ? hca_native_read_control(hca->native, offset, size) : 0;
}

static void control_write(void *opaque, hwaddr offset, uint64_t value,
                          unsigned size)
{
    HcaDevice *hca = opaque;

    if (hca->native) {
        hca_native_write_control(hca->native, offset, value, size);
        hca_pci_bus_deliver(&hca->bus);
    }
}

static uint64_t doorbell_read(void *opaque, hwaddr offset, unsigned size)
{
    return 0;
}

static void doorbell_write(void *opaque, hwaddr offset, uint64_t value,
                           unsigned size)
{
    HcaDevice *hca = opaque;

    if (hca->native) {
        hca_native_write_doorbell(hca->native, offset, value, size);
        hca_pci_bus_deliver(&hca->bus);
    }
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

static void library_returned(void *opaque)
{
    HcaDevice *hca = opaque;

    hca_pci_bus_deliver(&hca->bus);
}

static void run_state_changed(void *opaque, bool running, RunState state)
{
    HcaDevice *hca = opaque;

    hca_adapter_set_paused(hca->adapter, !running);
    if (running) {
        hca_native_resume(hca->native);
        hca_pci_bus_deliver(&hca->bus);
    }
}

static bool has_device_memory(const HcaDevice *hca)
{
    return hca->config.features & 1U << HCA_FEATURE_DEVICE_MEMORY;
}

static bool init_bars(HcaDevice *hca, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(hca);
    Object *owner = OBJECT(hca);

    if (has_device_memory(hca)) {
        if (!memory_region_init_ram_nomigrate(&hca->memory, owner, "hca-memory",
                                              HCA_DEVICE_MEMORY_SIZE, errp)) {
            return false;
        }
        pci_register_bar(pci, HCA_BAR_MEMORY, BAR_64_PREFETCH, &hca->memory);
    }
    memory_region_init_io(&hca->control, owner, &control_ops, hca,
                          "hca-control", HCA_CONTROL_BAR_SIZE);
    pci_register_bar(pci, HCA_BAR_CONTROL, BAR_64, &hca->control);
    memory_region_init_io(&hca->doorbells, owner, &doorbell_ops, hca,
                          "hca-doorbells", HCA_DOORBELL_BAR_SIZE);
    pci_register_bar(pci, HCA_BAR_DOORBELLS, BAR_64_PREFETCH, &hca->doorbells);
    return true;
}

static bool init_capabilities(HcaDevice *hca, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(hca);

    if (pci_pm_init(pci, POWER_CAP_OFFSET, errp) < 0 ||
        msix_init(pci, hca->vectors, &hca->control, HCA_BAR_CONTROL,
                  HCA_MSIX_TABLE_OFFSET, &hca->control, HCA_BAR_CONTROL,
                  HCA_MSIX_PBA_OFFSET, MSIX_CAP_OFFSET, errp) < 0) {
        return false;
    }
    pci_set_word(pci->config + POWER_CAP_OFFSET + PCI_PM_PMC,
                 PCI_PM_CAP_VER_1_2);
    pci_set_word(pci->config + POWER_CAP_OFFSET + PCI_PM_CTRL,
                 PCI_PM_CTRL_NO_SOFT_RESET);
    pci_set_word(pci->wmask + POWER_CAP_OFFSET + PCI_PM_CTRL,
                 PCI_PM_CTRL_STATE_MASK);
    for (unsigned vector = 0; vector < hca->vectors; vector++) {
        msix_vector_use(pci, vector);
    }
    pcie_endpoint_cap_init(pci, EXPRESS_CAP_OFFSET);
    pcie_cap_fill_link_ep_usp(pci, QEMU_PCI_EXP_LNK_X16, QEMU_PCI_EXP_LNK_16GT);
    pcie_cap_deverr_init(pci);
    pcie_cap_flr_init(pci);
    return true;
}

static void fini_capabilities(HcaDevice *hca)
{
    PCIDevice *pci = PCI_DEVICE(hca);

    pcie_cap_exit(pci);
    msix_unuse_all_vectors(pci);
    msix_uninit(pci, &hca->control, &hca->control);
}

/* A port without a cable keeps NULL. */
static bool plug_cables(HcaDevice *hca, HcaLink **links, Error **errp)
{
    g_autoptr(GError) error = NULL;

    for (unsigned i = 0; i < hca->ports && !error; i++) {
        if (hca->cables[i]) {
            links[i] = hca_cable_new(&hca->machine.ops, hca->cables[i], &error);
        }
        if (error) {
            error_setg(errp, "cable%u: %s", i + 1, error->message);
        }
    }
    for (unsigned i = 0; i < hca->ports && error; i++) {
        g_clear_pointer(&links[i], hca_link_free);
    }
    return !error;
}

static void fit_ports(HcaDevice *hca)
{
    for (unsigned i = 0; i < hca->ports; i++) {
        HcaNodePort *port = hca->adapter->ports[i].ib;
        HcaPortMake make = port->make;

        make.guid = hca->port_guids[i] ? hca->port_guids[i] : make.guid;
        hca_port_set_make(port, &make);
        port->tap = &hca->capture.tap;
    }
}

static bool init_adapter(HcaDevice *hca, Error **errp)
{
    HcaLink *links[HCA_MAX_PORTS] = { NULL };

    hca_pci_bus_init(&hca->bus, PCI_DEVICE(hca));
    hca_qemu_machine_init(&hca->machine, library_returned, hca);
    if (!hca_device_capture_start(hca, errp) ||
        !plug_cables(hca, links, errp)) {
        hca_device_capture_stop(hca);
        hca_qemu_machine_fini(&hca->machine);
        return false;
    }
    hca->adapter = hca_adapter_new(&hca->machine.ops, &hca->config, links);
    fit_ports(hca);
    hca->native = hca_native_new(hca->adapter, &hca->bus.ops, hca->vectors,
                                 has_device_memory(hca)
                                     ? memory_region_get_ram_ptr(&hca->memory)
                                     : NULL);
    hca_adapter_set_paused(hca->adapter, !runstate_is_running());
    hca->run_state = qemu_add_vm_change_state_handler(run_state_changed, hca);
    return true;
}

static void hca_realize(PCIDevice *pci, Error **errp)
{
    HcaDevice *hca = HCA(pci);

    if (hca_properties_apply(hca, errp) && init_bars(hca, errp) &&
        init_capabilities(hca, errp) && !init_adapter(hca, errp)) {
        fini_capabilities(hca);
    }
}

static void hca_exit(PCIDevice *pci)
{
    HcaDevice *hca = HCA(pci);

    qemu_del_vm_change_state_handler(hca->run_state);
    g_clear_pointer(&hca->native, hca_native_free);
    g_clear_pointer(&hca->adapter, hca_adapter_free);
    hca_device_capture_stop(hca);
    hca_qemu_machine_fini(&hca->machine);
    fini_capabilities(hca);
}

static bool in_function_level_reset(PCIDevice *pci)
{
    return pci_get_word(pci->config + EXPRESS_CAP_OFFSET + PCI_EXP_DEVCTL) &
           PCI_EXP_DEVCTL_BCR_FLR;
}

static void hca_reset_hold(Object *object, ResetType type)
{
    HcaDevice *hca = HCA(object);
    PCIDevice *pci = PCI_DEVICE(object);

    hca_native_reset(hca->native);
    hca->bus.raised = 0;
    pcie_cap_deverr_reset(pci);
    if (!in_function_level_reset(pci)) {
        hca_native_reopen_log(hca->native);
    }
}

static void hca_write_config(PCIDevice *pci, uint32_t address, uint32_t value,
                             int length)
{
    pci_default_write_config(pci, address, value, length);
    pcie_cap_flr_write_config(pci, address, value, length);
}

static const VMStateDescription hca_vmstate = {
    .name = TYPE_HCA,
    .unmigratable = true,
};

static void hca_instance_init(Object *object)
{
    hca_config_defaults(&HCA(object)->config);
}

static void hca_instance_finalize(Object *object)
{
    g_free(HCA(object)->capture.path);
}

static void hca_class_init(ObjectClass *klass, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->realize = hca_realize;
    pc->exit = hca_exit;
    pc->config_write = hca_write_config;
    pc->vendor_id = HCA_PCI_VENDOR_ID;
    pc->device_id = HCA_PCI_DEVICE_ID;
    pc->class_id = HCA_PCI_CLASS;
    pc->revision = HCA_PCI_REVISION;
    RESETTABLE_CLASS(klass)->phases.hold = hca_reset_hold;
    dc->desc = "InfiniBand host channel adapter";
    dc->vmsd = &hca_vmstate;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    hca_properties_add(dc);
}

static const TypeInfo hca_types[] = {
    {
        .name = TYPE_HCA,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(HcaDevice),
        .instance_init = hca_instance_init,
        .instance_finalize = hca_instance_finalize,
        .class_init = hca_class_init,
        .interfaces = (InterfaceInfo[]){ { INTERFACE_PCIE_DEVICE }, {} },
    },
};

DEFINE_TYPES(hca_types)
