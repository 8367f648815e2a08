/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two ways out of a port: its wire, and its loopback. */
#ifndef HCA_PORT_EGRESS_H
#define HCA_PORT_EGRESS_H

#include "port/fdb.h"

HcaEgress *hca_egress_to(HcaPort *port, uint16_t dlid);
/* Its payload is already in the room that hca_link_reserve() gave. */
/* `exits` is NULL, unless flow tables have routed the packet. */
void hca_egress_commit(const HcaEgress *egress, const HcaPacket *packet,
                       const HcaExits *exits);
/* A packet of the device's own. False if it is lost for lack of room. */
bool hca_port_send_own(HcaEgress *egress, const HcaPacket *packet,
                       const HcaExits *exits);

#endif
