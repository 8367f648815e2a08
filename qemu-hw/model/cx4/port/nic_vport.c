/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands on an Ethernet port: its state, addresses and GIDs. */
#include "model/cx4/shared/command.h"

#include "model/cx4/eswitch/mac_list.h"
#include "sriov/vf.h"
#include "transport/ib/roce.h"
#include "wire/roce.h"

#define CONTEXT_SIZE 0x100
#define MODIFIED_CONTEXT 0x100 /* its offset in that command */
#define CHANGES CX4_FIELD(0x60, 32)
#define QUERIED_LIST CX4_FIELD(0x65, 3)
#define INLINE_L2 1

/* In the context. A list of addresses follows it. */
enum {
    INLINE_MODE = CX4_FIELD(0x005, 3),
    ROCE_ENABLED = CX4_FIELD(0x01f, 1),
    AWAITED_CHANGES = CX4_FIELD(0x03b, 5),
    MTU = CX4_FIELD(0x130, 16),
    SYSTEM_IMAGE_GUID = CX4_FIELD(0x140, 64),
    PORT_GUID = CX4_FIELD(0x180, 64),
    NODE_GUID = CX4_FIELD(0x1c0, 64),
    QKEY_VIOLATIONS = CX4_FIELD(0x340, 16),
    PROMISCUITY = CX4_FIELD(0x780, 3),
    LIST_TYPE = CX4_FIELD(0x785, 3),
    LIST_SIZE = CX4_FIELD(0x794, 12),
    PERMANENT_MAC = 0xf6,
};

enum {
    CHANGE_ROCE = 1 << 1,
    CHANGE_LIST = 1 << 2,
    CHANGE_PERMANENT_MAC = 1 << 3,
    CHANGE_PROMISCUITY = 1 << 4,
    CHANGE_EVENTS = 1 << 5,
    CHANGE_MTU = 1 << 6,
    CHANGE_NODE_GUID = 1 << 9,
    /* Those that a function makes for itself, and those of a PF for a VF */
    OWN_CHANGES = CHANGE_ROCE | CHANGE_LIST | CHANGE_PROMISCUITY | CHANGE_MTU,
    VF_SETTINGS = CHANGE_PERMANENT_MAC | CHANGE_NODE_GUID,
};

/* In the commands on RoCE addresses. */
enum {
    GID_INDEX = CX4_FIELD(0x040, 16),
    GID = 0x10,
    HAS_VLAN = CX4_FIELD(0x103, 1),
    VLAN = CX4_FIELD(0x104, 12),
    GID_MAC = 0x22,
    IS_IPV6 = CX4_FIELD(0x154, 4),
    ROCE_VERSION = CX4_FIELD(0x158, 8),
    ADDRESS_END = 0x30,
};

static void query_state(HcaCommand *command)
{
    const HcaVport *vport = hca_cx4_command_vport(command);

    if (vport) {
        cx4_put(command->output, CX4_FIELD(0x78, 4),
                hca_is_vf(vport->function)
                    ? hca_cx4_link_policies[vport->settings.link]
                    : hca_port_is_enabled(vport->port->ib));
        cx4_put(command->output, CX4_FIELD(0x7c, 4),
                hca_vport_state(vport) == HCA_PORT_ACTIVE);
    }
}

static void query_context(HcaCommand *command)
{
    HcaVport *vport = hca_cx4_command_vport(command);
    uint8_t *context = hca_cx4_output(command, CX4_HEADER);
    unsigned list = cx4_get(command->input, QUERIED_LIST);
    const HcaCx4Setup *setup;
    const HcaNodePort *ib;
    HcaMac mac;

    if (!vport) {
        return;
    }
    ib = vport->port->ib;
    setup = hca_cx4_setup(vport->function);
    mac = hca_eth_vport_permanent_mac(vport);
    cx4_put(context, INLINE_MODE, INLINE_L2);
    cx4_put(context, ROCE_ENABLED, setup->roce_enabled);
    cx4_put(context, PROMISCUITY, setup->promiscuity);
    cx4_put(context, MTU, vport->ethernet.mtu + CX4_FRAME_OVERHEAD);
    cx4_put64(context, SYSTEM_IMAGE_GUID, ib->node->system_image_guid);
    cx4_put64(context, PORT_GUID, hca_vport_guid(vport, 0));
    cx4_put64(context, NODE_GUID, vport->function->settings.node_guid);
    cx4_put(context, QKEY_VIOLATIONS, ib->qkey_violations);
    memcpy(context + PERMANENT_MAC, &mac, sizeof(mac));
    if (list < CX4_LIST_TYPES) {
        cx4_put(context, LIST_SIZE,
                hca_cx4_get_mac_list(
                    vport, (HcaCx4ListType)list, context + CONTEXT_SIZE,
                    (command->output_length - CX4_HEADER - CONTEXT_SIZE) /
                        CX4_LIST_ENTRY));
    }
}

