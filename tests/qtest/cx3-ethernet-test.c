/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx3: port types, RoCE, raw packet QPs and both kinds of steering. */
#include "driver/cx3.h"

#include <zlib.h>

#define FRAME 200

static const uint8_t own_mac[] = { 2, 0, 0, 0, 0, 0xc3 };
static const uint8_t vf_mac[] = { 2, 0, 0, 0, 1, 0xc3 };
static const uint8_t group_mac[] = { 1, 0, 0x5e, 0, 0, 1 };

static void set_port(Cx3 *cx, uint8_t table)
{
    cx3_must(cx, SET_PORT, table << 8 | 1, .variant = 1);
}

static void open_port(Cx3 *cx)
{
    stq_be_p(cx3_input(cx), 7ULL << 32 | 1526);
    set_port(cx, 0);
    cx3_input(cx)[0] = 0x80;
    memcpy(cx->input + 2, own_mac, 6);
    cx->input[16] = 0x80;
    memcpy(cx->input + 18, vf_mac, 6);
    set_port(cx, 2);
    cx3_must(cx, INIT_PORT, 1);
    g_assert_cmpuint(cx3_expect_event(cx, 0x09)[3], ==, 4);
}

/* The port starts as one of InfiniBand. */
static Cx3 *ethernet_new(bool manages_flows)
{
    Cx3 *cx = cx3_probe("");

    cx3_start_firmware(cx);
    cx3_describe_tables(cx)[0x17] = manages_flows << 6;
    cx3_must(cx, INIT_HCA, 0);
    cx3_equip(cx);
    open_port(cx);
    return cx;
}

static Cx3Qp *raw_new(Cx3 *cx)
{
    Cx3Qp *qp = cx3_qp_new(cx, CX3_MLX);

    qp->context[8] = 0xff;
    return qp;
}

/* UDP on IPv4, which comes back to the port. */
static uint8_t *send_frame(Cx3Qp *qp, const uint8_t *mac, uint16_t port,
                           uint16_t vlan)
{
    static const uint8_t headers[] = { 8, 0, 0x45, 0, 0, FRAME - 14,
                                       0, 0, 0,    0, 9, 17 };
    uint8_t *frame = cx3_data(qp->cx, FRAME);

    memcpy(frame, mac, 6);
    memcpy(frame + 6, own_mac, 6);
    memcpy(frame + 12, headers, sizeof(headers));
    stw_be_p(frame + 36, port);
    stw_be_p(frame + 38, FRAME - 34);
    cx3_add_data(qp, frame, FRAME, qp->cx->key);
    stl_be_p(qp->wqe + 4, vlan << 16 | !!vlan << 14);
    memcpy(qp->wqe + 8, mac, 2);
    memcpy(qp->wqe + 12, mac + 2, 4);
    cx3_send(qp, CX3_SEND);
    return frame;
}

/* With NULL, nobody gets it. Returns the CQE. */
static const uint8_t *expect_frame(Cx3Qp *from, Cx3Qp *to, const uint8_t *mac,
                                   uint16_t port, uint16_t vlan)
{
    uint8_t *buffer = cx3_buffer(from->cx, FRAME), *frame;
    const uint8_t *cqe;

    if (to) {
        cx3_receive(to, buffer, FRAME);
    }
    frame = send_frame(from, mac, port, vlan);
    if (!to) {
        cqe = cx3_expect_sent(from, CX3_SEND);
        vm_settle(from->cx->card->vm);
        g_assert_null(cx3_poll(from->cx, from->cx->cq));
        return cqe;
    }
    cqe = cx3_expect_delivery(to, CX3_RECEIVED);
    g_assert_cmpmem(buffer, FRAME, frame, FRAME);
    return cqe;
}

static void steer_mac(Cx3 *cx, const uint8_t *mac, uint32_t qpn)
{
    uint8_t key[16] = { [5] = 1, [7] = 2 };

    memcpy(key + 10, mac, 6);
    memcpy(cx3_input(cx), key, 16);
    cx3_must(cx, MGID_HASH, 0, .variant = 1);
    stl_be_p(cx3_input(cx) + 4, 1 << 30 | 1);
    memcpy(cx->input + 16, key, 16);
    stl_be_p(cx->input + 32, qpn);
    cx3_must(cx, WRITE_MCG, cx->result);
}

