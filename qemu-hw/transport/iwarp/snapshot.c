/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of an iWARP function: its listeners, but no connection. */
#include "function/snapshot.h"
#include "transport/iwarp/connection.h"
#include "transport/iwarp/rnic.h"

static const HcaStateField socket_fields[] = {
    HCA_BYTES("address", HcaSocket, address),
    HCA_NUMBER("port", HcaSocket, port),
    { 0 },
};

static const HcaStateField endpoint_fields[] = {
    HCA_NUMBER("handle", HcaEndpoint, handle),
    HCA_REBUILT(HcaEndpoint, rnic, listens, charge),
    { 0 },
};

static const HcaStateField listener_fields[] = {
    HCA_INCLUDE(HcaListener, endpoint, endpoint_fields),
    HCA_RECORD("socket", HcaListener, socket, socket_fields),
    HCA_NUMBER("dual_stack", HcaListener, dual_stack),
    HCA_NUMBER("traffic_class", HcaListener, traffic_class),
    HCA_NUMBER("backlog", HcaListener, backlog),
    HCA_NUMBER("announced", HcaListener, announced),
    /* They hold connections, so they are empty. */
    HCA_REBUILT(HcaListener, opening, requests),
    { 0 },
};

static int compare_handles(const void *a, const void *b)
{
    return (int)((const HcaEndpoint *)a)->handle -
           (int)((const HcaEndpoint *)b)->handle;
}

static void save_listeners(HcaSaver *saver, void *owner)
{
    g_autoptr(GList) listeners =
        g_list_sort(g_hash_table_get_values(((HcaRnic *)owner)->listeners),
                    compare_handles);

    for (GList *entry = listeners; entry; entry = entry->next) {
        hca_save_next(saver);
        hca_save_fields(saver, listener_fields, entry->data);
    }
}

static bool load_listener(HcaLoader *loader, void *owner)
{
    HcaRnic *rnic = owner;
    HcaListener plan = { 0 };
    uint32_t handle;

    return hca_load_fields(loader, listener_fields, &plan) &&
           hca_table_set_next_handle(&rnic->endpoints, plan.endpoint.handle) &&
           hca_load_result(loader, hca_listen(rnic, &plan, &handle));
}

static void refuse_connections(HcaSaver *saver, void *owner)
{
    HcaRnic *rnic = owner;

    if (g_hash_table_size(rnic->connections) ||
        g_hash_table_size(rnic->endpoints.objects) >
            g_hash_table_size(rnic->listeners)) {
        hca_save_refuse(saver, "it has iWARP connections, whose TCP cannot be "
                               "moved: close them first");
    }
}

static const HcaStateField rnic_fields[] = {
    HCA_ON_SAVE(refuse_connections),
    HCA_LIST("listeners", HcaRnic, listeners, HCA_MAX_LISTENERS, save_listeners,
             load_listener),
    HCA_RECORD("endpoints", HcaRnic, endpoints, hca_table_fields),
    HCA_REBUILT(HcaRnic, function, pool, connections),
    { 0 },
};

static void save_rnic(HcaSaver *saver, void *owner)
{
    HcaRnic *rnic = ((HcaFunction *)owner)->rnic;

    if (rnic) {
        hca_save_fields(saver, rnic_fields, rnic);
    }
}

static bool load_rnic(HcaLoader *loader, void *owner)
{
    HcaRnic *rnic = ((HcaFunction *)owner)->rnic;

    return !rnic || hca_load_fields(loader, rnic_fields, rnic);
}

const HcaStateField hca_rnic_function_fields[] = {
    HCA_CUSTOM("rnic", HcaFunction, rnic, save_rnic, load_rnic),
    { 0 },
};
