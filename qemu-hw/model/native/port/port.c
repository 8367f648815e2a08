/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for port registers and MADs, and the events of a port. */
#include "model/native/port/port.h"

#include "mad/mad.h"
#include "model/common/host.h"
#include "model/native/port/ethernet.h"
#include "model/native/shared/command.h"

#include <string.h>

HCA_SAME(HCA_PORT_CHANGE_ACTIVE, HCA_CHANGED_TO_ACTIVE);
HCA_SAME(HCA_PORT_CHANGE_DOWN, HCA_CHANGED_FROM_ACTIVE);
HCA_SAME(HCA_PORT_CHANGE_LID, HCA_CHANGED_LID);
HCA_SAME(HCA_PORT_CHANGE_PKEY, HCA_CHANGED_PKEYS);
HCA_SAME(HCA_PORT_CHANGE_GID, HCA_CHANGED_GIDS);
HCA_SAME(HCA_PORT_CHANGE_SM, HCA_CHANGED_SM);
HCA_SAME(HCA_PORT_CHANGE_REREGISTER, HCA_CHANGED_REREGISTER);
HCA_SAME(HCA_PORT_CHANGE_MAC, HCA_CHANGED_MAC);
HCA_SAME(HCA_MAD_SIZE, HCA_MAD_BYTES);
HCA_SAME(sizeof(struct hca_reg_node_description), HCA_NODE_DESCRIPTION_BYTES);

typedef struct Access {
    HcaCommand *command;
    HcaNode *node;
    HcaVport *vport; /* NULL for a node register */
    uint32_t index;
} Access;

typedef struct Register {
    enum hca_register_id id;
    bool of_port;
    uint32_t size;
    unsigned (*entries)(const HcaVport *vport); /* 1 unless this is set */
    void (*read)(const Access *access, void *value);
    void (*write)(const Access *access, const void *value);
} Register;

void hca_native_port_changed(HcaFunction *function, unsigned port,
                             unsigned changes)
{
    hca_raise_event(hca_function_host(function), HCA_EQE_PORT_CHANGE, port,
                    changes);
}

static void read_description(const Access *access, void *value)
{
    memcpy(value, access->node->description, HCA_NODE_DESCRIPTION_BYTES);
}

static void write_description(const Access *access, const void *value)
{
    hca_node_set_description(access->node, value);
}

static void read_system_image(const Access *access, void *value)
{
    struct hca_reg_system_image *reg = value;

    reg->guid = hca_le64(access->node->system_image_guid);
}

static void write_system_image(const Access *access, const void *value)
{
    const struct hca_reg_system_image *reg = value;

    hca_node_set_system_image_guid(access->node, hca_le64(reg->guid));
}

static void read_status(const Access *access, void *value)
{
    const HcaNodePort *ib = access->vport->port->ib;
    bool virtual = hca_is_vf(access->vport->function);
    bool ethernet = hca_port_is_ethernet(access->vport->port);
    struct hca_reg_port_status *reg = value;

    *reg = (struct hca_reg_port_status){
        .port_guid = hca_le64(hca_vport_guid(access->vport, 0)),
        .subnet_prefix = hca_le64(ib->subnet_prefix),
        .capability_mask =
            hca_le32(ib->capability_mask &
                     ~(virtual ? HCA_PORT_SOFTWARE_CAPABILITIES : 0U)),
        .capability_mask2 = hca_le16(ib->capability_mask2),
        .lid = hca_le16(ib->lid),
        .sm_lid = hca_le16(ib->sm_lid),
        .pkey_violations = hca_le16(ib->pkey_violations),
        .qkey_violations = hca_le16(ib->qkey_violations),
        .link_layer = ethernet ? HCA_LINK_ETHERNET : HCA_LINK_INFINIBAND,
        .state = hca_vport_state(access->vport),
        .physical_state = ib->physical_state,
        .lmc = ib->lmc,
        .sm_sl = ib->sm_sl,
        .subnet_timeout = ib->subnet_timeout,
        .max_mtu = access->node->max_mtu,
        .active_mtu = ethernet ? hca_eth_vport_path_mtu(access->vport)
                               : ib->neighbour_mtu,
        .active_width = ib->active_width,
        .active_speed = ib->active_speed,
        .active_extended_speed = ib->active_extended_speed,
        .vl_capability = ib->vl_capability,
        .init_type_reply = ib->init_type_reply,
    };
}

