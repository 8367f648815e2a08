/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MPA's request and reply, which open an iWARP stream (RFC 5044, RFC 6581). */
#ifndef HCA_WIRE_MPA_H
#define HCA_WIRE_MPA_H

#include <stdbool.h>
#include <stdint.h>

#define HCA_MPA_MAX_PRIVATE 512 /* with the four bytes of an enhanced frame */
#define HCA_MPA_MAX_FRAME (20 + HCA_MPA_MAX_PRIVATE)
#define HCA_MPA_ANY_DEPTH 0x3fff /* the applications agree on it themselves */

/* The empty message by which an initiator says that it is ready to receive. */
enum {
    HCA_READY_BY_SEND = 1 << 0,
    HCA_READY_BY_WRITE = 1 << 1,
    HCA_READY_BY_READ = 1 << 2,
};

typedef struct HcaMpaFrame {
    bool is_reply;
    bool wants_markers;
    bool rejects;
    uint8_t revision;
    bool enhanced; /* it has the next four fields */
    bool peer_to_peer;
    uint8_t ready_by;
    uint16_t ird;
    uint16_t ord;
    uint16_t private_length;
    uint8_t private_data[HCA_MPA_MAX_PRIVATE];
} HcaMpaFrame;

/* Returns its length, 0 if more bytes are needed, or -1 if it is none. */
int hca_mpa_parse(HcaMpaFrame *frame, const uint8_t *bytes, uint32_t length);
uint16_t hca_mpa_build(const HcaMpaFrame *frame,
                       uint8_t bytes[HCA_MPA_MAX_FRAME]);

#endif
