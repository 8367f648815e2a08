/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RoCE between two adapters, and frame by frame against another station. */
#include "driver/driver.h"
#include "driver/roce.h"

#define TIMEOUT 14
#define TIMEOUT_NS (4096LL << TIMEOUT)

static const struct {
    HcaFraming framing;
    uint8_t type;
    uint8_t network;
    const char *a;
    const char *b;
    const char *group;
} kinds[] = {
    { HCA_FRAMING_IPV4, HCA_GID_ROCE_V2, HCA_NETWORK_IPV4, "192.0.2.1",
      "192.0.2.2", "239.129.2.3" },
    { HCA_FRAMING_IPV6, HCA_GID_ROCE_V2, HCA_NETWORK_IPV6, "2001:db8::1",
      "2001:db8::2", "ff12::102:304" },
    { HCA_FRAMING_ROCE_V1, HCA_GID_ROCE_V1, HCA_NETWORK_ROCE_V1, "192.0.2.1",
      "192.0.2.2", "ff0e::ffff:239.1.2.3" },
};

static void two_cards(const char *first, const char *second, Card **a, Card **b)
{
    *a = card_probe(first);
    *b = card_bring_up(card_probe(second));
    ethernet_bring_up(*a);
    port_await(*b, 1, PORT_ACTIVE);
    assert_status(ethernet_set_mtu(*b, JUMBO_MTU), OK);
}

static void cabled(Card **a, Card **b)
{
    const char *end = test_format("link1=roce,cable1=%s", test_path("cable"));

    two_cards(end, end, a, b);
}

static void give_addresses(Card *a, Card *b, size_t kind, uint16_t vlan)
{
    gid_add(a, kinds[kind].type, kinds[kind].a, vlan);
    gid_add(b, kinds[kind].type, kinds[kind].b, vlan);
}

static void run_remote_operations(Pair *p)
{
    uint64_t word;

    assert_reaches(p, remote(p->at_b, 3), 50001, p->at_b, 3);
    post(p->a, READ, .sge = { sge(p->at_a, 300, 5001) },
         .remote = remote(p->at_b, 55000));
    expect_done(p->a, READ);
    assert_holds(p->at_a, 300, p->at_b->data + 55000, 5001);

    memcpy(&word, p->at_b->data + 60000, sizeof(word));
    post(p->a, FETCH_ADD, .sge = { sge(p->at_a, 8000, 8) },
         .remote = remote(p->at_b, 60000), .atomic = { 5 });
    expect_done(p->a, FETCH_ADD);
    assert_holds(p->at_a, 8000, &word, sizeof(word));
    word += 5;
    assert_holds(p->at_b, 60000, &word, sizeof(word));
}

static void run_every_transport(Card *a, Card *b)
{
    cites("roce-transports");
    for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        Pair p;

        give_addresses(a, b, kind, kind);
        p = roce_pair(a, b, HCA_QP_RC);
        roce_exchange(&p, 0);
        roce_exchange(&p, 60001);
        run_remote_operations(&p);
        p = roce_pair(a, b, HCA_QP_UC);
        roce_exchange(&p, 60002);
        p = roce_pair(a, b, HCA_QP_UD);
        g_assert_cmpuint(roce_exchange(&p, 4096).network, ==,
                         kinds[kind].network);
    }
}

TEST(roce, on_a_cable)
{
    Card *a;
    Card *b;
    Pair p;

    cabled(&a, &b);
    run_every_transport(a, b);
    p = roce_pair(a, b, HCA_QP_GSI);
    roce_exchange(&p, HCA_MAD_SIZE);

    cites("ethernet-counters");
    g_assert_cmpuint(ethernet_counters(a).port_sent_frames, >, 3 * 160);
    expect_counted(b, port_received_frames,
                   ethernet_counters(a).port_sent_frames);
    expect_counted(b, port_received_bytes,
                   ethernet_counters(a).port_sent_bytes);
}

static const char *datagram_back_end(const char *own, const char *peer)
{
    return test_format("netdev=n -netdev dgram,id=n,local.type=unix,"
                       "remote.type=unix,local.path=%s,remote.path=%s",
                       own, peer);
}

