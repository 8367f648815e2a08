/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets requesters wait for a stopped VM that lies beyond a switch. */
#ifndef HCA_PORT_PAUSED_PEERS_H
#define HCA_PORT_PAUSED_PEERS_H

#include "queue/qp.h"

/* Names the port's addresses on its cable while the adapter is paused. */
void hca_port_tell_absence(HcaPort *port);
/* Whether a switch has said so of the QP's peer. */
bool hca_peer_is_absent(HcaQp *qp, HcaLink *link);

bool hca_station_is_absent(HcaLink *link, const HcaMac *mac);

#endif
