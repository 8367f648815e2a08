/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Parses and builds MAC control frames, and reads and sets the ECN field. */
#include "wire/pause.h"

#include "base/bytes.h"
#include "wire/roce.h"

#define ETHERTYPE_MAC_CONTROL 0x8808
#define OPCODE_PAUSE 0x0001
#define OPCODE_PFC 0x0101
#define IPV4_SIZE 20
#define IPV4_CHECKSUM 10

/* Offsets in the frame. A pause frame has its one time at PRIORITIES. */
enum {
    OPCODE = HCA_ETHERNET_HEADER,
    PRIORITIES = OPCODE + 2,
    TIMES = PRIORITIES + 2,
    END = TIMES + 2 * HCA_PRIORITIES,
};

static const HcaMac control_mac = { { 0x01, 0x80, 0xc2, 0, 0, 0x01 } };

HcaPause hca_pause_of(bool is_pfc, uint8_t priorities, uint16_t quanta)
{
    HcaPause pause = { .is_pfc = is_pfc,
                       .priorities = is_pfc ? priorities : HCA_ALL_PRIORITIES };

    for (unsigned i = 0; i < HCA_PRIORITIES; i++) {
        pause.quanta[i] = pause.priorities >> i & 1 ? quanta : 0;
    }
    return pause;
}

bool hca_pause_parse(HcaPause *pause, const HcaFrame *frame)
{
    uint8_t bytes[END];

    if (!hca_frame_is_whole(frame) || frame->payload_length < END ||
        hca_get16(frame->payload + OPCODE - 2) != ETHERTYPE_MAC_CONTROL) {
        return false;
    }
    memcpy(bytes, frame->payload, END);
    if (memcmp(bytes, &control_mac, sizeof(control_mac)) != 0) {
        return false;
    }
    if (hca_get16(bytes + OPCODE) == OPCODE_PAUSE) {
        *pause = hca_pause_of(false, 0, hca_get16(bytes + PRIORITIES));
        return true;
    }
    *pause = (HcaPause){ .is_pfc = true, .priorities = bytes[PRIORITIES + 1] };
    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        pause->quanta[i] = hca_get16(bytes + TIMES + 2 * i);
    }
    return hca_get16(bytes + OPCODE) == OPCODE_PFC;
}

void hca_pause_build(const HcaPause *pause, const HcaMac *source,
                     uint8_t bytes[HCA_MIN_FRAME])
{
    memset(bytes, 0, HCA_MIN_FRAME);
    hca_ethernet_build(&(HcaEthernet){ .destination = control_mac,
                                       .source = *source,
                                       .type = ETHERTYPE_MAC_CONTROL },
                       bytes);
    hca_put16(bytes + OPCODE, pause->is_pfc ? OPCODE_PFC : OPCODE_PAUSE);
    hca_put16(bytes + PRIORITIES,
              pause->is_pfc ? pause->priorities : pause->quanta[0]);
    for (size_t i = 0; pause->is_pfc && i < HCA_PRIORITIES; i++) {
        hca_put16(bytes + TIMES + 2 * i, pause->quanta[i]);
    }
}

int hca_frame_traffic_class(const HcaFrame *frame, const HcaEthernet *header)
{
    bool whole = hca_frame_is_whole(frame);
    unsigned start = hca_ethernet_size(header);
    uint16_t first;

    if ((header->type != HCA_ETHERTYPE_IPV4 &&
         header->type != HCA_ETHERTYPE_IPV6) ||
        (whole ? frame->payload_length : frame->header_length) <
            start + IPV4_SIZE) {
        return HCA_NOT_IP;
    }
    first = hca_get16((whole ? frame->payload : frame->header) + start);
    return (header->type == HCA_ETHERTYPE_IPV4 ? first : first >> 4) & 0xff;
}

/* RFC 1624's update, which leaves a wrong checksum wrong. */
static void update_checksum(uint8_t *checksum, uint16_t before, uint16_t after)
{
    uint32_t sum = (uint16_t)~hca_get16(checksum) + (uint16_t)~before + after;

    sum = (sum & 0xffff) + (sum >> 16);
    hca_put16(checksum, (uint16_t)~(sum + (sum >> 16)));
}

void hca_frame_mark_congestion(HcaFrame *frame, uint8_t *payload)
{
    bool whole = hca_frame_is_whole(frame);
    HcaEthernet header;
    unsigned start = hca_ethernet_of_frame(&header, frame);
    int class = start ? hca_frame_traffic_class(frame, &header) : HCA_NOT_IP;
    uint8_t *ip = (whole ? payload : frame->header) + start;
    uint16_t before;

    if (class == HCA_NOT_IP || !(class & HCA_ECN_MASK)) {
        return;
    }
    before = hca_get16(ip);
    ip[1] |= header.type == HCA_ETHERTYPE_IPV4 ? HCA_ECN_MARKED
                                               : HCA_ECN_MARKED << 4;
    if (whole && header.type == HCA_ETHERTYPE_IPV4) {
        update_checksum(ip + IPV4_CHECKSUM, before, hca_get16(ip));
    }
}
