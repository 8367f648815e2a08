/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native HcaModel: its defaults, BAR accesses and saved state. */
#include "model/native/native.h"

#include "base/trace.h"
#include "model/common/snapshot.h"
#include "model/native/memory/integrity.h"
#include "model/native/memory/paging.h"
#include "model/native/port/port.h"
#include "model/native/queue/qp.h"
#include "model/native/queue/srq.h"
#include "model/native/queue/strict.h"
#include "model/native/shared/state.h"
#include "adapter/adapter.h"

#define LOG_EQE_SIZE 5
#define LOG_CQE_SIZE 6

static void object_event(HcaObject *object, HcaAsyncEvent event)
{
    hca_raise_event(hca_host_of(object), hca_event_type_of(event),
                    object->handle, 0);
}

static void endpoint_changed(HcaFunction *function, uint32_t handle)
{
    hca_raise_event(hca_function_host(function), HCA_EQE_ENDPOINT, handle, 0);
}

static const HcaInterfaceOps interface_ops = {
    .foreign_key_types = 1U << HCA_LIST_KEY,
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
    .cq_has_overrun = hca_cq_has_overrun,
    .cq_depth = hca_native_cq_depth,
    .cq_is_full = hca_cq_is_full,
    .send_depth = hca_native_send_depth,
};

static void configure(HcaConfig *config)
{
    hca_config_defaults(config);
    config->model = &hca_native_model;
    config->features |= 1ULL << HCA_FEATURE_TAG_MATCHING;
}

static void init(HcaHost *host)
{
    hca_firmware_init(host, &hca_native_command_format);
}

static uint32_t read_bar(HcaHost *host, unsigned bar, uint64_t offset,
                         unsigned size)
{
    return bar == HCA_BAR_CONTROL ? hca_native_read_control(host, offset, size)
                                  : hca_native_read_doorbell(host, offset);
}

static void write_bar(HcaHost *host, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size)
{
    if (bar == HCA_BAR_CONTROL) {
        hca_native_write_control(host, offset, (uint32_t)value, size);
    } else {
        HCA_TRACE(host->function.adapter->machine, doorbell,
                  host->function.index, offset, value);
        hca_native_write_doorbell(host, offset, (uint32_t)value, size);
    }
}

static bool is_send_doorbell(uint64_t within, unsigned size)
{
    return within == offsetof(struct hca_doorbell_page, send) &&
           size == sizeof(__le32);
}

static uint32_t decode_count(const uint8_t *word, uint32_t own)
{
    return GUINT32_SWAP_LE_BE(hca_get32(word));
}

static void destroy_objects(HcaHost *host)
{
    hca_host_destroy_each(host, HCA_KIND_QP, hca_host_qp_destroy);
    hca_host_destroy_each(host, HCA_KIND_SRQ, hca_host_srq_destroy);
}

static const HcaStateField fields[] = {
    HCA_INCLUDE(HcaNative, firmware, hca_firmware_opening_fields),
    HCA_ALSO(hca_native_srqs_fields),
    HCA_ALSO(hca_native_qps_fields),
    HCA_INCLUDE(HcaNative, firmware, hca_firmware_closing_fields),
    HCA_REBUILT(HcaNative, send_copy),
    { 0 },
};

const HcaModel hca_native_model = {
    .name = "hca",
    .description = "RDMA adapter for InfiniBand and Ethernet",
    .pci = &hca_native_pci,
    .properties = hca_native_properties,
    .size = sizeof(HcaNative),
    .ops = &interface_ops,
    .command_names = hca_native_command_names,
    .fields = fields,
    .eq_limits = { LOG_EQE_SIZE, LOG_EQE_SIZE, HCA_LOG_MAX_EQES },
    .cq_limits = { LOG_CQE_SIZE, LOG_CQE_SIZE, HCA_LOG_MAX_CQES },
    .configure = configure,
    .init = init,
    .reset = hca_firmware_reset,
    .fini = hca_firmware_fini,
    .firmware_pages = hca_pages_held,
    .read = read_bar,
    .write = write_bar,
    .is_send_doorbell = is_send_doorbell,
    .write_event = hca_native_write_event,
    .decode_producer = decode_count,
    .decode_consumer = decode_count,
    .consumer_offset = offsetof(struct hca_doorbell_record, consumer),
    .destroy_objects = destroy_objects,
};
