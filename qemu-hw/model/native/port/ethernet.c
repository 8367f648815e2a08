/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers and commands of an Ethernet port: MAC, MTU and GIDs. */
#include "model/native/port/ethernet.h"

#include "model/common/host.h"
#include "model/native/shared/command.h"
#include "wire/roce.h"

HCA_SAME(HCA_ETHERNET_MIN_MTU, HCA_MIN_LINK_MTU);
HCA_SAME(HCA_ETHERNET_MAX_MTU, HCA_MAX_LINK_MTU);
HCA_SAME(HCA_ETHERNET_GIDS, HCA_ROCE_GIDS);
HCA_SAME(HCA_MAX_VLAN, HCA_HIGHEST_VLAN);
HCA_SAME(HCA_PROTOCOL_ROCE, HCA_PORT_ROCE);
HCA_SAME(HCA_PROTOCOL_IWARP, HCA_PORT_IWARP);
HCA_SAME(HCA_NETWORK_ROCE_V1, HCA_FRAMING_ROCE_V1);
HCA_SAME(HCA_NETWORK_IPV4, HCA_FRAMING_IPV4);
HCA_SAME(HCA_NETWORK_IPV6, HCA_FRAMING_IPV6);

#define ALL_SETTINGS (HCA_ETHERNET_SET_MAC | HCA_ETHERNET_SET_MTU)

static bool has_assigned_mac(const HcaVport *vport)
{
    return !hca_mac_is_zero(&vport->settings.mac);
}

void hca_encode_ethernet(const HcaVport *vport, struct hca_reg_ethernet *reg)
{
    HcaMac permanent = hca_eth_vport_permanent_mac(vport);

    *reg = (struct hca_reg_ethernet){
        .mtu = hca_le16(vport->ethernet.mtu),
        .protocol = vport->port->type,
        .flags = has_assigned_mac(vport) ? HCA_ETHERNET_MAC_ASSIGNED : 0,
        .speed = hca_le32(hca_port_rate(vport->port->ib)),
    };
    memcpy(reg->permanent_mac, &permanent, sizeof(HcaMac));
    memcpy(reg->mac, &vport->ethernet.mac, sizeof(HcaMac));
}

void hca_encode_ethernet_counters(const HcaVport *vport,
                                  struct hca_reg_ethernet_counters *reg)
{
    const uint64_t *own = vport->ethernet.counters;
    const uint64_t *port = vport->port->ib->counters;

    *reg = (struct hca_reg_ethernet_counters){
        .port_too_short = hca_le64(own[HCA_ETH_TOO_SHORT]),
        .too_long = hca_le64(own[HCA_ETH_TOO_LONG]),
        .malformed = hca_le64(own[HCA_ETH_MALFORMED]),
        .bad_icrc = hca_le64(own[HCA_ETH_BAD_ICRC]),
        .wrong_address = hca_le64(own[HCA_ETH_WRONG_ADDRESS]),
        .unknown_qp = hca_le64(own[HCA_ETH_UNKNOWN_QP]),
        .unclaimed = hca_le64(own[HCA_ETH_UNCLAIMED]),
        .send_discards = hca_le64(own[HCA_ETH_SEND_DISCARDS]),
        .ecn_marked = hca_le64(hca_vport_total(vport, HCA_STAT_ECN_MARKED)),
        .cnps_sent = hca_le64(hca_vport_total(vport, HCA_STAT_CNPS_SENT)),
        .cnps_received =
            hca_le64(hca_vport_total(vport, HCA_STAT_CNPS_RECEIVED)),
    };
    if (!hca_is_vf(vport->function)) {
        reg->port_sent_frames = hca_le64(port[HCA_COUNT_UNICAST_XMIT] +
                                         port[HCA_COUNT_MULTICAST_XMIT]);
        reg->port_sent_bytes = hca_le64(port[HCA_COUNT_XMIT_BYTES]);
        reg->port_received_frames = hca_le64(port[HCA_COUNT_UNICAST_RCV] +
                                             port[HCA_COUNT_MULTICAST_RCV]);
        reg->port_received_bytes = hca_le64(port[HCA_COUNT_RCV_BYTES]);
    }
}

