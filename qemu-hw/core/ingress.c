/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/ingress.h"

#include "base/bytes.h"
#include "core/acknowledge.h"
#include "core/datagram.h"
#include "core/multicast.h"
#include "core/qp.h"

#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL

static bool has_gid(const HcaPort *port, const HcaGid *gid)
{
    uint64_t prefix = hca_get64(gid->raw);
    uint64_t guid = hca_get64(gid->raw + 8);

    if (!guid ||
        (prefix != port->ib->subnet_prefix && prefix != LINK_LOCAL_PREFIX)) {
        return false;
    }
    for (unsigned i = 0; i < HCA_PORT_GUIDS; i++) {
        if (port->ib->guids[i] == guid) {
            return true;
        }
    }
    return false;
}

/* QP1 is in all of its port's partitions. Full membership is preferred. */
static int find_pkey(const HcaPort *port, uint16_t pkey)
{
    int found = -1;

    for (int i = 0; i < HCA_PORT_PKEYS; i++) {
        if (hca_pkeys_match(port->ib->pkeys[i], pkey)) {
            if (port->ib->pkeys[i] & HCA_PKEY_FULL_MEMBER) {
                return i;
            }
            found = found < 0 ? i : found;
        }
    }
    return found;
}

/* The index of the P_Key that admits the packet, or -1. */
static int check_pkey(HcaPort *port, const HcaQp *qp, const HcaPacket *packet)
{
    int index = qp->attr.path.pkey_index;

    if (qp->params.type == HCA_QPT_GSI) {
        index = find_pkey(port, packet->pkey);
    } else if (qp->params.type != HCA_QPT_SMI &&
               !hca_pkeys_match(port->ib->pkeys[index], packet->pkey)) {
        index = -1;
    }
    if (index < 0) {
        hca_port_bad_pkey(port->ib, packet);
    }
    return index;
}

/* Takes the alternate path when the peer has. False drops the packet. */
static bool follow_migration(HcaPort *port, HcaQp *qp, const HcaPacket *packet)
{
    const HcaAddress *alternate = &qp->attr.alternate.address;

    if (qp->attr.migration != HCA_PATH_ARMED || !packet->migrated) {
        return true;
    }
    if (alternate->port == port->ib->number &&
        alternate->dlid == packet->slid) {
        hca_qp_migrate(qp);
        return true;
    }
    /* Once for each arming, or a peer could flood the event queue. */
    if (!qp->migration_refused) {
        qp->migration_refused = true;
        hca_qp_ops(qp)->event(&qp->object, HCA_ASYNC_QP_MIGRATION_ERROR);
    }
    return false;
}

static bool deliver_connected(HcaQp *qp, const HcaPacket *packet)
{
    bool response = hca_operation_is_response(packet->opcode.operation);

    if (qp->attr.migration == HCA_PATH_REARM && !packet->migrated) {
        qp->attr.migration = HCA_PATH_ARMED;
    }
    if (response) {
        hca_requester_receive(qp, packet);
        return true;
    }
    if (qp->params.type == HCA_QPT_XRC_INITIATOR) {
        return false;
    }
    if (qp->attr.state == HCA_QPS_RTR && !qp->established) {
        qp->established = true;
        hca_qp_ops(qp)->event(&qp->object, HCA_ASYNC_QP_ESTABLISHED);
    }
    hca_responder_receive(qp, packet);
    return true;
}

static bool deliver(HcaPort *port, HcaQp *qp, const HcaPacket *packet)
{
    int pkey_index;

    if (!qp || !hca_qp_is_receiving(qp) || qp->cq_failed ||
        packet->opcode.transport != hca_qp_transport(qp) ||
        (packet->vl == HCA_MANAGEMENT_VL) != (qp->params.type == HCA_QPT_SMI) ||
        !follow_migration(port, qp, packet) || hca_qp_port(qp) != port) {
        return false;
    }
    pkey_index = check_pkey(port, qp, packet);
    if (pkey_index < 0) {
        return false;
    }
    return hca_qp_is_datagram(qp)
               ? hca_datagram_receive(qp, packet, (uint16_t)pkey_index)
               : deliver_connected(qp, packet);
}

static bool deliver_multicast(HcaPort *port, const HcaPacket *packet,
                              bool looped)
{
    bool taken = false;

    if (!packet->has_grh || packet->dest_qpn != HCA_MULTICAST_QPN) {
        return false;
    }
    for (const GSList *member =
             hca_multicast_members(port->adapter, &packet->dgid);
         member; member = member->next) {
        HcaQp *qp = member->data;

        if (!(looped && qp->params.block_loopback &&
              packet->source_qpn == qp->qpn)) {
            taken |= deliver(port, qp, packet);
        }
    }
    return taken;
}

static bool deliver_unicast(HcaPort *port, const HcaPacket *packet)
{
    uint32_t qpn = packet->dest_qpn;

    return (!packet->has_grh || has_gid(port, &packet->dgid)) &&
           deliver(port,
                   qpn < G_N_ELEMENTS(port->special)
                       ? port->special[qpn]
                       : hca_table_find(&port->adapter->qps, qpn),
                   packet);
}

void hca_ingress(HcaPort *port, const HcaPacket *packet, bool looped)
{
    if (hca_lid_is_multicast(packet->dlid)
            ? deliver_multicast(port, packet, looped)
            : deliver_unicast(port, packet)) {
        return;
    }
    port->adapter->statistics.dropped += hca_packet_count(packet);
    if (packet->vl == HCA_MANAGEMENT_VL) {
        port->ib->counters[HCA_COUNT_VL15_DROPPED]++;
    }
}
