/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A switch's part in telling requesters which peers' VMs are stopped. */
#ifndef HCA_LINK_PAUSED_PEERS_H
#define HCA_LINK_PAUSED_PEERS_H

#include "link/link.h"

/* Tells each cable of one process what all of its other cables say. */
typedef struct HcaPauseRelay HcaPauseRelay;

HcaPauseRelay *hca_pause_relay_new(void);
void hca_pause_relay_add(HcaPauseRelay *relay, HcaLink *cable);
/* Once the machine has stopped, or the cables are gone. */
void hca_pause_relay_free(HcaPauseRelay *relay);

#endif
