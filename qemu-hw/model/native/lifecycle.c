/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that move a function between its states. */
#include "model/common/firmware/firmware.h"

#include "model/native/shared/command.h"

static void nop(HcaCommand *command)
{
}

static void init_hca(HcaCommand *command)
{
    const struct hca_init_hca *input = command->input;

    hca_init_function(command, input->log_doorbell_page_size);
}

const HcaCommandType hca_lifecycle_commands[] = {
    {
        .opcode = HCA_CMD_NOP,
        .run = nop,
        .states = HCA_IN_DISABLED | HCA_IN_ENABLED | HCA_IN_RUNNING,
    },
    {
        .opcode = HCA_CMD_ENABLE_HCA,
        .run = hca_enable_function,
        .states = HCA_IN_DISABLED,
    },
    {
        .opcode = HCA_CMD_DISABLE_HCA,
        .run = hca_disable_function,
        .states = HCA_IN_ENABLED,
    },
    {
        .opcode = HCA_CMD_INIT_HCA,
        .run = init_hca,
        .states = HCA_IN_ENABLED,
        .input = sizeof(struct hca_init_hca),
        .reserved = { HCA_FIELD(hca_init_hca, reserved) },
    },
    {
        .opcode = HCA_CMD_TEARDOWN_HCA,
        .run = hca_teardown_function,
    },
    { 0 },
};
