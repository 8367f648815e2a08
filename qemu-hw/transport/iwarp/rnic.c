/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries the segments of a function's connections in frames. */
#include "transport/iwarp/rnic.h"

#include "base/bytes.h"
#include "port/eswitch.h"
#include "port/paused_peers.h"
#include "sched/scheduler.h"
#include "transport/iwarp/connection.h"
#include "wire/offload.h"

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

static guint hash_key(const void *key)
{
    const HcaConnectionKey *ends = key;

    return hca_hash((uint64_t)hash_socket(&ends->local) << 32 |
                        hash_socket(&ends->remote),
                    ends->vlan);
}

static gboolean same_key(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(HcaConnectionKey)) == 0;
}

static HcaConnectionKey key_of(unsigned port, const HcaRoute *route)
{
    return (HcaConnectionKey){ route->local, route->remote,
                               hca_ethernet_vlan(&route->ethernet),
                               (uint16_t)port };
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
    HcaScheduler *scheduler = vport->function->adapter->scheduler;
    bool to_self = hca_macs_equal(&ethernet->source, &ethernet->destination);
    uint8_t frame[HCA_MAX_FRAME];
    HcaEgress *full;

    length = hca_segment_wrap(&connection->route, segment, length, frame);
    full = hca_eswitch_send(vport, 0, frame, length, to_self);
    /* Without a QP to wake, TCP's timer tries again. */
    if (full && connection->qp) {
        hca_sched_wait_for(&connection->qp->sched, full);
    }
    /* A slice ends by flushing the links. */
    if (!scheduler->slice_due) {
        hca_scheduler_kick(scheduler);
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
            hca_mac_is_paused(link, &ethernet->destination));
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
        .pool = { &function->adapter->timers, &owner, 0 },
        .listeners = g_hash_table_new(hash_socket, same_socket),
        .connections = g_hash_table_new(hash_key, same_key),
    };
    hca_table_init(&rnic->endpoints);
    return rnic;
}

void hca_rnic_clear(HcaRnic *rnic)
{
    g_list_free_full(g_hash_table_get_values(rnic->endpoints.objects),
                     (GDestroyNotify)hca_endpoint_release);
    g_list_free_full(g_hash_table_get_values(rnic->connections),
                     hca_connection_discard);
}

void hca_rnic_free(HcaRnic *rnic)
{
    hca_rnic_clear(rnic);
    g_hash_table_destroy(rnic->connections);
    g_hash_table_destroy(rnic->listeners);
    hca_table_fini(&rnic->endpoints);
    g_free(rnic);
}

bool hca_connection_exists(HcaRnic *rnic, unsigned port, const HcaRoute *route)
{
    HcaConnectionKey key = key_of(port, route);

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
        .timer.expired = hca_connection_timer_expired,
    };
    vport = vport_of(connection);
    connection->route.ethernet.source = vport->ethernet.mac;
    hca_tcp_init(&connection->tcp, &rnic->pool,
                 (uint16_t)(vport->ethernet.mtu - hca_segment_overhead(route)),
                 hash_key(&connection->key));
    g_hash_table_insert(rnic->connections, &connection->key, connection);
    hca_connection_wait(connection, HCA_CONNECTION_TIMEOUT);
    return connection;
}

void hca_connection_drop_tcp(HcaConnection *connection)
{
    if (connection->has_tcp) {
        connection->has_tcp = false;
        hca_tcp_fini(&connection->tcp);
        hca_soft_timer_fini(&connection->timer);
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
static HcaConnection *accept_syn(HcaListener *listener, unsigned port,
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
static bool reset_local_sender(HcaRnic *rnic, const HcaConnectionKey *key,
                               bool opens)
{
    HcaConnectionKey reverse = { key->remote, key->local, key->vlan,
                                 key->port };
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
    unsigned port = vport->port->number;
    HcaListener *listener = NULL;
    HcaConnection *connection;
    HcaSegment segment;
    const HcaRoute *back = &segment.way_back;
    HcaConnectionKey key;

    if (!rnic || !hca_segment_parse(&segment, frame, length) ||
        !hca_macs_equal(&back->ethernet.source, &vport->ethernet.mac)) {
        return false;
    }
    key = key_of(port, back);
    connection = g_hash_table_lookup(rnic->connections, &key);
    if (!connection && segment.opens &&
        hca_mac_is_valid(&back->ethernet.destination)) {
        listener = hca_listener_find(rnic, back->local);
    }
    if (!connection && !listener) {
        return hca_macs_equal(&back->ethernet.destination,
                              &vport->ethernet.mac) &&
               reset_local_sender(rnic, &key, segment.opens);
    }
    /* The guest's own stack counts a segment with a wrong checksum. */
    if (!hca_offload_checksums_ok(HCA_OVER_ETHERNET, frame, length)) {
        return false;
    }
    if (listener) {
        connection = accept_syn(listener, port, back);
    }
    if (connection) {
        hca_tcp_input(&connection->tcp, segment.bytes, segment.length);
        hca_connection_advance(connection);
        hca_connection_reap(connection);
    }
    return true;
}
