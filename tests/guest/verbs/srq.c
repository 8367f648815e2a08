/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues, and XRC. */
#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fixture.h"

#define SRQ_DEPTH 16

static const struct ibv_srq_attr srq_size = { .max_wr = SRQ_DEPTH,
                                              .max_sge = 1 };

static struct ibv_srq *srq_create(void)
{
    struct ibv_srq_init_attr init = { .attr = srq_size };

    return NEED(ibv_create_srq(adapter.pd, &init));
}

static Pair pair_on(struct ibv_srq *srq)
{
    Pair pair = pair_create((Setup){ 0 }, (Setup){ .srq = srq });

    pair_connect(&pair);
    return pair;
}

static struct ibv_srq_attr srq_query(struct ibv_srq *srq)
{
    struct ibv_srq_attr attr;

    MUST(ibv_query_srq(srq, &attr));
    return attr;
}

static void limit(void)
{
    struct ibv_srq *srq = srq_create();
    struct ibv_srq_attr attr = { .srq_limit = srq_query(srq).max_wr + 1 };
    Pair pair = pair_on(srq);

    EXPECT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT), EINVAL);
    for (int i = 0; i < 6; i++) {
        post_receive(&pair.b, i);
    }
    attr.srq_limit = 4;
    MUST(ibv_modify_srq(srq, &attr, IBV_SRQ_LIMIT));
    deliver(&pair.a, &pair.b, SHORT);
    deliver(&pair.a, &pair.b, SHORT);
    expect_no_event();
    EXPECT_EQ(srq_query(srq).srq_limit, 4);

    deliver(&pair.a, &pair.b, SHORT);
    expect_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq);
    EXPECT_EQ(srq_query(srq).srq_limit, 0);
    deliver(&pair.a, &pair.b, SHORT);
    expect_no_event();
}

static void resize(void)
{
    struct ibv_srq *srq = srq_create();
    uint32_t old_size = srq_query(srq).max_wr;
    struct ibv_srq_attr attr = { .max_wr = 1 };
    Pair pair = pair_on(srq);
    uint64_t posted = 0;

    /* The waiting entries wrap around the end of the old ring. */
    for (int i = 0; i < 5; i++) {
        exchange(&pair.a, &pair.b);
    }
    while (posted < old_size) {
        post_receive(&pair.b, posted++);
    }
    EXPECT_EQ(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR), EINVAL);
    attr.max_wr = 4 * old_size;
    MUST(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
    EXPECT(srq_query(srq).max_wr >= 4 * old_size);
    while (posted < (uint64_t)4 * old_size) {
        post_receive(&pair.b, posted++);
    }
    for (uint64_t i = 0; i < posted; i++) {
        EXPECT_EQ(deliver(&pair.a, &pair.b, SHORT).wr_id, i);
    }
}

static void last_wqe(void)
{
    struct ibv_srq *srq = srq_create();
    Pair failing = pair_on(srq);
    Pair healthy = pair_on(srq);

    post_receive(&healthy.b, 1);
    set_state(&failing.b, IBV_QPS_ERR);
    expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, failing.b.qp);
    expect_no_completion(failing.b.cq);
    expect_no_event();
    EXPECT_EQ(ibv_destroy_srq(srq), EBUSY);
    EXPECT_EQ(deliver(&healthy.a, &healthy.b, LONG).wr_id, 1);
}

/* An XRC SRQ with one receive posted. */
typedef struct Inbox {
    End end;
    uint32_t number;
} Inbox;

static Inbox inbox_create(struct ibv_xrcd *xrcd)
{
    Inbox inbox = { .end = end_without_qp((Setup){ 0 }) };
    struct ibv_srq *srq =
        adapter_create_xrc_srq(&adapter, xrcd, inbox.end.cq, srq_size);
    struct ibv_sge sge = sge_of(&inbox.end, DATA_BYTES);
    struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
    struct ibv_recv_wr *refused;

    MUST(ibv_post_srq_recv(srq, &wr, &refused));
    MUST(ibv_get_srq_num(srq, &inbox.number));
    return inbox;
}

