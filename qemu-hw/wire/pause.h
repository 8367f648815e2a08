/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet's flow control: pause frames, PFC frames and ECN marks. */
#ifndef HCA_WIRE_PAUSE_H
#define HCA_WIRE_PAUSE_H

#include "wire/ethernet.h"

#define HCA_PRIORITIES 8
#define HCA_ALL_PRIORITIES 0xff
#define HCA_XOFF UINT16_MAX
#define HCA_XON 0
/*
 * In nanoseconds. A card's is 512 bit times, which would end a pause before a
 * busy host had delivered the next.
 */
#define HCA_PAUSE_QUANTUM 1000
/* Whoever wants a pause to last sends XOFF again after this. */
#define HCA_PAUSE_REFRESH (HCA_XOFF * HCA_PAUSE_QUANTUM / 3)
#define HCA_NOT_IP (-1)

/*
 * A frame's trail tells a switch how its sender can be held back, as DCBX
 * would. 0 is by pause frames. Otherwise, the low bits are its priority.
 */
enum {
    HCA_HELD_BY_PFC = 0x40,
    HCA_HELD_BY_NOTHING = 0x80,
};

typedef struct HcaPause {
    bool is_pfc;
    uint8_t priorities; /* bit N is priority N; all of them unless is_pfc */
    uint16_t quanta[HCA_PRIORITIES];
} HcaPause;

HcaPause hca_pause_of(bool is_pfc, uint8_t priorities, uint16_t quanta);
/* Whether the frame is one of these. */
bool hca_pause_parse(HcaPause *pause, const HcaFrame *frame);
void hca_pause_build(const HcaPause *pause, const HcaMac *source,
                     uint8_t bytes[HCA_MIN_FRAME]);

/* Of a frame in either form, whose header this is; or HCA_NOT_IP. */
int hca_frame_traffic_class(const HcaFrame *frame, const HcaEthernet *header);
/* If its sender understands ECN. `payload` is the frame's, made writable. */
void hca_frame_mark_congestion(HcaFrame *frame, uint8_t *payload);

#endif
