/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The adapter's state, as tables. */
#include "control/show.h"

#include "control/names.h"
#include "fault/error_log.h"
#include "fault/fault.h"
#include "function/counters.h"
#include "model/common/host.h"

#include <inttypes.h>

void hca_report_hex(HcaReport *report, const char *column, uint64_t value)
{
    char text[sizeof("0x") + 2 * sizeof(value)];

    g_snprintf(text, sizeof(text), "0x%" PRIx64, value);
    report->text(report, column, text);
}

void hca_report_function(HcaReport *report, uint8_t id)
{
    g_autofree char *name = hca_function_name(id);

    report->text(report, "function", name);
}

static void show_eth_vport(const HcaVport *pf, HcaReport *report)
{
    const uint8_t *raw = pf->ethernet.mac.raw;
    char mac[sizeof("00:00:00:00:00:00")];

    g_snprintf(mac, sizeof(mac), "%02x:%02x:%02x:%02x:%02x:%02x", raw[0],
               raw[1], raw[2], raw[3], raw[4], raw[5]);
    report->number(report, "mtu", pf->ethernet.mtu);
    report->text(report, "mac", mac);
}

static void show_port(const HcaPort *port, HcaReport *report)
{
    static const HcaName states[] = {
        { "DOWN", HCA_PORT_DOWN },
        { "INIT", HCA_PORT_INIT },
        { "ARMED", HCA_PORT_ARMED },
        { "ACTIVE", HCA_PORT_ACTIVE },
        { 0 },
    };
    static const HcaName physical_states[] = {
        { "Sleep", HCA_PHYSICAL_SLEEP },
        { "Polling", HCA_PHYSICAL_POLLING },
        { "Disabled", HCA_PHYSICAL_DISABLED },
        { "LinkUp", HCA_PHYSICAL_LINK_UP },
        { 0 },
    };
    static const char *const links[] = {
        [HCA_PORT_INFINIBAND] = "infiniband",
        [HCA_PORT_ROCE] = "roce",
        [HCA_PORT_IWARP] = "iwarp",
    };
    const HcaNodePort *ib = port->ib;

    report->row(report);
    report->number(report, "port", ib->number);
    report->text(report, "link", links[port->type]);
    report->text(report, "state", hca_name_of(states, ib->state));
    report->text(report, "physical",
                 hca_name_of(physical_states, ib->physical_state));
    report->number(report, "mbps", hca_port_rate(ib));
    if (hca_port_is_ethernet(port)) {
        show_eth_vport(hca_port_vport(port, 0), report);
        return;
    }
    report->number(report, "mtu", hca_mtu_bytes(ib->neighbour_mtu));
    report->number(report, "lid", ib->lid);
    report->number(report, "sm-lid", ib->sm_lid);
    hca_report_hex(report, "guid", ib->guids[0]);
}

static void show_ports(HcaAdapter *adapter, HcaReport *report)
{
    for (unsigned i = 0; i < adapter->config.ports; i++) {
        show_port(&adapter->ports[i], report);
    }
}

static void show_function(const HcaHost *host, HcaReport *report)
{
    static const HcaName states[] = {
        { "DISABLED", HCA_FUNCTION_DISABLED },
        { "ENABLED", HCA_FUNCTION_ENABLED },
        { "RUNNING", HCA_FUNCTION_RUNNING },
        { "FAILED", HCA_FUNCTION_FAILED },
        { 0 },
    };
    const HcaFunction *function = &host->function;
    const uint32_t *counts = function->counts;

    report->row(report);
    hca_report_function(report, hca_function_id(function));
    report->text(report, "state", hca_name_of(states, host->state));
    report->number(report, "syndrome", host->health.syndrome);
    hca_report_hex(report, "guid", function->settings.node_guid);
    report->number(report, "pds", counts[HCA_KIND_PD]);
    report->number(report, "qps",
                   counts[HCA_KIND_QP] + counts[HCA_KIND_SPECIAL_QP]);
    report->number(report, "cqs", counts[HCA_KIND_CQ]);
    report->number(report, "srqs", counts[HCA_KIND_SRQ]);
    report->number(report, "keys",
                   counts[HCA_KIND_REGION] + counts[HCA_KIND_WINDOW]);
    report->number(report, "pages", hca_host_firmware_pages(host));
    report->number(report, "broken-rules", hca_host_broken_rules(host));
    if (hca_pf_count(&function->adapter->config) > 1) {
        report->number(report, "port", function->pf + 1U);
    }
}