TEST(roce, on_a_back_end)
{
    const char *first = test_path("first");
    const char *second = test_path("second");
    Card *a;
    Card *b;

    two_cards(datagram_back_end(first, second),
              datagram_back_end(second, first), &a, &b);
    run_every_transport(a, b);
}

TEST(roce, in_loopback)
{
    Card *card = ethernet_bring_up(card_probe("link1=roce"));

    run_every_transport(card, card);
    g_assert_cmpuint(ethernet_counters(card).port_sent_frames, ==, 0);
}

TEST(roce, headers_on_the_wire)
{
    for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        Facing *f = facing_new("", HCA_QP_UD, kinds[kind].framing);
        struct hca_address_vector *av = &f->qp->attributes.path.av;
        bool has_udp = kinds[kind].framing != HCA_FRAMING_ROCE_V1;
        HcaPacket packet;

        cites("roce-addressing");
        gid_add(f->card, kinds[kind].type, kind ? "2001:db8::7" : "192.0.2.7",
                100);
        av->sl = 13;
        av->traffic_class = 0xaa;
        av->hop_limit = 9;
        av->flow_label = 0x12345;
        facing_post_send(f, 1);
        packet = wire_next_packet(f->wire);
        g_assert_cmpint(packet.framing, ==, kinds[kind].framing);
        g_assert_cmpmem(&packet.ethernet.destination, 6, av->dmac, 6);
        g_assert_cmpmem(&packet.ethernet.source, 6, ethernet_mac(f->card).raw,
                        6);
        g_assert_cmphex(packet.ethernet.tag, ==, 5 << 13 | 100);
        g_assert_cmpmem(&packet.sgid, 16, port_gid(f->card, 1, 0).gid, 16);
        g_assert_cmpmem(&packet.dgid, 16, av->dgid, 16);
        g_assert_cmphex(packet.traffic_class, ==, 0xaa);
        g_assert_cmpuint(packet.hop_limit, ==, 9);
        g_assert_cmphex(packet.flow_label, ==, kind ? 0x12345 : 0);
        g_assert_cmphex(packet.udp_source_port, ==, has_udp ? 0xe341 : 0);

        av->udp_source_port = 1234;
        facing_post_send(f, 1);
        g_assert_cmpuint(wire_next_packet(f->wire).udp_source_port, ==,
                         has_udp ? 1234 : 0);
    }
}

TEST(roce, unsendable)
{
    Facing *f = facing_new("", HCA_QP_UD, HCA_FRAMING_IPV4);
    struct hca_address_vector *av = &f->qp->attributes.path.av;
    struct hca_address_vector good = *av;
    Qp *connected = qp_new(f->card, HCA_QP_RC);

    cites("roce-discards");
    /* IPv4, UDP, BTH, DETH and ICRC leave so much of 1000 bytes. */
    assert_status(ethernet_set_mtu(f->card, 1000), OK);
    facing_post_send(f, 948);
    g_assert_cmpuint(wire_next(f->wire)->length, ==, 1014);
    facing_post_send(f, 949);
    av->sgid_index = 1;
    facing_post_send(f, 1);
    *av = good;
    av->dgid[0] = 0x20;
    facing_post_send(f, 1);
    expect_counted(f->card, send_discards, 3);
    g_assert_false(wire_has_frame(f->wire, f->card->vm));

    cites("roce-addressing");
    qp_advance(connected, HCA_QP_INIT);
    assert_status(
        qp_modify(connected, HCA_QP_RTR, qp_required(connected, HCA_QP_RTR)),
        BAD_PARAMETER);
    for (int i = 0; i < 4; i++) {
        expect_done(f->qp, SEND);
    }
    av->sgid_index = HCA_ETHERNET_GIDS;
    facing_post_send(f, 1);
    expect_send_error(f->qp, LOCAL_OPERATION);
}

