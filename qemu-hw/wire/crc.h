/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A packet as it is on a real wire, with its padding and both its CRCs. */
#ifndef HCA_WIRE_CRC_H
#define HCA_WIRE_CRC_H

#include "wire/packet.h"

#define HCA_MAX_WIRE_BYTES (HCA_MAX_HEADER + HCA_MAX_MTU + 6)

/* `packet` must not be a burst. Returns the number of bytes. */
size_t hca_packet_seal(const HcaPacket *packet,
                       uint8_t bytes[HCA_MAX_WIRE_BYTES]);

#endif
