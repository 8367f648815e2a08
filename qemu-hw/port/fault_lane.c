/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Drops, delays, duplicates, reorders and corrupts packets, as faults demand.
 */
#include "port/fault_lane.h"

#include "queue/qp.h"
#include "queue/qp_faults.h"

/* Bounds one callback, so that a long delay line cannot stall the machine. */
#define FRAMES_PER_SLICE 256
#define DICE_FOR_DAMAGE 1

/* What becomes of one packet. */
typedef struct PacketFaults {
    bool dropped;
    const HcaFault *corrupt;
    const HcaFault *duplicate;
    const HcaFault *delay;
    const HcaFault *reorder;
} PacketFaults;

static int64_t now(const HcaFaultLane *lane)
{
    return hca_now(lane->port->adapter->machine);
}

static void release_overtaken(HcaFaultLane *lane)
{
    g_autofree HcaFrameCopy *kept = g_steal_pointer(&lane->overtaken);

    lane->pass(lane, &kept->frame);
}

static void pass(HcaFaultLane *lane, const HcaFrame *frame)
{
    lane->pass(lane, frame);
    if (lane->overtaken && !--lane->overtakers) {
        release_overtaken(lane);
    }
}

static void release_due(HcaSoftTimer *timer);

static void set_timer(HcaFaultLane *lane)
{
    const HcaFrameCopy *next = g_queue_peek_head(&lane->delayed);

    if (!next || (lane->overtaken && lane->overtaken->due < next->due)) {
        next = lane->overtaken;
    }
    if (next) {
        lane->timer.expired = release_due;
        hca_soft_timer_set(&lane->port->adapter->timers, &lane->timer,
                           next->due - now(lane));
    }
}

static bool is_due(const HcaFaultLane *lane, const HcaFrameCopy *kept)
{
    return kept && kept->due <= now(lane);
}

static void release_due(HcaSoftTimer *timer)
{
    HcaFaultLane *lane = HCA_CONTAINER(timer, HcaFaultLane, timer);

    for (unsigned i = 0; i < FRAMES_PER_SLICE &&
                         is_due(lane, g_queue_peek_head(&lane->delayed));
         i++) {
        g_autofree HcaFrameCopy *kept = g_queue_pop_head(&lane->delayed);

        lane->delayed_bytes -= hca_frame_copy_size(&kept->frame);
        pass(lane, &kept->frame);
    }
    if (is_due(lane, lane->overtaken)) {
        release_overtaken(lane);
    }
    set_timer(lane);
    lane->passed_late(lane);
}

static void delay(HcaFaultLane *lane, const HcaFrame *frame, int64_t time)
{
    GList *before = lane->delayed.tail;
    HcaFrameCopy *kept;

    if (lane->delayed_bytes + hca_frame_copy_size(frame) > HCA_LANE_BYTES) {
        return;
    }
    kept = hca_frame_copy(frame);
    kept->due = now(lane) + time;
    while (before && ((HcaFrameCopy *)before->data)->due > kept->due) {
        before = before->prev;
    }
    g_queue_insert_after(&lane->delayed, before, kept);
    lane->delayed_bytes += hca_frame_copy_size(frame);
    set_timer(lane);
}

static void hold_for_overtaking(HcaFaultLane *lane, const HcaFrame *frame,
                                const HcaFault *fault)
{
    lane->overtaken = hca_frame_copy(frame);
    lane->overtaken->due = now(lane) + fault->time;
    lane->overtakers = fault->argument;
    set_timer(lane);
}

static void pass_or_delay(HcaFaultLane *lane, const HcaFrame *frame,
                          const PacketFaults *fate)
{
    if (fate->delay) {
        delay(lane, frame, fate->delay->time);
    } else {
        pass(lane, frame);
    }
}

static void apply_faults(HcaFaultLane *lane, const HcaFrame *frame,
                         const PacketFaults *fate)
{
    g_autofree HcaFrameCopy *copy = NULL;

    if (fate->corrupt) {
        uint64_t dice = hca_fault_random(fate->corrupt, DICE_FOR_DAMAGE);
        HcaFrameView view;

        hca_frame_view(&view, frame, hca_port_is_ethernet(lane->port));
        copy = fate->corrupt->argument ? hca_frame_corrupt_silently(&view, dice)
                                       : hca_frame_corrupt(&view, dice);
        frame = &copy->frame;
    }
    if (fate->duplicate) {
        pass_or_delay(lane, frame, fate);
    }
    if (fate->reorder) {
        hold_for_overtaking(lane, frame, fate->reorder);
    } else {
        pass_or_delay(lane, frame, fate);
    }
}

