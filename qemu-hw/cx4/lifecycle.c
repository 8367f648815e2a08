/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that start and stop a function, and for what it needs first. */
#include "host/lifecycle.h"

#include "cx4/ring.h"
#include "host/domain.h"

enum {
    FUNCTION = CX4_FIELD(0x50, 16),
    PAGE_COUNT = CX4_FIELD(0x60, 32),
    PAGES_RETURNED = CX4_FIELD(0x40, 32),
    TEARDOWN_PROFILE = CX4_FIELD(0x50, 16),
};

enum {
    BOOT_PAGES = 1,
    INIT_PAGES = 2,
    REGULAR_PAGES = 3,
};

enum {
    CANNOT_GIVE = 0,
    GIVE = 1,
    TAKE = 2,
};

static HcaCx4 *function_at(HcaCommand *command, unsigned index)
{
    return (HcaCx4 *)command->host->function.adapter->functions[index];
}

/* The PF says which of its VFs may enable themselves. */
static void admit_vf(HcaCommand *command, unsigned index, bool admitted)
{
    if (hca_command_privileged(command) &&
        hca_command_in_states(command, HCA_IN_RUNNING) &&
        hca_cx4_in_range(
            command, index <= command->host->function.adapter->config.vfs)) {
        hca_cx4(command->host)->setup.enabled_vfs[index] = admitted;
        if (!admitted) {
            hca_host_reset(&function_at(command, index)->host);
        }
    }
}

static void enable_hca(HcaCommand *command)
{
    unsigned other = cx4_get(command->input, FUNCTION);
    unsigned own = command->host->function.index;

    if (other) {
        admit_vf(command, other, true);
    } else if (hca_command_in_states(command, HCA_IN_DISABLED) &&
               hca_command_check(
                   command,
                   !own || function_at(command, 0)->setup.enabled_vfs[own],
                   HCA_STATUS_BAD_STATE)) {
        hca_enable_function(command);
    }
}

static void disable_hca(HcaCommand *command)
{
    unsigned other = cx4_get(command->input, FUNCTION);

    if (other) {
        admit_vf(command, other, false);
    } else if (hca_command_in_states(command, HCA_IN_ENABLED)) {
        hca_disable_function(command);
    }
}

static void init_hca(HcaCommand *command)
{
    hca_init_function(command,
                      HCA_LOG_PAGE_SIZE +
                          hca_cx4(command->host)->setup.log_doorbell_page_size);
}

static void teardown_hca(HcaCommand *command)
{
    if (hca_cx4_offered(command, !cx4_get(command->input, TEARDOWN_PROFILE))) {
        hca_teardown_function(command);
    }
}

static void nop(HcaCommand *command)
{
}

static void query_pages(HcaCommand *command)
{
    unsigned phase = cx4_get(command->input, CX4_MODIFIER);
    HcaHost *host = command->host;

    if (hca_cx4_in_range(command,
                         phase >= BOOT_PAGES && phase <= REGULAR_PAGES)) {
        if (phase == INIT_PAGES) {
            host->pages.floor = HCA_INIT_PAGES;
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

    if (hca_command_input_holds(command, list_length(count))) {
        addresses =
            hca_cx4_decode_addresses(hca_cx4_input(command, CX4_HEADER), count);
        hca_pages_give(command, addresses, count);
    }
}

static void take_pages(HcaCommand *command, uint32_t count)
{
    g_autofree uint64_t *addresses = NULL;

    if (!hca_command_output_holds(command, list_length(count))) {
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

    if (!hca_cx4_in_range(command, action <= TAKE &&
                                       !cx4_get(command->input, FUNCTION))) {
        return;
    }
    if (action == TAKE) {
        take_pages(command, count);
    } else {
        give_pages(command, action == GIVE ? count : 0);
    }
}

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

const HcaCx4Command hca_cx4_lifecycle_commands[] = {
    { CX4_RUNS(ENABLE_HCA, enable_hca), .states = CX4_ANY_STATE },
    { CX4_RUNS(DISABLE_HCA, disable_hca), .states = CX4_ONCE_ENABLED },
    { CX4_RUNS(INIT_HCA, init_hca), .states = HCA_IN_ENABLED },
    { CX4_RUNS(TEARDOWN_HCA, teardown_hca) },
    { CX4_RUNS(NOP, nop), .states = CX4_ANY_STATE },
    { CX4_RUNS(QUERY_PAGES, query_pages), .states = CX4_ONCE_ENABLED,
      .output = CX4_HEADER },
    { CX4_RUNS(MANAGE_PAGES, manage_pages), .states = CX4_ONCE_ENABLED,
      .input = CX4_HEADER },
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