static void steer_own_mac(Cx3 *cx, uint32_t qpn)
{
    steer_mac(cx, own_mac, qpn);
}

static void steer_the_rest(Cx3Qp *qp, bool unicasts)
{
    stl_be_p(cx3_input(qp->cx) + 4, 1 << 30 | 1);
    stl_be_p(qp->cx->pf->input + 32, qp->number);
    cx3_must(qp->cx, WRITE_MCG, 1 << 16 | unicasts << 1, .variant = 1);
}

TEST(cx3, port_changes_its_type)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *qp = cx3_qp_start(raw_new(cx), 0);

    cx3_must(cx, QUERY_PORT, 1);
    g_assert_cmphex(cx->output[0], ==, 0x83);
    stl_be_p(cx3_input(cx), 1 << 3);
    stw_be_p(cx->input + 0x16, 4791);
    cx3_must(cx, CONFIG_DEV, 0);
    cx->input[0x16] = 0;
    cx3_expect(cx, BAD_PARAMETER, CONFIG_DEV, 0);
    cx3_expect(cx, BAD_PARAMETER, SET_PORT, 0xb01, .variant = 1);
    cx3_input(cx);
    cx3_expect(cx, BUSY, SET_PORT, 1);
    cx3_must(cx, 2RST_QP, qp->number);
    cx3_must(cx, CLOSE_PORT, 1);
    g_assert_cmpuint(cx3_expect_event(cx, 0x09)[3], ==, 1);
    cx3_must(cx, SET_PORT, 1);
    cx3_activate(cx, 1);
    g_assert_cmphex(cx3_qp_move(qp, CX3_RST2INIT_QP, 0), ==, CX3_BAD_PARAMETER);
}

/* As with an interface on each of many VFs. */
TEST(cx3, multicast_reaches_forty_qps)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *from = cx3_qp_start(raw_new(cx), 0), *to[40];
    uint8_t *buffers = cx3_buffer(cx, ARRAY_SIZE(to) * FRAME), *frame;

    for (size_t i = 0; i < ARRAY_SIZE(to); i++) {
        to[i] = cx3_qp_start(raw_new(cx), 0);
        cx3_receive(to[i], buffers + i * FRAME, FRAME);
    }
    stl_be_p(cx3_input(cx) + 4, 1 << 30 | ARRAY_SIZE(to));
    for (size_t i = 0; i < ARRAY_SIZE(to); i++) {
        stl_be_p(cx->input + 32 + 4 * i, to[i]->number);
    }
    cx3_must(cx, WRITE_MCG, 1 << 16, .variant = 1);
    frame = send_frame(from, group_mac, 1, 0);
    vm_settle(cx->card->vm);
    for (size_t i = 0; i < ARRAY_SIZE(to); i++) {
        g_assert_cmpmem(buffers + i * FRAME, FRAME, frame, FRAME);
    }
}

/* It looks much like a QP of mlx4_en's that has no receive queue. */
TEST(cx3, raw_qp_with_room_for_one_frame)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *from = cx3_qp_start(raw_new(cx), 0), *to = raw_new(cx);

    to->context[9] &= 7;
    steer_own_mac(cx, cx3_qp_start(to, 0)->number);
    expect_frame(from, to, own_mac, 1, 0);
}

TEST(cx3, frames_are_steered_by_mac)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *from = cx3_qp_start(raw_new(cx), 0),
          *to = cx3_qp_start(raw_new(cx), 0);
    const uint8_t *cqe;

    steer_own_mac(cx, to->number);
    cqe = expect_frame(from, to, own_mac, 1, 0x6007);
    assert_word(cqe, 0, 1 << 29 | to->number);
    g_assert_cmphex(lduw_be_p(cqe + 12), ==, 0x6007);
    /* UDP on IPv4, with bad checksums. */
    assert_word(cqe, 0x10, 0x08400000);
    expect_frame(from, NULL, group_mac, 1, 0);
    steer_the_rest(to, false);
    expect_frame(from, to, group_mac, 1, 0);
    cx3_must(cx, DUMP_ETH_STATS, 0x101);
    g_assert_cmpuint(ldq_be_p(cx->output + 339 * 8), ==, 2);
    g_assert_cmpuint(ldq_be_p(cx->output + 289 * 8), ==, 2);
    cx3_must(cx, DUMP_ETH_STATS, 1);
    g_assert_cmpuint(ldq_be_p(cx->output + 339 * 8), ==, 0);
}

