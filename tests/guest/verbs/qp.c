/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QP states, attributes and paths. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "fixture.h"

#define ACK_TIMEOUT_16_MS 12
#define UNASSIGNED_LID 0xbff0

static void expect_same_path(const struct ibv_ah_attr *got,
                             const struct ibv_ah_attr *set)
{
    EXPECT_EQ(got->dlid, set->dlid);
    EXPECT_EQ(got->sl, set->sl);
    EXPECT_EQ(got->static_rate, set->static_rate);
    EXPECT_EQ(got->port_num, set->port_num);
    EXPECT_EQ(got->is_global, set->is_global);
    EXPECT_EQ(got->grh.flow_label, set->grh.flow_label & 0xfffff);
    EXPECT_EQ(got->grh.hop_limit, set->grh.hop_limit);
    EXPECT_EQ(got->grh.traffic_class, set->grh.traffic_class);
    EXPECT(
        !memcmp(got->grh.dgid.raw, set->grh.dgid.raw, sizeof(set->grh.dgid)));
}

static void query_returns_what_was_set(void)
{
    End end = end_create((Setup){ 0 });
    End datagram = end_create((Setup){ .type = IBV_QPT_UD });
    struct ibv_qp_attr set = attr_towards(0x123456);
    struct ibv_qp_attr got;

    set.ah_attr = adapter_path(&adapter, &adapter.address, true);
    set.ah_attr.sl = 5;
    set.ah_attr.static_rate = IBV_RATE_10_GBPS;
    set.ah_attr.grh.flow_label = 0xfff54321; /* Only 20 bits count. */
    /* On RoCE, Linux puts in the route's. */
    set.ah_attr.grh.hop_limit = adapter_is_roce(&adapter) ? 64 : 17;
    set.ah_attr.grh.traffic_class = 0x48;
    set.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    set.path_mtu = IBV_MTU_512;
    set.sq_psn = 0xabcdef;
    set.rq_psn = 0xfedcba;
    set.max_rd_atomic = 2;
    set.max_dest_rd_atomic = 4;
    set.min_rnr_timer = 21;
    set.timeout = 13;
    set.retry_cnt = 3;
    set.rnr_retry = 5;
    qp_bring_up(end.qp, set, IBV_QPS_RTS);
    qp_bring_up(datagram.qp, set, IBV_QPS_RTS);

    got = query(&end);
    EXPECT_EQ(got.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(got.dest_qp_num, set.dest_qp_num);
    EXPECT_EQ(got.qp_access_flags, set.qp_access_flags);
    EXPECT_EQ(got.path_mtu, set.path_mtu);
    EXPECT_EQ(got.sq_psn, set.sq_psn);
    EXPECT_EQ(got.rq_psn, set.rq_psn);
    EXPECT_EQ(got.max_rd_atomic, set.max_rd_atomic);
    EXPECT_EQ(got.max_dest_rd_atomic, set.max_dest_rd_atomic);
    EXPECT_EQ(got.min_rnr_timer, set.min_rnr_timer);
    EXPECT_EQ(got.timeout, set.timeout);
    EXPECT_EQ(got.retry_cnt, set.retry_cnt);
    EXPECT_EQ(got.rnr_retry, set.rnr_retry);
    EXPECT_EQ(got.port_num, set.port_num);
    EXPECT(!memcmp(&got.cap, &end.cap, sizeof(got.cap)));
    expect_same_path(&got.ah_attr, &set.ah_attr);
    EXPECT_EQ(query(&datagram).qkey, set.qkey);
}

static void expect_invalid_step(const End *end, struct ibv_qp_attr attr,
                                enum ibv_qp_state state, int left_out)
{
    enum ibv_qp_state before = query(end).qp_state;

    attr.qp_state = state;
    EXPECT_EQ(ibv_modify_qp(end->qp, &attr,
                            qp_required_mask(IBV_QPT_RC, state) & ~left_out),
              EINVAL);
    EXPECT_EQ(query(end).qp_state, before);
}

static void invalid_changes(void)
{
    End end = end_create((Setup){ 0 });
    const struct ibv_qp_attr good = attr_towards(end.qp->qp_num);
    struct ibv_qp_attr bad = good;

    in_case("RESET to RTR");
    expect_invalid_step(&end, good, IBV_QPS_RTR, 0);
    in_case("P_Key index");
    bad.pkey_index = adapter.port.pkey_tbl_len;
    expect_invalid_step(&end, bad, IBV_QPS_INIT, 0);

    qp_bring_up(end.qp, good, IBV_QPS_INIT);
    in_case("INIT to RTS");
    expect_invalid_step(&end, good, IBV_QPS_RTS, 0);
    in_case("missing attribute");
    expect_invalid_step(&end, good, IBV_QPS_RTR, IBV_QP_DEST_QPN);
    in_case("path MTU");
    bad = good;
    bad.path_mtu = adapter.port.max_mtu + 1;
    expect_invalid_step(&end, bad, IBV_QPS_RTR, 0);
    in_case("responder resources");
    bad = good;
    bad.max_dest_rd_atomic = adapter.device.orig_attr.max_qp_rd_atom + 1;
    expect_invalid_step(&end, bad, IBV_QPS_RTR, 0);
}

static void established(void)
{
    Pair pair = pair_create((Setup){ 0 }, (Setup){ 0 });

    qp_bring_up(pair.a.qp, attr_towards(pair.b.qp->qp_num), IBV_QPS_RTS);
    qp_bring_up(pair.b.qp, attr_towards(pair.a.qp->qp_num), IBV_QPS_RTR);
    expect_no_event();
    exchange(&pair.a, &pair.b);
    expect_event(IBV_EVENT_COMM_EST, pair.b.qp);
    exchange(&pair.a, &pair.b);
    expect_no_event();
}

static void send_queue_drains(void)
{
    struct ibv_qp_attr drain = { .qp_state = IBV_QPS_SQD,
                                 .en_sqd_async_notify = 1 };
    Pair pair = connected_pair(IBV_QPT_RC);

    /* Without a receive, the send stays in flight. */
    post(request(&pair.a, &pair.b, IBV_WR_SEND, SHORT));
    expect_no_completion(pair.a.cq);
    MUST(ibv_modify_qp(pair.a.qp, &drain,
                       IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY));
    post(request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, LONG));
    expect_no_event();
    EXPECT(query(&pair.a).sq_draining);

    post_receive(&pair.b, 0);
    expect_event(IBV_EVENT_SQ_DRAINED, pair.a.qp);
    EXPECT_EQ(expect_completion(pair.a.cq, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
    EXPECT(!query(&pair.a).sq_draining);
    EXPECT_EQ(query(&pair.a).qp_state, IBV_QPS_SQD);
    expect_no_completion(pair.a.cq);
    expect_copied(&pair.b, 0, &pair.a, SHORT);

    set_state(&pair.a, IBV_QPS_RTS);
    EXPECT_EQ(expect_completion(pair.a.cq, IBV_WC_SUCCESS).opcode,
              IBV_WC_RDMA_WRITE);
    expect_copied(&pair.b, 0, &pair.a, LONG);
}

static void send_queue_error_recovers(void)
{
    static const enum ibv_qp_type types[] = { IBV_QPT_UD, IBV_QPT_UC };

    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        Pair pair = connected_pair(types[i]);
        Request send = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT);
        Request bad = send;

        in_case("QP type %d", types[i]);
        bad.sge.lkey ^= 1;
        post(bad);
        post(send);
        expect_completion(pair.a.cq, IBV_WC_LOC_PROT_ERR);
        expect_completion(pair.a.cq, IBV_WC_WR_FLUSH_ERR);
        EXPECT_EQ(query(&pair.a).qp_state, IBV_QPS_SQE);
        exchange(&pair.b, &pair.a);
        set_state(&pair.a, IBV_QPS_RTS);
        exchange(&pair.a, &pair.b);
    }
}

