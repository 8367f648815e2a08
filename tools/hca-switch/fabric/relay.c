/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An InfiniBand switch's relay: routes by LID, directed route and multicast. */
#include "fabric/relay.h"

#include "fabric/egress_queue.h"

#include <string.h>

/* A looping copy returns within a few hops, so recent serials are enough. */
#define REMEMBERED_MULTICASTS 1024

struct HcaRelay {
    HcaNode *node;
    HcaEgressQueue *egress_queues; /* port N is at N; there is none at 0 */
    bool *borders;                 /* likewise */
    uint32_t *last_serial;
    HcaRouteProbe *probe;
    uint32_t *multicasts; /* the serials of the latest */
};

static HcaNodePort *port_of(const HcaRelay *relay, uint8_t number)
{
    return number ? &relay->node->ports[number - 1]
                  : hca_switch_port0(relay->node);
}

static void count(const HcaRelay *relay, uint8_t port, HcaPortCounter counter,
                  const HcaPacket *packet)
{
    port_of(relay, port)->counters[counter] += hca_packet_count(packet);
}

/* A limited member may send as one, but must not claim to be a full one. */
static bool may_send_with(uint16_t entry, uint16_t pkey)
{
    return hca_pkeys_match(entry | HCA_PKEY_FULL_MEMBER, pkey) &&
           (entry | pkey) == entry;
}

static bool partition_admits(const HcaNodePort *port, const HcaPacket *packet,
                             bool inbound)
{
    if (packet->vl == HCA_MANAGEMENT_VL ||
        !(inbound ? port->enforces_inbound : port->enforces_outbound)) {
        return true;
    }
    for (unsigned i = 0; i < HCA_PORT_PKEYS; i++) {
        if (inbound ? may_send_with(port->pkeys[i], packet->pkey)
                    : hca_pkeys_match(port->pkeys[i], packet->pkey)) {
            return true;
        }
    }
    return false;
}

static void send_out(HcaRelay *relay, uint8_t in, uint8_t out,
                     const HcaPacket *packet)
{
    HcaEgressQueue *egress = &relay->egress_queues[out];
    HcaPacket leaving = *packet;

    if (!partition_admits(egress->port, packet, false)) {
        count(relay, out, HCA_COUNT_XMIT_CONSTRAINT, packet);
        return;
    }
    if (packet->vl != HCA_MANAGEMENT_VL) {
        leaving.vl = hca_switch_lane(relay->node->tables, in, out, packet->sl);
        /* Mapping to VL15 is how a service level is shut out. */
        if (leaving.vl == HCA_MANAGEMENT_VL) {
            hca_port_discard(egress->port, packet, HCA_COUNT_XMIT_DISCARDS);
            return;
        }
    }
    leaving.trail.hops++;
    hca_route_probe_pass(relay->probe, port_of(relay, in), egress->port,
                         relay->borders[out], &leaving);
    hca_egress_queue_send(egress, in ? &relay->egress_queues[in] : NULL,
                          &leaving);
}

static bool has_port(const HcaRelay *relay, uint8_t number)
{
    return number && number <= relay->node->port_count;
}

/*
 * Only a directed route may turn back, and with it the LID route that follows.
 */
static void forward(HcaRelay *relay, uint8_t in, const HcaPacket *packet,
                    bool may_turn_back)
{
    uint8_t out = hca_switch_route(relay->node->tables, packet->dlid);

    if (has_port(relay, out) && (out != in || may_turn_back)) {
        send_out(relay, in, out, packet);
    } else {
        count(relay, in, HCA_COUNT_RELAY_ERRORS, packet);
    }
}

/* In a loop, copies would multiply long before they ran out of hops. */
static bool is_looping_multicast(HcaRelay *relay, uint32_t serial)
{
    uint32_t *slot;

    if (!relay->multicasts) {
        relay->multicasts = g_new0(uint32_t, REMEMBERED_MULTICASTS);
    }
    slot = &relay->multicasts[serial % REMEMBERED_MULTICASTS];
    if (*slot == serial) {
        return true;
    }
    *slot = serial;
    return false;
}