void hca_cx4_set_mtu(HcaCommand *command, uint32_t mtu)
{
    mtu -= CX4_FRAME_OVERHEAD;
    if (hca_cx4_in_range(command,
                         mtu >= HCA_MIN_LINK_MTU && mtu <= HCA_MAX_LINK_MTU,
                         "mtu")) {
        hca_cx4_vport(command->host)->ethernet.mtu = (uint16_t)mtu;
    }
}

/* Linux gives each new VF zeroes, which stand for its defaults. */
static void configure_vf(HcaCommand *command, HcaVport *vport, uint32_t changes,
                         const uint8_t *context)
{
    HcaFunctionSettings of_function = vport->function->settings;
    HcaVportSettings of_vport = vport->settings;

    if (changes & CHANGE_PERMANENT_MAC) {
        memcpy(&of_vport.mac, context + PERMANENT_MAC, sizeof(HcaMac));
    }
    if (changes & CHANGE_NODE_GUID) {
        of_function.node_guid = cx4_get64(context, NODE_GUID);
    }
    if (!hca_vf_guid_is_valid(vport->port->adapter, of_function.node_guid)) {
        of_function.node_guid = hca_default_guid(vport->function);
    }
    if (hca_command_result(command,
                           hca_vf_configure(vport, &of_function, &of_vport))) {
        hca_cx4_all_vports_changed(vport->port);
    }
}

/* A list of VLANs is of no use: the function's own flow tables filter them. */
static void configure_self(HcaCommand *command, HcaVport *vport,
                           uint32_t changes, const uint8_t *context)
{
    HcaCx4Setup *setup = hca_cx4_setup(vport->function);
    unsigned list = cx4_get(context, LIST_TYPE);
    bool lists_macs = changes & CHANGE_LIST && list < CX4_LIST_TYPES;
    uint32_t listed = changes & CHANGE_LIST ? cx4_get(context, LIST_SIZE) : 0;

    hca_command_check_input_length(command, MODIFIED_CONTEXT + CONTEXT_SIZE +
                                                listed * CX4_LIST_ENTRY);
    if (hca_cx4_in_range(command,
                         !lists_macs || listed <= 1U << hca_cx4_log_max_macs(
                                                      vport->function),
                         "allowed_list_size") &&
        changes & CHANGE_MTU) {
        hca_cx4_set_mtu(command, cx4_get(context, MTU));
    }
    if (!hca_command_ok(command)) {
        return;
    }
    if (changes & CHANGE_ROCE) {
        setup->roce_enabled = cx4_get(context, ROCE_ENABLED);
    }
    if (changes & CHANGE_PROMISCUITY) {
        setup->promiscuity = (uint8_t)cx4_get(context, PROMISCUITY);
        hca_cx4_vport_changed(vport);
    }
    if (lists_macs) {
        hca_cx4_set_mac_list(vport, (HcaCx4ListType)list,
                             context + CONTEXT_SIZE, listed);
    }
}

