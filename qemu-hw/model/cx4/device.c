/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ConnectX-4's PCI description, its own properties, and their limits. */
#include "base/text.h"
#include "model/common/properties.h"
#include "model/cx4/shared/state.h"

/* One for events, and one for completions. */
#define MIN_VECTORS 2

static uint16_t vf_device_id_of(const HcaConfig *config)
{
    return hca_cx4_generation(config)->vf_device_id;
}

/* Stock drivers bind by these IDs. */
const HcaPciDescription hca_cx4_pci = {
    .vendor_id = 0x15b3,
    .device_id = 0x1013,
    .vf_device_id_of = vf_device_id_of,
    .product = "hca ConnectX-4 model",
    .part_number = "HCA-CX4",
    .revision = 0,
    .vf_revision = 1,
    .class_id = 0x0207,          /* InfiniBand controller */
    .ethernet_class_id = 0x0200, /* Ethernet controller */
    /* The registers take the place of the first doorbell pages. */
    .bars[0] = { "hca-control", HCA_DOORBELL_BAR_SIZE, .prefetchable = true },
    .doorbells.start = CX4_REGISTERS_END,
    .msix = {
        .bar = 0,
        .table_offset = 0x2000,
        .pba_offset = 0x3000,
        .max_vectors = HCA_MAX_VECTORS,
        .max_vf_vectors = HCA_MAX_VF_VECTORS,
    },
    .memory_window = { 0, CX4_MEMIC, CX4_MEMIC_SIZE },
    .vendor_capability = &hca_cx4_gateway_capability,
};

const HcaProperty hca_cx4_properties[] = {
    { HCA_PROPERTY("device-id", UINT32, config.device_id), HCA_DEFAULT(0) },
    HCA_FEATURE_PROPERTY("on-demand-paging", PAGING),
    HCA_FEATURE_PROPERTY("memory-faults", MEMORY_FAULTS),
    HCA_FEATURE_PROPERTY("integrity", INTEGRITY),
    HCA_FEATURE_PROPERTY("sqd", SQD),
    HCA_FEATURE_PROPERTY("tag-matching", TAG_MATCHING),
    HCA_FEATURE_PROPERTY("device-memory", DEVICE_MEMORY),
    HCA_FEATURE_PROPERTY("large-atomics", LARGE_ATOMICS),
    HCA_FEATURE_PROPERTY("packet-pacing", PACKET_PACING),
    HCA_FEATURE_PROPERTY("flow-counters", FLOW_COUNTERS),
    HCA_FEATURE_PROPERTY("qp-counters", COUNTERS),
    { 0 },
};

/* The capabilities give these limits as logarithms. */
static bool check_limit(const char *name, uint32_t limit, GError **error)
{
    return !(limit & (limit - 1)) ||
           hca_refuse(error,
                      "%s=%u cannot be told to this card's driver: use a power "
                      "of two",
                      name, limit);
}

bool hca_cx4_check_options(const HcaOptions *options, GError **error)
{
    const uint32_t *limits = options->config.max_objects;

    if (options->config.port_types[0] == HCA_PORT_IWARP) {
        return hca_refuse(
            error, "a ConnectX-4 has no iWARP: use link1=roce, or -device hca");
    }
    if (!hca_cx4_generation(&options->config)) {
        return hca_refuse(error,
                          "device-id=%#x is not that of a ConnectX: use an odd "
                          "one from 0x1013 to 0x1021",
                          options->config.device_id);
    }
    if (options->vectors < MIN_VECTORS) {
        return hca_refuse(error, "this card's driver needs vectors=%u or more",
                          MIN_VECTORS);
    }
    return check_limit("max-qps", limits[HCA_KIND_QP], error) &&
           check_limit("max-cqs", limits[HCA_KIND_CQ], error) &&
           check_limit("max-mrs", limits[HCA_KIND_REGION], error);
}
