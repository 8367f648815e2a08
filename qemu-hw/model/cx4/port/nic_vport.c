/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands on an Ethernet port: its state, addresses and GIDs. */
#include "model/cx4/shared/command.h"

#include "wire/roce.h"

#define CONTEXT_SIZE 0x100
#define MODIFIED_CONTEXT 0x100 /* its offset in that command */
#define CHANGES CX4_FIELD(0x60, 32)
#define INLINE_L2 1

/* In the context. A list of addresses follows it. */
enum {
    INLINE_MODE = CX4_FIELD(0x005, 3),
    ROCE_ENABLED = CX4_FIELD(0x01f, 1),
    MTU = CX4_FIELD(0x130, 16),
    SYSTEM_IMAGE_GUID = CX4_FIELD(0x140, 64),
    PORT_GUID = CX4_FIELD(0x180, 64),
    NODE_GUID = CX4_FIELD(0x1c0, 64),
    QKEY_VIOLATIONS = CX4_FIELD(0x340, 16),
    LIST_TYPE = CX4_FIELD(0x785, 3),
    LIST_SIZE = CX4_FIELD(0x794, 12),
    PERMANENT_MAC = 0xf6,
    LIST_ENTRY = 8,
    LISTED_MAC = 2,
    LIST_OF_UNICASTS = 0,
};

enum {
    CHANGE_ROCE = 1 << 1,
    CHANGE_LIST = 1 << 2,
    CHANGE_PROMISCUITY = 1 << 4,
    CHANGE_MTU = 1 << 6,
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
                hca_port_is_enabled(vport->port->ib));
        cx4_put(command->output, CX4_FIELD(0x7c, 4),
                hca_vport_state(vport) == HCA_PORT_ACTIVE);
    }
}

static void query_context(HcaCommand *command)
{
    const HcaVport *vport = hca_cx4_command_vport(command);
    uint8_t *context = hca_cx4_output(command, CX4_HEADER);
    const HcaNodePort *ib;
    HcaMac mac;

    if (!vport) {
        return;
    }
    ib = vport->port->ib;
    mac = hca_eth_vport_permanent_mac(vport);
    cx4_put(context, INLINE_MODE, INLINE_L2);
    cx4_put(context, ROCE_ENABLED, hca_cx4(command->host)->setup.roce_enabled);
    cx4_put(context, MTU, vport->ethernet.mtu + CX4_FRAME_OVERHEAD);
    cx4_put64(context, SYSTEM_IMAGE_GUID, ib->node->system_image_guid);
    cx4_put64(context, PORT_GUID, ib->guids[0]);
    cx4_put64(context, NODE_GUID, vport->function->settings.node_guid);
    cx4_put(context, QKEY_VIOLATIONS, ib->qkey_violations);
    memcpy(context + PERMANENT_MAC, &mac, sizeof(mac));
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

/*
 * The lists and promiscuity are for an e-switch. Without one, flow tables
 * filter, and only the first unicast address matters: it is the function's own.
 */
static void modify_context(HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, MODIFIED_CONTEXT);
    uint32_t changes = cx4_get(command->input, CHANGES);
    uint32_t listed = changes & CHANGE_LIST ? cx4_get(context, LIST_SIZE) : 0;
    HcaVport *vport = hca_cx4_command_vport(command);
    HcaMac first;

    hca_cx4_supported(command,
                      !(changes & ~(CHANGE_ROCE | CHANGE_LIST |
                                    CHANGE_PROMISCUITY | CHANGE_MTU)),
                      "field_select");
    hca_command_check_input_length(command, MODIFIED_CONTEXT + CONTEXT_SIZE +
                                                listed * LIST_ENTRY);
    if (changes & CHANGE_MTU) {
        hca_cx4_set_mtu(command, cx4_get(context, MTU));
    }
    if (!vport || !hca_command_ok(command)) {
        return;
    }
    if (changes & CHANGE_ROCE) {
        hca_cx4(command->host)->setup.roce_enabled =
            cx4_get(context, ROCE_ENABLED);
    }
    if (listed && cx4_get(context, LIST_TYPE) == LIST_OF_UNICASTS) {
        memcpy(&first, context + CONTEXT_SIZE + LISTED_MAC, sizeof(first));
        vport->ethernet.mac =
            hca_mac_is_valid(&first) ? first : vport->ethernet.mac;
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
    entry.vlan = entry.tagged ? (uint16_t)cx4_get(input, VLAN) : 0;
    entry.framing = !version                      ? HCA_FRAMING_ROCE_V1
                    : hca_gid_is_ipv4(&entry.gid) ? HCA_FRAMING_IPV4
                                                  : HCA_FRAMING_IPV6;
    if (slot && hca_is_zero(&entry.gid, sizeof(entry.gid))) {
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
