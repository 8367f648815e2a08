/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The ConnectX-3's HcaModel: its PCI identity, defaults, resets and saved
 * state.
 */
#include "model/cx3/cx3.h"

#include "adapter/adapter.h"
#include "base/options.h"
#include "base/text.h"
#include "function/snapshot.h"
#include "model/common/connectx/wqe.h"
#include "model/common/pci.h"
#include "model/common/properties.h"
#include "model/common/snapshot.h"
#include "model/cx3/channel.h"
#include "model/cx3/hcr.h"
#include "model/cx3/memory/icm.h"
#include "model/cx3/port/ethernet.h"
#include "model/cx3/port/filter.h"
#include "model/cx3/port/port.h"
#include "model/cx3/port/rule.h"
#include "model/cx3/port/steering.h"
#include "model/cx3/queue/cqe.h"
#include "model/cx3/queue/doorbell.h"
#include "model/cx3/queue/eq.h"
#include "model/cx3/queue/qp.h"
#include "model/cx3/queue/send_wqe.h"
#include "model/cx3/queue/srq.h"
#include "model/cx3/registers.h"

#define WITH(feature) (1ULL << HCA_FEATURE_##feature)
#define CONTROL_BAR_SIZE (1U << 20)
#define MIN_VECTORS 2
#define CARD_VENDOR 0x0002c9
/* In PortInfo's codes: 1X and 4X, up to QDR, and FDR. */
#define FDR \
    ((HcaPortHardware){ .widths = 3, .speeds = 7, .extended_speeds = 1 })
/* Objects may cost more in this release than in the one that saved them. */
#define BUDGET_FACTOR 2

/* Stock drivers bind by these IDs. */
static const HcaPciDescription pci = {
    .vendor_id = 0x15b3,
    .device_id = 0x1003,
    .vf_device_id = 0x1004,
    .product = "hca ConnectX-3 model",
    .part_number = "HCA-CX3",
    .class_id = 0x0280, /* network controller, whatever its ports are */
    .ethernet_class_id = 0x0280,
    .bars[0] = { "hca-control", .size = CONTROL_BAR_SIZE },
    .bars[CX3_DOORBELL_BAR] = { "hca-doorbells", 2 * HCA_DOORBELL_BAR_SIZE, .prefetchable = true },
    .doorbells.bar = CX3_DOORBELL_BAR,
    .msix = {
        .table_offset = 0x7c000,
        .pba_offset = 0x7d000,
        .max_vectors = HCA_MAX_VECTORS,
        .max_vf_vectors = HCA_MAX_VF_VECTORS,
    },
};

static const HcaInterfaceOps interface_ops = {
    .fetch_send = hca_cx3_fetch_send,
    .has_send = hca_cx3_has_send,
    .take_recv = hca_cx3_take_recv,
    .take_shared_recv = hca_cx3_take_shared_recv,
    .complete = hca_cx3_complete,
    .event = hca_cx3_object_event,
    .steer = hca_cx3_steer,
    .list_group = hca_cx3_list_group,
    .list_macs = hca_cx3_list_macs,
    .port_changed = hca_cx3_port_changed,
    .cq_has_overrun = hca_cq_has_overrun,
    .cq_depth = hca_cq_depth,
    .cq_is_full = hca_cq_is_full,
    .zero_is_2_gib = true,
    .foreign_key_types = 1U << HCA_LIST_KEY,
};

static void configure(HcaConfig *config)
{
    hca_config_defaults(config);
    config->model = &hca_cx3_model;
    config->driver_shares_ports = true;
    config->driver_opens_ports = true;
    config->node_vendor = CARD_VENDOR;
    config->node_device = hca_cx3_model.pci->device_id;
    config->rate = FDR;
    config->max_sges = HCA_SCATTER_CAPACITY;
    config->max_inline = CX3_MAX_SEND_WQE;
    config->features = WITH(UC) | WITH(SRQ) | WITH(XRC) | WITH(ATOMICS) |
                       WITH(MASKED_ATOMICS) | WITH(FAST_REGISTRATION) |
                       WITH(WINDOWS) | WITH(PATH_MIGRATION) | WITH(MULTICAST) |
                       WITH(CHECKSUM) | WITH(LSO) | WITH(VLAN) | WITH(ROCE_V1);
}

