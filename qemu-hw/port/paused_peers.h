/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets requesters wait for a stopped VM that lies beyond a switch. */
#ifndef HCA_PORT_PAUSED_PEERS_H
#define HCA_PORT_PAUSED_PEERS_H

#include "queue/qp.h"

/* Names the port's addresses on its cable while the adapter is paused. */
void hca_port_announce_paused(HcaPort *port);
/* Whether a switch has said so of the QP's peer. */
bool hca_qp_peer_is_paused(HcaQp *qp, HcaLink *link);

bool hca_mac_is_paused(HcaLink *link, const HcaMac *mac);

#endif
