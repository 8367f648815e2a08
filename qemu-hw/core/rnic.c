/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a function's endpoints, and carries their segments in frames. */
#include "core/rnic.h"

#include "base/bytes.h"
#include "core/absence.h"
#include "core/connection.h"
#include "core/ethernet.h"
#include "core/scheduler.h"
#include "wire/offload.h"

#define FEATURE(name) (1ULL << HCA_FEATURE_##name)

uint64_t hca_rnic_features(uint64_t features)
{
    return FEATURE(IWARP) |
           (features &
            (FEATURE(SRQ) | FEATURE(SRQ_RESIZE) | FEATURE(FAST_REGISTRATION) |
             FEATURE(WINDOWS) | FEATURE(REREGISTRATION) |
             FEATURE(DEVICE_MEMORY) | FEATURE(CQ_RESIZE) |
             FEATURE(CQ_MODERATION) | FEATURE(TIMESTAMPS) | FEATURE(CHECKSUM) |
             FEATURE(LSO) | FEATURE(COUNTERS) | FEATURE(RSS) | FEATURE(VLAN)));
}

static guint hash_socket(const void *key)
{
    const HcaSocket *socket = key;
    const uint8_t *address = socket->address.raw;

    return hca_hash(hca_hash(hca_get64(address), hca_get64(address + 8)),
                    socket->port);
}

static gboolean same_socket(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(HcaSocket)) == 0;
}

static guint hash_flow(const void *key)
{
    const HcaFlowKey *flow = key;

    return hca_hash((uint64_t)hash_socket(&flow->local) << 32 |
                        hash_socket(&flow->remote),
                    flow->vlan);
}

static gboolean same_flow(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(HcaFlowKey)) == 0;
}

static HcaFlowKey key_of(unsigned port, const HcaRoute *route)
{
    return (HcaFlowKey){ route->local, route->remote,
                         hca_ethernet_vlan(&route->ethernet), (uint16_t)port };
}

static HcaConnection *of_tcp(HcaTcp *tcp)
{
    return HCA_CONTAINER(tcp, HcaConnection, tcp);
}

static HcaVport *vport_of(const HcaConnection *connection)
{
    return &connection->endpoint.rnic->function
                ->vports[connection->key.port - 1];
}

static bool transmit(HcaTcp *tcp, const uint8_t *segment, uint32_t length)
{
    HcaConnection *connection = of_tcp(tcp);
    const HcaEthernet *ethernet = &connection->route.ethernet;
    HcaVport *vport = vport_of(connection);
    HcaAdapter *adapter = vport->function->adapter;
    bool to_self = hca_macs_equal(&ethernet->source, &ethernet->destination);
    uint8_t frame[HCA_MAX_FRAME];
    HcaEgress *full;

    length = hca_segment_wrap(&connection->route, segment, length, frame);
    full =
        hca_ethernet_send(vport, frame, length, to_self ? HCA_SEND_TO_SELF : 0);
    /* Without a QP to wake, TCP's timer tries again. */
    if (full && connection->qp) {
        hca_qp_wait_for(connection->qp, full);
    }
    /* A slice ends by flushing the links. */
    if (!adapter->slice_due) {
        adapter->machine->task_schedule(adapter->slice);
    }
    return !full;
}

static bool peer_is_paused(HcaTcp *tcp)
{
    const HcaConnection *connection = of_tcp(tcp);
    const HcaEthernet *ethernet = &connection->route.ethernet;
    HcaLink *link = vport_of(connection)->port->wire.link;

    return !hca_macs_equal(&ethernet->source, &ethernet->destination) &&
           (hca_link_peer_is_paused(link) ||
            hca_station_is_absent(link, &ethernet->destination));
}

static void expired(HcaTcp *tcp)
{
    hca_connection_advance(of_tcp(tcp));
    hca_connection_reap(of_tcp(tcp));
}

HcaRnic *hca_rnic_new(HcaFunction *function)
{
    static const HcaTcpOwner owner = { transmit, peer_is_paused, expired };
    HcaRnic *rnic = g_new(HcaRnic, 1);

    *rnic = (HcaRnic){
        .function = function,
        .pool = { &function->adapter->alarms, &owner, 0 },
        .listeners = g_hash_table_new(hash_socket, same_socket),
        .connections = g_hash_table_new(hash_flow, same_flow),
    };
    hca_table_init(&rnic->endpoints);
    return rnic;
}

static void discard(void *connection)
{
    hca_connection_abort(connection, HCA_ENDED_BY_OWNER);
    hca_connection_reap(connection);
}

void hca_rnic_clear(HcaRnic *rnic)
{
    g_list_free_full(g_hash_table_get_values(rnic->endpoints.objects),
                     (GDestroyNotify)hca_endpoint_release);
    g_list_free_full(g_hash_table_get_values(rnic->connections), discard);
}

