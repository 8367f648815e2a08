/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks of a command's fields, for its handler. */
#include "model/cx4/shared/command.h"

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
