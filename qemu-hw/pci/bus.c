/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "qemu/osdep.h"

#include "pci/bus.h"

#include "hw/pci/msix.h"
#include "pci/trace.h"
#include "qemu/host-utils.h"

/*
 * The function's address space is empty while bus mastering is off. The library
 * has its own barriers, so this saves pci_dma_rw()'s full one for each piece.
 */
static bool transfer(HcaBus *ops, uint64_t address, void *data, size_t length,
                     DMADirection direction)
{
    PCIDevice *device = container_of(ops, HcaPciBus, ops)->device;
    MemTxAttrs attrs = { .memory = 1,
                         .requester_id = pci_requester_id(device) };

    return !length ||
           (length - 1 <= UINT64_MAX - address &&
            dma_memory_rw_relaxed(pci_get_address_space(device), address, data,
                                  length, direction, attrs) == MEMTX_OK);
}

static bool bus_read(HcaBus *ops, uint64_t address, void *data, size_t length)
{
    return transfer(ops, address, data, length, DMA_DIRECTION_TO_DEVICE);
}

static bool bus_write(HcaBus *ops, uint64_t address, const void *data,
                      size_t length)
{
    return transfer(ops, address, (void *)data, length,
                    DMA_DIRECTION_FROM_DEVICE);
}

static void bus_interrupt(HcaBus *ops, unsigned vector)
{
    HcaPciBus *bus = container_of(ops, HcaPciBus, ops);

    if (!bus->raised) {
        g_queue_push_tail_link(bus->raising, &bus->link);
    }
    bus->raised |= 1ULL << vector;
}

void hca_pci_bus_init(HcaPciBus *bus, PCIDevice *device, GQueue *raising)
{
    *bus = (HcaPciBus){
        .ops = { bus_read, bus_write, bus_interrupt },
        .device = device,
        .raising = raising,
        .link.data = bus,
    };
}

void hca_pci_bus_reset(HcaPciBus *bus)
{
    if (bus->raised) {
        g_queue_unlink(bus->raising, &bus->link);
        bus->raised = 0;
    }
}

void hca_pci_deliver(GQueue *raising)
{
    /* A message may raise another, which then has to wait for the next turn. */
    for (guint left = raising->length; left && raising->head; left--) {
        HcaPciBus *bus = raising->head->data;
        uint64_t raised = bus->raised;

        hca_pci_bus_reset(bus);
        for (; raised && msix_enabled(bus->device); raised &= raised - 1) {
            hca_trace_interrupt(bus->device, ctz64(raised));
            msix_notify(bus->device, ctz64(raised));
        }
    }
}