static struct ibv_qp *connect_target(const End *initiator,
                                     struct ibv_xrcd *xrcd)
{
    struct ibv_qp_init_attr_ex init = {
        .qp_type = IBV_QPT_XRC_RECV,
        .comp_mask = IBV_QP_INIT_ATTR_XRCD,
        .xrcd = xrcd,
    };
    struct ibv_qp *target = NEED(ibv_create_qp_ex(adapter.context, &init));

    qp_bring_up(target, attr_towards(initiator->qp->qp_num), IBV_QPS_RTS);
    qp_bring_up(initiator->qp, attr_towards(target->qp_num), IBV_QPS_RTS);
    return target;
}

static void send_to_srq(const End *initiator, uint32_t number,
                        enum ibv_wc_status status)
{
    Request send = request(initiator, initiator, IBV_WR_SEND, LONG);

    send.srq = number;
    post(send);
    expect_completion(initiator->cq, status);
}

/* What the two processes of xrc_shared() have in common. */
static struct {
    int domain_file;
    int sockets[2];
    uint32_t target;
    End initiator;
} shared;

static void xrc_second_process(void)
{
    struct ibv_qp_open_attr open = {
        .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
                     IBV_QP_OPEN_ATTR_TYPE,
        .qp_num = shared.target,
        .xrcd = adapter_open_xrcd(&adapter, shared.domain_file),
        .qp_type = IBV_QPT_XRC_RECV,
    };
    Inbox inbox = inbox_create(open.xrcd);

    NEED(ibv_open_qp(adapter.context, &open));
    SYS(write(shared.sockets[1], &inbox.number, sizeof(inbox.number)));
    EXPECT_EQ(expect_completion(inbox.end.cq, IBV_WC_SUCCESS).qp_num,
              shared.target);
    expect_copied(&inbox.end, 0, &shared.initiator, LONG);
}

static void xrc_shared(void)
{
    struct ibv_xrcd *xrcd;
    struct ibv_qp *target;
    Inbox inbox;
    uint32_t theirs = 0;
    pid_t child;

    shared.domain_file = fileno(NEED(tmpfile()));
    SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, shared.sockets));
    shared.initiator = end_create((Setup){ .type = IBV_QPT_XRC_SEND });
    xrcd = adapter_open_xrcd(&adapter, shared.domain_file);
    inbox = inbox_create(xrcd);
    target = connect_target(&shared.initiator, xrcd);
    shared.target = target->qp_num;
    child = spawn(xrc_second_process);
    close(shared.sockets[1]);
    EXPECT_EQ(read(shared.sockets[0], &theirs, sizeof(theirs)), sizeof(theirs));

    /* The target lives on for as long as any process has it open. */
    MUST(ibv_destroy_qp(target));
    send_to_srq(&shared.initiator, inbox.number, IBV_WC_SUCCESS);
    expect_completion(inbox.end.cq, IBV_WC_SUCCESS);
    expect_copied(&inbox.end, 0, &shared.initiator, LONG);
    send_to_srq(&shared.initiator, theirs, IBV_WC_SUCCESS);
    EXPECT_EQ(reap(child), 0);
}

static void xrc_other_domain(void)
{
    End initiator = end_create((Setup){ .type = IBV_QPT_XRC_SEND });
    Inbox foreign = inbox_create(adapter_open_xrcd(&adapter, -1));
    struct ibv_qp *target =
        connect_target(&initiator, adapter_open_xrcd(&adapter, -1));

    send_to_srq(&initiator, foreign.number, IBV_WC_REM_INV_REQ_ERR);
    expect_event(IBV_EVENT_QP_REQ_ERR, target);
    expect_no_completion(foreign.end.cq);
    expect_untouched(&foreign.end);
}

const Scenario srq_scenarios[] = {
    { "limit", limit },
    { "resize", resize },
    { "last-wqe", last_wqe },
    { "xrc-shared", xrc_shared },
    { "xrc-other-domain", xrc_other_domain },
    { 0 },
};
