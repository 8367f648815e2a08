/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One direction of a link, on which packet faults strike, packet by packet. */
#ifndef HCA_CORE_FAULT_LANE_H
#define HCA_CORE_FAULT_LANE_H

#include "core/fault.h"
#include "wire/ethernet.h"

/* What a lane may hold back. Beyond it, frames are lost. */
#define HCA_LANE_BYTES (32U << 20)

typedef struct HcaKeptFrame {
    HcaFrame frame;
    int64_t due;
    uint8_t payload[];
} HcaKeptFrame;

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

HcaKeptFrame *hca_frame_keep(const HcaFrame *frame);

void hca_lane_carry(HcaLane *lane, const HcaFrame *frame);
/* Loses what it holds. */
void hca_lane_clear(HcaLane *lane);

static inline bool hca_lane_is_ethernet(const HcaLane *lane)
{
    return lane->port->wire.link->abilities & HCA_ABILITY_ETHERNET;
}

/* Whether frames must go through hca_lane_carry(). */
static inline bool hca_lane_is_troubled(const HcaLane *lane)
{
    return hca_faults_active(lane->port->adapter, HCA_PACKET_FAULTS) ||
           lane->overtaken;
}

static inline size_t hca_kept_size(const HcaFrame *frame)
{
    return sizeof(HcaKeptFrame) + frame->payload_length;
}

#endif
