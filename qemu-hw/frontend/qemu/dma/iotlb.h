/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A function's translations by VT-d, kept until the guest invalidates them. */
#ifndef HCA_FRONTEND_QEMU_DMA_IOTLB_H
#define HCA_FRONTEND_QEMU_DMA_IOTLB_H

#include "frontend/qemu/compat.h"
#include "frontend/qemu/lock.h"
#include "hw/pci/pci_device.h"

#define HCA_IOTLB_PAGE 4096

typedef struct HcaIotlbEntry HcaIotlbEntry;

typedef struct HcaIotlb {
    HcaLock *lock;
    MemoryRegion *iommu; /* NULL while there is none that tells of changes */
    unsigned sections;   /* of that region in the function's address space */
    IOMMUNotifier notifier;
    uint64_t generation; /* entries of others are void */
    HcaIotlbEntry *entries;
} HcaIotlb;

typedef enum HcaTranslation {
    HCA_TRANSLATED,
    HCA_REFUSED,       /* the IOMMU has reported a fault */
    HCA_NOT_IN_MEMORY, /* it is no address in the system's memory */
} HcaTranslation;

/* From the listener of the function's address space, with `lock` held. */
void hca_iotlb_add_section(HcaIotlb *iotlb, MemoryRegionSection *section);
void hca_iotlb_remove_section(HcaIotlb *iotlb, MemoryRegionSection *section);
void hca_iotlb_flush(HcaIotlb *iotlb);

/* The result holds up to the end of the page. */
HcaTranslation hca_iotlb_translate(HcaIotlb *iotlb, PCIDevice *device,
                                   uint64_t *address, bool write);

#endif
