/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tamperer.h"

/* Offsets are of the header, then of the payload. The last few are these. */
enum {
    BURST_MTU = 0xfd,
    HEADER_LENGTH,
    PAYLOAD_LENGTH,
};

typedef struct Tamperer {
    HcaLinkOps ops;
    const HcaLinkOps *honest;
    HcaLink *link;
    uint8_t *room;
    uint32_t frames_to_pass;
    const uint8_t *changes;
    size_t length;
} Tamperer;

static uint8_t *reserve(HcaLink *link, uint32_t length, bool urgent)
{
    Tamperer *tamperer = link->companion;

    tamperer->room = tamperer->honest->reserve(link, length, urgent);
    return tamperer->room;
}

static void change(HcaFrame *frame, uint8_t *payload, unsigned offset,
                   uint8_t mask)
{
    if (offset == BURST_MTU) {
        frame->burst_mtu ^= (uint16_t)(mask << 5);
    } else if (offset == HEADER_LENGTH) {
        frame->header_length -= MIN(frame->header_length, mask);
    } else if (offset == PAYLOAD_LENGTH) {
        frame->payload_length -= MIN(frame->payload_length, mask);
    } else if (offset < frame->header_length) {
        frame->header[offset] ^= mask;
    } else if (offset - frame->header_length < frame->payload_length) {
        payload[offset - frame->header_length] ^= mask;
    } else if (frame->header_length) {
        frame->header[offset % frame->header_length] ^= mask;
    }
}

static void commit(HcaLink *link, const HcaFrame *frame)
{
    Tamperer *tamperer = link->companion;
    HcaFrame changed = *frame;

    if (tamperer->length && !tamperer->frames_to_pass--) {
        for (size_t i = 0; i + 1 < tamperer->length; i += 2) {
            change(&changed, tamperer->room, tamperer->changes[i],
                   tamperer->changes[i + 1]);
        }
        tamperer->length = 0;
    }
    tamperer->honest->commit(link, &changed);
}

/* The link itself is freed next, through its operations. */
static void free_tamperer(void *tamperer)
{
    ((Tamperer *)tamperer)->link->ops = ((Tamperer *)tamperer)->honest;
    g_free(tamperer);
}

void tamperer_attach(HcaLink *link)
{
    Tamperer *tamperer = g_new(Tamperer, 1);

    *tamperer =
        (Tamperer){ .ops = *link->ops, .honest = link->ops, .link = link };
    tamperer->ops.reserve = reserve;
    tamperer->ops.commit = commit;
    link->ops = &tamperer->ops;
    link->companion = tamperer;
    link->free_companion = free_tamperer;
}

void tamperer_arm(HcaLink *link, const Step *step, const uint8_t *data)
{
    Tamperer *tamperer = link->companion;

    tamperer->frames_to_pass = step->where;
    tamperer->changes = data;
    tamperer->length = step->length;
}
