/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "owner.h"

#include "wire/roce.h"

#include <string.h>

static void receive(void *opaque, const HcaFrame *frame)
{
    HcaPacket packet;

    g_assert_cmpuint(frame->header_length, <=, HCA_MAX_HEADER);
    g_assert_cmpuint(frame->payload_length, <=, HCA_MAX_BURST);
    g_free(g_memdup2(frame->payload, frame->payload_length));
    hca_packet_parse(&packet, frame);
    hca_roce_parse(&packet, frame);
}

static void ignore(void *opaque)
{
}

static void ignore_carrier(void *opaque, bool present)
{
}

static void send_frame(HcaLink *link, const Step *step, const uint8_t *data)
{
    HcaFrame frame = { .payload_length = step->where % (HCA_MAX_BURST + 1),
                       .header_length = MIN(step->length, HCA_MAX_HEADER) };

    memcpy(frame.header, data, frame.header_length);
    frame.payload =
        hca_link_reserve(link, frame.payload_length, step->length % 2);
    if (frame.payload) {
        hca_link_commit(link, &frame);
        hca_link_flush(link);
    }
}

const HcaLinkOwner fuzz_owner = { receive, ignore, ignore, ignore_carrier };

void owner_act(HcaMachine *m, HcaLink *link, const Step *step,
               const uint8_t *data)
{
    if (step->kind == STEP_RESET) {
        hca_link_set_enabled(link, step->where % 2);
    } else if (step->kind == STEP_MASTER) {
        hca_link_set_held(link, step->where % 2);
    } else if (step->kind == STEP_SHOW) {
        hca_link_set_polled(link, step->where % 2);
        hca_link_poll(link);
        hca_link_delivered(link, hca_link_mark(link));
    } else if (step->kind == STEP_WAIT) {
        fuzz_wait(m, step->where);
    } else {
        send_frame(link, step, data);
    }
}