static void admit_vlan_33(Cx3 *cx)
{
    stl_be_p(cx3_input(cx) + 126 * 4, 1 << 1);
    cx3_must(cx, SET_VLAN_FLTR, 1);
}

TEST(cx3, vlan_filter)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *qp = cx3_qp_start(raw_new(cx), 0), *of_program = raw_new(cx);

    steer_own_mac(cx, qp->number);
    admit_vlan_33(cx);
    expect_frame(qp, qp, own_mac, 1, 0x6000 + 33);
    expect_frame(qp, qp, own_mac, 1, 0x6000);
    expect_frame(qp, qp, own_mac, 1, 0);
    cx3_receive(qp, cx3_buffer(cx, FRAME), FRAME);
    expect_frame(qp, NULL, own_mac, 1, 34);
    of_program->context[0x72] &= ~8;
    steer_own_mac(cx, cx3_qp_start(of_program, 0)->number);
    expect_frame(qp, of_program, own_mac, 1, 34);
    qp = cx3_qp_start(raw_new(cx), 0);
    steer_own_mac(cx, qp->number);
    steer_the_rest(qp, true);
    expect_frame(qp, qp, own_mac, 1, 34);
}

TEST(cx3, multicast_filter)
{
    static const uint8_t other_mac[] = { 1, 0, 0x5e, 0, 0, 2 };
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *qp = cx3_qp_start(raw_new(cx), 0);

    steer_the_rest(qp, false);
    cx3_must(cx, SET_MCAST_FLTR, 1, .immediate = true,
             .parameter = 0x01005e000002);
    expect_frame(qp, qp, group_mac, 1, 0);
    cx3_must(cx, SET_MCAST_FLTR, 1, .variant = 2);
    expect_frame(qp, qp, other_mac, 1, 0);
    cx3_must(cx, SET_MCAST_FLTR, 1, .immediate = true,
             .parameter = 1ULL << 63 | 0x01005e000001);
    expect_frame(qp, qp, group_mac, 1, 0);
    cx3_must(cx, SET_MCAST_FLTR, 1, .variant = 1);
    expect_frame(qp, qp, other_mac, 1, 0);
    cx3_must(cx, SET_MCAST_FLTR, 1, .variant = 2);
    cx3_receive(qp, cx3_buffer(cx, FRAME), FRAME);
    expect_frame(qp, NULL, other_mac, 1, 0);
    cx3_expect(cx, BAD_PARAMETER, SET_MCAST_FLTR, 1, .variant = 3);
    cx3_expect(cx, BAD_PARAMETER, SET_MCAST_FLTR, 3);
}

TEST(cx3, frame_keeps_its_fcs)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *from = cx3_qp_start(raw_new(cx), 0), *to = raw_new(cx);
    uint8_t *buffer = cx3_buffer(cx, FRAME + 4), *frame;

    to->context[0xc0] |= 0x20;
    steer_own_mac(cx, cx3_qp_start(to, 0)->number);
    cx3_receive(to, buffer, FRAME + 4);
    frame = send_frame(from, own_mac, 1, 0);
    assert_word(cx3_expect_delivery(to, CX3_RECEIVED), 0x14, FRAME + 4);
    g_assert_cmpmem(buffer, FRAME, frame, FRAME);
    g_assert_cmphex((uint32_t)ldl_le_p(buffer + FRAME), ==,
                    crc32(0, frame, FRAME));
}

TEST(cx3, rss_spreads_by_the_hash)
{
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *queues[] = { raw_new(cx), raw_new(cx) }, *rss = raw_new(cx);
    uint8_t *buffer = cx3_buffer(cx, FRAME);
    unsigned seen = 0;

    rss->context[2] |= 1 << 5;
    stl_be_p(rss->context + 0x3c, 1 << 24 | queues[0]->number);
    stw_be_p(rss->context + 0x46, 0x0122);
    memcpy(rss->context + 0x48, cx3_data(cx, 40), 40);
    cx3_qp_start(rss, 0);
    steer_own_mac(cx, rss->number);
    for (int i = 0; i < 2 * CX3_DEPTH; i++) {
        cx3_receive(i < 2 ? cx3_qp_start(queues[i], 0) : queues[i % 2], buffer,
                    FRAME);
    }
    for (int port = 0; port < CX3_DEPTH; port++) {
        send_frame(queues[0], own_mac, port, 0);
    }
    for (int i = 0; i < 2 * CX3_DEPTH; i++) {
        const uint8_t *cqe;

        WAIT_UNTIL((cqe = cx3_poll(cx, cx->cq)));
        if (!(cqe[31] & CX3_OF_SEND)) {
            assert_word(cqe, 0, queues[cqe[7] & 1]->number);
            seen |= 1 << (cqe[7] & 1);
        }
    }
    g_assert_cmpuint(seen, ==, 3);
}

