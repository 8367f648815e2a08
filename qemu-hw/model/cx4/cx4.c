/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ConnectX-4's HcaModel: its defaults, BAR accesses and saved state. */
#include "model/cx4/cx4.h"

#include "model/common/cq.h"
#include "model/common/snapshot.h"
#include "model/cx4/eswitch/forwarding.h"
#include "model/cx4/eswitch/mac_list.h"
#include "model/cx4/memory/device_memory.h"
#include "model/cx4/memory/page_fault.h"
#include "model/cx4/memory/umem.h"
#include "model/cx4/queue/qp.h"
#include "model/cx4/queue/send_wqe.h"
#include "model/cx4/queue/srq.h"
#include "model/cx4/shared/command.h"
#include "model/cx4/shared/owner.h"
#include "model/cx4/steering/flow_table.h"
#include "adapter/adapter.h"
#include "memory/key.h"

#define LOG_EQE_SIZE 6
#define LOG_CQE_SIZE 6
/* Each signature key of the kernel comes with two PSVs. */
#define MAX_AUXILIARY_OBJECTS HCA_MAX_QUOTA
#define WITH(feature) (1ULL << HCA_FEATURE_##feature)

static const HcaInterfaceOps interface_ops = {
    .fetch_send = hca_cx4_fetch_send,
    .take_recv = hca_cx4_take_recv,
    .take_shared_recv = hca_cx4_take_shared_recv,
    .complete = hca_cx4_complete,
    .completion_room = hca_cx4_completion_room,
    .event = hca_cx4_object_event,
    .page_fault = hca_cx4_page_fault,
    .steer = hca_cx4_steer,
    .forward = hca_cx4_forward,
    .steer_roce = hca_cx4_steer_roce,
    .overheated = hca_cx4_overheated,
    .port_changed = hca_cx4_port_changed,
    .cq_has_overrun = hca_cq_has_overrun,
    .cq_depth = hca_cq_depth,
    .cq_is_full = hca_cq_is_full,
    .zero_is_2_gib = true,
    .foreign_key_types = ~(1U << HCA_PHYSICAL_REGION | 1U << HCA_DEVICE_REGION |
                           1U << HCA_LIST_KEY),
};

/*
 * On cards, a request with seven retries fails after 3.7 to 4 s at the least.
 */
#define MIN_ACK_TIMEOUT_MS 480

static void configure(HcaConfig *config)
{
    hca_config_defaults(config);
    config->model = &hca_cx4_model;
    config->pf_per_port = true;
    config->max_sges = HCA_SCATTER_CAPACITY;
    config->max_inline = CX4_MAX_SEND_WQE;
    config->min_ack_timeout = MIN_ACK_TIMEOUT_MS;
    config->features =
        WITH(UC) | WITH(SRQ) | WITH(XRC) | WITH(ATOMICS) |
        WITH(MASKED_ATOMICS) | WITH(FAST_REGISTRATION) | WITH(WINDOWS) |
        WITH(PATH_MIGRATION) | WITH(MULTICAST) | WITH(BLOCK_LOOPBACK) |
        WITH(CHECKSUM) | WITH(LSO) | WITH(VLAN) | WITH(ROCE_V1) | WITH(CNP) |
        WITH(DC) | WITH(PAGING) | WITH(MEMORY_FAULTS) | WITH(INTEGRITY) |
        WITH(SQD) | WITH(TAG_MATCHING) | WITH(DEVICE_MEMORY) |
        WITH(LARGE_ATOMICS) | WITH(PACKET_PACING) | WITH(FLOW_COUNTERS) |
        WITH(COUNTERS) | WITH(DCQCN) | WITH(SENSORS);
    config->max_objects[HCA_KIND_AUXILIARY] = MAX_AUXILIARY_OBJECTS;
}

static void init(HcaHost *host)
{
    hca_firmware_init(host, &hca_cx4_command_format);
}

