/* SPDX-License-Identifier: GPL-2.0-or-later */
/* SR-IOV: the PF's capability, and the type of its virtual functions. */
#include "qemu/osdep.h"

#include "frontend/qemu/device.h"

#include "hw/pci/pcie_sriov.h"
#include "qemu/module.h"

#define TYPE_HCA_VF "hca-vf"
#define SRIOV_CAP_OFFSET 0x140

bool hca_vfs_init(HcaDevice *hca, Error **errp)
{
    if (!hca->options.vfs) {
        return true;
    }
    if (!pcie_sriov_pf_init(PCI_DEVICE(hca), SRIOV_CAP_OFFSET, TYPE_HCA_VF,
                            HCA_GET_CLASS(hca)->model->pci->vf_device_id,
                            hca->options.vfs, hca->options.vfs, 1, 1, errp)) {
        return false;
    }
    hca_pci_function_describe_vf_bars(HCA_FUNCTION(hca));
    return true;
}

PCIDevice *hca_device_function(HcaDevice *hca, unsigned index)
{
    PCIDevice *pf = PCI_DEVICE(hca);

    return index ? pf->exp.sriov_pf.vf[index - 1] : pf;
}

HcaHost *hca_device_host(HcaDevice *hca, unsigned index)
{
    if (!HCA_FUNCTION(hca)->host || index > hca->options.vfs) {
        return NULL;
    }
    return HCA_FUNCTION(hca_device_function(hca, index))->host;
}

static void vf_realize(PCIDevice *pci, Error **errp)
{
    HcaDevice *hca = HCA(pcie_sriov_get_pf(pci));
    const HcaPciDescription *description = HCA_GET_CLASS(hca)->model->pci;

    /* SR-IOV leaves a VF's own vendor and device IDs unused. */
    pci_config_set_class(pci->config, description->class_id);
    pci_config_set_revision(pci->config, description->vf_revision);
    hca_pci_function_init(
        HCA_FUNCTION(pci), hca->adapter,
        MIN(hca->options.vectors, description->msix.max_vf_vectors),
        &hca->posted, errp);
}

static void vf_exit(PCIDevice *pci)
{
    hca_pci_function_fini(HCA_FUNCTION(pci));
}

static void vf_class_init(ObjectClass *klass, HcaClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(klass);

    pc->realize = vf_realize;
    pc->exit = vf_exit;
    dc->desc = "Virtual function of an RDMA adapter";
    dc->user_creatable = false;
}

static const TypeInfo vf_types[] = {
    {
        .name = TYPE_HCA_VF,
        .parent = TYPE_HCA_FUNCTION,
        .class_init = vf_class_init,
    },
};

DEFINE_TYPES(vf_types)
