/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for protection domains and XRC domains. */
#include "model/common/domain.h"

#include "model/native/shared/command.h"

static void alloc_pd(HcaCommand *command)
{
    hca_command_return_handle(command, hca_domain_alloc(command, HCA_KIND_PD));
}

static void free_pd(HcaCommand *command)
{
    hca_domain_free(command, HCA_KIND_PD,
                    hca_le32(hca_command_handle(command)));
}

static void alloc_xrcd(HcaCommand *command)
{
    if (hca_command_feature(command, HCA_FEATURE_XRC)) {
        hca_command_return_handle(command,
                                  hca_domain_alloc(command, HCA_KIND_XRCD));
    }
}

static void free_xrcd(HcaCommand *command)
{
    hca_domain_free(command, HCA_KIND_XRCD,
                    hca_le32(hca_command_handle(command)));
}

const HcaCommandType hca_domain_commands[] = {
    {
        .opcode = HCA_CMD_ALLOC_PD,
        .run = alloc_pd,
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_FREE_PD, .run = free_pd, HCA_TAKES_HANDLE },
    {
        .opcode = HCA_CMD_ALLOC_XRCD,
        .run = alloc_xrcd,
        .output = sizeof(struct hca_handle),
    },
    { .opcode = HCA_CMD_FREE_XRCD, .run = free_xrcd, HCA_TAKES_HANDLE },
    { 0 },
};
