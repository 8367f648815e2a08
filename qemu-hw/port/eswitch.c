/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Forwards Ethernet frames between a port's functions and its wire, by MAC. */
#include "port/eswitch.h"

#include "base/bytes.h"
#include "port/ingress.h"
#include "sched/scheduler.h"
#include "wire/roce.h"

#define MAX_TAGS 2

/*
 * On the loopback, a plain frame's hop count is its sender's index, and this.
 */
#define TO_SELF 0x80
G_STATIC_ASSERT(HCA_MAX_FUNCTIONS <= TO_SELF);

/* A VF that may not send from other MACs may not draw their traffic either. */
static bool has_further_mac(const HcaVport *vport, const HcaMac *mac)
{
    return !vport->settings.spoof_check &&
           hca_eth_vport_has_gid_on(&vport->ethernet, mac);
}

HcaVport *hca_eswitch_find_vport(const HcaPort *port, const HcaMac *mac)
{
    HcaVport *by_gid = NULL;

    for (unsigned i = 0; i <= port->adapter->config.vfs; i++) {
        HcaVport *vport = hca_port_vport(port, i);

        if (!vport || !vport->function->running) {
            continue;
        }
        if (hca_macs_equal(mac, &vport->ethernet.mac)) {
            return vport;
        }
        if (!by_gid && has_further_mac(vport, mac)) {
            by_gid = vport;
        }
    }
    return by_gid;
}

HcaVport *hca_eswitch_target_vport(const HcaPort *port, const HcaMac *mac)
{
    HcaVport *owner = hca_eswitch_find_vport(port, mac);

    return owner ? owner : hca_port_vport(port, 0);
}

bool hca_eswitch_egress_acl(const HcaVport *vport, HcaEthernet *header)
{
    const HcaVportSettings *settings = &vport->settings;

    if (!hca_vport_is_open(vport) ||
        (settings->spoof_check &&
         !hca_macs_equal(&header->source, &vport->ethernet.mac)) ||
        (settings->vlan && hca_ethernet_vlan(header))) {
        return false;
    }
    if (settings->vlan) {
        header->tagged = true;
        header->tag = (uint16_t)(settings->priority << HCA_VLAN_PRIORITY_SHIFT |
                                 settings->vlan);
    }
    return true;
}

bool hca_eswitch_ingress_acl(const HcaVport *vport, HcaEthernet *header)
{
    uint16_t vlan = vport->settings.vlan;

    if (!vport->function->running || !hca_vport_is_open(vport) ||
        (vlan && hca_ethernet_vlan(header) != vlan)) {
        return false;
    }
    if (vlan) {
        header->tagged = false;
        header->tag = 0;
    }
    return true;
}

bool hca_ethernet_fits(const HcaVport *vport, const uint8_t *frame,
                       uint32_t length)
{
    uint32_t header = HCA_ETHERNET_HEADER;

    for (unsigned tags = 0; tags < MAX_TAGS && header <= length; tags++) {
        uint16_t type = hca_get16(frame + header - 2);

        if (type != HCA_ETHERTYPE_VLAN && type != HCA_ETHERTYPE_SERVICE_VLAN) {
            break;
        }
        header += HCA_VLAN_TAG;
    }
    return length <= header + vport->ethernet.mtu;
}

static void tap(const HcaPort *port, const HcaFrame *frame)
{
    HcaTap *tap = port->ib->tap;

    if (tap && tap->see_ethernet) {
        tap->see_ethernet(tap, port->ib->number, frame);
    }
}

void hca_eswitch_commit(HcaPort *port, const HcaEgress *egress,
                        const HcaFrame *frame, uint32_t packets, uint32_t bytes)
{
    if (egress == &port->wire) {
        uint64_t *counters = port->ib->counters;
        HcaEthernet header;

        /* A multicast is still sent then, for the port's own members. */
        if (port->ib->state != HCA_PORT_ACTIVE) {
            return;
        }
        hca_ethernet_of_frame(&header, frame);
        counters[HCA_COUNT_XMIT_BYTES] += bytes;
        counters[hca_mac_is_multicast(&header.destination)
                     ? HCA_COUNT_MULTICAST_XMIT
                     : HCA_COUNT_UNICAST_XMIT] += packets;
        tap(port, frame);
        if (!hca_frame_is_whole(frame)) {
            hca_port_sniff_roce(hca_eswitch_find_vport(port, &header.source),
                                frame);
        }
    }
    hca_link_commit(egress->link, frame);
}

/* A plain frame on its way out, with a header that may have gained a tag. */
typedef struct OutgoingFrame {
    HcaEthernet header;
    const uint8_t *body;
    uint32_t body_length;
    uint32_t length; /* with the padding */
    uint8_t sender;
    struct {
        HcaEgress *egress;
        uint8_t *room;
    } ways[2];
    unsigned way_count;
} OutgoingFrame;

