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

void hca_egress_commit(HcaPort *port, const HcaEgress *egress,
                       const HcaPacket *packet)
{
    HcaFrame frame;

    if (hca_packet_is_roce(packet)) {
        hca_roce_build(packet, &frame);
        hca_eswitch_commit(port, egress, &frame, hca_packet_count(packet),
                           hca_packet_wire_bytes(packet));
    } else if (egress == &port->wire) {
        hca_port_transmit(port->ib, packet);
    } else {
        hca_packet_build(packet, &frame);
        hca_link_commit(egress->link, &frame);
    }
}

bool hca_port_send_own(HcaPort *port, HcaEgress *egress,
                       const HcaPacket *packet)
{
    HcaPacket copy = *packet;
    uint8_t *room = hca_link_reserve(egress->link, packet->length, true);

    if (room) {
        copy.payload = memcpy(room, packet->payload, packet->length);
        hca_egress_commit(port, egress, &copy);
        hca_link_flush(egress->link);
    }
    return room != NULL;
}