/* NULL once the command has failed. */
static HcaVport *find_vport(HcaCommand *command, uint8_t number)
{
    HcaFunction *function = &command->host->function;
    HcaPort *port = hca_adapter_port(function->adapter, number);

    return hca_command_check(command, port, HCA_CMD_STAT_BAD_PARAMETER) &&
                   hca_command_check(command, hca_port_is_ethernet(port),
                                     HCA_CMD_STAT_UNSUPPORTED)
               ? &function->vports[number - 1]
               : NULL;
}

static bool may_take_mac(HcaCommand *command, const HcaVport *vport,
                         const HcaMac *mac)
{
    return hca_command_check(command, hca_mac_is_valid(mac),
                             HCA_CMD_STAT_BAD_PARAMETER) &&
           hca_command_check(command,
                             !has_assigned_mac(vport) ||
                                 hca_macs_equal(mac, &vport->settings.mac),
                             HCA_CMD_STAT_NOT_PERMITTED) &&
           hca_command_check(command, !hca_eth_vport_mac_is_taken(vport, mac),
                             HCA_CMD_STAT_BUSY);
}

static void set_ethernet(HcaCommand *command)
{
    const struct hca_set_ethernet *input = command->input;
    bool sets_mac = input->mask & HCA_ETHERNET_SET_MAC;
    HcaVport *vport;
    uint16_t mtu;
    HcaMac mac;

    hca_command_reserved(command, !(input->mask & ~ALL_SETTINGS));
    vport = find_vport(command, input->port);
    if (!vport) {
        return;
    }
    mtu = input->mask & HCA_ETHERNET_SET_MTU ? hca_le16(input->mtu)
                                             : vport->ethernet.mtu;
    memcpy(&mac, sets_mac ? input->mac : vport->ethernet.mac.raw, sizeof(mac));
    if (hca_command_check(command,
                          mtu >= HCA_MIN_LINK_MTU && mtu <= HCA_MAX_LINK_MTU,
                          HCA_CMD_STAT_BAD_PARAMETER) &&
        (!sets_mac || may_take_mac(command, vport, &mac))) {
        vport->ethernet.mtu = mtu;
        vport->ethernet.mac = mac;
    }
}

static bool decode_gid(HcaCommand *command, const struct hca_set_gid *input,
                       HcaGidEntry *entry)
{
    if (input->type == HCA_GID_NONE) {
        return true;
    }
    memcpy(&entry->gid, input->gid, sizeof(entry->gid));
    memcpy(&entry->mac, input->mac, sizeof(entry->mac));
    entry->tagged = input->flags & HCA_GID_VLAN;
    entry->vlan = entry->tagged ? hca_le16(input->vlan) : 0;
    if (input->type == HCA_GID_ROCE_V1) {
        entry->framing = HCA_FRAMING_ROCE_V1;
        hca_command_feature(command, HCA_FEATURE_ROCE_V1);
    } else if (input->type == HCA_GID_ROCE_V2) {
        entry->framing =
            hca_gid_is_ipv4(&entry->gid) ? HCA_FRAMING_IPV4 : HCA_FRAMING_IPV6;
    }
    return hca_command_check(command, hca_gid_entry_is_valid(entry),
                             HCA_CMD_STAT_BAD_PARAMETER);
}

static void set_gid(HcaCommand *command)
{
    const struct hca_set_gid *input = command->input;
    HcaGidEntry entry = { 0 };
    HcaVport *vport;

    hca_command_reserved(command, !(input->flags & ~HCA_GID_VLAN));
    vport = find_vport(command, input->port);
    if (vport &&
        hca_command_check(command, vport->port->type == HCA_PORT_ROCE,
                          HCA_CMD_STAT_UNSUPPORTED) &&
        hca_command_check(command, input->index < HCA_ROCE_GIDS,
                          HCA_CMD_STAT_BAD_PARAMETER) &&
        decode_gid(command, input, &entry)) {
        vport->ethernet.gids[input->index] = entry;
        hca_eth_vport_gids_changed(&vport->ethernet);
    }
}

const HcaCommandType hca_ethernet_commands[] = {
    {
        .opcode = HCA_CMD_SET_ETHERNET,
        .run = set_ethernet,
        .input = sizeof(struct hca_set_ethernet),
        .reserved = { HCA_FIELD(hca_set_ethernet, reserved) },
    },
    {
        .opcode = HCA_CMD_SET_GID,
        .run = set_gid,
        .input = sizeof(struct hca_set_gid),
        .reserved = { HCA_FIELD(hca_set_gid, reserved) },
    },
    { 0 },
};
