/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of the functions, as far as all models share it. */
#include "model/common/snapshot.h"

#include "adapter/adapter.h"
#include "model/common/host.h"

static HcaHost *host_at(HcaAdapter *adapter, unsigned index)
{
    return hca_function_host(adapter->functions[index]);
}

static const HcaStateField health_fields[] = {
    HCA_NUMBER("syndrome", HcaHealth, syndrome),
    HCA_NUMBER("detail", HcaHealth, detail),
    HCA_TIME("time", HcaHealth, time),
    HCA_TIME("stalled_at", HcaHealth, stalled_at),
    { 0 },
};

static const HcaStateField rule_log_fields[] = {
    HCA_NUMBER("broken", HcaRuleLog, broken),
    HCA_REBUILT(HcaRuleLog, paid_at),
    { 0 },
};

bool hca_host_post_load(HcaLoader *loader, void *owner)
{
    HcaHost *host = owner;
    bool runs = host->state == HCA_FUNCTION_RUNNING;

    if (host->state == HCA_FUNCTION_FAILED) {
        hca_host_disable_dma(host);
        return true;
    }
    return runs == host->function.running &&
           runs == !!host->doorbells.log_page_size &&
           (runs || !hca_host_objects(host));
}

const HcaStateField hca_host_opening_fields[] = {
    HCA_UP_TO("state", HcaHost, state, HCA_FUNCTION_FAILED),
    HCA_RECORD("health", HcaHost, health, health_fields),
    HCA_RECORD("rules", HcaHost, rules, rule_log_fields),
    HCA_INCLUDE(HcaHost, function, hca_function_fields),
    { 0 },
};

const HcaStateField hca_host_resource_fields[] = {
    HCA_NUMBER("hides_memory_window", HcaHost, hides_memory_window),
    HCA_RECORD("doorbells", HcaHost, doorbells, hca_doorbells_fields),
    HCA_ALSO(hca_eqs_fields),
    HCA_ALSO(hca_domains_fields),
    HCA_ALSO(hca_cqs_fields),
    { 0 },
};

const HcaStateField hca_host_closing_fields[] = {
    HCA_INCLUDE(HcaHost, function, hca_keys_fields),
    HCA_INCLUDE(HcaHost, function, hca_flows_fields),
    HCA_INCLUDE(HcaHost, function, hca_function_closing_fields),
    HCA_REBUILT(HcaHost, bus, vectors, clean_up),
    { 0 },
};

static void save_functions(HcaSaver *saver, void *owner)
{
    HcaAdapter *adapter = owner;

    for (unsigned index = 0; index < hca_slot_count(&adapter->config);
         index++) {
        hca_save_next(saver);
        hca_save_set_scope(saver, adapter->functions[index]);
        hca_save_fields(saver, adapter->config.model->fields,
                        host_at(adapter, index));
    }
}

static bool load_function(HcaLoader *loader, void *owner)
{
    HcaAdapter *adapter = owner;
    unsigned index = hca_load_index(loader);

    if (index >= hca_slot_count(&adapter->config)) {
        return false;
    }
    hca_load_set_scope(loader, adapter->functions[index]);
    return hca_load_fields(loader, adapter->config.model->fields,
                           host_at(adapter, index));
}

const HcaStateField hca_host_adapter_fields[] = {
    HCA_ALSO(hca_adapter_fields),
    HCA_COMPUTED_LIST("functions", HCA_MAX_FUNCTIONS, save_functions,
                      load_function),
    HCA_ALSO(hca_adapter_closing_fields),
    { 0 },
};

void hca_host_reset_adapter(HcaAdapter *adapter)
{
    hca_adapter_forget(adapter);
    for (unsigned index = hca_slot_count(&adapter->config); index--;) {
        hca_host_reset(host_at(adapter, index));
    }
}

void hca_host_take_up_nv(HcaAdapter *adapter)
{
    if (!hca_nv_configs_equal(&adapter->current_nv, &adapter->next_nv)) {
        hca_host_reset_adapter(adapter);
        hca_adapter_take_up_nv(adapter, &adapter->next_nv);
        hca_host_reset_adapter(adapter);
    }
}
