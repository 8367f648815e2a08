/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One thread's queues, and their connections to its twin at the other end. */
#ifndef CHECKER_ENDPOINT_H
#define CHECKER_ENDPOINT_H

#include "arena.h"
#include "completions.h"
#include "plan.h"

typedef struct Link {
    struct ibv_qp *sender;
    struct ibv_qp *receiver; /* the same QP, except on XRC */
    struct ibv_ah *ah;
    struct rdma_cm_id *id; /* on iWARP */
    uint32_t peer_sender;
    uint32_t peer_receiver;
} Link;

/* What this end has received and found right. */
typedef struct Tally {
    uint64_t messages[OP_COUNT];
    uint64_t bytes;
} Tally;

typedef struct Endpoint {
    const Options *options;
    const Adapter *adapter;
    int channel;
    unsigned id; /* twice the thread's number, plus 1 at the connecting end */

    Completions completions;
    Arena arena;
    struct ibv_xrcd *xrcd;
    struct ibv_srq *srqs[XRC_SRQS];
    Link links[MAX_LINKS];
    struct ibv_mw *windows[2][MAX_MESSAGES]; /* by type, made on first use */
    unsigned max_segments;
    uint32_t max_inline;

    Address peer;
    uint32_t peer_srqs[XRC_SRQS];
    enum ibv_mtu mtu;
    Tally tally;
} Endpoint;

/* Takes the first four fields as given. */
void endpoint_connect(Endpoint *endpoint);
void endpoint_close(Endpoint *endpoint);

/* The address to which the peer sends on a link. */
Address endpoint_address(const Endpoint *endpoint, unsigned link);

#endif
