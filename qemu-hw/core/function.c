/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/function.h"

#include "core/alias.h"
#include "core/cm_ids.h"
#include "core/rnic.h"

#include <string.h>

/* Far from the bits in which the GUIDs that users choose tend to differ. */
#define GUID_INDEX_SHIFT 48

uint64_t hca_default_guid(const HcaFunction *function)
{
    return function->adapter->config.guid ^ (uint64_t)function->index
                                                << GUID_INDEX_SHIFT;
}

bool hca_vf_settings_are_valid(const HcaFunctionSettings *settings)
{
    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        if (!settings->max_objects[kind] ||
            settings->max_objects[kind] > HCA_MAX_QUOTA) {
            return false;
        }
    }
    return hca_guid_is_valid(settings->node_guid);
}

HcaResult hca_vf_configure(HcaVport *vport,
                           const HcaFunctionSettings *of_function,
                           const HcaVportSettings *of_vport)
{
    if (!hca_vf_settings_are_valid(of_function) ||
        !hca_vport_settings_are_valid(of_vport)) {
        return HCA_BAD_PARAMETER;
    }
    vport->function->settings = *of_function;
    hca_vport_configure(vport, of_vport);
    return HCA_OK;
}

static void restore_defaults(HcaFunction *function)
{
    const HcaConfig *config = &function->adapter->config;
    uint32_t most = hca_is_vf(function) ? HCA_MAX_QUOTA : UINT32_MAX;

    function->settings.node_guid = hca_default_guid(function);
    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        function->settings.max_objects[kind] =
            MIN(config->max_objects[kind], most);
    }
    for (unsigned i = 0; hca_is_vf(function) && i < config->ports; i++) {
        HcaVportSettings settings;

        hca_vport_defaults(&function->vports[i], &settings);
        hca_vport_configure(&function->vports[i], &settings);
    }
}

void hca_function_init(HcaFunction *function, HcaAdapter *adapter,
                       unsigned index, HcaBus *bus, const HcaInterfaceOps *ops)
{
    *function = (HcaFunction){
        .adapter = adapter,
        .index = (uint8_t)index,
        .bus = bus,
        .ops = ops,
    };
    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        hca_table_init(&function->tables[kind]);
    }
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        function->vports[i].function = function;
        function->vports[i].port = &adapter->ports[i];
        hca_station_reset(&function->vports[i]);
    }
    function->rnic = hca_is_rnic(adapter) ? hca_rnic_new(function) : NULL;
    adapter->functions[index] = function;
    restore_defaults(function);
}

void hca_function_fini(HcaFunction *function)
{
    g_clear_pointer(&function->rnic, hca_rnic_free);
    function->adapter->functions[function->index] = NULL;
    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        g_assert(!function->counts[kind]);
        hca_table_fini(&function->tables[kind]);
    }
}

void hca_function_start(HcaFunction *function)
{
    unsigned ports = function->adapter->config.ports;

    /* What changed while it did not run is no news to it. */
    for (unsigned i = 0; i < ports; i++) {
        hca_vport_refresh(&function->vports[i], 0);
        function->vports[i].traffic = (HcaTraffic){ 0 };
        function->vports[i].plain_traffic = (HcaTraffic){ 0 };
        hca_station_reset(&function->vports[i]);
        memset(function->vports[i].statistics, 0,
               sizeof(function->vports[i].statistics));
    }
    function->running = true;
    for (unsigned i = 0; i < ports; i++) {
        if (hca_is_vf(function)) {
            hca_alias_renew(&function->vports[i]);
        } else {
            hca_port_set_enabled(function->vports[i].port->ib, true);
        }
    }
}

static void reset_ports(HcaAdapter *adapter)
{
    hca_node_reset(adapter->node);
    for (unsigned index = 1; index <= adapter->config.vfs; index++) {
        if (adapter->functions[index]) {
            restore_defaults(adapter->functions[index]);
        }
    }
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        HcaPort *port = &adapter->ports[i];
        unsigned of_subnet =
            hca_port_is_ethernet(port) ? 0 : HCA_CHANGED_LID | HCA_CHANGED_SM;

        hca_vports_refresh(port, HCA_CHANGED_FROM_ACTIVE | of_subnet);
    }
}

void hca_function_stop(HcaFunction *function)
{
    HcaAdapter *adapter = function->adapter;

    if (function->rnic) {
        hca_rnic_clear(function->rnic);
    }
    function->running = false;
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_station_reset(&function->vports[i]);
    }
    if (adapter->cm_ids) {
        hca_cm_ids_forget(adapter->cm_ids, function->index);
    }
    if (!hca_is_vf(function)) {
        reset_ports(adapter);
        return;
    }
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_alias_renew(&function->vports[i]);
    }
}

HcaVport *hca_port_vport(const HcaPort *port, unsigned function_index)
{
    HcaFunction *function = function_index < HCA_MAX_FUNCTIONS
                                ? port->adapter->functions[function_index]
                                : NULL;

    return function ? &function->vports[port->ib->number - 1] : NULL;
}