static void read_admin(const Access *access, void *value)
{
    struct hca_reg_port_admin *reg = value;

    reg->up = hca_port_is_enabled(access->vport->port->ib);
}

static void write_admin(const Access *access, const void *value)
{
    const struct hca_reg_port_admin *reg = value;

    if (hca_command_reserved(access->command, HCA_IS_ZERO(reg->reserved)) &&
        hca_command_check(access->command, reg->up <= 1,
                          HCA_CMD_STAT_BAD_PARAMETER)) {
        hca_port_set_enabled(access->vport->port->ib, reg->up);
    }
}

static void write_capabilities(const Access *access, const void *value)
{
    const struct hca_reg_port_capabilities *reg = value;
    HcaNodePort *ib = access->vport->port->ib;
    uint32_t set = hca_le32(reg->set);
    uint32_t clear = hca_le32(reg->clear);
    uint32_t flags = hca_le32(reg->flags);
    uint32_t undefined = ((set | clear) & ~HCA_PORT_SOFTWARE_CAPABILITIES) |
                         (flags & ~HCA_PORT_RESET_QKEY_VIOLATIONS);

    if (!hca_command_reserved(access->command, !undefined && !reg->reserved)) {
        return;
    }
    hca_port_set_capability_mask(ib, (ib->capability_mask | set) & ~clear);
    if (flags & HCA_PORT_RESET_QKEY_VIOLATIONS) {
        hca_port_reset_qkey_violations(ib);
    }
}

static void read_gid(const Access *access, void *value)
{
    hca_vport_gid(access->vport, access->index, value);
}

static void read_pkey(const Access *access, void *value)
{
    struct hca_reg_pkey *reg = value;

    reg->pkey = hca_le16(hca_vport_pkey(access->vport, access->index));
}

void hca_encode_traffic(const HcaTraffic *traffic, struct hca_reg_traffic *reg)
{
    *reg = (struct hca_reg_traffic){
        .sent_packets = hca_le64(traffic->sent_packets),
        .sent_bytes = hca_le64(traffic->sent_bytes),
        .received_packets = hca_le64(traffic->received_packets),
        .received_bytes = hca_le64(traffic->received_bytes),
        .received_multicasts = hca_le64(traffic->received_multicasts),
        .refused = hca_le64(traffic->refused),
    };
}

static void read_traffic(const Access *access, void *value)
{
    hca_encode_traffic(&access->vport->traffic, value);
}

static void read_ethernet(const Access *access, void *value)
{
    hca_encode_ethernet(access->vport, value);
}

static void read_ethernet_counters(const Access *access, void *value)
{
    hca_encode_ethernet_counters(access->vport, value);
}

static unsigned pkeys_of(const HcaVport *vport)
{
    return hca_function_pkeys(vport->function);
}

static unsigned count_if_ethernet(const HcaVport *vport)
{
    return hca_port_is_ethernet(vport->port);
}

static const Register registers[] = {
    { HCA_REG_NODE_DESCRIPTION, false, sizeof(struct hca_reg_node_description),
      NULL, read_description, write_description },
    { HCA_REG_SYSTEM_IMAGE, false, sizeof(struct hca_reg_system_image), NULL,
      read_system_image, write_system_image },
    { HCA_REG_PORT_STATUS, true, sizeof(struct hca_reg_port_status), NULL,
      read_status, NULL },
    { HCA_REG_PORT_ADMIN, true, sizeof(struct hca_reg_port_admin), NULL,
      read_admin, write_admin },
    { HCA_REG_PORT_CAPABILITIES, true, sizeof(struct hca_reg_port_capabilities),
      NULL, NULL, write_capabilities },
    { HCA_REG_GID, true, sizeof(struct hca_reg_gid), hca_vport_gids, read_gid,
      NULL },
    { HCA_REG_PKEY, true, sizeof(struct hca_reg_pkey), pkeys_of, read_pkey,
      NULL },
    { HCA_REG_TRAFFIC, true, sizeof(struct hca_reg_traffic), NULL, read_traffic,
      NULL },
    { HCA_REG_ETHERNET, true, sizeof(struct hca_reg_ethernet),
      count_if_ethernet, read_ethernet, NULL },
    { HCA_REG_ETHERNET_COUNTERS, true, sizeof(struct hca_reg_ethernet_counters),
      count_if_ethernet, read_ethernet_counters, NULL },
};

