/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A link that wraps another, to pull it, slow it or pass it through fault
 * lanes.
 */
#include "port/fault_link.h"

#include "base/trace.h"
#include "fault/health.h"
#include "port/fault_lane.h"

#include <string.h>

#define ALL_ABILITIES UINT32_MAX
#define RATES ((1U << HCA_ABILITY_MTU_SHIFT) - 1)
/* How far ahead of a slowed link's rate it may get, as timers are coarse. */
#define PACING_SLACK (2 * HCA_MS)

/* Keeps one direction of a slowed link to its rate. */
typedef struct Pace {
    int64_t busy_until;
    HcaSoftTimer timer; /* set while it waits */
} Pace;

typedef struct FaultLink {
    HcaLink link;
    HcaLink *inner;
    HcaPort *port;
    bool enabled;
    bool held;
    bool carrier;
    bool pulled;
    uint32_t allowed_abilities;

    HcaFaultLane in;
    HcaFaultLane out;
    Pace in_pace;
    Pace out_pace;
    uint8_t *scratch; /* for a payload that must go through the lane */
    bool in_scratch;
    GQueue backlog; /* frames from the lane that found the cable full */
    size_t backlog_bytes;
} FaultLink;

static FaultLink *of(HcaLink *link)
{
    return HCA_CONTAINER(link, FaultLink, link);
}

static void trace(const HcaFaultLane *lane, const HcaFrame *frame)
{
    HcaTracedFrame traced = {
        .frame = frame,
        .port = lane->port->number,
        .ethernet = hca_port_is_ethernet(lane->port),
        .on_cable = lane->on_cable,
        .inbound = lane->inbound,
    };

    HCA_TRACE(lane->port->adapter->machine, frame, &traced);
}

/* Returns whether the direction must now wait. */
static bool spend_time(FaultLink *self, Pace *pace, const HcaFrame *frame)
{
    HcaAdapter *adapter = self->port->adapter;
    int64_t bytes = frame->header_length + frame->payload_length;
    uint32_t rate;
    int64_t now;

    if (self->allowed_abilities == ALL_ABILITIES &&
        !hca_faults_active(adapter, 1U << HCA_FAULT_PCIE_SLOW)) {
        return false;
    }
    rate = hca_pcie_limit(adapter);
    rate = MIN(rate ? rate : UINT32_MAX, hca_port_rate(self->port->ib));
    now = hca_now(adapter->machine);
    pace->busy_until = MAX(pace->busy_until, now) + 8 * HCA_US * bytes / rate;
    if (pace->busy_until - now <= PACING_SLACK) {
        return false;
    }
    hca_soft_timer_set(&adapter->timers, &pace->timer,
                       pace->busy_until - now - PACING_SLACK / 2);
    return true;
}

static bool try_send(FaultLink *self, const HcaFrame *frame)
{
    uint8_t *room = hca_link_reserve(self->inner, frame->payload_length, false);
    HcaFrame placed = *frame;

    if (room) {
        placed.payload = memcpy(room, frame->payload, frame->payload_length);
        hca_link_commit(self->inner, &placed);
    }
    return room;
}

static void pass_out(HcaFaultLane *lane, const HcaFrame *frame)
{
    FaultLink *self = HCA_CONTAINER(lane, FaultLink, out);

    if ((self->backlog.head || !try_send(self, frame)) &&
        self->backlog_bytes + hca_frame_copy_size(frame) <= HCA_LANE_BYTES) {
        self->backlog_bytes += hca_frame_copy_size(frame);
        g_queue_push_tail(&self->backlog, hca_frame_copy(frame));
    }
}

static void passed_out_late(HcaFaultLane *lane)
{
    hca_link_flush(HCA_CONTAINER(lane, FaultLink, out)->inner);
}

static void pass_in(HcaFaultLane *lane, const HcaFrame *frame)
{
    HcaLink *link = &HCA_CONTAINER(lane, FaultLink, in)->link;

    trace(lane, frame);
    link->owner->receive(link->opaque, frame);
}

static void passed_in_late(HcaFaultLane *lane)
{
    HcaLink *link = &HCA_CONTAINER(lane, FaultLink, in)->link;

    link->owner->received(link->opaque);
}

static void lose_frames(FaultLink *self)
{
    hca_fault_lane_clear(&self->in);
    hca_fault_lane_clear(&self->out);
    g_queue_clear_full(&self->backlog, g_free);
    self->backlog_bytes = 0;
}

