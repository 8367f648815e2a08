/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One direction of a link, on which packet faults strike, packet by packet. */
#ifndef HCA_PORT_FAULT_LANE_H
#define HCA_PORT_FAULT_LANE_H

#include "fault/frame.h"

/* What a lane may hold back. Beyond it, frames are lost. */
#define HCA_LANE_BYTES (32U << 20)

typedef struct HcaLane HcaLane;
struct HcaLane {
    HcaPort *port;
    bool on_cable;
    bool inbound;
    void (*pass)(HcaLane *lane, const HcaFrame *frame);
    /* Follows the frames that pass because their time has come. */
    void (*passed_late)(HcaLane *lane);

    GQueue delayed; /* soonest first */
    size_t delayed_bytes;
    HcaKeptFrame *overtaken;
    uint32_t overtakers; /* packets that have yet to pass it */
    HcaAlarm alarm;
};

void hca_lane_carry(HcaLane *lane, const HcaFrame *frame);
/* Loses what it holds. */
void hca_lane_clear(HcaLane *lane);

/* Whether frames must go through hca_lane_carry(). */
static inline bool hca_lane_is_troubled(const HcaLane *lane)
{
    return hca_faults_active(lane->port->adapter, HCA_PACKET_FAULTS) ||
           lane->overtaken;
}

#endif
