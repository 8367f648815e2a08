/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/snapshot.h"

#include "native/state.h"

/* Objects may cost more in this release than the driver once paid for them. */
#define BUDGET_FACTOR 2
#define BUDGET_EXTRA (1U << 20)

static HcaNative *native_at(HcaAdapter *adapter, unsigned index)
{
    return HCA_CONTAINER(adapter->functions[index], HcaNative, function);
}

static const HcaRow health_rows[] = {
    HCA_NUMBER(HcaHealth, syndrome),
    HCA_NUMBER(HcaHealth, detail),
    HCA_TIME(HcaHealth, time),
    HCA_TIME(HcaHealth, stalled_at),
    { 0 },
};

static const HcaRow rule_log_rows[] = {
    HCA_NUMBER(HcaRuleLog, broken),
    HCA_REBUILT(HcaRuleLog, paid_at),
    { 0 },
};

static bool stretch_budget(HcaLoader *loader, void *owner)
{
    HcaNative *native = owner;

    hca_pages_update_budget(native);
    native->function.budget =
        native->function.budget * BUDGET_FACTOR + BUDGET_EXTRA;
    return true;
}

static bool settle(HcaLoader *loader, void *owner)
{
    HcaNative *native = owner;
    bool runs = native->state == HCA_STATE_RUNNING;

    hca_pages_update_budget(native);
    if (native->state == HCA_STATE_FAILED) {
        hca_native_cut_off(native);
        return true;
    }
    return runs == native->function.running &&
           runs == !!native->doorbells.log_page_size &&
           (runs || !hca_native_objects(native));
}

static const HcaRow native_rows[] = {
    HCA_UP_TO(HcaNative, state, HCA_STATE_FAILED),
    HCA_RECORD(HcaNative, health, health_rows),
    HCA_RECORD(HcaNative, rules, rule_log_rows),
    HCA_INCLUDE(HcaNative, function, hca_function_rows),
    HCA_RECORD(HcaNative, pages, hca_pages_rows),
    HCA_THEN(stretch_budget),
    HCA_RECORD(HcaNative, doorbells, hca_doorbells_rows),
    HCA_ALSO(hca_eqs_rows),
    HCA_ALSO(hca_domains_rows),
    HCA_ALSO(hca_cqs_rows),
    HCA_ALSO(hca_srqs_rows),
    HCA_ALSO(hca_qps_rows),
    HCA_INCLUDE(HcaNative, function, hca_keys_rows),
    HCA_INCLUDE(HcaNative, function, hca_flows_rows),
    HCA_INCLUDE(HcaNative, function, hca_function_closing_rows),
    HCA_RECORD(HcaNative, commands, hca_command_queue_rows),
    HCA_THEN(settle),
    HCA_REBUILT(HcaNative, bus, vectors, clean_up, send_copy),
    { 0 },
};

static void save_functions(HcaSaver *saver, void *owner)
{
    HcaAdapter *adapter = owner;

    for (unsigned index = 0; index <= adapter->config.vfs; index++) {
        hca_save_next(saver);
        hca_save_set_scope(saver, adapter->functions[index]);
        hca_save_rows(saver, native_rows, native_at(adapter, index));
    }
}

static bool load_function(HcaLoader *loader, void *owner)
{
    HcaAdapter *adapter = owner;
    unsigned index = hca_load_index(loader);

    if (index > adapter->config.vfs) {
        return false;
    }
    hca_load_set_scope(loader, adapter->functions[index]);
    return hca_load_rows(loader, native_rows, native_at(adapter, index));
}

const HcaRow hca_native_adapter_rows[] = {
    HCA_ALSO(hca_adapter_rows),
    HCA_NAMED_LIST("functions", HCA_MAX_FUNCTIONS, save_functions,
                   load_function),
    HCA_ALSO(hca_adapter_closing_rows),
    { 0 },
};

void hca_native_adapter_empty(HcaAdapter *adapter)
{
    hca_adapter_forget(adapter);
    for (unsigned index = adapter->config.vfs + 1U; index--;) {
        hca_native_reset(native_at(adapter, index));
    }
}
