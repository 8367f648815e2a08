/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow rules, and receive-side scaling. */
#include "driver/driver.h"
#include "driver/raw.h"
#include "driver/roce.h"

#define IPV6 "2001:db8::1"
#define ALL_RSS_FIELDS 0xff
#define RSS_ADDRESSES 0x0f

/* None of the QPs has a receive, so their drops say which ones got a frame. */
typedef struct Bench {
    Card *card;
    Raw *sender;
    Raw *raws[8];
    uint64_t drops[8];
    unsigned count;
} Bench;

static Bench *bench_new(void)
{
    Bench *bench = test_alloc(sizeof(*bench));

    bench->card = raw_card_new("");
    bench->sender = raw_new(bench->card);
    return bench;
}

static Raw *bench_add(Bench *bench)
{
    return bench->raws[bench->count++] = raw_new(bench->card);
}

/* A digit for each QP: how many copies it got. */
static char *copies(Bench *bench, const RawFrame *frame)
{
    char *digits = test_alloc(bench->count + 1);

    raw_send(bench->sender, frame);
    for (unsigned i = 0; i < bench->count; i++) {
        uint64_t drops = raw_drops(bench->raws[i]);

        digits[i] = '0' + drops - bench->drops[i];
        bench->drops[i] = drops;
    }
    return digits;
}

#define assert_copies(bench, digits, ...) \
    g_assert_cmpstr(copies(bench, frame_with(__VA_ARGS__)), ==, digits)

static void flow_destroy(Card *card, uint32_t handle)
{
    assert_status(command_on(card, HCA_CMD_DESTROY_FLOW, handle), OK);
}

/* A rule with every bit of one field must take `hit`, and leave `miss`. */
static void check_field(Bench *bench, size_t offset, const char *value,
                        size_t size, const RawFrame *hit, const RawFrame *miss)
{
    struct hca_create_flow rule = { 0 };
    uint32_t handle;

    memcpy((uint8_t *)&rule.value + offset, value, size);
    memset((uint8_t *)&rule.mask + offset, 0xff, size);
    rule.mask.layers &= (HCA_LAYER_UDP << 1) - 1;
    handle = flow_new(bench->raws[0]->qp, rule);
    g_assert_cmpstr(copies(bench, hit), ==, "1");
    g_assert_cmpstr(copies(bench, miss), ==, "0");
    flow_destroy(bench->card, handle);
    g_assert_cmpstr(copies(bench, hit), ==, "0");
}

TEST(steering, fields)
{
    Bench *bench = bench_new();
    RawFrame *usual = frame_with(.length = 10);
    RawFrame *altered = frame_with(.length = 10);

#define CHECK(field, value, hit, miss)                                 \
    check_field(bench, offsetof(struct hca_flow_fields, field), value, \
                sizeof(value) - 1, hit, miss)
#define TAKES(field, value, ...) \
    CHECK(field, value, frame_with(__VA_ARGS__), usual)

    cites("flow-match");
    bench_add(bench);
    TAKES(destination_mac, "\1group", .to = (const uint8_t *)"\1group");
    altered->bytes[11]++;
    CHECK(source_mac, "\x02\x11\x22\x33\x44\x55", usual, altered);
    TAKES(vlan, "\xa0\x07", .tags = { 0xa007, 9 });
    TAKES(ethertype, "\x86\xdd", .source = IPV6, .tags = { 1, 2 });
    TAKES(source_ip, "\x0a\1\2\3", .source = "10.1.2.3");
    TAKES(destination_ip, "\x0a\1\2\3", .destination = "10.1.2.3");
    CHECK(source_ip, "\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\1",
          frame_with(.source = IPV6), frame_with(.source = "2001:db8::3"));
    CHECK(destination_ip, "\x20\1\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\2",
          frame_with(.source = IPV6),
          frame_with(.source = IPV6, .destination = IPV6));
    TAKES(source_port, "\x12\x34", .source_port = 0x1234);
    TAKES(destination_port, "\x12\x34", .source = IPV6, .protocol = IPPROTO_UDP,
          .destination_port = 0x1234);
    TAKES(flow_label, "\0\x0a\xbc\xde", .source = IPV6, .label = 0xabcde,
          .traffic_class = 0xff);
    TAKES(protocol, "\x11", .protocol = IPPROTO_UDP);
    TAKES(protocol, "\x3b", .source = IPV6, .protocol = IPPROTO_NONE);
    TAKES(traffic_class, "\xb9", .traffic_class = 0xb9);
    TAKES(traffic_class, "\xb9", .source = IPV6, .traffic_class = 0xb9);
    altered->bytes[22]--;
    CHECK(hop_limit, "\x40", frame_with(.source = IPV6), altered);
    TAKES(ipv4_flags, "\2", .fragment = 0x4000);
    TAKES(layers, "\x15", .source = IPV6, .protocol = IPPROTO_UDP,
          .tags = { 1 });
    /* A fragment has no ports. */
    CHECK(layers, "\x0a", usual, frame_with(.fragment = 0x2000));
    CHECK(source_port, "\0\7", frame_with(.source_port = 7),
          frame_with(.source_port = 7, .fragment = 1));
}

