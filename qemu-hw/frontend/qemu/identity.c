/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's IDs and class, its vital product data, and its link's status. */
#include "qemu/osdep.h"

#include "frontend/qemu/identity.h"

#include "fault/health.h"
#include "frontend/qemu/compat.h"
#include "hw/pci/pcie.h"
#include "model/common/vpd.h"
#include "qapi/error.h"
#include "qemu/range.h"

#define VPD_CAP_OFFSET 0x48

/* A migration brings these bytes along, instead of demanding the same. */
static void let_differ(PCIDevice *pci, unsigned offset, size_t size)
{
    memset(pci->cmask + offset, 0, size);
}

/* A guest that started on a release without it goes on without it. */
static void add_vpd(PCIDevice *pci)
{
    pci_add_capability(pci, PCI_CAP_ID_VPD, VPD_CAP_OFFSET, PCI_CAP_VPD_SIZEOF,
                       &error_abort);
    pci_set_word(pci->wmask + VPD_CAP_OFFSET + PCI_VPD_ADDR, UINT16_MAX);
    let_differ(pci, VPD_CAP_OFFSET, PCI_CAP_VPD_SIZEOF);
    let_differ(pci, PCI_CAPABILITY_LIST, 1);
}

uint16_t hca_identity_vf_device_id(const HcaConfig *config)
{
    const HcaPciDescription *pci = config->model->pci;

    return pci->vf_device_id_of ? pci->vf_device_id_of(config)
                                : pci->vf_device_id;
}

void hca_identity_init(PCIDevice *pci, const HcaAdapter *adapter)
{
    const HcaConfig *config = &adapter->config;
    const HcaPciDescription *description = config->model->pci;
    HcaPcieLink link = hca_pcie_full_link(config);

    hca_pcie_fill_link(pci, link.lanes, link.generation);
    let_differ(pci, pci->exp.exp_cap + PCI_EXP_LNKCAP,
               PCI_EXP_SLTCAP - PCI_EXP_LNKCAP);
    let_differ(pci, pci->exp.exp_cap + PCI_EXP_LNKCAP2,
               PCI_EXP_SLTCAP2 - PCI_EXP_LNKCAP2);
    let_differ(pci, PCI_CLASS_DEVICE, sizeof(uint16_t));
    /* SR-IOV leaves a VF's own vendor and device IDs unused. */
    if (pci_is_vf(pci)) {
        pci_config_set_revision(pci->config, description->vf_revision);
        return;
    }
    pci_config_set_vendor_id(pci->config, description->vendor_id);
    pci_config_set_device_id(pci->config, config->device_id
                                              ? config->device_id
                                              : description->device_id);
    pci_config_set_revision(pci->config, description->revision);
    add_vpd(pci);
}

void hca_identity_show_nv(HcaPciFunction *function)
{
    PCIDevice *pci = PCI_DEVICE(function);
    HcaFunction *own = &function->host->function;
    const HcaConfig *config = &own->adapter->config;
    const HcaNvConfig *nv = &own->adapter->current_nv;
    unsigned sriov = pci->exp.sriov_cap;

    /* The native card's VFs may have ports of both kinds. */
    pci_config_set_class(pci->config,
                         hca_port_is_ethernet(hca_first_vport(own)->port) &&
                                 (config->pf_per_port || !pci_is_vf(pci))
                             ? config->model->pci->ethernet_class_id
                             : config->model->pci->class_id);
    if (sriov) {
        pci_set_word(pci->config + sriov + PCI_SRIOV_INITIAL_VF,
                     nv->sriov ? nv->vfs : 0);
        pci_set_word(pci->config + sriov + PCI_SRIOV_TOTAL_VF,
                     nv->sriov ? nv->vfs : 0);
        let_differ(pci, sriov + PCI_SRIOV_INITIAL_VF, 2 * sizeof(uint16_t));
    }
}

void hca_identity_will_read(HcaPciFunction *function, uint32_t address,
                            int length)
{
    PCIDevice *pci = PCI_DEVICE(function);
    unsigned offset = pci->exp.exp_cap + PCI_EXP_LNKSTA;
    HcaPcieLink link;

    if (ranges_overlap(address, length, offset, sizeof(uint16_t))) {
        HCA_ENTER(function->machine);
        link = hca_pcie_link(function->host->function.adapter);
        pci_set_word_by_mask(pci->config + offset, PCI_EXP_LNKSTA_CLS,
                             link.generation);
        pci_set_word_by_mask(pci->config + offset, PCI_EXP_LNKSTA_NLW,
                             link.lanes);
    }
}

/* An access is done at once, which the flag's change says. Writes are lost. */
void hca_identity_written(HcaPciFunction *function, uint32_t address,
                          int length)
{
    PCIDevice *pci = PCI_DEVICE(function);
    uint8_t *capability = pci->config + VPD_CAP_OFFSET;
    g_autoptr(GByteArray) vpd = NULL;
    uint16_t wanted = pci_get_word(capability + PCI_VPD_ADDR);

    if (pci_is_vf(pci) ||
        !range_covers_byte(address, length,
                           VPD_CAP_OFFSET + PCI_VPD_ADDR + 1)) {
        return;
    }
    vpd = hca_vpd_new(&function->host->function.adapter->config);
    for (unsigned i = 0; i < sizeof(uint32_t); i++) {
        capability[PCI_VPD_DATA + i] =
            wanted + i < vpd->len ? vpd->data[wanted + i] : 0;
    }
    pci_set_word(capability + PCI_VPD_ADDR, wanted ^ PCI_VPD_ADDR_F);
}
