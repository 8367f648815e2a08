/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the switches and links of a topology, and plugs cables into them. */
#include "fabric/fabric.h"

#include "fabric/patch.h"
#include "fabric/relay.h"
#include "mad/snapshot.h"

typedef struct Member {
    bool omitted;
    HcaLink **plugged; /* by port; NULL if there is none */
    HcaNode *node;
    HcaRelay *relay;
} Member;

struct HcaFabric {
    HcaMachine *machine;
    const HcaTopology *topology;
    Member *members; /* as the topology's nodes */
    uint32_t last_serial;
    HcaShortcuts *shortcuts;
    HcaRouteProbe *probe;
    HcaTap border_tap;
    HcaTap *tap;
};

HcaFabric *hca_fabric_new(HcaMachine *machine, const HcaTopology *topology)
{
    HcaFabric *fabric = g_new0(HcaFabric, 1);

    fabric->machine = machine;
    fabric->topology = topology;
    fabric->members = g_new0(Member, topology->nodes->len);
    fabric->shortcuts = hca_shortcuts_new(machine);
    fabric->probe = hca_route_probe_new(fabric->shortcuts);
    return fabric;
}

HcaShortcuts *hca_fabric_shortcuts(HcaFabric *fabric)
{
    return fabric->shortcuts;
}

static HcaLink *plugged_link(const HcaFabric *fabric,
                             const HcaTopologyNode *node, unsigned port)
{
    const Member *member = &fabric->members[node->index];

    return member->plugged ? member->plugged[port] : NULL;
}

bool hca_fabric_is_border(const HcaFabric *fabric, const HcaTopologyNode *node,
                          unsigned port)
{
    return plugged_link(fabric, node, port) != NULL;
}

void hca_fabric_free(HcaFabric *fabric)
{
    hca_shortcuts_close_all(fabric->shortcuts);
    for (unsigned i = 0; i < fabric->topology->nodes->len; i++) {
        const HcaTopologyNode *plan = fabric->topology->nodes->pdata[i];
        Member *member = &fabric->members[i];

        if (member->relay) {
            hca_relay_free(member->relay);
        } else if (member->node) {
            hca_node_free(member->node);
        } else if (member->plugged) {
            for (unsigned port = 1; port <= plan->port_count; port++) {
                g_clear_pointer(&member->plugged[port], hca_link_free);
            }
        }
        g_free((void *)member->plugged);
    }
    hca_route_probe_free(fabric->probe);
    hca_shortcuts_free(fabric->shortcuts);
    g_free(fabric->members);
    g_free(fabric);
}

void hca_fabric_omit_adapter(HcaFabric *fabric, const HcaTopologyNode *adapter)
{
    fabric->members[adapter->index].omitted = true;
}

/* Moves to the port that takes the link. Returns why there is none, if so. */
static const char *find_socket(const HcaFabric *fabric,
                               const HcaTopologyNode **node, unsigned *port)
{
    const HcaTopologyPort *plan;

    if (!*port || *port > (*node)->port_count) {
        return "there is no such port";
    }
    plan = &(*node)->ports[*port];
    if ((*node)->type == HCA_NODE_SWITCH) {
        if (plan->peer) {
            return "it has a link in the topology; name a free port, or an adapter to replace";
        }
    } else if (!plan->peer) {
        return "it has no link in the topology; name a port that has one";
    } else if (fabric->members[plan->peer->index].omitted ||
               fabric->members[(*node)->index].plugged || plan->peer == *node) {
        return "it leads straight to another VM; give both VMs one cable instead";
    } else {
        *node = plan->peer;
        *port = plan->peer_port;
    }
    return plugged_link(fabric, *node, *port) ? "it has a cable already" : NULL;
}

bool hca_fabric_plug(HcaFabric *fabric, const HcaTopologyNode *node,
                     unsigned port, HcaLink *link, GError **error)
{
    const HcaTopologyNode *holder = node;
    unsigned socket = port;
    const char *problem = find_socket(fabric, &holder, &socket);
    Member *member = &fabric->members[holder->index];

    if (problem) {
        g_set_error(error, HCA_TOPOLOGY_ERROR, 0,
                    "cannot plug a cable into \"%s\"[%u]: %s", node->name, port,
                    problem);
        hca_link_free(link);
        return false;
    }
    if (holder != node) {
        hca_fabric_omit_adapter(fabric, node);
    }
    if (!member->plugged) {
        member->plugged = g_new0(HcaLink *, holder->port_count + 1U);
    }
    member->plugged[socket] = link;
    return true;
}

/* A packet with a serial was captured already, when it entered the fabric. */
static void capture_at_border(HcaTap *tap, unsigned port,
                              const HcaPacket *packet, bool sent)
{
    HcaFabric *fabric = HCA_CONTAINER(tap, HcaFabric, border_tap);

    if (!sent || !packet->trail.serial) {
        fabric->tap->see(fabric->tap, port, packet, sent);
    }
}

static HcaPortHardware port_hardware(const HcaTopologyPort *port)
{
    return (HcaPortHardware){
        .guid = port->guid,
        .lid = port->lid,
        .widths = port->width->codes,
        .speeds = port->speed->codes,
        .extended_speeds = port->speed->extended_codes,
    };
}