static void route(HcaVport *vport, unsigned flags, OutgoingFrame *out)
{
    HcaPort *port = vport->port;
    const HcaMac *to = &out->header.destination;
    const HcaVport *owner = hca_eswitch_find_vport(port, to);
    bool to_self = flags & HCA_SEND_TO_SELF;
    bool stays_here = owner && (owner != vport || to_self);

    if (stays_here || to_self ||
        (hca_mac_is_multicast(to) && port->adapter->config.vfs)) {
        out->ways[out->way_count++].egress = &port->loopback;
    }
    if (!stays_here && port->ib->state == HCA_PORT_ACTIVE) {
        out->ways[out->way_count++].egress = &port->wire;
    }
    out->sender = vport->function->index | (to_self ? TO_SELF : 0);
}

/* Returns the egress that has no room, if there is one. */
static HcaEgress *reserve(OutgoingFrame *out)
{
    for (unsigned i = 0; i < out->way_count; i++) {
        HcaEgress *egress = out->ways[i].egress;

        /*
         * Queue behind the waiting QPs, so that a busy one cannot starve them.
         */
        if (egress->waiting.head) {
            return egress;
        }
        out->ways[i].room = hca_link_reserve(egress->link, out->length, false);
        if (!out->ways[i].room) {
            return egress;
        }
    }
    return NULL;
}

static void commit_copies(HcaPort *port, const OutgoingFrame *out)
{
    for (unsigned i = 0; i < out->way_count; i++) {
        const HcaEgress *egress = out->ways[i].egress;
        uint8_t *room = out->ways[i].room;
        uint32_t header = hca_ethernet_build(&out->header, room);
        uint32_t end = header + out->body_length;
        HcaFrame frame = {
            .payload = room,
            .payload_length = out->length,
            .trail.hops = egress == &port->loopback ? out->sender : 0,
        };

        memcpy(room + header, out->body, out->body_length);
        memset(room + end, 0, out->length - end);
        hca_eswitch_commit(port, egress, &frame, 1, out->length);
    }
}

static void count_sent(HcaTraffic *traffic, const OutgoingFrame *out)
{
    traffic->sent_packets++;
    traffic->sent_bytes += out->length;
}

HcaEgress *hca_eswitch_send(HcaVport *vport, const uint8_t *frame,
                            uint32_t length, unsigned flags)
{
    uint64_t *discards = &vport->ethernet.counters[HCA_ETH_SEND_DISCARDS];
    OutgoingFrame out = { 0 };
    uint32_t header = hca_ethernet_parse(&out.header, frame, length);
    HcaEgress *full;

    if (!header || !hca_ethernet_fits(vport, frame, length)) {
        ++*discards;
        return NULL;
    }
    if (!hca_eswitch_egress_acl(vport, &out.header)) {
        vport->traffic.refused++;
        return NULL;
    }
    out.body = frame + header;
    out.body_length = length - header;
    out.length =
        MAX(hca_ethernet_size(&out.header) + out.body_length, HCA_MIN_FRAME);
    route(vport, flags, &out);
    if (!out.way_count) {
        ++*discards;
        return NULL;
    }
    full = reserve(&out);
    if (!full) {
        commit_copies(vport->port, &out);
        hca_port_sniff(vport, frame, length);
        count_sent(&vport->traffic, &out);
        count_sent(&vport->plain_traffic, &out);
    }
    return full;
}

static void count_received(HcaTraffic *traffic, const HcaPlainFrame *frame)
{
    traffic->received_packets++;
    traffic->received_bytes += frame->length;
    traffic->received_multicasts +=
        hca_mac_is_multicast(&frame->header.destination);
}

static void deliver_to_vport(HcaVport *vport, const HcaPlainFrame *arrived,
                             bool own)
{
    uint8_t untagged[HCA_MAX_FRAME];
    HcaPlainFrame frame = *arrived;

    frame.own = own;
    if (!hca_eswitch_ingress_acl(vport, &frame.header)) {
        return;
    }
    if (frame.header.tagged != arrived->header.tagged) {
        uint32_t header = hca_ethernet_build(&frame.header, untagged);

        frame.length -= HCA_VLAN_TAG;
        memcpy(untagged + header, frame.bytes + header + HCA_VLAN_TAG,
               frame.length - header);
        frame.bytes = untagged;
    }
    if (!hca_ethernet_fits(vport, frame.bytes, frame.length)) {
        vport->ethernet.counters[HCA_ETH_TOO_LONG]++;
    } else if (!hca_port_receive_frame(vport, &frame)) {
        vport->ethernet.counters[HCA_ETH_UNCLAIMED] += !own;
    } else {
        count_received(&vport->traffic, &frame);
        count_received(&vport->plain_traffic, &frame);
    }
}

