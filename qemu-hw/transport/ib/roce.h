/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the transports need to run on an Ethernet port: addresses, and CNPs. */
#ifndef HCA_TRANSPORT_IB_ROCE_H
#define HCA_TRANSPORT_IB_ROCE_H

#include "transport/ib/egress.h"

HcaEgress *hca_roce_egress(const HcaVport *vport, const HcaAddress *address);
/* Fills in all before the BTH. */
void hca_roce_address(HcaQp *qp, const HcaAddress *address, HcaOutgoing *out);
/* Once the packet is complete. False if it was discarded, and counted. */
bool hca_roce_finish(HcaQp *qp, HcaOutgoing *out);

/* Whether the packet is for a function, and for its QP. It consumes CNPs. */
bool hca_roce_admit(HcaPort *port, const HcaPacket *packet);
bool hca_roce_accepts_multicast(HcaVport *vport, const HcaPacket *packet);
/* Whether it came by the path that the address stands for. Counts if not. */
bool hca_roce_is_from(HcaVport *vport, const HcaAddress *peer,
                      const HcaPacket *packet);
/* For each packet that a QP takes: answers a congestion mark. */
void hca_roce_accepted(HcaQp *qp, const HcaPacket *packet);
void hca_roce_describe(const HcaVport *vport, const HcaPacket *packet,
                       HcaCompletion *completion);

#endif
