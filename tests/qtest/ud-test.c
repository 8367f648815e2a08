/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unreliable datagrams, and multicast. */
#include "driver/driver.h"

#define MULTICAST_LID 0xc001
#define MULTICAST_QPN 0xffffff

static const uint8_t group[16] = { 0xff, 0x12, [15] = 1 };
static const uint8_t other_group[16] = { 0xff, 0x12, [15] = 2 };

static void send_to(Pair *p, struct hca_wqe_datagram target, uint32_t length)
{
    post(p->a, SEND, .sge = { sge(p->at_a, 0, length) }, .datagram = target);
    expect_done(p->a, SEND);
}

TEST(ud, send)
{
    Pair p = pair_new(HCA_QP_UD);
    struct hca_wqe_datagram target = datagram_to(p.b);
    struct hca_cqe cqe;

    cites("datagram-delivery");
    pair_exchange(&p, 0);
    pair_exchange(&p, 4096);

    target.av.sl = 5;
    post_recv(p.b, sge(p.at_b, 0, 20), sge(p.at_b, 100, 200));
    post(p.a, SEND_IMMEDIATE, .inline_data = "hello", .inline_length = 5,
         .immediate = 77, .datagram = target);
    expect_done(p.a, SEND_IMMEDIATE);
    cqe = expect_received(p.b, GRH_SIZE + 5);
    g_assert_cmphex(cqe.flags, ==, HCA_CQE_IMMEDIATE);
    g_assert_cmpuint(cqe.immediate, ==, 77);
    g_assert_cmpuint(cqe.source_qpn, ==, p.a->qpn);
    g_assert_cmpuint(cqe.slid, ==, p.a->card->lid[1]);
    g_assert_cmpuint(cqe.sl, ==, 5);
    assert_holds(p.at_b, 120, "hello", 5);
}

TEST(ud, global_route_header)
{
    Pair p = pair_new(HCA_QP_UD);
    struct hca_wqe_datagram target = datagram_to(p.b);
    /* The length covers BTH, DETH, 101 bytes with their padding, and ICRC. */
    static const uint8_t start[] = { 0x6a, 0xb1, 0x23, 0x45, 0, 128, 0x1b, 9 };

    cites("datagram-grh");
    target.av.flags = HCA_AV_GRH;
    target.av.traffic_class = 0xab;
    target.av.flow_label = 0x12345;
    target.av.hop_limit = 9;
    memcpy(target.av.dgid, port_gid(p.b->card, 1, 0).gid, 16);
    post_recv(p.b, sge(p.at_b, 0, 200));
    send_to(&p, target, 101);
    g_assert_cmphex(expect_received(p.b, GRH_SIZE + 101).flags, ==,
                    HCA_CQE_GRH);
    assert_holds(p.at_b, 0, start, sizeof(start));
    assert_holds(p.at_b, 8, port_gid(p.a->card, 1, 0).gid, 16);
    assert_holds(p.at_b, 24, target.av.dgid, 16);
    assert_holds(p.at_b, GRH_SIZE, p.at_a->data, 101);

    target.av.dgid[15] ^= 0x40;
    post_recv(p.b, sge(p.at_b, 1000, 200));
    send_to(&p, target, 101);
    cq_expect_none(p.b->recv_cq);
}

TEST(ud, lost_in_silence)
{
    Pair p = pair_new(HCA_QP_UD);
    struct hca_wqe_datagram no_qp = datagram_to(p.b);
    struct hca_wqe_datagram no_port = datagram_to(p.b);

    cites("datagram-drop");
    send_to(&p, datagram_to(p.b), 100);
    vm_settle(p.b->card->vm);

    no_qp.qpn++;
    no_port.av.dlid = 99;
    post_recv(p.b, sge(p.at_b, 0, 200));
    send_to(&p, no_qp, 100);
    send_to(&p, no_port, 100);
    send_to(&p, datagram_to(p.b), 0);
    expect_received(p.b, GRH_SIZE);
}

TEST(ud, q_keys)
{
    Pair p = pair_new(HCA_QP_UD);
    struct hca_wqe_datagram target = datagram_to(p.b);
    struct hca_reg_port_capabilities reset = {
        .flags = HCA_PORT_RESET_QKEY_VIOLATIONS,
    };

    cites("qkey-check");
    post_recv(p.b, sge(p.at_b, 0, 200));
    target.qkey++;
    send_to(&p, target, 100);
    target.qkey = 1U << 31;
    send_to(&p, target, 0);
    expect_received(p.b, GRH_SIZE);

    g_assert_cmpuint(port_status(p.b->card, 1).qkey_violations, ==, 1);
    assert_status(register_write(p.b->card, HCA_REG_PORT_CAPABILITIES, 1,
                                 &reset, sizeof(reset)),
                  OK);
    g_assert_cmpuint(port_status(p.b->card, 1).qkey_violations, ==, 0);
}

TEST(ud, partitions)
{
    static const struct {
        uint16_t a, b;
        bool match;
    } cases[] = {
        { 0x8001, 0x8002, false },
        { 0x0003, 0x0003, false },
        { 0x0004, 0x8004, true },
        { 0x8005, 0x0005, true },
    };
    Pair p = pair_unconnected(HCA_QP_UD);
    unsigned violations = 0;

    cites("pkey-check");
    p.a->attributes.path.pkey_index = 1;
    p.b->attributes.path.pkey_index = 40;
    for (unsigned i = 0; i < ARRAY_SIZE(cases); i++) {
        port_set_pkey(p.a->card, 1, 1, cases[i].a);
        port_set_pkey(p.b->card, 1, 40, cases[i].b);
        pair_reconnect(&p);
        if (cases[i].match) {
            pair_exchange(&p, 100);
        } else {
            post_recv(p.b, sge(p.at_b, 0, 200));
            send_to(&p, datagram_to(p.b), 100);
            violations++;
        }
        WAIT_UNTIL(port_status(p.b->card, 1).pkey_violations == violations);
        cq_expect_none(p.b->recv_cq);
    }
}

