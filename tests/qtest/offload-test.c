/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the adapter does for IPoIB: sums, large sends and loopback blocking. */
#include "driver/driver.h"

#define IPOIB_HEADER 4
#define TCP_FIN 0x01
#define TCP_PSH 0x08
#define TCP_ACK 0x10
#define MSS 1000
#define BUFFER 2048

typedef struct Segment {
    bool ipv6;
    bool udp;
    uint16_t id;
    uint32_t sequence;
    uint8_t flags;
    const uint8_t *payload;
    uint16_t length;
} Segment;

typedef struct Packet {
    uint8_t bytes[BUFFER];
    uint16_t header_length;
    uint16_t length;
} Packet;

/* RFC 1071's sum, folded. */
static uint16_t sum(uint32_t total, const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        total += i % 2 ? bytes[i] : bytes[i] << 8;
    }
    while (total >> 16) {
        total = (total & 0xffff) + (total >> 16);
    }
    return total;
}

/* Without `summed`, the checksums are nonsense. */
static Packet build(const Segment *segment, bool summed)
{
    size_t ip_length = segment->ipv6 ? 40 : 20;
    size_t addresses = segment->ipv6 ? 32 : 8;
    size_t header = segment->udp ? 8 : 20;
    size_t carried = header + segment->length;
    uint8_t protocol = segment->udp ? IPPROTO_UDP : IPPROTO_TCP;
    Packet packet = { .header_length = IPOIB_HEADER + ip_length + header };
    uint8_t *ip = packet.bytes + IPOIB_HEADER;
    uint8_t *transport = ip + ip_length;

    packet.length = packet.header_length + segment->length;
    stw_be_p(packet.bytes, segment->ipv6 ? 0x86dd : 0x0800);
    memset(transport - addresses, 0xa7, addresses);
    if (segment->ipv6) {
        ip[0] = 0x60;
        stw_be_p(ip + 4, carried);
        ip[6] = protocol;
    } else {
        ip[0] = 0x45;
        stw_be_p(ip + 2, ip_length + carried);
        stw_be_p(ip + 4, segment->id);
        ip[9] = protocol;
        stw_be_p(ip + 10, summed ? ~sum(0, ip, ip_length) : 0x1234);
    }
    stl_be_p(transport, 0x04d20050);
    if (segment->udp) {
        stw_be_p(transport + 4, carried);
    } else {
        stl_be_p(transport + 4, segment->sequence);
        transport[12] = 0x50;
        transport[13] = segment->flags;
    }
    memcpy(transport + header, segment->payload, segment->length);
    stw_be_p(transport + (segment->udp ? 6 : 16),
             summed ? ~sum(protocol + carried, transport - addresses,
                           addresses + carried)
                    : 0x1234);
    return packet;
}

/* Returns whether the device vouches for its checksums. */
static bool expect_packet(Pair *p, size_t buffer, const Packet *packet)
{
    struct hca_cqe cqe = expect_received(p->b, GRH_SIZE + packet->length);

    assert_holds(p->at_b, buffer + GRH_SIZE, packet->bytes, packet->length);
    return cqe.flags & HCA_CQE_CHECKSUM_OK;
}

static void send_packet(Pair *p, const Packet *packet, uint8_t flags)
{
    region_write(p->at_a, BUFFER, packet->bytes, packet->length);
    post_recv(p->b, sge(p->at_b, 0, BUFFER));
    post(p->a, SEND, .flags = flags, .datagram = datagram_to(p->b),
         .sge = { sge(p->at_a, BUFFER, 11),
                  sge(p->at_a, BUFFER + 11, packet->length - 11) });
    expect_done(p->a, SEND);
}

TEST(offload, checksums)
{
    Pair p = pair_new(HCA_QP_UD);
    uint8_t payload[333];

    cites("checksum-offload");
    memset(payload, 0xc3, sizeof(payload));
    for (int kind = 0; kind < 4; kind++) {
        Segment segment = { .ipv6 = kind & 1,
                            .udp = kind & 2,
                            .payload = payload,
                            .length = sizeof(payload) };
        Packet raw = build(&segment, false);
        Packet right = build(&segment, true);

        send_packet(&p, &raw, HCA_WQE_CHECKSUM);
        g_assert_true(expect_packet(&p, 0, &right));
        send_packet(&p, &raw, 0);
        g_assert_false(expect_packet(&p, 0, &raw));
        right.bytes[right.length - 1]++;
        send_packet(&p, &right, 0);
        g_assert_false(expect_packet(&p, 0, &right));
    }
}

