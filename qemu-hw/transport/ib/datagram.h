/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UD, and the management QPs that are built on it. */
#ifndef HCA_TRANSPORT_IB_DATAGRAM_H
#define HCA_TRANSPORT_IB_DATAGRAM_H

#include "queue/qp.h"

/* Datagrams that wait for a page: of one QP, and of all QPs of a function. */
#define HCA_MAX_HELD_OF_QP 256
#define HCA_MAX_HELD_OF_FUNCTION 1024

typedef struct HcaHeldDatagram {
    HcaPacket packet; /* its payload is the one below */
    uint16_t pkey_index;
    uint8_t payload[];
} HcaHeldDatagram;

HcaWorkStatus hca_datagram_check(HcaQp *qp, const HcaSendWork *work);
bool hca_datagram_transmit(HcaQp *qp, HcaRequest *request,
                           const HcaSendWork *work);
/* Returns whether the QP took the packet. */
bool hca_datagram_receive(HcaQp *qp, const HcaPacket *packet,
                          uint16_t pkey_index);

/* Keeps a datagram for the paused responder. False if there is no room. */
bool hca_datagram_hold(HcaQp *qp, const HcaPacket *packet, uint16_t pkey_index);
/* The responder may go on: delivers those that were held. */
void hca_datagram_release_held(HcaQp *qp);
void hca_datagram_drop_held(HcaQp *qp);

#endif
