/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of the adapter and of its functions. */
#include "core/snapshot.h"

#include "core/alias.h"
#include "core/cm_ids.h"
#include "core/srq.h"
#include "mad/snapshot.h"

#include <string.h>

static uint64_t handle_of(void *function, void *object)
{
    return ((HcaObject *)object)->handle;
}

static void *find_object(void *function, uint32_t handle, unsigned kind)
{
    return hca_object_find(function, kind, handle);
}

const HcaNaming hca_objects_by_handle = { handle_of, find_object };

static int compare_handles(const void *a, const void *b)
{
    return (int)((const HcaObject *)a)->handle -
           (int)((const HcaObject *)b)->handle;
}

void hca_save_objects(HcaSaver *saver, HcaKind kind, const HcaRow *rows)
{
    g_autoptr(GList) objects = g_list_sort(
        hca_object_list(hca_save_scope(saver), kind), compare_handles);

    for (GList *entry = objects; entry; entry = entry->next) {
        HcaObject *object = entry->data;

        if (object->kind == kind ||
            (object->kind == HCA_KIND_SPECIAL_QP && kind == HCA_KIND_QP)) {
            hca_save_next(saver);
            hca_save_number(saver, "handle", object->handle);
            hca_save_rows(saver, rows, object);
        }
    }
}

bool hca_load_handle(HcaLoader *loader, HcaKind kind)
{
    HcaFunction *function = hca_load_scope(loader);
    uint32_t handle = (uint32_t)hca_load_number(loader, "handle", UINT32_MAX);

    return hca_load_check(loader,
                          hca_table_aim(&function->tables[kind], handle),
                          "the handle is impossible or taken");
}

bool hca_load_result(HcaLoader *loader, HcaResult result)
{
    hca_load_check(loader,
                   result != HCA_LIMIT_REACHED && result != HCA_OVER_BUDGET,
                   "the function has more than its limits allow");
    hca_load_check(loader, result != HCA_UNSUPPORTED,
                   "the object needs a feature that is off");
    return hca_load_check(loader, result == HCA_OK,
                          "no driver could have made the object");
}

const HcaRow hca_table_rows[] = {
    HCA_ADDED(HcaTable, last_handle, 1, HCA_QPN_MASK, HCA_QPN_MASK - 1),
    HCA_REBUILT(HcaTable, objects),
    { 0 },
};

const HcaRow hca_srq_rows[] = {
    HCA_BY_HOOK(HcaSrq, object),
    HCA_BY_HOOK(HcaObject, handle),
    HCA_REBUILT(HcaObject, function, kind, users, charge),
    HCA_OBJECT(HcaSrq, pd, PD),
    HCA_OBJECT(HcaSrq, xrcd, XRCD),
    HCA_OBJECT(HcaSrq, cq, CQ),
    HCA_NUMBER(HcaSrq, limit),
    HCA_NUMBER(HcaSrq, failed),
    { 0 },
};

bool hca_load_srq(HcaLoader *loader, HcaSrq *srq, size_t extra)
{
    return hca_load_handle(loader, HCA_KIND_SRQ) &&
           hca_load_result(loader,
                           hca_srq_init(hca_load_scope(loader), srq, extra));
}

static const HcaRow traffic_rows[] = {
    HCA_NUMBER(HcaTraffic, sent_packets),
    HCA_NUMBER(HcaTraffic, sent_bytes),
    HCA_NUMBER(HcaTraffic, received_packets),
    HCA_NUMBER(HcaTraffic, received_bytes),
    HCA_NUMBER(HcaTraffic, received_multicasts),
    HCA_NUMBER(HcaTraffic, refused),
    { 0 },
};

static const HcaRow gid_rows[] = {
    HCA_UP_TO(HcaGidEntry, framing, HCA_FRAMING_IPV6),
    HCA_NUMBER(HcaGidEntry, tagged),
    HCA_UP_TO(HcaGidEntry, vlan, HCA_VLAN_ID_MASK),
    HCA_BYTES(HcaGidEntry, mac),
    HCA_BYTES(HcaGidEntry, gid),
    { 0 },
};

static const HcaRow station_rows[] = {
    HCA_BYTES(HcaStation, mac),
    HCA_BETWEEN(HcaStation, mtu, HCA_MIN_LINK_MTU, HCA_MAX_LINK_MTU),
    HCA_ARRAY(HcaStation, counters),
    HCA_RECORDS(HcaStation, gids, gid_rows),
    { 0 },
};