static void switch_plain(HcaPort *port, const HcaFrame *frame, bool looped)
{
    uint8_t bytes[HCA_MAX_FRAME];
    HcaPlainFrame plain = { .bytes = bytes, .length = frame->payload_length };
    const HcaMac *to = &plain.header.destination;
    HcaVport *sender =
        looped ? hca_port_vport(port, frame->trail.hops & ~TO_SELF) : NULL;

    memcpy(bytes, frame->payload, plain.length);
    if (!hca_ethernet_parse(&plain.header, bytes, plain.length)) {
        return;
    }
    if (sender && frame->trail.hops & TO_SELF) {
        deliver_to_vport(sender, &plain, true);
    }
    if (!hca_mac_is_multicast(to)) {
        HcaVport *vport = looped ? hca_eswitch_find_vport(port, to)
                                 : hca_eswitch_target_vport(port, to);

        if (vport && vport != sender) {
            deliver_to_vport(vport, &plain, false);
        }
        return;
    }
    for (unsigned i = 0; i <= port->adapter->config.vfs; i++) {
        HcaVport *vport = hca_port_vport(port, i);

        if (vport && vport != sender) {
            deliver_to_vport(vport, &plain, false);
        }
    }
}

static void count_arrival(HcaPort *port, const HcaEthernet *header,
                          uint32_t packets, uint32_t bytes)
{
    uint64_t *counters = port->ib->counters;

    counters[HCA_COUNT_RCV_BYTES] += bytes;
    counters[hca_mac_is_multicast(&header->destination)
                 ? HCA_COUNT_MULTICAST_RCV
                 : HCA_COUNT_UNICAST_RCV] += packets;
}

static void count_error(HcaPort *port, const HcaEthernet *header,
                        HcaEthCounter cause)
{
    HcaVport *vport =
        cause == HCA_ETH_TOO_SHORT
            ? hca_port_vport(port, 0)
            : hca_eswitch_target_vport(port, &header->destination);

    port->ib->counters[HCA_COUNT_RCV_ERRORS]++;
    if (vport) {
        vport->ethernet.counters[cause]++;
    }
}

/*
 * The sender's sniffers see a looped packet here, unless the wire had it too.
 */
static void sniff_arrival(HcaPort *port, const HcaEthernet *header,
                          const HcaFrame *frame, bool looped)
{
    HcaVport *target = hca_eswitch_target_vport(port, &header->destination);
    HcaVport *sender =
        looped ? hca_eswitch_find_vport(port, &header->source) : NULL;

    if (target != sender) {
        hca_port_sniff_roce(target, frame);
    }
    if (!hca_mac_is_multicast(&header->destination)) {
        hca_port_sniff_roce(sender, frame);
    }
}

void hca_eswitch_receive(HcaPort *port, const HcaFrame *frame, bool looped)
{
    bool whole = hca_frame_is_whole(frame);
    HcaEthernet header = { 0 };
    HcaRoceVerdict verdict = whole ? HCA_NOT_ROCE : HCA_ROCE_MALFORMED;
    HcaPacket packet;

    tap(port, frame);
    if (!hca_ethernet_of_frame(&header, frame)) {
        count_error(port, &header, HCA_ETH_TOO_SHORT);
        return;
    }
    if (whole && frame->payload_length > HCA_MAX_FRAME) {
        count_error(port, &header, HCA_ETH_TOO_LONG);
        return;
    }
    if (port->type == HCA_PORT_ROCE) {
        verdict = hca_roce_parse(&packet, frame);
    }
    if (verdict == HCA_ROCE_GOOD) {
        if (!looped) {
            count_arrival(port, &header, hca_packet_count(&packet),
                          hca_packet_wire_bytes(&packet));
        }
        sniff_arrival(port, &header, frame, looped);
        hca_port_receive_packet(port, &packet, looped);
    } else if (verdict == HCA_NOT_ROCE) {
        if (!looped) {
            count_arrival(port, &header, 1, frame->payload_length);
        }
        switch_plain(port, frame, looped);
    } else {
        count_error(port, &header,
                    verdict == HCA_ROCE_BAD_ICRC ? HCA_ETH_BAD_ICRC
                                                 : HCA_ETH_MALFORMED);
    }
}

void hca_ethernet_port_init(HcaPort *port)
{
    HcaPortHardware make = port->ib->make;

    make.ethernet = true;
    hca_port_set_hardware(port->ib, &make);
}
