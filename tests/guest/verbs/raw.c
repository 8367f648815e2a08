/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Raw packet QPs, flow rules and RSS. They need an Ethernet port. */
#include <errno.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "fixture.h"

#define NOBODY 65534
#define MSS 1000
#define PAYLOAD 300
#define TAG 0xa00b
#define QUEUES 4

typedef struct __attribute__((packed)) Headers {
    struct ether_header ethernet;
    struct iphdr ip;
    struct tcphdr tcp;
} Headers;

#define FRAME (sizeof(Headers) + PAYLOAD)

/* A multicast, so that it comes back. The IP part is a published RSS vector. */
static Headers headers(void)
{
    return (Headers){
        .ethernet = { { 1, 0, 0, 0, 0, 7 },
                      { 2, 0, 0, 0, 0, 1 },
                      htons(ETHERTYPE_IP) },
        .ip = { .version = 4,
                .ihl = 5,
                .tot_len = htons(FRAME - ETH_HLEN),
                .frag_off = htons(IP_DF),
                .ttl = 9,
                .protocol = IPPROTO_TCP,
                .saddr = htonl(0x420995bb),
                .daddr = htonl(0xa18e6450) },
        .tcp = { .source = htons(2794), .dest = htons(1766), .doff = 5 },
    };
}

static struct ibv_qp_init_attr_ex raw_attr(struct ibv_cq *cq)
{
    return (struct ibv_qp_init_attr_ex){
        .qp_type = IBV_QPT_RAW_PACKET,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 },
        .sq_sig_all = 1,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
                     IBV_QP_INIT_ATTR_MAX_TSO_HEADER |
                     IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = adapter.pd,
        .max_tso_header = sizeof(Headers),
        .send_ops_flags = IBV_QP_EX_WITH_TSO,
    };
}

static End raw_end(Setup setup)
{
    End end = end_without_qp(setup);
    struct ibv_qp_init_attr_ex init = raw_attr(end.cq);
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
                                .port_num = adapter.port_num };

    init.create_flags = setup.create_flags;
    end.qp = NEED(ibv_create_qp_ex(adapter.context, &init));
    MUST(ibv_modify_qp(end.qp, &attr, IBV_QP_STATE | IBV_QP_PORT));
    set_state(&end, IBV_QPS_RTR);
    set_state(&end, IBV_QPS_RTS);
    return end;
}

typedef struct Rule {
    struct ibv_flow_attr attr;
    struct ibv_flow_spec_eth ethernet;
    struct ibv_flow_spec_ipv4_ext ip;
    struct ibv_flow_spec_tcp_udp tcp;
} Rule;

/* It takes the frames of headers(), by a field of each layer. */
static Rule rule(uint16_t priority)
{
    return (Rule){
        { .size = sizeof(Rule),
          .priority = priority,
          .num_of_specs = 3,
          .port = adapter.port_num },
        { IBV_FLOW_SPEC_ETH, sizeof(struct ibv_flow_spec_eth),
          .val.dst_mac[5] = 7, .mask.dst_mac[5] = 0xff },
        { IBV_FLOW_SPEC_IPV4_EXT, sizeof(struct ibv_flow_spec_ipv4_ext),
          .val = { .ttl = 9, .flags = 2 },
          .mask = { .ttl = 0xff, .flags = 6 } },
        { IBV_FLOW_SPEC_TCP, sizeof(struct ibv_flow_spec_tcp_udp),
          .val.dst_port = htons(1766), .mask.dst_port = 0xffff },
    };
}

static struct ibv_flow *steer(struct ibv_qp *qp, Rule rule)
{
    return NEED(ibv_create_flow(qp, &rule.attr));
}

static void send_data(const End *from, uint32_t length, unsigned flags)
{
    struct ibv_sge sge = sge_of(from, length);
    struct ibv_send_wr wr = { .sg_list = &sge,
                              .num_sge = 1,
                              .opcode = IBV_WR_SEND,
                              .send_flags = flags };
    struct ibv_send_wr *bad;

    MUST(ibv_post_send(from->qp, &wr, &bad));
    expect_completion(from->cq, IBV_WC_SUCCESS);
}

static void send_frame(const End *from, Headers start)
{
    memcpy(from->data, &start, sizeof(start));
    send_data(from, FRAME, 0);
}

static void expect_frame(const End *to, const End *from)
{
    EXPECT_EQ(expect_completion(to->cq, IBV_WC_SUCCESS).byte_len, FRAME);
    EXPECT(!memcmp(to->data, from->data, FRAME));
}

static End listener(Rule rule)
{
    End end = raw_end((Setup){ 0 });

    for (int i = 0; i < QUEUE_DEPTH; i++) {
        post_receive(&end, i);
    }
    steer(end.qp, rule);
    return end;
}

