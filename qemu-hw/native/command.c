/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds a command's handler, and makes the checks that all commands share. */
#include "native/command.h"

#include "native/state.h"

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

static bool input_holds(HcaCommand *command, uint64_t length)
{
    return hca_command_demand(
        command, command->input_length >= length, HCA_STATUS_BAD_INPUT_LENGTH,
        HCA_RULE_COMMAND_LENGTH, "its input is too short");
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

void hca_command_run(HcaCommand *command)
{
    const HcaCommandType *type = find_type(command->opcode);
    unsigned states;

    if (!type) {
        hca_command_demand(command, false, HCA_STATUS_BAD_OPCODE,
                           HCA_RULE_COMMAND_OPCODE, "it is not defined");
        return;
    }
    states = type->states ? type->states : HCA_IN_RUNNING;
    if (hca_command_demand(command, states & 1U << command->native->state,
                           HCA_STATUS_BAD_STATE, HCA_RULE_COMMAND_ORDER,
                           "the function is in another state") &&
        (!type->privileged || hca_command_privileged(command)) &&
        input_holds(command, type->input) &&
        hca_command_output_holds(command, type->output) &&
        hca_command_reserved(command,
                             reserved_is_clear(type, command->input)) &&
        (type->has_tail || hca_command_input_ends(command, type->input))) {
        type->run(command);
    }
}

bool hca_command_check(HcaCommand *command, bool condition,
                       enum hca_status otherwise)
{
    if (!condition && hca_command_ok(command)) {
        command->status = otherwise;
    }
    return condition && hca_command_ok(command);
}

bool hca_command_demand(HcaCommand *command, bool condition,
                        enum hca_status otherwise, HcaRule rule,
                        const char *complaint)
{
    if (!condition && hca_command_ok(command)) {
        hca_rule_broken(command->native, rule, "command 0x%04x: %s",
                        command->opcode, complaint);
    }
    return hca_command_check(command, condition, otherwise);
}

bool hca_command_result(HcaCommand *command, HcaResult result)
{
    static const enum hca_status statuses[] = {
        [HCA_OK] = HCA_STATUS_OK,
        [HCA_BAD_PARAMETER] = HCA_STATUS_BAD_PARAMETER,
        [HCA_BAD_STATE] = HCA_STATUS_BAD_OBJECT_STATE,
        [HCA_BUSY] = HCA_STATUS_BUSY,
        [HCA_LIMIT_REACHED] = HCA_STATUS_LIMIT,
        [HCA_UNSUPPORTED] = HCA_STATUS_UNSUPPORTED,
        [HCA_OVER_BUDGET] = HCA_STATUS_NO_PAGES,
    };

    if (result == HCA_OVER_BUDGET) {
        command->shortfall = command->native->function.shortfall;
    }
    return hca_command_check(command, result == HCA_OK, statuses[result]);
}

bool hca_command_privileged(HcaCommand *command)
{
    return hca_command_demand(command, !hca_is_vf(&command->native->function),
                              HCA_STATUS_NOT_PERMITTED, HCA_RULE_PRIVILEGE,
                              "only the PF may do this");
}

bool hca_command_feature(HcaCommand *command, HcaFeature feature)
{
    return hca_command_check(
        command, hca_has_feature(command->native->function.adapter, feature),
        HCA_STATUS_UNSUPPORTED);
}

bool hca_command_reserved(HcaCommand *command, bool clear)
{
    return hca_command_demand(command, clear, HCA_STATUS_BAD_PARAMETER,
                              HCA_RULE_RESERVED_ZERO,
                              "a reserved field or undefined bit is set");
}

bool hca_command_exists(HcaCommand *command, bool exists)
{
    return hca_command_demand(command, exists, HCA_STATUS_BAD_HANDLE,
                              HCA_RULE_LIVE_HANDLE,
                              "it names an object that does not exist");
}

bool hca_command_unused(HcaCommand *command, uint32_t users)
{
    return hca_command_demand(command, !users, HCA_STATUS_BUSY,
                              HCA_RULE_DESTROY_ORDER,
                              "another object still uses this one");
}

bool hca_command_input_ends(HcaCommand *command, uint64_t length)
{
    const uint8_t *input = command->input;

    return input_holds(command, length) &&
           hca_command_demand(
               command,
               hca_is_zero(input + length, command->input_length - length),
               HCA_STATUS_BAD_PARAMETER, HCA_RULE_RESERVED_ZERO,
               "its surplus input is not zero");
}

bool hca_command_output_holds(HcaCommand *command, uint64_t length)
{
    return hca_command_demand(
        command, command->output_length >= length, HCA_STATUS_BAD_OUTPUT_LENGTH,
        HCA_RULE_COMMAND_LENGTH, "its output is too short");
}

HcaObject *hca_command_object(HcaCommand *command, HcaKind kind, __le32 handle)
{
    HcaObject *object =
        hca_object_find(&command->native->function, kind, hca_le32(handle));

    return hca_command_exists(command, object) ? object : NULL;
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
