/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a command's handler, and makes the checks that all commands share. */
#include "cx4/command.h"

#define SHORTEST 8 /* an opcode and a modifier, or a status and a syndrome */

enum {
    OTHER_VPORT = CX4_FIELD(0x40, 1),
    PORT = CX4_FIELD(0x4c, 4),
    VPORT = CX4_FIELD(0x50, 16),
};

static const HcaCx4Command *const tables[] = {
    hca_cx4_capability_commands, hca_cx4_lifecycle_commands,
    hca_cx4_page_commands,       hca_cx4_domain_commands,
    hca_cx4_eq_commands,         hca_cx4_cq_commands,
    hca_cx4_key_commands,        hca_cx4_qp_commands,
    hca_cx4_transition_commands, hca_cx4_dct_commands,
    hca_cx4_srq_commands,        hca_cx4_vport_commands,
    hca_cx4_register_commands,   hca_cx4_counter_commands,
    hca_cx4_nic_commands,        hca_cx4_queue_commands,
    hca_cx4_transport_commands,  hca_cx4_flow_commands,
};

static const HcaCx4Command *find_type(HcaHost *host, uint16_t opcode)
{
    unsigned other =
        hca_cx4_is_ethernet(host) ? CX4_ONLY_INFINIBAND : CX4_ONLY_ETHERNET;

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        for (const HcaCx4Command *type = tables[i]; type->run; type++) {
            if (type->opcode == opcode) {
                return type->only & other ? NULL : type;
            }
        }
    }
    return NULL;
}

static bool has_fitting_context(HcaCommand *command, const HcaCx4Command *type)
{
    uint32_t context = cx4_get(command->input, CX4_USER_CONTEXT);

    return hca_command_reserved(command,
                                !context || context == type->context) &&
           hca_command_exists(
               command, context != CX4_ASKING_CONTEXT ||
                            hca_cx4(command->host)->setup.has_asking_context);
}

void hca_cx4_run(HcaCommand *command)
{
    const HcaCx4Command *type = find_type(command->host, command->opcode);

    if (!type) {
        g_autofree char *complaint = g_strdup_printf(
            "%s is not supported",
            hca_name_of(hca_cx4_command_names, command->opcode));

        hca_command_demand(command, false, HCA_STATUS_BAD_OPCODE,
                           HCA_RULE_COMMAND_OPCODE, complaint);
    } else if (hca_command_in_states(command, type->states) &&
               hca_command_input_holds(command, MAX(type->input, SHORTEST)) &&
               hca_command_output_holds(command, MAX(type->output, SHORTEST)) &&
               has_fitting_context(command, type)) {
        type->run(command);
    }
}

bool hca_cx4_in_range(HcaCommand *command, bool condition)
{
    return hca_command_check(command, condition, HCA_STATUS_BAD_PARAMETER);
}

bool hca_cx4_offered(HcaCommand *command, bool condition)
{
    return hca_command_check(command, condition, HCA_STATUS_UNSUPPORTED);
}

HcaVport *hca_cx4_command_vport(HcaCommand *command)
{
    HcaVport *vport = hca_cx4_vport(command->host);

    if (cx4_get(command->input, OTHER_VPORT) &&
        hca_command_privileged(command)) {
        vport = hca_port_vport(vport->port, cx4_get(command->input, VPORT));
    }
    /* With one port, drivers may leave its number out. */
    return hca_cx4_in_range(command,
                            vport && cx4_get(command->input, PORT) <= 1)
               ? vport
               : NULL;
}
