/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A switch: it decides where each packet goes. */
#ifndef HCA_FABRIC_RELAY_H
#define HCA_FABRIC_RELAY_H

#include "fabric/route_probe.h"
#include "mad/switch.h"

/* A packet that has passed this many switches is going round in a loop. */
#define HCA_MAX_HOPS 64

typedef struct HcaRelay HcaRelay;

/*
 * It owns the links, and starts with its ports disabled. The switches of one
 * process share `last_serial` and `probe`.
 */
HcaRelay *hca_relay_new(HcaMachine *machine, const HcaNodeConfig *config,
                        HcaLink **links, uint32_t *last_serial,
                        HcaRouteProbe *probe);
void hca_relay_free(HcaRelay *relay);
HcaNode *hca_relay_node(const HcaRelay *relay);
/* Says that this port's cable comes from another process. */
void hca_relay_set_border(HcaRelay *relay, uint8_t port);

#endif
