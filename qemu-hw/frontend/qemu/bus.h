/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The DMA and the interrupts of one PCI function, for the library. */
#ifndef HCA_FRONTEND_QEMU_BUS_H
#define HCA_FRONTEND_QEMU_BUS_H

#include "base/copier.h"
#include "base/machine.h"
#include "frontend/qemu/compat.h"
#include "hw/pci/pci_device.h"

/* A PC has RAM below and above 4 GiB. */
#define HCA_RAM_WINDOWS 2

typedef struct HcaRamWindow {
    uint64_t start;
    MemoryRegionCache cache; /* of no length while it is unused */
} HcaRamWindow;

typedef struct HcaPciBus {
    HcaBus ops;
    PCIDevice *device;
    uint64_t raised;      /* bit N: vector N waits for delivery */
    GQueue *pending_irqs; /* the adapter's buses on which any is raised */
    GList link;

    /* The RAM of the latest accesses, until the memory map changes. */
    HcaRamWindow windows[HCA_RAM_WINDOWS];
    unsigned next_window;
    MemoryListener listener;
    HcaCopier copier;
} HcaPciBus;

void hca_pci_bus_init(HcaPciBus *bus, PCIDevice *device, GQueue *pending_irqs);
void hca_pci_bus_fini(HcaPciBus *bus);
/* Drops the interrupts that wait. */
void hca_pci_bus_reset(HcaPciBus *bus);

/*
 * Sends the interrupts that the library has raised, once it has returned. The
 * guest can aim a message at any register, this device's included; DMA reaches
 * only RAM. So nothing enters the library while it runs.
 */
void hca_pci_send_interrupts(GQueue *pending_irqs);

#endif
