/* SPDX-License-Identifier: GPL-2.0-or-later */
/* UD: keys, lengths, replies and multicast. */
#include <errno.h>

#include "fixture.h"

static uint32_t qkey_violations(void)
{
    struct ibv_port_attr port;

    MUST(ibv_query_port(adapter.context, adapter.port_num, &port));
    return port.qkey_viol_cntr;
}

static void wrong_qkey(void)
{
    Pair pair = connected_pair(IBV_QPT_UD);
    Request stranger = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT + 1);
    uint32_t before = qkey_violations();

    stranger.qkey ^= 1;
    post_receive(&pair.b, 0);
    post(stranger);
    expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    deliver(&pair.a, &pair.b, SHORT);
    EXPECT_EQ(qkey_violations(), before + 1);
}

static void controlled_qkey(void)
{
    Pair pair = connected_pair(IBV_QPT_UD);
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT);

    /* With the top bit set, the QP's own key is sent instead. */
    send.qkey = BIT(31);
    post_receive(&pair.b, 0);
    post(send);
    expect_completion(pair.b.cq, IBV_WC_SUCCESS);
}

static void longer_than_mtu(void)
{
    Pair pair = connected_pair(IBV_QPT_UD);

    post_receive(&pair.b, 0);
    post(request(&pair.a, &pair.b, IBV_WR_SEND,
                 mtu_bytes(adapter.port.max_mtu) + 1));
    expect_completion(pair.a.cq, IBV_WC_LOC_LEN_ERR);
    expect_no_completion(pair.b.cq);
    expect_untouched(&pair.b);
}

static void receive_too_short(void)
{
    Pair pair = connected_pair(IBV_QPT_UD);
    uint32_t room = GRH_BYTES + SHORT - 1;

    post_receive_into(&pair.b, 0, sge_of(&pair.b, room));
    post(request(&pair.a, &pair.b, IBV_WR_SEND, SHORT));
    expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    expect_completion(pair.b.cq, IBV_WC_LOC_LEN_ERR);
    pattern_fill(pair.b.data, room, pair.b.key, PAGE_BYTES);
    expect_untouched(&pair.b);
}

static void reply_from_completion(void)
{
    Pair pair = connected_pair(IBV_QPT_UD);
    struct ibv_ah_attr path = adapter_path(&adapter, &adapter.address, true);
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT);
    struct ibv_ah_attr back;
    struct ibv_wc wc;

    path.sl = 3;
    path.grh.traffic_class = 0x28;
    path.grh.flow_label = 0xfffabcde; /* Only 20 bits count. */
    send.ah = NEED(ibv_create_ah(adapter.pd, &path));
    post_receive(&pair.b, 0);
    post(send);
    expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    wc = expect_completion(pair.b.cq, IBV_WC_SUCCESS);
    MUST(ibv_init_ah_from_wc(adapter.context, adapter.port_num, &wc,
                             (struct ibv_grh *)pair.b.data, &back));
    EXPECT_EQ(back.grh.traffic_class, path.grh.traffic_class);
    if (!adapter_is_roce(&adapter)) {
        EXPECT_EQ(back.sl, path.sl);
        EXPECT_EQ(back.grh.flow_label, 0xabcde);
    }

    send = request(&pair.b, &pair.a, IBV_WR_SEND, 0);
    send.ah = NEED(ibv_create_ah(adapter.pd, &back));
    send.qpn = wc.src_qp;
    post_receive(&pair.a, 0);
    post(send);
    EXPECT_EQ(expect_completion(pair.a.cq, IBV_WC_SUCCESS).src_qp,
              pair.b.qp->qp_num);
}

static End member(const Address *group, uint32_t create_flags)
{
    End end =
        end_create((Setup){ .type = IBV_QPT_UD, .create_flags = create_flags });

    qp_bring_up(end.qp, attr_towards(0), IBV_QPS_RTS);
    MUST(ibv_attach_mcast(end.qp, &group->gid, group->lid));
    post_receive(&end, 0);
    return end;
}

static void send_to_group(const End *from, const Address *group)
{
    struct ibv_ah_attr path = adapter_path(&adapter, group, true);
    Request send = request(from, from, IBV_WR_SEND, SHORT);

    send.ah = NEED(ibv_create_ah(adapter.pd, &path));
    send.qpn = MULTICAST_QPN;
    send.flags = 0;
    post(send);
}

static void expect_one_copy(const End *to, const End *from)
{
    struct ibv_wc wc = expect_completion(to->cq, IBV_WC_SUCCESS);

    EXPECT_EQ(wc.src_qp, from->qp->qp_num);
    EXPECT(wc.wc_flags & IBV_WC_GRH);
    EXPECT_EQ(pattern_match(to->data + GRH_BYTES, SHORT, from->key, PAGE_BYTES),
              SHORT);
    post_receive(to, 0);
    expect_no_completion(to->cq);
}

static void multicast_members(void)
{
    Address group = adapter_group(&adapter, 1);
    Address other_group = adapter_group(&adapter, 2);
    End sender = member(&other_group, 0);
    End stays = member(&group, 0);
    End leaves = member(&group, 0);

    MUST(ibv_attach_mcast(stays.qp, &group.gid, group.lid));
    send_to_group(&sender, &group);
    expect_one_copy(&stays, &sender);
    expect_one_copy(&leaves, &sender);

    EXPECT_EQ(ibv_destroy_qp(leaves.qp), EBUSY);
    MUST(ibv_detach_mcast(leaves.qp, &group.gid, group.lid));
    send_to_group(&sender, &group);
    expect_one_copy(&stays, &sender);
    expect_no_completion(leaves.cq);
    expect_no_completion(sender.cq);
}

static void multicast_loopback(void)
{
    Address group = adapter_group(&adapter, 1);
    End blocking = member(&group, IBV_QP_CREATE_BLOCK_SELF_MCAST_LB);
    End plain = member(&group, 0);

    send_to_group(&blocking, &group);
    expect_one_copy(&plain, &blocking);
    expect_no_completion(blocking.cq);

    pattern_fill(plain.data, DATA_BYTES, plain.key, PAGE_BYTES);
    send_to_group(&plain, &group);
    expect_one_copy(&blocking, &plain);
    EXPECT_EQ(expect_completion(plain.cq, IBV_WC_SUCCESS).src_qp,
              plain.qp->qp_num);
}

/* The kernel counts two attachments, and must be able to undo both. */
static void multicast_under_two_lids(void)
{
    Address group = adapter_group(&adapter, 1);
    End leaves = member(&group, 0);
    End stays = member(&group, 0);

    MUST(ibv_attach_mcast(leaves.qp, &group.gid, group.lid + 1));
    MUST(ibv_detach_mcast(leaves.qp, &group.gid, group.lid));
    MUST(ibv_detach_mcast(leaves.qp, &group.gid, group.lid + 1));
    EXPECT_EQ(ibv_detach_mcast(leaves.qp, &group.gid, group.lid), EINVAL);
    MUST(ibv_destroy_qp(leaves.qp));

    in_case("a process may end with both attached");
    MUST(ibv_attach_mcast(stays.qp, &group.gid, group.lid + 1));
}

const Scenario datagram_scenarios[] = {
    { "wrong-qkey", wrong_qkey },
    { "controlled-qkey", controlled_qkey },
    { "longer-than-mtu", longer_than_mtu },
    { "receive-too-short", receive_too_short },
    { "reply-from-completion", reply_from_completion },
    { "multicast-members", multicast_members },
    { "multicast-loopback", multicast_loopback },
    { "multicast-under-two-lids", multicast_under_two_lids },
    { 0 },
};
