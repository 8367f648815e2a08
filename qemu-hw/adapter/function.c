/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The life cycle of a PF or VF, across all parts of the adapter. */
#include "adapter/adapter.h"
#include "queue/transport.h"
#include "sriov/alias_guid.h"
#include "sriov/cm_ids.h"
#include "sriov/vf.h"

#include <string.h>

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
        hca_eth_vport_reset(&function->vports[i]);
    }
    HCA_FOR_EACH_TRANSPORT (adapter, transport) {
        if ((*transport)->function_init) {
            (*transport)->function_init(function);
        }
    }
    adapter->functions[index] = function;
    restore_defaults(function);
}

void hca_function_fini(HcaFunction *function)
{
    HCA_FOR_EACH_TRANSPORT (function->adapter, transport) {
        if ((*transport)->function_fini) {
            (*transport)->function_fini(function);
        }
    }
    function->adapter->functions[function->index] = NULL;
    for (unsigned kind = 0; kind < HCA_KINDS; kind++) {
        g_assert(!function->counts[kind]);
        hca_table_fini(&function->tables[kind]);
    }
}

void hca_function_start(HcaFunction *function)
{
    unsigned ports = function->adapter->config.ports;

    /* Changes from before its start raise no events. */
    for (unsigned i = 0; i < ports; i++) {
        hca_vport_refresh(&function->vports[i], 0);
        function->vports[i].traffic = (HcaTraffic){ 0 };
        function->vports[i].plain_traffic = (HcaTraffic){ 0 };
        hca_eth_vport_reset(&function->vports[i]);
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

    HCA_FOR_EACH_TRANSPORT (adapter, transport) {
        if ((*transport)->function_stop) {
            (*transport)->function_stop(function);
        }
    }
    function->running = false;
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        hca_eth_vport_reset(&function->vports[i]);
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
