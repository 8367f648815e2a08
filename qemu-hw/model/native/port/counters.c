/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands on counters. */
#include "queue/qp.h"
#include "model/common/host.h"
#include "model/native/shared/command.h"

#include <hca/counters.h>

HCA_SAME(HCA_COUNTER_SETS, HCA_STAT_SETS);
#define SHOWN_STATS HCA_STAT_CNPS_HANDLED

G_STATIC_ASSERT(SHOWN_STATS <= HCA_MAX_COUNTERS);

static void query_names(HcaCommand *command)
{
    struct hca_counter_names *output = command->output;

    if (!hca_command_feature(command, HCA_FEATURE_COUNTERS)) {
        return;
    }
    for (unsigned i = 0; i < SHOWN_STATS; i++) {
        g_strlcpy((char *)output->names[i].text, hca_statistic_name(i),
                  HCA_COUNTER_NAME_SIZE);
    }
}

static bool set_exists(HcaCommand *command, unsigned set)
{
    return hca_command_feature(command, HCA_FEATURE_COUNTERS) &&
           hca_command_check(command, set < HCA_STAT_SETS,
                             HCA_CMD_STAT_BAD_PARAMETER);
}

static void query_counters(HcaCommand *command)
{
    const struct hca_query_counters *input = command->input;
    struct hca_counters *output = command->output;
    HcaFunction *function = &command->host->function;

    if (!set_exists(command, input->set) ||
        !hca_command_check(command,
                           hca_adapter_port(function->adapter, input->port),
                           HCA_CMD_STAT_BAD_PARAMETER)) {
        return;
    }
    for (unsigned i = 0; i < SHOWN_STATS; i++) {
        output->values[i] = hca_le64(
            function->vports[input->port - 1].statistics[input->set][i]);
    }
}

static void bind_counters(HcaCommand *command)
{
    const struct hca_bind_counters *input = command->input;
    HcaObject *object;

    if (!set_exists(command, input->set)) {
        return;
    }
    object = hca_command_object(command, HCA_KIND_QP, input->qp);
    if (object) {
        HCA_CONTAINER(object, HcaQp, object)->statistic_set = input->set;
    }
}

const HcaCommandType hca_counter_commands[] = {
    {
        .opcode = HCA_CMD_QUERY_COUNTER_NAMES,
        .run = query_names,
        .output = sizeof(struct hca_counter_names),
    },
    {
        .opcode = HCA_CMD_QUERY_COUNTERS,
        .run = query_counters,
        .input = sizeof(struct hca_query_counters),
        .reserved = { HCA_FIELD(hca_query_counters, reserved) },
        .output = sizeof(struct hca_counters),
    },
    {
        .opcode = HCA_CMD_BIND_COUNTERS,
        .run = bind_counters,
        .input = sizeof(struct hca_bind_counters),
        .reserved = { HCA_FIELD(hca_bind_counters, reserved) },
    },
    { 0 },
};
