/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An Ethernet port, with the switch that joins its functions to each other and
 * to the wire. A frame that is not for the RoCE transport is called plain.
 */
#ifndef HCA_PORT_ESWITCH_H
#define HCA_PORT_ESWITCH_H

#include "function/function.h"

/* As the function sees it: without the tag of a VLAN that it is confined to. */
typedef struct HcaPlainFrame {
    const uint8_t *bytes; /* a private copy, good until the call returns */
    uint32_t length;
    HcaEthernet header;
    bool own; /* the function sent it, with HCA_SEND_TO_SELF */
} HcaPlainFrame;

enum {
    /* The sender gets a copy. If the MAC is its own, no other does. */
    HCA_SEND_TO_SELF = 1 << 0,
};

/*
 * Copies a plain frame to where it must go, or drops and counts it. If an
 * egress is full, it does nothing and returns that. The links are flushed at
 * the end of the scheduler's next slice.
 */
HcaEgress *hca_eswitch_send(HcaVport *vport, const uint8_t *frame,
                            uint32_t length, unsigned flags);
/* Whether a frame's length suits the function's MTU, with up to two tags. */
bool hca_ethernet_fits(const HcaVport *vport, const uint8_t *frame,
                       uint32_t length);

/* The rest is for the adapter and for RoCE. */

void hca_ethernet_port_init(HcaPort *port);
void hca_eswitch_receive(HcaPort *port, const HcaFrame *frame, bool looped);
/* Commits a frame that stands for so many packets and bytes. */
void hca_eswitch_commit(HcaPort *port, const HcaEgress *egress,
                        const HcaFrame *frame, uint32_t packets,
                        uint32_t bytes);

/* The function that has the MAC as its own, or else for a GID; or NULL. */
HcaVport *hca_eswitch_find_vport(const HcaPort *port, const HcaMac *mac);
/* The same, but the PF stands in for the rest. */
HcaVport *hca_eswitch_target_vport(const HcaPort *port, const HcaMac *mac);
/* Whether the PF lets the function send this. Adds the tag that it imposes. */
bool hca_eswitch_egress_acl(const HcaVport *vport, HcaEthernet *header);
/* Whether it lets the function receive this. Removes that tag. */
bool hca_eswitch_ingress_acl(const HcaVport *vport, HcaEthernet *header);

#endif