static void configure_ports(HcaFabric *fabric, const HcaTopologyNode *plan)
{
    Member *member = &fabric->members[plan->index];
    HcaPortHardware port0 = port_hardware(&plan->ports[0]);

    for (uint8_t number = 1; number <= plan->port_count; number++) {
        HcaNodePort *port = &member->node->ports[number - 1];
        HcaPortHardware make = port_hardware(&plan->ports[number]);

        hca_port_set_hardware(port, &make);
        /* A switch announces the rates of all its ports at port 0. */
        port0.widths |= make.widths;
        port0.extended_speeds |= make.extended_speeds;
        if (plugged_link(fabric, plan, number)) {
            port->tap = fabric->tap ? &fabric->border_tap : NULL;
            if (member->relay) {
                hca_relay_set_border(member->relay, number);
            }
        }
    }
    if (member->relay) {
        hca_port_set_hardware(hca_switch_port0(member->node), &port0);
    }
}

static void build(HcaFabric *fabric, const HcaTopologyNode *plan)
{
    Member *member = &fabric->members[plan->index];
    HcaLink *links[HCA_MAX_SWITCH_PORTS];
    HcaNodeConfig config = {
        .guid = plan->guid,
        .ports = plan->port_count,
        .max_mtu = HCA_MAX_MTU_CODE,
        .description = plan->description,
        .type = plan->type,
        .vendor_id = plan->vendor_id,
        .device_id = plan->device_id,
        .enhanced_port0 = plan->enhanced_port0,
    };

    for (unsigned i = 0; i < plan->port_count; i++) {
        HcaLink *plugged = plugged_link(fabric, plan, i + 1);

        links[i] = plugged ? plugged : hca_patch_new(fabric->machine);
    }
    if (plan->type == HCA_NODE_SWITCH) {
        member->relay = hca_relay_new(fabric->machine, &config, links,
                                      &fabric->last_serial, fabric->probe);
        member->node = hca_relay_node(member->relay);
    } else {
        member->node = hca_node_new(fabric->machine, &config, links,
                                    &hca_hostless_owner, NULL);
    }
    hca_node_set_system_image_guid(member->node, plan->system_image_guid);
    configure_ports(fabric, plan);
}

/* Each link is joined by the later of its nodes to be built. */
static void connect_links(HcaFabric *fabric, const HcaTopologyNode *plan)
{
    HcaNode *node = hca_fabric_node(fabric, plan);

    for (unsigned i = 0; i < plan->port_count; i++) {
        const HcaTopologyPort *port = &plan->ports[i + 1];
        HcaNode *peer = port->peer ? hca_fabric_node(fabric, port->peer) : NULL;

        if (peer) {
            hca_patch_join(node->ports[i].link,
                           peer->ports[port->peer_port - 1].link);
        }
    }
}

void hca_fabric_start(HcaFabric *fabric, HcaTap *tap)
{
    const GPtrArray *plans = fabric->topology->nodes;

    fabric->tap = tap;
    fabric->border_tap.see = capture_at_border;
    for (unsigned i = 0; i < plans->len; i++) {
        if (!fabric->members[i].omitted) {
            build(fabric, plans->pdata[i]);
            connect_links(fabric, plans->pdata[i]);
        }
    }
    for (unsigned i = 0; i < plans->len; i++) {
        HcaNode *node = fabric->members[i].node;

        for (unsigned port = 0; node && port < node->port_count; port++) {
            hca_port_set_enabled(&node->ports[port], true);
        }
    }
}

static const HcaStateField *fields_of(const Member *member)
{
    return member->relay ? hca_switch_fields : hca_node_fields;
}

static void save_members(HcaSaver *saver, void *owner)
{
    const HcaFabric *fabric = owner;

    for (unsigned i = 0; i < fabric->topology->nodes->len; i++) {
        const Member *member = &fabric->members[i];

        hca_save_next(saver);
        hca_save_number(saver, "present", member->node != NULL);
        if (member->node) {
            hca_save_fields(saver, fields_of(member), member->node);
        }
    }
}

static bool refuse_other_fabric(HcaLoader *loader)
{
    return hca_load_refuse(loader, "it was saved with another fabric: give "
                                   "the same topology, adapters and cables");
}

static bool load_member(HcaLoader *loader, void *owner)
{
    const HcaFabric *fabric = owner;
    unsigned index = hca_load_index(loader);
    const Member *member =
        index < fabric->topology->nodes->len ? &fabric->members[index] : NULL;

    if (!member || hca_load_number(loader, "present", 1) != !!member->node) {
        return refuse_other_fabric(loader);
    }
    return !member->node ||
           hca_load_fields(loader, fields_of(member), member->node);
}

static void save_size(HcaSaver *saver, void *owner)
{
    hca_save_number(saver, "size", ((HcaFabric *)owner)->topology->nodes->len);
}

static bool check_size(HcaLoader *loader, void *owner)
{
    return hca_load_number(loader, "size", UINT32_MAX) ==
               ((HcaFabric *)owner)->topology->nodes->len ||
           refuse_other_fabric(loader);
}

const HcaStateField hca_fabric_fields[] = {
    HCA_ON_SAVE(save_size),
    HCA_POST_LOAD(check_size),
    HCA_COMPUTED_LIST("nodes", UINT16_MAX, save_members, load_member),
    { 0 },
};

const HcaTopology *hca_fabric_topology(const HcaFabric *fabric)
{
    return fabric->topology;
}

HcaNode *hca_fabric_node(const HcaFabric *fabric, const HcaTopologyNode *node)
{
    return fabric->members[node->index].node;
}