static void priorities(void)
{
    End sender = raw_end((Setup){ 0 });
    End low = listener(rule(2));
    End high = raw_end((Setup){ 0 });
    struct ibv_flow *flow = steer(high.qp, rule(1));
    Rule passing = rule(0);
    End watcher;

    post_receive(&high, 0);
    post_receive(&high, 1);
    passing.attr.flags = IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
    watcher = listener(passing);
    send_frame(&sender, headers());
    expect_frame(&watcher, &sender);
    expect_frame(&high, &sender);
    expect_no_completion(low.cq);

    MUST(ibv_destroy_flow(flow));
    send_frame(&sender, headers());
    expect_frame(&low, &sender);
    expect_no_completion(high.cq);
}

/* Other traffic on the link reaches such rules too. */
static void await_frame(const End *to, const End *from)
{
    do {
        expect_completion(to->cq, IBV_WC_SUCCESS);
    } while (memcmp(to->data, from->data, FRAME) != 0);
}

static void misses_go_to_defaults(void)
{
    static const enum ibv_flow_attr_type types[] = {
        IBV_FLOW_ATTR_ALL_DEFAULT,
        IBV_FLOW_ATTR_MC_DEFAULT,
        IBV_FLOW_ATTR_SNIFFER,
    };
    End sender = raw_end((Setup){ 0 });
    End exact = listener(rule(0));
    Headers misses[] = { headers(), headers(), headers() };

    misses[0].ethernet.ether_dhost[5]++;
    misses[1].ip.frag_off = 0;
    misses[2].tcp.dest = htons(1767);
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        End other =
            listener((Rule){ .attr = { .type = types[i],
                                       .size = sizeof(struct ibv_flow_attr),
                                       .port = adapter.port_num } });

        send_frame(&sender, misses[i]);
        await_frame(&other, &sender);
    }
    expect_no_completion(exact.cq);
}

static void checksums(void)
{
    End sender = raw_end((Setup){ 0 });
    End receiver = listener(rule(0));

    EXPECT(adapter.device.raw_packet_caps & IBV_RAW_PACKET_CAP_IP_CSUM);
    send_frame(&sender, headers());
    EXPECT_EQ(expect_completion(receiver.cq, IBV_WC_SUCCESS).wc_flags, 0);
    send_data(&sender, FRAME, IBV_SEND_IP_CSUM);
    EXPECT_EQ(expect_completion(receiver.cq, IBV_WC_SUCCESS).wc_flags,
              IBV_WC_IP_CSUM_OK);
}

static void post_large(const End *from, bool extended, uint32_t length)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(from->qp);
    struct ibv_sge sge = sge_of(from, length);
    Headers start = headers();
    struct ibv_send_wr wr = { .sg_list = &sge,
                              .num_sge = 1,
                              .opcode = IBV_WR_TSO,
                              .tso = { &start, sizeof(start), MSS } };
    struct ibv_send_wr *bad;

    if (!extended) {
        MUST(ibv_post_send(from->qp, &wr, &bad));
        return;
    }
    ibv_wr_start(qp);
    ibv_wr_send_tso(qp, &start, sizeof(start), MSS);
    ibv_wr_set_sge_list(qp, 1, &sge);
    MUST(ibv_wr_complete(qp));
}

static void segmentation(void)
{
    End sender = raw_end((Setup){ 0 });
    End receiver = raw_end((Setup){ 0 });
    const size_t slot = sizeof(Headers) + MSS;

    steer(receiver.qp, rule(0));
    for (int extended = 0; extended < 2; extended++) {
        memset(receiver.data, 0, DATA_BYTES);
        for (size_t i = 0; i * MSS < LONG; i++) {
            struct ibv_sge sge = sge_of(&receiver, slot);

            sge.addr += i * slot;
            post_receive_into(&receiver, i, sge);
        }
        post_large(&sender, extended, LONG);
        EXPECT_EQ(expect_completion(sender.cq, IBV_WC_SUCCESS).opcode,
                  IBV_WC_TSO);
        for (size_t i = 0; i * MSS < LONG; i++) {
            struct ibv_wc wc = expect_completion(receiver.cq, IBV_WC_SUCCESS);
            const Headers *got = (const Headers *)(receiver.data + i * slot);
            size_t length = MIN(MSS, LONG - i * MSS);

            EXPECT_EQ(wc.byte_len, MAX(sizeof(*got) + length, ETH_ZLEN));
            EXPECT_EQ(wc.wc_flags, IBV_WC_IP_CSUM_OK);
            EXPECT_EQ(ntohl(got->tcp.seq), i * MSS);
            EXPECT(!memcmp(got + 1, sender.data + i * MSS, length));
        }
    }
}

