/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands by which the PF administers its VFs. */
#include "model/common/host.h"
#include "model/native/port/port.h"
#include "model/native/shared/command.h"
#include "sriov/vf.h"

#include <hca/virtual_functions.h>
#include <string.h>

HCA_SAME(HCA_MAX_VFS, HCA_MAX_FUNCTIONS - 1);
HCA_SAME(HCA_VF_PKEYS, HCA_VPORT_PKEYS);
HCA_SAME(HCA_VF_NO_PKEY, HCA_VPORT_NO_PKEY);
HCA_SAME(HCA_VF_LINK_AUTO, HCA_LINK_FOLLOWS_PORT);
HCA_SAME(HCA_VF_LINK_UP, HCA_LINK_ALWAYS_UP);
HCA_SAME(HCA_VF_LINK_DOWN, HCA_LINK_ALWAYS_DOWN);
HCA_SAME(HCA_VF_MAX_QUOTA, HCA_MAX_QUOTA);

#define ALL_SETTINGS (2 * HCA_VF_SET_SPOOF_CHECK - 1)
#define ETHERNET_SETTINGS \
    (HCA_VF_SET_MAC | HCA_VF_SET_VLAN | HCA_VF_SET_SPOOF_CHECK)

static HcaVport *find_vport(HcaCommand *command, __le16 vf, uint8_t number)
{
    HcaAdapter *adapter = command->host->function.adapter;
    HcaPort *port = hca_adapter_port(adapter, number);
    HcaVport *vport = port ? hca_port_vport(port, hca_le16(vf) + 1U) : NULL;

    return hca_command_check(command, adapter->config.vfs,
                             HCA_CMD_STAT_UNSUPPORTED) &&
                   hca_command_check(command, vport, HCA_CMD_STAT_BAD_PARAMETER)
               ? vport
               : NULL;
}

static void query_vf(HcaCommand *command)
{
    const struct hca_query_vf *input = command->input;
    struct hca_vf_status *status = command->output;
    HcaVport *vport = find_vport(command, input->vf, input->port);
    const HcaFunctionSettings *function;

    if (!vport) {
        return;
    }
    function = &vport->function->settings;
    status->settings = (struct hca_vf_settings){
        .node_guid = hca_le64(function->node_guid),
        .port_guid = hca_le64(vport->settings.guid),
        .max_qps = hca_le32(function->max_objects[HCA_KIND_QP]),
        .max_cqs = hca_le32(function->max_objects[HCA_KIND_CQ]),
        .max_srqs = hca_le32(function->max_objects[HCA_KIND_SRQ]),
        .max_regions = hca_le32(function->max_objects[HCA_KIND_REGION]),
        .link = vport->settings.link,
        .spoof_check = vport->settings.spoof_check,
        .vlan = hca_le16(vport->settings.vlan),
        .priority = vport->settings.priority,
    };
    memcpy(status->settings.mac, &vport->settings.mac, sizeof(HcaMac));
    memcpy(status->settings.pkeys, vport->settings.pkeys, HCA_VF_PKEYS);
    hca_encode_traffic(&vport->traffic, &status->traffic);
    status->port_state = hca_vport_state(vport);
}

static void merge_settings(const struct hca_vf_settings *from, uint32_t mask,
                           HcaFunctionSettings *function,
                           HcaVportSettings *vport)
{
    if (mask & HCA_VF_SET_NODE_GUID) {
        function->node_guid = hca_le64(from->node_guid);
    }
    if (mask & HCA_VF_SET_QUOTAS) {
        function->max_objects[HCA_KIND_QP] = hca_le32(from->max_qps);
        function->max_objects[HCA_KIND_CQ] = hca_le32(from->max_cqs);
        function->max_objects[HCA_KIND_SRQ] = hca_le32(from->max_srqs);
        function->max_objects[HCA_KIND_REGION] = hca_le32(from->max_regions);
    }
    if (mask & HCA_VF_SET_PORT_GUID) {
        vport->guid = hca_le64(from->port_guid);
    }
    if (mask & HCA_VF_SET_PKEYS) {
        memcpy(vport->pkeys, from->pkeys, HCA_VF_PKEYS);
    }
    if (mask & HCA_VF_SET_LINK) {
        vport->link = from->link;
    }
    if (mask & HCA_VF_SET_MAC) {
        memcpy(&vport->mac, from->mac, sizeof(HcaMac));
    }
    if (mask & HCA_VF_SET_VLAN) {
        vport->vlan = hca_le16(from->vlan);
        vport->priority = from->priority;
    }
    if (mask & HCA_VF_SET_SPOOF_CHECK) {
        vport->spoof_check = from->spoof_check;
    }
}

static bool check_ethernet_settings(HcaCommand *command, const HcaVport *vport,
                                    uint32_t mask, const HcaMac *mac)
{
    const struct hca_modify_vf *input = command->input;

    return hca_command_check(command,
                             !(mask & ETHERNET_SETTINGS) ||
                                 hca_port_is_ethernet(vport->port),
                             HCA_CMD_STAT_UNSUPPORTED) &&
           hca_command_check(command,
                             !(mask & HCA_VF_SET_SPOOF_CHECK) ||
                                 input->settings.spoof_check <= 1,
                             HCA_CMD_STAT_BAD_PARAMETER) &&
           hca_command_check(command,
                             !(mask & HCA_VF_SET_MAC) ||
                                 !hca_eth_vport_mac_is_taken(vport, mac),
                             HCA_CMD_STAT_BUSY);
}

static void modify_vf(HcaCommand *command)
{
    const struct hca_modify_vf *input = command->input;
    uint32_t mask = hca_le32(input->mask);
    HcaVport *vport = hca_command_reserved(command, !(mask & ~ALL_SETTINGS))
                          ? find_vport(command, input->vf, input->port)
                          : NULL;
    HcaFunctionSettings of_function;
    HcaVportSettings of_vport;

    if (!vport) {
        return;
    }
    of_function = vport->function->settings;
    of_vport = vport->settings;
    merge_settings(&input->settings, mask, &of_function, &of_vport);
    if (check_ethernet_settings(command, vport, mask, &of_vport.mac)) {
        hca_command_result(command,
                           hca_vf_configure(vport, &of_function, &of_vport));
    }
}

const HcaCommandType hca_vf_commands[] = {
    {
        .opcode = HCA_CMD_QUERY_VF,
        .run = query_vf,
        .privileged = true,
        .input = sizeof(struct hca_query_vf),
        .reserved = { HCA_FIELD(hca_query_vf, reserved) },
        .output = sizeof(struct hca_vf_status),
    },
    {
        .opcode = HCA_CMD_MODIFY_VF,
        .run = modify_vf,
        .privileged = true,
        .input = sizeof(struct hca_modify_vf),
        .reserved = { HCA_FIELD(hca_modify_vf, reserved0),
                      HCA_FIELD(hca_modify_vf, reserved1),
                      HCA_FIELD(hca_modify_vf, settings.reserved) },
    },
    { 0 },
};
