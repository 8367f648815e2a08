/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts an Ethernet port's frames, and sends and obeys pause frames. */
#include "port/mac.h"

#include "sched/scheduler.h"

#define FCS_SIZE 4

static int64_t now_of(const HcaPort *port)
{
    return hca_now(port->adapter->machine);
}

static void update_pauses(HcaSoftTimer *timer)
{
    HcaPort *port = HCA_CONTAINER(timer, HcaPort, pause_timer);
    HcaEthPort *ethernet = &port->ethernet;
    int64_t now = now_of(port);
    int64_t next = INT64_MAX;
    uint8_t before = ethernet->paused;

    ethernet->paused = 0;
    for (unsigned i = 0; i < HCA_PRIORITIES; i++) {
        if (ethernet->priorities[i].paused_until > now) {
            ethernet->paused |= 1U << i;
            next = MIN(next, ethernet->priorities[i].paused_until);
        }
    }
    if (ethernet->paused) {
        timer->expired = update_pauses;
        hca_soft_timer_set(&port->adapter->timers, timer, next - now);
    }
    if (before & ~ethernet->paused) {
        hca_sched_wake_waiters(&port->paused);
    }
}

void hca_mac_reset(HcaPort *port)
{
    port->ethernet = (HcaEthPort){ 0 };
    hca_soft_timer_cancel(&port->pause_timer);
    hca_sched_wake_waiters(&port->paused);
}

unsigned hca_mac_priority(const HcaPort *port, const HcaEthernet *header,
                          int traffic_class)
{
    if (port->ethernet.trusts_dscp && traffic_class != HCA_NOT_IP) {
        return hca_dscp_priority(&port->ethernet,
                                 (unsigned)traffic_class >> HCA_DSCP_SHIFT);
    }
    return header->tagged ? header->tag >> HCA_VLAN_PRIORITY_SHIFT : 0;
}

static unsigned priority_of(const HcaPort *port, const HcaFrame *frame,
                            const HcaEthernet *header)
{
    return hca_mac_priority(port, header,
                            hca_frame_traffic_class(frame, header));
}

void hca_mac_tap(const HcaPort *port, const HcaFrame *frame)
{
    HcaTap *tap = port->ib->tap;

    if (tap && tap->see_ethernet) {
        tap->see_ethernet(tap, port->number, frame);
    }
}

static uint8_t flow_control_of(const HcaEthPort *ethernet, unsigned priority)
{
    if (!ethernet->pfc && !ethernet->ignores_pause) {
        return 0;
    }
    return priority | (ethernet->pfc >> priority & 1 ? HCA_HELD_BY_PFC
                                                     : HCA_HELD_BY_NOTHING);
}

void hca_mac_transmit(HcaPort *port, HcaFrame *frame, uint32_t packets,
                      uint32_t bytes)
{
    HcaEthPort *ethernet = &port->ethernet;
    uint64_t *counters = port->ib->counters;
    uint64_t *of_priority;
    HcaEthernet header;
    unsigned priority;

    hca_ethernet_of_frame(&header, frame);
    priority = priority_of(port, frame, &header);
    of_priority = ethernet->priorities[priority].counters;
    counters[HCA_COUNT_XMIT_BYTES] += bytes;
    counters[hca_mac_is_multicast(&header.destination)
                 ? HCA_COUNT_MULTICAST_XMIT
                 : HCA_COUNT_UNICAST_XMIT] += packets;
    ethernet->counters[HCA_ETH_BROADCASTS_SENT] +=
        hca_mac_is_broadcast(&header.destination);
    of_priority[HCA_PRIORITY_FRAMES_SENT] += packets;
    of_priority[HCA_PRIORITY_BYTES_SENT] += bytes;
    frame->trail =
        (HcaTrail){ .flow_control = flow_control_of(ethernet, priority) };
    hca_mac_tap(port, frame);
    hca_link_commit(port->wire.link, frame);
}

static void count_lengths(HcaEthPort *ethernet, uint32_t length,
                          uint32_t frames)
{
    static const uint16_t longest[HCA_LENGTH_CLASSES - 1] = {
        64, 127, 255, 511, 1023, 1518, 2047, 4095, 8191,
    };
    size_t class = 0;

    while (class < G_N_ELEMENTS(longest) &&
           length + FCS_SIZE > longest[class]) {
        class ++;
    }
    ethernet->lengths[class] += frames;
}