TEST(roce, datagram_tells_its_source)
{
    static const uint8_t zeros[20];

    for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        Facing *f = facing_new("", HCA_QP_UD, kinds[kind].framing);
        HcaPacket *packet = &f->from_station;
        size_t unused = kind ? 0 : sizeof(zeros);
        struct hca_cqe cqe;

        cites("roce-completion");
        g_assert_cmphex(facing_hears_hello(f).flags, ==, HCA_CQE_GRH);
        gid_add(f->card, kinds[kind].type, kind ? "2001:db8::1" : "192.0.2.1",
                7);
        packet->ethernet.tagged = true;
        packet->ethernet.tag = 3 << 13 | 7;
        packet->ipv4_id = 0x4567;
        packet->traffic_class = 0x28;
        cqe = facing_hears_hello(f);
        g_assert_cmphex(cqe.flags, ==, HCA_CQE_GRH | HCA_CQE_VLAN);
        g_assert_cmpuint(cqe.vlan, ==, 7);
        g_assert_cmpuint(cqe.sl, ==, 3);
        g_assert_cmpuint(cqe.network, ==, kinds[kind].network);
        g_assert_cmpuint(cqe.source_qpn, ==, STATION_QPN);
        g_assert_cmpmem(cqe.smac, 6, STATION_MAC.raw, 6);
        assert_holds(f->region, 0, zeros, unused);
        assert_holds(f->region, unused, wire_frame_of(packet)->bytes + 18,
                     GRH_SIZE - unused);
    }
}

TEST(roce, multicast)
{
    Card *a;
    Card *b;

    cabled(&a, &b);
    cites("roce-multicast");
    for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
        HcaGid group = gid_of(kinds[kind].group);
        Pair p = pair_between(a, b, HCA_QP_UD);
        struct hca_wqe_datagram target = {
            .av = { .port = 1, .flags = HCA_AV_GRH },
            .qpn = HCA_MULTICAST_QPN,
            .qkey = QP_QKEY,
        };

        give_addresses(a, b, kind, 0);
        qp_connect(p.a, p.b);
        memcpy(target.av.dgid, &group, sizeof(group));
        assert_status(qp_multicast(p.a, HCA_CMD_ATTACH_MULTICAST, group.raw),
                      OK);
        assert_status(qp_multicast(p.b, HCA_CMD_ATTACH_MULTICAST, group.raw),
                      OK);
        post_recv(p.a, sge(p.at_a, 1000, 100));
        post_recv(p.b, sge(p.at_b, 1000, 100));
        post(p.a, SEND, .sge = { sge(p.at_a, 0, 10) }, .datagram = target);
        expect_received(p.a, GRH_SIZE + 10);
        expect_received(p.b, GRH_SIZE + 10);
        region_ignore(p.at_a, 1000, GRH_SIZE);
        region_ignore(p.at_b, 1000, GRH_SIZE);
        assert_holds(p.at_a, 1000 + GRH_SIZE, p.at_a->data, 10);
        assert_holds(p.at_b, 1000 + GRH_SIZE, p.at_a->data, 10);

        give_addresses(a, a, kind, 5);
        post_recv(p.b, sge(p.at_b, 2000, 100));
        post(p.a, SEND, .sge = { sge(p.at_a, 0, 10) }, .datagram = target);
        expect_counted(b, port_received_frames, 2 * (kind + 1));
        cq_expect_none(p.b->recv_cq);
    }
}

TEST(roce, multicast_macs)
{
    static const uint8_t macs[][6] = { { 0x01, 0x00, 0x5e, 1, 2, 3 },
                                       { 0x33, 0x33, 1, 2, 3, 4 } };

    cites("roce-multicast");
    for (size_t kind = 0; kind < ARRAY_SIZE(macs); kind++) {
        Facing *f = facing_new("", HCA_QP_UD, kinds[kind].framing);

        memcpy(f->qp->attributes.path.av.dgid, gid_of(kinds[kind].group).raw,
               16);
        facing_post_send(f, 1);
        g_assert_cmpmem(wire_next(f->wire)->bytes, 6, macs[kind], 6);
    }
}