/* With port 0, it is one that takes what no other does. */
static uint64_t attach(Cx3Qp *qp, uint16_t priority, uint16_t port)
{
    uint8_t *rule = cx3_input(qp->cx);

    stl_be_p(rule, priority << 16 | !port << 8);
    rule[7] = 1;
    stl_be_p(rule + 8, qp->number);
    stl_be_p(rule + 16, 6 << 24 | 0xe006);
    stw_be_p(rule + 16 + 10, port);
    stw_be_p(rule + 16 + 14, 0xffff);
    cx3_must(qp->cx, FLOW_STEERING_ATTACH, port ? 10 : 4);
    return qp->cx->result;
}

TEST(cx3, frames_are_steered_by_rules)
{
    Cx3 *cx = ethernet_new(true);
    Cx3Qp *from = cx3_qp_start(raw_new(cx), 0);
    Cx3Qp *a = cx3_qp_start(raw_new(cx), 0), *b = cx3_qp_start(raw_new(cx), 0);
    uint64_t first;

    attach(a, 7, 53);
    first = attach(b, 6, 53);
    expect_frame(from, b, own_mac, 53, 0);
    cx3_must(cx, FLOW_STEERING_DETACH, 0, .immediate = true,
             .parameter = first);
    expect_frame(from, a, own_mac, 53, 0);
    expect_frame(from, NULL, own_mac, 54, 0);
    admit_vlan_33(cx);
    attach(b, 0, 0);
    expect_frame(from, a, own_mac, 53, 34);
    expect_frame(from, b, own_mac, 54, 0);
    expect_frame(from, a, own_mac, 53, 0);
    cx3_expect(cx, BAD_PARAMETER, FLOW_STEERING_ATTACH, 9);
    cx3_expect(cx, BAD_SYSTEM_STATE, READ_MCG, 0);
    cx3_expect(cx, BAD_RESOURCE, FLOW_STEERING_DETACH, 0, .immediate = true,
               .parameter = first);
    expect_broken(cx->card, "live-handle");
}

TEST(cx3, roce_takes_its_vlan_from_the_request)
{
    static const uint8_t gid[16] = { [10] = 0xff, 0xff, 10, 0, 0, 1 };
    Cx3 *cx = ethernet_new(false);
    Cx3Qp *qp = cx3_loop_new(cx, CX3_UD);
    uint8_t *to = cx3_buffer(cx, 100);

    memcpy(cx3_input(cx), gid, 16);
    memcpy(cx->input + 32, gid, 16);
    cx->input[32 + 27] = 2;
    set_port(cx, 0xd);
    for (uint8_t index = 0; index < 2; index++) {
        uint8_t *vector = cx3_add_vector(qp, 0, qp->number);
        const uint8_t *cqe;

        vector[9] = index;
        vector[12] = 3 << 5;
        memcpy(vector + 16, gid, 16);
        stw_be_p(vector + 0x28, 100 + index);
        memcpy(vector + 0x2a, own_mac, 6);
        cx3_add_inline(qp, "RoCE", 4);
        cx3_receive(qp, to, 100);
        cx3_send(qp, CX3_SEND);
        cqe = cx3_expect_delivery(qp, CX3_RECEIVED);
        g_assert_cmphex(lduw_be_p(cqe + 12), ==, 0x6000 + 100 + index);
        g_assert_cmpmem(cqe + 14, 6, own_mac, 6);
        g_assert_cmpuint(to[index ? 20 : 0] >> 4, ==, index ? 4 : 6);
        g_assert_cmpmem(to + 40, 4, "RoCE", 4);
    }
}

