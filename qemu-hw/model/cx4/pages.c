/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands by which firmware pages are given and taken. */
#include "model/cx4/shared/command.h"

enum {
    FUNCTION = CX4_FIELD(0x50, 16),
    PAGE_COUNT = CX4_FIELD(0x60, 32),
    PAGES_RETURNED = CX4_FIELD(0x40, 32),
};

enum {
    BOOT_PAGES = 1,
    INIT_PAGES = 2,
    REGULAR_PAGES = 3,
};

enum {
    /* With 0, the driver says that it has no pages to give. */
    GIVE = 1,
    TAKE = 2,
};

static void query_pages(HcaCommand *command)
{
    unsigned phase = cx4_get(command->input, CX4_MODIFIER);
    HcaHost *host = command->host;

    if (hca_cx4_in_range(command, phase >= BOOT_PAGES && phase <= REGULAR_PAGES,
                         "op_mod")) {
        if (phase == INIT_PAGES) {
            hca_firmware(host)->pages.floor = HCA_INIT_PAGES;
        }
        cx4_put(command->output, PAGE_COUNT, (uint32_t)hca_pages_wanted(host));
    }
}

static uint64_t list_length(uint32_t count)
{
    return CX4_HEADER + (uint64_t)count * sizeof(uint64_t);
}

static void give_pages(HcaCommand *command, uint32_t count)
{
    g_autofree uint64_t *addresses = NULL;

    if (hca_command_check_input_length(command, list_length(count))) {
        addresses =
            hca_cx4_decode_addresses(hca_cx4_input(command, CX4_HEADER), count);
        hca_pages_give(command, addresses, count);
    }
}

static void take_pages(HcaCommand *command, uint32_t count)
{
    g_autofree uint64_t *addresses = NULL;

    if (!hca_command_check_output_length(command, list_length(count))) {
        return;
    }
    addresses = g_new(uint64_t, count);
    count = hca_pages_take(command->host, addresses, count);
    cx4_put(command->output, PAGES_RETURNED, count);
    for (uint32_t i = 0; i < count; i++) {
        hca_put64(hca_cx4_output(command, list_length(i)), addresses[i]);
    }
}

/* Each function pays for itself, so the PF has no pages to give for a VF. */
static void manage_pages(HcaCommand *command)
{
    unsigned action = cx4_get(command->input, CX4_MODIFIER);
    uint32_t count = cx4_get(command->input, PAGE_COUNT);

    if (!hca_cx4_in_range(command,
                          action <= TAKE && !cx4_get(command->input, FUNCTION),
                          "op_mod or function_id")) {
        return;
    }
    if (action == TAKE) {
        take_pages(command, count);
    } else {
        give_pages(command, action == GIVE ? count : 0);
    }
}

const HcaCx4Command hca_cx4_page_commands[] = {
    { CX4_RUNS(QUERY_PAGES, query_pages), .states = CX4_ONCE_ENABLED,
      .output = CX4_HEADER },
    { CX4_RUNS(MANAGE_PAGES, manage_pages), .states = CX4_ONCE_ENABLED,
      .input = CX4_HEADER },
    { 0 },
};
