/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw packet QPs, and their offloads. */
#include "driver/driver.h"
#include "driver/raw.h"
#include "driver/roce.h"

#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_ACK 0x10
#define TCP_CWR 0x80
#define MSS 1400
#define IPV6 "2001:db8::1"

typedef struct Ends {
    Card *card;
    Raw *from;
    Raw *to;
} Ends;

static Ends ends_new(const char *properties)
{
    Card *card = raw_card_new(properties);

    return (Ends){ card, raw_new(card), raw_new_listener(card) };
}

static struct hca_cqe pass(Ends e, const RawFrame *sent, Request request,
                           const RawFrame *arriving)
{
    raw_listen(e.to);
    raw_post(e.from, sent, request);
    expect_done(e.from->qp, SEND);
    return expect_frame(e.to, arriving);
}

static struct hca_cqe pass_plain(Ends e, const RawFrame *frame)
{
    return pass(e, frame, (Request){ 0 }, frame);
}

static void expect_refusal(Raw *raw, uint8_t status)
{
    expect_completion(raw->qp, raw->qp->send_cq, status);
    assert_qp_state(raw->qp, SQE);
    assert_status(qp_modify(raw->qp, HCA_QP_RTS, 0), OK);
}

TEST(raw, delivery)
{
    Ends e = ends_new("");
    RawFrame *small = frame_with(.protocol = IPPROTO_UDP);

    cites("raw-delivery");
    pass_plain(e, frame_with(.payload = e.to->buffer->data + RAW_BUFFER,
                             .length = 1460));
    pass_plain(e, small);
    raw_listen(e.to);
    post(e.from->qp, SEND, .inline_data = small->bytes,
         .inline_length = small->length);
    expect_done(e.from->qp, SEND);
    expect_frame(e.to, small);
}

TEST(raw, lengths)
{
    Ends e = ends_new("");
    RawFrame *jumbo = frame_with(.tags = { 5, 6 }, .length = 9600 - 40);

    cites("raw-length");
    raw_send(e.from, frame_with(.length = 1461));
    assert_status(ethernet_set_mtu(e.card, HCA_ETHERNET_MAX_MTU), OK);
    pass_plain(e, jumbo);
    g_assert_cmpuint(raw_drops(e.to), ==, 0);

    raw_post(e.from, jumbo, (Request){ .frame.flags = HCA_FRAME_INSERT_VLAN });
    expect_refusal(e.from, HCA_CQE_LOCAL_LENGTH);
    jumbo->length++;
    raw_post(e.from, jumbo, (Request){ 0 });
    expect_refusal(e.from, HCA_CQE_LOCAL_LENGTH);
    jumbo->length = 13;
    raw_post(e.from, jumbo, (Request){ 0 });
    expect_refusal(e.from, HCA_CQE_LOCAL_LENGTH);
}

TEST(raw, drops)
{
    Ends e = ends_new("");
    RawFrame *frame = frame_with(.length = 100);

    cites("raw-drops");
    raw_send(e.from, frame);
    g_assert_cmpuint(raw_drops(e.to), ==, 1);

    post_recv(e.to->qp, sge(e.to->buffer, 0, frame->length - 1));
    raw_send(e.from, frame);
    expect_recv_error(e.to->qp, LOCAL_LENGTH);
    assert_unchanged(e.to->buffer);
    pass_plain(e, frame);

    qp_reset(e.to->qp);
    qp_advance(e.to->qp, HCA_QP_INIT);
    raw_listen(e.to);
    raw_send(e.from, frame);
    g_assert_cmpuint(raw_drops(e.to), ==, 2);
    qp_advance(e.to->qp, HCA_QP_RTR);
    raw_send(e.from, frame);
    expect_frame(e.to, frame);
}

TEST(raw, loopback)
{
    Ends e = ends_new("");
    Qp *blocked = qp_prepare(e.card, HCA_QP_RAW);

    cites("raw-loopback");
    pass_plain(e, frame_with(.to = raw_mac(e.card)));
    raw_listen(e.to);
    raw_send(e.to, frame_with(.id = 1));
    expect_frame(e.to, frame_with(.id = 1));

    raw_send(e.from, frame_with(.to = (const uint8_t *)"\2other"));
    blocked->input->flags = HCA_QP_BLOCK_LOOPBACK;
    raw_send(raw_start(blocked), frame_with(.id = 2));
    g_assert_cmpuint(raw_drops(e.to), ==, 0);
}

TEST(raw, shared_receives)
{
    Card *card = raw_card_new("");
    Qp *qp = qp_prepare(card, HCA_QP_RAW);
    RawFrame *frame = frame_with(.length = 50);
    Raw *raw;

    qp_use_srq(qp, srq_new(card, 2));
    raw = raw_start(qp);
    steer(raw, .type = HCA_FLOW_NORMAL);
    post_srq_recv(qp->srq, sge(raw->buffer, 0, RAW_BUFFER));
    raw_send(raw, frame);
    expect_frame(raw, frame);
}

