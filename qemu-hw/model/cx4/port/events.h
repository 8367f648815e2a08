/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events of a function's port. */
#ifndef HCA_CX4_PORT_EVENTS_H
#define HCA_CX4_PORT_EVENTS_H

#include "model/common/host.h"

/* The values are saved. */
typedef enum HcaCx4Listener {
    CX4_LISTENING,
    CX4_NOT_LOADED,
    CX4_LOADING,
} HcaCx4Listener;

typedef struct HcaCx4PortEvents {
    HcaCx4Listener listener;
    unsigned unheard; /* HCA_CHANGED_ bits */
    unsigned probes;
    HcaSoftTimer timer;
} HcaCx4PortEvents;

extern const HcaStateField hca_cx4_port_events_fields[];

void hca_cx4_port_events_reset(HcaHost *host);
/* With HCA_CHANGED_ bits. */
void hca_cx4_port_changed(HcaFunction *function, unsigned port,
                          unsigned changes);
/* The driver has queried its InfiniBand port, or its last GID. */
void hca_cx4_port_was_read(HcaHost *host);
void hca_cx4_gids_were_read(HcaHost *host);

#endif