/* GID N is fe80::N+1. The PF has the first, and the VF the second. */
static Cx3 *ethernet_vf_new(void)
{
    Cx3 *vf = cx3_vf_new("link1=roce");
    uint8_t *gids;

    open_port(vf->pf);
    gids = cx3_input(vf);
    for (int i = 0; i < 2; i++) {
        stw_be_p(gids + 16 * i, 0xfe80);
        gids[16 * i + 15] = i + 1;
    }
    set_port(vf->pf, 5);
    return vf;
}

static void expect_crossing(Cx3Qp *from, Cx3Qp *to, const uint8_t *mac)
{
    uint8_t *buffer = cx3_buffer(to->cx, FRAME), *frame;

    cx3_receive(to, buffer, FRAME);
    frame = send_frame(from, mac, 1, 0);
    cx3_expect_sent(from, CX3_SEND);
    cx3_expect_cqe(to, CX3_RECEIVED);
    g_assert_cmpmem(buffer, FRAME, frame, FRAME);
}

TEST(cx3, frames_pass_between_functions)
{
    Cx3 *vf = ethernet_vf_new(), *pf = vf->pf;
    Cx3Qp *of_vf = cx3_qp_start(raw_new(vf), 0);
    Cx3Qp *of_pf = cx3_qp_start(raw_new(pf), 0);

    steer_own_mac(pf, of_pf->number);
    expect_crossing(of_vf, of_pf, own_mac);
    steer_mac(pf, vf_mac, of_vf->number);
    expect_crossing(of_pf, of_vf, vf_mac);
    steer_the_rest(of_vf, false);
    expect_crossing(of_pf, of_vf, group_mac);
}

/* With the GID and the MAC that the PF's driver would force on it. */
static Cx3Qp *datagram_qp_new(Cx3 *cx)
{
    Cx3Qp *qp = cx3_qp_new(cx, CX3_UD);

    qp->context[0x1d] = 2 * cx->function;
    qp->context[0x21] = 0x80 | cx->function;
    return cx3_qp_start(qp, 0);
}

TEST(cx3, roce_passes_between_functions)
{
    Cx3 *vf = ethernet_vf_new();
    Cx3Qp *qps[] = { datagram_qp_new(vf->pf), datagram_qp_new(vf) };

    /* The last two are those of a tunnel, which has no address. */
    for (int i = 0; i < 4; i++) {
        Cx3Qp *from = qps[i % 2], *to = qps[!(i % 2)];
        uint8_t *vector = cx3_add_vector(from, 0, to->number);
        uint8_t *buffer = cx3_buffer(to->cx, 44);

        if (i < 2) {
            stw_be_p(vector + 16, 0xfe80);
            vector[31] = to->cx->function + 1;
            memcpy(vector + 0x2a, i ? own_mac : vf_mac, 6);
        } else {
            vector[0] |= 0x80;
        }
        cx3_add_inline(from, "RoCE", 4);
        cx3_receive(to, buffer, 44);
        cx3_send(from, CX3_SEND);
        cx3_expect_sent(from, CX3_SEND);
        g_assert_cmpmem(cx3_expect_cqe(to, CX3_RECEIVED) + 14, 6,
                        i % 2 ? vf_mac : own_mac, 6);
        g_assert_cmpuint(buffer[23], ==, i % 2 + 1);
        g_assert_cmpmem(buffer + 40, 4, "RoCE", 4);
    }
}

TEST(cx3, vf_cannot_hide_its_address_from_the_pf)
{
    Cx3Qp *qp = cx3_qp_new(ethernet_vf_new(), CX3_RC);

    g_assert_cmphex(cx3_qp_move(qp, CX3_RST2INIT_QP, 0), ==, CX3_OK);
    g_assert_cmphex(cx3_qp_move(qp, CX3_INIT2RTR_QP, 0), ==, CX3_BAD_PARAMETER);
    g_assert_cmphex(cx3_qp_move(qp, CX3_INIT2RTR_QP, 1 << 7), ==, CX3_OK);
}

TEST(cx3, port_keeps_its_type_among_vfs)
{
    Cx3 *pf = cx3_vf_new("ports=2,link1=roce")->pf;

    cx3_input(pf);
    cx3_expect(pf, BAD_PARAMETER, SET_PORT, 1);
    cx3_must(pf, SET_PORT, 2);
    cx3_expect(pf, BAD_PARAMETER, SET_PORT, 2, .variant = 1);
}
