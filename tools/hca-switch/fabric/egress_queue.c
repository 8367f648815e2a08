/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/egress_queue.h"

#include <string.h>

#define LANES 8
/* The switch's own packets have no cable to hold back. */
#define OWN_PACKETS 1024
#define LIFETIME_UNIT 4096LL
#define LONGEST_LIFETIME 19 /* any higher code is for ever */
#define WEIGHT_BYTES 64
#define HIGH_LIMIT_BYTES 4096
#define NO_HIGH_LIMIT 255

enum {
    LOW,
    HIGH,
    PRIORITIES
};

typedef struct Waiting {
    GList place;
    HcaOutlet *from;
    HcaPacket packet;
    uint8_t payload[];
} Waiting;

typedef struct Lane {
    GQueue packets;
    int64_t head_since;
    unsigned expired; /* packets in a row */
} Lane;

/* Where an arbitration table stands. */
typedef struct Turn {
    unsigned entry;
    uint32_t spent;
} Turn;

struct HcaQueues {
    HcaTimer *timer;
    Lane lanes[LANES];
    unsigned waiting;
    unsigned own;
    Turn turns[PRIORITIES];
    uint64_t high_bytes; /* since the low table last had a turn */
    unsigned last_unlisted;
};

static HcaMachine *machine_of(const HcaOutlet *outlet)
{
    return outlet->port->node->machine;
}

static bool transmit(HcaOutlet *outlet, const HcaPacket *packet)
{
    HcaNodePort *port = outlet->port;
    uint8_t *room = hca_link_reserve(port->link, packet->length,
                                     packet->vl == HCA_MANAGEMENT_VL);

    if (room) {
        hca_copy_out(&outlet->copier, room, packet->payload, packet->length);
        hca_port_transmit(port, packet);
        /* A peer that is woken takes our core, which a stream still needs. */
        (packet->burst_mtu ? hca_link_flush_soon : hca_link_flush)(port->link);
    }
    return room != NULL;
}

static const HcaPacket *head_of(Lane *lane)
{
    return &((Waiting *)g_queue_peek_head(&lane->packets))->packet;
}

static void remove_head(HcaOutlet *outlet, Lane *lane)
{
    Waiting *head = g_queue_pop_head_link(&lane->packets)->data;

    if (head->from) {
        hca_intake_set(&head->from->intake, head->from->port->link,
                       head->from->intake.waiting - sizeof(Waiting) -
                           head->packet.length);
    } else {
        outlet->queues->own--;
    }
    outlet->queues->waiting--;
    lane->head_since = hca_now(machine_of(outlet));
    g_free(head);
}

static void discard_head(HcaOutlet *outlet, Lane *lane, HcaPortCounter cause)
{
    hca_port_discard(outlet->port, head_of(lane), cause);
    remove_head(outlet, lane);
}

/* A stalled lane keeps no packet waiting, until one has found room again. */
static bool is_stalled(const HcaOutlet *outlet, const Lane *lane)
{
    return lane->expired >= MAX(outlet->port->stall_count, 1U);
}

static int64_t deadline_of(const HcaOutlet *outlet, const Lane *lane)
{
    uint8_t code = outlet->port->queue_lifetime;

    return lane->packets.length && code <= LONGEST_LIFETIME
               ? lane->head_since + (LIFETIME_UNIT << code)
               : INT64_MAX;
}

static void set_timer(HcaOutlet *outlet)
{
    int64_t next = INT64_MAX;

    for (unsigned vl = 0; vl < LANES; vl++) {
        next = MIN(next, deadline_of(outlet, &outlet->queues->lanes[vl]));
    }
    if (next == INT64_MAX) {
        machine_of(outlet)->timer_cancel(outlet->queues->timer);
    } else {
        machine_of(outlet)->timer_set(outlet->queues->timer, next);
    }
}

static void expire(void *opaque)
{
    HcaOutlet *outlet = opaque;
    int64_t now = hca_now(machine_of(outlet));

    /* A slow reader may have made room, though not enough to tell of. */
    hca_outlet_resume(outlet);
    for (unsigned vl = 0; vl < LANES; vl++) {
        Lane *lane = &outlet->queues->lanes[vl];

        if (deadline_of(outlet, lane) <= now) {
            lane->expired += hca_packet_count(head_of(lane));
            do {
                discard_head(outlet, lane, HCA_COUNT_LIFETIME_DISCARDS);
            } while (lane->packets.length && is_stalled(outlet, lane));
        }
    }
    set_timer(outlet);
}

/* The lane whose turn it is by one table, or NULL if none of them waits. */
static Lane *next_listed(HcaOutlet *outlet, unsigned priority)
{
    Turn *turn = &outlet->queues->turns[priority];

    for (unsigned i = 0; i <= HCA_ARBITRATION_ENTRIES; i++) {
        const uint8_t *entry =
            &outlet->port->arbitration[priority][turn->entry * 2];
        unsigned vl = entry[0] & 0xf;

        if (vl < LANES && outlet->queues->lanes[vl].packets.length &&
            turn->spent < entry[1] * WEIGHT_BYTES) {
            return &outlet->queues->lanes[vl];
        }
        *turn = (Turn){ (turn->entry + 1) % HCA_ARBITRATION_ENTRIES, 0 };
    }
    return NULL;
}

