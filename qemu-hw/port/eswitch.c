/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries Ethernet frames between a port's functions and its wire. */
#include "port/eswitch.h"

#include "port/ingress.h"
#include "port/mac.h"
#include "wire/roce.h"

/* The e-switch may add a tag to the longest frame. */
#define MAX_TAGGED_FRAME (HCA_MAX_FRAME + HCA_VLAN_TAG)

void hca_eswitch_commit(const HcaEgress *egress, HcaFrame *frame,
                        uint32_t packets, uint32_t bytes)
{
    HcaPort *port = egress->port;
    HcaEthernet header;

    if (egress != &port->wire) {
        hca_link_commit(egress->link, frame);
    } else if (port->ib->state == HCA_PORT_ACTIVE) {
        hca_mac_transmit(port, frame, packets, bytes);
        if (!hca_frame_is_whole(frame)) {
            hca_ethernet_of_frame(&header, frame);
            hca_port_sniff_roce(hca_eswitch_find_vport(port, &header.source),
                                frame);
        }
    }
}

/* A plain frame, with a header that may have gained or lost a tag. */
typedef struct Parts {
    HcaEthernet header;
    const uint8_t *body;
    uint32_t body_length;
} Parts;

static bool take_apart(Parts *parts, const uint8_t *frame, uint32_t length)
{
    uint32_t header = hca_ethernet_parse(&parts->header, frame, length);

    parts->body = frame + header;
    parts->body_length = length - header;
    return header;
}

static Parts retagged(Parts parts, const HcaTagging *tagging)
{
    if (tagging->stacked) {
        parts.header.type = HCA_ETHERTYPE_VLAN;
        parts.body -= HCA_VLAN_TAG;
        parts.body_length += HCA_VLAN_TAG;
    }
    hca_retag(&parts.header, tagging);
    return parts;
}

static uint32_t length_of(const Parts *parts)
{
    return hca_ethernet_size(&parts->header) + parts->body_length;
}

static uint32_t padded_length_of(const Parts *parts)
{
    return MAX(length_of(parts), HCA_MIN_FRAME);
}

static void put_together(const Parts *parts, uint8_t *bytes)
{
    memcpy(bytes + hca_ethernet_build(&parts->header, bytes), parts->body,
           parts->body_length);
}

/* One copy of a plain frame on its way out. */
typedef struct Way {
    HcaEgress *egress;
    Parts parts;
    HcaTrail trail;
    uint8_t *room;
} Way;

/* Returns the egress that has no room, if there is one. */
static HcaEgress *reserve(Way *ways, unsigned count, int traffic_class)
{
    for (Way *way = ways; way < ways + count; way++) {
        HcaPort *port = way->egress->port;

        if (way->egress == &port->wire &&
            hca_mac_is_paused(port, &way->parts.header, traffic_class)) {
            return &port->paused;
        }
        /* Behind the waiting QPs, so that a busy one cannot starve them. */
        if (way->egress->waiting.head) {
            return way->egress;
        }
        way->room = hca_link_reserve(way->egress->link,
                                     padded_length_of(&way->parts), false);
        if (!way->room) {
            return way->egress;
        }
    }
    return NULL;
}

static void commit_copy(const Way *way)
{
    uint32_t end = length_of(&way->parts);
    HcaFrame frame = {
        .payload = way->room,
        .payload_length = padded_length_of(&way->parts),
        .trail = way->trail,
    };

    put_together(&way->parts, way->room);
    memset(way->room + end, 0, frame.payload_length - end);
    hca_eswitch_commit(way->egress, &frame, 1, frame.payload_length);
}

/* `multicasts` and `broadcasts` are of the same direction. */
static void count_groups(HcaVport *vport, const HcaMac *to, uint32_t length,
                         HcaGroupTraffic multicasts, HcaGroupTraffic broadcasts)
{
    if (hca_mac_is_multicast(to)) {
        hca_flow_count(&vport->groups[multicasts], 1, length);
    }
    if (hca_mac_is_broadcast(to)) {
        hca_flow_count(&vport->groups[broadcasts], 1, length);
    }
}