static void replicate(HcaRelay *relay, uint8_t in, const HcaPacket *packet)
{
    if (packet->vl == HCA_MANAGEMENT_VL ||
        is_looping_multicast(relay, packet->trail.serial)) {
        count(relay, in, HCA_COUNT_RELAY_ERRORS, packet);
        return;
    }
    for (uint8_t out = 1; has_port(relay, out); out++) {
        if (hca_switch_replicates(relay->node->tables, packet->dlid, in, out)) {
            send_out(relay, in, out, packet);
        }
    }
}

static void hand_to_agents(HcaRelay *relay, uint8_t in, const HcaPacket *packet)
{
    HcaNodePort *port0 = port_of(relay, 0);

    if (packet->length == HCA_MAD_BYTES) {
        hca_route_probe_before_agents(relay->probe, packet->payload);
    }
    relay->node->tables->arrival = in;
    port0->counters[HCA_COUNT_RCV_BYTES] += hca_packet_wire_bytes(packet);
    count(relay, 0, HCA_COUNT_UNICAST_RCV, packet);
    if (packet->vl != HCA_MANAGEMENT_VL || !hca_port_offer_smp(port0, packet)) {
        hca_hostless_owner.receive(NULL, port0, packet);
    }
}

/* What a switch does with a directed SMP, once it has moved the hop pointer. */
typedef struct Step {
    enum {
        DROP,
        ARRIVE,
        BY_PORT,
        BY_LID
    } kind;
    uint16_t to;
} Step;

static Step route_outbound_smp(uint8_t *smp, uint8_t in, bool came_by_lid)
{
    unsigned pointer = smp[HCA_SMP_HOP_POINTER];
    unsigned hops = smp[HCA_SMP_HOP_COUNT];
    uint16_t far_lid = hca_get16(smp + HCA_SMP_DR_DLID);

    if (pointer > hops || (pointer == hops && far_lid == HCA_PERMISSIVE_LID)) {
        return (Step){ ARRIVE, 0 };
    }
    if (pointer) {
        smp[HCA_SMP_RETURN_PATH + pointer] = in;
    } else if (!came_by_lid) {
        return (Step){ DROP, 0 };
    }
    smp[HCA_SMP_HOP_POINTER]++;
    return pointer == hops
               ? (Step){ BY_LID, far_lid }
               : (Step){ BY_PORT, smp[HCA_SMP_INITIAL_PATH + pointer + 1] };
}

static Step route_returning_smp(uint8_t *smp)
{
    unsigned pointer = smp[HCA_SMP_HOP_POINTER];

    if (!pointer || pointer > smp[HCA_SMP_HOP_COUNT] + 1U) {
        return (Step){ DROP, 0 };
    }
    smp[HCA_SMP_HOP_POINTER]--;
    return pointer == 1
               ? (Step){ BY_LID, hca_get16(smp + HCA_SMP_DR_SLID) }
               : (Step){ BY_PORT, smp[HCA_SMP_RETURN_PATH + pointer - 1] };
}

static void follow_directed_route(HcaRelay *relay, uint8_t in,
                                  const HcaPacket *packet, uint8_t *smp)
{
    HcaPacket next = *packet;
    Step step = { DROP, 0 };

    if (smp[HCA_SMP_HOP_COUNT] <= HCA_SMP_MAX_HOPS) {
        step = hca_get16(smp + HCA_MAD_STATUS) & HCA_SMP_RETURNING
                   ? route_returning_smp(smp)
                   : route_outbound_smp(smp, in,
                                        packet->dlid != HCA_PERMISSIVE_LID);
    }
    next.payload = smp;
    if (step.kind == ARRIVE) {
        hand_to_agents(relay, in, &next);
    } else if (step.kind == BY_PORT && has_port(relay, (uint8_t)step.to)) {
        next.slid = next.dlid = HCA_PERMISSIVE_LID;
        send_out(relay, in, (uint8_t)step.to, &next);
    } else if (step.kind == BY_LID) {
        next.slid = port_of(relay, 0)->lid;
        next.dlid = step.to;
        forward(relay, in, &next, true);
    } else {
        count(relay, in, HCA_COUNT_VL15_DROPPED, packet);
    }
}