static void error_flushes_in_order(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT);
    const uint64_t before = 5;

    send.flags = 0;
    for (send.wr_id = 0; send.wr_id < before; send.wr_id++) {
        post(send);
    }
    set_state(&pair.a, IBV_QPS_ERR);
    post(send);
    for (uint64_t i = 0; i <= before; i++) {
        struct ibv_wc wc = expect_completion(pair.a.cq, IBV_WC_WR_FLUSH_ERR);

        EXPECT_EQ(wc.wr_id, i);
        EXPECT_EQ(wc.qp_num, pair.a.qp->qp_num);
    }
    /* This is how programs learn that a queue has drained. */
    post_receive(&pair.a, 77);
    EXPECT_EQ(expect_completion(pair.a.cq, IBV_WC_WR_FLUSH_ERR).wr_id, 77);
    expect_no_event();
}

static void reset_forgets(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);

    exchange(&pair.a, &pair.b);
    post_receive(&pair.b, 1);
    post(request(&pair.b, &pair.a, IBV_WR_SEND, SHORT));
    set_state(&pair.a, IBV_QPS_ERR);
    set_state(&pair.b, IBV_QPS_ERR);
    settle();
    set_state(&pair.a, IBV_QPS_RESET);
    set_state(&pair.b, IBV_QPS_RESET);
    expect_no_completion(pair.b.cq);
    EXPECT_EQ(query(&pair.b).qp_access_flags, 0);

    pair_connect(&pair);
    post_receive(&pair.b, 2);
    EXPECT_EQ(deliver(&pair.a, &pair.b, LONG).wr_id, 2);
    exchange(&pair.b, &pair.a);
}

static struct ibv_ah_attr alternate_path(void)
{
    struct ibv_ah_attr path = adapter_path(&adapter, &adapter.address, false);

    path.sl = 2;
    return path;
}

