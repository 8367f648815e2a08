/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands for user contexts. The driver makes one for each process, and
 * stamps its uid on the commands that the process writes or causes.
 */
#include "model/cx4/shared/command.h"

enum {
    UID = CX4_FIELD(0x50, 16),
    RIGHTS = CX4_FIELD(0x80, 32),
};

#define RIGHT_TO_SEND_FRAMES 1

static void create_uctx(HcaCommand *command)
{
    HcaCx4Setup *setup = &hca_cx4(command->host)->setup;
    uint32_t rights = cx4_get(command->input, RIGHTS);
    /* The driver takes the first one for itself. */
    size_t most = setup->predates_devx ? 1 : G_N_ELEMENTS(setup->contexts) - 1;
    uint8_t *unused = memchr(setup->contexts + 1, 0, most);

    if (hca_cx4_supported(command, rights <= RIGHT_TO_SEND_FRAMES, "cap") &&
        hca_command_check(command, unused, HCA_CMD_STAT_LIMIT) && unused) {
        *unused = CX4_CONTEXT_EXISTS | (rights ? CX4_CONTEXT_SENDS_FRAMES : 0);
        cx4_put(command->output, UID, (uint32_t)(unused - setup->contexts));
    }
}

static uint32_t count_owned_objects(HcaHost *host, uint16_t uid)
{
    const HcaCx4Setup *setup = &hca_cx4(host)->setup;
    uint32_t count = setup->context_objects[uid];

    for (size_t i = 0; i < G_N_ELEMENTS(host->doorbells.pages); i++) {
        count += host->doorbells.pages[i].owner == uid;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(setup->counter_set_owners); i++) {
        count += setup->counter_set_owners[i] == uid;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(setup->rate_limits); i++) {
        count += setup->rate_limits[i] && setup->rate_limit_owners[i] == uid;
    }
    return count;
}

/* The next context with this uid must inherit nothing. */
static void destroy_uctx(HcaCommand *command)
{
    HcaCx4Setup *setup = &hca_cx4(command->host)->setup;
    uint16_t uid = (uint16_t)cx4_get(command->input, UID);

    if (hca_command_exists(command, uid < G_N_ELEMENTS(setup->contexts) &&
                                        setup->contexts[uid]) &&
        hca_command_unused(command, count_owned_objects(command->host, uid))) {
        setup->contexts[uid] = 0;
    }
}

const HcaCx4Command hca_cx4_user_context_commands[] = {
    { CX4_RUNS(CREATE_UCTX, create_uctx),
      .input = CX4_HEADER + sizeof(uint32_t), CX4_GIVES_NUMBER },
    { CX4_RUNS(DESTROY_UCTX, destroy_uctx), CX4_TAKES_NUMBER },
    { 0 },
};
