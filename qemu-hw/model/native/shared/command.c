/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the lengths and handles of a command, for its handler. */
#include "model/native/shared/command.h"

bool hca_command_input_ends(HcaCommand *command, uint64_t length)
{
    const uint8_t *input = command->input;

    return hca_command_check_input_length(command, length) &&
           hca_command_require(
               command,
               hca_is_zero(input + length, command->input_length - length),
               HCA_CMD_STAT_BAD_PARAMETER, HCA_RULE_RESERVED_ZERO,
               "its surplus input is not zero");
}

HcaObject *hca_command_object(HcaCommand *command, HcaKind kind, __le32 handle)
{
    return hca_command_find(command, kind, hca_le32(handle));
}

HcaObject *hca_command_optional(HcaCommand *command, HcaKind kind,
                                __le32 handle)
{
    return handle ? hca_command_object(command, kind, handle) : NULL;
}

__le32 hca_command_handle(const HcaCommand *command)
{
    const struct hca_handle *input = command->input;

    return input->handle;
}

void hca_command_return_handle(HcaCommand *command, uint32_t handle)
{
    struct hca_handle *output = command->output;

    output->handle = hca_le32(handle);
}