void hca_rnic_free(HcaRnic *rnic)
{
    hca_rnic_clear(rnic);
    g_hash_table_destroy(rnic->connections);
    g_hash_table_destroy(rnic->listeners);
    hca_table_fini(&rnic->endpoints);
    g_free(rnic);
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
        discard(listener->opening.head->data);
    }
    while (listener->requests.head) {
        discard(listener->requests.head->data);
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
        discard(connection);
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

static HcaListener *find_listener(HcaRnic *rnic, HcaSocket socket)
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

bool hca_connection_exists(HcaRnic *rnic, unsigned port, const HcaRoute *route)
{
    HcaFlowKey key = key_of(port, route);

    return g_hash_table_contains(rnic->connections, &key);
}

HcaConnection *hca_connection_new(HcaRnic *rnic, unsigned port,
                                  const HcaRoute *route)
{
    HcaConnection *connection;
    const HcaVport *vport;

    if (g_hash_table_size(rnic->connections) >= HCA_MAX_CONNECTIONS) {
        return NULL;
    }
    connection = g_new(HcaConnection, 1);
    *connection = (HcaConnection){
        .endpoint.rnic = rnic,
        .key = key_of(port, route),
        .route = *route,
        .has_tcp = true,
        .termination = HCA_TERM_NONE,
        .alarm.ring = hca_connection_alarm,
    };
    vport = vport_of(connection);
    connection->route.ethernet.source = vport->ethernet.mac;
    hca_tcp_init(&connection->tcp, &rnic->pool,
                 (uint16_t)(vport->ethernet.mtu - hca_segment_overhead(route)),
                 hash_flow(&connection->key));
    g_hash_table_insert(rnic->connections, &connection->key, connection);
    hca_connection_wait(connection, HCA_CONNECTION_TIMEOUT);
    return connection;
}

void hca_connection_drop_tcp(HcaConnection *connection)
{
    if (connection->has_tcp) {
        connection->has_tcp = false;
        hca_tcp_fini(&connection->tcp);
        hca_alarm_fini(&connection->alarm);
        g_hash_table_remove(connection->endpoint.rnic->connections,
                            &connection->key);
    }
}

void hca_connection_reap(HcaConnection *connection)
{
    if (!connection->has_tcp && !connection->endpoint.handle) {
        g_free(connection->own);
        g_free(connection);
    }
}

/* NULL if there is no room. The peer will then send its SYN again. */
static HcaConnection *admit(HcaListener *listener, unsigned port,
                            const HcaRoute *route)
{
    HcaConnection *connection = NULL;

    if (listener->opening.length + listener->requests.length <
        listener->backlog) {
        connection = hca_connection_new(listener->endpoint.rnic, port, route);
    }
    if (connection) {
        connection->listener = listener;
        connection->route.traffic_class = listener->traffic_class;
        g_queue_push_tail(&listener->opening, connection);
        hca_tcp_await(&connection->tcp, route->local.port);
    }
    return connection;
}

/* The guest's stack would not answer a segment from its own address. */
static bool bounce(HcaRnic *rnic, const HcaFlowKey *key, bool opens)
{
    HcaFlowKey reverse = { key->remote, key->local, key->vlan, key->port };
    HcaConnection *sender = g_hash_table_lookup(rnic->connections, &reverse);

    if (sender) {
        hca_connection_abort(sender,
                             opens ? HCA_ENDED_BY_REFUSAL : HCA_ENDED_BY_RESET);
        hca_connection_reap(sender);
    }
    return sender;
}

bool hca_rnic_receive(HcaVport *vport, const uint8_t *frame, uint32_t length)
{
    HcaRnic *rnic = vport->function->rnic;
    unsigned port = vport->port->ib->number;
    HcaListener *listener = NULL;
    HcaConnection *connection;
    HcaSegment segment;
    const HcaRoute *back = &segment.way_back;
    HcaFlowKey key;

    if (!rnic || !hca_segment_parse(&segment, frame, length) ||
        !hca_macs_equal(&back->ethernet.source, &vport->ethernet.mac)) {
        return false;
    }
    key = key_of(port, back);
    connection = g_hash_table_lookup(rnic->connections, &key);
    if (!connection && segment.opens &&
        hca_mac_is_valid(&back->ethernet.destination)) {
        listener = find_listener(rnic, back->local);
    }
    if (!connection && !listener) {
        return hca_macs_equal(&back->ethernet.destination,
                              &vport->ethernet.mac) &&
               bounce(rnic, &key, segment.opens);
    }
    /* The guest's own stack counts a segment with a wrong checksum. */
    if (!hca_offload_checksums_ok(HCA_OVER_ETHERNET, frame, length)) {
        return false;
    }
    if (listener) {
        connection = admit(listener, port, back);
    }
    if (connection) {
        hca_tcp_input(&connection->tcp, segment.bytes, segment.length);
        hca_connection_advance(connection);
        hca_connection_reap(connection);
    }
    return true;
}
