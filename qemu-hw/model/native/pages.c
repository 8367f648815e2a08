/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for firmware pages. */
#include "model/native/shared/state.h"

static void query_pages(HcaCommand *command)
{
    struct hca_page_status *status = command->output;

    status->wanted = hca_le32((uint32_t)hca_pages_wanted(command->host));
    status->held = hca_le32((uint32_t)hca_pages_held(command->host));
}

static uint64_t list_length(uint32_t count)
{
    return sizeof(struct hca_page_list) + (uint64_t)count * sizeof(__le64);
}

static bool check_page_count(HcaCommand *command, uint32_t count)
{
    return hca_command_check(command, count <= HCA_MAX_PAGES_PER_COMMAND,
                             HCA_CMD_STAT_BAD_PARAMETER);
}

static void give_pages(HcaCommand *command)
{
    const struct hca_page_list *list = command->input;
    uint32_t count = hca_le32(list->count);

    if (hca_command_input_ends(command, list_length(count)) &&
        check_page_count(command, count)) {
        g_autofree uint64_t *addresses =
            hca_decode_addresses(list->addresses, count);

        hca_pages_give(command, addresses, count);
    }
}

static void take_pages(HcaCommand *command)
{
    const struct hca_page_list *request = command->input;
    struct hca_page_list *list = command->output;
    uint32_t count = hca_le32(request->count);
    g_autofree uint64_t *addresses = NULL;

    if (!check_page_count(command, count) ||
        !hca_command_check_output_length(command, list_length(count))) {
        return;
    }
    addresses = g_new(uint64_t, count);
    count = hca_pages_take(command->host, addresses, count);
    list->count = hca_le32(count);
    for (uint32_t i = 0; i < count; i++) {
        list->addresses[i] = hca_le64(addresses[i]);
    }
}

const HcaCommandType hca_page_commands[] = {
    {
        .opcode = HCA_CMD_QUERY_PAGES,
        .run = query_pages,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .output = sizeof(struct hca_page_status),
    },
    {
        .opcode = HCA_CMD_GIVE_PAGES,
        .run = give_pages,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .input = sizeof(struct hca_page_list),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_page_list, reserved) },
    },
    {
        .opcode = HCA_CMD_TAKE_PAGES,
        .run = take_pages,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .input = sizeof(struct hca_page_list),
        .reserved = { HCA_FIELD(hca_page_list, reserved) },
    },
    { 0 },
};
