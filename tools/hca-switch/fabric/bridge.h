/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A learning Ethernet switch. All ports carry all VLANs. */
#ifndef HCA_FABRIC_BRIDGE_H
#define HCA_FABRIC_BRIDGE_H

#include "fabric/bridge_port.h"
#include "fabric/shortcuts.h"

/* Each port's own, so that none can crowd out the others. */
#define HCA_BRIDGE_FDB_ENTRIES 4096

typedef struct HcaBridge HcaBridge;
typedef void HcaBridgeTap(void *opaque, const HcaFrame *frame);

/* `tap`, if any, sees each frame that comes in. */
HcaBridge *hca_bridge_new(HcaMachine *machine, HcaBridgePolicy policy,
                          HcaBridgeTap *tap, void *opaque);
/* Adds a port. The bridge enables the link, and frees it in the end. */
void hca_bridge_plug(HcaBridge *bridge, HcaLink *link);
/* The tap does not see what passes them. */
HcaShortcuts *hca_bridge_shortcuts(HcaBridge *bridge);
void hca_bridge_free(HcaBridge *bridge);

/* Its state while its links are paused, without the frames that wait in it. */
extern const HcaStateField hca_bridge_fields[];

#endif