static void count_sent(HcaVport *vport, const Parts *parts)
{
    uint32_t length = padded_length_of(parts);

    vport->traffic.sent_packets++;
    vport->traffic.sent_bytes += length;
    vport->plain_traffic.sent_packets++;
    vport->plain_traffic.sent_bytes += length;
    count_groups(vport, &parts->header.destination, length,
                 HCA_PLAIN_MULTICASTS_SENT, HCA_BROADCASTS_SENT);
}

/* The PF's MTU is that of the uplink's representor, and not of the VFs'. */
static bool represents_vfs(const HcaVport *vport)
{
    return vport->port->ethernet.has_flow_tables && !hca_is_vf(vport->function);
}

static unsigned choose_ways(HcaVport *vport, const HcaSwitchRoute *route,
                            const Parts *parts, bool to_self, Way *ways)
{
    HcaPort *port = vport->port;
    const HcaMac *to = &parts->header.destination;
    HcaExits exits = hca_route_exits(route, vport->function->index);
    unsigned count = 0;

    if (to_self) {
        exits.to_loopback = true;
        exits.to_wire &= hca_eswitch_find_vport(port, to) != vport;
        exits.trail = (HcaTrail){ .sender = exits.trail.sender | HCA_TO_SELF };
    }
    if (exits.to_loopback) {
        ways[count++] = (Way){
            .egress = &port->loopback,
            .parts = exits.trail.receiver ? retagged(*parts, &exits.on_loopback)
                                          : *parts,
            .trail = exits.trail,
        };
    }
    if (exits.to_wire && port->ib->state == HCA_PORT_ACTIVE) {
        ways[count++] = (Way){ .egress = &port->wire,
                               .parts = retagged(*parts, &exits.on_wire) };
    }
    return count;
}

HcaEgress *hca_eswitch_send(HcaVport *vport, uint32_t send_queue,
                            const uint8_t *frame, uint32_t length, bool to_self)
{
    uint64_t *discards = &vport->ethernet.counters[HCA_ETH_SEND_DISCARDS];
    HcaSwitchFrame query = { .source = vport->function->index,
                             .send_queue = send_queue,
                             .bytes = frame,
                             .length = length };
    HcaSwitchRoute route;
    int traffic_class;
    HcaEgress *full;
    unsigned count;
    Parts parts;
    Way ways[2];

    if (!take_apart(&parts, frame, length) ||
        !(represents_vfs(vport) || hca_ethernet_fits(vport, frame, length))) {
        ++*discards;
        return NULL;
    }
    traffic_class = hca_frame_traffic_class(
        &(HcaFrame){ .payload = frame, .payload_length = length },
        &parts.header);
    if (!hca_eswitch_egress_acl(vport, &parts.header)) {
        vport->traffic.refused++;
        return NULL;
    }
    hca_fdb_route(vport->port, &query, &parts.header, &route);
    count = choose_ways(vport, &route, &parts, to_self, ways);
    full = reserve(ways, count, traffic_class);
    if (full) {
        return full;
    }
    hca_route_count(&route, 1, length);
    for (unsigned i = 0; i < count; i++) {
        commit_copy(&ways[i]);
    }
    if (count) {
        hca_port_sniff(vport, frame, length);
        count_sent(vport, &parts);
    } else {
        ++*discards;
    }
    return NULL;
}

static void count_received(HcaTraffic *traffic, const HcaPlainFrame *frame)
{
    traffic->received_packets++;
    traffic->received_bytes += frame->length;
    traffic->received_multicasts +=
        hca_mac_is_multicast(&frame->header.destination);
}