TEST(steering, masks)
{
    Bench *bench = bench_new();

    cites("flow-match");
    steer(bench_add(bench), .value.source_ip = { 10, 1, 99 },
          .mask.source_ip = { 0xff, 0xff }, .value.layers = HCA_LAYER_UDP,
          .mask.layers = HCA_LAYER_UDP);
    assert_copies(bench, "1", .source = "10.1.2.3", .protocol = IPPROTO_UDP);
    assert_copies(bench, "0", .source = "10.2.2.3", .protocol = IPPROTO_UDP);
    assert_copies(bench, "0", .source = "10.1.2.3");
}

#define FROM_PORT(port) \
    .value.source_port = cpu_to_be16(port), .mask.source_port = 0xffff

TEST(steering, priorities)
{
    Bench *bench = bench_new();
    Raw *twice;

    cites("flow-order");
    steer(bench_add(bench), .priority = UINT32_MAX);
    steer(bench_add(bench), .priority = 5, FROM_PORT(1));
    twice = bench_add(bench);
    steer(twice, .priority = 5, FROM_PORT(1));
    steer(twice, .priority = 5, FROM_PORT(1));
    steer(twice, .priority = 6, FROM_PORT(2));
    steer(bench_add(bench), .priority = 4, FROM_PORT(2));
    steer(bench_add(bench), .flags = HCA_FLOW_PASS_ON, FROM_PORT(3));
    assert_copies(bench, "10000", .source_port = 9);
    assert_copies(bench, "01100", .source_port = 1);
    assert_copies(bench, "00010", .source_port = 2);
    assert_copies(bench, "10001", .source_port = 3);
}

TEST(steering, defaults_and_sniffers)
{
    Bench *bench = bench_new();
    const uint8_t *own = raw_mac(bench->card);
    uint32_t multicast;

    cites("flow-order");
    steer(bench_add(bench), .type = HCA_FLOW_DEFAULT);
    multicast = steer(bench_add(bench), .type = HCA_FLOW_MULTICAST_DEFAULT,
                      .priority = 9);
    steer(bench_add(bench), .priority = UINT32_MAX, FROM_PORT(1));
    assert_copies(bench, "100", .to = own);
    assert_copies(bench, "010", .source_port = 2);
    assert_copies(bench, "001", .source_port = 1);
    flow_destroy(bench->card, multicast);

    cites("flow-sniffer");
    steer(bench_add(bench), .type = HCA_FLOW_SNIFFER);
    steer(bench_add(bench), .type = HCA_FLOW_SNIFFER, .priority = 1);
    assert_copies(bench, "10011", .source_port = 2);
    assert_copies(bench, "00111", .source_port = 1);
}

static void expect_sniffed(Raw *sniffer, const WireFrame *frame)
{
    expect_received(sniffer->qp, frame->length);
    assert_holds(sniffer->buffer, 0, frame->bytes, frame->length);
}

TEST(steering, only_sniffers_see_roce)
{
    Facing *f = facing_new("", HCA_QP_UC, HCA_FRAMING_IPV6);
    WireFrame *hello = wire_frame_of(&f->from_station);
    RawFrame *plain = frame_with(.length = 100);
    WireFrame *arriving = wire_frame_new(plain->length);
    Raw *listener = raw_new_listener(f->card);
    Raw *sniffer = raw_new(f->card);

    cites("flow-sniffer");
    steer(sniffer, .type = HCA_FLOW_SNIFFER);
    raw_listen(sniffer);
    facing_hears_hello(f);
    expect_sniffed(sniffer, hello);

    /* Of a burst's three packets, it has room for the first. */
    raw_listen(sniffer);
    facing_post_send(f, 3 * KiB);
    expect_done(f->qp, SEND);
    expect_sniffed(sniffer, wire_next(f->wire));
    g_assert_cmpuint(raw_drops(sniffer), ==, 2);
    g_assert_cmpuint(raw_drops(listener), ==, 0);

    raw_listen(sniffer);
    raw_listen(listener);
    memcpy(arriving->bytes, plain->bytes, plain->length);
    wire_send(f->wire, arriving);
    expect_frame(sniffer, plain);
    expect_frame(listener, plain);
}

