/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for raw packet QPs: options, RSS and flow rules. */
#include "transport/raw/steering.h"
#include "model/common/host.h"
#include "model/native/shared/command.h"
#include "transport/raw/raw.h"

#include <hca/raw_packet.h>

#define DEFINED_LAYERS ((HCA_LAYER_UDP << 1) - 1)
#define DEFINED_RSS_FIELDS ((HCA_RSS_UDP_DESTINATION << 1) - 1)

HCA_SAME(HCA_MAX_LSO_LENGTH, HCA_MAX_LARGE_SEND);
HCA_SAME(HCA_MAX_FLOWS, HCA_MAX_FLOW_RULES);
HCA_SAME(HCA_MAX_RSS_ENTRIES, HCA_MAX_RSS_QUEUES);
HCA_SAME(HCA_RSS_KEY_SIZE, HCA_TOEPLITZ_KEY);

#define SAME_LAYER(name) HCA_SAME(HCA_LAYER_##name, HCA_FRAME_HAS_##name)
SAME_LAYER(VLAN);
SAME_LAYER(IPV4);
SAME_LAYER(IPV6);
SAME_LAYER(TCP);
SAME_LAYER(UDP);

#define SAME_FIELD(name) HCA_SAME(HCA_RSS_##name, HCA_HASH_##name)
SAME_FIELD(IPV4_SOURCE);
SAME_FIELD(IPV4_DESTINATION);
SAME_FIELD(IPV6_SOURCE);
SAME_FIELD(IPV6_DESTINATION);
SAME_FIELD(TCP_SOURCE);
SAME_FIELD(TCP_DESTINATION);
SAME_FIELD(UDP_SOURCE);
SAME_FIELD(UDP_DESTINATION);

static const HcaFlowType flow_types[] = {
    [HCA_FLOW_NORMAL] = HCA_STEER_NORMAL,
    [HCA_FLOW_MULTICAST_DEFAULT] = HCA_STEER_MULTICAST_DEFAULT,
    [HCA_FLOW_DEFAULT] = HCA_STEER_DEFAULT,
    [HCA_FLOW_SNIFFER] = HCA_STEER_SNIFFER,
};

static HcaQp *find_raw_qp(HcaCommand *command, __le32 handle)
{
    HcaQp *qp = (HcaQp *)hca_command_object(command, HCA_KIND_QP, handle);

    return qp && hca_command_check(command, hca_qp_is_raw(qp),
                                   HCA_CMD_STAT_BAD_PARAMETER)
               ? qp
               : NULL;
}

static void set_raw_options(HcaCommand *command)
{
    const struct hca_raw_options *input = command->input;
    uint32_t options = hca_le32(input->options);
    HcaQp *qp;

    hca_command_reserved(command, !(options & ~HCA_RAW_STRIP_VLAN));
    qp = find_raw_qp(command, input->qp);
    if (qp) {
        hca_command_result(
            command, hca_raw_set_strip_vlan(qp, options & HCA_RAW_STRIP_VLAN));
    }
}

static void query_raw_drops(HcaCommand *command)
{
    struct hca_raw_drops *output = command->output;
    HcaQp *qp = find_raw_qp(command, hca_command_handle(command));

    if (qp) {
        output->frames = hca_le64(hca_raw_qp(qp)->drops);
    }
}

static void set_rss(HcaCommand *command)
{
    const struct hca_set_rss *input = command->input;
    uint32_t fields = hca_le32(input->fields);
    uint32_t count = hca_le32(input->entries);
    g_autofree HcaRss *rss = NULL;
    HcaQp *qp;

    hca_command_input_ends(command,
                           sizeof(*input) + (uint64_t)count * sizeof(__le32));
    hca_command_reserved(command, !(fields & ~DEFINED_RSS_FIELDS));
    qp = find_raw_qp(command, input->qp);
    if (!qp) {
        return;
    }
    rss = g_malloc(hca_rss_size(count));
    *rss = (HcaRss){ .fields = fields, .count = count };
    memcpy(rss->key, input->key, sizeof(rss->key));
    for (uint32_t i = 0; i < count; i++) {
        if (!hca_command_object(command, HCA_KIND_QP, input->qps[i])) {
            return;
        }
        rss->qps[i] = hca_le32(input->qps[i]);
    }
    hca_command_result(command, hca_raw_set_rss(qp, rss));
}

