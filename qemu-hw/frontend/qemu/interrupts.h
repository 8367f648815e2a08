/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * MSI-X. The library raises vectors in any thread. Under KVM an irqfd takes
 * them at once; all others wait in a queue for a holder of the big lock.
 */
#ifndef HCA_FRONTEND_QEMU_INTERRUPTS_H
#define HCA_FRONTEND_QEMU_INTERRUPTS_H

#include "hw/pci/pci_device.h"
#include "model/common/pci.h"

/* The functions of an adapter share one. */
typedef struct HcaInterruptQueue {
    QemuMutex lock; /* the innermost, for this and for each HcaVectors */
    GQueue raised;  /* of HcaVectors */
    bool is_due;
    bool running; /* the VM; otherwise they wait, and are saved */
    bool sending;
    uint64_t by_irqfd;
} HcaInterruptQueue;

typedef struct HcaIrqfd HcaIrqfd;

typedef struct HcaVectors {
    PCIDevice *device;
    HcaInterruptQueue *queue;
    GList link;
    uint64_t raised; /* bit N: vector N waits for delivery */
    uint64_t routed; /* bit N: it may be sent, and has an irqfd */
    HcaIrqfd *irqfds[HCA_MAX_VECTORS];
} HcaVectors;

/* These need the big lock. */
void hca_vectors_init(HcaVectors *vectors, PCIDevice *device,
                      HcaInterruptQueue *queue);
void hca_vectors_fini(HcaVectors *vectors);
/* After a write to the configuration space. */
void hca_vectors_update(HcaVectors *vectors);
/* Drops the interrupts that wait. */
void hca_vectors_reset(HcaVectors *vectors);
void hca_interrupts_set_running(HcaInterruptQueue *queue, bool running);
/*
 * Not under the adapter's lock, as the guest can aim a message at any register,
 * this device's included.
 */
void hca_interrupts_send(HcaInterruptQueue *queue);

void hca_vector_raise(HcaVectors *vectors, unsigned vector);

static inline bool hca_interrupts_are_due(HcaInterruptQueue *queue)
{
    return qatomic_read(&queue->is_due);
}

#endif
