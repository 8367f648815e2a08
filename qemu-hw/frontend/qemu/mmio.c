/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where a core is spare, a doorbell is posted to the adapter's thread. The vCPU
 * serves any other access itself, under the adapter's lock alone.
 */
#include "qemu/osdep.h"

#include "frontend/qemu/mmio.h"

#include "frontend/qemu/function.h"
#include "system/cpus.h"

void hca_posted_writes_flush(HcaPostedWrites *posted)
{
    unsigned head = qatomic_load_acquire(&posted->head);

    while (posted->tail != head) {
        HcaPostedWrite write = posted->ring[posted->tail % HCA_POSTED_WRITES];
        HcaHost *host = write.function->host;
        const HcaModel *model = hca_host_model(host);

        qatomic_store_release(&posted->tail, posted->tail + 1);
        model->write(host, model->pci->doorbells.bar, write.offset, write.value,
                     write.size);
    }
}

static void flush_task(void *posted)
{
    hca_posted_writes_flush(posted);
}

void hca_posted_writes_init(HcaPostedWrites *posted, HcaMachine *machine)
{
    posted->task = machine->task_new(machine, flush_task, posted);
}

void hca_posted_writes_fini(HcaPostedWrites *posted, HcaMachine *machine)
{
    machine->task_free(posted->task);
}

static bool post(HcaPciFunction *function, hwaddr offset, uint64_t value,
                 unsigned size)
{
    HcaPostedWrites *posted = function->posted;

    if (posted->head - qatomic_load_acquire(&posted->tail) ==
        HCA_POSTED_WRITES) {
        return false;
    }
    posted->ring[posted->head % HCA_POSTED_WRITES] =
        (HcaPostedWrite){ function, value, offset, size };
    qatomic_store_release(&posted->head, posted->head + 1);
    function->machine->ops.task_schedule(posted->task);
    return true;
}

/* Another device's DMA comes this way too, and that needs the big lock kept. */
static bool may_drop_big_lock(HcaPciFunction *function, MemTxAttrs attrs)
{
    return function->machine->thread && qemu_in_vcpu_thread() &&
           !attrs.unspecified && !attrs.requester_id &&
           !function->machine->interrupts.sending;
}

/* NULL if the device was unplugged while the access waited. */
static HcaHost *begin_access(HcaPciFunction *function, bool in_vcpu)
{
    if (in_vcpu) {
        hca_enter_from_vcpu(function->machine);
    } else {
        hca_enter(function->machine);
    }
    if (function->host) {
        hca_posted_writes_flush(function->posted);
    }
    return function->host;
}

static void end_access(HcaPciFunction *function, bool in_vcpu)
{
    (in_vcpu ? hca_leave_to_vcpu : hca_leave)(function->machine);
}

/* An IOMMU that walks tables in a BAR must not call back into an adapter. */
static bool takes_accesses(HcaPciFunction *function)
{
    return function->host && !hca_holds_a_lock();
}

static MemTxResult read_bar(void *opaque, hwaddr offset, uint64_t *value,
                            unsigned size, MemTxAttrs attrs)
{
    const HcaPciBar *bar = opaque;
    HcaPciFunction *function = bar->function;
    bool in_vcpu = may_drop_big_lock(function, attrs);
    HcaHost *host;

    *value = 0;
    if (!takes_accesses(function)) {
        return MEMTX_OK;
    }
    hca_stopwatch_start(&function->machine->big_lock);
    host = begin_access(function, in_vcpu);
    if (host) {
        *value = hca_host_model(host)->read(host, bar->index, offset, size);
    }
    end_access(function, in_vcpu);
    hca_stopwatch_stop(&function->machine->big_lock);
    return MEMTX_OK;
}

static void consider_ioeventfd(HcaPciFunction *function, hwaddr offset,
                               unsigned size, bool in_vcpu)
{
    HcaHost *host;
    bool suits;

    if (!hca_ioeventfds_count_ring(&function->ioeventfds, offset, size)) {
        return;
    }
    host = begin_access(function, in_vcpu);
    suits = host && hca_doorbell_needs_no_value(host, offset, size);
    end_access(function, in_vcpu);
    if (suits && function->host) {
        hca_ioeventfds_add(&function->ioeventfds, offset, size);
    }
}

static void write_now(const HcaPciBar *bar, hwaddr offset, uint64_t value,
                      unsigned size, bool in_vcpu)
{
    HcaPciFunction *function = bar->function;
    HcaHost *host = begin_access(function, in_vcpu);

    /* Commands lie between a QP's reset and its next doorbell. */
    while (host && !hca_ioeventfds_still_suit(&function->ioeventfds)) {
        end_access(function, in_vcpu);
        hca_ioeventfds_remove_all(&function->ioeventfds);
        host = begin_access(function, in_vcpu);
    }
    if (host) {
        hca_host_model(host)->write(host, bar->index, offset, value, size);
    }
    end_access(function, in_vcpu);
}

static bool goes_to_thread(const HcaPciBar *bar, hwaddr offset)
{
    const HcaDoorbellRange *range =
        &hca_host_model(bar->function->host)->pci->doorbells;
    HcaQemuMachine *machine = bar->function->machine;

    if (!machine->thread || bar->index != range->bar || offset < range->start) {
        return false;
    }
    return hca_cores_have_spare(&machine->cores);
}

static MemTxResult write_bar(void *opaque, hwaddr offset, uint64_t value,
                             unsigned size, MemTxAttrs attrs)
{
    const HcaPciBar *bar = opaque;
    HcaPciFunction *function = bar->function;
    bool in_vcpu = may_drop_big_lock(function, attrs);

    if (!takes_accesses(function)) {
        return MEMTX_OK;
    }
    hca_stopwatch_start(&function->machine->big_lock);
    if (goes_to_thread(bar, offset) && post(function, offset, value, size)) {
        consider_ioeventfd(function, offset, size, in_vcpu);
    } else {
        write_now(bar, offset, value, size, in_vcpu);
    }
    hca_stopwatch_stop(&function->machine->big_lock);
    return MEMTX_OK;
}

/* Each access arrives as it was made, so that a wrong one is seen as such. */
#define ANY_ACCESS \
    { .min_access_size = 1, .max_access_size = 8, .unaligned = true }

const MemoryRegionOps hca_bar_ops = {
    .read_with_attrs = read_bar,
    .write_with_attrs = write_bar,
    .endianness = DEVICE_LITTLE_ENDIAN,
    .valid = ANY_ACCESS,
    .impl = ANY_ACCESS,
};
