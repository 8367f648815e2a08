/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that start and stop a function. */
#include "model/common/firmware/firmware.h"

#include "model/cx4/shared/command.h"

enum {
    FUNCTION = CX4_FIELD(0x50, 16),
    TEARDOWN_PROFILE = CX4_FIELD(0x50, 16),
};

static HcaCx4 *function_at(HcaCommand *command, unsigned index)
{
    return hca_cx4(hca_function_host(
        hca_port_vport(hca_cx4_vport(command->host)->port, index)->function));
}

/* The PF says which of its VFs may enable themselves. */
static void set_vf_enabled(HcaCommand *command, unsigned index, bool admitted)
{
    if (hca_command_privileged(command) &&
        hca_command_in_states(command, HCA_IN_RUNNING) &&
        hca_cx4_in_range(command,
                         index <= command->host->function.adapter->config.vfs,
                         "function_id")) {
        hca_cx4(command->host)->setup.enabled_vfs[index] = admitted;
        if (!admitted) {
            hca_host_reset(&function_at(command, index)->firmware.host);
        }
    }
}

static void enable_hca(HcaCommand *command)
{
    unsigned other = cx4_get(command->input, FUNCTION);

    if (other) {
        set_vf_enabled(command, other, true);
    } else if (hca_command_in_states(command, HCA_IN_DISABLED) &&
               hca_command_check(command, hca_cx4_is_admitted(command->host),
                                 HCA_CMD_STAT_BAD_STATE)) {
        hca_enable_function(command);
    }
}

static void disable_hca(HcaCommand *command)
{
    unsigned other = cx4_get(command->input, FUNCTION);

    if (other) {
        set_vf_enabled(command, other, false);
    } else if (hca_command_in_states(command, HCA_IN_ENABLED)) {
        hca_disable_function(command);
    }
}

static void init_hca(HcaCommand *command)
{
    hca_init_function(command,
                      HCA_LOG_PAGE_SIZE +
                          hca_cx4(command->host)->setup.log_doorbell_page_size);
}

static void teardown_hca(HcaCommand *command)
{
    if (hca_cx4_supported(command, !cx4_get(command->input, TEARDOWN_PROFILE),
                          "profile")) {
        hca_teardown_function(command);
    }
}

static void nop(HcaCommand *command)
{
}

const HcaCx4Command hca_cx4_lifecycle_commands[] = {
    { CX4_RUNS(ENABLE_HCA, enable_hca), .states = CX4_ANY_STATE },
    { CX4_RUNS(DISABLE_HCA, disable_hca), .states = CX4_ONCE_ENABLED },
    { CX4_RUNS(INIT_HCA, init_hca), .states = HCA_IN_ENABLED },
    { CX4_RUNS(TEARDOWN_HCA, teardown_hca) },
    { CX4_USER_RUNS(NOP, nop), .states = CX4_ANY_STATE },
    { 0 },
};
