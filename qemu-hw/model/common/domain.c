/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Allocates, frees and saves protection domains and XRC domains. */
#include "model/common/domain.h"

#include "model/common/host.h"
#include "model/common/snapshot.h"

HcaResult hca_domain_destroy(HcaObject *domain)
{
    HcaResult result = hca_object_remove(domain);

    if (result == HCA_OK) {
        g_free(domain);
    }
    return result;
}

uint32_t hca_domain_alloc(HcaCommand *command, HcaKind kind)
{
    HcaObject *domain = g_new0(HcaObject, 1);

    if (hca_command_result(command,
                           hca_object_add(&command->host->function, domain,
                                          kind, sizeof(*domain)))) {
        return domain->handle;
    }
    g_free(domain);
    return 0;
}

void hca_domain_free(HcaCommand *command, HcaKind kind, uint32_t handle)
{
    HcaObject *domain = hca_command_find(command, kind, handle);

    if (domain && hca_command_unused(command, domain->users)) {
        hca_domain_destroy(domain);
    }
}

static const HcaStateField no_fields[] = { { 0 } };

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
    hca_save_objects(saver, HCA_KIND_PD, no_fields);
}

static bool load_pd(HcaLoader *loader, void *owner)
{
    return load_domain(loader, HCA_KIND_PD);
}

static void save_xrcds(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_XRCD, no_fields);
}

static bool load_xrcd(HcaLoader *loader, void *owner)
{
    return load_domain(loader, HCA_KIND_XRCD);
}

const HcaStateField hca_domains_fields[] = {
    HCA_COMPUTED_LIST("pds", HCA_MAX_SAVED_OBJECTS, save_pds, load_pd),
    HCA_COMPUTED_LIST("xrcds", HCA_MAX_SAVED_OBJECTS, save_xrcds, load_xrcd),
    { 0 },
};