/* The port discards what a failing cable has damaged, for its CRC. */
static bool has_bit_error(HcaFaultLane *lane, const HcaTraits *packet)
{
    const GPtrArray *all = lane->port->adapter->faults->all;
    double bits = 8.0 * packet->values[HCA_TRAIT_LENGTH];
    HcaPort *port = lane->port;

    for (guint i = 0; lane->inbound && i < all->len; i++) {
        HcaFault *fault = all->pdata[i];

        if (fault->kind != HCA_FAULT_LINK_FAILING ||
            fault->state != HCA_FAULT_ACTIVE ||
            !hca_fault_selects(fault, packet)) {
            continue;
        }
        fault->matches++;
        if ((double)hca_fault_random(fault, 0) * 0x1p-64 <
            bits * fault->bit_error_rate) {
            hca_fault_count_hit(fault);
            port->ib->counters[HCA_COUNT_RCV_ERRORS]++;
            port->ethernet.counters[HCA_ETH_FCS_ERRORS] +=
                hca_port_is_ethernet(port);
            return true;
        }
    }
    return false;
}

/* Returns whether anything is to happen to the packet. */
static bool match_faults(HcaFaultLane *lane, const HcaTraits *packet,
                         PacketFaults *fate)
{
    HcaAdapter *adapter = lane->port->adapter;

    *fate = (PacketFaults){
        .dropped = hca_fault_strike(adapter, HCA_FAULT_DROP, packet) ||
                   has_bit_error(lane, packet),
    };
    if (fate->dropped) {
        return true;
    }
    fate->corrupt = hca_fault_strike(adapter, HCA_FAULT_CORRUPT, packet);
    fate->duplicate = hca_fault_strike(adapter, HCA_FAULT_DUPLICATE, packet);
    fate->delay = hca_fault_strike(adapter, HCA_FAULT_DELAY, packet);
    if (!fate->delay && !lane->overtaken) {
        fate->reorder = hca_fault_strike(adapter, HCA_FAULT_REORDER, packet);
    }
    return fate->corrupt || fate->duplicate || fate->delay || fate->reorder ||
           lane->overtaken;
}

/* The QP of this adapter that sends or is to receive the frame, if known. */
static const HcaQp *own_qp(const HcaFaultLane *lane, const HcaFrameView *view)
{
    HcaAdapter *adapter = lane->port->adapter;
    const HcaVport *pf = hca_port_vport(lane->port, 0);

    if (!lane->inbound) {
        HcaSchedEntry *entry = adapter->scheduler->serving;

        return entry ? HCA_CONTAINER(entry, HcaQp, sched) : NULL;
    }
    if (!view->has_packet) {
        return NULL;
    }
    if (view->packet.dest_qpn > 1) {
        return hca_table_find(&adapter->qps, view->packet.dest_qpn);
    }
    return pf ? pf->special[view->packet.dest_qpn] : NULL;
}

static void pass_part(HcaFaultLane *lane, const HcaFrameView *view,
                      uint32_t first, uint32_t end)
{
    HcaFrame piece;

    if (first < end) {
        hca_frame_cut(view, first, end - first, &piece);
        pass(lane, &piece);
    }
}

void hca_fault_lane_send(HcaFaultLane *lane, const HcaFrame *frame)
{
    HcaTraits traits = { 0 };
    uint32_t unharmed_from = 0;
    HcaFrameView view;
    const HcaQp *qp;

    hca_frame_view(&view, frame, hca_port_is_ethernet(lane->port));
    qp = own_qp(lane, &view);
    if (qp) {
        hca_traits_of_qp(&traits, qp);
    }
    hca_trait_set(&traits, HCA_TRAIT_PORT, lane->port->number);
    hca_trait_set(&traits, HCA_TRAIT_INBOUND, lane->inbound);
    hca_trait_set(&traits, HCA_TRAIT_ON_CABLE, lane->on_cable);
    for (uint32_t i = 0; i < view.count; i++) {
        HcaFrame piece;
        PacketFaults fate;

        hca_frame_traits(&view, i, &traits);
        if (!match_faults(lane, &traits, &fate)) {
            continue;
        }
        pass_part(lane, &view, unharmed_from, i);
        unharmed_from = i + 1;
        if (!fate.dropped) {
            hca_frame_cut(&view, i, 1, &piece);
            apply_faults(lane, &piece, &fate);
        }
    }
    pass_part(lane, &view, unharmed_from, view.count);
}

void hca_fault_lane_clear(HcaFaultLane *lane)
{
    g_queue_clear_full(&lane->delayed, g_free);
    lane->delayed_bytes = 0;
    g_clear_pointer(&lane->overtaken, g_free);
    hca_soft_timer_fini(&lane->timer);
}