/* Returns false if an undefined bit is set. */
static bool decode_fields(HcaFlowFields *fields,
                          const struct hca_flow_fields *input)
{
    *fields = (HcaFlowFields){
        .vlan = GUINT16_FROM_BE(input->vlan),
        .ethertype = GUINT16_FROM_BE(input->ethertype),
        .source_port = GUINT16_FROM_BE(input->source_port),
        .destination_port = GUINT16_FROM_BE(input->destination_port),
        .flow_label = GUINT32_FROM_BE(input->flow_label),
        .layers = input->layers,
        .protocol = input->protocol,
        .traffic_class = input->traffic_class,
        .hop_limit = input->hop_limit,
        .ipv4_flags = input->ipv4_flags,
    };
    memcpy(&fields->destination_mac, input->destination_mac, sizeof(HcaMac));
    memcpy(&fields->source_mac, input->source_mac, sizeof(HcaMac));
    memcpy(fields->source_ip, input->source_ip, sizeof(fields->source_ip));
    memcpy(fields->destination_ip, input->destination_ip,
           sizeof(fields->destination_ip));
    return !(input->layers & ~DEFINED_LAYERS);
}

static void create_flow(HcaCommand *command)
{
    const struct hca_create_flow *input = command->input;
    HcaFlowRule rule = {
        .priority = hca_le32(input->priority),
        .port = input->port,
        .pass_on = input->flags & HCA_FLOW_PASS_ON,
    };
    uint32_t handle;
    HcaQp *qp;

    hca_command_reserved(command, decode_fields(&rule.value, &input->value) &&
                                      decode_fields(&rule.mask, &input->mask) &&
                                      !(input->flags & ~HCA_FLOW_PASS_ON));
    qp = find_raw_qp(command, input->qp);
    if (!qp ||
        !hca_command_check(command, input->type < G_N_ELEMENTS(flow_types),
                           HCA_CMD_STAT_BAD_PARAMETER)) {
        return;
    }
    rule.type = flow_types[input->type];
    if (hca_command_result(command, hca_flow_create(qp, &rule, &handle))) {
        hca_command_return_handle(command, handle);
    }
}

static void destroy_flow(HcaCommand *command)
{
    HcaObject *flow =
        hca_command_object(command, HCA_KIND_FLOW, hca_command_handle(command));

    if (flow) {
        hca_flow_destroy((HcaFlow *)flow);
    }
}

const HcaCommandType hca_raw_commands[] = {
    {
        .opcode = HCA_CMD_SET_RAW_OPTIONS,
        .run = set_raw_options,
        .input = sizeof(struct hca_raw_options),
    },
    {
        .opcode = HCA_CMD_QUERY_RAW_DROPS,
        .run = query_raw_drops,
        HCA_TAKES_HANDLE,
        .output = sizeof(struct hca_raw_drops),
    },
    {
        .opcode = HCA_CMD_SET_RSS,
        .run = set_rss,
        .input = sizeof(struct hca_set_rss),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_set_rss, reserved) },
    },
    {
        .opcode = HCA_CMD_CREATE_FLOW,
        .run = create_flow,
        .input = sizeof(struct hca_create_flow),
        .reserved = { HCA_FIELD(hca_create_flow, reserved),
                      HCA_FIELD(hca_create_flow, value.reserved),
                      HCA_FIELD(hca_create_flow, mask.reserved) },
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_DESTROY_FLOW, .run = destroy_flow, HCA_TAKES_HANDLE },
    { 0 },
};