static void show_functions(HcaAdapter *adapter, HcaReport *report)
{
    for (unsigned index = 0; index < HCA_MAX_FUNCTIONS; index++) {
        HcaFunction *function = adapter->functions[index];

        if (function) {
            show_function(hca_function_host(function), report);
        }
    }
}

static void show_counter(HcaReport *report, const HcaPort *port,
                         const HcaFunction *function, const char *name,
                         uint64_t value)
{
    report->row(report);
    report->number(report, "port", port->number);
    if (function) {
        hca_report_function(report, hca_function_id(function));
    }
    report->text(report, "counter", name);
    report->number(report, "value", value);
}

static void show_function_counters(const HcaVport *vport, HcaReport *report)
{
    static const HcaName of_station[] = {
        { "too_short", HCA_ETH_TOO_SHORT },
        { "too_long", HCA_ETH_TOO_LONG },
        { "malformed", HCA_ETH_MALFORMED },
        { "bad_icrc", HCA_ETH_BAD_ICRC },
        { "wrong_address", HCA_ETH_WRONG_ADDRESS },
        { "unknown_qp", HCA_ETH_UNKNOWN_QP },
        { "unclaimed", HCA_ETH_UNCLAIMED },
        { "send_discards", HCA_ETH_SEND_DISCARDS },
        { 0 },
    };
    const HcaTraffic *traffic = &vport->traffic;
    const struct {
        const char *name;
        uint64_t value;
    } counters[] = {
        { "sent_packets", traffic->sent_packets },
        { "sent_bytes", traffic->sent_bytes },
        { "received_packets", traffic->received_packets },
        { "received_bytes", traffic->received_bytes },
        { "refused_packets", traffic->refused },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        show_counter(report, vport->port, vport->function, counters[i].name,
                     counters[i].value);
    }
    for (const HcaName *counter = of_station;
         hca_port_is_ethernet(vport->port) && counter->name; counter++) {
        show_counter(report, vport->port, vport->function, counter->name,
                     vport->ethernet.counters[counter->value]);
    }
    for (unsigned i = 0; i < HCA_STATS; i++) {
        show_counter(report, vport->port, vport->function,
                     hca_statistic_name(i), hca_vport_total(vport, i));
    }
}

static void show_counters(HcaAdapter *adapter, HcaReport *report)
{
    static const HcaName of_port[] = {
        { "xmit_bytes", HCA_COUNT_XMIT_BYTES },
        { "rcv_bytes", HCA_COUNT_RCV_BYTES },
        { "unicast_xmit_packets", HCA_COUNT_UNICAST_XMIT },
        { "unicast_rcv_packets", HCA_COUNT_UNICAST_RCV },
        { "multicast_xmit_packets", HCA_COUNT_MULTICAST_XMIT },
        { "multicast_rcv_packets", HCA_COUNT_MULTICAST_RCV },
        { "rcv_errors", HCA_COUNT_RCV_ERRORS },
        { "xmit_discards", HCA_COUNT_XMIT_DISCARDS },
        { "xmit_wait", HCA_COUNT_XMIT_WAIT },
        { "vl15_dropped", HCA_COUNT_VL15_DROPPED },
        { "link_downed", HCA_COUNT_LINK_DOWNED },
        { "symbol_errors", HCA_COUNT_SYMBOL_ERRORS },
        { "error_recoveries", HCA_COUNT_ERROR_RECOVERIES },
        { 0 },
    };
    static const HcaName of_ethernet[] = {
        { "pauses_sent", HCA_ETH_PAUSES_SENT },
        { "pauses_received", HCA_ETH_PAUSES_RECEIVED },
        { "fcs_errors", HCA_ETH_FCS_ERRORS },
        { 0 },
    };

    for (unsigned i = 0; i < adapter->config.ports; i++) {
        const HcaPort *port = &adapter->ports[i];

        for (const HcaName *counter = of_port; counter->name; counter++) {
            show_counter(report, port, NULL, counter->name,
                         port->ib->counters[counter->value]);
        }
        for (const HcaName *counter = of_ethernet;
             hca_port_is_ethernet(port) && counter->name; counter++) {
            show_counter(report, port, NULL, counter->name,
                         port->ethernet.counters[counter->value]);
        }
        for (unsigned index = 0; index < HCA_MAX_FUNCTIONS; index++) {
            const HcaVport *vport = hca_port_vport(port, index);

            if (vport && vport->function->running) {
                show_function_counters(vport, report);
            }
        }
    }
}