TEST(roce, damaged_frames)
{
    static const uint8_t payload[2000];
    Facing *f = facing_new("", HCA_QP_UC, HCA_FRAMING_IPV4);
    HcaPacket long_packet = f->from_station;
    WireFrame *frame = wire_frame_of(&f->from_station);
    size_t length = frame->length;

    cites("roce-bad-frames");
    post_recv(f->qp, sge(f->region, 0, 100));
    frame->length = 13;
    wire_send(f->wire, frame);
    expect_counted(f->card, port_too_short, 1);
    frame->length = length - 1;
    wire_send(f->wire, frame);
    expect_counted(f->card, malformed, 1);

    frame->length = length;
    frame->bytes[24] ^= 1; /* the IP header's checksum */
    wire_send(f->wire, frame);
    expect_counted(f->card, malformed, 2);
    frame->bytes[24] ^= 1;
    frame->bytes[55] ^= 1; /* the payload */
    wire_send(f->wire, frame);
    expect_counted(f->card, bad_icrc, 1);

    assert_status(ethernet_set_mtu(f->card, 1500), OK);
    long_packet.payload = payload;
    long_packet.length = sizeof(payload);
    wire_send_packet(f->wire, &long_packet);
    wire_send(f->wire, wire_frame_new(1515));
    wire_send(f->wire, wire_frame_new(69000));
    wire_send(f->wire, wire_frame_new(1514));
    expect_counted(f->card, unclaimed, 1);
    expect_counted(f->card, too_long, 3);

    cq_expect_none(f->qp->recv_cq);
    facing_hears_hello(f);
}

TEST(roce, misaddressed_frames)
{
    Facing *f = facing_new("", HCA_QP_UC, HCA_FRAMING_IPV6);
    HcaPacket bad[8];

    cites("roce-bad-frames");
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        bad[i] = f->from_station;
    }
    bad[0].ethernet.destination.raw[5] ^= 1;
    bad[1].ethernet.destination.raw[0] |= 1;
    bad[2].ethernet.tagged = true;
    bad[2].ethernet.tag = 9;
    bad[3].dgid.raw[15]++;
    bad[4].sgid.raw[0]++;
    bad[5].framing = HCA_FRAMING_ROCE_V1;
    bad[6].dest_qpn++;
    bad[7].dest_qpn = 0;
    post_recv(f->qp, sge(f->region, 0, 100));
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        wire_send_packet(f->wire, &bad[i]);
    }
    expect_counted(f->card, unknown_qp, 2);
    expect_counted(f->card, wrong_address, 6);
    cq_expect_none(f->qp->recv_cq);

    /* A tag that holds only a priority is no VLAN. */
    f->from_station.ethernet.tagged = true;
    f->from_station.ethernet.tag = 4 << 13;
    facing_hears_hello(f);
}

static HcaPacket cnp_from_station(const Facing *f)
{
    static const uint8_t reserved[HCA_CNP_PAYLOAD];
    HcaPacket cnp = f->from_station;

    cnp.opcode = (HcaOpcode){ .transport = HCA_TRANSPORT_CNP };
    cnp.payload = reserved;
    cnp.length = sizeof(reserved);
    return cnp;
}

static void expect_cnp(Facing *f)
{
    HcaPacket cnp = wire_next_packet(f->wire);

    g_assert_cmpint(cnp.opcode.transport, ==, HCA_TRANSPORT_CNP);
    g_assert_cmpuint(cnp.dest_qpn, ==, STATION_QPN);
    g_assert_cmpmem(&cnp.dgid, 16, &f->from_station.sgid, 16);
    g_assert_cmpmem(&cnp.ethernet.destination, 6, STATION_MAC.raw, 6);
    g_assert_cmphex(cnp.traffic_class, ==, 48 << 2);
}

TEST(roce, congestion)
{
    const enum hca_qp_type types[] = { HCA_QP_RC, HCA_QP_UD };

    cites("roce-congestion");
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        Facing *f = facing_new("", types[i], kinds[i].framing);
        HcaPacket cnp = cnp_from_station(f);

        f->from_station.traffic_class = 2;
        facing_hears_hello(f);
        g_assert_false(wire_has_frame(f->wire, f->card->vm));
        f->from_station.traffic_class = HCA_ECN_MARKED;
        facing_hears_hello(f);
        expect_cnp(f);
        facing_hears_hello(f);
        g_assert_false(wire_has_frame(f->wire, f->card->vm));
        vm_step(f->card->vm, 50 * MICROSECOND);
        facing_hears_hello(f);
        expect_cnp(f);

        cnp.traffic_class = HCA_ECN_MARKED;
        wire_send_packet(f->wire, &cnp);
        expect_counted(f->card, cnps_received, 1);
        expect_counted(f->card, ecn_marked, 3);
        expect_counted(f->card, cnps_sent, 2);
    }
}

