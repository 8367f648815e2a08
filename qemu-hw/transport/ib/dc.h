/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The dynamically connected transport. An initiator is a reliable requester
 * that changes its peer whenever nothing is in flight. A target answers each
 * initiator with a responder of its own. Requests name their connection, so
 * opening one takes no round trip.
 */
#ifndef HCA_TRANSPORT_IB_DC_H
#define HCA_TRANSPORT_IB_DC_H

#include "base/snapshot.h"
#include "function/function.h"

/* Initiators that one target can serve at the same time. */
#define HCA_DC_RESPONDERS 64

typedef struct HcaDc {
    uint64_t key; /* a target's, or the one that an initiator presents */

    /* The connection of an initiator or of a responder */
    bool open;
    uint32_t serial;
    uint32_t first_psn;
    int64_t heard_at;

    GQueue responders; /* of a target: QPs that only it knows of */

} HcaDc;

void hca_dc_drop_responders(HcaQp *target);
void hca_dc_reset(HcaQp *qp);

HcaWorkStatus hca_dc_check(HcaQp *initiator, const HcaSendWork *work);
/* Connects to the request's target. False while earlier ones are in flight. */
bool hca_dc_connect(HcaQp *initiator, const HcaSendWork *work);
/* Lets the target reuse the responder. If that is lost, it does so later. */
void hca_dc_disconnect(HcaQp *initiator);

/* Returns whether the target took the request. */
bool hca_dc_receive(HcaQp *target, const HcaPacket *packet);

extern const HcaStateField hca_dc_fields[];

#endif
