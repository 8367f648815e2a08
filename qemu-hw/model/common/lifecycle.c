/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "model/common/lifecycle.h"

#include "model/common/host.h"
#include "adapter/adapter.h"

void hca_enable_function(HcaCommand *command)
{
    command->host->state = HCA_STATE_ENABLED;
    command->host->pages.floor = HCA_BOOT_PAGES;
}

void hca_disable_function(HcaCommand *command)
{
    HcaHost *host = command->host;

    if (hca_command_demand(command, !hca_host_firmware_pages(host),
                           HCA_STATUS_BUSY, HCA_RULE_PAGE_RETURN,
                           "the device still holds firmware pages")) {
        host->state = HCA_STATE_DISABLED;
    }
}

void hca_init_function(HcaCommand *command, unsigned log_size)
{
    HcaHost *host = command->host;

    if (!hca_command_check(command,
                           log_size >= HCA_LOG_PAGE_SIZE &&
                               log_size <= HCA_MAX_LOG_DOORBELL_PAGE_SIZE,
                           HCA_STATUS_BAD_PARAMETER) ||
        !hca_command_check(command,
                           hca_host_firmware_pages(host) >= HCA_INIT_PAGES,
                           HCA_STATUS_NO_PAGES)) {
        return;
    }
    host->state = HCA_STATE_RUNNING;
    host->pages.floor = HCA_INIT_PAGES;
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
    host->state = HCA_STATE_ENABLED;
    host->pages.floor = 0;
    hca_host_stop(host);
}
