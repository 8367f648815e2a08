/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hands what arrives at a port to the transports. */
#ifndef HCA_PORT_INGRESS_H
#define HCA_PORT_INGRESS_H

#include "queue/transport.h"

/* Returns whether anything took it. A slice of the scheduler follows. */
bool hca_port_receive_frame(HcaVport *vport, const HcaPlainFrame *frame);
/* Shows a frame to the vport's sniffers. The second accepts a NULL vport. */
void hca_port_sniff(HcaVport *vport, const uint8_t *frame, uint32_t length);
void hca_port_sniff_roce(HcaVport *vport, const HcaFrame *frame);

/* As HcaTransportOps.receive_packet. */
static inline void hca_port_receive_packet(HcaPort *port, HcaVport *vport,
                                           const HcaPacket *packet, bool looped)
{
    port->adapter->packet_transport->receive_packet(port, vport, packet,
                                                    looped);
}

#endif