TEST(roce, without_cnps)
{
    Facing *f = facing_new("cnp=off,", HCA_QP_RC, HCA_FRAMING_IPV4);
    HcaPacket cnp = cnp_from_station(f);

    cites("roce-congestion");
    g_assert_false(f->card->caps.capabilities & HCA_CAP_CNP);
    wire_send_packet(f->wire, &cnp);
    f->from_station.traffic_class = HCA_ECN_MARKED;
    facing_hears_hello(f);
    g_assert_false(wire_has_frame(f->wire, f->card->vm));
    expect_counted(f->card, ecn_marked, 1);
    g_assert_cmpuint(ethernet_counters(f->card).cnps_received, ==, 0);
}

static void acknowledge(Facing *f, uint8_t syndrome, uint32_t psn)
{
    HcaPacket ack = f->from_station;

    ack.opcode.operation = HCA_OP_ACK;
    ack.length = 0;
    ack.syndrome = syndrome;
    ack.psn = psn;
    wire_send_packet(f->wire, &ack);
}

/* The 1 KiB packets from `first` to before `end` must come, and no others. */
static void expect_packets(Facing *f, const Region *from, unsigned first,
                           unsigned end)
{
    for (unsigned i = first; i < end; i++) {
        HcaPacket packet = wire_next_packet(f->wire);

        g_assert_cmpuint(packet.psn, ==,
                         hca_psn_add(f->qp->attributes.send_psn, i));
        g_assert_cmpmem(packet.payload, packet.length, from->data + i * KiB,
                        KiB);
    }
    g_assert_false(wire_has_frame(f->wire, f->card->vm));
}

TEST(roce, window_and_losses)
{
    Facing *f = facing_new("", HCA_QP_RC, HCA_FRAMING_IPV4);
    Region *from = region_new(f->card, 200 * KiB, ACCESS_ALL);
    uint32_t psn = f->qp->attributes.send_psn;

    cites("roce-window");
    qp_reset(f->qp);
    f->qp->attributes.path.timeout = TIMEOUT;
    qp_advance(f->qp, HCA_QP_RTS);
    post(f->qp, SEND, .sge = { sge(from, 0, 200 * KiB) });
    expect_packets(f, from, 0, 128);
    acknowledge(f, HCA_NAK_SEQUENCE, hca_psn_add(psn, 100));
    expect_packets(f, from, 100, 200);
    vm_step(f->card->vm, TIMEOUT_NS);
    expect_packets(f, from, 100, 200);
    acknowledge(f, HCA_ACK_NO_CREDITS, hca_psn_add(psn, 199));
    expect_done(f->qp, SEND);
}

TEST(roce, duplicate_before_a_read)
{
    Facing *f = facing_new("", HCA_QP_RC, HCA_FRAMING_IPV4);
    HcaPacket send = f->from_station;
    HcaPacket read;
    HcaPacket ack;

    cites("duplicate-ack");
    facing_hears_hello(f);
    read = f->from_station;
    read.opcode.operation = HCA_OP_READ;
    read.length = 0;
    for (int i = 0; i < 2; i++) {
        wire_send_packet(f->wire, &read);
        g_assert_cmpuint(wire_next_packet(f->wire).psn, ==, read.psn);
        read.psn = hca_psn_add(read.psn, 1);
    }
    f->from_station.psn = read.psn;
    facing_hears_hello(f);
    wire_send_packet(f->wire, &send);
    ack = wire_next_packet(f->wire);
    g_assert_cmpint(ack.opcode.operation, ==, HCA_OP_ACK);
    g_assert_cmpuint(ack.psn, ==, send.psn);
}
