/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a cable's ends disconnect and reconnect, so that one can migrate. */
#ifndef HCA_LINK_LINK_MIGRATION_H
#define HCA_LINK_LINK_MIGRATION_H

#include "link/ring.h"

/*
 * How long, on its VM's clock, an end waits for its peer's VM to be restored.
 */
#define HCA_LINK_MIGRATION_TIMEOUT (120 * HCA_SECOND)

/* For the greeting that is about to be sent. */
const HcaHistory *hca_link_migration_history(HcaRingLink *end);
/*
 * Attaches new rings, once both have greeted. The link goes on where it was if
 * the peer is the same, and starts anew otherwise. On false, hang up.
 */
bool hca_link_migration_attach(HcaRingLink *end, HcaCableRing *out,
                               HcaCableRing *in, const HcaHistory *peer);
/* The connection has ended. After this, the medium's rings are not in use. */
void hca_link_migration_peer_left(HcaRingLink *end);

/* For ring.c */
void hca_link_migration_plug(HcaRingLink *end);
void hca_link_migration_timed_out(void *opaque);

/* For ring_snapshot.c */
void hca_link_migration_unplug(HcaRingLink *end);
/* Tells the peer, parks, and unplugs. */
void hca_link_migration_leave(HcaRingLink *end);

#endif