static void arm(const End *end)
{
    struct ibv_qp_attr attr = attr_towards(0);
    struct ibv_qp_attr got;

    attr.path_mig_state = IBV_MIG_REARM;
    attr.alt_ah_attr = alternate_path();
    attr.alt_port_num = adapter.port_num;
    attr.alt_timeout = attr.timeout;
    MUST(
        ibv_modify_qp(end->qp, &attr, IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE));
    got = query(end);
    EXPECT_EQ(got.alt_timeout, attr.alt_timeout);
    EXPECT_EQ(got.alt_port_num, attr.alt_port_num);
    expect_same_path(&got.alt_ah_attr, &attr.alt_ah_attr);
}

/* Each end becomes armed on seeing a packet from a peer that was rearmed. */
static Pair armed_pair(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);

    arm(&pair.a);
    arm(&pair.b);
    exchange(&pair.a, &pair.b);
    exchange(&pair.b, &pair.a);
    EXPECT_EQ(query(&pair.a).path_mig_state, IBV_MIG_ARMED);
    EXPECT_EQ(query(&pair.b).path_mig_state, IBV_MIG_ARMED);
    return pair;
}

static void expect_migrated(const End *end)
{
    struct ibv_ah_attr path = alternate_path();
    struct ibv_qp_attr got = query(end);

    EXPECT_EQ(got.path_mig_state, IBV_MIG_MIGRATED);
    expect_same_path(&got.ah_attr, &path);
}

static void migration_on_request(void)
{
    struct ibv_qp_attr attr = { .path_mig_state = IBV_MIG_MIGRATED };
    Pair pair = armed_pair();

    MUST(ibv_modify_qp(pair.a.qp, &attr, IBV_QP_PATH_MIG_STATE));
    exchange(&pair.a, &pair.b);
    /* Whether the end that asked hears of it too is up to the adapter. */
    if (next_event(IBV_EVENT_PATH_MIG).element.qp != pair.b.qp) {
        expect_event(IBV_EVENT_PATH_MIG, pair.b.qp);
    }
    expect_migrated(&pair.a);
    expect_migrated(&pair.b);
}

static void migration_on_failure(void)
{
    Pair pair = armed_pair();
    struct ibv_qp_attr attr = attr_towards(0);

    attr.ah_attr.dlid = UNASSIGNED_LID;
    attr.timeout = ACK_TIMEOUT_16_MS;
    attr.qp_state = IBV_QPS_SQD;
    set_state(&pair.a, IBV_QPS_SQD);
    MUST(ibv_modify_qp(pair.a.qp, &attr,
                       IBV_QP_STATE | IBV_QP_AV | IBV_QP_TIMEOUT));
    set_state(&pair.a, IBV_QPS_RTS);

    exchange(&pair.a, &pair.b);
    expect_event(IBV_EVENT_PATH_MIG, pair.a.qp);
    expect_event(IBV_EVENT_PATH_MIG, pair.b.qp);
    expect_migrated(&pair.a);
    expect_migrated(&pair.b);
}

static void static_rate(void)
{
    const size_t size = 8 * MIB;
    const unsigned repeats = 8;
    const double bytes_per_second = 2.5e9 / 8;
    Pair pair = pair_create((Setup){ 0 }, (Setup){ 0 });
    struct ibv_qp_attr attr = attr_towards(pair.b.qp->qp_num);
    uint8_t *memory = map_pages(2 * size, MAP_PRIVATE);
    struct ibv_mr *mr =
        NEED(ibv_reg_mr(adapter.pd, memory, 2 * size, FULL_ACCESS));
    Request write = request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, 0);
    double start;

    attr.ah_attr.static_rate = IBV_RATE_2_5_GBPS;
    qp_bring_up(pair.a.qp, attr, IBV_QPS_RTS);
    qp_bring_up(pair.b.qp, attr_towards(pair.a.qp->qp_num), IBV_QPS_RTS);
    write.sge = (struct ibv_sge){ (uintptr_t)memory, size, mr->lkey };
    write.address = (uintptr_t)memory + size;
    write.rkey = mr->rkey;
    start = now_seconds();
    for (unsigned i = 0; i < repeats; i++) {
        post(write);
        expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    }
    /* Only a lower bound, which no load on the host can break. */
    EXPECT(now_seconds() - start >
           0.8 * (double)(repeats * size) / bytes_per_second);
}

const Scenario qp_scenarios[] = {
    { "query-returns-what-was-set", query_returns_what_was_set },
    { "invalid-changes", invalid_changes },
    { "established", established },
    { "send-queue-drains", send_queue_drains },
    { "send-queue-error-recovers", send_queue_error_recovers },
    { "error-flushes-in-order", error_flushes_in_order },
    { "reset-forgets", reset_forgets },
    { "migration-on-request", migration_on_request },
    { "migration-on-failure", migration_on_failure },
    { "static-rate", static_rate },
    { 0 },
};