static const HcaRow vport_settings_rows[] = {
    HCA_NUMBER(HcaVportSettings, guid),
    HCA_UP_TO(HcaVportSettings, link, HCA_LINK_ALWAYS_DOWN),
    HCA_ARRAY(HcaVportSettings, pkeys),
    HCA_BYTES(HcaVportSettings, mac),
    HCA_UP_TO(HcaVportSettings, vlan, HCA_HIGHEST_VLAN),
    HCA_UP_TO(HcaVportSettings, priority, HCA_HIGHEST_PRIORITY),
    HCA_NUMBER(HcaVportSettings, spoof_check),
    { 0 },
};

static bool check_vport_settings(HcaLoader *loader, void *owner)
{
    const HcaVport *vport = owner;

    return hca_is_vf(vport->function)
               ? hca_vport_settings_are_valid(&vport->settings)
               : !vport->settings.vlan && !vport->settings.spoof_check;
}

static void save_statistics(HcaSaver *saver, void *owner)
{
    HcaVport *vport = owner;

    for (unsigned set = 0; set < HCA_STAT_SETS; set++) {
        if (hca_trimmed_length(vport->statistics[set],
                               sizeof(vport->statistics[set]))) {
            hca_save_next(saver);
            hca_save_number(saver, "set", set);
            hca_save_array(saver, "counts", vport->statistics[set], HCA_STATS,
                           sizeof(uint64_t));
        }
    }
}

static bool load_statistics(HcaLoader *loader, void *owner)
{
    HcaVport *vport = owner;
    uint64_t set = hca_load_number(loader, "set", HCA_STAT_SETS - 1);

    return hca_load_array(loader, "counts", vport->statistics[set], HCA_STATS,
                          sizeof(uint64_t));
}

static const HcaRow vport_rows[] = {
    HCA_RECORD(HcaVport, traffic, traffic_rows),
    HCA_RECORD(HcaVport, plain_traffic, traffic_rows),
    HCA_LIST(HcaVport, statistics, HCA_STAT_SETS, save_statistics,
             load_statistics),
    HCA_RECORD(HcaVport, ethernet, station_rows),
    HCA_RECORD(HcaVport, settings, vport_settings_rows),
    HCA_THEN(check_vport_settings),
    HCA_NUMBER(HcaVport, registered),
    HCA_NUMBER(HcaVport, shown_active),
    HCA_BYTES(HcaVport, shown_gid),
    HCA_ARRAY(HcaVport, shown_pkeys),
    HCA_REBUILT(HcaVport, function, port, special, flows),
    { 0 },
};

static void save_vports(HcaSaver *saver, void *owner)
{
    HcaFunction *function = owner;

    for (unsigned i = 0; i < function->adapter->config.ports; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, vport_rows, &function->vports[i]);
    }
}

static bool load_vport(HcaLoader *loader, void *owner)
{
    HcaFunction *function = owner;
    HcaVport *vport = &function->vports[hca_load_index(loader)];

    memset(vport->statistics, 0, sizeof(vport->statistics));
    return vport->port && hca_load_rows(loader, vport_rows, vport);
}

static void save_device_memory(HcaSaver *saver, void *owner)
{
    HcaFunction *function = owner;

    hca_save_array(saver, "bytes", function->device_memory,
                   function->device_memory_size, 1);
}

static bool load_device_memory(HcaLoader *loader, void *owner)
{
    HcaFunction *function = owner;

    return hca_load_array(loader, "bytes", function->device_memory,
                          function->device_memory_size, 1);
}

/* A VF keeps the objects that it has when the PF lowers its quota. */
static bool lift_quotas(HcaLoader *loader, void *owner)
{
    HcaFunction *function = owner;

    for (unsigned kind = 0; hca_is_vf(function) && kind < HCA_KINDS; kind++) {
        function->settings.max_objects[kind] = HCA_MAX_QUOTA;
    }
    return true;
}

const HcaRow hca_function_rows[] = {
    HCA_NUMBER(HcaFunction, running),
    HCA_LIST(HcaFunction, vports, HCA_MAX_PORTS, save_vports, load_vport),
    HCA_CUSTOM(HcaFunction, device_memory, save_device_memory,
               load_device_memory),
    HCA_THEN(lift_quotas),
    HCA_REBUILT(HcaFunction, adapter, index, bus, ops, device_memory_size,
                budget, charged, shortfall, counts, groups, miss,
                held_datagrams),
    { 0 },
};

static const HcaRow function_settings_rows[] = {
    HCA_NUMBER(HcaFunctionSettings, node_guid),
    HCA_ARRAY(HcaFunctionSettings, max_objects),
    { 0 },
};

