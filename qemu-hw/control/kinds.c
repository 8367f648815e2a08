/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kinds of fault. One that strikes on an occasion needs an HcaFaultKind, a
 * row here, and a call of hca_fault_strike() where it happens. Any other needs
 * a row, and its start().
 */
#include "control/rule.h"
#include "port/fault_link.h"
#include "model/common/host.h"

#define TIMED (HCA_WITH(AFTER) | HCA_WITH(FOR))
#define COUNTED                                                 \
    (TIMED | HCA_WITH(NTH) | HCA_WITH(EVERY) | HCA_WITH(RATE) | \
     HCA_WITH(SEED) | HCA_WITH(COUNT))
#define OF_QP (HCA_WITH(PORT) | HCA_WITH(VF) | HCA_WITH(QP) | HCA_WITH(TYPE))
#define OF_PACKET                                                  \
    (COUNTED | OF_QP | HCA_WITH(OPCODE) | HCA_WITH(CLASS) |        \
     HCA_WITH(ATTRIBUTE) | HCA_WITH(PROTOCOL) | HCA_WITH(LENGTH) | \
     HCA_WITH(DIR))
#define OF_FUNCTION (HCA_WITH(PORT) | HCA_WITH(VF))
#define OF_COMMAND (COUNTED | OF_FUNCTION | HCA_WITH(OPCODE))
#define OF_LINK (TIMED | HCA_WITH(PORT))

static void start_link_fault(HcaFault *fault)
{
    hca_fault_count_hit(fault);
    hca_fault_links_refresh(fault->adapter);
}

static void stop_link_fault(HcaFault *fault)
{
    hca_fault_links_refresh(fault->adapter);
}

static void mend_link(HcaFault *mending)
{
    const GPtrArray *all = mending->adapter->faults->all;

    for (guint i = 0; i < all->len; i++) {
        HcaFault *fault = all->pdata[i];

        if (fault->state == HCA_FAULT_ACTIVE &&
            g_str_has_prefix(fault->type->name, "link ") &&
            hca_fault_selects(mending, &fault->selects)) {
            hca_fault_end(fault);
            hca_fault_count_hit(mending);
        }
    }
}

/* NULL while the device is being made. */
static HcaHost *chosen_function(const HcaFault *fault)
{
    const uint32_t *values = fault->selects.values;
    const HcaVport *vport = hca_port_vport(
        hca_adapter_port(fault->adapter, MAX(values[HCA_TRAIT_PORT], 1)),
        values[HCA_TRAIT_FUNCTION]);

    return vport ? hca_function_host(vport->function) : NULL;
}

static void stall_health(HcaFault *fault)
{
    HcaHost *host = chosen_function(fault);

    if (host && host->state != HCA_FUNCTION_FAILED) {
        hca_fault_count_hit(fault);
        if (!host->health.stalled_at) {
            host->health.stalled_at = MAX(hca_host_clock(host), 1);
        }
    }
}

static void resume_health(HcaFault *fault)
{
    HcaHost *host = chosen_function(fault);

    if (host) {
        host->health.stalled_at = 0;
    }
}

static void fail_function(HcaFault *fault)
{
    HcaHost *host = chosen_function(fault);

    if (host && host->state != HCA_FUNCTION_FAILED) {
        hca_fault_count_hit(fault);
        hca_host_fail(host, HCA_FAILURE_INTERNAL, fault->id);
    }
}

/* A command belongs to a port through its function. */
static bool check_function(const HcaFault *fault, GError **error)
{
    return !hca_has_trait(&fault->selects, HCA_TRAIT_PORT) ||
           fault->adapter->config.pf_per_port ||
           hca_refuse(error, "this model's functions serve all of its ports: "
                             "leave port= out, or use hca-cx4");
}

#define PACKET(fault_name, fault_kind)                  \
    .name = fault_name, .kind = HCA_FAULT_##fault_kind, \
    .opcodes = hca_packet_names
