/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QUERY_CAPS. */
#include "model/common/cq.h"
#include "model/common/firmware/firmware.h"
#include "model/native/shared/command.h"
#include "model/native/shared/work_queue.h"

#include <hca/capabilities.h>

static const uint64_t capability_bits[HCA_FEATURES] = {
    [HCA_FEATURE_UC] = HCA_CAP_UC,
    [HCA_FEATURE_SRQ] = HCA_CAP_SRQ,
    [HCA_FEATURE_SRQ_RESIZE] = HCA_CAP_SRQ_RESIZE,
    [HCA_FEATURE_XRC] = HCA_CAP_XRC,
    [HCA_FEATURE_ATOMICS] = HCA_CAP_ATOMICS,
    [HCA_FEATURE_ATOMIC_WRITE] = HCA_CAP_ATOMIC_WRITE,
    [HCA_FEATURE_FLUSH] = HCA_CAP_FLUSH,
    [HCA_FEATURE_FAST_REGISTRATION] = HCA_CAP_FAST_REGISTRATION,
    [HCA_FEATURE_WINDOWS] = HCA_CAP_WINDOWS,
    [HCA_FEATURE_REREGISTRATION] = HCA_CAP_REREGISTRATION,
    [HCA_FEATURE_DEVICE_MEMORY] = HCA_CAP_DEVICE_MEMORY,
    [HCA_FEATURE_PATH_MIGRATION] = HCA_CAP_PATH_MIGRATION,
    [HCA_FEATURE_MULTICAST] = HCA_CAP_MULTICAST,
    [HCA_FEATURE_BLOCK_LOOPBACK] = HCA_CAP_BLOCK_LOOPBACK,
    [HCA_FEATURE_CQ_RESIZE] = HCA_CAP_CQ_RESIZE,
    [HCA_FEATURE_CQ_MODERATION] = HCA_CAP_CQ_MODERATION,
    [HCA_FEATURE_TIMESTAMPS] = HCA_CAP_TIMESTAMPS,
    [HCA_FEATURE_CHECKSUM] = HCA_CAP_CHECKSUM,
    [HCA_FEATURE_LSO] = HCA_CAP_LSO,
    [HCA_FEATURE_IWARP] = HCA_CAP_IWARP,
    [HCA_FEATURE_RSS] = HCA_CAP_RSS,
    [HCA_FEATURE_VLAN] = HCA_CAP_VLAN_OFFLOAD,
    [HCA_FEATURE_PAGING] = HCA_CAP_PAGING,
    [HCA_FEATURE_INTEGRITY] = HCA_CAP_INTEGRITY,
    [HCA_FEATURE_TAG_MATCHING] = HCA_CAP_TAG_MATCHING,
    [HCA_FEATURE_ROCE_V1] = HCA_CAP_ROCE_V1,
    [HCA_FEATURE_CNP] = HCA_CAP_CNP,
    [HCA_FEATURE_COUNTERS] = HCA_CAP_COUNTERS,
};

static uint64_t capabilities(const HcaFunction *function)
{
    const HcaAdapter *adapter = function->adapter;
    uint64_t bits = HCA_CAP_RELAXED_ORDERING;

    for (unsigned feature = 0; feature < HCA_FEATURES; feature++) {
        if (hca_has_feature(adapter, feature)) {
            bits |= capability_bits[feature];
        }
    }
    if (hca_has_ethernet(adapter)) {
        bits |= HCA_CAP_ETHERNET | HCA_CAP_RAW_PACKET;
    } else {
        bits &= ~(uint64_t)(HCA_CAP_RSS | HCA_CAP_VLAN_OFFLOAD);
    }
    if (!hca_has_port_of(adapter, HCA_PORT_ROCE)) {
        bits &= ~(uint64_t)(HCA_CAP_ROCE_V1 | HCA_CAP_CNP);
    }
    if (hca_is_vf(function)) {
        return bits | HCA_CAP_VIRTUAL;
    }
    return bits | (adapter->config.vfs ? HCA_CAP_VF_ADMIN : 0);
}