/* NULL unless the register, its port and its index all exist. */
static const Register *find_register(HcaCommand *command, Access *access)
{
    const struct hca_register_access *input = command->input;
    HcaFunction *function = &command->host->function;
    HcaAdapter *adapter = function->adapter;
    HcaPort *port = hca_adapter_port(adapter, input->port);

    *access = (Access){
        .command = command,
        .node = adapter->nodes[0],
        .vport = port ? hca_port_vport(port, function->index) : NULL,
        .index = hca_le32(input->index),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(registers); i++) {
        const Register *reg = &registers[i];

        if (reg->id == hca_le16(input->id) &&
            (reg->of_port ? port != NULL : !input->port) &&
            access->index < (reg->entries ? reg->entries(access->vport) : 1)) {
            return reg;
        }
    }
    return NULL;
}

static void read_register(HcaCommand *command)
{
    Access access;
    const Register *reg = find_register(command, &access);

    if (!reg || !reg->read) {
        command->status = HCA_CMD_STAT_BAD_PARAMETER;
    } else if (hca_command_check_output_length(command, reg->size)) {
        reg->read(&access, command->output);
    }
}

static void write_register(HcaCommand *command)
{
    const struct hca_register_access *input = command->input;
    Access access;
    const Register *reg = find_register(command, &access);

    if (!reg || !reg->write) {
        command->status = HCA_CMD_STAT_BAD_PARAMETER;
    } else if (hca_command_input_ends(command, sizeof(*input) + reg->size)) {
        reg->write(&access, input->value);
    }
}

static void process_mad(HcaCommand *command)
{
    static const enum hca_mad_disposition dispositions[] = {
        [HCA_MAD_FOR_SOFTWARE] = HCA_MAD_NOT_MINE,
        [HCA_MAD_HANDLED] = HCA_MAD_CONSUMED,
        [HCA_MAD_ANSWERED] = HCA_MAD_REPLY,
    };
    const struct hca_process_mad *input = command->input;
    struct hca_mad_result *output = command->output;
    HcaPort *port =
        hca_adapter_port(command->host->function.adapter, input->port);

    if (!hca_command_reserved(command,
                              !(input->flags & ~HCA_MAD_IGNORE_MKEY)) ||
        !hca_command_check(command, port, HCA_CMD_STAT_BAD_PARAMETER)) {
        return;
    }
    memcpy(output->mad, input->mad, HCA_MAD_SIZE);
    /* An Ethernet port has only the performance management agent. */
    if (hca_port_is_ethernet(port) && hca_mad_is_smp(output->mad)) {
        output->disposition = HCA_MAD_NOT_MINE;
        return;
    }
    output->disposition = dispositions[hca_port_process_mad(
        port->ib, output->mad, hca_le16(input->slid),
        input->flags & HCA_MAD_IGNORE_MKEY)];
}

const HcaCommandType hca_port_commands[] = {
    {
        .opcode = HCA_CMD_READ_REGISTER,
        .run = read_register,
        .input = sizeof(struct hca_register_access),
        .reserved = { HCA_FIELD(hca_register_access, reserved) },
    },
    {
        .opcode = HCA_CMD_WRITE_REGISTER,
        .run = write_register,
        .privileged = true,
        .input = sizeof(struct hca_register_access),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_register_access, reserved) },
    },
    {
        .opcode = HCA_CMD_PROCESS_MAD,
        .run = process_mad,
        .privileged = true,
        .input = sizeof(struct hca_process_mad),
        .reserved = { HCA_FIELD(hca_process_mad, reserved) },
        .output = sizeof(struct hca_mad_result),
    },
    { 0 },
};
