/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two ways out of a port: its wire, and its loopback. */
#ifndef HCA_PORT_EGRESS_H
#define HCA_PORT_EGRESS_H

#include "function/device.h"

HcaEgress *hca_egress_to(HcaPort *port, uint16_t dlid);
/* Its payload is already in the room that hca_link_reserve() gave. */
void hca_egress_commit(HcaPort *port, const HcaEgress *egress,
                       const HcaPacket *packet);
/* A packet of the device's own. False if it is lost for lack of room. */
bool hca_port_send_own(HcaPort *port, HcaEgress *egress,
                       const HcaPacket *packet);

#endif