TEST(raw, checksums)
{
    Ends e = ends_new("");

    cites("raw-checksums");
    for (int kind = 0; kind < 12; kind++) {
        Flow flow = {
            .source = kind & 1 ? IPV6 : NULL,
            .protocol = kind & 2 ? IPPROTO_UDP : IPPROTO_TCP,
            .tags = { kind >= 4, kind >= 8 },
            .payload = e.to->buffer->data + RAW_BUFFER,
            .length = kind * 111,
        };
        RawFrame *right = frame_of_flow(&flow);
        RawFrame *bare;

        flow.unsummed = true;
        bare = frame_of_flow(&flow);
        g_assert_cmphex(
            pass(e, bare, (Request){ .flags = HCA_WQE_CHECKSUM }, right).flags,
            ==, HCA_CQE_CHECKSUM_OK);
        g_assert_cmphex(pass_plain(e, bare).flags, ==, 0);
        right->bytes[right->length - 1]++;
        g_assert_cmphex(pass_plain(e, right).flags, ==, 0);
    }
    g_assert_cmphex(pass_plain(e, frame_with(.fragment = 0x2000)).flags, ==, 0);
}

TEST(raw, vlans)
{
    Ends e = ends_new("");
    Request insert = { .frame = { HCA_FRAME_INSERT_VLAN, 0xb123 } };
    RawFrame *plain = frame_with(.length = 100);
    RawFrame *tagged = frame_with(.length = 100, .tags = { 0xb123 });
    struct hca_cqe cqe;

    cites("vlan-insertion");
    g_assert_false(pass(e, plain, insert, tagged).flags & HCA_CQE_VLAN);

    cites("vlan-stripping");
    assert_status(raw_set_options(e.to, HCA_RAW_STRIP_VLAN), OK);
    cqe = pass(e, tagged, (Request){ 0 }, plain);
    g_assert_cmphex(cqe.flags, ==, HCA_CQE_VLAN | HCA_CQE_CHECKSUM_OK);
    g_assert_cmphex(cqe.vlan, ==, 0xb123);
    g_assert_false(pass_plain(e, plain).flags & HCA_CQE_VLAN);
    pass_plain(e, frame_with(.length = 100, .tags = { 1, 2 }));
    assert_status(raw_set_options(e.to, 0), OK);
    pass_plain(e, tagged);
}

static Request large_send(const RawFrame *header, struct hca_sge payload)
{
    return (Request){
        .opcode = HCA_WQE_LSO,
        .frame = { .mss = MSS, .header_length = header->header_length },
        .header = header->bytes,
        .sge = { payload },
    };
}

static void check_large_send(Ends e, const char *source, uint16_t tag)
{
    enum {
        SEGMENTS = 40,
        LENGTH = SEGMENTS * MSS - 500
    };
    Region *data = region_new(e.card, LENGTH, 0);
    Region *room = region_new(e.card, SEGMENTS * 2 * KiB, ACCESS_ALL);
    Flow flow = { .source = source,
                  .id = 0xfffe,
                  .sequence = 0xffffff00,
                  .tcp_flags = TCP_ACK | TCP_CWR | TCP_PSH | TCP_FIN,
                  .unsummed = true };
    Request request = large_send(frame_of_flow(&flow), sge(data, 0, LENGTH));

    for (size_t i = 0; i < SEGMENTS; i++) {
        post_recv(e.to->qp, sge(room, i * 2 * KiB, 2 * KiB));
    }
    request.frame.flags = tag ? HCA_FRAME_INSERT_VLAN : 0;
    request.frame.vlan = flow.tags[0] = tag;
    qp_post(e.from->qp, &request);
    expect_done(e.from->qp, LSO);

    flow.unsummed = false;
    for (size_t i = 0; i < SEGMENTS; i++, flow.id++, flow.sequence += MSS) {
        RawFrame *segment;

        flow.payload = data->data + i * MSS;
        flow.length = MIN(MSS, LENGTH - i * MSS);
        flow.tcp_flags = TCP_ACK | (i ? 0 : TCP_CWR) |
                         (i == SEGMENTS - 1 ? TCP_PSH | TCP_FIN : 0);
        segment = frame_of_flow(&flow);
        expect_received(e.to->qp, segment->length);
        assert_holds(room, i * 2 * KiB, segment->bytes, segment->length);
    }
}

TEST(raw, large_send)
{
    Ends e = ends_new("");

    cites("raw-large-send");
    check_large_send(e, NULL, 0);
    check_large_send(e, IPV6, 0);
    check_large_send(e, NULL, 77);
}