TEST(ud, send_errors_stop_only_the_send_queue)
{
    Pair p = pair_new(HCA_QP_UD);
    Pair back = { p.b, p.a, p.at_b, p.at_a };

    cites("datagram-send-error");
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 4097) },
         .datagram = datagram_to(p.b));
    post(p.a, SEND, .datagram = datagram_to(p.b));
    expect_send_error(p.a, LOCAL_LENGTH);
    expect_send_error(p.a, FLUSHED);
    assert_qp_state(p.a, SQE);
    pair_exchange(&back, 100);

    pair_reconnect(&p);
    post(p.a, WRITE, .remote = remote(p.at_b, 0));
    expect_send_error(p.a, LOCAL_OPERATION);
}

TEST(ud, receive_too_short)
{
    Pair p = pair_new(HCA_QP_UD);

    cites("datagram-too-long");
    post_recv(p.b, sge(p.at_b, 0, GRH_SIZE + 99));
    send_to(&p, datagram_to(p.b), 100);
    expect_recv_error(p.b, LOCAL_LENGTH);
    pair_exchange(&p, 100);
}

TEST(ud, receive_without_the_right)
{
    Pair p = pair_new(HCA_QP_UD);

    cites("receive-protection");
    post_recv(p.b, sge(region_new(p.b->card, 200, 0), 0, 200));
    send_to(&p, datagram_to(p.b), 100);
    expect_recv_error(p.b, LOCAL_PROTECTION);
    assert_qp_state(p.b, ERROR);
}

static struct hca_wqe_datagram to_group(const uint8_t *gid)
{
    struct hca_wqe_datagram target = {
        .av = { .port = 1, .flags = HCA_AV_GRH, .dlid = MULTICAST_LID },
        .qpn = MULTICAST_QPN,
        .qkey = QP_QKEY,
    };

    memcpy(target.av.dgid, gid, sizeof(target.av.dgid));
    return target;
}

typedef struct Member {
    Qp *qp;
    Region *region;
} Member;

static Member join(Qp *qp, const uint8_t *gid)
{
    Member member = { qp, region_new(qp->card, 200, ACCESS_ALL) };

    assert_status(qp_multicast(qp, HCA_CMD_ATTACH_MULTICAST, gid), OK);
    post_recv(qp, sge(member.region, 0, 200));
    post_recv(qp, sge(member.region, 0, 200));
    return member;
}

static void assert_heard_once(Member *member, const Pair *p)
{
    struct hca_cqe cqe = expect_received(member->qp, GRH_SIZE + 100);

    g_assert_cmphex(cqe.flags, ==, HCA_CQE_GRH);
    g_assert_cmpuint(cqe.source_qpn, ==, p->a->qpn);
    region_ignore(member->region, 0, 24);
    assert_holds(member->region, 24, group, sizeof(group));
    assert_holds(member->region, GRH_SIZE, p->at_a->data, 100);
    cq_expect_none(member->qp->recv_cq);
}

TEST(ud, multicast)
{
    Pair p = pair_new(HCA_QP_UD);
    Member members[] = {
        join(p.a, group),
        join(p.b, group),
        join(qp_new_datagram(p.a->card, HCA_QP_UD), group),
        join(qp_new_datagram(p.b->card, HCA_QP_UD), group),
    };
    Member outsider = join(qp_new_datagram(p.b->card, HCA_QP_UD), other_group);

    cites("multicast-delivery");
    assert_status(qp_multicast(p.b, HCA_CMD_ATTACH_MULTICAST, group), OK);
    send_to(&p, to_group(group), 100);
    for (unsigned i = 0; i < ARRAY_SIZE(members); i++) {
        assert_heard_once(&members[i], &p);
    }
    cq_expect_none(outsider.qp->recv_cq);

    cites("multicast-detach");
    assert_status(qp_multicast(p.a, HCA_CMD_DETACH_MULTICAST, group), OK);
    assert_status(qp_multicast(p.b, HCA_CMD_DETACH_MULTICAST, group), OK);
    assert_status(
        command_on(p.a->card, HCA_CMD_DESTROY_QP, members[2].qp->handle), OK);
    send_to(&p, to_group(group), 100);
    assert_heard_once(&members[3], &p);
    for (unsigned i = 0; i < 3; i++) {
        cq_expect_none(members[i].qp->recv_cq);
    }
}

TEST(ud, multicast_refusals)
{
    Card *card = card_new(NULL);
    Qp *qp = qp_new_datagram(card, HCA_QP_UD);

    assert_status(qp_multicast(qp, HCA_CMD_DETACH_MULTICAST, group),
                  BAD_PARAMETER);
    assert_status(
        qp_multicast(qp, HCA_CMD_ATTACH_MULTICAST, port_gid(card, 1, 0).gid),
        BAD_PARAMETER);
    assert_status(
        qp_multicast(qp_new(card, HCA_QP_RC), HCA_CMD_ATTACH_MULTICAST, group),
        BAD_PARAMETER);

    for (uint32_t i = 0; i <= card->caps.max_group_members; i++) {
        assert_status(qp_create(qp), OK);
        g_assert_cmphex(qp_multicast(qp, HCA_CMD_ATTACH_MULTICAST, group), ==,
                        i < card->caps.max_group_members ? HCA_STATUS_OK
                                                         : HCA_STATUS_LIMIT);
    }
}
