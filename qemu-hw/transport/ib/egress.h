/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Addresses packets, and puts them on the wire or the loopback. */
#ifndef HCA_TRANSPORT_IB_EGRESS_H
#define HCA_TRANSPORT_IB_EGRESS_H

#include "port/fdb.h"
#include "queue/qp.h"

/* A packet on its way out. */
typedef struct HcaOutgoing {
    HcaPacket packet;
    const HcaAddress *address;
    HcaEgress *egress;
    uint8_t *payload; /* for the sender to fill */
    uint8_t *echo;    /* a copy for this port's own functions */
    bool echoes;
    bool by_tables; /* the e-switch's flow tables chose `exits` */
    HcaExits exits;
    bool forbidden; /* it is counted instead of sent */
} HcaOutgoing;

/* The way that a connected QP's packets take. */
HcaEgress *hca_qp_egress(HcaQp *qp);

/* Both fill in the headers that come from the QP and the address. */
void hca_outgoing_to_peer(HcaQp *qp, HcaOutgoing *out);
void hca_outgoing_to(HcaQp *qp, const HcaAddress *address, uint16_t pkey_index,
                     HcaOutgoing *out);

/* Finds room for packet.length bytes. If not now, the QP is woken later. */
bool hca_outgoing_reserve(HcaQp *qp, HcaOutgoing *out);
void hca_outgoing_send(HcaQp *qp, HcaOutgoing *out);

#endif
