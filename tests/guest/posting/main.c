/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-posting: whether a write is still under way when posting it returns. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "../common/adapter.h"
#include "../common/util.h"

#define LENGTH MIB

static Adapter adapter;
static struct ibv_cq *cq;

static struct ibv_qp *looped_qp(void)
{
    struct ibv_qp_init_attr init = {
        .qp_type = IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { 1, 1, 1, 1 },
        .sq_sig_all = 1,
    };
    struct ibv_qp *qp = NEED(ibv_create_qp(adapter.pd, &init));
    struct ibv_ah_attr path = adapter_path(&adapter, &adapter.address, false);

    qp_bring_up(qp, adapter_qp_attr(&adapter, path, qp->qp_num), IBV_QPS_RTS);
    return qp;
}

/* Copies the region's first half to its second. True if posting came first. */
static bool write_once(struct ibv_qp *qp, struct ibv_mr *mr, uint8_t mark)
{
    volatile uint8_t *bytes = mr->addr;
    struct ibv_sge sge = { (uintptr_t)bytes, LENGTH, mr->lkey };
    struct ibv_send_wr *bad, request = {
        .opcode = IBV_WR_RDMA_WRITE,
        .sg_list = &sge,
        .num_sge = 1,
        .wr.rdma = { (uintptr_t)bytes + LENGTH, mr->rkey },
    };
    struct ibv_wc wc;
    bool early;

    bytes[LENGTH - 1] = mark;
    MUST(ibv_post_send(qp, &request, &bad));
    early = bytes[2 * LENGTH - 1] != mark;
    while (!SYS(ibv_poll_cq(cq, 1, &wc))) {
    }
    if (wc.status != IBV_WC_SUCCESS || bytes[2 * LENGTH - 1] != mark) {
        fail("the write did not arrive: %s", ibv_wc_status_str(wc.status));
    }
    return early;
}

int main(int argc, char **argv)
{
    uint8_t *memory = map_pages(2 * LENGTH, MAP_PRIVATE);
    uint64_t writes, early = 0;
    struct ibv_qp *qp;
    struct ibv_mr *mr;

    if (argc != 2) {
        fail_usage("Usage: hca-posting WRITES\n"
                   "It posts writes of 1 MiB to itself, one at a time, and "
                   "prints how many had\nnot yet arrived when posting "
                   "returned.");
    }
    writes = parse_number("WRITES", argv[1], 1, UINT32_MAX);
    adapter_open(&adapter, &(PortChoice){ .port = 1, .gid_index = ANY_GID });
    cq = NEED(ibv_create_cq(adapter.context, 1, NULL, NULL, 0));
    mr = NEED(ibv_reg_mr(adapter.pd, memory, 2 * LENGTH,
                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE));
    qp = looped_qp();
    for (uint64_t i = 0; i < writes; i++) {
        early += write_once(qp, mr, 1 + i % UINT8_MAX);
    }
    printf("%llu\n", (unsigned long long)early);
    return 0;
}
