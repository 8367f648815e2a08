/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Two connected QPs of one mlx5 adapter, and the memory at their ends. */
#ifndef OFFLOADS_LINK_H
#define OFFLOADS_LINK_H

#include "../common/adapter.h"
#include "../common/util.h"

#define BATCH 16
/* Before the source lie so many bytes for a message's headers. */
#define HEADROOM 32
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS)

typedef struct Link {
    Adapter adapter;
    struct ibv_cq_ex *cq; /* of everything */
    struct ibv_srq *srq;
    struct ibv_qp *sender;
    struct ibv_qp *receiver;
    uint32_t size; /* of each message's data */
    uint8_t *source;
    uint8_t *target;
    /* How requests name those two */
    struct ibv_sge from;
    struct ibv_sge to;
    struct ibv_dm *dm; /* if set, it takes the target's place */
} Link;

/* Without its QPs. */
Link link_open(uint32_t size);
/* With an SRQ, the receiver leaves its send queue to the adapter. */
void link_connect(Link *link);
/* Of an mlx5 region, the local key is also the remote one. */
struct ibv_sge link_register(const Link *link, uint8_t *data, unsigned access);
/* Posts a batch. A read brings `from` to `to`, as a write does. */
void link_post(const Link *link, enum ibv_wr_opcode opcode,
               struct ibv_sge from);
void link_post_receives(struct ibv_qp *qp, struct ibv_sge into);
/* Takes so many completions, which must be successful. */
void link_await(const Link *link, unsigned count);

/* signature.c: both ends get keys that protect the blocks on the wire. */
void signature_set_up(Link *link);
void signature_check(void);

/* tags.c */
void tags_set_up(Link *link);
void tags_send_eager(const Link *link);
void tags_send_rendezvous(const Link *link);

#endif