static bool check_options(const HcaOptions *options, GError **error)
{
    const HcaConfig *config = &options->config;

    for (unsigned i = 0; i < config->ports; i++) {
        if (config->port_types[i] == HCA_PORT_IWARP) {
            return hca_refuse(
                error,
                "a ConnectX-3 has no iWARP: use link%u=roce, or -device hca",
                i + 1);
        }
    }
    if (config->rate.extended_speeds > FDR.extended_speeds) {
        return hca_refuse(error,
                          "speed=%s is beyond a ConnectX-3: use fdr or less",
                          options->speed);
    }
    if (options->vfs > CX3_MAX_VFS) {
        return hca_refuse(error, "a ConnectX-3 has at most vfs=%u",
                          CX3_MAX_VFS);
    }
    return options->vectors >= MIN_VECTORS ||
           hca_refuse(error, "this card's driver needs vectors=%u or more",
                      MIN_VECTORS);
}

static void reset(HcaHost *host)
{
    HcaCx3Card *card = hca_cx3_card(host);

    hca_cx3_channel_reset(host);
    if (!hca_is_vf(&host->function)) {
        card->owned = false;
        hca_cx3_hcr_reset(host);
        hca_cx3_icm_fini(&card->icm);
        hca_cx3_icm_init(&card->icm);
    }
}

static void init(HcaHost *host)
{
    HcaCx3 *cx3 = (HcaCx3 *)host;

    if (hca_is_vf(&host->function)) {
        cx3->card = hca_cx3_card(hca_cx3_pf(host));
    } else {
        cx3->card = g_new0(HcaCx3Card, 1);
        cx3->card->rules = g_ptr_array_new_with_free_func(g_free);
    }
    reset(host);
}

static void fini(HcaHost *host)
{
    if (!hca_is_vf(&host->function)) {
        hca_cx3_icm_fini(&hca_cx3_card(host)->icm);
        g_ptr_array_unref(hca_cx3_card(host)->rules);
        g_free(hca_cx3_card(host));
    }
}

/* A VF whose driver is still at work learns of it as of a failure. */
static void stop_vf(HcaHost *vf)
{
    if (hca_host_objects(vf)) {
        hca_host_fail(vf, HCA_FAILURE_HALTED, 0);
    } else if (vf->state == HCA_FUNCTION_RUNNING) {
        vf->state = HCA_FUNCTION_DISABLED;
    }
    hca_host_stop(vf);
}

static void destroy_objects(HcaHost *host)
{
    hca_host_destroy_each(host, HCA_KIND_QP, hca_host_qp_destroy);
    hca_host_destroy_each(host, HCA_KIND_SRQ, hca_host_srq_destroy);
    if (hca_is_vf(&host->function)) {
        return;
    }
    for (unsigned index = 1; hca_cx3_function(host, index); index++) {
        stop_vf(hca_cx3_function(host, index));
    }
    hca_cx3_channel_reset(host);
    hca_cx3_rules_clear(host);
    memset(hca_cx3_setup(host), 0, sizeof(HcaCx3Setup));
}

static const HcaStateField port_fields[] = {
    HCA_ARRAY("failed_sends", HcaCx3Port, failed_sends),
    HCA_ARRAY("failed_receives", HcaCx3Port, failed_receives),
    HCA_BYTES("macs", HcaCx3Port, macs),
    HCA_UP_TO("macs_end", HcaCx3Port, macs_end, CX3_ADDRESSES),
    HCA_NUMBER("has_settings", HcaCx3Port, has_settings),
    HCA_ARRAY("vlans", HcaCx3Port, vlans),
    HCA_RECORD("vlan_filter", HcaCx3Port, vlan_filter, hca_cx3_filter_fields),
    HCA_RECORD("multicast_filter", HcaCx3Port, multicast_filter,
               hca_cx3_filter_fields),
    HCA_ARRAY("default_groups", HcaCx3Port, default_groups),
    HCA_ARRAY("cleared_at", HcaCx3Port, cleared_at),
    HCA_REBUILT(HcaCx3Port, reported),
    { 0 },
};

