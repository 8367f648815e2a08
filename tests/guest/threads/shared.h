/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the threads of hca-threads have in common. */
#ifndef THREADS_SHARED_H
#define THREADS_SHARED_H

#include <stdatomic.h>

#include "../common/adapter.h"
#include "../common/util.h"

/* Messages in flight. Any QP or CQ can hold them all, twice. */
#define SLOTS 64
#define QUEUE_DEPTH (2 * SLOTS)
#define CQ_DEPTH (4 * QUEUE_DEPTH)
/* The id of the requests of QPs that come and go. */
#define PASSER_BY UINT64_MAX

typedef struct Shared {
    Adapter adapter;
    struct ibv_comp_channel *channel; /* NULL while threads poll */
    struct ibv_cq *send_cq;
    struct ibv_cq *recv_cq;
    struct ibv_srq *srq;
    atomic_bool done;
} Shared;

/* On the shared CQs. Without an SRQ, it has a receive queue of its own. */
struct ibv_qp *create_qp(const Shared *shared, struct ibv_srq *srq);
void connect_qp(const Shared *shared, struct ibv_qp *qp, struct ibv_qp *peer);

/* Disturbs the CQs until all is done. Returns how many rounds that took. */
unsigned churn(Shared *shared);

/* Puts a message into each slot. `count` of them will be sent in all. */
void messages_start(Shared *common, unsigned count);
/* Checks a completion, and goes on with the next message if one has ended. */
void messages_complete(const struct ibv_wc *wc, bool received);
/* Checks that each has arrived once, and prints their numbers. */
void messages_finish(void);

#endif
