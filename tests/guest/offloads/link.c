/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Connects the two QPs, and moves batches of messages between them. */
#include "link.h"

#include <infiniband/mlx5dv.h>
#include <sys/mman.h>

struct ibv_sge link_register(const Link *link, uint8_t *data, unsigned access)
{
    struct ibv_mr *mr =
        NEED(ibv_reg_mr(link->adapter.pd, data - HEADROOM,
                        HEADROOM + link->size, ALL_ACCESS | access));

    return (struct ibv_sge){ (uintptr_t)data, link->size, mr->lkey };
}

Link link_open(uint32_t size)
{
    Link link = {
        .size = size,
        .source = map_pages(PAGE_BYTES + size, MAP_PRIVATE) + PAGE_BYTES,
        .target = map_pages(PAGE_BYTES + size, MAP_PRIVATE) + PAGE_BYTES,
    };

    adapter_open(&link.adapter,
                 &(PortChoice){ .port = 1, .gid_index = ANY_GID });
    /* libmlx5 matches tags only with an extended CQ. */
    link.cq = NEED(
        ibv_create_cq_ex(link.adapter.context,
                         &(struct ibv_cq_init_attr_ex){ .cqe = 8 * BATCH }));
    return link;
}

static void aim(const Link *link, struct ibv_qp *qp, const struct ibv_qp *peer)
{
    const Adapter *adapter = &link->adapter;
    struct ibv_ah_attr path = adapter_path(adapter, &adapter->address, false);

    qp_bring_up(qp, adapter_qp_attr(adapter, path, peer->qp_num), IBV_QPS_RTS);
}

void link_connect(Link *link)
{
    struct ibv_qp_init_attr_ex init = {
        .qp_type = IBV_QPT_RC,
        .send_cq = ibv_cq_ex_to_cq(link->cq),
        .recv_cq = ibv_cq_ex_to_cq(link->cq),
        .cap = { BATCH, BATCH, 1, 1, 256 },
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = link->adapter.pd,
    };
    struct mlx5dv_qp_init_attr direct = {
        .comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
        .send_ops_flags = MLX5DV_QP_EX_WITH_MKEY_CONFIGURE,
    };
    struct ibv_qp_init_attr plain = {
        .qp_type = IBV_QPT_RC,
        .send_cq = ibv_cq_ex_to_cq(link->cq),
        .recv_cq = ibv_cq_ex_to_cq(link->cq),
        .srq = link->srq,
        .cap = { .max_recv_wr = link->srq ? 0 : BATCH, .max_recv_sge = 1 },
    };

    link->sender =
        NEED(mlx5dv_create_qp(link->adapter.context, &init, &direct));
    link->receiver = NEED(ibv_create_qp(link->adapter.pd, &plain));
    aim(link, link->sender, link->receiver);
    aim(link, link->receiver, link->sender);
}

void link_post(const Link *link, enum ibv_wr_opcode opcode, struct ibv_sge from)
{
    bool reads = opcode == IBV_WR_RDMA_READ;
    struct ibv_sge local = reads ? link->to : from;
    struct ibv_sge remote = reads ? from : link->to;
    struct ibv_send_wr requests[BATCH], *refused;

    for (int i = 0; i < BATCH; i++) {
        requests[i] = (struct ibv_send_wr){
            .next = i + 1 < BATCH ? &requests[i + 1] : NULL,
            .sg_list = &local,
            .num_sge = 1,
            .opcode = opcode,
            .send_flags = i + 1 < BATCH ? 0 : IBV_SEND_SIGNALED,
            .wr.rdma = { remote.addr, remote.lkey },
        };
    }
    MUST(ibv_post_send(link->sender, requests, &refused));
}

void link_post_receives(struct ibv_qp *qp, struct ibv_sge into)
{
    struct ibv_recv_wr request = { .sg_list = &into, .num_sge = 1 }, *refused;

    for (int i = 0; i < BATCH; i++) {
        MUST(ibv_post_recv(qp, &request, &refused));
    }
}

void link_await(const Link *link, unsigned count)
{
    while (count) {
        int error = ibv_start_poll(link->cq, &(struct ibv_poll_cq_attr){ 0 });

        if (error == ENOENT) {
            continue;
        }
        MUST(error);
        if (link->cq->status != IBV_WC_SUCCESS) {
            fail("a request ended with: %s",
                 ibv_wc_status_str(link->cq->status));
        }
        ibv_end_poll(link->cq);
        count--;
    }
}
