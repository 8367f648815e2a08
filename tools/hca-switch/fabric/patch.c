/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/patch.h"

#define ROOM (256 << 10)
#define URGENT_ROOM (2 * ROOM)
#define BATCH_FRAMES 64

typedef struct Parcel {
    GList place;
    HcaFrame frame;
    uint8_t payload[];
} Parcel;

typedef struct Patch Patch;
struct Patch {
    HcaLink link;
    HcaMachine *machine;
    HcaTask *task;
    Patch *peer;
    Parcel *reserved;
    /* On their way to this end */
    GQueue management;
    GQueue data;
    size_t bytes;

    bool enabled;
    bool carrier;     /* as the owner knows it */
    bool interrupted; /* the owner has yet to hear of a loss */
    bool held;
    bool refused; /* the owner awaits writable() */
};

static Patch *patch_of(HcaLink *link)
{
    return HCA_CONTAINER(link, Patch, link);
}

static void serve_soon(Patch *end)
{
    end->machine->task_schedule(end->task);
}

static bool carries(const Patch *end)
{
    return end->carrier && !end->interrupted;
}

static Parcel *take(Patch *end, bool data_too)
{
    GList *place = g_queue_pop_head_link(
        end->management.length || !data_too ? &end->management : &end->data);
    Parcel *parcel = place ? place->data : NULL;

    if (parcel) {
        end->bytes -= sizeof(Parcel) + parcel->frame.payload_length;
    }
    return parcel;
}

static void lose_input(Patch *end)
{
    while (end->bytes) {
        g_free(take(end, true));
    }
}

/* Returns whether there is more to receive. */
static bool receive_batch(Patch *end)
{
    HcaLink *link = &end->link;
    unsigned count = 0;
    Parcel *parcel;

    while (count < BATCH_FRAMES && (parcel = take(end, !end->held))) {
        link->owner->receive(link->opaque, &parcel->frame);
        g_free(parcel);
        count++;
    }
    if (count) {
        link->owner->received(link->opaque);
    }
    if (count && end->peer && end->peer->refused) {
        serve_soon(end->peer);
    }
    return count == BATCH_FRAMES;
}

static void set_carrier(Patch *end, bool present)
{
    end->carrier = present;
    end->interrupted = false;
    end->link.owner->carrier(end->link.opaque, present);
    if (end->peer) {
        serve_soon(end->peer);
    }
}

/* A peer must have heard of the last loss, or it would mix up the frames. */
static void train(Patch *end)
{
    Patch *peer = end->peer;

    if (!end->carrier && end->enabled && peer && peer->enabled &&
        !peer->interrupted) {
        end->link.peer_abilities = peer->link.abilities;
        set_carrier(end, true);
    }
}

static void serve(void *opaque)
{
    Patch *end = opaque;

    train(end);
    if (end->carrier && receive_batch(end)) {
        serve_soon(end);
    } else if (end->interrupted) {
        lose_input(end);
        set_carrier(end, false);
        serve_soon(end);
    }
    if (end->refused && (!carries(end) || end->peer->bytes <= ROOM / 2)) {
        end->refused = false;
        end->link.owner->writable(end->link.opaque);
    }
}

static void patch_set_enabled(HcaLink *link, bool enabled)
{
    Patch *end = patch_of(link);

    if (enabled == end->enabled) {
        return;
    }
    end->enabled = enabled;
    end->carrier = end->interrupted = false;
    lose_input(end);
    if (end->peer) {
        end->peer->interrupted = end->peer->carrier;
        if (!end->peer->carrier) {
            lose_input(end->peer);
        }
        serve_soon(end->peer);
        serve_soon(end);
    }
}

static void patch_set_held(HcaLink *link, bool held)
{
    patch_of(link)->held = held;
    serve_soon(patch_of(link));
}

static uint8_t *patch_reserve(HcaLink *link, uint32_t length, bool urgent)
{
    Patch *end = patch_of(link);

    g_clear_pointer(&end->reserved, g_free);
    if (carries(end) && end->peer->bytes >= (urgent ? URGENT_ROOM : ROOM)) {
        end->refused = true;
        return NULL;
    }
    end->reserved = g_malloc(sizeof(Parcel) + length);
    return end->reserved->payload;
}

static void patch_commit(HcaLink *link, const HcaFrame *frame)
{
    Patch *end = patch_of(link);
    Patch *peer = end->peer;
    Parcel *parcel;

    if (!carries(end)) {
        return;
    }
    parcel = g_steal_pointer(&end->reserved);
    parcel->place = (GList){ .data = parcel };
    parcel->frame = *frame;
    parcel->frame.payload = parcel->payload;
    g_queue_push_tail_link(frame->header[0] >> 4 == HCA_MANAGEMENT_VL
                               ? &peer->management
                               : &peer->data,
                           &parcel->place);
    peer->bytes += sizeof(Parcel) + frame->payload_length;
}

static void patch_flush(HcaLink *link)
{
    Patch *peer = patch_of(link)->peer;

    if (peer && peer->bytes) {
        serve_soon(peer);
    }
}

static void patch_free(HcaLink *link)
{
    Patch *end = patch_of(link);

    patch_set_enabled(link, false);
    if (end->peer) {
        end->peer->peer = NULL;
    }
    end->machine->task_free(end->task);
    g_free(end->reserved);
    g_free(end);
}

static const HcaLinkOps patch_ops = {
    .set_enabled = patch_set_enabled,
    .set_held = patch_set_held,
    .reserve = patch_reserve,
    .commit = patch_commit,
    .flush = patch_flush,
    .free = patch_free,
};

HcaLink *hca_patch_new(HcaMachine *machine)
{
    Patch *end = g_new0(Patch, 1);

    end->link.ops = &patch_ops;
    end->machine = machine;
    end->task = machine->task_new(machine, serve, end);
    return &end->link;
}

void hca_patch_join(HcaLink *first, HcaLink *second)
{
    patch_of(first)->peer = patch_of(second);
    patch_of(second)->peer = patch_of(first);
}
