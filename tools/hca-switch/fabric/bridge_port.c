/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queues frames by priority, and marks, drops or pauses when the queues grow.
 */
#include "fabric/bridge_port.h"

#include "link/record.h"

/* A sender that obeys XOFF has no more than a full cable to add. */
#define PFC_BACKSTOP (HCA_BRIDGE_XOFF_BYTES + 2 * HCA_RING_BYTES)

typedef struct Waiting {
    HcaBridgePort *from;
    size_t *backlog; /* that port's count for it */
    uint64_t ticket;
    HcaFrame frame;
    uint8_t payload[];
} Waiting;

static const HcaMac own_mac = { { 0x02, 0, 0, 0, 0, 0xfe } };

static int64_t now_of(const HcaBridgePort *port)
{
    return hca_now(port->machine);
}

static void set_timer(HcaBridgePort *port)
{
    int64_t next = port->pausing || port->pausing_priorities ? port->refresh_at
                                                             : INT64_MAX;
    int64_t now = now_of(port);

    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        const HcaBridgeQueue *queue = &port->queues[i];

        if (queue->frames.length) {
            next = MIN(next, queue->moved_at + HCA_BRIDGE_STALL_TIMEOUT);
            next = MIN(next, queue->paused_until > now ? queue->paused_until
                                                       : INT64_MAX);
        }
    }
    if (next == INT64_MAX) {
        port->machine->timer_cancel(port->timer);
    } else {
        port->machine->timer_set(port->timer, next);
    }
}

static bool transmit(HcaBridgePort *port, const HcaFrame *frame, bool urgent)
{
    uint8_t *room = hca_link_reserve(port->link, frame->payload_length, urgent);

    if (room) {
        memcpy(room, frame->payload, frame->payload_length);
        hca_link_commit(port->link, frame);
        hca_link_flush(port->link);
    }
    return room != NULL;
}

/* A lost XOFF is made up for by the backstop, and a lost XON by time. */
static void send_pause(HcaBridgePort *port, bool is_pfc, uint8_t priorities,
                       uint16_t quanta)
{
    HcaPause pause = hca_pause_of(is_pfc, priorities, quanta);
    uint8_t bytes[HCA_MIN_FRAME];

    if (priorities) {
        hca_pause_build(&pause, &own_mac, bytes);
        transmit(
            port,
            &(HcaFrame){ .payload = bytes, .payload_length = sizeof(bytes) },
            true);
    }
}

/* Each pause ends at half of the backlog that starts it. */
static bool is_too_much(size_t backlog, size_t limit, bool so_far)
{
    return backlog > (so_far ? limit / 2 : limit);
}

static void control_flow(HcaBridgePort *port)
{
    bool pausing =
        is_too_much(port->by_pause, HCA_INGRESS_BYTES, port->pausing);
    uint8_t before = port->pausing_priorities;
    uint8_t priorities = 0;
    bool held = pausing;

    for (unsigned i = 0; i < HCA_PRIORITIES; i++) {
        priorities |=
            is_too_much(port->by_pfc[i], HCA_BRIDGE_XOFF_BYTES, before >> i & 1)
            << i;
        held |= port->by_pfc[i] > PFC_BACKSTOP;
    }
    if (pausing != port->pausing || priorities != before) {
        if (!port->pausing && !before) {
            port->refresh_at = now_of(port) + HCA_PAUSE_REFRESH;
        }
        send_pause(port, false,
                   pausing != port->pausing ? HCA_ALL_PRIORITIES : 0,
                   pausing ? HCA_XOFF : HCA_XON);
        send_pause(port, true, priorities & ~before, HCA_XOFF);
        send_pause(port, true, before & ~priorities, HCA_XON);
        port->pausing = pausing;
        port->pausing_priorities = priorities;
        set_timer(port);
    }
    if (held != port->held) {
        port->held = held;
        hca_link_set_held(port->link, held);
    }
}

static size_t size_of(const HcaFrame *frame)
{
    return sizeof(Waiting) + frame->payload_length;
}

static void remove_head(HcaBridgeQueue *queue)
{
    g_autofree Waiting *head = g_queue_pop_head(&queue->frames);

    queue->bytes -= size_of(&head->frame);
    *head->backlog -= size_of(&head->frame);
    control_flow(head->from);
}

static void discard(HcaBridgeQueue *queue)
{
    while (queue->frames.length) {
        remove_head(queue);
    }
}

/* Of those that are not paused, the one whose frame came first; or NULL. */
static HcaBridgeQueue *next_queue(HcaBridgePort *port, int64_t now)
{
    HcaBridgeQueue *next = NULL;
    uint64_t first = UINT64_MAX;

    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        const Waiting *head = g_queue_peek_head(&port->queues[i].frames);

        if (head && head->ticket < first &&
            port->queues[i].paused_until <= now) {
            first = head->ticket;
            next = &port->queues[i];
        }
    }
    return next;
}

/* A queue that waits behind others that move has not stalled. */
static void note_progress(HcaBridgePort *port, int64_t now)
{
    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        if (port->queues[i].paused_until <= now) {
            port->queues[i].moved_at = now;
            port->queues[i].stalled = false;
        }
    }
}