/* The limit of what an absent feature would make is zero. */
static __le32 limit_of(const HcaAdapter *adapter, HcaFeature feature,
                       uint32_t limit)
{
    return hca_le32(hca_has_feature(adapter, feature) ? limit : 0);
}

static void describe(const HcaHost *host, struct hca_general_caps *caps)
{
    const HcaFunction *function = &host->function;
    const HcaAdapter *adapter = function->adapter;
    const HcaConfig *config = &adapter->config;
    const uint32_t *most = function->settings.max_objects;

    *caps = (struct hca_general_caps){
        .capabilities = hca_le64(capabilities(function)),
        .node_guid = hca_le64(function->settings.node_guid),
        .max_region_length =
            hca_le64((uint64_t)HCA_MAX_KEY_PAGES << HCA_MAX_LOG_PAGE_SIZE),
        .max_qps = hca_le32(most[HCA_KIND_QP]),
        .max_cqs = hca_le32(most[HCA_KIND_CQ]),
        .max_srqs = limit_of(adapter, HCA_FEATURE_SRQ, most[HCA_KIND_SRQ]),
        .max_pds = hca_le32(most[HCA_KIND_PD]),
        .max_xrcds = limit_of(adapter, HCA_FEATURE_XRC, most[HCA_KIND_XRCD]),
        .max_regions = hca_le32(most[HCA_KIND_REGION]),
        .max_windows =
            limit_of(adapter, HCA_FEATURE_WINDOWS, most[HCA_KIND_WINDOW]),
        .max_key_pages = hca_le32(HCA_MAX_KEY_PAGES),
        .max_fast_pages = limit_of(adapter, HCA_FEATURE_FAST_REGISTRATION,
                                   HCA_MAX_FAST_PAGES),
        .max_message = hca_le32(HCA_MAX_MESSAGE),
        .max_multicast_groups =
            limit_of(adapter, HCA_FEATURE_MULTICAST, HCA_MAX_GROUPS),
        .max_group_members =
            limit_of(adapter, HCA_FEATURE_MULTICAST, HCA_MAX_GROUP_MEMBERS),
        .device_memory = hca_le32(host->function.device_memory_size),
        .clock_khz = hca_le32(HCA_CLOCK_KHZ),
        .max_sges = hca_le16(config->max_sges),
        .max_inline = hca_le16(config->max_inline),
        .max_eqs = hca_le16(HCA_MAX_EQS),
        .vectors = hca_le16(host->vectors),
        .gids = hca_le16(hca_function_gids(function)),
        .pkeys = hca_le16(hca_function_pkeys(function)),
        .ports = config->ports,
        .log_max_wqes = HCA_LOG_MAX_WQES,
        .log_max_cqes = HCA_LOG_MAX_CQES,
        .log_max_eqes = HCA_LOG_MAX_EQES,
        .max_reads = HCA_MAX_READS,
        .ack_delay = HCA_ACK_DELAY,
        .total_vfs = hca_le16(hca_is_vf(function) ? 0 : config->vfs),
        .max_tags = limit_of(adapter, HCA_FEATURE_TAG_MATCHING, HCA_MAX_TAGS),
    };
}

static void query_caps(HcaCommand *command)
{
    const struct hca_query_caps *input = command->input;
    HcaHost *host = command->host;

    if (hca_command_check(command, hca_le32(input->group) == HCA_CAPS_GENERAL,
                          HCA_CMD_STAT_BAD_PARAMETER) &&
        hca_command_check_output_length(command,
                                        sizeof(struct hca_general_caps)) &&
        hca_command_check(command, hca_pages_held(host) >= HCA_BOOT_PAGES,
                          HCA_CMD_STAT_NO_PAGES)) {
        describe(host, command->output);
        hca_firmware(host)->pages.floor = HCA_INIT_PAGES;
    }
}

const HcaCommandType hca_capability_commands[] = {
    {
        .opcode = HCA_CMD_QUERY_CAPS,
        .run = query_caps,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .input = sizeof(struct hca_query_caps),
        .reserved = { HCA_FIELD(hca_query_caps, reserved) },
    },
    { 0 },
};
