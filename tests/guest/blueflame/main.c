/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * hca-blueflame: posts writes to an mlx5 card by hand, and copies each to the
 * BlueFlame register with vector stores, as UCX does.
 */
#include <infiniband/mlx5dv.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "../common/adapter.h"
#include "../common/pattern.h"
#include "../common/util.h"

#define DEPTH 16

typedef struct Request {
    struct mlx5_wqe_ctrl_seg control;
    struct mlx5_wqe_raddr_seg remote;
    struct mlx5_wqe_inl_data_seg header;
    uint8_t data[28];
} Request;

_Static_assert(sizeof(Request) == MLX5_SEND_WQE_BB, "one block");

/* Each part is loaded from %1 and stored to %0. */
#define COPY(name, text)                                     \
    static void name(void *to, const Request *from)          \
    {                                                        \
        __asm__ volatile(text "; sfence"                     \
                         :                                   \
                         : "r"(to), "r"(from)                \
                         : "memory", "r13", "xmm0", "xmm9"); \
    }

COPY(by_sse, ".irp at,0,16,32,48; movups \\at(%1), %%xmm0;"
             "movups %%xmm0, \\at(%0); .endr")
COPY(by_avx128, ".irp at,0,16,32,48; vmovdqu \\at(%1), %%xmm9;"
                "vmovdqu %%xmm9, \\at(%0); .endr")
COPY(by_avx256, ".irp at,0,32; mov $\\at/8, %%r13; vmovdqu \\at(%1), %%ymm9;"
                "vmovntdq %%ymm9, (%0,%%r13,8); .endr")
COPY(by_lanes, ".irp at,0,32; vmovups \\at(%1), %%ymm0;"
               "vmovups %%xmm0, \\at(%0);"
               "vextractf128 $1, %%ymm0, \\at+16(%0); .endr")
COPY(by_avx512, "vmovdqu64 (%1), %%zmm17; vmovdqu64 %%zmm17, (%0)")
/* No driver would do this, and no KVM can emulate it. */
COPY(by_mask, "vpcmpeqd %%ymm9, %%ymm9, %%ymm9; .irp at,0,32;"
              "vmovdqu \\at(%1), %%ymm0;"
              "vmaskmovps %%ymm0, %%ymm9, \\at(%0); .endr")

static const struct Way {
    const char *name;
    void (*copy)(void *to, const Request *from);
} ways[] = {
    { "sse", by_sse },     { "avx128", by_avx128 }, { "avx256", by_avx256 },
    { "lanes", by_lanes }, { "avx512", by_avx512 }, { "masked", by_mask },
};

static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *target;
static struct mlx5dv_qp direct;

static void set_up(void)
{
    struct ibv_qp_init_attr init = {
        .qp_type = IBV_QPT_RC,
        .cap = { .max_send_wr = DEPTH, .max_send_sge = 1 },
    };
    struct mlx5dv_obj object = { .qp.out = &direct };
    struct ibv_ah_attr path;
    Adapter adapter;

    adapter_open(&adapter, &(PortChoice){ .port = 1, .gid_index = ANY_GID });
    cq = NEED(ibv_create_cq(adapter.context, DEPTH, NULL, NULL, 0));
    init.send_cq = init.recv_cq = cq;
    qp = object.qp.in = NEED(ibv_create_qp(adapter.pd, &init));
    path = adapter_path(&adapter, &adapter.address, false);
    qp_bring_up(qp, adapter_qp_attr(&adapter, path, qp->qp_num), IBV_QPS_RTS);
    MUST(mlx5dv_init_obj(&object, MLX5DV_OBJ_QP));
    target = NEED(ibv_reg_mr(adapter.pd, map_pages(PAGE_BYTES, MAP_PRIVATE),
                             PAGE_BYTES,
                             IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
}

static void write_by(const struct Way *way, unsigned index)
{
    Request *request = (Request *)direct.sq.buf + index;
    const uint64_t *words = (const uint64_t *)request;
    struct ibv_wc wc;

    *request = (Request){
        .remote = { htobe64((uintptr_t)target->addr), htobe32(target->rkey) },
        .header = { htobe32(MLX5_INLINE_SEG | sizeof(request->data)) },
    };
    mlx5dv_set_ctrl_seg(&request->control, index, MLX5_OPCODE_RDMA_WRITE, 0,
                        qp->qp_num, MLX5_WQE_CTRL_CQ_UPDATE,
                        sizeof(*request) / sizeof(request->control), 0, 0);
    pattern_fill(request->data, sizeof(request->data), index, 0);
    __atomic_store_n(&direct.dbrec[MLX5_SND_DBR], htobe32(index + 1),
                     __ATOMIC_SEQ_CST);
    way->copy(direct.bf.reg, request);

    while (!SYS(ibv_poll_cq(cq, 1, &wc))) {
    }
    if (wc.status != IBV_WC_SUCCESS ||
        memcmp(target->addr, request->data, sizeof(request->data)) != 0) {
        fail("%s: wrong data, and %s", way->name, ibv_wc_status_str(wc.status));
    }
    printf("ok %s:", way->name);
    for (size_t i = 0; i < sizeof(*request) / sizeof(*words); i++) {
        printf(" %lu", words[i]);
    }
    printf("\n");
}

static const struct Way *find_way(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        if (strcmp(ways[i].name, name) == 0) {
            return &ways[i];
        }
    }
    return NULL;
}

int main(int argc, char **argv)
{
    for (int i = argc > 1; i < argc; i++) {
        if (argc > DEPTH || !find_way(argv[i]) || !i) {
            fail_usage("Usage: hca-blueflame "
                       "sse|avx128|avx256|lanes|avx512|masked...\n"
                       "It prints the words that it has copied in each way.");
        }
    }
    set_up();
    for (int i = 1; i < argc; i++) {
        write_by(find_way(argv[i]), i - 1);
    }
    return 0;
}
