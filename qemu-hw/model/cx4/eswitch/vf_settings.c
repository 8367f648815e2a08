/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands with which a PF sets an Ethernet VF's link state and rate. */
#include "model/cx4/shared/command.h"

#include "sriov/vf.h"

#define SCHEDULING_SIZE 0x40
#define ESWITCH_HIERARCHY 2
/* A vport's scheduling element has its number. This one stands above them. */
#define ROOT_ARBITER HCA_MAX_FUNCTIONS

enum {
    ADMIN_STATE = CX4_FIELD(0x078, 4),
    L2_INDEX = CX4_FIELD(0x0a8, 24),
    /* In the commands on scheduling elements */
    HIERARCHY = CX4_FIELD(0x040, 8),
    ELEMENT = CX4_FIELD(0x060, 32),
    NEW_ELEMENT = CX4_FIELD(0x080, 32),
    ELEMENT_TYPE = CX4_FIELD(0x100, 8),
    ELEMENT_VPORT = CX4_FIELD(0x130, 16),
    SHARE = CX4_FIELD(0x1a0, 32),
    MAX_RATE = CX4_FIELD(0x1c0, 32),
};

enum {
    TYPE_ARBITER,
    TYPE_VPORT,
};

static void configure(HcaCommand *command, HcaVport *vport,
                      const HcaVportSettings *settings)
{
    if (hca_cx4_in_range(command, hca_is_vf(vport->function), "vport_number")) {
        hca_command_result(
            command,
            hca_vf_configure(vport, &vport->function->settings, settings));
    }
}

static void modify_vport_state(HcaCommand *command)
{
    HcaVport *vport = hca_cx4_command_vport(command);

    if (vport && hca_command_privileged(command)) {
        HcaVportSettings settings = vport->settings;

        settings.link = hca_cx4_decode_link_policy(
            command, cx4_get(command->input, ADMIN_STATE));
        configure(command, vport, &settings);
    }
}

static bool may_schedule(HcaCommand *command)
{
    return hca_command_privileged(command) &&
           hca_cx4_supported(
               command, cx4_get(command->input, HIERARCHY) == ESWITCH_HIERARCHY,
               "scheduling_hierarchy") &&
           hca_cx4_supported(command, !cx4_get(command->input, SHARE),
                             "bw_share");
}

static void set_rate(HcaCommand *command, uint32_t element, uint32_t rate)
{
    HcaVport *vport =
        hca_port_vport(hca_cx4_vport(command->host)->port, element);

    if (element == ROOT_ARBITER) {
        hca_cx4_supported(command, !rate, "an arbiter's max_average_bw");
    } else if (hca_command_exists(command, vport) && vport) {
        HcaVportSettings settings = vport->settings;

        settings.max_rate = rate;
        configure(command, vport, &settings);
    }
}

static void create_element(HcaCommand *command)
{
    unsigned type = cx4_get(command->input, ELEMENT_TYPE);
    uint32_t element = type == TYPE_VPORT
                           ? cx4_get(command->input, ELEMENT_VPORT)
                           : ROOT_ARBITER;

    if (may_schedule(command) &&
        hca_cx4_supported(command, type <= TYPE_VPORT, "element_type")) {
        set_rate(command, element, cx4_get(command->input, MAX_RATE));
        cx4_put(command->output, NEW_ELEMENT, element);
    }
}

static void change_element(HcaCommand *command)
{
    if (may_schedule(command)) {
        set_rate(command, cx4_get(command->input, ELEMENT),
                 command->opcode == CX4_MODIFY_SCHEDULING_ELEMENT
                     ? cx4_get(command->input, MAX_RATE)
                     : 0);
    }
}

/* The table chooses among a port's PFs, and a port here has only one. */
static void change_l2_entry(HcaCommand *command)
{
    hca_command_privileged(command);
    hca_cx4_in_range(command,
                     cx4_get(command->input, L2_INDEX) < 1 << CX4_LOG_L2_TABLE,
                     "table_index");
}

const HcaCx4Command hca_cx4_vf_commands[] = {
    { CX4_ETHERNET_RUNS(MODIFY_VPORT_STATE, modify_vport_state),
      .input = CX4_HEADER },
    { CX4_ETHERNET_RUNS(CREATE_SCHEDULING_ELEMENT, create_element),
      .input = SCHEDULING_SIZE, .output = CX4_BYTE(NEW_ELEMENT) + 4 },
    { CX4_ETHERNET_RUNS(MODIFY_SCHEDULING_ELEMENT, change_element),
      .input = SCHEDULING_SIZE },
    { CX4_ETHERNET_RUNS(DESTROY_SCHEDULING_ELEMENT, change_element),
      .input = SCHEDULING_SIZE },
    { CX4_ETHERNET_RUNS(SET_L2_TABLE_ENTRY, change_l2_entry),
      .input = CX4_BYTE(L2_INDEX) + 3 },
    { CX4_ETHERNET_RUNS(DELETE_L2_TABLE_ENTRY, change_l2_entry),
      .input = CX4_BYTE(L2_INDEX) + 3 },
    { 0 },
};