static void modify_context(HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, MODIFIED_CONTEXT);
    uint32_t changes = cx4_get(command->input, CHANGES);
    HcaVport *vport = hca_cx4_command_vport(command);
    bool own = vport == hca_cx4_vport(command->host);
    uint32_t allowed =
        (own ? OWN_CHANGES : VF_SETTINGS) |
        (hca_is_vf(&command->host->function) ? 0 : CHANGE_EVENTS);

    if (!vport ||
        !hca_cx4_supported(command, !(changes & ~allowed), "field_select")) {
        return;
    }
    if (own) {
        configure_self(command, vport, changes, context);
    } else if (changes & VF_SETTINGS) {
        configure_vf(command, vport, changes, context);
    }
    if (changes & CHANGE_EVENTS && hca_command_ok(command)) {
        hca_cx4_await_vport_change(vport, cx4_get(context, AWAITED_CHANGES));
    }
}

static HcaGidEntry *find_entry(HcaCommand *command)
{
    uint32_t index = cx4_get(command->input, GID_INDEX);

    return hca_cx4_in_range(command, index < HCA_ROCE_GIDS,
                            "roce_address_index")
               ? &hca_cx4_vport(command->host)->ethernet.gids[index]
               : NULL;
}

static void set_roce_address(HcaCommand *command)
{
    const uint8_t *input = command->input;
    unsigned version = cx4_get(input, ROCE_VERSION);
    HcaGidEntry *slot = find_entry(command);
    HcaGidEntry entry = { .tagged = cx4_get(input, HAS_VLAN) };

    memcpy(&entry.gid, input + GID, sizeof(entry.gid));
    memcpy(&entry.mac, input + GID_MAC, sizeof(entry.mac));
    /* Linux gives none for the GID that it makes in switchdev mode. */
    if (hca_mac_is_zero(&entry.mac)) {
        entry.mac = hca_cx4_vport(command->host)->ethernet.mac;
    }
    entry.vlan = entry.tagged ? (uint16_t)cx4_get(input, VLAN) : 0;
    entry.framing = !version                      ? HCA_FRAMING_ROCE_V1
                    : hca_gid_is_ipv4(&entry.gid) ? HCA_FRAMING_IPV4
                                                  : HCA_FRAMING_IPV6;
    if (slot && hca_is_zero(&entry.gid, sizeof(entry.gid))) {
        /* As on cards. Linux moves a bond's GIDs at each failover. */
        hca_roce_keep_source(hca_cx4_vport(command->host),
                             cx4_get(input, GID_INDEX));
        *slot = (HcaGidEntry){ 0 };
    } else if (slot && hca_cx4_in_range(command,
                                        (version == 0 || version == 2) &&
                                            hca_gid_entry_is_valid(&entry),
                                        "roce_address")) {
        *slot = entry;
    }
    hca_eth_vport_gids_changed(&hca_cx4_vport(command->host)->ethernet);
}

static void query_roce_address(HcaCommand *command)
{
    const HcaGidEntry *entry = find_entry(command);
    uint8_t *output = command->output;

    if (entry) {
        memcpy(output + GID, &entry->gid, sizeof(entry->gid));
        memcpy(output + GID_MAC, &entry->mac, sizeof(entry->mac));
        cx4_put(output, HAS_VLAN, entry->tagged);
        cx4_put(output, VLAN, entry->vlan);
        cx4_put(output, IS_IPV6, entry->framing == HCA_FRAMING_IPV6);
        cx4_put(output, ROCE_VERSION,
                entry->framing >= HCA_FRAMING_IPV4 ? 2 : 0);
    }
}

const HcaCx4Command hca_cx4_nic_commands[] = {
    { CX4_USER_RUNS(QUERY_VPORT_STATE, query_state), .output = CX4_HEADER },
    { CX4_USER_ETHERNET_RUNS(QUERY_NIC_VPORT_CONTEXT, query_context),
      .output = CX4_HEADER + CONTEXT_SIZE },
    { CX4_ETHERNET_RUNS(MODIFY_NIC_VPORT_CONTEXT, modify_context),
      .input = MODIFIED_CONTEXT + CONTEXT_SIZE },
    { CX4_ETHERNET_RUNS(SET_ROCE_ADDRESS, set_roce_address),
      .input = ADDRESS_END },
    { CX4_USER_ETHERNET_RUNS(QUERY_ROCE_ADDRESS, query_roce_address),
      .output = ADDRESS_END },
    { 0 },
};
