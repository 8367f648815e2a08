/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Queues packets by virtual lane, arbitrates, and discards those that expire.
 */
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
    HcaEgressQueue *from;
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

struct HcaLaneQueues {
    HcaTimer *timer;
    Lane lanes[LANES];
    unsigned waiting;
    unsigned own;
    Turn turns[PRIORITIES];
    uint64_t high_bytes; /* since the low table last had a turn */
    unsigned last_unlisted;
};

static HcaMachine *machine_of(const HcaEgressQueue *egress)
{
    return egress->port->node->machine;
}

static bool transmit(HcaEgressQueue *egress, const HcaPacket *packet)
{
    HcaNodePort *port = egress->port;
    uint8_t *room = hca_link_reserve(port->link, packet->length,
                                     packet->vl == HCA_MANAGEMENT_VL);

    if (room) {
        hca_copy_out(&egress->copier, room, packet->payload, packet->length);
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

static void remove_head(HcaEgressQueue *egress, Lane *lane)
{
    Waiting *head = g_queue_pop_head_link(&lane->packets)->data;

    if (head->from) {
        hca_ingress_set_backlog(&head->from->ingress, head->from->port->link,
                                head->from->ingress.waiting - sizeof(Waiting) -
                                    head->packet.length);
    } else {
        egress->queues->own--;
    }
    egress->queues->waiting--;
    lane->head_since = hca_now(machine_of(egress));
    g_free(head);
}

static void discard_head(HcaEgressQueue *egress, Lane *lane,
                         HcaPortCounter cause)
{
    hca_port_discard(egress->port, head_of(lane), cause);
    remove_head(egress, lane);
}

/* A stalled lane keeps no packet waiting, until one has found room again. */
static bool is_stalled(const HcaEgressQueue *egress, const Lane *lane)
{
    return lane->expired >= MAX(egress->port->stall_count, 1U);
}

static int64_t deadline_of(const HcaEgressQueue *egress, const Lane *lane)
{
    uint8_t code = egress->port->queue_lifetime;

    return lane->packets.length && code <= LONGEST_LIFETIME
               ? lane->head_since + (LIFETIME_UNIT << code)
               : INT64_MAX;
}

static void set_timer(HcaEgressQueue *egress)
{
    int64_t next = INT64_MAX;

    for (unsigned vl = 0; vl < LANES; vl++) {
        next = MIN(next, deadline_of(egress, &egress->queues->lanes[vl]));
    }
    if (next == INT64_MAX) {
        machine_of(egress)->timer_cancel(egress->queues->timer);
    } else {
        machine_of(egress)->timer_set(egress->queues->timer, next);
    }
}

static void lifetime_expired(void *opaque)
{
    HcaEgressQueue *egress = opaque;
    int64_t now = hca_now(machine_of(egress));

    /* A slow reader may have made room, but too little to send a wake-up. */
    hca_egress_queue_resume(egress);
    for (unsigned vl = 0; vl < LANES; vl++) {
        Lane *lane = &egress->queues->lanes[vl];

        if (deadline_of(egress, lane) <= now) {
            lane->expired += hca_packet_count(head_of(lane));
            do {
                discard_head(egress, lane, HCA_COUNT_LIFETIME_DISCARDS);
            } while (lane->packets.length && is_stalled(egress, lane));
        }
    }
    set_timer(egress);
}

/* The lane whose turn it is by one table, or NULL if none of them waits. */
static Lane *arbitrate_by_table(HcaEgressQueue *egress, unsigned priority)
{
    Turn *turn = &egress->queues->turns[priority];

    for (unsigned i = 0; i <= HCA_ARBITRATION_ENTRIES; i++) {
        const uint8_t *entry =
            &egress->port->arbitration[priority][turn->entry * 2];
        unsigned vl = entry[0] & 0xf;

        if (vl < LANES && egress->queues->lanes[vl].packets.length &&
            turn->spent < entry[1] * WEIGHT_BYTES) {
            return &egress->queues->lanes[vl];
        }
        *turn = (Turn){ (turn->entry + 1) % HCA_ARBITRATION_ENTRIES, 0 };
    }
    return NULL;
}

/* Lanes that no table lists take turns with what is left. */
static Lane *arbitrate_unlisted(HcaLaneQueues *queues)
{
    do {
        queues->last_unlisted = (queues->last_unlisted + 1) % LANES;
    } while (!queues->lanes[queues->last_unlisted].packets.length);
    return &queues->lanes[queues->last_unlisted];
}

static bool send_next(HcaEgressQueue *egress)
{
    HcaLaneQueues *queues = egress->queues;
    uint8_t limit = egress->port->vl_high_limit;
    bool low_is_due = limit != NO_HIGH_LIMIT &&
                      queues->high_bytes > (uint64_t)limit * HIGH_LIMIT_BYTES;
    unsigned priority = low_is_due ? LOW : HIGH;
    Lane *listed = arbitrate_by_table(egress, priority);
    Lane *lane;
    uint32_t bytes;

    if (!listed) {
        priority = low_is_due ? HIGH : LOW;
        listed = arbitrate_by_table(egress, priority);
    }
    lane = listed ? listed : arbitrate_unlisted(queues);
    if (!transmit(egress, head_of(lane))) {
        return false;
    }
    bytes = hca_packet_wire_bytes(head_of(lane));
    if (listed) {
        queues->turns[priority].spent += bytes;
        queues->high_bytes = priority == HIGH ? queues->high_bytes + bytes : 0;
    }
    lane->expired = 0;
    remove_head(egress, lane);
    return true;
}

void hca_egress_queue_resume(HcaEgressQueue *egress)
{
    if (egress->queues) {
        while (egress->queues->waiting && send_next(egress)) {
        }
        set_timer(egress);
    }
}

static void enqueue(HcaEgressQueue *egress, HcaEgressQueue *from,
                    const HcaPacket *packet)
{
    Lane *lane = &egress->queues->lanes[packet->vl];
    Waiting *waiting = g_malloc(sizeof(Waiting) + packet->length);

    *waiting = (Waiting){ { .data = waiting }, from, *packet };
    memcpy(waiting->payload, packet->payload, packet->length);
    waiting->packet.payload = waiting->payload;
    g_queue_push_tail_link(&lane->packets, &waiting->place);
    egress->queues->waiting++;
    if (from) {
        hca_ingress_set_backlog(&from->ingress, from->port->link,
                                from->ingress.waiting + sizeof(Waiting) +
                                    packet->length);
    } else {
        egress->queues->own++;
    }
    if (lane->packets.length == 1) {
        lane->head_since = hca_now(machine_of(egress));
        set_timer(egress);
    }
}

static void send_data(HcaEgressQueue *egress, HcaEgressQueue *from,
                      const HcaPacket *packet)
{
    HcaMachine *machine = machine_of(egress);
    HcaLaneQueues *queues = egress->queues;

    if (!(queues && queues->waiting) && transmit(egress, packet)) {
        if (queues) {
            queues->lanes[packet->vl].expired = 0;
        }
        return;
    }
    if (!queues) {
        queues = egress->queues = g_new0(HcaLaneQueues, 1);
        queues->timer = machine->timer_new(machine, HCA_CLOCK_VIRTUAL,
                                           lifetime_expired, egress);
    }
    if (is_stalled(egress, &queues->lanes[packet->vl])) {
        hca_port_discard(egress->port, packet, HCA_COUNT_LIFETIME_DISCARDS);
    } else if (!from && queues->own >= OWN_PACKETS) {
        hca_port_discard(egress->port, packet, HCA_COUNT_XMIT_DISCARDS);
    } else {
        enqueue(egress, from, packet);
    }
}

void hca_egress_queue_send(HcaEgressQueue *egress, HcaEgressQueue *from,
                           const HcaPacket *packet)
{
    if (packet->vl < LANES) {
        send_data(egress, from, packet);
    } else if (packet->vl != HCA_MANAGEMENT_VL) {
        hca_port_discard(egress->port, packet, HCA_COUNT_XMIT_DISCARDS);
    } else if (!transmit(egress, packet)) {
        /* VL15 has no flow control. */
        egress->port->counters[HCA_COUNT_VL15_DROPPED]++;
    }
}

void hca_egress_queue_clear(HcaEgressQueue *egress)
{
    if (!egress->queues) {
        return;
    }
    for (unsigned vl = 0; vl < LANES; vl++) {
        Lane *lane = &egress->queues->lanes[vl];

        while (lane->packets.length) {
            discard_head(egress, lane, HCA_COUNT_INACTIVE_DISCARDS);
        }
    }
    machine_of(egress)->timer_free(egress->queues->timer);
    g_clear_pointer(&egress->queues, g_free);
}
