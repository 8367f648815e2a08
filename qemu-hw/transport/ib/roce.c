/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Addresses and checks RoCE packets, and answers ECN marks with CNPs. */
#include "transport/ib/roce.h"

#include "port/egress.h"
#include "port/eswitch.h"
#include "transport/ib/qp.h"
#include "wire/roce.h"

#define FIRST_SOURCE_PORT 0xc000
/* DCQCN's usual interval between the CNPs of one flow. */
#define CNP_INTERVAL (50 * HCA_US)
/* DSCP 48, which cards use for CNPs by default. */
#define CNP_TRAFFIC_CLASS (48 << 2)
#define CNP_HOP_LIMIT 64

static const HcaGidEntry *source_of(const HcaVport *vport,
                                    const HcaAddress *address)
{
    return &vport->ethernet.gids[address->sgid_index % HCA_ROCE_GIDS];
}

static HcaEgress *egress_between(HcaPort *port, const HcaMac *from,
                                 const HcaMac *to)
{
    return hca_macs_equal(from, to) || hca_eswitch_find_vport(port, to)
               ? &port->loopback
               : &port->wire;
}

HcaEgress *hca_roce_egress(const HcaVport *vport, const HcaAddress *address)
{
    return hca_gid_is_multicast(&address->dgid)
               ? &vport->port->wire
               : egress_between(vport->port, &source_of(vport, address)->mac,
                                &address->dmac);
}

void hca_roce_address(HcaQp *qp, const HcaAddress *address, HcaOutgoing *out)
{
    const HcaVport *vport = hca_qp_vport(qp);
    const HcaGidEntry *source = source_of(vport, address);
    unsigned priority = address->sl & HCA_HIGHEST_PRIORITY;
    HcaPacket *packet = &out->packet;

    packet->framing = source->framing ? source->framing : HCA_FRAMING_ROCE_V1;
    packet->dlid = packet->slid = 0;
    packet->has_grh = true;
    packet->sgid = source->gid;
    packet->dgid = address->dgid;
    packet->traffic_class = address->traffic_class;
    packet->hop_limit = address->hop_limit;
    packet->flow_label = address->flow_label;
    packet->ethernet = (HcaEthernet){
        .destination = hca_gid_is_multicast(&address->dgid)
                           ? hca_multicast_mac(&address->dgid)
                           : address->dmac,
        .source = source->mac,
        .tagged = source->tagged,
        .tag = (uint16_t)(priority << HCA_VLAN_PRIORITY_SHIFT | source->vlan),
    };
    out->egress = hca_roce_egress(vport, address);
    out->forbidden =
        source->framing && !hca_eswitch_egress_acl(vport, &packet->ethernet);
}

/* As Linux chooses it, so that both ends of a connection use the same. */
static uint16_t source_port(uint32_t flow_label, uint32_t qpn, uint32_t peer)
{
    if (!flow_label) {
        uint64_t product = (uint64_t)qpn * peer;

        product ^= product >> 20;
        flow_label = (uint32_t)(product ^ product >> 40) & 0xfffff;
    }
    return (uint16_t)((flow_label & 0x3fff) ^ flow_label >> 14) |
           FIRST_SOURCE_PORT;
}

static bool can_be_sent(const HcaVport *vport, const HcaOutgoing *out)
{
    const HcaPacket *packet = &out->packet;
    const HcaPort *port = vport->port;

    return source_of(vport, out->address)->framing &&
           (packet->framing == HCA_FRAMING_ROCE_V1 ||
            hca_gid_is_ipv4(&packet->sgid) == hca_gid_is_ipv4(&packet->dgid)) &&
           hca_roce_longest(packet) <= vport->ethernet.mtu &&
           (out->egress != &port->wire || out->echo ||
            port->ib->state == HCA_PORT_ACTIVE);
}

bool hca_roce_finish(HcaQp *qp, HcaOutgoing *out)
{
    HcaVport *vport = hca_qp_vport(qp);
    HcaPacket *packet = &out->packet;

    if (!can_be_sent(vport, out)) {
        vport->ethernet.counters[HCA_ETH_SEND_DISCARDS] +=
            hca_packet_count(packet);
        return false;
    }
    packet->udp_source_port =
        out->address->udp_source_port
            ? out->address->udp_source_port
            : source_port(packet->flow_label, qp->qpn, packet->dest_qpn);
    return true;
}

/* Whether the packet is on the entry's VLAN, in its kind of frame. */
static bool shares_network(const HcaVport *vport, const HcaGidEntry *entry,
                           const HcaPacket *packet)
{
    HcaEthernet header = packet->ethernet;

    return entry->framing == packet->framing &&
           hca_eswitch_ingress_acl(vport, &header) &&
           hca_ethernet_vlan(&header) == entry->vlan;
}

static bool is_for_entry(const HcaVport *vport, const HcaGidEntry *entry,
                         const HcaPacket *packet)
{
    return hca_gids_equal(&packet->dgid, &entry->gid) &&
           hca_macs_equal(&packet->ethernet.destination, &entry->mac) &&
           shares_network(vport, entry, packet);
}

static bool any_entry(const HcaVport *vport, const HcaPacket *packet,
                      bool (*matches)(const HcaVport *, const HcaGidEntry *,
                                      const HcaPacket *))
{
    for (unsigned i = 0; i < HCA_ROCE_GIDS; i++) {
        if (matches(vport, &vport->ethernet.gids[i], packet)) {
            return true;
        }
    }
    return false;
}