TEST(steering, sniffers_see_looped_roce_once)
{
    Card *card = ethernet_bring_up(card_probe("link1=roce"));
    Raw *sniffer = raw_new(card);
    Pair pair;

    cites("flow-sniffer");
    gid_add(card, HCA_GID_ROCE_V2, "192.0.2.1", 0);
    pair = roce_pair(card, card, HCA_QP_UC);
    steer(sniffer, .type = HCA_FLOW_SNIFFER);
    roce_exchange(&pair, 100);
    g_assert_cmpuint(raw_drops(sniffer), ==, 1);
}

TEST(steering, limit_and_life)
{
    Card *card = raw_card_new("");
    Qp *qp = qp_new(card, HCA_QP_RAW);
    uint64_t objects = card_property(card, "objects");
    struct hca_create_flow any = { 0 };
    uint32_t handle = 0;

    cites("object-limits");
    for (int i = 0; i < HCA_MAX_FLOWS; i++) {
        handle = flow_new(qp, any);
    }
    assert_status(flow_create(qp, any, NULL), LIMIT);
    flow_destroy(card, handle);
    handle = flow_new(qp, any);

    cites("flow-life");
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, qp->handle), OK);
    g_assert_cmpuint(card_property(card, "objects"), ==, objects - 1);
    assert_status(command_on(card, HCA_CMD_DESTROY_FLOW, handle), BAD_HANDLE);
    expect_broken(card, "live-handle");

    raw_new_listener(card);
    card_function_reset(card);
    g_assert_cmpuint(card_property(card, "objects"), ==, 0);
}

TEST(steering, bad_rules)
{
    Card *card = raw_card_new("");
    Qp *qp = qp_new(card, HCA_QP_RAW);

#define REFUSED(qp, ...)                                                \
    assert_status(                                                      \
        flow_create(qp, (struct hca_create_flow){ __VA_ARGS__ }, NULL), \
        BAD_PARAMETER)

    REFUSED(qp_new(card, HCA_QP_UD), .port = 1);
    REFUSED(qp, .port = 2);
    REFUSED(qp, .type = HCA_FLOW_SNIFFER + 1);
    REFUSED(qp, .type = HCA_FLOW_DEFAULT, FROM_PORT(1));
    REFUSED(qp, .flags = 2);
    expect_broken(card, "reserved-zero");
    REFUSED(qp, .mask.layers = 0x20);
    expect_broken(card, "reserved-zero");
    REFUSED(qp, .value.reserved = { 1 });
    expect_broken(card, "reserved-zero");
}

/* The key and the vectors of Microsoft's RSS verification suite. */
static const uint8_t rss_key[HCA_RSS_KEY_SIZE] = {
    0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2, 0x41, 0x67,
    0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0, 0xd0, 0xca, 0x2b, 0xcb,
    0xae, 0x7b, 0x30, 0xb4, 0x77, 0xcb, 0x2d, 0xa3, 0x80, 0x30,
    0xf2, 0x0c, 0x6a, 0x42, 0xb7, 0x3b, 0xbe, 0xac, 0x01, 0xfa,
};

static const struct {
    const char *source;
    const char *destination;
    uint16_t source_port;
    uint16_t destination_port;
    uint32_t of_addresses;
    uint32_t with_ports;
} vectors[] = {
    { "66.9.149.187", "161.142.100.80", 2794, 1766, 0x323e8fc2, 0x51ccc178 },
    { "199.92.111.2", "65.69.140.83", 14230, 4739, 0xd718262a, 0xc626b0ea },
    { "24.19.198.95", "12.22.207.184", 12898, 38024, 0xd2d0a5de, 0x5c2b394a },
    { "38.27.205.30", "209.142.163.6", 48228, 2217, 0x82989176, 0xafc7327f },
    { "153.39.163.191", "202.188.127.2", 44251, 1303, 0x5d1809c5, 0x10e828a2 },
    { "3ffe:2501:200:1fff::7", "3ffe:2501:200:3::1", 2794, 1766, 0x2cc18cd5,
      0x40207d3d },
    { "3ffe:501:8::260:97ff:fe40:efab", "ff02::1", 14230, 4739, 0x0f0c461c,
      0xdde51bbf },
    { "3ffe:1900:4545:3:200:f8ff:fe21:67cf", "fe80::200:f8ff:fe21:67cf", 44251,
      38024, 0x4b61e985, 0x02d1feef },
};

static uint8_t set_rss(Qp *qp, uint32_t fields, Raw **queues, uint32_t count)
{
    size_t length = sizeof(struct hca_set_rss) + count * sizeof(__le32);
    struct hca_set_rss *input = test_alloc(length);

    *input = (struct hca_set_rss){ .qp = qp->handle,
                                   .fields = fields,
                                   .entries = count };
    memcpy(input->key, rss_key, sizeof(rss_key));
    for (uint32_t i = 0; i < count; i++) {
        input->qps[i] = queues[i]->qp->handle;
    }
    return command(qp->card, HCA_CMD_SET_RSS, input, length, NULL, 0);
}

