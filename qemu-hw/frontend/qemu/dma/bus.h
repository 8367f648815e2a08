/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DMA and the interrupts of one PCI function, for the library. */
#ifndef HCA_FRONTEND_QEMU_DMA_BUS_H
#define HCA_FRONTEND_QEMU_DMA_BUS_H

#include "base/copier.h"
#include "frontend/qemu/dma/iotlb.h"
#include "frontend/qemu/machine.h"

/* A PC has RAM below and above 4 GiB. */
#define HCA_RAM_WINDOWS 2

typedef struct HcaRamWindow {
    uint64_t start;
    MemoryRegionCache cache; /* of no length while it is unused */
} HcaRamWindow;

typedef struct HcaPciBus {
    HcaBus ops;
    PCIDevice *device;
    HcaQemuMachine *machine;
    HcaVectors vectors;

    /*
     * The RAM of the latest accesses, until the memory map changes. With the
     * IOTLB in use, they go by the addresses that it gives.
     */
    HcaRamWindow windows[HCA_RAM_WINDOWS];
    unsigned next_window;
    HcaIotlb iotlb;
    MemoryListener listener;
    HcaCopier copier;
} HcaPciBus;

void hca_pci_bus_init(HcaPciBus *bus, PCIDevice *device,
                      HcaQemuMachine *machine);
void hca_pci_bus_fini(HcaPciBus *bus);

#endif
