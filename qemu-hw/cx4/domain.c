/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for what other objects belong to: pages, domains, contexts. */
#include "host/domain.h"

#include "cx4/command.h"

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

static void alloc_pd(HcaCommand *command)
{
    hca_cx4_return_number(command, hca_domain_alloc(command, HCA_KIND_PD));
}

static void dealloc_pd(HcaCommand *command)
{
    hca_domain_free(command, HCA_KIND_PD, hca_cx4_number(command));
}

static void alloc_xrcd(HcaCommand *command)
{
    hca_cx4_return_number(command, hca_domain_alloc(command, HCA_KIND_XRCD));
}

static void dealloc_xrcd(HcaCommand *command)
{
    hca_domain_free(command, HCA_KIND_XRCD, hca_cx4_number(command));
}

static void create_uctx(HcaCommand *command)
{
    bool *exists = &hca_cx4(command->host)->setup.has_asking_context;

    if (hca_command_check(command, !*exists, HCA_STATUS_LIMIT)) {
        *exists = true;
        hca_cx4_return_number(command, CX4_ASKING_CONTEXT);
    }
}

static void destroy_uctx(HcaCommand *command)
{
    bool *exists = &hca_cx4(command->host)->setup.has_asking_context;

    if (hca_command_exists(command, *exists && hca_cx4_number(command) ==
                                                   CX4_ASKING_CONTEXT)) {
        *exists = false;
    }
}

const HcaCx4Command hca_cx4_domain_commands[] = {
    { CX4_RUNS(ALLOC_UAR, alloc_uar), CX4_GIVES_NUMBER },
    { CX4_RUNS(DEALLOC_UAR, dealloc_uar), CX4_TAKES_NUMBER },
    { CX4_RUNS(ALLOC_PD, alloc_pd), CX4_GIVES_NUMBER },
    { CX4_RUNS(DEALLOC_PD, dealloc_pd), CX4_TAKES_NUMBER },
    { CX4_RUNS(ALLOC_XRCD, alloc_xrcd), CX4_GIVES_NUMBER },
    { CX4_RUNS(DEALLOC_XRCD, dealloc_xrcd), CX4_TAKES_NUMBER },
    { CX4_RUNS(CREATE_UCTX, create_uctx), CX4_GIVES_NUMBER },
    { CX4_RUNS(DESTROY_UCTX, destroy_uctx), CX4_TAKES_NUMBER },
    { 0 },
};
