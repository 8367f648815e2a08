/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The handles of listeners and connections, and what waits at a listener. */
#include "transport/iwarp/connection.h"

void hca_connection_discard(void *connection)
{
    hca_connection_abort(connection, HCA_ENDED_BY_OWNER);
    hca_connection_reap(connection);
}

HcaEndpoint *hca_endpoint_find(HcaRnic *rnic, uint32_t handle)
{
    return hca_table_find(&rnic->endpoints, handle);
}

HcaResult hca_endpoint_add(HcaRnic *rnic, HcaEndpoint *endpoint, size_t charge)
{
    HcaResult result = HCA_LIMIT_REACHED;

    if (g_hash_table_size(rnic->endpoints.objects) <
        HCA_MAX_LISTENERS + HCA_MAX_CONNECTIONS) {
        result = hca_function_charge(rnic->function, 0, charge);
    }
    if (result == HCA_OK) {
        endpoint->rnic = rnic;
        endpoint->charge = charge;
        endpoint->handle = hca_table_add(&rnic->endpoints, endpoint);
    }
    return result;
}

void hca_endpoint_notify(HcaEndpoint *endpoint)
{
    HcaFunction *function = endpoint->rnic->function;

    if (endpoint->handle) {
        function->ops->endpoint_changed(function, endpoint->handle);
    }
}

static void free_listener(HcaListener *listener)
{
    while (listener->opening.head) {
        hca_connection_discard(listener->opening.head->data);
    }
    while (listener->requests.head) {
        hca_connection_discard(listener->requests.head->data);
    }
    g_hash_table_remove(listener->endpoint.rnic->listeners, &listener->socket);
    g_free(listener);
}

void hca_endpoint_release(HcaEndpoint *endpoint)
{
    HcaConnection *connection = (HcaConnection *)endpoint;

    hca_table_remove(&endpoint->rnic->endpoints, endpoint->handle);
    hca_function_charge(endpoint->rnic->function, endpoint->charge, 0);
    endpoint->handle = 0;
    if (endpoint->listens) {
        free_listener((HcaListener *)endpoint);
    } else if (connection->state == HCA_CONN_CLOSED) {
        hca_connection_reap(connection);
    } else {
        hca_connection_discard(connection);
    }
}

HcaResult hca_listen(HcaRnic *rnic, const HcaListener *params, uint32_t *handle)
{
    HcaListener *listener;
    HcaResult result;

    if (!params->socket.port || !params->backlog ||
        params->backlog > HCA_MAX_BACKLOG) {
        return HCA_BAD_PARAMETER;
    }
    if (g_hash_table_contains(rnic->listeners, &params->socket)) {
        return HCA_BUSY;
    }
    if (g_hash_table_size(rnic->listeners) >= HCA_MAX_LISTENERS) {
        return HCA_LIMIT_REACHED;
    }
    listener = g_memdup2(params, sizeof(*params));
    listener->endpoint.listens = true;
    result = hca_endpoint_add(rnic, &listener->endpoint, sizeof(*listener));
    if (result != HCA_OK) {
        g_free(listener);
        return result;
    }
    g_hash_table_insert(rnic->listeners, &listener->socket, listener);
    *handle = listener->endpoint.handle;
    return HCA_OK;
}

HcaListener *hca_listener_find(HcaRnic *rnic, HcaSocket socket)
{
    HcaListener *listener = g_hash_table_lookup(rnic->listeners, &socket);

    if (!listener) {
        hca_socket_make_wildcard(&socket, hca_socket_is_ipv4(&socket));
        listener = g_hash_table_lookup(rnic->listeners, &socket);
    }
    if (!listener) {
        hca_socket_make_wildcard(&socket, false);
        listener = g_hash_table_lookup(rnic->listeners, &socket);
        return listener && listener->dual_stack ? listener : NULL;
    }
    return listener;
}

void hca_listener_announce(HcaConnection *connection)
{
    HcaListener *listener = connection->listener;

    g_queue_remove(&listener->opening, connection);
    g_queue_push_tail(&listener->requests, connection);
    if (!listener->announced) {
        listener->announced = true;
        hca_endpoint_notify(&listener->endpoint);
    }
}

void hca_connection_leave_listener(HcaConnection *connection)
{
    HcaListener *listener = connection->listener;

    if (listener && !g_queue_remove(&listener->requests, connection)) {
        g_queue_remove(&listener->opening, connection);
    }
    connection->listener = NULL;
}

HcaResult hca_listener_take(HcaListener *listener, HcaConnection **taken)
{
    HcaConnection *connection = g_queue_peek_head(&listener->requests);
    HcaResult result;

    *taken = connection;
    if (!connection) {
        listener->announced = false;
        return HCA_OK;
    }
    result = hca_endpoint_add(listener->endpoint.rnic, &connection->endpoint,
                              HCA_CONNECTION_CHARGE);
    if (result == HCA_OK) {
        hca_connection_leave_listener(connection);
    }
    return result;
}
