/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "iwarp.h"

#include <limits.h>
#include <unistd.h>

#include "../common/cm.h"
#include "../common/util.h"
#include "channel.h"

static bool listens(const Endpoint *endpoint)
{
    return endpoint->id % 2 == 0;
}

/* In loopback, both ends are at this host's name. */
static void find_listener(const Options *options, uint16_t port,
                          struct sockaddr_storage *address)
{
    const char *host = options->listen ? options->listen : options->connect;
    char own[HOST_NAME_MAX + 1];

    SYS(gethostname(own, sizeof(own)));
    cm_find_host(host ? host : own, port, address);
}

static void accept_peer(Endpoint *endpoint, Link *link,
                        struct rdma_event_channel *events,
                        struct rdma_conn_param *param)
{
    struct sockaddr_storage address;
    struct rdma_cm_event *request;
    struct rdma_cm_id *listener;
    uint64_t port;

    find_listener(endpoint->options, 0, &address);
    MUST(rdma_create_id(events, &listener, NULL, RDMA_PS_TCP));
    MUST(rdma_bind_addr(listener, (struct sockaddr *)&address));
    MUST(rdma_listen(listener, 1));
    port = ntohs(rdma_get_src_port(listener));
    channel_send(endpoint->channel, &port, 1);
    request = cm_await(events, RDMA_CM_EVENT_CONNECT_REQUEST);
    link->id = request->id;
    MUST(rdma_accept(link->id, param));
    MUST(rdma_ack_cm_event(request));
    MUST(rdma_destroy_id(listener));
}

void iwarp_connect(Endpoint *endpoint, Link *link)
{
    struct rdma_event_channel *events = NEED(rdma_create_event_channel());
    struct ibv_qp_attr attr =
        adapter_qp_attr(endpoint->adapter, (struct ibv_ah_attr){ 0 }, 0);
    struct rdma_conn_param param = {
        .qp_num = link->sender->qp_num,
        .initiator_depth = attr.max_rd_atomic,
        .responder_resources = attr.max_dest_rd_atomic,
    };

    attr.qp_access_flags = operations_remote_access(endpoint->options->ops);
    qp_bring_up(link->sender, attr, IBV_QPS_INIT);
    if (listens(endpoint)) {
        accept_peer(endpoint, link, events, &param);
    } else {
        struct sockaddr_storage address;
        uint64_t port;

        channel_receive(endpoint->channel, &port, 1);
        find_listener(endpoint->options, port, &address);
        link->id = cm_resolve(events, (struct sockaddr *)&address);
        MUST(rdma_connect(link->id, &param));
    }
    cm_expect(events, RDMA_CM_EVENT_ESTABLISHED);
}

void iwarp_disconnect(const Endpoint *endpoint, Link *link)
{
    struct rdma_event_channel *events = link->id->channel;

    if (!listens(endpoint)) {
        MUST(rdma_disconnect(link->id));
    }
    cm_expect(events, RDMA_CM_EVENT_DISCONNECTED);
    MUST(rdma_destroy_id(link->id));
    rdma_destroy_event_channel(events);
}
