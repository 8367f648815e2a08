/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, stops and resets the interface, and joins it to the core. */
#include "native/native.h"

#include "core/key.h"
#include "native/cq.h"
#include "native/domain.h"
#include "native/paging.h"
#include "native/port.h"
#include "native/qp.h"
#include "native/srq.h"
#include "native/integrity.h"
#include "native/state.h"
#include "core/rnic.h"

#include <stdatomic.h>
#include <string.h>

static void object_event(HcaObject *object, HcaAsyncEvent event)
{
    static const enum hca_event_type types[] = {
        [HCA_ASYNC_QP_FATAL] = HCA_EVENT_QP_FATAL,
        [HCA_ASYNC_QP_REQUEST_ERROR] = HCA_EVENT_QP_REQUEST_ERROR,
        [HCA_ASYNC_QP_ACCESS_ERROR] = HCA_EVENT_QP_ACCESS_ERROR,
        [HCA_ASYNC_QP_ESTABLISHED] = HCA_EVENT_QP_ESTABLISHED,
        [HCA_ASYNC_QP_DRAINED] = HCA_EVENT_QP_DRAINED,
        [HCA_ASYNC_QP_MIGRATED] = HCA_EVENT_QP_MIGRATED,
        [HCA_ASYNC_QP_MIGRATION_ERROR] = HCA_EVENT_QP_MIGRATION_ERROR,
        [HCA_ASYNC_QP_LAST_WQE] = HCA_EVENT_QP_LAST_WQE,
        [HCA_ASYNC_SRQ_LIMIT] = HCA_EVENT_SRQ_LIMIT,
        [HCA_ASYNC_SRQ_ERROR] = HCA_EVENT_SRQ_ERROR,
    };

    hca_raise_event(hca_native_of(object), types[event], object->handle, 0);
}

static void endpoint_changed(HcaFunction *function, uint32_t handle)
{
    hca_raise_event(HCA_CONTAINER(function, HcaNative, function),
                    HCA_EVENT_ENDPOINT, handle, 0);
}

static const HcaInterfaceOps interface_ops = {
    .fetch_send = hca_native_fetch_send,
    .set_send_polled = hca_native_set_send_polled,
    .take_recv = hca_native_take_recv,
    .take_shared_recv = hca_native_take_shared_recv,
    .complete = hca_native_complete,
    .event = object_event,
    .endpoint_changed = endpoint_changed,
    .integrity_error = hca_native_integrity_error,
    .translate = hca_native_translate,
    .page_fault = hca_native_page_fault,
    .port_changed = hca_native_port_changed,
};

static bool refuse_read(HcaBus *bus, uint64_t address, void *data,
                        size_t length)
{
    return false;
}

static bool refuse_write(HcaBus *bus, uint64_t address, const void *data,
                         size_t length)
{
    return false;
}

static void refuse_interrupt(HcaBus *bus, unsigned vector)
{
}

static HcaBus cut_off_bus = {
    .read = refuse_read,
    .write = refuse_write,
    .interrupt = refuse_interrupt,
};

bool hca_native_publish(HcaNative *native, uint64_t address, const void *data,
                        size_t length)
{
    size_t last = length - 1;

    if (!hca_native_write(native, address, data, last)) {
        return false;
    }
    atomic_thread_fence(memory_order_release);
    return hca_native_write(native, address + last,
                            (const uint8_t *)data + last, 1);
}

static void destroy_each(HcaNative *native, HcaKind kind,
                         HcaResult (*destroy)(HcaObject *object))
{
    g_autoptr(GList) objects = hca_object_list(&native->function, kind);

    for (GList *entry = objects; entry; entry = entry->next) {
        destroy(entry->data);
    }
}

void hca_native_stop(HcaNative *native)
{
    HcaBus *bus = native->function.bus;

    native->function.bus = &cut_off_bus;
    destroy_each(native, HCA_KIND_QP, hca_native_qp_destroy);
    destroy_each(native, HCA_KIND_SRQ, hca_native_srq_destroy);
    hca_keys_destroy_all(&native->function);
    destroy_each(native, HCA_KIND_CQ, hca_cq_destroy);
    destroy_each(native, HCA_KIND_PD, hca_domain_destroy);
    destroy_each(native, HCA_KIND_XRCD, hca_domain_destroy);
    hca_eqs_destroy_all(native);
    native->doorbells = (HcaDoorbells){ 0 };
    hca_function_stop(&native->function);
    native->function.bus = bus;
}

static void clean_up(void *opaque)
{
    HcaNative *native = opaque;

    if (native->state == HCA_STATE_FAILED) {
        hca_native_stop(native);
    }
}

void hca_native_cut_off(HcaNative *native)
{
    native->function.bus = &cut_off_bus;
    native->function.adapter->machine->task_schedule(native->clean_up);
}

void hca_native_fail(HcaNative *native, enum hca_health_syndrome syndrome,
                     uint32_t detail)
{
    if (native->state == HCA_STATE_FAILED) {
        return;
    }
    native->state = HCA_STATE_FAILED;
    native->health = (HcaHealth){
        .syndrome = syndrome,
        .detail = detail,
        .time = hca_native_clock(native),
    };
    hca_native_cut_off(native);
}

HcaNative *hca_native_new(HcaAdapter *adapter, unsigned index, HcaBus *bus,
                          unsigned vectors, uint8_t *device_memory)
{
    HcaNative *native = g_new0(HcaNative, 1);
    HcaMachine *machine = adapter->machine;

    hca_function_init(&native->function, adapter, index, bus, &interface_ops);
    native->function.device_memory = device_memory;
    native->function.device_memory_size =
        device_memory ? HCA_DEVICE_MEMORY_SIZE : 0;
    native->bus = bus;
    native->vectors = vectors;
    native->clean_up = machine->task_new(machine, clean_up, native);
    hca_pages_init(native);
    return native;
}

void hca_native_free(HcaNative *native)
{
    hca_native_reset(native);
    hca_pages_fini(native);
    native->function.adapter->machine->task_free(native->clean_up);
    hca_function_fini(&native->function);
    g_free(native);
}

void hca_native_reset(HcaNative *native)
{
    HcaFunction *function = &native->function;

    hca_native_stop(native);
    hca_command_queue_reset(native);
    hca_pages_reset(native);
    /* Memory that was never written costs the host nothing: keep it so. */
    if (!hca_is_zero(function->device_memory, function->device_memory_size)) {
        memset(function->device_memory, 0, function->device_memory_size);
    }
    function->bus = native->bus;
    native->state = HCA_STATE_DISABLED;
    native->health = (HcaHealth){ 0 };
}

uint64_t hca_native_objects(const HcaNative *native)
{
    uint64_t count = native->doorbells.count;

    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        count += native->function.counts[kind];
    }
    if (native->function.rnic) {
        count += g_hash_table_size(native->function.rnic->endpoints.objects);
    }
    for (unsigned number = 1; number <= HCA_MAX_EQS; number++) {
        count += native->eqs[number] != NULL;
    }
    return count;
}