void hca_bridge_port_resume(HcaBridgePort *port)
{
    int64_t now = now_of(port);
    HcaBridgeQueue *queue;

    while (
        (queue = next_queue(port, now)) &&
        transmit(port, &((Waiting *)queue->frames.head->data)->frame, false)) {
        note_progress(port, now);
        remove_head(queue);
    }
    set_timer(port);
}

static void timer_expired(void *opaque)
{
    HcaBridgePort *port = opaque;
    int64_t now = now_of(port);

    /* A slow reader may have made room, but too little to send a wake-up. */
    hca_bridge_port_resume(port);
    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        HcaBridgeQueue *queue = &port->queues[i];

        if (queue->frames.length &&
            now - queue->moved_at >= HCA_BRIDGE_STALL_TIMEOUT) {
            queue->stalled = true;
            discard(queue);
        }
    }
    if (now >= port->refresh_at) {
        port->refresh_at = now + HCA_PAUSE_REFRESH;
        send_pause(port, false, port->pausing ? HCA_ALL_PRIORITIES : 0,
                   HCA_XOFF);
        send_pause(port, true, port->pausing_priorities, HCA_XOFF);
    }
    set_timer(port);
}

static unsigned priority_of(const HcaFrame *frame, const HcaEthernet *header)
{
    if (frame->trail.flow_control) {
        return frame->trail.flow_control % HCA_PRIORITIES;
    }
    return header->tagged ? header->tag >> HCA_VLAN_PRIORITY_SHIFT : 0;
}

static size_t *backlog_for(HcaBridgePort *from, const HcaFrame *frame)
{
    uint8_t control = frame->trail.flow_control;

    if (from->policy.lossy || control & HCA_HELD_BY_NOTHING) {
        return &from->by_nothing;
    }
    return control & HCA_HELD_BY_PFC ? &from->by_pfc[control % HCA_PRIORITIES]
                                     : &from->by_pause;
}

/*
 * By the sender's own share of the queue, as switches with fair marking do. A
 * burst gets one mark for all its packets, too few for chance alone to be fair.
 */
static bool deserves_mark(const HcaBridgeQueue *queue, size_t backlog)
{
    return MIN(queue->bytes, backlog) >
           (size_t)g_random_int_range(HCA_BRIDGE_ECN_MIN, HCA_BRIDGE_ECN_MAX);
}

void hca_bridge_port_forward(HcaBridgePort *from, HcaBridgePort *to,
                             const HcaFrame *frame, const HcaEthernet *header)
{
    HcaBridgeQueue *queue = &to->queues[priority_of(frame, header)];
    size_t *backlog = backlog_for(from, frame);
    int64_t now = now_of(to);
    Waiting *waiting;

    if (!queue->frames.length && queue->paused_until <= now &&
        !next_queue(to, now) && transmit(to, frame, false)) {
        queue->stalled = false;
        return;
    }
    if (queue->stalled ||
        (backlog == &from->by_nothing && *backlog >= HCA_INGRESS_BYTES)) {
        return;
    }
    waiting = g_malloc(size_of(frame));
    *waiting = (Waiting){ from, backlog, to->next_ticket++, *frame };
    waiting->frame.payload =
        memcpy(waiting->payload, frame->payload, frame->payload_length);
    if (to->policy.ecn && deserves_mark(queue, *backlog)) {
        hca_frame_mark_congestion(&waiting->frame, waiting->payload);
    }
    g_queue_push_tail(&queue->frames, waiting);
    queue->bytes += size_of(frame);
    *backlog += size_of(frame);
    if (queue->frames.length == 1) {
        queue->moved_at = now;
        set_timer(to);
    }
    control_flow(from);
}

void hca_bridge_port_obey(HcaBridgePort *port, const HcaPause *pause)
{
    int64_t now = now_of(port);

    for (unsigned i = 0; i < HCA_PRIORITIES && !port->policy.lossy; i++) {
        if (pause->priorities >> i & 1) {
            port->queues[i].paused_until =
                now + (int64_t)pause->quanta[i] * HCA_PAUSE_QUANTUM;
        }
    }
    hca_bridge_port_resume(port);
}

void hca_bridge_port_empty(HcaBridgePort *port)
{
    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        discard(&port->queues[i]);
        port->queues[i] = (HcaBridgeQueue){ 0 };
    }
    set_timer(port);
}

void hca_bridge_port_init(HcaBridgePort *port, HcaMachine *machine,
                          HcaLink *link, HcaBridgePolicy policy)
{
    *port = (HcaBridgePort){
        .machine = machine,
        .link = link,
        .policy = policy,
        .timer =
            machine->timer_new(machine, HCA_CLOCK_VIRTUAL, timer_expired, port),
    };
}

void hca_bridge_port_fini(HcaBridgePort *port)
{
    for (size_t i = 0; i < HCA_PRIORITIES; i++) {
        g_queue_clear_full(&port->queues[i].frames, g_free);
    }
    port->machine->timer_free(port->timer);
    hca_link_free(port->link);
}