static void relay_packet(HcaRelay *relay, uint8_t in, const HcaPacket *arrived)
{
    uint8_t smp[HCA_MAD_BYTES];
    HcaPacket copy = *arrived;
    HcaPacket *packet = &copy;

    if (packet->vl == HCA_MANAGEMENT_VL && packet->length == sizeof(smp)) {
        packet->payload = memcpy(smp, packet->payload, sizeof(smp));
        if (smp[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED) {
            follow_directed_route(relay, in, packet, smp);
            return;
        }
    }
    if (packet->vl != HCA_MANAGEMENT_VL && packet->dlid == HCA_PERMISSIVE_LID) {
        count(relay, in, HCA_COUNT_RELAY_ERRORS, packet);
    } else {
        hand_to_agents(relay, in, packet);
    }
}

static void receive(void *opaque, HcaNodePort *port, const HcaPacket *arrived)
{
    HcaRelay *relay = opaque;
    HcaPacket packet = *arrived;
    uint8_t in = port->number;

    if (relay->borders[in]) {
        *relay->last_serial = *relay->last_serial % UINT32_MAX + 1;
        packet.trail.serial = *relay->last_serial;
        hca_route_probe_enter(relay->probe, port, &packet);
    }
    if (!partition_admits(port, &packet, true)) {
        count(relay, in, HCA_COUNT_RCV_CONSTRAINT, &packet);
    } else if (packet.trail.hops >= HCA_MAX_HOPS) {
        count(relay, in, HCA_COUNT_RELAY_ERRORS, &packet);
    } else if (hca_lid_is_multicast(packet.dlid)) {
        replicate(relay, in, &packet);
    } else if (packet.dlid == HCA_PERMISSIVE_LID ||
               hca_port_has_lid(port_of(relay, 0), packet.dlid)) {
        relay_packet(relay, in, &packet);
    } else {
        forward(relay, in, &packet, false);
    }
}

/*
 * A reply by directed route goes back the way that its request has just come.
 */
static void send_from_agents(void *opaque, HcaNodePort *port0,
                             const HcaPacket *packet)
{
    HcaRelay *relay = opaque;

    port0->counters[HCA_COUNT_XMIT_BYTES] += hca_packet_wire_bytes(packet);
    count(relay, 0, HCA_COUNT_UNICAST_XMIT, packet);
    if (packet->dlid == HCA_PERMISSIVE_LID) {
        send_out(relay, 0, relay->node->tables->arrival, packet);
    } else {
        forward(relay, 0, packet, false);
    }
}

static void received(void *opaque)
{
}

static void writable(void *opaque, HcaNodePort *port)
{
    HcaRelay *relay = opaque;

    hca_egress_queue_resume(&relay->egress_queues[port->number]);
}

static void port_changed(void *opaque, HcaNodePort *port, unsigned changes)
{
    HcaRelay *relay = opaque;

    if (changes & HCA_CHANGED_FROM_ACTIVE) {
        hca_route_probe_forget(relay->probe);
        hca_egress_queue_clear(&relay->egress_queues[port->number]);
    }
}

static const HcaNodeOwner relay_owner = {
    .receive = receive,
    .received = received,
    .writable = writable,
    .changed = port_changed,
    .loop_back = send_from_agents,
};

HcaRelay *hca_relay_new(HcaMachine *machine, const HcaNodeConfig *config,
                        HcaLink **links, uint32_t *last_serial,
                        HcaRouteProbe *probe)
{
    HcaRelay *relay = g_new0(HcaRelay, 1);

    relay->probe = probe;
    relay->node = hca_node_new(machine, config, links, &relay_owner, relay);
    relay->egress_queues = g_new0(HcaEgressQueue, config->ports + 1U);
    relay->borders = g_new0(bool, config->ports + 1U);
    relay->last_serial = last_serial;
    for (uint8_t number = 1; has_port(relay, number); number++) {
        relay->egress_queues[number].port = port_of(relay, number);
    }
    return relay;
}

void hca_relay_free(HcaRelay *relay)
{
    for (uint8_t number = 1; has_port(relay, number); number++) {
        hca_egress_queue_clear(&relay->egress_queues[number]);
    }
    hca_node_free(relay->node);
    g_free(relay->egress_queues);
    g_free(relay->borders);
    g_free(relay->multicasts);
    g_free(relay);
}

HcaNode *hca_relay_node(const HcaRelay *relay)
{
    return relay->node;
}

void hca_relay_set_border(HcaRelay *relay, uint8_t port)
{
    relay->borders[port] = true;
}