static const HcaStateField meter_fields[] = {
    HCA_RECORD("sent", HcaMeter, sent, hca_flow_count_fields),
    HCA_RECORD("received", HcaMeter, received, hca_flow_count_fields),
    { 0 },
};

static const HcaStateField setup_fields[] = {
    HCA_ARRAY("parameters", HcaCx3Setup, parameters),
    HCA_UP_TO("special_qps", HcaCx3Setup, special_qps, HCA_HANDLE_MASK),
    HCA_NUMBER("overrun_cqs", HcaCx3Setup, overrun_cqs),
    HCA_RECORDS("ports", HcaCx3Setup, ports, port_fields),
    HCA_RECORDS("counters", HcaCx3Setup, counters, meter_fields),
    HCA_ARRAY("released_keys", HcaCx3Setup, released_keys),
    { 0 },
};

static const HcaStateField card_fields[] = {
    HCA_NUMBER("owned", HcaCx3Card, owned),
    HCA_RECORD("hcr", HcaCx3Card, hcr, hca_cx3_hcr_fields),
    HCA_RECORD("icm", HcaCx3Card, icm, hca_cx3_icm_fields),
    HCA_RECORD("channel", HcaCx3Card, channel, hca_cx3_channel_fields),
    HCA_RECORD("setup", HcaCx3Card, setup, setup_fields),
    HCA_ALSO(hca_cx3_rules_fields),
    HCA_REBUILT(HcaCx3Card, wqe, inline_data, fast_pages),
    { 0 },
};

static void save_card(HcaSaver *saver, void *owner)
{
    HcaHost *host = owner;

    if (!hca_is_vf(&host->function)) {
        hca_save_fields(saver, card_fields, hca_cx3_card(host));
    }
}

static bool load_card(HcaLoader *loader, void *owner)
{
    HcaHost *host = owner;
    const HcaHost *pf = hca_cx3_pf(host);

    if (host == pf) {
        hca_load_fields(loader, card_fields, hca_cx3_card(host));
        hca_cx3_ports_are_reported(host);
    }
    host->function.budget = hca_cx3_icm_budget(host) * BUDGET_FACTOR;
    return host->state != HCA_FUNCTION_RUNNING ||
           pf->state == HCA_FUNCTION_FAILED ||
           (pf->state == HCA_FUNCTION_RUNNING &&
            hca_cx3_tables_are_valid(hca_cx3_setup(pf)->parameters));
}

static const HcaStateField fields[] = {
    HCA_INCLUDE(HcaCx3, host, hca_host_opening_fields),
    HCA_CUSTOM("card", HcaCx3, card, save_card, load_card),
    HCA_INCLUDE(HcaCx3, host, hca_host_resource_fields),
    HCA_ALSO(hca_cx3_srqs_fields),
    HCA_ALSO(hca_cx3_qps_fields),
    HCA_INCLUDE(HcaCx3, host, hca_host_closing_fields),
    HCA_POST_LOAD(hca_host_post_load),
    { 0 },
};

const HcaModel hca_cx3_model = {
    .name = "hca-cx3",
    .description = "RDMA adapter for the stock drivers of a ConnectX-3",
    .pci = &pci,
    .check_options = check_options,
    .size = sizeof(HcaCx3),
    .ops = &interface_ops,
    .command_names = hca_cx3_command_names,
    .fields = fields,
    .eq_limits = { CX3_LOG_ENTRY, CX3_LOG_ENTRY, HCA_LOG_MAX_EQES },
    .cq_limits = { CX3_LOG_ENTRY, CX3_LOG_ENTRY, HCA_LOG_MAX_CQES },
    .configure = configure,
    .init = init,
    .reset = reset,
    .fini = fini,
    .firmware_pages = hca_cx3_icm_pages,
    .read = hca_cx3_read,
    .write = hca_cx3_write,
    .is_send_doorbell = hca_cx3_is_send_doorbell,
    .selects = hca_cx3_selects_event,
    .write_event = hca_cx3_write_event,
    .decode_producer = hca_connectx_decode_producer,
    .decode_consumer = hca_connectx_decode_consumer,
    .destroy_objects = destroy_objects,
};
