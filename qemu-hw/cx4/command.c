/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a command's handler, and makes the checks that all commands share. */
#include "cx4/command.h"

#define LOG_BURST 200
#define SHORTEST 8 /* an opcode and a modifier, or a status and a syndrome */

enum {
    OTHER_VPORT = CX4_FIELD(0x40, 1),
    PORT = CX4_FIELD(0x4c, 4),
    VPORT = CX4_FIELD(0x50, 16),
};

static const HcaCx4Command *const tables[] = {
    hca_cx4_capability_commands,   hca_cx4_lifecycle_commands,
    hca_cx4_page_commands,         hca_cx4_domain_commands,
    hca_cx4_user_context_commands, hca_cx4_umem_commands,
    hca_cx4_eq_commands,           hca_cx4_cq_commands,
    hca_cx4_key_commands,          hca_cx4_qp_commands,
    hca_cx4_transition_commands,   hca_cx4_dct_commands,
    hca_cx4_srq_commands,          hca_cx4_vport_commands,
    hca_cx4_register_commands,     hca_cx4_counter_commands,
    hca_cx4_nic_commands,          hca_cx4_queue_commands,
    hca_cx4_transport_commands,    hca_cx4_flow_commands,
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
    const HcaCx4Setup *setup = &hca_cx4(command->host)->setup;
    uint16_t uid = (uint16_t)cx4_get(command->input, CX4_USER_CONTEXT);
    bool shared = uid == CX4_SHARED_CONTEXT;

    command->user = shared ? 0 : uid;
    return !uid ||
           (hca_command_demand(command,
                               shared || (uid < G_N_ELEMENTS(setup->contexts) &&
                                          setup->contexts[uid]),
                               HCA_STATUS_BAD_HANDLE, HCA_RULE_LIVE_HANDLE,
                               "its uid names no user context") &&
            hca_command_demand(command,
                               type->callers &
                                   (shared ? CX4_BY_SHARED : CX4_BY_USERS),
                               HCA_STATUS_NOT_PERMITTED, HCA_RULE_PRIVILEGE,
                               "only the driver may give it, with uid 0"));
}

/* Not a broken rule: software finds out what a card can do by trying it. */
static void log_flaw(const HcaCommand *command)
{
    HcaMachine *machine = command->host->function.adapter->machine;

    if (command->flaw &&
        hca_may_log(machine, &hca_cx4(command->host)->flaws_paid_at,
                    LOG_BURST)) {
        hca_log(machine, HCA_LOG_GUEST, "%s of uid %u: %s is %s",
                hca_name_of(hca_cx4_command_names, command->opcode),
                command->user, command->flaw,
                command->status == HCA_STATUS_UNSUPPORTED ? "not supported"
                                                          : "out of range");
    }
}

void hca_cx4_run(HcaCommand *command)
{
    const HcaCx4Command *type = find_type(command->host, command->opcode);

    command->flaw = NULL;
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
        hca_cx4_end_session(command->host);
        type->run(command);
        log_flaw(command);
    }
}

static bool check_field(HcaCommand *command, bool condition,
                        enum hca_status otherwise, const char *field)
{
    if (!condition && hca_command_ok(command)) {
        command->flaw = field;
    }
    return hca_command_check(command, condition, otherwise);
}

bool hca_cx4_in_range(HcaCommand *command, bool condition, const char *field)
{
    return check_field(command, condition, HCA_STATUS_BAD_PARAMETER, field);
}

bool hca_cx4_offered(HcaCommand *command, bool condition, const char *field)
{
    return check_field(command, condition, HCA_STATUS_UNSUPPORTED, field);
}

bool hca_cx4_driver_only(HcaCommand *command, bool asks, const char *field)
{
    if (asks && command->user) {
        g_autofree char *complaint =
            g_strdup_printf("a user context may not ask for that %s", field);

        hca_command_demand(command, false, HCA_STATUS_BAD_PARAMETER,
                           HCA_RULE_PRIVILEGE, complaint);
    }
    return hca_command_ok(command);
}

HcaVport *hca_cx4_command_vport(HcaCommand *command)
{
    HcaVport *vport = hca_cx4_vport(command->host);

    if (cx4_get(command->input, OTHER_VPORT) &&
        hca_cx4_driver_only(command, true, "other_vport") &&
        hca_command_privileged(command)) {
        vport = hca_port_vport(vport->port, cx4_get(command->input, VPORT));
    }
    /* With one port, drivers may leave its number out. */
    return hca_cx4_in_range(command,
                            vport && cx4_get(command->input, PORT) <= 1,
                            "vport_number or port_num")
               ? vport
               : NULL;
}