/* Lanes that no table lists take turns with what is left. */
static Lane *next_unlisted(HcaQueues *queues)
{
    do {
        queues->last_unlisted = (queues->last_unlisted + 1) % LANES;
    } while (!queues->lanes[queues->last_unlisted].packets.length);
    return &queues->lanes[queues->last_unlisted];
}

static bool send_next(HcaOutlet *outlet)
{
    HcaQueues *queues = outlet->queues;
    uint8_t limit = outlet->port->vl_high_limit;
    bool low_is_due = limit != NO_HIGH_LIMIT &&
                      queues->high_bytes > (uint64_t)limit * HIGH_LIMIT_BYTES;
    unsigned priority = low_is_due ? LOW : HIGH;
    Lane *listed = next_listed(outlet, priority);
    Lane *lane;
    uint32_t bytes;

    if (!listed) {
        priority = low_is_due ? HIGH : LOW;
        listed = next_listed(outlet, priority);
    }
    lane = listed ? listed : next_unlisted(queues);
    if (!transmit(outlet, head_of(lane))) {
        return false;
    }
    bytes = hca_packet_wire_bytes(head_of(lane));
    if (listed) {
        queues->turns[priority].spent += bytes;
        queues->high_bytes = priority == HIGH ? queues->high_bytes + bytes : 0;
    }
    lane->expired = 0;
    remove_head(outlet, lane);
    return true;
}

void hca_outlet_resume(HcaOutlet *outlet)
{
    if (outlet->queues) {
        while (outlet->queues->waiting && send_next(outlet)) {
        }
        set_timer(outlet);
    }
}

static void enqueue(HcaOutlet *outlet, HcaOutlet *from, const HcaPacket *packet)
{
    Lane *lane = &outlet->queues->lanes[packet->vl];
    Waiting *waiting = g_malloc(sizeof(Waiting) + packet->length);

    *waiting = (Waiting){ { .data = waiting }, from, *packet };
    memcpy(waiting->payload, packet->payload, packet->length);
    waiting->packet.payload = waiting->payload;
    g_queue_push_tail_link(&lane->packets, &waiting->place);
    outlet->queues->waiting++;
    if (from) {
        hca_intake_set(&from->intake, from->port->link,
                       from->intake.waiting + sizeof(Waiting) + packet->length);
    } else {
        outlet->queues->own++;
    }
    if (lane->packets.length == 1) {
        lane->head_since = hca_now(machine_of(outlet));
        set_timer(outlet);
    }
}

static void send_data(HcaOutlet *outlet, HcaOutlet *from,
                      const HcaPacket *packet)
{
    HcaMachine *machine = machine_of(outlet);
    HcaQueues *queues = outlet->queues;

    if (!(queues && queues->waiting) && transmit(outlet, packet)) {
        if (queues) {
            queues->lanes[packet->vl].expired = 0;
        }
        return;
    }
    if (!queues) {
        queues = outlet->queues = g_new0(HcaQueues, 1);
        queues->timer =
            machine->timer_new(machine, HCA_CLOCK_VIRTUAL, expire, outlet);
    }
    if (is_stalled(outlet, &queues->lanes[packet->vl])) {
        hca_port_discard(outlet->port, packet, HCA_COUNT_LIFETIME_DISCARDS);
    } else if (!from && queues->own >= OWN_PACKETS) {
        hca_port_discard(outlet->port, packet, HCA_COUNT_XMIT_DISCARDS);
    } else {
        enqueue(outlet, from, packet);
    }
}

void hca_outlet_send(HcaOutlet *outlet, HcaOutlet *from,
                     const HcaPacket *packet)
{
    if (packet->vl < LANES) {
        send_data(outlet, from, packet);
    } else if (packet->vl != HCA_MANAGEMENT_VL) {
        hca_port_discard(outlet->port, packet, HCA_COUNT_XMIT_DISCARDS);
    } else if (!transmit(outlet, packet)) {
        /* VL15 has no flow control. */
        outlet->port->counters[HCA_COUNT_VL15_DROPPED]++;
    }
}

void hca_outlet_clear(HcaOutlet *outlet)
{
    if (!outlet->queues) {
        return;
    }
    for (unsigned vl = 0; vl < LANES; vl++) {
        Lane *lane = &outlet->queues->lanes[vl];

        while (lane->packets.length) {
            discard_head(outlet, lane, HCA_COUNT_INACTIVE_DISCARDS);
        }
    }
    machine_of(outlet)->timer_free(outlet->queues->timer);
    g_clear_pointer(&outlet->queues, g_free);
}
