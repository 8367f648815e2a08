/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cm.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "util.h"

struct rdma_cm_event *cm_await(struct rdma_event_channel *channel,
                               enum rdma_cm_event_type type)
{
    struct pollfd ready = { .fd = channel->fd, .events = POLLIN };
    struct rdma_cm_event *event;

    if (!SYS(poll(&ready, 1, CM_TIMEOUT_MS))) {
        fail("timed out before %s", rdma_event_str(type));
    }
    MUST(rdma_get_cm_event(channel, &event));
    if (event->event != type) {
        fail("%s with status %d, expected %s", rdma_event_str(event->event),
             event->status, rdma_event_str(type));
    }
    return event;
}

void cm_expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
    MUST(rdma_ack_cm_event(cm_await(channel, type)));
}

struct rdma_cm_id *cm_resolve(struct rdma_event_channel *channel,
                              struct sockaddr *address)
{
    struct rdma_cm_id *id;

    MUST(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
    MUST(rdma_resolve_addr(id, NULL, address, CM_TIMEOUT_MS));
    cm_expect(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
    MUST(rdma_resolve_route(id, CM_TIMEOUT_MS));
    cm_expect(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
    return id;
}

void cm_find_host(const char *host, uint16_t port,
                  struct sockaddr_storage *address)
{
    struct addrinfo *found;
    int error = getaddrinfo(host, NULL, NULL, &found);

    if (error) {
        fail("cannot resolve %s: %s", host, gai_strerror(error));
    }
    memcpy(address, found->ai_addr, found->ai_addrlen);
    ((struct sockaddr_in *)address)->sin_port = htons(port);
    freeaddrinfo(found);
}
