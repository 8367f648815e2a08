/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Converts between a cable's bursts and the whole frames of a network back end.
 */
#include "link/converter.h"

#include "wire/roce.h"

struct HcaConverter {
    const HcaConverterOps *ops;
    void *opaque;
    HcaLink *port_end;
    HcaLink *own_end;
    unsigned queued;
};

static void send_whole(void *opaque, const uint8_t *bytes, size_t length)
{
    HcaConverter *converter = opaque;

    if (!converter->ops->send(converter->opaque, bytes, length)) {
        converter->queued++;
        hca_link_set_held(converter->own_end, true);
    }
}

void hca_converter_sent(HcaConverter *converter)
{
    if (!--converter->queued) {
        hca_link_set_held(converter->own_end, false);
    }
}

static void receive(void *opaque, const HcaFrame *frame)
{
    hca_ethernet_cut(frame, send_whole, opaque);
}

static void received(void *opaque)
{
}

static void writable(void *opaque)
{
    HcaConverter *converter = opaque;

    if (converter->ops->has_room) {
        converter->ops->has_room(converter->opaque);
    }
}

/* An Ethernet does not hear of it when a port is disabled. */
static void carrier(void *opaque, bool present)
{
}

static const HcaLinkOwner owner = {
    .receive = receive,
    .received = received,
    .writable = writable,
    .carrier = carrier,
};

static void converter_free(void *opaque)
{
    HcaConverter *converter = opaque;

    hca_link_free(converter->own_end);
    g_free(converter);
}

HcaConverter *hca_converter_new(HcaMachine *machine, HcaMachine *own,
                                const HcaConverterOps *ops, void *opaque)
{
    HcaConverter *converter = g_new(HcaConverter, 1);
    HcaLink *ends[2];

    hca_local_link_between(machine, own, ends);
    *converter = (HcaConverter){ ops, opaque, ends[0], ends[1], 0 };
    ends[0]->companion = converter;
    ends[0]->free_companion = converter_free;
    ends[1]->owner = &owner;
    ends[1]->opaque = converter;
    ends[1]->abilities = HCA_ABILITY_ETHERNET | HCA_ABILITY_LOSSY;
    return converter;
}

HcaLink *hca_converter_link(HcaConverter *converter)
{
    return converter->port_end;
}

void hca_converter_set_carrier(HcaConverter *converter, bool present)
{
    hca_link_set_enabled(converter->own_end, present);
}

bool hca_converter_take(HcaConverter *converter, const uint8_t *frame,
                        size_t length)
{
    /* What is cut short here is still too long, and the port counts it. */
    HcaFrame whole = { .payload_length = (uint32_t)MIN(length, HCA_MAX_BURST) };
    uint8_t *room =
        hca_link_reserve(converter->own_end, whole.payload_length, false);

    if (!room) {
        return false;
    }
    memcpy(room, frame, whole.payload_length);
    hca_link_commit(converter->own_end, &whole);
    hca_link_flush(converter->own_end);
    return true;
}

static bool send_to_nobody(void *opaque, const uint8_t *frame, size_t length)
{
    return true;
}

HcaLink *hca_empty_ethernet_new(HcaMachine *machine)
{
    static const HcaConverterOps ops = { .send = send_to_nobody };
    HcaConverter *converter = hca_converter_new(machine, machine, &ops, NULL);

    hca_converter_set_carrier(converter, true);
    return converter->port_end;
}
