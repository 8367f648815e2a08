/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The table of rates for packet pacing. */
#include "model/cx4/steering/rate_limit.h"

#include "transport/raw/raw.h"

/* In the command. */
enum {
    INDEX = CX4_FIELD(0x50, 16),
    RATE = CX4_FIELD(0x80, 32),
    BURST = CX4_FIELD(0xa0, 32),
    TYPICAL_SIZE = CX4_FIELD(0xd0, 16),
    COMMAND_SIZE = 0x1c,
};

/* The driver makes some entries for all contexts. */
bool hca_cx4_check_rate_limit(HcaCommand *command, uint32_t index)
{
    const HcaCx4Setup *setup = &hca_cx4(command->host)->setup;
    bool exists = index < CX4_RATE_LIMITS && setup->rate_limits[index];
    uint16_t owner = exists ? setup->rate_limit_owners[index] : 0;

    return !index || (hca_command_exists(command, exists) &&
                      (!owner || owner == CX4_SHARED_CONTEXT ||
                       hca_command_owns(command, owner)));
}

void hca_cx4_set_rate_limit(HcaCx4Qp *sq, uint32_t index)
{
    HcaQp *core = &sq->base.core;
    uint32_t rate =
        hca_cx4(hca_host_of(&core->object))->setup.rate_limits[index];

    sq->rate_limit = (uint16_t)index;
    if (hca_qp_is_raw(core) && hca_raw_qp(core)->rate_limit != rate) {
        hca_raw_qp(core)->rate_limit = rate;
        hca_pacer_reset(core);
        hca_qp_wake(core);
    }
}

/* A rate of 0 frees the entry, and its SQs go on without a limit. */
static void set_rate_limit(HcaCommand *command)
{
    HcaCx4Setup *setup = &hca_cx4(command->host)->setup;
    uint32_t index = cx4_get(command->input, INDEX);
    uint32_t rate = cx4_get(command->input, RATE);
    g_autoptr(GList) qps = NULL;

    if (!hca_cx4_in_range(command,
                          index && index < CX4_RATE_LIMITS &&
                              rate <= CX4_MAX_RATE_LIMIT,
                          "rate_limit_index or rate_limit") ||
        !hca_cx4_supported(command,
                           !cx4_get(command->input, BURST) &&
                               !cx4_get(command->input, TYPICAL_SIZE),
                           "burst_upper_bound or typical_packet_size") ||
        (setup->rate_limits[index] &&
         !hca_command_owns(command, setup->rate_limit_owners[index]))) {
        return;
    }
    setup->rate_limits[index] = rate;
    setup->rate_limit_owners[index] =
        (uint16_t)cx4_get(command->input, CX4_USER_CONTEXT);
    qps = hca_object_list(&command->host->function, HCA_KIND_QP);
    for (GList *link = qps; link; link = link->next) {
        if (hca_cx4_qp(link->data)->rate_limit == index) {
            hca_cx4_set_rate_limit(link->data, rate ? index : 0);
        }
    }
}

const HcaCx4Command hca_cx4_rate_limit_commands[] = {
    { CX4_RUNS(SET_PP_RATE_LIMIT, set_rate_limit), CX4_NEEDS(PACKET_PACING),
      .callers = CX4_BY_USERS | CX4_BY_SHARED, .input = COMMAND_SIZE },
    { 0 },
};
