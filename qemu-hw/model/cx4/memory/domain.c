/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for what other objects belong to: pages and domains. */
#include "model/common/domain.h"

#include "model/cx4/shared/owner.h"

static void alloc_uar(HcaCommand *command)
{
    uint32_t first =
        CX4_REGISTERS_END >> command->host->doorbells.log_page_size;

    hca_cx4_return_number(command, hca_doorbell_page_alloc(command, first));
}

static void dealloc_uar(HcaCommand *command)
{
    hca_doorbell_page_free(command, hca_cx4_number(command));
}

static HcaKind kind_of_domain(const HcaCommand *command)
{
    return command->opcode < CX4_ALLOC_XRCD ? HCA_KIND_PD : HCA_KIND_XRCD;
}

static void alloc_domain(HcaCommand *command)
{
    HcaKind kind = kind_of_domain(command);

    hca_cx4_set_owner_by_handle(command, kind, hca_domain_alloc(command, kind),
                                NULL);
}

static void dealloc_domain(HcaCommand *command)
{
    HcaObject *domain = hca_command_find(command, kind_of_domain(command),
                                         hca_cx4_number(command));

    if (hca_cx4_release_owner(command, domain)) {
        hca_domain_destroy(domain);
    }
}

const HcaCx4Command hca_cx4_domain_commands[] = {
    { CX4_USER_RUNS(ALLOC_UAR, alloc_uar), CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DEALLOC_UAR, dealloc_uar), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(ALLOC_PD, alloc_domain), CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DEALLOC_PD, dealloc_domain), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(ALLOC_XRCD, alloc_domain), CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DEALLOC_XRCD, dealloc_domain), CX4_TAKES_NUMBER },
    { 0 },
};