/* The requests hold far more than the socket and the device can. */
TEST(raw, stalled_wire_loses_nothing)
{
    enum {
        SEGMENTS = 100,
        REQUESTS = 30
    };
    Wire *wire = wire_new("netdev");
    Raw *raw = raw_new(ethernet_bring_up(card_probe(wire->option)));
    Region *data = region_new(raw->qp->card, SEGMENTS * MSS, 0);
    Flow flow = { .to = (const uint8_t *)"\2other" };
    Request request =
        large_send(frame_of_flow(&flow), sge(data, 0, SEGMENTS * MSS));

    cites("raw-large-send");
    for (int i = 0; i < REQUESTS; i++) {
        request.unsignaled = i < REQUESTS - 1;
        qp_post(raw->qp, &request);
    }
    for (int i = 0; i < 20; i++) {
        cq_expect_none(raw->qp->send_cq);
    }
    flow.length = MSS;
    for (int i = 0; i < REQUESTS * SEGMENTS; i++) {
        WireFrame *sent = wire_next(wire);
        RawFrame *segment;

        flow.id = i % SEGMENTS;
        flow.sequence = flow.id * MSS;
        flow.payload = data->data + flow.sequence;
        segment = frame_of_flow(&flow);
        g_assert_cmpmem(sent->bytes, sent->length, segment->bytes,
                        segment->length);
    }
    expect_done(raw->qp, LSO);
}

TEST(raw, bad_requests)
{
    Ends e = ends_new("");
    Qp *qp = e.from->qp;
    Region *data = region_new(e.card, HCA_MAX_LSO_LENGTH, 0);
    Request request = large_send(frame_with(.id = 1), sge(data, 0, 5000));

    cites("raw-large-send");
    request.frame.mss = 0;
    qp_post(qp, &request);
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    request.frame.mss = MSS;
    request.frame.header_length--;
    qp_post(qp, &request);
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    request = large_send(frame_with(.protocol = IPPROTO_UDP), sge(data, 0, 9));
    qp_post(qp, &request);
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    request = large_send(frame_with(.id = 1), sge(data, 0, HCA_MAX_LSO_LENGTH));
    qp_post(qp, &request);
    expect_refusal(e.from, HCA_CQE_LOCAL_LENGTH);

    post(qp, SEND, .sge = { sge(data, HCA_MAX_LSO_LENGTH - 50, 60) });
    expect_refusal(e.from, HCA_CQE_LOCAL_PROTECTION);
    post(qp, SEND_IMMEDIATE, .sge = { sge(data, 0, 60) });
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    post(qp, WRITE, .sge = { sge(data, 0, 60) });
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    post(qp, SEND, .frame.flags = 2, .sge = { sge(data, 0, 60) });
    expect_broken(e.card, "wqe-layout");
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    g_assert_cmpuint(raw_drops(e.to), ==, 0);

    assert_status(raw_set_options(e.to, 2), BAD_PARAMETER);
    expect_broken(e.card, "reserved-zero");
}

TEST(raw, needs_ethernet)
{
    Card *card = card_new(NULL);
    Qp *qp;

    cites("raw-port");
    g_assert_false(card->caps.capabilities & HCA_CAP_RAW_PACKET);
    assert_status(qp_create(qp_prepare(card, HCA_QP_RAW)), UNSUPPORTED);

    card = card_new("ports=2,link2=roce");
    g_assert_true(card->caps.capabilities & HCA_CAP_RAW_PACKET);
    qp = qp_new(card, HCA_QP_RAW);
    assert_status(qp_modify(qp, HCA_QP_INIT, HCA_QP_ATTR_PORT), BAD_PARAMETER);
    assert_status(flow_create(qp, (struct hca_create_flow){ .port = 1 }, NULL),
                  BAD_PARAMETER);
    qp->attributes.port = 2;
    assert_status(
        qp_modify(qp, HCA_QP_INIT, HCA_QP_ATTR_PORT | HCA_QP_ATTR_QKEY),
        BAD_PARAMETER);
    qp_advance(qp, HCA_QP_RTS);
}

TEST(raw, without_offloads)
{
    Ends e = ends_new("vlan-offload=off,checksum=off");
    RawFrame *frame = frame_with(.length = 100);
    Request large = large_send(frame, sge(e.from->buffer, 0, 5000));

    cites("absent-features");
    g_assert_false(e.card->caps.capabilities & HCA_CAP_VLAN_OFFLOAD);
    assert_status(raw_set_options(e.to, HCA_RAW_STRIP_VLAN), UNSUPPORTED);
    raw_post(e.from, frame, (Request){ .frame.flags = HCA_FRAME_INSERT_VLAN });
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    raw_post(e.from, frame, (Request){ .flags = HCA_WQE_CHECKSUM });
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    qp_post(e.from->qp, &large);
    expect_refusal(e.from, HCA_CQE_LOCAL_OPERATION);
    g_assert_cmphex(pass_plain(e, frame).flags, ==, 0);
}
