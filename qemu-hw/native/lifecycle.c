/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that move a function between its states. */
#include "native/command.h"
#include "native/state.h"

static void nop(HcaCommand *command)
{
}

static void enable_hca(HcaCommand *command)
{
    command->native->state = HCA_STATE_ENABLED;
    command->native->pages.floor = HCA_BOOT_PAGES;
}

static void disable_hca(HcaCommand *command)
{
    HcaNative *native = command->native;

    if (hca_command_demand(command, !hca_native_firmware_pages(native),
                           HCA_STATUS_BUSY, HCA_RULE_PAGE_RETURN,
                           "the device still holds firmware pages")) {
        native->state = HCA_STATE_DISABLED;
    }
}

static void init_hca(HcaCommand *command)
{
    const struct hca_init_hca *input = command->input;
    HcaNative *native = command->native;
    uint8_t log_size = input->log_doorbell_page_size;

    if (!hca_command_check(command,
                           log_size >= HCA_LOG_PAGE_SIZE &&
                               log_size <= HCA_MAX_LOG_DOORBELL_PAGE_SIZE,
                           HCA_STATUS_BAD_PARAMETER) ||
        !hca_command_check(command,
                           hca_native_firmware_pages(native) >= HCA_INIT_PAGES,
                           HCA_STATUS_NO_PAGES)) {
        return;
    }
    native->state = HCA_STATE_RUNNING;
    native->pages.floor = HCA_INIT_PAGES;
    native->doorbells.log_page_size = log_size;
    hca_function_start(&native->function);
}

static void teardown_hca(HcaCommand *command)
{
    HcaNative *native = command->native;
    uint64_t left = hca_native_objects(native);

    if (left) {
        hca_rule_broken(native, HCA_RULE_TEARDOWN_CLEAN,
                        "%" G_GUINT64_FORMAT " objects were left", left);
    }
    native->state = HCA_STATE_ENABLED;
    native->pages.floor = 0;
    hca_native_stop(native);
}

const HcaCommandType hca_lifecycle_commands[] = {
    {
        .opcode = HCA_CMD_NOP,
        .run = nop,
        .states = HCA_IN_DISABLED | HCA_IN_ENABLED | HCA_IN_RUNNING,
    },
    {
        .opcode = HCA_CMD_ENABLE_HCA,
        .run = enable_hca,
        .states = HCA_IN_DISABLED,
    },
    {
        .opcode = HCA_CMD_DISABLE_HCA,
        .run = disable_hca,
        .states = HCA_IN_ENABLED,
    },
    {
        .opcode = HCA_CMD_INIT_HCA,
        .run = init_hca,
        .states = HCA_IN_ENABLED,
        .input = sizeof(struct hca_init_hca),
        .reserved = { HCA_FIELD(hca_init_hca, reserved) },
    },
    {
        .opcode = HCA_CMD_TEARDOWN_HCA,
        .run = teardown_hca,
    },
    { 0 },
};
