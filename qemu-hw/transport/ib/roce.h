/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the transports need to run on an Ethernet port: addresses, and CNPs. */
#ifndef HCA_TRANSPORT_IB_ROCE_H
#define HCA_TRANSPORT_IB_ROCE_H

#include "transport/ib/egress.h"

/* Call it before removing a GID, if the QPs that use it are to go on. */
void hca_roce_keep_source(HcaVport *vport, unsigned index);
HcaEgress *hca_roce_egress(const HcaQp *qp, const HcaAddress *address);
/* Fills in all before the BTH. */
void hca_roce_address(HcaQp *qp, const HcaAddress *address, HcaOutgoing *out);
/* Routes the complete packet. False if it must wait, until the QP is woken. */
bool hca_roce_prepare(HcaQp *qp, HcaOutgoing *out);
/* Adds it to the counters of the flow tables that have routed it. */
void hca_roce_count_flows(const HcaQp *qp, const HcaPacket *packet);
/* If not, it is counted as discarded. */
bool hca_roce_can_send(HcaQp *qp, const HcaOutgoing *out);

/* Whether the packet is for the function, and for its QP. It consumes CNPs. */
bool hca_roce_admit(HcaVport *vport, const HcaPacket *packet);
bool hca_roce_accepts_multicast(HcaVport *vport, const HcaPacket *packet);
/* Whether it came by the path that the address stands for. Counts if not. */
bool hca_roce_is_from(const HcaQp *qp, const HcaAddress *peer,
                      const HcaPacket *packet);
/* For each packet that a QP takes: answers a congestion mark. */
void hca_roce_accepted(HcaQp *qp, const HcaPacket *packet);
void hca_roce_describe(const HcaVport *vport, const HcaPacket *packet,
                       HcaCompletion *completion);

#endif