/* Leaves the frame without its tag in the sender's memory. */
static void send_tagged(const End *from)
{
    const size_t macs = 2 * (size_t)ETH_ALEN;
    uint16_t tag[] = { htons(ETHERTYPE_VLAN), htons(TAG) };
    Headers start = headers();

    memcpy(from->data + sizeof(tag), &start, sizeof(start));
    memcpy(from->data, &start, macs);
    memcpy(from->data + macs, tag, sizeof(tag));
    send_data(from, FRAME + sizeof(tag), 0);
    memmove(from->data + macs, from->data + macs + sizeof(tag), FRAME);
}

static void vlan_stripping(void)
{
    struct ibv_cq_init_attr_ex init = {
        .cqe = 2, .wc_flags = IBV_WC_EX_WITH_CVLAN | IBV_WC_EX_WITH_BYTE_LEN
    };
    struct ibv_cq_ex *cq = NEED(ibv_create_cq_ex(adapter.context, &init));
    End sender = raw_end((Setup){ 0 });
    End receiver =
        raw_end((Setup){ .cq = ibv_cq_ex_to_cq(cq),
                         .create_flags = IBV_QP_CREATE_CVLAN_STRIPPING });
    Rule tagged = rule(0);
    double start = now_seconds();

    tagged.ethernet.val.vlan_tag = htons(TAG);
    tagged.ethernet.mask.vlan_tag = htons(0xfff);
    steer(receiver.qp, tagged);
    post_receive(&receiver, 0);
    send_frame(&sender, headers());
    send_tagged(&sender);
    while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 })) {
        keep_waiting(start, "the frame");
    }
    EXPECT_EQ(ibv_wc_read_cvlan(cq), TAG);
    EXPECT_EQ(ibv_wc_read_byte_len(cq), FRAME);
    EXPECT(!memcmp(receiver.data, sender.data, FRAME));
}

typedef struct Spread {
    End ends[QUEUES];
    struct ibv_wq *queues[QUEUES];
    struct ibv_rwq_ind_table *table;
} Spread;

static int move_queue(struct ibv_wq *queue, enum ibv_wq_state state)
{
    return ibv_modify_wq(queue,
                         &(struct ibv_wq_attr){ .attr_mask = IBV_WQ_ATTR_STATE,
                                                .wq_state = state });
}

static void post_to_queue(const Spread *spread, int index)
{
    struct ibv_sge sge = sge_of(&spread->ends[index], DATA_BYTES);
    struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
    struct ibv_recv_wr *bad;

    MUST(ibv_post_wq_recv(spread->queues[index], &wr, &bad));
}

static Spread spread_create(void)
{
    Spread spread;
    struct ibv_rwq_ind_table_init_attr table = { 2, spread.queues, 0 };

    for (int i = 0; i < QUEUES; i++) {
        struct ibv_wq_init_attr init = { .max_wr = 4,
                                         .max_sge = 1,
                                         .pd = adapter.pd };

        spread.ends[i] = end_without_qp((Setup){ .cq = cq_create(2) });
        init.cq = spread.ends[i].cq;
        spread.queues[i] = NEED(ibv_create_wq(adapter.context, &init));
        MUST(move_queue(spread.queues[i], IBV_WQS_RDY));
        post_to_queue(&spread, i);
    }
    spread.table = NEED(ibv_create_rwq_ind_table(adapter.context, &table));
    return spread;
}

static struct ibv_qp *rss_qp(const Spread *spread, uint64_t fields)
{
    /* As much of the published key as an IPv4 hash uses. */
    static uint8_t key[40] = { 0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
                               0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0 };
    struct ibv_qp_init_attr_ex init = {
        .qp_type = IBV_QPT_RAW_PACKET,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_IND_TABLE |
                     IBV_QP_INIT_ATTR_RX_HASH,
        .pd = adapter.pd,
        .rwq_ind_tbl = spread->table,
        .rx_hash_conf = { IBV_RX_HASH_FUNC_TOEPLITZ, sizeof(key), key, fields },
    };

    return ibv_create_qp_ex(adapter.context, &init);
}

