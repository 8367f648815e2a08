/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Waiting for the RDMA connection manager. */
#ifndef GUEST_CM_H
#define GUEST_CM_H

#include <rdma/rdma_cma.h>

#define CM_TIMEOUT_MS 120000

/* The next event must be of this type. The caller acknowledges it. */
struct rdma_cm_event *cm_await(struct rdma_event_channel *channel,
                               enum rdma_cm_event_type type);
/* The same, for an event whose contents do not matter. */
void cm_expect(struct rdma_event_channel *channel,
               enum rdma_cm_event_type type);
/* A new ID, ready to connect there. */
struct rdma_cm_id *cm_resolve(struct rdma_event_channel *channel,
                              struct sockaddr *address);
void cm_find_host(const char *host, uint16_t port,
                  struct sockaddr_storage *address);

#endif
