/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Wrong keys, ranges, rights, PDs, lengths and states on connected QPs. */
#include <errno.h>

#include "fixture.h"

#define ACK_TIMEOUT_4_MS 10

typedef struct Access {
    const char *name;
    enum ibv_wr_opcode opcode;
    uint32_t length;
    unsigned remote_right;
} Access;

static const Access accesses[] = {
    { "short write", IBV_WR_RDMA_WRITE, SHORT, IBV_ACCESS_REMOTE_WRITE },
    { "long write", IBV_WR_RDMA_WRITE, LONG, IBV_ACCESS_REMOTE_WRITE },
    { "long read", IBV_WR_RDMA_READ, LONG, IBV_ACCESS_REMOTE_READ },
    { "fetch-add", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, IBV_ACCESS_REMOTE_ATOMIC },
    { "cmp-swap", IBV_WR_ATOMIC_CMP_AND_SWP, 8, IBV_ACCESS_REMOTE_ATOMIC },
};

typedef enum Fault {
    WRONG_KEY,
    DEAD_KEY,
    OTHER_PD,
    BEFORE_START,
    PAST_END,
    WRAPPING,
    NO_RIGHT,
    FAULTS
} Fault;

static const char *const fault_names[FAULTS] = {
    "a wrong key",
    "a deregistered key",
    "another PD's key",
    "a start before the region",
    "an end past the region",
    "a range that wraps around",
    "a missing right",
};

/* A reference to `length` bytes of the end's memory that has the fault. */
static struct ibv_sge faulty(const End *end, uint32_t length, Fault fault,
                             unsigned right)
{
    struct ibv_sge sge = sge_of(end, length);
    struct ibv_mr *mr;

    switch (fault) {
    case WRONG_KEY:
        sge.lkey ^= 1;
        break;
    case DEAD_KEY:
        mr = region(end, adapter.pd, FULL_ACCESS);
        sge.lkey = mr->lkey;
        MUST(ibv_dereg_mr(mr));
        break;
    case OTHER_PD:
        sge.lkey =
            region(end, NEED(ibv_alloc_pd(adapter.context)), FULL_ACCESS)->lkey;
        break;
    case BEFORE_START:
        sge.addr -= sizeof(uint64_t);
        break;
    case PAST_END:
        sge.addr += roundup(DATA_BYTES - length + 1, sizeof(uint64_t));
        break;
    case WRAPPING:
        sge.addr = -(uint64_t)sizeof(uint64_t);
        break;
    default:
        sge.lkey =
            region(end, adapter.pd,
                   right == IBV_ACCESS_LOCAL_WRITE ? 0 : FULL_ACCESS & ~right)
                ->lkey;
    }
    return sge;
}

static Request faulty_remote(const Pair *pair, const Access *access,
                             Fault fault)
{
    Request result =
        request(&pair->a, &pair->b, access->opcode, access->length);
    struct ibv_sge target =
        faulty(&pair->b, access->length, fault, access->remote_right);

    in_case("%s with %s", access->name, fault_names[fault]);
    /* Adapters give a region the same local and remote key. */
    EXPECT_EQ(pair->b.mr->lkey, pair->b.mr->rkey);
    result.address = target.addr;
    result.rkey = target.lkey;
    return result;
}

static void remote_memory(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
        for (Fault fault = 0; fault < FAULTS; fault++) {
            Pair pair = connected_pair(IBV_QPT_RC);

            expect_refused(&pair, faulty_remote(&pair, &accesses[i], fault),
                           IBV_WC_REM_ACCESS_ERR);
        }
    }
    expect_no_event();
}

static void write_immediate(void)
{
    static const Access access = { "write", IBV_WR_RDMA_WRITE_WITH_IMM, SHORT,
                                   IBV_ACCESS_REMOTE_WRITE };
    Pair pair = connected_pair(IBV_QPT_RC);

    post_receive(&pair.b, 1);
    post(faulty_remote(&pair, &access, WRONG_KEY));
    expect_completion(pair.a.cq, IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(expect_completion(pair.b.cq, IBV_WC_LOC_ACCESS_ERR).wr_id, 1);
    await_state(&pair.b, IBV_QPS_ERR);
    expect_untouched(&pair.b);
}

static void qp_rights(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(accesses); i++) {
        const Access *access = &accesses[i];
        Pair pair = connected_pair(IBV_QPT_RC);
        struct ibv_qp_attr attr = { .qp_access_flags =
                                        REMOTE_ACCESS & ~access->remote_right };

        in_case("%s", access->name);
        MUST(ibv_modify_qp(pair.b.qp, &attr, IBV_QP_ACCESS_FLAGS));
        expect_refused(
            &pair, request(&pair.a, &pair.b, access->opcode, access->length),
            IBV_WC_REM_INV_REQ_ERR);
    }
}

