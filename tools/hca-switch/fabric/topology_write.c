/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A plan in ibnetdiscover's format, with all that was left open filled in. */
#include "fabric/topology.h"

#include <inttypes.h>

static const struct {
    const char *word;
    const char *guid_key;
} kinds[] = {
    [HCA_NODE_ADAPTER] = { "Ca", "caguid" },
    [HCA_NODE_SWITCH] = { "Switch", "switchguid" },
    [HCA_NODE_ROUTER] = { "Rt", "rtguid" },
};

static void write_end(GString *text, const HcaTopologyNode *node,
                      unsigned number)
{
    g_string_append_printf(text, "[%u]", number);
    if (node->type != HCA_NODE_SWITCH) {
        g_string_append_printf(text, "(%" PRIx64 ")", node->ports[number].guid);
    }
}

static void write_link(GString *text, const HcaTopologyNode *node,
                       unsigned number)
{
    const HcaTopologyPort *port = &node->ports[number];
    const HcaTopologyNode *peer = port->peer;

    write_end(text, node, number);
    g_string_append_printf(text, "\t\"%s\"", peer->name);
    write_end(text, peer, port->peer_port);
    g_string_append(text, "\t\t# ");
    if (node->type != HCA_NODE_SWITCH) {
        g_string_append_printf(text, "lid %u lmc 0 ", port->lid);
    }
    g_string_append_printf(
        text, "\"%s\" lid %u %sx%s\n", peer->description,
        peer->ports[peer->type == HCA_NODE_SWITCH ? 0 : port->peer_port].lid,
        port->width->name, port->speed->name);
}

static void write_node(GString *text, const HcaTopologyNode *node)
{
    bool is_switch = node->type == HCA_NODE_SWITCH;

    g_string_append_printf(
        text,
        "vendid=0x%x\ndevid=0x%x\nsysimgguid=0x%" PRIx64 "\n%s=0x%" PRIx64,
        node->vendor_id, node->device_id, node->system_image_guid,
        kinds[node->type].guid_key, node->guid);
    if (is_switch) {
        g_string_append_printf(text, "(%" PRIx64 ")", node->ports[0].guid);
    }
    g_string_append_printf(text, "\n%s\t%u \"%s\"\t\t# \"%s\"",
                           kinds[node->type].word, node->port_count, node->name,
                           node->description);
    if (is_switch) {
        g_string_append_printf(text, " %s port 0 lid %u lmc 0",
                               node->enhanced_port0 ? "enhanced" : "base",
                               node->ports[0].lid);
    }
    g_string_append_c(text, '\n');
    for (unsigned number = 1; number <= node->port_count; number++) {
        if (node->ports[number].peer) {
            write_link(text, node, number);
        }
    }
}

char *hca_topology_write(const HcaTopology *topology)
{
    GString *text = g_string_new(NULL);

    for (unsigned i = 0; i < topology->nodes->len; i++) {
        g_string_append(text, i ? "\n" : "");
        write_node(text, topology->nodes->pdata[i]);
    }
    return g_string_free(text, false);
}
