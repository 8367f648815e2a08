/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An adapter without a host: it has its agents, and no software behind them. */
#include "mad/port.h"

#include <string.h>

/* The port's own P_Key for that partition, or 0. */
static uint16_t matching_pkey(const HcaNodePort *port, uint16_t pkey)
{
    for (unsigned i = 0; i < HCA_PORT_PKEYS; i++) {
        if (hca_pkeys_match(port->pkeys[i], pkey)) {
            return port->pkeys[i];
        }
    }
    return 0;
}

/* Leaves the P_Key for the reply in `request`. */
static HcaMadOutcome run_general_agent(HcaNodePort *port, HcaPacket *request,
                                       uint8_t *mad)
{
    uint16_t pkey = matching_pkey(port, request->pkey);

    if (!pkey) {
        hca_port_bad_pkey(port, request);
    } else if (request->qkey != HCA_GSI_QKEY) {
        hca_port_bad_qkey(port, request);
    } else if (!hca_mad_is_smp(mad)) {
        request->pkey = pkey;
        return hca_port_process_mad(port, mad, request->slid, false);
    }
    return HCA_MAD_HANDLED;
}

static void receive(void *opaque, HcaNodePort *port, const HcaPacket *packet)
{
    HcaPacket request = *packet;
    uint8_t mad[HCA_MAD_BYTES];
    HcaMadOutcome outcome = HCA_MAD_FOR_SOFTWARE;

    if (packet->dest_qpn > 1 || !hca_packet_is_mad(packet) ||
        hca_lid_is_multicast(packet->dlid)) {
        return;
    }
    memcpy(mad, packet->payload, sizeof(mad));
    if (packet->dest_qpn == 1) {
        outcome = run_general_agent(port, &request, mad);
    } else if (mad[HCA_MAD_CLASS] == HCA_CLASS_DIRECTED &&
               !hca_port_end_directed_route(port, mad)) {
        return;
    }
    if (outcome == HCA_MAD_FOR_SOFTWARE && hca_mad_is_get_or_set(mad)) {
        hca_mad_make_reply(mad, HCA_MAD_BAD_ATTRIBUTE);
        outcome = HCA_MAD_ANSWERED;
    }
    if (outcome == HCA_MAD_ANSWERED) {
        hca_port_send_reply(port, &request, mad);
    }
}

static void received(void *opaque)
{
}

static void writable(void *opaque, HcaNodePort *port)
{
}

static void changed(void *opaque, HcaNodePort *port, unsigned changes)
{
}

static void loop_back(void *opaque, HcaNodePort *port, const HcaPacket *packet)
{
}

const HcaNodeOwner hca_hostless_owner = {
    .receive = receive,
    .received = received,
    .writable = writable,
    .changed = changed,
    .loop_back = loop_back,
};

static void free_neighbour(void *node)
{
    hca_node_free(node);
}

HcaLink *hca_neighbour_link_new(HcaMachine *machine, uint64_t guid)
{
    HcaNodeConfig config = {
        .guid = guid,
        .ports = 1,
        .max_mtu = HCA_MAX_MTU_CODE,
        .description = "hca built-in neighbour",
    };
    HcaLink *ends[2];
    HcaNode *node;

    hca_local_link_pair(machine, ends);
    node = hca_node_new(machine, &config, &ends[1], &hca_hostless_owner, NULL);
    hca_port_set_enabled(&node->ports[0], true);
    ends[0]->companion = node;
    ends[0]->free_companion = free_neighbour;
    return ends[0];
}

HcaNode *hca_neighbour_of(const HcaLink *link)
{
    while (link->inner) {
        link = link->inner;
    }
    return link->free_companion == free_neighbour ? link->companion : NULL;
}