/* Without rings, in RESET, and with a rule for all frames. */
static Raw *spreader_new(Card *card)
{
    Raw *raw = test_alloc(sizeof(*raw));

    raw->qp = qp_prepare(card, HCA_QP_RAW);
    raw->qp->send_ring = raw->qp->recv_ring = (Ring){ 0 };
    assert_status(qp_create(raw->qp), OK);
    steer(raw, .type = HCA_FLOW_NORMAL);
    return raw;
}

static void check_hash(Bench *bench, const Flow *flow, uint32_t hash,
                       uint16_t kind)
{
    Raw *queue = bench->raws[hash % bench->count];
    struct hca_cqe cqe;

    raw_listen(queue);
    raw_send(bench->sender, frame_of_flow(flow));
    cqe = expect_frame(queue, frame_of_flow(flow));
    g_assert_cmphex(cqe.hash, ==, hash);
    g_assert_cmphex(cqe.flags & (HCA_CQE_HASH_L3 | HCA_CQE_HASH_L4), ==, kind);
}

TEST(rss, published_vectors)
{
    Bench *bench = bench_new();
    Qp *qp = spreader_new(bench->card)->qp;

    cites("rss-hash");
    cites("rss-table");
    while (bench->count < ARRAY_SIZE(bench->raws)) {
        bench_add(bench);
    }
    for (size_t i = 0; i < ARRAY_SIZE(vectors); i++) {
        Flow flow = {
            .source = vectors[i].source,
            .destination = vectors[i].destination,
            .source_port = vectors[i].source_port,
            .destination_port = vectors[i].destination_port,
        };

        assert_status(set_rss(qp, ALL_RSS_FIELDS, bench->raws, 8), OK);
        check_hash(bench, &flow, vectors[i].with_ports, HCA_CQE_HASH_L4);
        flow.protocol = IPPROTO_UDP;
        check_hash(bench, &flow, vectors[i].with_ports, HCA_CQE_HASH_L4);
        assert_status(set_rss(qp,
                              RSS_ADDRESSES | HCA_RSS_TCP_SOURCE |
                                  HCA_RSS_TCP_DESTINATION,
                              bench->raws, 8),
                      OK);
        check_hash(bench, &flow, vectors[i].of_addresses, HCA_CQE_HASH_L3);
    }
    check_hash(bench,
               &(Flow){ .source = vectors[0].source,
                        .destination = vectors[0].destination,
                        .source_port = 1,
                        .fragment = 0x2000 },
               vectors[0].of_addresses, HCA_CQE_HASH_L3);
    assert_status(set_rss(qp, HCA_RSS_IPV6_SOURCE, bench->raws, 8), OK);
    check_hash(bench, &(Flow){ 0 }, 0, 0);
}

TEST(rss, tables)
{
    Bench *bench = bench_new();
    Raw *spreader = spreader_new(bench->card);
    Raw *other = raw_new(bench->card);
    Raw *queues[2 * HCA_MAX_RSS_ENTRIES];
    Qp *qp = spreader->qp;

    cites("rss-table");
    bench_add(bench);
    for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
        queues[i] = i == vectors[0].of_addresses % HCA_MAX_RSS_ENTRIES
                        ? bench->raws[0]
                        : other;
    }
    assert_status(set_rss(qp, RSS_ADDRESSES, queues, HCA_MAX_RSS_ENTRIES), OK);
    assert_status(set_rss(qp, 0, queues, ARRAY_SIZE(queues)), BAD_PARAMETER);
    assert_status(set_rss(qp, 0, queues, 0), BAD_PARAMETER);
    assert_status(set_rss(qp, 0, queues, 3), BAD_PARAMETER);
    assert_status(set_rss(qp, 0, &spreader, 1), BAD_PARAMETER);
    assert_status(set_rss(other->qp, 0, queues, 1), BAD_PARAMETER);
    assert_status(set_rss(qp, 0x100, queues, 1), BAD_PARAMETER);
    expect_broken(bench->card, "reserved-zero");
    assert_copies(bench, "1", .source = vectors[0].source,
                  .destination = vectors[0].destination);

    assert_status(
        command_on(bench->card, HCA_CMD_DESTROY_QP, other->qp->handle), OK);
    assert_copies(bench, "0", .source = vectors[1].source,
                  .destination = vectors[1].destination);
    g_assert_cmpuint(raw_drops(spreader), ==, 1);
    assert_status(set_rss(qp, 0, queues, 1), BAD_HANDLE);
    expect_broken(bench->card, "live-handle");
}

TEST(rss, switched_off)
{
    Card *card = raw_card_new("rss=off");
    Raw *queue = raw_new(card);

    cites("absent-features");
    g_assert_false(card->caps.capabilities & HCA_CAP_RSS);
    assert_status(set_rss(spreader_new(card)->qp, 0, &queue, 1), UNSUPPORTED);
}
