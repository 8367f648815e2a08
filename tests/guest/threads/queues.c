/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QPs on the shared CQs, and those that come and go while others poll. */
#include <sys/mman.h>

#include "shared.h"

/* So many small requests in a row that a device may defer their doorbells. */
#define STREAM (QUEUE_DEPTH - 1)
#define SIGNAL_EVERY 8

struct ibv_qp *create_qp(const Shared *shared, struct ibv_srq *srq)
{
    struct ibv_qp_init_attr init = {
        .qp_type = IBV_QPT_RC,
        .send_cq = shared->send_cq,
        .recv_cq = shared->recv_cq,
        .srq = srq,
        .cap = { QUEUE_DEPTH, srq ? 0 : QUEUE_DEPTH, 1, srq ? 0 : 1 },
    };

    return NEED(ibv_create_qp(shared->adapter.pd, &init));
}

void connect_qp(const Shared *shared, struct ibv_qp *qp, struct ibv_qp *peer)
{
    const Adapter *adapter = &shared->adapter;
    struct ibv_ah_attr path = adapter_path(adapter, &adapter->address, false);

    qp_bring_up(qp, adapter_qp_attr(adapter, path, peer->qp_num), IBV_QPS_RTS);
}

static void stream(struct ibv_qp *qp, const struct ibv_mr *mr)
{
    struct ibv_sge sge = { (uintptr_t)mr->addr, sizeof(uint64_t), mr->lkey };
    struct ibv_send_wr *bad;
    struct ibv_send_wr wr = {
        .wr_id = PASSER_BY,
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_WRITE,
        .wr.rdma = { sge.addr + sge.length, mr->rkey },
    };

    for (unsigned i = 0; i < STREAM; i++) {
        wr.send_flags = i % SIGNAL_EVERY ? 0 : IBV_SEND_SIGNALED;
        MUST(ibv_post_send(qp, &wr, &bad));
    }
}

/* Its completions are dropped from among the others', whichever way it ends. */
static void pass_by(Shared *shared, const struct ibv_mr *mr, bool reset)
{
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET };
    struct ibv_qp *qp = create_qp(shared, NULL);

    connect_qp(shared, qp, qp);
    stream(qp, mr);
    if (reset) {
        MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
    }
    MUST(ibv_destroy_qp(qp));
}

unsigned churn(Shared *shared)
{
    struct ibv_mr *mr =
        NEED(ibv_reg_mr(shared->adapter.pd, map_pages(PAGE_BYTES, MAP_PRIVATE),
                        PAGE_BYTES, IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS));
    unsigned round = 0;

    do {
        pass_by(shared, mr, round % 3 == 0);
        MUST(ibv_resize_cq(round % 2 ? shared->send_cq : shared->recv_cq,
                           round % 4 < 2 ? 2 * CQ_DEPTH : CQ_DEPTH));
        round++;
    } while (!shared->done);
    return round;
}