static void rss_chooses_the_queue(void)
{
    const uint64_t addresses = IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_DST_IPV4;
    const uint64_t ports = IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_DST_PORT_TCP;
    End sender = raw_end((Setup){ 0 });
    Spread spread = spread_create();
    struct ibv_qp *qp = NEED(rss_qp(&spread, addresses));
    struct ibv_flow *flow = steer(qp, rule(0));

    send_frame(&sender, headers());
    expect_frame(&spread.ends[0x323e8fc2 % QUEUES], &sender);
    EXPECT_EQ(ibv_destroy_qp(qp), EBUSY);
    EXPECT_EQ(ibv_destroy_rwq_ind_table(spread.table), EBUSY);
    EXPECT_EQ(ibv_destroy_wq(spread.queues[0]), EBUSY);
    MUST(ibv_destroy_flow(flow));
    MUST(ibv_destroy_qp(qp));

    steer(NEED(rss_qp(&spread, addresses | ports)), rule(0));
    send_frame(&sender, headers());
    expect_frame(&spread.ends[0x51ccc178 % QUEUES], &sender);
}

static void work_queue_states(void)
{
    struct ibv_wq_attr strip = { .attr_mask = IBV_WQ_ATTR_FLAGS,
                                 .flags = IBV_WQ_FLAGS_CVLAN_STRIPPING,
                                 .flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING };
    End sender = raw_end((Setup){ 0 });
    Spread spread = spread_create();
    struct ibv_wq *queue = spread.queues[0];

    steer(NEED(rss_qp(&spread, 0)), rule(0));
    MUST(move_queue(queue, IBV_WQS_ERR));
    EXPECT_EQ(expect_completion(queue->cq, IBV_WC_WR_FLUSH_ERR).qp_num,
              queue->wq_num);
    EXPECT_EQ(move_queue(queue, IBV_WQS_RDY), EINVAL);
    MUST(move_queue(queue, IBV_WQS_RESET));
    post_to_queue(&spread, 0);
    MUST(move_queue(queue, IBV_WQS_RDY));
    MUST(ibv_modify_wq(queue, &strip));
    send_tagged(&sender);
    expect_frame(&spread.ends[0], &sender);

    /* One more than its CQ holds. */
    for (int i = 0; i <= queue->cq->cqe; i++) {
        post_to_queue(&spread, 0);
        send_frame(&sender, headers());
    }
    expect_event(IBV_EVENT_CQ_ERR, queue->cq);
    expect_event(IBV_EVENT_WQ_FATAL, queue);
}

#define EXPECT_REFUSAL(call, error) EXPECT_EQ((call) ? 0 : errno, error)

static void bad_requests(void)
{
    End end = raw_end((Setup){ 0 });
    struct ibv_qp_init_attr_ex init = raw_attr(end.cq);
    Spread spread = spread_create();
    Rule bad = rule(0);

    EXPECT_REFUSAL(ibv_create_flow(end_create((Setup){ .type = IBV_QPT_UD }).qp,
                                   &bad.attr),
                   EOPNOTSUPP);
    bad.attr.type = IBV_FLOW_ATTR_SNIFFER;
    EXPECT_REFUSAL(ibv_create_flow(end.qp, &bad.attr), EINVAL);
    bad = rule(0);
    bad.attr.flags = IBV_FLOW_ATTR_FLAGS_EGRESS;
    EXPECT_REFUSAL(ibv_create_flow(end.qp, &bad.attr), EOPNOTSUPP);
    bad = rule(0);
    bad.tcp.type |= IBV_FLOW_SPEC_INNER;
    EXPECT_REFUSAL(ibv_create_flow(end.qp, &bad.attr), EOPNOTSUPP);
    EXPECT_REFUSAL(rss_qp(&spread, IBV_RX_HASH_IPSEC_SPI), EOPNOTSUPP);

    init.create_flags = IBV_QP_CREATE_SCATTER_FCS;
    EXPECT_REFUSAL(ibv_create_qp_ex(adapter.context, &init), EOPNOTSUPP);
    init.create_flags = 0;
    init.max_tso_header = 257;
    EXPECT_REFUSAL(ibv_create_qp_ex(adapter.context, &init), EINVAL);
}

static void needs_privilege(void)
{
    End end = raw_end((Setup){ 0 });
    struct ibv_qp_init_attr_ex init = raw_attr(end.cq);
    Rule any = rule(0);

    MUST(setuid(NOBODY));
    EXPECT_REFUSAL(ibv_create_qp_ex(adapter.context, &init), EPERM);
    EXPECT_REFUSAL(ibv_create_flow(end.qp, &any.attr), EPERM);
}

const Scenario raw_scenarios[] = {
    { "priorities", priorities },
    { "misses-go-to-defaults", misses_go_to_defaults },
    { "checksums", checksums },
    { "segmentation", segmentation },
    { "vlan-stripping", vlan_stripping },
    { "rss-chooses-the-queue", rss_chooses_the_queue },
    { "work-queue-states", work_queue_states },
    { "bad-requests", bad_requests },
    { "needs-privilege", needs_privilege },
    { 0 },
};