static void inner_receive(void *opaque, const HcaFrame *frame)
{
    FaultLink *self = opaque;

    if (spend_time(self, &self->in_pace, frame)) {
        hca_link_set_held(self->inner, true);
    }
    if (hca_fault_lane_is_active(&self->in)) {
        hca_fault_lane_send(&self->in, frame);
    } else {
        pass_in(&self->in, frame);
    }
}

static void inner_received(void *opaque)
{
    HcaLink *link = &((FaultLink *)opaque)->link;

    link->owner->received(link->opaque);
}

static void inner_writable(void *opaque)
{
    FaultLink *self = opaque;

    while (self->backlog.head) {
        HcaFrameCopy *kept = self->backlog.head->data;

        if (!try_send(self, &kept->frame)) {
            return;
        }
        self->backlog_bytes -= hca_frame_copy_size(&kept->frame);
        g_free(g_queue_pop_head(&self->backlog));
    }
    hca_link_flush(self->inner);
    self->link.owner->writable(self->link.opaque);
}

static void inner_carrier(void *opaque, bool present)
{
    FaultLink *self = opaque;
    HcaLink *link = &self->link;
    uint32_t peer = self->inner->peer_abilities;

    self->carrier = present;
    if (!present) {
        lose_frames(self);
    }
    /* A peer that tells nothing must not hide the limit from the port. */
    if (!(peer & RATES) && self->allowed_abilities != ALL_ABILITIES) {
        peer |= link->abilities & RATES;
    }
    link->peer_abilities = peer & self->allowed_abilities;
    link->owner->carrier(link->opaque, present);
}

static const HcaLinkOwner inner_owner = {
    .receive = inner_receive,
    .received = inner_received,
    .writable = inner_writable,
    .carrier = inner_carrier,
};

static void in_pace_ended(HcaSoftTimer *timer)
{
    FaultLink *self = HCA_CONTAINER(timer, FaultLink, in_pace.timer);

    hca_link_set_held(self->inner, self->held);
}

static void out_pace_ended(HcaSoftTimer *timer)
{
    inner_writable(HCA_CONTAINER(timer, FaultLink, out_pace.timer));
}

static void set_enabled(HcaLink *link, bool enabled)
{
    FaultLink *self = of(link);

    self->enabled = enabled;
    if (!enabled) {
        self->carrier = false;
        lose_frames(self);
    }
    self->inner->abilities = link->abilities & self->allowed_abilities;
    hca_link_set_enabled(self->inner, enabled && !self->pulled);
}

static void set_paused(HcaLink *link, bool paused)
{
    hca_link_set_paused(of(link)->inner, paused);
}

static void set_held(HcaLink *link, bool held)
{
    of(link)->held = held;
    hca_link_set_held(of(link)->inner, held);
}

static bool peer_is_paused(HcaLink *link)
{
    return hca_link_peer_is_paused(of(link)->inner);
}

static uint8_t *reserve(HcaLink *link, uint32_t length, bool urgent)
{
    FaultLink *self = of(link);

    if (!urgent &&
        (self->backlog.head || hca_soft_timer_is_set(&self->out_pace.timer))) {
        return NULL;
    }
    self->in_scratch =
        self->backlog.head || hca_fault_lane_is_active(&self->out);
    if (!self->in_scratch) {
        return hca_link_reserve(self->inner, length, urgent);
    }
    if (!self->scratch) {
        self->scratch = g_malloc(HCA_MAX_BURST);
    }
    return self->scratch;
}

static void commit(HcaLink *link, const HcaFrame *frame)
{
    FaultLink *self = of(link);
    HcaFrame placed;

    spend_time(self, &self->out_pace, frame);
    if (!self->in_scratch) {
        trace(&self->out, frame);
        hca_link_commit(self->inner, frame);
        return;
    }
    placed = *frame;
    placed.payload = self->scratch;
    trace(&self->out, &placed);
    hca_fault_lane_send(&self->out, &placed);
}

static void flush(HcaLink *link)
{
    hca_link_flush(of(link)->inner);
}

static void poll_inner(HcaLink *link)
{
    hca_link_poll(of(link)->inner);
}

/* A delayed frame counts as delivered, so that a delay can cost retries. */
static uint64_t mark(HcaLink *link)
{
    return hca_link_mark(of(link)->inner);
}

static bool delivered(HcaLink *link, uint64_t until)
{
    return !of(link)->backlog.head &&
           hca_link_delivered(of(link)->inner, until);
}

