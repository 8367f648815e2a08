/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A PCI function that is bound to vfio-pci, and the memory that it may use. */
#ifndef VFIO_VFIO_H
#define VFIO_VFIO_H

#include <stddef.h>
#include <stdint.h>

typedef struct Vfio {
    int container;
    int device;
    int interrupt; /* an eventfd for MSI-X vector 0 */
    uint64_t next_address;
} Vfio;

typedef struct Dma {
    void *memory;
    uint64_t address;
    size_t size;
} Dma;

/* `name` is an address such as 0000:01:00.1. */
void vfio_open(Vfio *vfio, const char *name);
volatile void *vfio_map_bar(const Vfio *vfio, unsigned bar);
void vfio_reset(const Vfio *vfio);
void vfio_await_interrupt(const Vfio *vfio, int seconds);

/* Zeroed pages, at a DMA address that has not been used before. */
Dma vfio_alloc(Vfio *vfio, size_t pages);
/* The memory stays, but the function can no longer reach it. */
void vfio_unmap(const Vfio *vfio, const Dma *dma);

#endif
