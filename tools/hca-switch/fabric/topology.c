/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What makes a plan whole, and what makes it contradictory. */
#include "fabric/topology.h"

#include <inttypes.h>
#include <string.h>

/* Invented GUIDs are locally administered, and leave room for their ports'. */
#define FIRST_INVENTED_GUID 0x5200000000000100ULL
#define GUID_STRIDE 0x100
#define MELLANOX_VENDOR_ID 0x2c9
#define AGGREGATION_DEVICE_ID 0xcf09

/* The first of each is the default. */
const HcaRateName hca_widths[] = {
    { "4", 3, 0 }, { "1", 1, 0 },   { "2", 17, 0 },
    { "8", 7, 0 }, { "12", 15, 0 }, { NULL, 0, 0 },
};
const HcaRateName hca_speeds[] = {
    { "EDR", 7, 3 }, { "SDR", 1, 0 }, { "DDR", 3, 0 },  { "QDR", 7, 0 },
    { "FDR", 7, 1 }, { "HDR", 7, 7 }, { "NDR", 7, 15 }, { NULL, 0, 0 },
};

bool hca_topology_refuse(GError **error, HcaSource source, const char *format,
                         ...)
{
    g_autofree char *cause = NULL;
    va_list arguments;

    va_start(arguments, format);
    cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, HCA_TOPOLOGY_ERROR, 0, "%s:%u: %s", source.file,
                source.line, cause);
    return false;
}

void hca_topology_free(HcaTopology *topology)
{
    g_ptr_array_unref(topology->nodes);
    g_ptr_array_unref(topology->warnings);
    g_ptr_array_unref(topology->includes);
    g_hash_table_unref(topology->by_name);
    g_string_chunk_free(topology->strings);
    g_free(topology);
}

static uint64_t hex_after(const char *text, size_t prefix)
{
    guint64 value = 0;

    return g_ascii_string_to_unsigned(text + prefix, 16, 0, UINT64_MAX, &value,
                                      NULL)
               ? value
               : 0;
}

uint64_t hca_guid_in_name(const char *name)
{
    return strlen(name) == strlen("H-0123456789abcdef") &&
                   strchr("SHRshr", name[0]) && name[1] == '-'
               ? hex_after(name, 2)
               : 0;
}

HcaTopologyNode *hca_topology_find(const HcaTopology *topology,
                                   const char *name, GError **error)
{
    HcaTopologyNode *found = g_hash_table_lookup(topology->by_name, name);
    uint64_t guid = g_ascii_strncasecmp(name, "0x", 2) ? hca_guid_in_name(name)
                                                       : hex_after(name, 2);

    if (found) {
        return found;
    }
    for (unsigned i = 0; i < topology->nodes->len; i++) {
        HcaTopologyNode *node = topology->nodes->pdata[i];

        if (node->guid != guid && strcmp(node->description, name) != 0) {
            continue;
        }
        if (found) {
            g_set_error(
                error, HCA_TOPOLOGY_ERROR, 0,
                "'%s' describes both \"%s\" and \"%s\": give one of these names",
                name, found->name, node->name);
            return NULL;
        }
        found = node;
    }
    if (!found) {
        g_set_error(
            error, HCA_TOPOLOGY_ERROR, 0,
            "the topology has no node '%s': give a name, a 0x GUID or a description from the file",
            name);
    }
    return found;
}

/*
 * Files lose their IDs, and descriptions get changed, so each sign is enough.
 */
bool hca_is_aggregation_node(const HcaTopologyNode *node)
{
    const HcaTopologyPort *port = &node->ports[1];
    bool within_switch =
        node->port_count == 1 && port->peer &&
        port->peer->type == HCA_NODE_SWITCH &&
        port->peer_port == port->peer->port_count &&
        node->system_image_guid == port->peer->system_image_guid;

    return within_switch ||
           (node->vendor_id == MELLANOX_VENDOR_ID &&
            node->device_id == AGGREGATION_DEVICE_ID) ||
           g_str_has_suffix(node->description, "Aggregation Node");
}

static bool attach(HcaTopologyNode *node, unsigned number,
                   HcaTopologyNode *peer, unsigned peer_port, HcaSource source,
                   GError **error)
{
    HcaTopologyPort *port;

    if (!number || number > node->port_count) {
        return hca_topology_refuse(
            error, source,
            "\"%s\" has no port %u: line %u gives it ports 1 to %u", node->name,
            number, node->source.line, node->port_count);
    }
    port = &node->ports[number];
    if (!port->peer) {
        port->peer = peer;
        port->peer_port = (uint8_t)peer_port;
        port->source = source;
    } else if (port->peer != peer || port->peer_port != peer_port) {
        return hca_topology_refuse(
            error, source,
            "\"%s\"[%u] leads to \"%s\"[%u] here, but to \"%s\"[%u] on line %u",
            node->name, number, peer->name, peer_port, port->peer->name,
            port->peer_port, port->source.line);
    }
    return true;
}

static bool agree_on_guid(HcaTopologyNode *node, unsigned number, uint64_t guid,
                          HcaSource source, GError **error)
{
    HcaTopologyPort *port = &node->ports[number];

    if (!guid || node->type == HCA_NODE_SWITCH) {
        return true;
    }
    if (port->guid && port->guid != guid) {
        return hca_topology_refuse(error, source,
                                   "\"%s\"[%u] has the GUID %" PRIx64
                                   " here, but %" PRIx64 " on line %u",
                                   node->name, number, guid, port->guid,
                                   port->source.line);
    }
    port->guid = guid;
    return true;
}

