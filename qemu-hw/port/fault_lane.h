/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One direction of a link, on which packet faults strike, packet by packet. */
#ifndef HCA_PORT_FAULT_LANE_H
#define HCA_PORT_FAULT_LANE_H

#include "fault/frame.h"

/* What a lane may hold back. Beyond it, frames are lost. */
#define HCA_LANE_BYTES (32U << 20)

typedef struct HcaFaultLane HcaFaultLane;
struct HcaFaultLane {
    HcaPort *port;
    bool on_cable;
    bool inbound;
    void (*pass)(HcaFaultLane *lane, const HcaFrame *frame);
    /* Follows the frames that pass because their time has come. */
    void (*passed_late)(HcaFaultLane *lane);

    GQueue delayed; /* soonest first */
    size_t delayed_bytes;
    HcaFrameCopy *overtaken;
    uint32_t overtakers; /* packets that have yet to pass it */
    HcaSoftTimer timer;
};

void hca_fault_lane_send(HcaFaultLane *lane, const HcaFrame *frame);
/* Loses what it holds. */
void hca_fault_lane_clear(HcaFaultLane *lane);

/* Whether frames must go through hca_fault_lane_send(). */
static inline bool hca_fault_lane_is_active(const HcaFaultLane *lane)
{
    return hca_faults_active(lane->port->adapter, HCA_PACKET_FAULTS) ||
           lane->overtaken;
}

#endif
