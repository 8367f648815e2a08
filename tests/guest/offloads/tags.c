/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages that the adapter matches with tagged buffers. */
#include <endian.h>
#include <infiniband/tm_types.h>
#include <string.h>

#include "link.h"

#define TAG 7

void tags_set_up(Link *link)
{
    struct ibv_srq_init_attr_ex init = {
        .attr = { .max_wr = 4 * BATCH, .max_sge = 1 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
        .srq_type = IBV_SRQT_TM,
        .pd = link->adapter.pd,
        .cq = ibv_cq_ex_to_cq(link->cq),
        .tm_cap = { .max_num_tags = 2 * BATCH, .max_ops = 2 * BATCH },
    };

    link->srq = NEED(ibv_create_srq_ex(link->adapter.context, &init));
}

static void add_buffers(const Link *link)
{
    struct ibv_sge buffer = link->to;
    struct ibv_ops_wr additions[BATCH], *refused;

    for (int i = 0; i < BATCH; i++) {
        additions[i] = (struct ibv_ops_wr){
            .next = i + 1 < BATCH ? &additions[i + 1] : NULL,
            .opcode = IBV_WR_TAG_ADD,
            .flags = i + 1 < BATCH ? 0 : IBV_OPS_SIGNALED,
            .tm.add = { 0, &buffer, 1, TAG, UINT64_MAX },
        };
    }
    MUST(ibv_post_srq_ops(link->srq, additions, &refused));
    link_await(link, 1);
}

/* Writes the header so far before the data, and returns what starts there. */
static struct ibv_sge with_header(const Link *link, enum ibv_tmh_op opcode,
                                  uint32_t distance, uint32_t length)
{
    struct ibv_tmh header = { .opcode = opcode, .tag = htobe64(TAG) };

    memcpy(link->source - distance, &header, sizeof(header));
    return (struct ibv_sge){ link->from.addr - distance, distance + length,
                             link->from.lkey };
}

/* Each message has a completion for its match, and one for its data. */
void tags_send_eager(const Link *link)
{
    add_buffers(link);
    link_post(
        link, IBV_WR_SEND,
        with_header(link, IBV_TMH_EAGER, sizeof(struct ibv_tmh), link->size));
    link_await(link, 2 * BATCH + 1);
}

/* The sender also receives an answer to each. */
void tags_send_rendezvous(const Link *link)
{
    struct ibv_rvh where = { htobe64(link->from.addr), htobe32(link->from.lkey),
                             htobe32(link->size) };

    memcpy(link->source - sizeof(where), &where, sizeof(where));
    add_buffers(link);
    link_post_receives(
        link->sender,
        (struct ibv_sge){ link->to.addr - HEADROOM, HEADROOM, link->to.lkey });
    link_post(link, IBV_WR_SEND, with_header(link, IBV_TMH_RNDV, HEADROOM, 0));
    link_await(link, 3 * BATCH + 1);
}
