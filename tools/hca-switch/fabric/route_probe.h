/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Learns a busy InfiniBand route by following one of its packets through the
 * switches, and then gives it a shortcut.
 */
#ifndef HCA_FABRIC_ROUTE_PROBE_H
#define HCA_FABRIC_ROUTE_PROBE_H

#include "fabric/shortcuts.h"
#include "mad/node.h"

typedef struct HcaRouteProbe HcaRouteProbe;

HcaRouteProbe *hca_route_probe_new(HcaShortcuts *shortcuts);
void hca_route_probe_free(HcaRouteProbe *probe);

/* A packet, with its serial, has come in from another process. */
void hca_route_probe_enter(HcaRouteProbe *probe, HcaNodePort *port,
                           const HcaPacket *packet);
/* A switch forwards one. At a border, it then leaves the process. */
void hca_route_probe_pass(HcaRouteProbe *probe, HcaNodePort *in,
                          HcaNodePort *out, bool border,
                          const HcaPacket *leaving);
/* A switch's agents are about to get this MAD. */
void hca_route_probe_before_agents(HcaRouteProbe *probe, const uint8_t *mad);
/* A route may be about to change. */
void hca_route_probe_forget(HcaRouteProbe *probe);

#endif
