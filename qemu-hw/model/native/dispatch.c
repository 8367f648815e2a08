/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a command's handler, and makes the checks that all commands share. */
#include "model/native/shared/command.h"

static const HcaCommandType *const tables[] = {
    hca_lifecycle_commands, hca_capability_commands, hca_page_commands,
    hca_port_commands,      hca_doorbell_commands,   hca_domain_commands,
    hca_eq_commands,        hca_cq_commands,         hca_key_commands,
    hca_qp_commands,        hca_raw_commands,        hca_srq_commands,
    hca_vf_commands,        hca_iwarp_commands,      hca_counter_commands,
    hca_ethernet_commands,  hca_paging_commands,
};

static const HcaCommandType *find_type(uint16_t opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const HcaCommandType *type = tables[i]; type->run; type++) {
            if (type->opcode == opcode) {
                return type;
            }
        }
    }
    return NULL;
}

static bool reserved_is_clear(const HcaCommandType *type, const uint8_t *input)
{
    for (size_t i = 0; i < G_N_ELEMENTS(type->reserved); i++) {
        const HcaField *field = &type->reserved[i];

        if (!hca_is_zero(input + field->offset, field->size)) {
            return false;
        }
    }
    return true;
}

void hca_native_run(HcaCommand *command)
{
    const HcaCommandType *type = find_type(command->opcode);

    if (!type) {
        hca_command_require(command, false, HCA_CMD_STAT_BAD_OPCODE,
                            HCA_RULE_COMMAND_OPCODE, "it is not defined");
        return;
    }
    if (hca_command_in_states(command, type->states) &&
        (!type->privileged || hca_command_privileged(command)) &&
        hca_command_check_input_length(command, type->input) &&
        hca_command_check_output_length(command, type->output) &&
        hca_command_reserved(command,
                             reserved_is_clear(type, command->input)) &&
        (type->has_tail || hca_command_input_ends(command, type->input))) {
        type->run(command);
    }
}
