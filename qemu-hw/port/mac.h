/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where an Ethernet port meets its wire: priorities, pause frames, and the
 * counters of the physical port.
 */
#ifndef HCA_PORT_MAC_H
#define HCA_PORT_MAC_H

#include "function/function.h"

void hca_mac_reset(HcaPort *port);

/* `traffic_class` may be HCA_NOT_IP. */
unsigned hca_mac_priority(const HcaPort *port, const HcaEthernet *header,
                          int traffic_class);
/* Commits a frame that stands for so many packets and bytes. */
void hca_mac_transmit(HcaPort *port, HcaFrame *frame, uint32_t packets,
                      uint32_t bytes);
void hca_mac_count_arrival(HcaPort *port, const HcaFrame *frame,
                           const HcaEthernet *header, uint32_t packets,
                           uint32_t bytes);
void hca_mac_tap(const HcaPort *port, const HcaFrame *frame);

/* Obeys it, if the port is set to. */
void hca_mac_receive_pause(HcaPort *port, const HcaPause *pause);
/* Unless the port is set not to. */
void hca_mac_send_pause(HcaPort *port, const HcaPause *pause);
/* Until now, in nanoseconds. */
uint64_t hca_mac_paused_time(const HcaPort *port, unsigned priority);

/* If so, its sender is to wait for `port->paused`. */
static inline bool hca_mac_is_paused(const HcaPort *port,
                                     const HcaEthernet *header,
                                     int traffic_class)
{
    return port->ethernet.paused &&
           port->ethernet.paused >>
                   hca_mac_priority(port, header, traffic_class) &
               1;
}

#endif
