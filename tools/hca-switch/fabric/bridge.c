/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Learns MACs and forwards Ethernet frames. */
#include "fabric/bridge.h"

#include "base/table.h"

typedef struct Port {
    HcaBridge *bridge;
    HcaBridgePort queues;
    bool carrier;
    GQueue fdb; /* the one that was heard last comes first */
} Port;

typedef struct FdbEntry {
    uint64_t address; /* the VLAN and the MAC; first, as the table's key */
    Port *port;
    GList place;
} FdbEntry;

struct HcaBridge {
    HcaMachine *machine;
    HcaBridgePolicy policy;
    HcaBridgeTap *tap;
    void *opaque;
    GPtrArray *ports;
    GHashTable *fdb;
    HcaShortcuts *shortcuts;
};

static FdbEntry *find_fdb_entry(HcaBridge *bridge, uint64_t address)
{
    return g_hash_table_lookup(bridge->fdb, &address);
}

static void remove_fdb_entry(FdbEntry *fdb_entry)
{
    hca_shortcuts_close_all(fdb_entry->port->bridge->shortcuts);
    g_queue_unlink(&fdb_entry->port->fdb, &fdb_entry->place);
    g_hash_table_remove(fdb_entry->port->bridge->fdb, fdb_entry);
}

static void learn(Port *port, uint64_t address)
{
    FdbEntry *fdb_entry = find_fdb_entry(port->bridge, address);

    if (fdb_entry && fdb_entry->port != port) {
        hca_shortcuts_close_all(port->bridge->shortcuts);
    }
    if (fdb_entry) {
        g_queue_unlink(&fdb_entry->port->fdb, &fdb_entry->place);
    } else {
        fdb_entry = g_new(FdbEntry, 1);
        *fdb_entry = (FdbEntry){ address, port, { .data = fdb_entry } };
        g_hash_table_add(port->bridge->fdb, fdb_entry);
    }
    fdb_entry->port = port;
    g_queue_push_head_link(&port->fdb, &fdb_entry->place);
    if (port->fdb.length > HCA_BRIDGE_FDB_ENTRIES) {
        remove_fdb_entry(g_queue_peek_tail(&port->fdb));
    }
}

static void forward(Port *from, Port *to, const HcaFrame *frame,
                    const HcaEthernet *header)
{
    if (to != from && to->carrier) {
        hca_bridge_port_forward(&from->queues, &to->queues, frame, header);
    }
}

/* A shortcut holds its sender back as a pause frame would, and marks nothing.
 */
static void consider_shortcut(Port *from, Port *to, const HcaFrame *frame,
                              const HcaRouteKey *key)
{
    HcaBridge *bridge = from->bridge;

    if (to != from && !bridge->policy.ecn && !bridge->policy.lossy &&
        !frame->trail.flow_control &&
        hca_shortcuts_note_frame(bridge->shortcuts, from->queues.link, key)) {
        hca_shortcuts_open(bridge->shortcuts, from->queues.link,
                           to->queues.link, key, 0, NULL);
    }
}

/* 01:80:c2:00:00:0x ends at the first bridge: pause frames, LACP, LLDP. */
static bool is_link_local(const HcaMac *mac)
{
    static const uint8_t prefix[] = { 0x01, 0x80, 0xc2, 0, 0 };

    return !memcmp(mac->raw, prefix, sizeof(prefix)) && mac->raw[5] < 0x10;
}

static void receive(void *opaque, const HcaFrame *frame)
{
    Port *from = opaque;
    HcaBridge *bridge = from->bridge;
    HcaEthernet header;
    HcaPause pause;
    HcaRouteKey key;
    FdbEntry *fdb_entry;

    if (!from->carrier) {
        return;
    }
    if (bridge->tap) {
        bridge->tap(bridge->opaque, frame);
    }
    if (hca_pause_parse(&pause, frame)) {
        hca_shortcuts_suspend(bridge->shortcuts);
        hca_bridge_port_obey(&from->queues, &pause);
        return;
    }
    if (!hca_ethernet_of_frame(&header, frame) ||
        !hca_mac_is_valid(&header.source) ||
        is_link_local(&header.destination)) {
        return;
    }
    key = hca_route_key_of_ethernet(&header);
    learn(from, key.from);
    fdb_entry = find_fdb_entry(bridge, key.to);
    if (fdb_entry) {
        forward(from, fdb_entry->port, frame, &header);
        consider_shortcut(from, fdb_entry->port, frame, &key);
        return;
    }
    for (unsigned i = 0; i < bridge->ports->len; i++) {
        forward(from, bridge->ports->pdata[i], frame, &header);
    }
}

