/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The switch that joins an Ethernet port's functions to each other and to the
 * wire. A frame that is not for the RoCE transport is called plain.
 */
#ifndef HCA_PORT_ESWITCH_H
#define HCA_PORT_ESWITCH_H

#include "port/fdb.h"

/* As the function sees it: without the tag of a VLAN that it is confined to. */
typedef struct HcaPlainFrame {
    const uint8_t *bytes; /* a private copy, good until the call returns */
    uint32_t length;
    HcaEthernet header;
    uint8_t source; /* a vport */
    bool own;       /* the function sent it to itself */
} HcaPlainFrame;

/* In a trail's sender, beside the function's index. */
#define HCA_TO_SELF 0x80
G_STATIC_ASSERT(HCA_MAX_FUNCTIONS <= HCA_TO_SELF);

/*
 * Copies a plain frame to where it must go, or drops and counts it. If an
 * egress is full, it does nothing and returns that. The links are flushed at
 * the end of the scheduler's next slice. With `to_self`, the sender gets a
 * copy; if the MAC is its own, no other does.
 */
HcaEgress *hca_eswitch_send(HcaVport *vport, uint32_t send_queue,
                            const uint8_t *frame, uint32_t length,
                            bool to_self);

/* The rest is for the adapter and for RoCE. */

void hca_eswitch_receive(HcaPort *port, const HcaFrame *frame, bool looped);
/* Commits a frame that stands for so many packets and bytes. */
void hca_eswitch_commit(const HcaEgress *egress, HcaFrame *frame,
                        uint32_t packets, uint32_t bytes);

#endif