static bool agree_on_rate(const HcaRateName **known, const HcaRateName *given)
{
    if (!*known) {
        *known = given;
    }
    return !given || given == *known;
}

/* It is enough that one end lists a link. */
static bool add_link(HcaTopology *topology, const HcaPlanLink *link,
                     GError **error)
{
    HcaTopologyNode *node = link->node;
    HcaTopologyNode *peer = g_hash_table_lookup(topology->by_name, link->peer);
    HcaTopologyPort *near;
    HcaTopologyPort *far;

    if (!peer) {
        return hca_topology_refuse(error, link->source,
                                   "no Switch, Ca or Hca line defines \"%s\"",
                                   link->peer);
    }
    if (peer == node && link->port == link->peer_port) {
        return hca_topology_refuse(error, link->source,
                                   "\"%s\"[%u] leads to itself", node->name,
                                   link->port);
    }
    if (!attach(node, link->port, peer, link->peer_port, link->source, error) ||
        !attach(peer, link->peer_port, node, link->port, link->source, error) ||
        !agree_on_guid(node, link->port, link->guid, link->source, error) ||
        !agree_on_guid(peer, link->peer_port, link->peer_guid, link->source,
                       error)) {
        return false;
    }
    near = &node->ports[link->port];
    far = &peer->ports[link->peer_port];
    if (!agree_on_rate(&near->width, link->width) ||
        !agree_on_rate(&near->speed, link->speed)) {
        return hca_topology_refuse(
            error, link->source,
            "this link has another width or speed on line %u",
            near->source.line);
    }
    far->width = near->width;
    far->speed = near->speed;
    near->lid = node->type == HCA_NODE_SWITCH ? 0 : link->lid;
    return true;
}

/* `taken` leads from each GUID to where it was given. */
static bool claim_guid(GHashTable *taken, uint64_t *guid, HcaSource *source,
                       GError **error)
{
    const HcaSource *earlier = g_hash_table_lookup(taken, guid);

    if (earlier) {
        return hca_topology_refuse(
            error, *source, "the GUID %" PRIx64 " is in use on line %u too",
            *guid, earlier->line);
    }
    g_hash_table_insert(taken, guid, source);
    return true;
}

static bool assign_node_guids(HcaTopology *topology, GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t next = FIRST_INVENTED_GUID;

    for (unsigned i = 0; i < topology->nodes->len; i++) {
        HcaTopologyNode *node = topology->nodes->pdata[i];

        if (node->guid &&
            !claim_guid(taken, &node->guid, &node->source, error)) {
            return false;
        }
    }
    for (unsigned i = 0; i < topology->nodes->len; i++) {
        HcaTopologyNode *node = topology->nodes->pdata[i];

        for (; !node->guid; next += GUID_STRIDE) {
            node->guid = g_hash_table_contains(taken, &next) ? 0 : next;
        }
        if (!node->system_image_guid) {
            node->system_image_guid = node->guid;
        }
    }
    return true;
}

static bool complete_port(HcaTopologyNode *node, unsigned number,
                          GHashTable *taken, GError **error)
{
    HcaTopologyPort *port = &node->ports[number];
    bool addressed = node->type == HCA_NODE_SWITCH ? !number : !!port->peer;

    port->width = port->width ? port->width : hca_widths;
    port->speed = port->speed ? port->speed : hca_speeds;
    if (!port->guid) {
        port->guid = node->guid + number;
    }
    return !addressed ||
           claim_guid(taken, &port->guid,
                      number ? &port->source : &node->source, error);
}

/* Marks the link, and adds a switch at its far end to those to be visited. */
static void mark_link(HcaTopologyPort *port, unsigned subnet, GQueue *switches)
{
    HcaTopologyNode *peer = port->peer;

    port->subnet = peer->ports[port->peer_port].subnet = subnet;
    if (peer->type == HCA_NODE_SWITCH && !peer->ports[0].subnet) {
        peer->ports[0].subnet = subnet;
        g_queue_push_tail(switches, peer);
    }
}

static void mark_subnet(HcaTopologyPort *start, unsigned subnet)
{
    GQueue switches = G_QUEUE_INIT;
    HcaTopologyNode *node;

    mark_link(start, subnet, &switches);
    mark_link(&start->peer->ports[start->peer_port], subnet, &switches);
    while ((node = g_queue_pop_head(&switches))) {
        for (unsigned number = 1; number <= node->port_count; number++) {
            if (node->ports[number].peer) {
                mark_link(&node->ports[number], subnet, &switches);
            }
        }
    }
}

bool hca_topology_complete(HcaTopology *topology, const GArray *links,
                           GError **error)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_int64_hash, g_int64_equal);
    unsigned subnets = 0;

    for (unsigned i = 0; i < links->len; i++) {
        if (!add_link(topology, &g_array_index(links, HcaPlanLink, i), error)) {
            return false;
        }
    }
    if (!assign_node_guids(topology, error)) {
        return false;
    }
    for (unsigned i = 0; i < topology->nodes->len; i++) {
        HcaTopologyNode *node = topology->nodes->pdata[i];

        for (unsigned number = 0; number <= node->port_count; number++) {
            if (!complete_port(node, number, taken, error)) {
                return false;
            }
            if (node->ports[number].peer && !node->ports[number].subnet) {
                mark_subnet(&node->ports[number], ++subnets);
            }
        }
    }
    return true;
}
