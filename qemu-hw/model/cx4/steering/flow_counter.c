/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for the counters that flow table entries add to. */
#include "model/cx4/steering/object.h"

#define QUERY_SIZE 0x20
#define COUNTER_SIZE 16

/* In the commands. */
enum {
    FREED = CX4_FIELD(0x40, 32),
    BULK = CX4_FIELD(0x70, 16),
    CLEAR = CX4_FIELD(0xc0, 1),
    COUNT = CX4_FIELD(0xd0, 16),
    FIRST = CX4_FIELD(0xe0, 32),
};

static void alloc_counter(HcaCommand *command)
{
    HcaCx4FlowCounter counter = { .base.kind = CX4_FLOW_COUNTER };

    hca_cx4_supported(command, !cx4_get(command->input, BULK),
                      "flow_counter_bulk");
    hca_cx4_object_add(command, &counter.base);
}

static void dealloc_counter(HcaCommand *command)
{
    hca_cx4_object_destroy_unused(
        command, hca_cx4_command_object(command, CX4_FLOW_COUNTER,
                                        cx4_get(command->input, FREED)));
}

static void read_counter(HcaCommand *command, HcaCx4FlowCounter *counter,
                         size_t index)
{
    uint8_t *values =
        hca_cx4_output(command, CX4_HEADER + index * COUNTER_SIZE);

    hca_put64(values, counter->count.frames);
    hca_put64(values + sizeof(uint64_t), counter->count.bytes);
    if (cx4_get(command->input, CLEAR)) {
        counter->count = (HcaFlowCount){ 0 };
    }
}

/* Of a range of numbers, those that are not the caller's counters read as 0. */
static void query_counters(HcaCommand *command)
{
    uint32_t first = cx4_get(command->input, FIRST);
    uint32_t count = cx4_get(command->input, COUNT);

    if (!count) {
        hca_cx4_command_object(command, CX4_FLOW_COUNTER, first);
        count = 1;
    }
    if (!hca_cx4_in_range(command, count <= 1U << CX4_LOG_MAX_COUNTER_QUERY,
                          "num_of_counters") ||
        !hca_command_check_output_length(command,
                                         CX4_HEADER + count * COUNTER_SIZE)) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        HcaCx4FlowCounter *counter = hca_cx4_object_find(
            &command->host->function, CX4_FLOW_COUNTER, first + i);

        if (counter &&
            (!command->user || counter->base.object.owner == command->user)) {
            read_counter(command, counter, i);
        }
    }
}

const HcaCx4Command hca_cx4_flow_counter_commands[] = {
    { CX4_USER_RUNS(ALLOC_FLOW_COUNTER, alloc_counter),
      CX4_NEEDS(FLOW_COUNTERS), .input = CX4_HEADER, CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DEALLOC_FLOW_COUNTER, dealloc_counter),
      CX4_NEEDS(FLOW_COUNTERS), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(QUERY_FLOW_COUNTER, query_counters),
      CX4_NEEDS(FLOW_COUNTERS), .input = QUERY_SIZE },
    { 0 },
};