static void no_responder_resources(void)
{
    Pair pair = pair_create((Setup){ 0 }, (Setup){ 0 });
    struct ibv_qp_attr attr = attr_towards(pair.a.qp->qp_num);

    attr.max_dest_rd_atomic = 0;
    qp_bring_up(pair.b.qp, attr, IBV_QPS_RTS);
    qp_bring_up(pair.a.qp, attr_towards(pair.b.qp->qp_num), IBV_QPS_RTS);
    expect_refused(&pair, request(&pair.a, &pair.b, IBV_WR_RDMA_READ, SHORT),
                   IBV_WC_REM_INV_REQ_ERR);
}

static void misaligned_atomic(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    Request add = request(&pair.a, &pair.b, IBV_WR_ATOMIC_FETCH_AND_ADD, 0);

    add.address += 4;
    expect_refused(&pair, add, IBV_WC_REM_INV_REQ_ERR);
}

static void local_memory(void)
{
    static const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND,
                                                  IBV_WR_RDMA_WRITE,
                                                  IBV_WR_RDMA_READ };

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        Fault faults = opcodes[i] == IBV_WR_RDMA_READ ? FAULTS : NO_RIGHT;

        for (Fault fault = 0; fault < faults; fault++) {
            Pair pair = connected_pair(IBV_QPT_RC);
            Request bad = request(&pair.a, &pair.b, opcodes[i], SHORT);

            in_case("%s with %s", ibv_wr_opcode_str(opcodes[i]),
                    fault_names[fault]);
            bad.sge = faulty(&pair.a, SHORT, fault, IBV_ACCESS_LOCAL_WRITE);
            post_receive(&pair.b, 0);
            post(bad);
            expect_completion(pair.a.cq, IBV_WC_LOC_PROT_ERR);
            await_state(&pair.a, IBV_QPS_ERR);
            expect_no_completion(pair.b.cq);
            EXPECT_EQ(query(&pair.b).qp_state, IBV_QPS_RTS);
            expect_untouched(&pair.a);
            expect_untouched(&pair.b);
        }
    }
    expect_no_event();
}

static void expect_failed_receive(const Pair *pair, struct ibv_sge sge,
                                  enum ibv_wc_status there,
                                  enum ibv_wc_status here)
{
    post_receive_into(&pair->b, 1, sge);
    post_receive(&pair->b, 2);
    post(request(&pair->a, &pair->b, IBV_WR_SEND, SHORT));
    expect_completion(pair->a.cq, here);
    EXPECT_EQ(expect_completion(pair->b.cq, there).wr_id, 1);
    EXPECT_EQ(expect_completion(pair->b.cq, IBV_WC_WR_FLUSH_ERR).wr_id, 2);
    await_state(&pair->a, IBV_QPS_ERR);
    await_state(&pair->b, IBV_QPS_ERR);
}

static void receive_memory(void)
{
    for (Fault fault = 0; fault < FAULTS; fault++) {
        Pair pair = connected_pair(IBV_QPT_RC);

        in_case("%s", fault_names[fault]);
        expect_failed_receive(
            &pair, faulty(&pair.b, SHORT, fault, IBV_ACCESS_LOCAL_WRITE),
            IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR);
        expect_untouched(&pair.b);
    }
}

static void receive_too_short(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);

    expect_failed_receive(&pair, sge_of(&pair.b, SHORT - 1), IBV_WC_LOC_LEN_ERR,
                          IBV_WC_REM_INV_REQ_ERR);
    /* The buffer itself is undefined after an error. */
    pattern_fill(pair.b.data, SHORT - 1, pair.b.key, PAGE_BYTES);
    expect_untouched(&pair.b);
}

static void zero_length_needs_no_key(void)
{
    static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE,
                                                  IBV_WR_RDMA_READ };
    Pair pair = connected_pair(IBV_QPT_RC);

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        Request empty = request(&pair.a, &pair.b, opcodes[i], 0);

        empty.address = 1;
        empty.rkey ^= 1;
        post(empty);
        expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    }
}

