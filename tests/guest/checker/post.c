/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "post.h"

#include "../common/util.h"
#include "arena.h"

/* Returns whether the request goes on with a scatter list. */
static bool begin_request(struct ibv_qp_ex *qp, struct ibv_send_wr *wr)
{
    uint32_t rkey = wr->wr.rdma.rkey;
    uint64_t address = wr->wr.rdma.remote_addr;

    switch (wr->opcode) {
    case IBV_WR_SEND:
        ibv_wr_send(qp);
        return true;
    case IBV_WR_SEND_WITH_IMM:
        ibv_wr_send_imm(qp, wr->imm_data);
        return true;
    case IBV_WR_SEND_WITH_INV:
        ibv_wr_send_inv(qp, wr->invalidate_rkey);
        return true;
    case IBV_WR_RDMA_WRITE:
        ibv_wr_rdma_write(qp, rkey, address);
        return true;
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        ibv_wr_rdma_write_imm(qp, rkey, address, wr->imm_data);
        return true;
    case IBV_WR_RDMA_READ:
        ibv_wr_rdma_read(qp, rkey, address);
        return true;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, address,
                              wr->wr.atomic.compare_add, wr->wr.atomic.swap);
        return true;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, address,
                                wr->wr.atomic.compare_add);
        return true;
    case IBV_WR_ATOMIC_WRITE:
        ibv_wr_atomic_write(qp, wr->wr.atomic.rkey, address,
                            &wr->wr.atomic.swap);
        return false;
    case IBV_WR_FLUSH:
        ibv_wr_flush(qp, rkey, address, wr->sg_list->length, IBV_FLUSH_GLOBAL,
                     IBV_FLUSH_RANGE);
        return false;
    case IBV_WR_BIND_MW:
        ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey,
                       &wr->bind_mw.bind_info);
        return false;
    case IBV_WR_LOCAL_INV:
        ibv_wr_local_inv(qp, wr->invalidate_rkey);
        return false;
    default:
        fail("no ibv_wr_* call for opcode %d", wr->opcode);
    }
}

static void set_data(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
    const struct ibv_sge *sges = wr->sg_list;
    struct ibv_data_buf pieces[MAX_SEGMENTS];

    if (!(wr->send_flags & IBV_SEND_INLINE)) {
        if (wr->num_sge == 1) {
            ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length);
        } else {
            ibv_wr_set_sge_list(qp, wr->num_sge, sges);
        }
        return;
    }
    for (int i = 0; i < wr->num_sge; i++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs carry it so */
        pieces[i].addr = (void *)(uintptr_t)sges[i].addr;
        pieces[i].length = sges[i].length;
    }
    if (wr->num_sge == 1) {
        ibv_wr_set_inline_data(qp, pieces->addr, pieces->length);
    } else {
        ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
    }
}

static void post_by_calls(struct ibv_qp_ex *qp, struct ibv_send_wr *list)
{
    ibv_wr_start(qp);
    for (struct ibv_send_wr *wr = list; wr; wr = wr->next) {
        bool has_data;

        qp->wr_id = wr->wr_id;
        qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
        has_data = begin_request(qp, wr);
        if (qp->qp_base.qp_type == IBV_QPT_UD) {
            ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
                               wr->wr.ud.remote_qkey);
        } else if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND) {
            ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
        }
        if (has_data) {
            set_data(qp, wr);
        }
    }
    MUST(ibv_wr_complete(qp));
}

void post_requests(const Options *options, struct ibv_qp *qp,
                   struct ibv_send_wr *list)
{
    struct ibv_send_wr *refused;

    if (options->wr_interface) {
        post_by_calls(NEED(ibv_qp_to_qp_ex(qp)), list);
    } else {
        MUST(ibv_post_send(qp, list, &refused));
    }
}
