/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/domain.h"

#include "native/command.h"
#include "native/state.h"
#include "native/snapshot.h"

HcaResult hca_domain_destroy(HcaObject *domain)
{
    HcaResult result = hca_object_remove(domain);

    if (result == HCA_OK) {
        g_free(domain);
    }
    return result;
}

static void alloc_domain(HcaCommand *command, HcaKind kind)
{
    HcaObject *domain = g_new0(HcaObject, 1);

    if (hca_command_result(command,
                           hca_object_add(&command->native->function, domain,
                                          kind, sizeof(*domain)))) {
        hca_command_return_handle(command, domain->handle);
    } else {
        g_free(domain);
    }
}

static void free_domain(HcaCommand *command, HcaKind kind)
{
    HcaObject *domain =
        hca_command_object(command, kind, hca_command_handle(command));

    if (domain && hca_command_unused(command, domain->users)) {
        hca_domain_destroy(domain);
    }
}

static void alloc_pd(HcaCommand *command)
{
    alloc_domain(command, HCA_KIND_PD);
}

static void free_pd(HcaCommand *command)
{
    free_domain(command, HCA_KIND_PD);
}

static void alloc_xrcd(HcaCommand *command)
{
    if (hca_command_feature(command, HCA_FEATURE_XRC)) {
        alloc_domain(command, HCA_KIND_XRCD);
    }
}

static void free_xrcd(HcaCommand *command)
{
    free_domain(command, HCA_KIND_XRCD);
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

static const HcaRow no_rows[] = { { 0 } };

static bool load_domain(HcaLoader *loader, HcaKind kind)
{
    HcaObject *domain = g_new0(HcaObject, 1);

    if (!hca_load_handle(loader, kind) ||
        !hca_load_result(loader, hca_object_add(hca_load_scope(loader), domain,
                                                kind, sizeof(*domain)))) {
        g_free(domain);
    }
    return true;
}

static void save_pds(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_PD, no_rows);
}

static bool load_pd(HcaLoader *loader, void *owner)
{
    return load_domain(loader, HCA_KIND_PD);
}

static void save_xrcds(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_XRCD, no_rows);
}

static bool load_xrcd(HcaLoader *loader, void *owner)
{
    return load_domain(loader, HCA_KIND_XRCD);
}

const HcaRow hca_domains_rows[] = {
    HCA_NAMED_LIST("pds", HCA_MAX_SAVED_OBJECTS, save_pds, load_pd),
    HCA_NAMED_LIST("xrcds", HCA_MAX_SAVED_OBJECTS, save_xrcds, load_xrcd),
    { 0 },
};