static void receiver_not_ready(void)
{
    Pair pair = pair_create((Setup){ 0 }, (Setup){ 0 });
    struct ibv_qp_attr attr = attr_towards(pair.b.qp->qp_num);

    attr.rnr_retry = 2;
    qp_bring_up(pair.a.qp, attr, IBV_QPS_RTS);
    qp_bring_up(pair.b.qp, attr_towards(pair.a.qp->qp_num), IBV_QPS_RTS);
    post(request(&pair.a, &pair.b, IBV_WR_SEND, SHORT));
    expect_completion(pair.a.cq, IBV_WC_RNR_RETRY_EXC_ERR);
    await_state(&pair.a, IBV_QPS_ERR);
    EXPECT_EQ(query(&pair.b).qp_state, IBV_QPS_RTS);
}

static void receiver_ready_late(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);

    post(request(&pair.a, &pair.b, IBV_WR_SEND, LONG));
    expect_no_completion(pair.a.cq);
    post_receive(&pair.b, 0);
    expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    expect_completion(pair.b.cq, IBV_WC_SUCCESS);
    expect_copied(&pair.b, 0, &pair.a, LONG);
}

static void peer_in_wrong_state(void)
{
    static const enum ibv_qp_state states[] = { IBV_QPS_RESET, IBV_QPS_INIT,
                                                IBV_QPS_ERR };

    for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
        Pair pair = pair_create((Setup){ 0 }, (Setup){ 0 });
        struct ibv_qp_attr attr = attr_towards(pair.b.qp->qp_num);

        in_case("state %d", states[i]);
        attr.timeout = ACK_TIMEOUT_4_MS;
        attr.retry_cnt = 2;
        qp_bring_up(pair.a.qp, attr, IBV_QPS_RTS);
        qp_bring_up(pair.b.qp, attr_towards(pair.a.qp->qp_num),
                    MIN(states[i], IBV_QPS_RTS));
        if (states[i] == IBV_QPS_ERR) {
            set_state(&pair.b, IBV_QPS_ERR);
        }
        post(request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, SHORT));
        expect_completion(pair.a.cq, IBV_WC_RETRY_EXC_ERR);
        await_state(&pair.a, IBV_QPS_ERR);
        expect_untouched(&pair.b);
    }
}

static void unreliable_write_is_dropped(void)
{
    Pair pair = connected_pair(IBV_QPT_UC);

    for (Fault fault = 0; fault < FAULTS; fault++) {
        post(faulty_remote(&pair, &accesses[1], fault));
        expect_completion(pair.a.cq, IBV_WC_SUCCESS);
        exchange(&pair.a, &pair.b);
    }
}

static void full_queues(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    struct ibv_recv_wr receive = { 0 };
    struct ibv_recv_wr *refused = NULL;
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, LONG);

    send.flags |= IBV_SEND_INLINE;
    EXPECT(try_post(send) != 0);
    send.flags = IBV_SEND_SIGNALED;
    for (uint32_t i = 0; i < pair.a.cap.max_send_wr; i++) {
        post(send);
    }
    EXPECT_EQ(try_post(send), ENOMEM);
    for (uint32_t i = 0; i < pair.a.cap.max_recv_wr; i++) {
        post_receive(&pair.a, i);
    }
    EXPECT_EQ(ibv_post_recv(pair.a.qp, &receive, &refused), ENOMEM);
    EXPECT(refused == &receive);
}

const Scenario error_scenarios[] = {
    { "remote-memory", remote_memory },
    { "write-immediate", write_immediate },
    { "qp-rights", qp_rights },
    { "no-responder-resources", no_responder_resources },
    { "misaligned-atomic", misaligned_atomic },
    { "local-memory", local_memory },
    { "receive-memory", receive_memory },
    { "receive-too-short", receive_too_short },
    { "zero-length-needs-no-key", zero_length_needs_no_key },
    { "receiver-not-ready", receiver_not_ready },
    { "receiver-ready-late", receiver_ready_late },
    { "peer-in-wrong-state", peer_in_wrong_state },
    { "unreliable-write-is-dropped", unreliable_write_is_dropped },
    { "full-queues", full_queues },
    { 0 },
};