/* `parts` are those of `arrived`, perhaps with another tag. */
static void deliver_plain(HcaVport *vport, const HcaPlainFrame *arrived,
                          Parts parts)
{
    uint8_t edited[MAX_TAGGED_FRAME];
    HcaPlainFrame frame = *arrived;

    if (!hca_eswitch_ingress_acl(vport, &parts.header)) {
        return;
    }
    if (length_of(&parts) != frame.length ||
        parts.header.tag != frame.header.tag) {
        put_together(&parts, edited);
        frame.bytes = edited;
        frame.length = length_of(&parts);
        frame.header = parts.header;
    }
    if (represents_vfs(vport) && frame.source != HCA_UPLINK
            ? frame.length > HCA_MAX_FRAME
            : !hca_ethernet_fits(vport, frame.bytes, frame.length) ||
                  frame.length > HCA_MAX_FRAME) {
        vport->ethernet.counters[HCA_ETH_TOO_LONG]++;
    } else if (!hca_port_receive_frame(vport, &frame)) {
        vport->ethernet.counters[HCA_ETH_UNCLAIMED] += !frame.own;
    } else {
        count_received(&vport->traffic, &frame);
        count_received(&vport->plain_traffic, &frame);
        count_groups(vport, &frame.header.destination, frame.length,
                     HCA_PLAIN_MULTICASTS_RECEIVED, HCA_BROADCASTS_RECEIVED);
    }
}

static uint8_t source_of(const HcaFrame *frame, bool looped)
{
    return looped ? frame->trail.sender & ~HCA_TO_SELF : HCA_UPLINK;
}

/* The functions that get a frame which has arrived. */
static void route_arrival(HcaPort *port, const HcaFrame *frame,
                          HcaSwitchFrame *query, const HcaEthernet *header,
                          HcaSwitchRoute *route)
{
    if (query->source == HCA_UPLINK || !frame->trail.receiver) {
        hca_fdb_route(port, query, header, route);
        return;
    }
    route->counter_count = 0;
    route->target_count = 1;
    route->targets[0] = (HcaSwitchTarget){
        .vport = frame->trail.receiver - 1,
        .tagging = { .tagged = header->tagged, .tag = header->tag },
    };
}

static void switch_plain(HcaPort *port, const HcaFrame *frame, bool looped)
{
    uint8_t bytes[HCA_MAX_FRAME];
    HcaPlainFrame plain = {
        .bytes = memcpy(bytes, frame->payload, frame->payload_length),
        .length = frame->payload_length,
        .source = source_of(frame, looped),
    };
    HcaSwitchFrame query = { .source = plain.source,
                             .bytes = bytes,
                             .length = plain.length };
    HcaVport *sender = hca_port_vport(port, plain.source);
    HcaSwitchRoute route;
    Parts parts;

    if (!take_apart(&parts, bytes, plain.length)) {
        return;
    }
    plain.header = parts.header;
    if (sender && frame->trail.sender & HCA_TO_SELF) {
        HcaPlainFrame own = plain;

        own.own = true;
        deliver_plain(sender, &own, parts);
    }
    route_arrival(port, frame, &query, &parts.header, &route);
    if (!looped) {
        hca_route_count(&route, 1, plain.length);
    }
    for (unsigned i = 0; i < route.target_count; i++) {
        HcaVport *vport = hca_port_vport(port, route.targets[i].vport);

        if (vport) {
            deliver_plain(vport, &plain,
                          retagged(parts, &route.targets[i].tagging));
        }
    }
}

/* RoCE for a representor, whose driver forwards it as any other frames. */
typedef struct Representor {
    HcaVport *pf;
    uint8_t source;
} Representor;

static void deliver_to_representor(void *opaque, const uint8_t *bytes,
                                   size_t length)
{
    const Representor *to = opaque;
    HcaPlainFrame plain = { bytes, (uint32_t)length, .source = to->source };
    Parts parts;

    take_apart(&parts, bytes, plain.length);
    plain.header = parts.header;
    deliver_plain(to->pf, &plain, parts);
}

static void deliver_roce(HcaVport *vport, const HcaSwitchFrame *query,
                         const HcaPacket *packet, bool looped)
{
    HcaFunction *function = vport->function;
    HcaRoceFate fate = represents_vfs(vport)
                           ? function->ops->steer_roce(function, query)
                           : HCA_ROCE_TO_TRANSPORT;
    HcaFrame frame;

    if (fate == HCA_ROCE_TO_TRANSPORT) {
        hca_port_receive_packet(vport->port, vport, packet, looped);
    } else if (fate == HCA_ROCE_AS_FRAMES) {
        hca_roce_build(packet, &frame);
        hca_ethernet_cut(&frame, deliver_to_representor,
                         &(Representor){ vport, query->source });
    }
}