void hca_mac_count_arrival(HcaPort *port, const HcaFrame *frame,
                           const HcaEthernet *header, uint32_t packets,
                           uint32_t bytes)
{
    HcaEthPort *ethernet = &port->ethernet;
    uint64_t *counters = port->ib->counters;
    uint64_t *of_priority =
        ethernet->priorities[priority_of(port, frame, header)].counters;
    uint32_t in_full = 0;

    counters[HCA_COUNT_RCV_BYTES] += bytes;
    counters[hca_mac_is_multicast(&header->destination)
                 ? HCA_COUNT_MULTICAST_RCV
                 : HCA_COUNT_UNICAST_RCV] += packets;
    ethernet->counters[HCA_ETH_BROADCASTS_RECEIVED] +=
        hca_mac_is_broadcast(&header->destination);
    of_priority[HCA_PRIORITY_FRAMES_RECEIVED] += packets;
    of_priority[HCA_PRIORITY_BYTES_RECEIVED] += bytes;
    /* All packets of a burst but the last are full. */
    if (packets > 1) {
        uint32_t full =
            frame->burst_mtu + (bytes - frame->payload_length) / packets;

        count_lengths(ethernet, full, packets - 1);
        in_full = full * (packets - 1);
    }
    count_lengths(ethernet, bytes - in_full, 1);
}

/* The priorities that the port's settings let it concern. */
static uint8_t concerned(const HcaEthPort *ethernet, const HcaPause *pause,
                         bool pause_is_off)
{
    if (pause->is_pfc) {
        return pause->priorities & ethernet->pfc;
    }
    return ethernet->pfc || pause_is_off ? 0 : HCA_ALL_PRIORITIES;
}

static void count_pause(HcaEthPort *ethernet, const HcaPause *pause,
                        uint8_t priorities, HcaPriorityCounter counter)
{
    for (unsigned i = 0; i < (pause->is_pfc ? HCA_PRIORITIES : 1); i++) {
        ethernet->priorities[i].counters[counter] += priorities >> i & 1;
    }
}

static void pause_priority(HcaPriority *priority, int64_t now, uint16_t quanta)
{
    int64_t left = MAX(priority->paused_until - now, 0);
    int64_t time = (int64_t)quanta * HCA_PAUSE_QUANTUM;

    priority->counters[HCA_PRIORITY_TRANSITIONS] += !left && time;
    priority->counters[HCA_PRIORITY_PAUSED_NS] += (uint64_t)(time - left);
    priority->paused_until = now + time;
}

void hca_mac_receive_pause(HcaPort *port, const HcaPause *pause)
{
    HcaEthPort *ethernet = &port->ethernet;
    uint8_t priorities = concerned(ethernet, pause, ethernet->ignores_pause);
    int64_t now = now_of(port);

    ethernet->counters[HCA_ETH_PAUSES_RECEIVED]++;
    count_pause(ethernet, pause, priorities, HCA_PRIORITY_PAUSES_RECEIVED);
    for (unsigned i = 0; i < HCA_PRIORITIES; i++) {
        if (priorities >> i & 1) {
            pause_priority(&ethernet->priorities[i], now, pause->quanta[i]);
        }
    }
    update_pauses(&port->pause_timer);
}

void hca_mac_send_pause(HcaPort *port, const HcaPause *pause)
{
    HcaEthPort *ethernet = &port->ethernet;
    uint8_t priorities = concerned(ethernet, pause, ethernet->withholds_pause);
    HcaFrame frame = { .payload_length = HCA_MIN_FRAME };
    uint8_t *room =
        priorities && port->ib->state == HCA_PORT_ACTIVE
            ? hca_link_reserve(port->wire.link, frame.payload_length, true)
            : NULL;

    if (!room) {
        return;
    }
    hca_pause_build(pause, &port->adapter->config.macs[port->number - 1], room);
    frame.payload = room;
    ethernet->counters[HCA_ETH_PAUSES_SENT]++;
    count_pause(ethernet, pause, priorities, HCA_PRIORITY_PAUSES_SENT);
    hca_mac_tap(port, &frame);
    hca_link_commit(port->wire.link, &frame);
    hca_link_flush(port->wire.link);
}

uint64_t hca_mac_paused_time(const HcaPort *port, unsigned priority)
{
    const HcaPriority *own = &port->ethernet.priorities[priority];

    return own->counters[HCA_PRIORITY_PAUSED_NS] -
           (uint64_t)MAX(own->paused_until - now_of(port), 0);
}