static void show_faults(HcaAdapter *adapter, HcaReport *report)
{
    static const char *const states[] = {
        [HCA_FAULT_WAITING] = "waiting",
        [HCA_FAULT_ACTIVE] = "active",
        [HCA_FAULT_ENDED] = "ended",
    };
    const GPtrArray *all = adapter->faults->all;

    for (guint i = 0; i < all->len; i++) {
        const HcaFault *fault = all->pdata[i];

        report->row(report);
        report->number(report, "id", fault->id);
        report->text(report, "state", states[fault->state]);
        report->number(report, "matches", MAX(fault->matches, fault->hits));
        report->number(report, "hits", fault->hits);
        report->text(report, "rule", fault->rule);
    }
}

static const char *error_name(const HcaError *error)
{
    static const HcaName events[] = {
        { "qp-fatal", HCA_ASYNC_QP_FATAL },
        { "qp-req-err", HCA_ASYNC_QP_REQUEST_ERROR },
        { "qp-access-err", HCA_ASYNC_QP_ACCESS_ERROR },
        { 0 },
    };

    if (error->kind == HCA_ERROR_COMPLETION) {
        return hca_name_of(hca_work_status_names, error->status);
    }
    return error->kind == HCA_ERROR_EVENT ? hca_name_of(events, error->event)
                                          : "dropped";
}

static void show_errors(HcaAdapter *adapter, HcaReport *report)
{
    for (GList *entry = adapter->errors->latest.head; entry;
         entry = entry->next) {
        const HcaError *error = entry->data;

        report->row(report);
        report->number(report, "id", error->id);
        report->number(report, "time-ms", (uint64_t)(error->time / HCA_MS));
        hca_report_function(report, error->function);
        report->number(report, "qp", error->qpn);
        if (error->connected) {
            report->number(report, "peer-qp", error->peer_qpn);
            report->number(report, "psn", error->psn);
        }
        if (error->kind == HCA_ERROR_COMPLETION) {
            report->text(report, "opcode",
                         hca_name_of(hca_work_names, error->opcode));
        }
        report->text(report, "error", error_name(error));
        report->number(report, "count", error->count);
        report->text(report, "why", error->why);
    }
}

const HcaView hca_views[] = {
    { "ports", "The ports' states and addresses", show_ports },
    { "functions", "The PF and the VFs, and what they hold", show_functions },
    { "qps", "Queue pairs", hca_show_qps },
    { "cqs", "Completion queues", hca_show_cqs },
    { "srqs", "Shared receive queues", hca_show_srqs },
    { "keys", "Memory regions and windows", hca_show_keys },
    { "connections", "iWARP's listeners and connections",
      hca_show_connections },
    { "counters", "Counters of ports and of running functions", show_counters },
    { "faults", "The injected faults, and how often each struck", show_faults },
    { "errors", "The latest errors, each with its cause", show_errors },
    { "findings", "The bugs that strict mode has found", hca_show_findings },
    { "waits", "The QPs whose work is held up, and by what", hca_show_waits },
    { "refusals", "Why the latest requests were dropped or put off",
      hca_show_refusals },
    { 0 },
};
