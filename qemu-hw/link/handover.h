/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the ends of a cable meet and part, so that one can move elsewhere. */
#ifndef HCA_LINK_HANDOVER_H
#define HCA_LINK_HANDOVER_H

#include "link/ring.h"

/* So long, on its own VM's clock, a parked end waits for the other. */
#define HCA_HANDOVER_PATIENCE (120 * HCA_SECOND)

/* For the greeting that is about to be sent. */
const HcaHistory *hca_handover_tell(HcaRingLink *end);
/*
 * Attaches new rings, once both have greeted. The link goes on where it was if
 * the peer is the same, and starts anew otherwise. On false, hang up.
 */
bool hca_handover_meet(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in,
                       const HcaHistory *peer);
/* The connection has ended. After this, the medium's rings are not in use. */
void hca_handover_peer_left(HcaRingLink *end);

/* For ring.c */
void hca_handover_plug(HcaRingLink *end);
void hca_handover_give_up(void *opaque);

/* For ring_snapshot.c */
void hca_handover_unplug(HcaRingLink *end);
/* Tells the peer, parks, and unplugs. */
void hca_handover_leave(HcaRingLink *end);

#endif