#define COMMAND(fault_name, fault_kind) \
    .name = fault_name, .kind = HCA_FAULT_##fault_kind, .check = check_function
#define EVENT(event_name, event, selectors)                             \
    .name = "event " event_name, .kind = HCA_FAULT_EVENT, .once = true, \
    .argument = (event), .takes = HCA_WITH(AFTER) | (selectors)
#define QP_EVENT(name, event)                                                \
    { EVENT(name, HCA_ASYNC_QP_##event, OF_QP), .check = hca_check_qp_event, \
      .start = hca_raise_qp_event }
#define SRQ_EVENT(name, event)                                          \
    { EVENT(name, HCA_ASYNC_SRQ_##event, HCA_WITH(VF) | HCA_WITH(SRQ)), \
      .check = hca_check_queue_event, .start = hca_raise_queue_event }
#define PORT_EVENT(name, change)                                        \
    { EVENT(name, HCA_CHANGED_##change, HCA_WITH(VF) | HCA_WITH(PORT)), \
      .preset = "port=1", .start = hca_raise_port_event }

const HcaFaultType hca_fault_types[] = {
    { .name = "link down",
      .kind = HCA_FAULT_LINK_DOWN,
      .takes = OF_LINK,
      .preset = "port=1",
      .start = start_link_fault,
      .stop = stop_link_fault },
    { .name = "link up",
      .kind = HCA_FAULT_LINK_DOWN,
      .takes = HCA_WITH(AFTER) | HCA_WITH(PORT),
      .start = mend_link,
      .once = true },
    { .name = "link silent",
      .kind = HCA_FAULT_DROP,
      .takes = OF_LINK,
      .preset = "port=1",
      .on_cable_only = true },
    { .name = "link one-way",
      .kind = HCA_FAULT_DROP,
      .takes = OF_LINK | HCA_WITH(LOSE),
      .preset = "port=1 lose=out",
      .on_cable_only = true },
    { .name = "link slow",
      .kind = HCA_FAULT_LINK_SLOW,
      .takes = OF_LINK | HCA_WITH(SPEED) | HCA_WITH(WIDTH),
      .needs = HCA_WITH(SPEED) | HCA_WITH(WIDTH),
      .preset = "port=1",
      .start = start_link_fault,
      .stop = stop_link_fault },
    { .name = "link failing",
      .kind = HCA_FAULT_LINK_FAILING,
      .takes = OF_LINK | HCA_WITH(BER) | HCA_WITH(SEED),
      .preset = "port=1 ber=1e-8",
      .on_cable_only = true,
      .tick = hca_count_symbol_errors },
    { .name = "pause-storm",
      .kind = HCA_FAULT_PAUSE_STORM,
      .takes = OF_LINK | HCA_WITH(PRIORITY) | HCA_WITH(DIR),
      .preset = "port=1 dir=in",
      .check = hca_check_storm,
      .start = hca_keep_up_storm,
      .tick = hca_keep_up_storm,
      .stop = hca_end_storm },
    { .name = "overheat",
      .kind = HCA_FAULT_OVERHEAT,
      .takes = TIMED | HCA_WITH(CELSIUS),
      .preset = "celsius=110",
      .check = hca_check_sensors,
      .start = hca_overheat },
    { .name = "pcie slow",
      .kind = HCA_FAULT_PCIE_SLOW,
      .takes = TIMED | HCA_WITH(GEN) | HCA_WITH(LANES),
      .needs = HCA_WITH(GEN) | HCA_WITH(LANES),
      .start = hca_fault_count_hit },

    { PACKET("drop", DROP), .takes = OF_PACKET, .preset = "dir=out" },
    { PACKET("delay", DELAY), .takes = OF_PACKET | HCA_WITH(TIME),
      .needs = HCA_WITH(TIME), .preset = "dir=out" },
    { PACKET("duplicate", DUPLICATE), .takes = OF_PACKET, .preset = "dir=out" },
    { PACKET("reorder", REORDER),
      .takes = OF_PACKET | HCA_WITH(BY) | HCA_WITH(TIME),
      .preset = "dir=out by=1 time=10ms" },
    { PACKET("corrupt", CORRUPT), .takes = OF_PACKET, .preset = "dir=out" },
    { PACKET("corrupt-data", CORRUPT), .takes = OF_PACKET, .preset = "dir=out",
      .argument = true },

    { .name = "fail-work",
      .kind = HCA_FAULT_FAIL_WORK,
      .takes = COUNTED | OF_QP | HCA_WITH(OPCODE) | HCA_WITH(STATUS),
      .needs = HCA_WITH(STATUS),
      .opcodes = hca_work_names,
      .statuses = hca_work_status_names },
    { .name = "rnr", .kind = HCA_FAULT_RNR, .takes = COUNTED | OF_QP },
    { .name = "overrun-cq",
      .kind = HCA_FAULT_OVERRUN_CQ,
      .takes = COUNTED | OF_QP | HCA_WITH(CQ) | HCA_WITH(OPCODE),
      .opcodes = hca_work_names },
    { .name = "corrupt-block",
      .kind = HCA_FAULT_CORRUPT_BLOCK,
      .takes = COUNTED | HCA_WITH(VF) | HCA_WITH(BLOCK) | HCA_WITH(DIR),
      .preset = "dir=out" },

    QP_EVENT("qp-fatal", FATAL),
    QP_EVENT("qp-req-err", REQUEST_ERROR),
    QP_EVENT("qp-access-err", ACCESS_ERROR),
    QP_EVENT("comm-est", ESTABLISHED),
    QP_EVENT("sq-drained", DRAINED),
    QP_EVENT("path-mig", MIGRATED),
    QP_EVENT("path-mig-err", MIGRATION_ERROR),
    QP_EVENT("qp-last-wqe-reached", LAST_WQE),
    SRQ_EVENT("srq-err", ERROR),
    SRQ_EVENT("srq-limit-reached", LIMIT),
    { EVENT("cq-err", 0, HCA_WITH(VF) | HCA_WITH(CQ)), .needs = HCA_WITH(CQ),
      .preset = "vf=none", .check = hca_check_queue_event,
      .start = hca_raise_queue_event },
    PORT_EVENT("port-active", TO_ACTIVE),
    PORT_EVENT("port-err", FROM_ACTIVE),
    PORT_EVENT("lid-change", LID),
    PORT_EVENT("pkey-change", PKEYS),
    PORT_EVENT("gid-change", GIDS),
    PORT_EVENT("sm-change", SM),
    PORT_EVENT("client-reregister", REREGISTER),

    { COMMAND("fail-command", FAIL_COMMAND),
      .takes = OF_COMMAND | HCA_WITH(STATUS), .preset = "status=limit",
      .statuses = hca_command_status_names },
    { COMMAND("delay-command", DELAY_COMMAND),
      .takes = OF_COMMAND | HCA_WITH(TIME), .needs = HCA_WITH(TIME) },
    { COMMAND("hang-command", HANG_COMMAND), .takes = OF_COMMAND },
    { .name = "lose-interrupt",
      .kind = HCA_FAULT_LOSE_INTERRUPT,
      .takes = COUNTED | OF_FUNCTION | HCA_WITH(VECTOR),
      .check = check_function },
    { .name = "stall-health",
      .kind = HCA_FAULT_STALL_HEALTH,
      .takes = TIMED | OF_FUNCTION,
      .check = check_function,
      .preset = "vf=none",
      .start = stall_health,
      .stop = resume_health },
    { .name = "fatal",
      .kind = HCA_FAULT_FATAL,
      .takes = HCA_WITH(AFTER) | OF_FUNCTION,
      .check = check_function,
      .preset = "vf=none",
      .start = fail_function,
      .once = true },
    { 0 },
};
