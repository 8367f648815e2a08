/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Brings a function up and down, and saves its command queue and pages. */
#include "model/common/firmware/firmware.h"

#include "adapter/adapter.h"
#include "model/common/snapshot.h"

/* Objects may cost more in this release than the driver once paid for them. */
#define BUDGET_FACTOR 2
#define BUDGET_EXTRA (1U << 20)

void hca_firmware_init(HcaHost *host, const HcaCommandFormat *format)
{
    hca_firmware(host)->format = format;
    hca_pages_init(host);
}

void hca_firmware_reset(HcaHost *host)
{
    hca_command_queue_reset(host);
    hca_pages_reset(host);
}

void hca_firmware_fini(HcaHost *host)
{
    hca_pages_fini(host);
}

void hca_enable_function(HcaCommand *command)
{
    command->host->state = HCA_FUNCTION_ENABLED;
    hca_firmware(command->host)->pages.floor = HCA_BOOT_PAGES;
}

void hca_disable_function(HcaCommand *command)
{
    HcaHost *host = command->host;

    if (hca_command_require(command, !hca_pages_held(host), HCA_CMD_STAT_BUSY,
                            HCA_RULE_PAGE_RETURN,
                            "the device still holds firmware pages")) {
        host->state = HCA_FUNCTION_DISABLED;
    }
}

void hca_init_function(HcaCommand *command, unsigned log_size)
{
    HcaHost *host = command->host;

    if (!hca_command_check(command,
                           log_size >= HCA_LOG_PAGE_SIZE &&
                               log_size <= HCA_MAX_LOG_DOORBELL_PAGE_SIZE,
                           HCA_CMD_STAT_BAD_PARAMETER) ||
        !hca_command_check(command, hca_pages_held(host) >= HCA_INIT_PAGES,
                           HCA_CMD_STAT_NO_PAGES)) {
        return;
    }
    host->state = HCA_FUNCTION_RUNNING;
    hca_firmware(host)->pages.floor = HCA_INIT_PAGES;
    host->doorbells.log_page_size = log_size;
    hca_function_start(&host->function);
}

void hca_teardown_function(HcaCommand *command)
{
    HcaHost *host = command->host;
    uint64_t left = hca_host_objects(host);

    if (left) {
        hca_rule_broken(host, HCA_RULE_TEARDOWN_CLEAN,
                        "%" G_GUINT64_FORMAT " objects were left", left);
    }
    host->state = HCA_FUNCTION_ENABLED;
    hca_firmware(host)->pages.floor = 0;
    hca_host_stop(host);
}

static bool raise_budget_for_load(HcaLoader *loader, void *owner)
{
    HcaHost *host = owner;

    hca_pages_update_budget(host);
    host->function.budget =
        host->function.budget * BUDGET_FACTOR + BUDGET_EXTRA;
    return true;
}

static bool restore_budget(HcaLoader *loader, void *owner)
{
    hca_pages_update_budget(owner);
    return true;
}

const HcaStateField hca_firmware_opening_fields[] = {
    HCA_INCLUDE(HcaFirmware, host, hca_host_opening_fields),
    HCA_RECORD("pages", HcaFirmware, pages, hca_pages_fields),
    HCA_POST_LOAD(raise_budget_for_load),
    HCA_INCLUDE(HcaFirmware, host, hca_host_resource_fields),
    { 0 },
};

const HcaStateField hca_firmware_closing_fields[] = {
    HCA_INCLUDE(HcaFirmware, host, hca_host_closing_fields),
    HCA_RECORD("commands", HcaFirmware, commands, hca_command_queue_fields),
    HCA_POST_LOAD(restore_budget),
    HCA_POST_LOAD(hca_host_post_load),
    HCA_REBUILT(HcaFirmware, format),
    { 0 },
};