static void received(void *opaque)
{
}

static void resume(void *port)
{
    hca_bridge_port_resume(&((Port *)port)->queues);
}

static void set_carrier(void *opaque, bool present)
{
    Port *port = opaque;

    port->carrier =
        present && port->queues.link->peer_abilities & HCA_ABILITY_ETHERNET;
    hca_bridge_port_empty(&port->queues);
    while (port->fdb.length) {
        remove_fdb_entry(g_queue_peek_head(&port->fdb));
    }
}

static const HcaLinkOwner owner = {
    .receive = receive,
    .received = received,
    .writable = resume,
    .carrier = set_carrier,
};

HcaBridge *hca_bridge_new(HcaMachine *machine, HcaBridgePolicy policy,
                          HcaBridgeTap *tap, void *opaque)
{
    HcaBridge *bridge = g_new(HcaBridge, 1);

    *bridge = (HcaBridge){
        .machine = machine,
        .policy = policy,
        .tap = tap,
        .opaque = opaque,
        .shortcuts = hca_shortcuts_new(machine),
        .ports = g_ptr_array_new_with_free_func(g_free),
        .fdb =
            g_hash_table_new_full(hca_int64_hash, g_int64_equal, g_free, NULL),
    };
    return bridge;
}

void hca_bridge_plug(HcaBridge *bridge, HcaLink *link)
{
    Port *port = g_new0(Port, 1);

    port->bridge = bridge;
    hca_bridge_port_init(&port->queues, bridge->machine, link, bridge->policy);
    g_ptr_array_add(bridge->ports, port);
    link->owner = &owner;
    link->opaque = port;
    link->abilities = HCA_ABILITY_ETHERNET;
    hca_link_set_enabled(link, true);
}

HcaShortcuts *hca_bridge_shortcuts(HcaBridge *bridge)
{
    return bridge->shortcuts;
}

void hca_bridge_free(HcaBridge *bridge)
{
    hca_shortcuts_free(bridge->shortcuts);
    for (unsigned i = 0; i < bridge->ports->len; i++) {
        hca_bridge_port_fini(&((Port *)bridge->ports->pdata[i])->queues);
    }
    g_hash_table_destroy(bridge->fdb);
    g_ptr_array_unref(bridge->ports);
    g_free(bridge);
}

static void save_link(HcaSaver *saver, void *owner)
{
    hca_link_save(((Port *)owner)->queues.link, saver);
}

static bool load_link(HcaLoader *loader, void *owner)
{
    return hca_link_load(((Port *)owner)->queues.link, loader);
}

static void save_fdb(HcaSaver *saver, void *owner)
{
    for (GList *place = ((Port *)owner)->fdb.tail; place; place = place->prev) {
        hca_save_next(saver);
        hca_save_number(saver, "address", ((FdbEntry *)place->data)->address);
    }
}

static bool load_fdb_entry(HcaLoader *loader, void *owner)
{
    learn(owner, hca_load_number(loader, "address", UINT64_MAX));
    return true;
}

static const HcaStateField port_fields[] = {
    HCA_CUSTOM("link", Port, queues, save_link, load_link),
    HCA_NUMBER("carrier", Port, carrier),
    HCA_LIST("fdb", Port, fdb, HCA_BRIDGE_FDB_ENTRIES, save_fdb,
             load_fdb_entry),
    { 0 },
};

static void save_ports(HcaSaver *saver, void *owner)
{
    const GPtrArray *ports = ((HcaBridge *)owner)->ports;

    for (unsigned i = 0; i < ports->len; i++) {
        hca_save_next(saver);
        hca_save_fields(saver, port_fields, ports->pdata[i]);
    }
}

static bool load_port(HcaLoader *loader, void *owner)
{
    const GPtrArray *ports = ((HcaBridge *)owner)->ports;
    unsigned index = hca_load_index(loader);

    return index < ports->len
               ? hca_load_fields(loader, port_fields, ports->pdata[index])
               : hca_load_refuse(loader, "it was saved with more cables: "
                                         "give the same ones");
}

const HcaStateField hca_bridge_fields[] = {
    HCA_COMPUTED_LIST("ports", UINT16_MAX, save_ports, load_port),
    { 0 },
};
