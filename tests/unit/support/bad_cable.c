/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "bad_cable.h"

#include <string.h>

/* Small, so that senders meet back-pressure. */
#define CAPACITY 48
#define BATCH 16
#define REORDER_DISTANCE 6
/* Of one packet. With its response's, they stay within a QP's eight tries. */
#define MOST_LOSSES 3

typedef struct End {
    HcaLink link;
    BadCable *cable;
    struct End *peer;
    HcaTask *task;
    GQueue incoming;    /* of HcaFrame, each followed by its payload */
    GHashTable *losses; /* counts, by operation and PSN */
    bool enabled;
    bool carrier;
    bool refused;
    uint64_t sent;
    uint8_t room[HCA_MAX_BURST];
} End;

struct BadCable {
    HcaMachine *m;
    GRand *random;
    Faults faults;
    End ends[2];
};

static bool happens(BadCable *cable, int percent)
{
    return g_rand_int_range(cable->random, 0, 100) < percent;
}

static bool loses(End *end, const HcaPacket *packet)
{
    int percent = end->cable->faults.loss;
    void *key = GUINT_TO_POINTER(packet->opcode.operation << 24 | packet->psn);
    guint before = GPOINTER_TO_UINT(g_hash_table_lookup(end->losses, key));

    if (!happens(end->cable, percent) ||
        (percent < 100 && before >= MOST_LOSSES)) {
        return false;
    }
    g_hash_table_insert(end->losses, key, GUINT_TO_POINTER(before + 1));
    return true;
}

static void enqueue(End *to, const HcaPacket *packet)
{
    BadCable *cable = to->cable;
    HcaFrame *frame = g_malloc(sizeof(*frame) + packet->length);
    int place = (int)to->incoming.length;

    hca_packet_build(packet, frame);
    frame->payload = (const uint8_t *)(frame + 1);
    if (packet->length) {
        memcpy(frame + 1, packet->payload, packet->length);
    }
    if (happens(cable, cable->faults.reordering)) {
        place -= g_rand_int_range(cable->random, 1, REORDER_DISTANCE);
    }
    g_queue_push_nth(&to->incoming, frame, MAX(place, 0));
    cable->m->task_schedule(to->task);
}

static void commit(HcaLink *link, const HcaFrame *frame)
{
    End *end = (End *)link;
    BadCable *cable = end->cable;
    HcaFrame placed = *frame;
    HcaPacket burst;
    HcaPacket piece;

    placed.payload = end->room;
    g_assert_true(hca_packet_parse(&burst, &placed));
    end->sent += burst.length;
    for (int first = 0, count = 0; first < (int)hca_packet_count(&burst);
         first += count) {
        int left = (int)hca_packet_count(&burst) - first;

        count = happens(cable, 50)
                    ? 1
                    : g_rand_int_range(cable->random, 1, left + 1);
        hca_packet_slice(&burst, first, count, &piece);
        if (!loses(end, &piece)) {
            enqueue(end->peer, &piece);
        }
        if (happens(cable, cable->faults.duplication)) {
            enqueue(end->peer, &piece);
        }
    }
}

static void receive_batch(HcaLink *link)
{
    End *end = (End *)link;
    HcaLink *sender = &end->peer->link;

    if (end->cable->faults.stalled || !end->incoming.head) {
        return;
    }
    for (int i = 0; i < BATCH && end->incoming.head; i++) {
        g_autofree HcaFrame *frame = g_queue_pop_head(&end->incoming);

        link->owner->receive(link->opaque, frame);
    }
    link->owner->received(link->opaque);
    /* As on a real one, a refused sender hears of room only at low water. */
    if (end->peer->refused && end->incoming.length <= CAPACITY / 2) {
        end->peer->refused = false;
        sender->owner->writable(sender->opaque);
    }
    end->cable->m->task_schedule(end->task);
}

static void run(void *opaque)
{
    End *end = opaque;
    bool carrier = end->enabled && end->peer->enabled;

    if (carrier != end->carrier) {
        end->carrier = carrier;
        end->link.owner->carrier(end->link.opaque, carrier);
    }
    receive_batch(&end->link);
}

static void wake(BadCable *cable)
{
    for (unsigned i = 0; i < 2; i++) {
        if (cable->ends[i].task) {
            cable->m->task_schedule(cable->ends[i].task);
        }
    }
}

static void set_enabled(HcaLink *link, bool enabled)
{
    End *end = (End *)link;

    end->enabled = enabled;
    end->carrier &= enabled;
    wake(end->cable);
}

static uint8_t *reserve(HcaLink *link, uint32_t length, bool urgent)
{
    End *end = (End *)link;

    if (!urgent && end->peer->incoming.length >= CAPACITY) {
        end->refused = true;
        return NULL;
    }
    return end->room;
}

static bool peer_is_paused(HcaLink *link)
{
    return false;
}

/* commit() has woken the peer. */
static void flush(HcaLink *link)
{
}

static uint64_t mark(HcaLink *link)
{
    return 1;
}

static bool delivered(HcaLink *link, uint64_t position)
{
    return !((End *)link)->peer->incoming.head;
}

static void free_end(HcaLink *link)
{
    End *end = (End *)link;
    BadCable *cable = end->cable;

    g_queue_clear_full(&end->incoming, g_free);
    g_hash_table_destroy(end->losses);
    g_clear_pointer(&end->task, cable->m->task_free);
    if (!end->peer->task) {
        g_rand_free(cable->random);
        g_free(cable);
    }
}

BadCable *bad_cable_new(HcaMachine *m, guint32 seed, HcaLink *ends[2])
{
    static const HcaLinkOps ops = {
        .set_enabled = set_enabled,
        .peer_is_paused = peer_is_paused,
        .reserve = reserve,
        .commit = commit,
        .flush = flush,
        .poll = receive_batch,
        .mark = mark,
        .delivered = delivered,
        .free = free_end,
    };
    BadCable *cable = g_new0(BadCable, 1);

    cable->m = m;
    cable->random = g_rand_new_with_seed(seed);
    for (unsigned i = 0; i < 2; i++) {
        End *end = &cable->ends[i];

        end->link.ops = &ops;
        end->cable = cable;
        end->losses = g_hash_table_new(NULL, NULL);
        end->peer = &cable->ends[!i];
        end->task = m->task_new(m, run, end);
        ends[i] = &end->link;
    }
    return cable;
}

Faults *bad_cable_faults(BadCable *cable)
{
    wake(cable);
    return &cable->faults;
}

uint64_t bad_cable_sent(const BadCable *cable, unsigned end)
{
    return cable->ends[end].sent;
}

void bad_cable_inject(BadCable *cable, unsigned end, const HcaPacket *packet)
{
    enqueue(cable->ends[end].peer, packet);
}
