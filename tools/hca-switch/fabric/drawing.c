/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A fabric as a Graphviz graph. */
#include "fabric/fabric.h"

#include <inttypes.h>

typedef struct Look {
    const char *word;
    const char *style;
} Look;

static const Look planned = { "", "color=black" };
static const Look disabled = { "Disabled", "color=gray, style=dotted" };
static const Look by_state[] = {
    [HCA_PORT_DOWN] = { "Down", "color=red, style=dashed" },
    [HCA_PORT_INIT] = { "Initialize", "color=orange" },
    [HCA_PORT_ARMED] = { "Armed", "color=blue" },
    [HCA_PORT_ACTIVE] = { "Active", "color=darkgreen" },
};

/* Graphviz reads escapes and entities, and XML forbids some characters. */
static void append_escaped(GString *graph, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);

    for (const char *c = valid; *c; c = g_utf8_next_char(c)) {
        gunichar letter = g_utf8_get_char(c);

        if (letter == '"' || letter == '\\') {
            g_string_append_c(graph, '\\');
        }
        if (letter == '&') {
            g_string_append(graph, "&amp;");
        } else {
            g_string_append_unichar(graph,
                                    g_unichar_isprint(letter) ? letter : ' ');
        }
    }
}

static const HcaNodePort *
live_port(const HcaFabric *fabric, const HcaTopologyNode *plan, unsigned number)
{
    const HcaNode *node = plan ? hca_fabric_node(fabric, plan) : NULL;

    return node ? &node->ports[number - 1] : NULL;
}

/* A link is drawn in the lower of its two ports' states. */
static const Look *link_style(const HcaNodePort *near, const HcaNodePort *far)
{
    near = near ? near : far;
    far = far ? far : near;
    if (!near) {
        return &planned;
    }
    if (near->physical_state == HCA_PHYSICAL_DISABLED ||
        far->physical_state == HCA_PHYSICAL_DISABLED) {
        return &disabled;
    }
    return &by_state[MIN(near->state, far->state)];
}

static void draw_link(GString *graph, const HcaFabric *fabric,
                      const HcaTopologyNode *node, unsigned number)
{
    const HcaTopologyPort *port = &node->ports[number];
    const HcaTopologyNode *peer = port->peer;
    const Look *look = link_style(live_port(fabric, node, number),
                                  live_port(fabric, peer, port->peer_port));

    if (!peer) {
        g_string_append_printf(
            graph, "  cable%u_%u [shape=point];\n  n%u -- cable%u_%u [",
            node->index, number, node->index, node->index, number);
    } else {
        g_string_append_printf(graph, "  n%u -- n%u [headlabel=%u, ",
                               node->index, peer->index, port->peer_port);
    }
    g_string_append_printf(graph, "taillabel=%u, label=\"%s\", %s];\n", number,
                           look->word, look->style);
}

/*
 * Each link is drawn from one end: from a switch, so that adapters hang below.
 */
static bool draws_link(const HcaTopologyNode *node, unsigned number)
{
    const HcaTopologyPort *port = &node->ports[number];
    bool is_switch = node->type == HCA_NODE_SWITCH;

    if (is_switch != (port->peer->type == HCA_NODE_SWITCH)) {
        return is_switch;
    }
    return port->peer == node ? number < port->peer_port
                              : node->index < port->peer->index;
}

char *hca_fabric_draw(const HcaFabric *fabric)
{
    const GPtrArray *nodes = hca_fabric_topology(fabric)->nodes;
    GString *graph =
        g_string_new("graph fabric {\n  nodesep=0.6;\n  edge [fontsize=9];\n");

    for (unsigned i = 0; i < nodes->len; i++) {
        const HcaTopologyNode *node = nodes->pdata[i];

        g_string_append_printf(graph, "  n%u [shape=%s, label=\"", i,
                               node->type == HCA_NODE_SWITCH ? "box"
                                                             : "ellipse");
        append_escaped(graph, node->description);
        g_string_append_printf(graph, "\\n0x%016" PRIx64 "\"];\n", node->guid);
        for (unsigned number = 1; number <= node->port_count; number++) {
            if (node->ports[number].peer
                    ? draws_link(node, number)
                    : hca_fabric_is_border(fabric, node, number)) {
                draw_link(graph, fabric, node, number);
            }
        }
    }
    g_string_append(graph, "}\n");
    return g_string_free(graph, false);
}
