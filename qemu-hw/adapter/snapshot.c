/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of the adapter, without its functions. */
#include "adapter/snapshot.h"

#include "mad/snapshot.h"
#include "sriov/alias_guid.h"
#include "sriov/cm_ids.h"

static void save_loopback(HcaSaver *saver, void *owner)
{
    hca_link_save(((HcaPort *)owner)->loopback.link, saver);
}

static bool load_loopback(HcaLoader *loader, void *owner)
{
    return hca_link_load(((HcaPort *)owner)->loopback.link, loader);
}

static void save_aliases(HcaSaver *saver, void *owner)
{
    HcaPort *port = owner;

    if (port->aliases) {
        hca_save_fields(saver, hca_aliases_fields, port->aliases);
    }
}

static bool load_aliases(HcaLoader *loader, void *owner)
{
    HcaPort *port = owner;

    return !port->aliases ||
           hca_load_fields(loader, hca_aliases_fields, port->aliases);
}

static const HcaStateField port_fields[] = {
    HCA_SETTING("type", HcaPort, type),
    HCA_CUSTOM("loopback", HcaPort, loopback, save_loopback, load_loopback),
    HCA_CUSTOM("aliases", HcaPort, aliases, save_aliases, load_aliases),
    /* The node has these. */
    HCA_REBUILT(HcaPort, adapter, ib, wire),
    { 0 },
};

static void save_ports(HcaSaver *saver, void *owner)
{
    HcaAdapter *adapter = owner;

    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_save_next(saver);
        hca_save_fields(saver, port_fields, &adapter->ports[i]);
    }
}

static bool load_port(HcaLoader *loader, void *owner)
{
    HcaPort *port = hca_adapter_port(owner, hca_load_index(loader) + 1);

    return port && hca_load_fields(loader, port_fields, port);
}

static void save_node(HcaSaver *saver, void *owner)
{
    hca_save_fields(saver, hca_node_fields, ((HcaAdapter *)owner)->node);
}

static bool load_node(HcaLoader *loader, void *owner)
{
    return hca_load_fields(loader, hca_node_fields,
                           ((HcaAdapter *)owner)->node);
}

static void save_cm_ids(HcaSaver *saver, void *owner)
{
    HcaAdapter *adapter = owner;

    if (adapter->cm_ids) {
        hca_save_fields(saver, hca_cm_ids_fields, adapter->cm_ids);
    }
}

static bool load_cm_ids(HcaLoader *loader, void *owner)
{
    HcaAdapter *adapter = owner;

    return !adapter->cm_ids ||
           hca_load_fields(loader, hca_cm_ids_fields, adapter->cm_ids);
}

static const HcaStateField config_fields[] = {
    HCA_SETTING("ports", HcaConfig, ports),
    HCA_SETTING("vfs", HcaConfig, vfs),
    HCA_SETTING("max_mtu", HcaConfig, max_mtu),
    /* They may have been chosen at random. */
    HCA_NUMBER("guid", HcaConfig, guid),
    HCA_BYTES("macs", HcaConfig, macs),
    /* Whoever sets these compares them: a later release has more features. */
    HCA_REBUILT(HcaConfig, model, max_sges, max_inline, max_objects, features,
                port_types, min_ack_timeout),
    { 0 },
};

static const HcaStateField statistics_fields[] = {
    HCA_NUMBER("dropped", HcaStatistics, dropped),
    { 0 },
};

const HcaStateField hca_adapter_fields[] = {
    HCA_RECORD("config", HcaAdapter, config, config_fields),
    HCA_CUSTOM("node", HcaAdapter, node, save_node, load_node),
    HCA_LIST("ports", HcaAdapter, ports, HCA_MAX_PORTS, save_ports, load_port),
    HCA_CUSTOM("cm_ids", HcaAdapter, cm_ids, save_cm_ids, load_cm_ids),
    HCA_NUMBER("last_dc_serial", HcaAdapter, last_dc_serial),
    HCA_RECORD("statistics", HcaAdapter, statistics, statistics_fields),
    HCA_BY_HOOK(HcaAdapter, functions, faults, strict_state, strict),
    HCA_REBUILT(HcaAdapter, machine, groups, transports, packet_transport,
                scheduler, busy_poll, timers, paused, errors),
    { 0 },
};

const HcaStateField hca_adapter_closing_fields[] = {
    HCA_RECORD("qps", HcaAdapter, qps, hca_table_fields),
    { 0 },
};

void hca_adapter_forget(HcaAdapter *adapter)
{
    hca_node_reset(adapter->node);
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        HcaPort *port = &adapter->ports[i];

        if (port->aliases) {
            hca_aliases_free(port->aliases);
            port->aliases = hca_aliases_new(port);
        }
        hca_link_set_enabled(port->loopback.link, false);
        hca_link_set_enabled(port->loopback.link, true);
    }
    if (adapter->cm_ids) {
        hca_cm_ids_free(adapter->cm_ids);
        adapter->cm_ids = hca_cm_ids_new();
    }
}

static void save_transports(HcaSaver *saver, void *owner)
{
    HcaFunction *function = owner;

    HCA_FOR_EACH_TRANSPORT (function->adapter, transport) {
        if ((*transport)->function_fields) {
            hca_save_fields(saver, (*transport)->function_fields, function);
        }
    }
}

static bool load_transports(HcaLoader *loader, void *owner)
{
    HcaFunction *function = owner;

    HCA_FOR_EACH_TRANSPORT (function->adapter, transport) {
        if ((*transport)->function_fields) {
            hca_load_fields(loader, (*transport)->function_fields, function);
        }
    }
    return hca_load_ok(loader);
}

const HcaStateField hca_function_closing_fields[] = {
    HCA_ON_SAVE(save_transports),
    HCA_POST_LOAD(load_transports),
    HCA_ALSO(hca_function_quota_fields),
    { 0 },
};
