/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts finished packets on a port's wire or loopback. */
#include "port/egress.h"

#include "port/eswitch.h"
#include "wire/roce.h"

#include <string.h>

HcaEgress *hca_egress_to(HcaPort *port, uint16_t dlid)
{
    return hca_port_has_lid(port->ib, dlid) ? &port->loopback : &port->wire;
}

static void commit(const HcaEgress *egress, const HcaPacket *packet)
{
    HcaPort *port = egress->port;
    HcaFrame frame;

    if (hca_packet_is_roce(packet)) {
        hca_roce_build(packet, &frame);
        hca_eswitch_commit(egress, &frame, hca_packet_count(packet),
                           hca_packet_wire_bytes(packet));
    } else if (egress == &port->wire) {
        hca_port_transmit(port->ib, packet);
    } else {
        hca_packet_build(packet, &frame);
        hca_link_commit(egress->link, &frame);
    }
}

void hca_egress_commit(const HcaEgress *egress, const HcaPacket *packet,
                       const HcaExits *exits)
{
    HcaPacket edited;

    if (!exits) {
        commit(egress, packet);
        return;
    }
    edited = *packet;
    if (egress == &egress->port->wire) {
        hca_retag(&edited.ethernet, &exits->on_wire);
    } else if (exits->trail.receiver) {
        hca_retag(&edited.ethernet, &exits->on_loopback);
    }
    edited.trail = exits->trail;
    commit(egress, &edited);
}

bool hca_port_send_own(HcaEgress *egress, const HcaPacket *packet,
                       const HcaExits *exits)
{
    HcaPacket copy = *packet;
    uint8_t *room = hca_link_reserve(egress->link, packet->length, true);

    if (room) {
        copy.payload = memcpy(room, packet->payload, packet->length);
        hca_egress_commit(egress, &copy, exits);
        hca_link_flush(egress->link);
    }
    return room != NULL;
}