static void free_link(HcaLink *link)
{
    FaultLink *self = of(link);

    lose_frames(self);
    hca_soft_timer_fini(&self->in_pace.timer);
    hca_soft_timer_fini(&self->out_pace.timer);
    hca_link_free(self->inner);
    g_free(self->scratch);
    g_free(self);
}

static void save_inner(HcaSaver *saver, void *owner)
{
    hca_link_save(((FaultLink *)owner)->inner, saver);
}

static bool load_inner(HcaLoader *loader, void *owner)
{
    return hca_link_load(((FaultLink *)owner)->inner, loader);
}

static const HcaStateField fields[] = {
    HCA_RECORD("link", FaultLink, link, hca_link_fields),
    HCA_CUSTOM("inner", FaultLink, inner, save_inner, load_inner),
    HCA_NUMBER("enabled", FaultLink, enabled),
    HCA_NUMBER("carrier", FaultLink, carrier),
    HCA_NUMBER("pulled", FaultLink, pulled),
    HCA_ADDED("allowed_abilities", FaultLink, allowed_abilities, 0, UINT32_MAX,
              ALL_ABILITIES),
    /* The frames that a fault holds back are lost. */
    HCA_REBUILT(FaultLink, port, held, in, out, in_pace, out_pace, scratch,
                in_scratch, backlog, backlog_bytes),
    { 0 },
};

static void save(HcaLink *link, HcaSaver *saver)
{
    hca_save_fields(saver, fields, of(link));
}

static bool load(HcaLink *link, HcaLoader *loader)
{
    return hca_load_fields(loader, fields, of(link));
}

static const HcaLinkOps ops = {
    .set_enabled = set_enabled,
    .set_paused = set_paused,
    .set_held = set_held,
    .peer_is_paused = peer_is_paused,
    .reserve = reserve,
    .commit = commit,
    .flush = flush,
    .poll = poll_inner,
    .mark = mark,
    .delivered = delivered,
    .free = free_link,
    .save = save,
    .load = load,
};

HcaLink *hca_fault_link_new(HcaPort *port, HcaLink *inner, bool on_cable)
{
    FaultLink *self = g_new(FaultLink, 1);

    *self = (FaultLink){
        .link = { .ops = &ops, .inner = inner, .abilities = inner->abilities },
        .inner = inner,
        .port = port,
        .allowed_abilities = ALL_ABILITIES,
        .in = { .port = port,
                .on_cable = on_cable,
                .inbound = true,
                .pass = pass_in,
                .passed_late = passed_in_late },
        .out = { .port = port,
                 .on_cable = on_cable,
                 .pass = pass_out,
                 .passed_late = passed_out_late },
        .in_pace.timer.expired = in_pace_ended,
        .out_pace.timer.expired = out_pace_ended,
    };
    inner->owner = &inner_owner;
    inner->opaque = self;
    return &self->link;
}

void hca_fault_link_replace(HcaLink *link, HcaLink *inner)
{
    FaultLink *self = of(link);

    set_enabled(link, false);
    hca_link_free(self->inner);
    link->inner = self->inner = inner;
    inner->owner = &inner_owner;
    inner->opaque = self;
    hca_link_set_paused(inner, self->port->adapter->paused);
}

static void retrain(FaultLink *self)
{
    bool enabled = self->enabled;
    bool had_carrier = self->carrier;

    set_enabled(&self->link, false);
    set_enabled(&self->link, enabled);
    if (had_carrier) {
        inner_carrier(self, false);
    }
}

static void refresh(FaultLink *self)
{
    const GPtrArray *all = self->port->adapter->faults->all;
    uint32_t allowed = ALL_ABILITIES;
    HcaTraits port = { 0 };
    bool pulled = false;

    hca_trait_set(&port, HCA_TRAIT_PORT, self->port->number);
    for (guint i = 0; i < all->len; i++) {
        const HcaFault *fault = all->pdata[i];

        if (fault->state == HCA_FAULT_ACTIVE &&
            hca_fault_selects(fault, &port)) {
            pulled |= fault->kind == HCA_FAULT_LINK_DOWN;
            allowed &= fault->kind == HCA_FAULT_LINK_SLOW ? ~fault->argument
                                                          : ALL_ABILITIES;
        }
    }
    if (pulled != self->pulled || allowed != self->allowed_abilities) {
        self->pulled = pulled;
        self->allowed_abilities = allowed;
        retrain(self);
    }
}

void hca_fault_links_refresh(HcaAdapter *adapter)
{
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        refresh(of(adapter->ports[i].wire.link));
    }
}