static Request large_send(const Pair *p, const Packet *header, uint32_t length)
{
    Request request = {
        .opcode = HCA_WQE_LSO,
        .datagram = datagram_to(p->b),
        .header = header->bytes,
        .sge = { sge(p->at_a, 0, 7), sge(p->at_a, 7, length - 7) },
    };

    request.datagram.mss = MSS;
    request.datagram.header_length = header->header_length;
    return request;
}

TEST(offload, large_send)
{
    const uint32_t length = 3 * MSS + 11;
    Pair p = pair_new(HCA_QP_UD);

    cites("large-send");
    for (int ipv6 = 0; ipv6 < 2; ipv6++) {
        Segment segment = { .ipv6 = ipv6,
                            .id = 0xfffe,
                            .sequence = UINT32_MAX - MSS,
                            .flags = TCP_ACK | TCP_PSH | TCP_FIN,
                            .payload = p.at_a->data };
        Packet header = build(&segment, false);
        Request request = large_send(&p, &header, length);

        for (size_t i = 0; i < 4; i++) {
            post_recv(p.b, sge(p.at_b, i * BUFFER, BUFFER));
        }
        qp_post(p.a, &request);
        expect_done(p.a, LSO);
        for (size_t i = 0; i < 4; i++) {
            Packet packet;

            segment.length = i < 3 ? MSS : 11;
            segment.flags = i < 3 ? TCP_ACK : TCP_ACK | TCP_PSH | TCP_FIN;
            packet = build(&segment, true);
            g_assert_true(expect_packet(&p, i * BUFFER, &packet));
            segment.id++;
            segment.sequence += MSS;
            segment.payload += MSS;
        }
        cq_expect_none(p.a->send_cq);
    }
}

static void assert_refused(Pair *p, const Request *request, uint8_t status)
{
    qp_post(p->a, request);
    expect_completion(p->a, p->a->send_cq, status);
    cq_expect_none(p->b->recv_cq);
    assert_status(qp_modify(p->a, HCA_QP_RTS, 0), OK);
}

TEST(offload, large_send_refused)
{
    Pair p = pair_new(HCA_QP_UD);
    Packet tcp = build(&(Segment){ .payload = p.at_a->data }, false);
    Packet udp =
        build(&(Segment){ .udp = true, .payload = p.at_a->data }, false);
    Request request = large_send(&p, &udp, 9000);

    cites("large-send");
    post_recv(p.b, sge(p.at_b, 0, 9000));
    assert_refused(&p, &request, HCA_CQE_LOCAL_OPERATION);
    request = large_send(&p, &tcp, 9000);
    request.datagram.mss = 0;
    assert_refused(&p, &request, HCA_CQE_LOCAL_OPERATION);
    request.datagram.mss = 4096;
    assert_refused(&p, &request, HCA_CQE_LOCAL_LENGTH);
    request.datagram.mss = MSS;
    request.datagram.header_length = HCA_MAX_LSO_HEADER + 1;
    assert_refused(&p, &request, HCA_CQE_LOCAL_OPERATION);
    expect_broken(p.a->card, "wqe-layout");
}

TEST(offload, loopback_blocked)
{
    struct hca_wqe_datagram group = {
        .av = { .flags = HCA_AV_GRH, .dlid = 0xc000, .dgid = { 0xff, 0x12 } },
        .qpn = 0xffffff,
        .qkey = QP_QKEY,
    };
    Card *card = card_new(NULL);
    Qp *deaf = qp_prepare(card, HCA_QP_UD);
    Pair p;

    cites("block-loopback");
    deaf->input->flags = HCA_QP_BLOCK_LOOPBACK;
    p = pair_of(deaf, qp_prepare(card, HCA_QP_UD));
    qp_connect(p.a, p.b);
    assert_status(qp_multicast(p.a, HCA_CMD_ATTACH_MULTICAST, group.av.dgid),
                  OK);
    assert_status(qp_multicast(p.b, HCA_CMD_ATTACH_MULTICAST, group.av.dgid),
                  OK);
    post_recv(p.a, sge(p.at_a, 0, 100));
    post_recv(p.b, sge(p.at_b, 0, 100));

    post(p.a, SEND, .inline_data = "from a", .inline_length = 6,
         .datagram = group);
    expect_received(p.b, GRH_SIZE + 6);
    assert_holds(p.at_b, GRH_SIZE, "from a", 6);
    cq_expect_none(p.a->recv_cq);
    post(p.b, SEND, .inline_data = "from b", .inline_length = 6,
         .datagram = group);
    expect_received(p.a, GRH_SIZE + 6);
    assert_holds(p.at_a, GRH_SIZE, "from b", 6);
    region_ignore(p.at_a, 0, GRH_SIZE);
    region_ignore(p.at_b, 0, GRH_SIZE);
}
