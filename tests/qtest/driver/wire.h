/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The far end of a network back end, where a test plays the other stations. */
#ifndef HCA_QTEST_WIRE_H
#define HCA_QTEST_WIRE_H

#include "vm.h"
#include "wire/roce.h"

typedef struct Wire {
    int fd;
    /* What must end a device's properties. QMP knows it as "wire". */
    const char *option;
} Wire;

typedef struct WireFrame {
    size_t length;
    uint8_t bytes[];
} WireFrame;

/* `property` is "netdev" or "netdev2". */
Wire *wire_new(const char *property);

WireFrame *wire_frame_new(size_t length);
/* Of a single packet, with its ICRC. */
WireFrame *wire_frame_of(const HcaPacket *packet);
void wire_send(Wire *wire, const WireFrame *frame);
void wire_send_packet(Wire *wire, const HcaPacket *packet);

/* Whether a frame is waiting, once the machine has settled. */
bool wire_has_frame(Wire *wire, Vm *vm);
WireFrame *wire_next(Wire *wire);
/* The next frame must be good RoCE. */
HcaPacket wire_next_packet(Wire *wire);

#endif