/* The PF's limits are properties. So is a VF's for a kind that is new. */
static bool settle_quotas(HcaLoader *loader, void *owner)
{
    HcaFunction *function = owner;
    const uint32_t *limits = function->adapter->config.max_objects;
    uint32_t *quotas = function->settings.max_objects;

    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        if (!hca_is_vf(function)) {
            quotas[kind] = limits[kind];
        } else if (!quotas[kind]) {
            quotas[kind] = MIN(limits[kind], HCA_MAX_QUOTA);
        }
    }
    return !hca_is_vf(function) ||
           hca_vf_settings_are_valid(&function->settings);
}

const HcaRow hca_function_closing_rows[] = {
    HCA_CUSTOM(HcaFunction, rnic, hca_rnic_save, hca_rnic_load),
    HCA_RECORDS(HcaFunction, tables, hca_table_rows),
    HCA_RECORD(HcaFunction, settings, function_settings_rows),
    HCA_THEN(settle_quotas),
    { 0 },
};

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
        hca_save_rows(saver, hca_aliases_rows, port->aliases);
    }
}

static bool load_aliases(HcaLoader *loader, void *owner)
{
    HcaPort *port = owner;

    return !port->aliases ||
           hca_load_rows(loader, hca_aliases_rows, port->aliases);
}

static const HcaRow port_rows[] = {
    HCA_SETTING(HcaPort, type),
    HCA_CUSTOM(HcaPort, loopback, save_loopback, load_loopback),
    HCA_CUSTOM(HcaPort, aliases, save_aliases, load_aliases),
    /* The node has these. */
    HCA_REBUILT(HcaPort, adapter, ib, wire),
    { 0 },
};

static void save_ports(HcaSaver *saver, void *owner)
{
    HcaAdapter *adapter = owner;

    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, port_rows, &adapter->ports[i]);
    }
}

static bool load_port(HcaLoader *loader, void *owner)
{
    HcaPort *port = hca_adapter_port(owner, hca_load_index(loader) + 1);

    return port && hca_load_rows(loader, port_rows, port);
}

static void save_node(HcaSaver *saver, void *owner)
{
    hca_save_rows(saver, hca_node_rows, ((HcaAdapter *)owner)->node);
}

static bool load_node(HcaLoader *loader, void *owner)
{
    return hca_load_rows(loader, hca_node_rows, ((HcaAdapter *)owner)->node);
}

static void save_cm_ids(HcaSaver *saver, void *owner)
{
    HcaAdapter *adapter = owner;

    if (adapter->cm_ids) {
        hca_save_rows(saver, hca_cm_ids_rows, adapter->cm_ids);
    }
}

static bool load_cm_ids(HcaLoader *loader, void *owner)
{
    HcaAdapter *adapter = owner;

    return !adapter->cm_ids ||
           hca_load_rows(loader, hca_cm_ids_rows, adapter->cm_ids);
}

static const HcaRow config_rows[] = {
    HCA_SETTING(HcaConfig, ports),
    HCA_SETTING(HcaConfig, vfs),
    HCA_SETTING(HcaConfig, max_mtu),
    /* They may have been chosen at random. */
    HCA_NUMBER(HcaConfig, guid),
    HCA_BYTES(HcaConfig, macs),
    /* Whoever sets these compares them: a later release has more features. */
    HCA_REBUILT(HcaConfig, model, max_sges, max_inline, max_objects, features,
                port_types),
    { 0 },
};

static const HcaRow statistics_rows[] = {
    HCA_NUMBER(HcaStatistics, dropped),
    { 0 },
};

const HcaRow hca_adapter_rows[] = {
    HCA_RECORD(HcaAdapter, config, config_rows),
    HCA_CUSTOM(HcaAdapter, node, save_node, load_node),
    HCA_LIST(HcaAdapter, ports, HCA_MAX_PORTS, save_ports, load_port),
    HCA_CUSTOM(HcaAdapter, cm_ids, save_cm_ids, load_cm_ids),
    HCA_NUMBER(HcaAdapter, last_dc_serial),
    HCA_RECORD(HcaAdapter, statistics, statistics_rows),
    HCA_BY_HOOK(HcaAdapter, functions, faults),
    HCA_REBUILT(HcaAdapter, machine, groups, runnable, slice, serving, budget,
                slice_due, paused, attention, alarms, flushing, flush_poll,
                errors),
    { 0 },
};

const HcaRow hca_adapter_closing_rows[] = {
    HCA_RECORD(HcaAdapter, qps, hca_table_rows),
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
