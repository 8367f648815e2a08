/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The faults of cables, flow control and cooling that act by themselves. */
#include "control/rule.h"
#include "fault/health.h"
#include "port/mac.h"

/* A link retrains once in so many errors, without going down. */
#define ERRORS_PER_RECOVERY 1000

G_STATIC_ASSERT(HCA_FAULT_TICK <= HCA_PAUSE_REFRESH);

static HcaPort *port_of(const HcaFault *fault)
{
    return hca_adapter_port(fault->adapter,
                            fault->selects.values[HCA_TRAIT_PORT]);
}

/* A link carries symbols while it is idle too. */
void hca_count_symbol_errors(HcaFault *fault)
{
    HcaNodePort *ib = port_of(fault)->ib;
    uint64_t *errors = &ib->counters[HCA_COUNT_SYMBOL_ERRORS];
    uint64_t before = *errors;
    uint64_t whole;

    if (ib->physical_state != HCA_PHYSICAL_LINK_UP) {
        return;
    }
    fault->errors_due += fault->bit_error_rate * hca_port_rate(ib) *
                         ((double)HCA_FAULT_TICK / HCA_US);
    whole = (uint64_t)fault->errors_due;
    fault->errors_due -= (double)whole;
    *errors += whole;
    ib->counters[HCA_COUNT_ERROR_RECOVERIES] +=
        *errors / ERRORS_PER_RECOVERY - before / ERRORS_PER_RECOVERY;
}

bool hca_check_storm(const HcaFault *fault, GError **error)
{
    return hca_port_is_ethernet(port_of(fault)) ||
           hca_refuse(error, "only an Ethernet port has pause frames: use "
                             "'link silent' on InfiniBand");
}

static void pause_for(HcaFault *fault, uint16_t quanta)
{
    HcaPause pause =
        hca_pause_of(fault->argument & HCA_STORM_OF_PFC,
                     (uint8_t)(1U << fault->argument % HCA_PRIORITIES), quanta);
    bool both = !hca_has_trait(&fault->selects, HCA_TRAIT_INBOUND);
    bool inbound = fault->selects.values[HCA_TRAIT_INBOUND];
    HcaPort *port = port_of(fault);

    if (!hca_port_is_ethernet(port) || port->ib->state != HCA_PORT_ACTIVE) {
        return;
    }
    fault->hits++;
    if (both || inbound) {
        hca_mac_receive_pause(port, &pause);
    }
    if (both || !inbound) {
        hca_mac_send_pause(port, &pause);
    }
}

void hca_keep_up_storm(HcaFault *fault)
{
    pause_for(fault, HCA_XOFF);
}

void hca_end_storm(HcaFault *fault)
{
    if (!fault->adapter->paused) {
        pause_for(fault, HCA_XON);
    }
}

bool hca_check_sensors(const HcaFault *fault, GError **error)
{
    return hca_has_feature(fault->adapter, HCA_FEATURE_SENSORS) ||
           hca_refuse(error, "this model has no temperature sensor: use "
                             "hca-cx4, or 'fatal'");
}

void hca_overheat(HcaFault *fault)
{
    HcaAdapter *adapter = fault->adapter;

    hca_fault_count_hit(fault);
    adapter->hottest = (uint8_t)MAX(adapter->hottest, fault->argument);
    for (unsigned pf = 0; pf < hca_pf_count(&adapter->config); pf++) {
        HcaFunction *function =
            adapter->functions[hca_slot_of(&adapter->config, pf, 0)];

        if (function && function->running &&
            fault->argument >= HCA_CRITICAL_TEMPERATURE) {
            function->ops->overheated(function);
        }
    }
}