/* Returns the condition, and counts the packet if that is false. */
static bool require(HcaVport *vport, const HcaPacket *packet, bool condition,
                    HcaEthCounter otherwise)
{
    if (!condition) {
        vport->ethernet.counters[otherwise] += hca_packet_count(packet);
    }
    return condition;
}

static bool fits(HcaVport *vport, const HcaPacket *packet)
{
    return require(vport, packet,
                   hca_roce_longest(packet) <= vport->ethernet.mtu,
                   HCA_ETH_TOO_LONG);
}

bool hca_roce_accepts_multicast(HcaVport *vport, const HcaPacket *packet)
{
    return any_entry(vport, packet, shares_network) && fits(vport, packet);
}

bool hca_roce_is_from(HcaVport *vport, const HcaAddress *peer,
                      const HcaPacket *packet)
{
    return require(vport, packet,
                   hca_gids_equal(&packet->sgid, &peer->dgid) &&
                       is_for_entry(vport, source_of(vport, peer), packet),
                   HCA_ETH_WRONG_ADDRESS);
}

static HcaQp *find_qp(const HcaVport *vport, uint32_t qpn)
{
    HcaQp *qp = qpn > 1 ? hca_table_find(&vport->port->adapter->qps, qpn)
                        : vport->special[qpn];

    return qp && qp->object.function == vport->function ? qp : NULL;
}

static bool is_well_addressed(const HcaVport *vport, const HcaPacket *packet)
{
    HcaMac group;

    if (!hca_packet_is_multicast(packet)) {
        return any_entry(vport, packet, is_for_entry);
    }
    group = hca_multicast_mac(&packet->dgid);
    return hca_gid_is_multicast(&packet->dgid) &&
           hca_macs_equal(&packet->ethernet.destination, &group);
}

bool hca_roce_admit(HcaPort *port, const HcaPacket *packet)
{
    HcaVport *vport =
        hca_eswitch_target_vport(port, &packet->ethernet.destination);
    bool multicast = hca_packet_is_multicast(packet);
    HcaQp *qp;

    if (!vport || !require(vport, packet, is_well_addressed(vport, packet),
                           HCA_ETH_WRONG_ADDRESS)) {
        return false;
    }
    qp = multicast ? NULL : find_qp(vport, packet->dest_qpn);
    if (!multicast && (!fits(vport, packet) ||
                       !require(vport, packet, qp, HCA_ETH_UNKNOWN_QP))) {
        return false;
    }
    if (packet->opcode.transport != HCA_TRANSPORT_CNP) {
        return true;
    }
    if (qp && hca_has_feature(port->adapter, HCA_FEATURE_CNP)) {
        hca_qp_count(qp, HCA_STAT_CNPS_RECEIVED);
    }
    return false;
}

static void send_cnp(HcaQp *qp, const HcaPacket *marked)
{
    static const uint8_t reserved[HCA_CNP_PAYLOAD];
    HcaVport *vport = hca_qp_vport(qp);
    HcaPacket cnp = {
        .framing = marked->framing,
        .ethernet = marked->ethernet,
        .udp_source_port = marked->udp_source_port,
        .has_grh = true,
        .traffic_class = CNP_TRAFFIC_CLASS,
        .hop_limit = CNP_HOP_LIMIT,
        .sgid = marked->dgid,
        .dgid = marked->sgid,
        .opcode.transport = HCA_TRANSPORT_CNP,
        .pkey = marked->pkey,
        .dest_qpn =
            hca_qp_is_datagram(qp) ? marked->source_qpn : qp->attr.dest_qpn,
        .payload = reserved,
        .length = sizeof(reserved),
    };
    HcaEthernet *header = &cnp.ethernet;

    header->destination = marked->ethernet.source;
    header->source = marked->ethernet.destination;
    if (hca_port_send_own(
            vport->port,
            egress_between(vport->port, &header->source, &header->destination),
            &cnp)) {
        hca_qp_count(qp, HCA_STAT_CNPS_SENT);
    }
}

void hca_roce_accepted(HcaQp *qp, const HcaPacket *packet)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    int64_t now;

    if (packet->framing == HCA_FRAMING_ROCE_V1 ||
        (packet->traffic_class & HCA_ECN_MASK) != HCA_ECN_MARKED) {
        return;
    }
    hca_qp_vport(qp)->statistics[qp->statistic_set][HCA_STAT_ECN_MARKED] +=
        hca_packet_count(packet);
    now = hca_now(adapter->machine);
    if (hca_has_feature(adapter, HCA_FEATURE_CNP) &&
        !hca_packet_is_multicast(packet) && now >= hca_ib_qp(qp)->next_cnp) {
        hca_ib_qp(qp)->next_cnp = now + CNP_INTERVAL;
        send_cnp(qp, packet);
    }
}

void hca_roce_describe(const HcaVport *vport, const HcaPacket *packet,
                       HcaCompletion *completion)
{
    HcaEthernet header = packet->ethernet;

    hca_eswitch_ingress_acl(vport, &header);
    completion->framing = packet->framing;
    completion->smac = header.source;
    completion->has_vlan = header.tagged;
    completion->vlan = hca_ethernet_vlan(&header);
    completion->sl = (uint8_t)(header.tag >> HCA_VLAN_PRIORITY_SHIFT);
}