static uint32_t read_bar(HcaHost *host, unsigned bar, uint64_t offset,
                         unsigned size)
{
    if (offset < CX4_REGISTERS_END) {
        return hca_cx4_read_register(host, offset, size);
    }
    return offset >= CX4_MEMIC && hca_host_shows_memory_window(host)
               ? hca_cx4_read_memic(host, offset, size)
               : 0;
}

static void write_bar(HcaHost *host, unsigned bar, uint64_t offset,
                      uint64_t value, unsigned size)
{
    if (offset < CX4_REGISTERS_END) {
        hca_cx4_write_register(host, offset, (uint32_t)value, size);
    } else if (offset >= CX4_MEMIC && hca_host_shows_memory_window(host)) {
        hca_cx4_write_memic(host, offset, value, size);
    } else if (host->state != HCA_FUNCTION_FAILED) {
        hca_cx4_write_doorbell(host, offset, value, size);
    }
}

/* Only the PF's flow tables confine them. */
static void stop_vfs(HcaHost *host)
{
    for (unsigned i = 1; i <= host->function.adapter->config.vfs; i++) {
        const HcaVport *vf = hca_cx4(host)->setup.enabled_vfs[i]
                                 ? hca_port_vport(hca_cx4_vport(host)->port, i)
                                 : NULL;

        if (vf && vf->function->running) {
            hca_host_fail(hca_function_host(vf->function), HCA_FAILURE_HALTED,
                          0);
        }
    }
}

static void destroy_objects(HcaHost *host)
{
    HcaCx4 *cx4 = hca_cx4(host);

    stop_vfs(host);
    hca_cx4_forget_macs(host);
    hca_cx4_forget_references(&host->function);
    hca_host_destroy_each(host, HCA_KIND_USER_MEMORY, hca_cx4_umem_destroy);
    hca_host_destroy_each(host, HCA_KIND_AUXILIARY, hca_cx4_object_destroy);
    hca_host_destroy_each(host, HCA_KIND_QP, hca_host_qp_destroy);
    hca_host_destroy_each(host, HCA_KIND_SRQ, hca_host_srq_destroy);
    hca_cx4_blue_flame_reset(cx4);
    hca_cx4_port_events_reset(host);
    hca_cx4_session_reset(host);
    g_clear_pointer(&cx4->send_copy.entries, g_free);
    memset(&cx4->setup, 0, sizeof(cx4->setup));
    hca_cx4_fdb_changed(host);
}

/* Without DEVX, there was only the driver's own user context. */
static bool post_load_contexts(HcaLoader *loader, void *owner)
{
    HcaHost *host = hca_function_host(hca_load_scope(loader));
    HcaCx4Setup *setup = owner;

    setup->contexts[1] |= (uint8_t)hca_load_number(loader, "has_asking_context",
                                                   CX4_CONTEXT_EXISTS);
    /* No driver has seen the capabilities yet. */
    if (host->state == HCA_FUNCTION_DISABLED) {
        setup->predates_devx = false;
    }
    host->hides_memory_window |= setup->predates_devx;
    hca_cx4_fdb_changed(host);
    return !setup->contexts[0];
}

static const HcaStateField list_fields[] = {
    HCA_UP_TO("count", HcaCx4MacList, count, 1 << CX4_LOG_MAX_PF_MACS),
    HCA_BYTES("macs", HcaCx4MacList, macs),
    { 0 },
};

