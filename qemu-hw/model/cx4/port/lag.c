/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that bond both ports for the first PF's RoCE. */
#include "model/cx4/shared/command.h"

#include "sched/scheduler.h"

#define CONTEXT 0x08 /* in creating, and in the answer to a query */
#define MODIFIED_CONTEXT 0x10
#define CONTEXT_SIZE 8
#define CHANGES CX4_FIELD(0x60, 32)
#define CHANGE_AFFINITIES 1
#define STATE_ACTIVE 1

/* In the context. */
enum {
    PORT_SELECTION = CX4_FIELD(0x15, 3),
    STATE = CX4_FIELD(0x1d, 3),
    SECOND_AFFINITY = CX4_FIELD(0x34, 4),
    FIRST_AFFINITY = CX4_FIELD(0x3c, 4),
};

/* NULL unless the caller may change it, and it is as active as it must be. */
static HcaLag *find_lag(HcaCommand *command, bool active)
{
    HcaFunction *function = &command->host->function;

    return hca_command_privileged(command) &&
                   hca_cx4_supported(command,
                                     hca_cx4_can_bond(command->host) &&
                                         !function->pf,
                                     "a bond of this function") &&
                   hca_command_check(command,
                                     function->adapter->lag.active == active,
                                     HCA_CMD_STAT_BAD_OBJECT_STATE)
               ? &function->adapter->lag
               : NULL;
}

/* QPs that wait for room at one port may now send on the other. */
static void set_lag(HcaAdapter *adapter, HcaLag lag)
{
    adapter->lag = lag;
    for (unsigned i = 0; i < HCA_MAX_PORTS; i++) {
        hca_sched_wake_waiters(&adapter->ports[i].wire);
        hca_sched_wake_waiters(&adapter->ports[i].paused);
    }
}

static void set_affinities(HcaCommand *command, const uint8_t *context)
{
    HcaAdapter *adapter = command->host->function.adapter;
    HcaLag lag = { true,
                   { (uint8_t)cx4_get(context, FIRST_AFFINITY),
                     (uint8_t)cx4_get(context, SECOND_AFFINITY) } };

    if (hca_cx4_supported(command, !cx4_get(context, PORT_SELECTION),
                          "port_select_mode") &&
        hca_cx4_in_range(command, hca_lag_is_valid(adapter, &lag),
                         "tx_remap_affinity")) {
        set_lag(adapter, lag);
    }
}

static void create_lag(HcaCommand *command)
{
    const HcaPort *ports = command->host->function.adapter->ports;

    if (find_lag(command, false) &&
        hca_cx4_supported(command,
                          !ports[0].ethernet.has_flow_tables &&
                              !ports[1].ethernet.has_flow_tables,
                          "a bond of e-switches")) {
        set_affinities(command, hca_cx4_input(command, CONTEXT));
    }
}

static void modify_lag(HcaCommand *command)
{
    if (find_lag(command, true) &&
        hca_cx4_supported(command,
                          cx4_get(command->input, CHANGES) == CHANGE_AFFINITIES,
                          "field_select")) {
        set_affinities(command, hca_cx4_input(command, MODIFIED_CONTEXT));
    }
}

static void destroy_lag(HcaCommand *command)
{
    if (find_lag(command, true)) {
        set_lag(command->host->function.adapter, (HcaLag){ 0 });
    }
}

static void query_lag(HcaCommand *command)
{
    const HcaFunction *function = &command->host->function;
    const HcaLag *lag = &function->adapter->lag;
    uint8_t *context = hca_cx4_output(command, CONTEXT);

    if (lag->active && !hca_is_vf(function)) {
        cx4_put(context, STATE, STATE_ACTIVE);
        cx4_put(context, FIRST_AFFINITY, lag->ports[0]);
        cx4_put(context, SECOND_AFFINITY, lag->ports[1]);
    }
}

/* The bond has already given the first PF the RoCE of both ports. */
static void change_vport_lag(HcaCommand *command)
{
    find_lag(command, true);
}

const HcaCx4Command hca_cx4_lag_commands[] = {
    { CX4_ETHERNET_RUNS(CREATE_LAG, create_lag),
      .input = CONTEXT + CONTEXT_SIZE },
    { CX4_ETHERNET_RUNS(MODIFY_LAG, modify_lag),
      .input = MODIFIED_CONTEXT + CONTEXT_SIZE },
    { CX4_USER_RUNS(QUERY_LAG, query_lag) },
    { CX4_ETHERNET_RUNS(DESTROY_LAG, destroy_lag) },
    { CX4_ETHERNET_RUNS(CREATE_VPORT_LAG, change_vport_lag) },
    { CX4_ETHERNET_RUNS(DESTROY_VPORT_LAG, change_vport_lag) },
    { 0 },
};