static void switch_roce_by_tables(HcaPort *port, const HcaFrame *frame,
                                  const HcaPacket *packet, bool looped)
{
    HcaSwitchFrame query = { .source = source_of(frame, looped) };
    HcaVport *sender = hca_port_vport(port, query.source);
    HcaPacket copy = *packet;
    HcaSwitchRoute route;

    if (sender && frame->trail.sender & HCA_TO_SELF) {
        hca_port_receive_packet(port, sender, packet, true);
        if (!hca_packet_is_multicast(packet)) {
            return;
        }
    }
    hca_roce_flow_fields(packet, &query.fields);
    route_arrival(port, frame, &query, &packet->ethernet, &route);
    if (!looped) {
        hca_route_count(&route, hca_packet_count(packet),
                        hca_packet_wire_bytes(packet));
    }
    for (unsigned i = 0; i < route.target_count; i++) {
        const HcaSwitchTarget *target = &route.targets[i];
        HcaVport *vport = hca_port_vport(port, target->vport);

        if (vport && !target->tagging.stacked) {
            hca_retag(&copy.ethernet, &target->tagging);
            deliver_roce(vport, &query, &copy, looped);
        }
    }
}

/*
 * The sender's sniffers see a looped packet here, unless the wire had it too.
 */
static void switch_roce_by_mac(HcaPort *port, const HcaFrame *frame,
                               const HcaPacket *packet, bool looped)
{
    const HcaEthernet *header = &packet->ethernet;
    bool multicast = hca_mac_is_multicast(&header->destination);
    HcaVport *target = hca_eswitch_target_vport(port, &header->destination);
    HcaVport *sender =
        looped ? hca_eswitch_find_vport(port, &header->source) : NULL;

    if (target != sender) {
        hca_port_sniff_roce(target, frame);
    }
    if (!multicast) {
        hca_port_sniff_roce(sender, frame);
    }
    hca_port_receive_packet(port, multicast ? NULL : target, packet, looped);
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

void hca_eswitch_receive(HcaPort *port, const HcaFrame *frame, bool looped)
{
    bool whole = hca_frame_is_whole(frame);
    HcaEthernet header = { 0 };
    HcaRoceVerdict verdict = whole ? HCA_NOT_ROCE : HCA_ROCE_MALFORMED;
    HcaPacket packet;
    HcaPause pause;

    hca_mac_tap(port, frame);
    if (!hca_ethernet_of_frame(&header, frame)) {
        count_error(port, &header, HCA_ETH_TOO_SHORT);
        return;
    }
    if (whole && frame->payload_length > HCA_MAX_FRAME) {
        count_error(port, &header, HCA_ETH_TOO_LONG);
        return;
    }
    if (!looped && hca_pause_parse(&pause, frame)) {
        hca_mac_receive_pause(port, &pause);
        return;
    }
    if (port->type == HCA_PORT_ROCE) {
        verdict = hca_roce_parse(&packet, frame);
    }
    if (verdict == HCA_ROCE_GOOD) {
        if (!looped) {
            hca_mac_count_arrival(port, frame, &header,
                                  hca_packet_count(&packet),
                                  hca_packet_wire_bytes(&packet));
        }
        if (port->ethernet.has_flow_tables) {
            switch_roce_by_tables(port, frame, &packet, looped);
        } else {
            HcaAdapter *adapter = port->adapter;

            switch_roce_by_mac(adapter->lag.active ? adapter->ports : port,
                               frame, &packet, looped);
        }
    } else if (verdict == HCA_NOT_ROCE) {
        if (!looped) {
            hca_mac_count_arrival(port, frame, &header, 1,
                                  frame->payload_length);
        }
        switch_plain(port, frame, looped);
    } else {
        count_error(port, &header,
                    verdict == HCA_ROCE_BAD_ICRC ? HCA_ETH_BAD_ICRC
                                                 : HCA_ETH_MALFORMED);
    }
}
