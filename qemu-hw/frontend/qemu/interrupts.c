/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queues MSI-X interrupts for the big lock, or routes them through irqfds. */
#include "qemu/osdep.h"

#include "frontend/qemu/interrupts.h"

#include "frontend/qemu/function.h"
#include "frontend/qemu/trace.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "qemu/host-utils.h"
#include "qemu/lockable.h"
#include "system/kvm.h"

struct HcaIrqfd {
    EventNotifier notifier;
    int virq;
};

static void update_due(HcaInterruptQueue *queue)
{
    qatomic_set(&queue->is_due, queue->running && queue->raised.head);
}

void hca_vector_raise(HcaVectors *vectors, unsigned vector)
{
    HcaInterruptQueue *queue = vectors->queue;

    QEMU_LOCK_GUARD(&queue->lock);
    if (queue->running && vectors->routed >> vector & 1) {
        hca_trace_interrupt(vectors->device, vector);
        event_notifier_set(&vectors->irqfds[vector]->notifier);
        qatomic_inc(&queue->by_irqfd);
        return;
    }
    if (!vectors->raised) {
        g_queue_push_tail_link(&queue->raised, &vectors->link);
    }
    vectors->raised |= 1ULL << vector;
    update_due(queue);
}

static uint64_t take_raised(HcaVectors *vectors)
{
    uint64_t raised;

    QEMU_LOCK_GUARD(&vectors->queue->lock);
    raised = vectors->raised;
    if (raised) {
        g_queue_unlink(&vectors->queue->raised, &vectors->link);
        vectors->raised = 0;
        update_due(vectors->queue);
    }
    return raised;
}

static HcaVectors *first_raised(HcaInterruptQueue *queue)
{
    QEMU_LOCK_GUARD(&queue->lock);
    return queue->running ? g_queue_peek_head(&queue->raised) : NULL;
}

/* One function's. A message may raise another, so the caller comes back. */
void hca_interrupts_send(HcaInterruptQueue *queue)
{
    HcaVectors *vectors = queue->sending ? NULL : first_raised(queue);

    if (!vectors) {
        return;
    }
    queue->sending = true;
    for (uint64_t raised = take_raised(vectors);
         raised && msix_enabled(vectors->device); raised &= raised - 1) {
        hca_trace_interrupt(vectors->device, ctz64(raised));
        msix_notify(vectors->device, ctz64(raised));
    }
    queue->sending = false;
}

void hca_interrupts_set_running(HcaInterruptQueue *queue, bool running)
{
    QEMU_LOCK_GUARD(&queue->lock);
    queue->running = running;
    update_due(queue);
}

static void set_routed(HcaVectors *vectors, uint64_t routed)
{
    QEMU_LOCK_GUARD(&vectors->queue->lock);
    vectors->routed = routed;
}

/* KVM would deliver what QEMU keeps pending or drops: those go by the queue. */
void hca_vectors_update(HcaVectors *vectors)
{
    PCIDevice *device = vectors->device;
    bool may_send =
        msix_enabled(device) &&
        pci_get_word(device->config + PCI_COMMAND) & PCI_COMMAND_MASTER;
    uint64_t routed = 0;

    for (unsigned vector = 0; may_send && vector < HCA_MAX_VECTORS; vector++) {
        if (vectors->irqfds[vector] && !msix_is_masked(device, vector)) {
            routed |= 1ULL << vector;
        }
    }
    set_routed(vectors, routed);
}

/* NULL if KVM has no route left, or QEMU no descriptor. */
static HcaIrqfd *irqfd_new(PCIDevice *device, unsigned vector)
{
    HcaRouteChange change = hca_begin_route_changes();
    g_autofree HcaIrqfd *irqfd = g_new0(HcaIrqfd, 1);

    if (event_notifier_init(&irqfd->notifier, 0) < 0) {
        return NULL;
    }
    irqfd->virq = kvm_irqchip_add_msi_route(&change, (int)vector, device);
    if (irqfd->virq >= 0) {
        kvm_irqchip_commit_routes(kvm_state);
        if (!kvm_irqchip_add_irqfd_notifier_gsi(kvm_state, &irqfd->notifier,
                                                NULL, irqfd->virq)) {
            return g_steal_pointer(&irqfd);
        }
        kvm_irqchip_release_virq(kvm_state, irqfd->virq);
    }
    event_notifier_cleanup(&irqfd->notifier);
    return NULL;
}

static void irqfd_free(HcaIrqfd *irqfd)
{
    kvm_irqchip_remove_irqfd_notifier_gsi(kvm_state, &irqfd->notifier,
                                          irqfd->virq);
    kvm_irqchip_release_virq(kvm_state, irqfd->virq);
    event_notifier_cleanup(&irqfd->notifier);
    g_free(irqfd);
}

static int vector_unmasked(PCIDevice *device, unsigned vector,
                           MSIMessage message)
{
    HcaVectors *vectors = &HCA_FUNCTION(device)->bus.vectors;
    HcaIrqfd **irqfd = &vectors->irqfds[vector];

    if (!*irqfd) {
        *irqfd = irqfd_new(device, vector);
    } else if (!kvm_irqchip_update_msi_route(kvm_state, (*irqfd)->virq, message,
                                             device)) {
        kvm_irqchip_commit_routes(kvm_state);
    } else {
        set_routed(vectors, 0);
        g_clear_pointer(irqfd, irqfd_free);
    }
    hca_vectors_update(vectors);
    return 0;
}

static void vector_masked(PCIDevice *device, unsigned vector)
{
    hca_vectors_update(&HCA_FUNCTION(device)->bus.vectors);
}

void hca_vectors_init(HcaVectors *vectors, PCIDevice *device,
                      HcaInterruptQueue *queue)
{
    *vectors = (HcaVectors){ device, queue, .link.data = vectors };
    if (kvm_msi_via_irqfd_enabled()) {
        msix_set_vector_notifiers(device, vector_unmasked, vector_masked, NULL);
    }
}

void hca_vectors_reset(HcaVectors *vectors)
{
    take_raised(vectors);
    set_routed(vectors, 0);
    for (unsigned vector = 0; vector < HCA_MAX_VECTORS; vector++) {
        g_clear_pointer(&vectors->irqfds[vector], irqfd_free);
    }
}

void hca_vectors_fini(HcaVectors *vectors)
{
    if (kvm_msi_via_irqfd_enabled()) {
        msix_unset_vector_notifiers(vectors->device);
    }
    hca_vectors_reset(vectors);
}