static const HcaStateField setup_fields[] = {
    HCA_NUMBER("log_doorbell_page_size", HcaCx4Setup, log_doorbell_page_size),
    HCA_NUMBER("roce_enabled", HcaCx4Setup, roce_enabled),
    HCA_ADDED("predates_devx", HcaCx4Setup, predates_devx, false, true, true),
    HCA_ARRAY("contexts", HcaCx4Setup, contexts),
    HCA_NUMBER("fdb_root", HcaCx4Setup, fdb_root),
    HCA_POST_LOAD(post_load_contexts),
    HCA_REBUILT(HcaCx4Setup, context_objects),
    HCA_NUMBER("port_capabilities", HcaCx4Setup, port_capabilities),
    HCA_NUMBER("counter_sets", HcaCx4Setup, counter_sets),
    HCA_ARRAY("counter_set_owners", HcaCx4Setup, counter_set_owners),
    HCA_NUMBER("root_table", HcaCx4Setup, root_table),
    HCA_NUMBER("rdma_root", HcaCx4Setup, rdma_root),
    HCA_ARRAY("ingress_acls", HcaCx4Setup, ingress_acls),
    HCA_ARRAY("egress_acls", HcaCx4Setup, egress_acls),
    HCA_RECORDS("lists", HcaCx4Setup, lists, list_fields),
    HCA_RECORD("contested", HcaCx4Setup, contested, list_fields),
    HCA_NUMBER("promiscuity", HcaCx4Setup, promiscuity),
    HCA_ARRAY("vport_changes", HcaCx4Setup, vport_changes),
    HCA_ARRAY("enabled_vfs", HcaCx4Setup, enabled_vfs),
    HCA_NUMBER("memory_faults", HcaCx4Setup, memory_faults),
    HCA_NUMBER("last_fault_token", HcaCx4Setup, last_fault_token),
    HCA_NUMBER("memic_pages", HcaCx4Setup, memic_pages),
    HCA_ARRAY("rate_limits", HcaCx4Setup, rate_limits),
    HCA_ARRAY("rate_limit_owners", HcaCx4Setup, rate_limit_owners),
    { 0 },
};

static const HcaStateField fields[] = {
    HCA_INCLUDE(HcaCx4, firmware, hca_firmware_opening_fields),
    HCA_NUMBER("queue_high", HcaCx4, queue_high),
    HCA_RECORD("gateway", HcaCx4, gateway, hca_cx4_gateway_fields),
    HCA_RECORD("setup", HcaCx4, setup, setup_fields),
    HCA_RECORD("blue_flame", HcaCx4, blue_flame, hca_cx4_blue_flame_fields),
    HCA_INCLUDE(HcaCx4, port_events, hca_cx4_port_events_fields),
    HCA_RECORD("session", HcaCx4, session, hca_cx4_session_fields),
    HCA_ALSO(hca_cx4_umems_fields),
    HCA_ALSO(hca_cx4_srqs_fields),
    HCA_ALSO(hca_cx4_qps_fields),
    HCA_ALSO(hca_cx4_objects_fields),
    HCA_POST_LOAD(hca_cx4_link_flow_entries),
    HCA_INCLUDE(HcaCx4, firmware, hca_firmware_closing_fields),
    HCA_ALSO(hca_cx4_owners_fields),
    HCA_REBUILT(HcaCx4, send_copy, bad_fields_paid_at),
    { 0 },
};

const HcaModel hca_cx4_model = {
    .name = "hca-cx4",
    .description = "RDMA adapter for the stock drivers of a ConnectX-4",
    .pci = &hca_cx4_pci,
    .properties = hca_cx4_properties,
    .check_options = hca_cx4_check_options,
    .size = sizeof(HcaCx4),
    .ops = &interface_ops,
    .command_names = hca_cx4_command_names,
    .fields = fields,
    .eq_limits = { LOG_EQE_SIZE, LOG_EQE_SIZE, HCA_LOG_MAX_EQES },
    .cq_limits = { LOG_CQE_SIZE, LOG_CQE_SIZE + 1, HCA_LOG_MAX_CQES },
    .configure = configure,
    .init = init,
    .reset = hca_firmware_reset,
    .fini = hca_firmware_fini,
    .firmware_pages = hca_pages_held,
    .read = read_bar,
    .write = write_bar,
    .is_send_doorbell = hca_cx4_is_send_doorbell,
    .awaits_own_doorbell = hca_cx4_awaits_own_doorbell,
    .has_blue_flame = true,
    .selects = hca_cx4_selects_event,
    .write_event = hca_cx4_write_event,
    .decode_producer = hca_connectx_decode_producer,
    .decode_consumer = hca_connectx_decode_consumer,
    .destroy_objects = destroy_objects,
};
