/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A direct-mapped table of pages, and the notifier that empties it. */
#include "qemu/osdep.h"

#include "frontend/qemu/dma/iotlb.h"

#include "hw/pci/pci.h"
#include "qemu/rcu.h"

/* They map 64 MiB. Only those that are used take memory. */
#define ENTRIES 16384
/* For more, it is faster to void them all. */
#define MOST_INVALIDATED_SINGLY 512
/* Others may invalidate without notice, and have not been tried. */
#define VT_D_REGION "intel-iommu-iommu-memory-region"

struct HcaIotlbEntry {
    uint64_t generation;
    uint64_t page;
    uint64_t target; /* an address, with the rights that have been granted */
};

void hca_iotlb_flush(HcaIotlb *iotlb)
{
    iotlb->generation++;
}

/* Waiting for the lock also ends the DMA that uses the old translation. */
static void invalidate(IOMMUNotifier *notifier, IOMMUTLBEntry *range)
{
    HcaIotlb *iotlb = container_of(notifier, HcaIotlb, notifier);
    uint64_t first = (range->iova & ~range->addr_mask) / HCA_IOTLB_PAGE;
    uint64_t pages = range->addr_mask / HCA_IOTLB_PAGE + 1;

    hca_lock(iotlb->lock, true);
    if (pages > MOST_INVALIDATED_SINGLY) {
        hca_iotlb_flush(iotlb);
    } else {
        for (uint64_t page = first; page < first + pages; page++) {
            iotlb->entries[page % ENTRIES].generation = 0;
        }
    }
    hca_unlock(iotlb->lock);
}

void hca_iotlb_add_section(HcaIotlb *iotlb, MemoryRegionSection *section)
{
    if (!iotlb->iommu &&
        object_dynamic_cast(OBJECT(section->mr), VT_D_REGION)) {
        iommu_notifier_init(&iotlb->notifier, invalidate, IOMMU_NOTIFIER_UNMAP,
                            0, HWADDR_MAX, 0);
        if (memory_region_register_iommu_notifier(section->mr, &iotlb->notifier,
                                                  NULL) == 0) {
            iotlb->iommu = section->mr;
            iotlb->entries = g_new0(HcaIotlbEntry, ENTRIES);
            hca_iotlb_flush(iotlb);
        }
    }
    iotlb->sections += section->mr == iotlb->iommu;
}

void hca_iotlb_remove_section(HcaIotlb *iotlb, MemoryRegionSection *section)
{
    if (section->mr == iotlb->iommu && !--iotlb->sections) {
        memory_region_unregister_iommu_notifier(iotlb->iommu, &iotlb->notifier);
        iotlb->iommu = NULL;
        g_clear_pointer(&iotlb->entries, g_free);
    }
}

static IOMMUTLBEntry ask_iommu(PCIDevice *device, uint64_t address, bool write)
{
    MemTxAttrs attrs = { .memory = 1,
                         .requester_id = pci_requester_id(device) };

    RCU_READ_LOCK_GUARD();
    return address_space_get_iotlb_entry(pci_get_address_space(device), address,
                                         write, attrs);
}

HcaTranslation hca_iotlb_translate(HcaIotlb *iotlb, PCIDevice *device,
                                   uint64_t *address, bool write)
{
    uint64_t page = *address / HCA_IOTLB_PAGE;
    HcaIotlbEntry *entry = &iotlb->entries[page % ENTRIES];
    uint64_t rights =
        entry->generation == iotlb->generation && entry->page == page
            ? entry->target & IOMMU_RW
            : IOMMU_NONE;
    uint64_t needed = write ? IOMMU_WO : IOMMU_RO;

    if (!(rights & needed)) {
        IOMMUTLBEntry found = ask_iommu(device, page * HCA_IOTLB_PAGE, write);
        uint64_t target =
            found.translated_addr | (page * HCA_IOTLB_PAGE & found.addr_mask);

        if (found.target_as != &address_space_memory) {
            return found.target_as ? HCA_NOT_IN_MEMORY : HCA_REFUSED;
        }
        /* The other right is kept only if it was granted for the same page. */
        rights = entry->target == (target | rights) ? rights : IOMMU_NONE;
        *entry = (HcaIotlbEntry){ iotlb->generation, page,
                                  target | rights | needed };
    }
    *address =
        ROUND_DOWN(entry->target, HCA_IOTLB_PAGE) | *address % HCA_IOTLB_PAGE;
    return HCA_TRANSLATED;
}
