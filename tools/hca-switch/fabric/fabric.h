/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A running topology: its switches, and the adapters without a VM. */
#ifndef HCA_FABRIC_FABRIC_H
#define HCA_FABRIC_FABRIC_H

#include "fabric/shortcuts.h"
#include "fabric/topology.h"

typedef struct HcaFabric HcaFabric;

/* The topology must outlive it. */
HcaFabric *hca_fabric_new(HcaMachine *machine, const HcaTopology *topology);
void hca_fabric_free(HcaFabric *fabric);

/*
 * Before the start, and taking the link even if it fails. At a switch, plugs
 * the link into a free port. At an adapter, what is at the link's other end
 * takes the adapter's place, on that port.
 */
bool hca_fabric_plug(HcaFabric *fabric, const HcaTopologyNode *node,
                     unsigned port, HcaLink *link, GError **error);
/* Before the start: leaves the adapter out, as plugging a link does. */
void hca_fabric_omit_adapter(HcaFabric *fabric, const HcaTopologyNode *adapter);
/* `tap`, if any, sees each packet that enters or leaves the fabric, once. */
void hca_fabric_start(HcaFabric *fabric, HcaTap *tap);

/*
 * The state of a started fabric whose plugged links are paused. Packets that
 * wait within it are no part of that.
 */
extern const HcaStateField hca_fabric_fields[];

/* The tap does not see what passes them. */
HcaShortcuts *hca_fabric_shortcuts(HcaFabric *fabric);
const HcaTopology *hca_fabric_topology(const HcaFabric *fabric);
/* NULL for an adapter that was left out. */
HcaNode *hca_fabric_node(const HcaFabric *fabric, const HcaTopologyNode *node);
/* Whether that port has a link that was plugged in. */
bool hca_fabric_is_border(const HcaFabric *fabric, const HcaTopologyNode *node,
                          unsigned port);

/* In Graphviz's language. A fabric that has not started has no link states. */
char *hca_fabric_draw(const HcaFabric *fabric);

#endif
