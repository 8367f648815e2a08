/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sender inserts T10-DIF tuples, and the receiver checks and strips them.
 */
#include <infiniband/mlx5dv.h>

#include "link.h"

#define BLOCK 4096
#define TUPLE 8

static struct mlx5dv_mkey *checking_key;

/* Afterwards, `memory` names its bytes as they are on the wire. */
static struct mlx5dv_mkey *protect(const Link *link, struct ibv_sge *memory)
{
    struct mlx5dv_mkey_init_attr init = {
        link->adapter.pd,
        MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT |
            MLX5DV_MKEY_INIT_ATTR_FLAGS_BLOCK_SIGNATURE,
        1,
    };
    struct mlx5dv_sig_t10dif tuples = {
        .bg_type = MLX5DV_SIG_T10DIF_CRC,
        .flags = MLX5DV_SIG_T10DIF_FLAG_REF_REMAP,
    };
    struct mlx5dv_sig_block_domain wire = {
        .sig_type = MLX5DV_SIG_TYPE_T10DIF,
        .sig.dif = &tuples,
        .block_size = MLX5DV_BLOCK_SIZE_4096,
    };
    struct mlx5dv_mkey *key = NEED(mlx5dv_create_mkey(&init));
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(link->sender);
    struct mlx5dv_qp_ex *direct = mlx5dv_qp_ex_from_ibv_qp_ex(qp);

    ibv_wr_start(qp);
    qp->wr_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
    mlx5dv_wr_mkey_configure(direct, key, 3,
                             &(struct mlx5dv_mkey_conf_attr){ 0 });
    mlx5dv_wr_set_mkey_access_flags(direct, IBV_ACCESS_LOCAL_WRITE |
                                                IBV_ACCESS_REMOTE_WRITE);
    mlx5dv_wr_set_mkey_layout_list(direct, 1, memory);
    mlx5dv_wr_set_mkey_sig_block(
        direct, &(struct mlx5dv_sig_block_attr){ .wire = &wire,
                                                 .check_mask = UINT8_MAX });
    MUST(ibv_wr_complete(qp));
    link_await(link, 1);
    *memory =
        (struct ibv_sge){ 0, link->size / BLOCK * (BLOCK + TUPLE), key->lkey };
    return key;
}

void signature_set_up(Link *link)
{
    protect(link, &link->from);
    checking_key = protect(link, &link->to);
}

void signature_check(void)
{
    struct mlx5dv_mkey_err error;

    if (checking_key) {
        MUST(mlx5dv_mkey_check(checking_key, &error));
        if (error.err_type != MLX5DV_MKEY_NO_ERR) {
            fail("a block failed its check");
        }
    }
}
