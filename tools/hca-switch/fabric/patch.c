/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A patch cable: an HcaLink between two nodes of this process. */
#include "fabric/patch.h"

/* Four bursts of 64 KiB keep a stream flowing. */
#define ROOM (256 << 10)
#define URGENT_ROOM (2 * ROOM)
/* Then the other cables get their turn. */
#define BATCH_FRAMES 64

typedef struct QueuedFrame {
    GList place;
    HcaFrame frame;
    uint8_t payload[];
} QueuedFrame;

typedef struct Patch Patch;
struct Patch {
    HcaLink link;
    HcaMachine *machine;
    HcaTask *task;
    Patch *peer;
    QueuedFrame *reserved;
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

static void schedule_receive(Patch *end)
{
    end->machine->task_schedule(end->task);
}

static bool is_up(const Patch *end)
{
    return end->carrier && !end->interrupted;
}

static QueuedFrame *dequeue_frame(Patch *end, bool data_too)
{
    GList *place = g_queue_pop_head_link(
        end->management.length || !data_too ? &end->management : &end->data);
    QueuedFrame *queued = place ? place->data : NULL;

    if (queued) {
        end->bytes -= sizeof(QueuedFrame) + queued->frame.payload_length;
    }
    return queued;
}

static void discard_input(Patch *end)
{
    while (end->bytes) {
        g_free(dequeue_frame(end, true));
    }
}

/* Returns whether there is more to receive. */
static bool receive_batch(Patch *end)
{
    HcaLink *link = &end->link;
    unsigned count = 0;
    QueuedFrame *queued;

    while (count < BATCH_FRAMES && (queued = dequeue_frame(end, !end->held))) {
        link->owner->receive(link->opaque, &queued->frame);
        g_free(queued);
        count++;
    }
    if (count) {
        link->owner->received(link->opaque);
    }
    if (count && end->peer && end->peer->refused) {
        schedule_receive(end->peer);
    }
    return count == BATCH_FRAMES;
}

static void set_carrier(Patch *end, bool present)
{
    end->carrier = present;
    end->interrupted = false;
    end->link.owner->carrier(end->link.opaque, present);
    if (end->peer) {
        schedule_receive(end->peer);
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
        schedule_receive(end);
    } else if (end->interrupted) {
        discard_input(end);
        set_carrier(end, false);
        schedule_receive(end);
    }
    if (end->refused && (!is_up(end) || end->peer->bytes <= ROOM / 2)) {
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
    discard_input(end);
    if (end->peer) {
        end->peer->interrupted = end->peer->carrier;
        if (!end->peer->carrier) {
            discard_input(end->peer);
        }
        schedule_receive(end->peer);
        schedule_receive(end);
    }
}

static void patch_set_held(HcaLink *link, bool held)
{
    patch_of(link)->held = held;
    schedule_receive(patch_of(link));
}

static uint8_t *patch_reserve(HcaLink *link, uint32_t length, bool urgent)
{
    Patch *end = patch_of(link);

    g_clear_pointer(&end->reserved, g_free);
    if (is_up(end) && end->peer->bytes >= (urgent ? URGENT_ROOM : ROOM)) {
        end->refused = true;
        return NULL;
    }
    end->reserved = g_malloc(sizeof(QueuedFrame) + length);
    return end->reserved->payload;
}

static void patch_commit(HcaLink *link, const HcaFrame *frame)
{
    Patch *end = patch_of(link);
    Patch *peer = end->peer;
    QueuedFrame *queued;

    if (!is_up(end)) {
        return;
    }
    queued = g_steal_pointer(&end->reserved);
    queued->place = (GList){ .data = queued };
    queued->frame = *frame;
    queued->frame.payload = queued->payload;
    g_queue_push_tail_link(frame->header[0] >> 4 == HCA_MANAGEMENT_VL
                               ? &peer->management
                               : &peer->data,
                           &queued->place);
    peer->bytes += sizeof(QueuedFrame) + frame->payload_length;
}

static void patch_flush(HcaLink *link)
{
    Patch *peer = patch_of(link)->peer;

    if (peer && peer->bytes) {
        schedule_receive(peer);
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

static bool check_peer(HcaLoader *loader, void *owner)
{
    const Patch *end = owner;

    return end->peer || !end->carrier;
}

static const HcaStateField fields[] = {
    HCA_RECORD("link", Patch, link, hca_link_fields),
    HCA_NUMBER("enabled", Patch, enabled),
    HCA_NUMBER("carrier", Patch, carrier),
    HCA_NUMBER("interrupted", Patch, interrupted),
    HCA_POST_LOAD(check_peer),
    { 0 },
};

static void patch_save(HcaLink *link, HcaSaver *saver)
{
    hca_save_fields(saver, fields, patch_of(link));
}

static bool patch_load(HcaLink *link, HcaLoader *loader)
{
    schedule_receive(patch_of(link));
    return hca_load_fields(loader, fields, patch_of(link));
}

static const HcaLinkOps patch_ops = {
    .set_enabled = patch_set_enabled,
    .set_held = patch_set_held,
    .reserve = patch_reserve,
    .commit = patch_commit,
    .flush = patch_flush,
    .free = patch_free,
    .save = patch_save,
    .load = patch_load,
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
