/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses and builds MPA's request and reply frames. */
#include "wire/mpa.h"

#include "base/bytes.h"

#include <string.h>

enum {
    MPA_KEY_SIZE = 16,
    MPA_FLAGS = 16,
    MPA_REVISION = 17,
    MPA_PRIVATE_LENGTH = 18,
    MPA_SIZE = 20,
    MPA_DEPTHS_SIZE = 4,

    MPA_MARKERS = 0x80,
    MPA_CRC = 0x40,
    MPA_REJECT = 0x20,
    MPA_ENHANCED = 0x10,

    IRD_PEER_TO_PEER = 0x8000,
    IRD_READY_BY_SEND = 0x4000,
    ORD_READY_BY_WRITE = 0x8000,
    ORD_READY_BY_READ = 0x4000,
};

static const char *const keys[] = { "MPA ID Req Frame", "MPA ID Rep Frame" };

static void parse_depths(HcaMpaFrame *frame, const uint8_t *bytes)
{
    uint16_t ird = hca_get16(bytes);
    uint16_t ord = hca_get16(bytes + 2);

    frame->ird = ird & HCA_MPA_ANY_DEPTH;
    frame->ord = ord & HCA_MPA_ANY_DEPTH;
    frame->peer_to_peer = ird & IRD_PEER_TO_PEER;
    frame->ready_by = (ird & IRD_READY_BY_SEND ? HCA_READY_BY_SEND : 0) |
                      (ord & ORD_READY_BY_WRITE ? HCA_READY_BY_WRITE : 0) |
                      (ord & ORD_READY_BY_READ ? HCA_READY_BY_READ : 0);
}

int hca_mpa_parse(HcaMpaFrame *frame, const uint8_t *bytes, uint32_t length)
{
    unsigned rest, depths;

    if (length < MPA_SIZE) {
        return 0;
    }
    *frame = (HcaMpaFrame){
        .is_reply = memcmp(bytes, keys[true], MPA_KEY_SIZE) == 0,
        .wants_markers = bytes[MPA_FLAGS] & MPA_MARKERS,
        .rejects = bytes[MPA_FLAGS] & MPA_REJECT,
        .revision = bytes[MPA_REVISION],
        .enhanced = bytes[MPA_REVISION] == 2 && bytes[MPA_FLAGS] & MPA_ENHANCED,
    };
    rest = hca_get16(bytes + MPA_PRIVATE_LENGTH);
    depths = frame->enhanced ? MPA_DEPTHS_SIZE : 0;
    if (memcmp(bytes, keys[frame->is_reply], MPA_KEY_SIZE) != 0 ||
        frame->revision < 1 || frame->revision > 2 || rest < depths ||
        rest > HCA_MPA_MAX_PRIVATE) {
        return -1;
    }
    if (length < MPA_SIZE + rest) {
        return 0;
    }
    if (depths) {
        parse_depths(frame, bytes + MPA_SIZE);
    }
    frame->private_length = (uint16_t)(rest - depths);
    memcpy(frame->private_data, bytes + MPA_SIZE + depths, rest - depths);
    return (int)(MPA_SIZE + rest);
}

static void build_depths(const HcaMpaFrame *frame, uint8_t *bytes)
{
    unsigned ready_by = frame->ready_by;

    hca_put16(bytes,
              frame->ird | (frame->peer_to_peer ? IRD_PEER_TO_PEER : 0) |
                  (ready_by & HCA_READY_BY_SEND ? IRD_READY_BY_SEND : 0));
    hca_put16(bytes + 2,
              frame->ord |
                  (ready_by & HCA_READY_BY_WRITE ? ORD_READY_BY_WRITE : 0) |
                  (ready_by & HCA_READY_BY_READ ? ORD_READY_BY_READ : 0));
}

uint16_t hca_mpa_build(const HcaMpaFrame *frame,
                       uint8_t bytes[HCA_MPA_MAX_FRAME])
{
    uint16_t depths = frame->enhanced ? MPA_DEPTHS_SIZE : 0;

    memcpy(bytes, keys[frame->is_reply], MPA_KEY_SIZE);
    bytes[MPA_FLAGS] = MPA_CRC | (frame->wants_markers ? MPA_MARKERS : 0) |
                       (frame->rejects ? MPA_REJECT : 0) |
                       (frame->enhanced ? MPA_ENHANCED : 0);
    bytes[MPA_REVISION] = frame->revision;
    hca_put16(bytes + MPA_PRIVATE_LENGTH, depths + frame->private_length);
    if (depths) {
        build_depths(frame, bytes + MPA_SIZE);
    }
    memcpy(bytes + MPA_SIZE + depths, frame->private_data,
           frame->private_length);
    return MPA_SIZE + depths + frame->private_length;
}
