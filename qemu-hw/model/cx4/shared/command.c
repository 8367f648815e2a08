/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks of a command's fields, for its handler. */
#include "model/cx4/shared/command.h"

/* Enough for a program's probing, and a guest cannot flood the log. */
#define LOG_BURST 200

enum {
    OTHER_VPORT = CX4_FIELD(0x40, 1),
    PORT = CX4_FIELD(0x4c, 4),
    VPORT = CX4_FIELD(0x50, 16),
};

static bool check_field(HcaCommand *command, bool condition,
                        HcaCommandStatus otherwise, const char *field)
{
    if (!condition && hca_command_ok(command)) {
        command->bad_field = field;
    }
    return hca_command_check(command, condition, otherwise);
}

bool hca_cx4_in_range(HcaCommand *command, bool condition, const char *field)
{
    return check_field(command, condition, HCA_CMD_STAT_BAD_PARAMETER, field);
}

bool hca_cx4_supported(HcaCommand *command, bool condition, const char *field)
{
    return check_field(command, condition, HCA_CMD_STAT_UNSUPPORTED, field);
}

/* Not a broken rule: software finds out what a card can do by trying it. */
void hca_cx4_log_bad_field(const HcaCommand *command)
{
    HcaMachine *machine = command->host->function.adapter->machine;

    if (command->bad_field &&
        hca_may_log(machine, &hca_cx4(command->host)->bad_fields_paid_at,
                    LOG_BURST)) {
        hca_log(machine, HCA_LOG_GUEST, "%s of uid %u: %s is %s",
                hca_name_of(hca_cx4_command_names, command->opcode),
                command->user, command->bad_field,
                command->status == HCA_CMD_STAT_UNSUPPORTED ? "not supported"
                                                            : "out of range");
    }
}

uint64_t hca_cx4_offloads(HcaHost *host)
{
    uint64_t offloads = host->function.adapter->config.features;

    if (!hca_host_shows_memory_window(host)) {
        offloads &= ~(1ULL << HCA_FEATURE_DEVICE_MEMORY);
    }
    /* As on cards, tags are only for InfiniBand, and the others for frames. */
    offloads &= hca_cx4_is_ethernet(host)
                    ? ~(1ULL << HCA_FEATURE_TAG_MATCHING)
                    : ~(1ULL << HCA_FEATURE_PACKET_PACING |
                        1ULL << HCA_FEATURE_FLOW_COUNTERS);
    return hca_cx4(host)->setup.predates_devx ? 0 : offloads;
}

bool hca_cx4_driver_only(HcaCommand *command, bool asks, const char *field)
{
    if (asks && command->user) {
        g_autofree char *complaint =
            g_strdup_printf("a user context may not ask for that %s", field);

        hca_command_require(command, false, HCA_CMD_STAT_BAD_PARAMETER,
                            HCA_RULE_PRIVILEGE, complaint);
    }
    return hca_command_ok(command);
}

HcaVport *hca_cx4_named_vport(HcaCommand *command)
{
    HcaVport *vport = hca_cx4_vport(command->host);

    if (cx4_get(command->input, OTHER_VPORT) &&
        hca_cx4_driver_only(command, true, "other_vport") &&
        hca_command_privileged(command)) {
        vport = hca_port_vport(vport->port, cx4_get(command->input, VPORT));
    }
    return hca_cx4_in_range(command, vport, "vport_number") ? vport : NULL;
}

HcaVport *hca_cx4_command_vport(HcaCommand *command)
{
    HcaVport *vport = hca_cx4_named_vport(command);

    /* With one port, drivers may leave its number out. */
    return hca_cx4_in_range(command, cx4_get(command->input, PORT) <= 1,
                            "port_num")
               ? vport
               : NULL;
}

const uint8_t hca_cx4_link_policies[] = {
    [HCA_LINK_ALWAYS_DOWN] = 0,
    [HCA_LINK_ALWAYS_UP] = 1,
    [HCA_LINK_FOLLOWS_PORT] = 2,
};

HcaLinkPolicy hca_cx4_decode_link_policy(HcaCommand *command, unsigned code)
{
    const uint8_t *policy =
        memchr(hca_cx4_link_policies, (int)code, sizeof(hca_cx4_link_policies));

    hca_cx4_in_range(command, policy, "the vport's admin_state or policy");
    return policy ? (HcaLinkPolicy)(policy - hca_cx4_link_policies)
                  : HCA_LINK_FOLLOWS_PORT;
}
