/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "raw.h"
#include "command.h"
#include "port.h"

#include <hca/ethernet.h>

#define NONSENSE 0x1234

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

/* Each of these returns the end of what it wrote. */
static uint8_t *put_ethernet(uint8_t *at, const Flow *flow, bool ipv6)
{
    memset(at, 0xff, 6);
    if (flow->to) {
        memcpy(at, flow->to, 6);
    }
    memcpy(at + 6, (uint8_t[]){ 0x02, 0x11, 0x22, 0x33, 0x44, 0x55 }, 6);
    at += 12;
    for (int i = 0; i < 2 && flow->tags[i]; i++, at += 4) {
        stw_be_p(at, !i && flow->tags[1] ? 0x88a8 : 0x8100);
        stw_be_p(at + 2, flow->tags[i]);
    }
    stw_be_p(at, ipv6 ? 0x86dd : 0x0800);
    return at + 2;
}

static uint8_t *put_ipv4(uint8_t *ip, const Flow *flow, size_t carried)
{
    ip[0] = 0x45;
    ip[1] = flow->traffic_class;
    stw_be_p(ip + 2, 20 + carried);
    stw_be_p(ip + 4, flow->id);
    stw_be_p(ip + 6, flow->fragment);
    ip[8] = 64;
    ip[9] = flow->protocol ?: IPPROTO_TCP;
    g_assert_true(inet_pton(AF_INET, flow->source ?: "192.0.2.1", ip + 12));
    g_assert_true(
        inet_pton(AF_INET, flow->destination ?: "192.0.2.2", ip + 16));
    stw_be_p(ip + 10, flow->unsummed ? NONSENSE : ~sum(0, ip, 20));
    return ip + 20;
}

static uint8_t *put_ipv6(uint8_t *ip, const Flow *flow, size_t carried)
{
    stl_be_p(ip, 6 << 28 | flow->traffic_class << 20 | flow->label);
    stw_be_p(ip + 4, carried);
    ip[6] = flow->protocol ?: IPPROTO_TCP;
    ip[7] = 64;
    g_assert_true(inet_pton(AF_INET6, flow->source, ip + 8));
    g_assert_true(
        inet_pton(AF_INET6, flow->destination ?: "2001:db8::2", ip + 24));
    return ip + 40;
}

RawFrame *frame_of_flow(const Flow *flow)
{
    RawFrame *frame = test_alloc(sizeof(*frame));
    bool ipv6 = flow->source && strchr(flow->source, ':');
    bool udp = flow->protocol == IPPROTO_UDP;
    size_t addresses = ipv6 ? 32 : 8;
    size_t header = udp ? 8 : 20;
    size_t carried = header + flow->length;
    uint8_t *ip = put_ethernet(frame->bytes, flow, ipv6);
    uint8_t *transport =
        ipv6 ? put_ipv6(ip, flow, carried) : put_ipv4(ip, flow, carried);

    stw_be_p(transport, flow->source_port);
    stw_be_p(transport + 2, flow->destination_port);
    if (udp) {
        stw_be_p(transport + 4, carried);
    } else {
        stl_be_p(transport + 4, flow->sequence);
        transport[12] = 0x50;
        transport[13] = flow->tcp_flags;
    }
    if (flow->payload) {
        memcpy(transport + header, flow->payload, flow->length);
    }
    stw_be_p(transport + (udp ? 6 : 16),
             flow->unsummed ? NONSENSE
                            : ~sum((flow->protocol ?: IPPROTO_TCP) + carried,
                                   transport - addresses, addresses + carried));
    frame->header_length = transport + header - frame->bytes;
    frame->length = frame->header_length + flow->length;
    return frame;
}

Card *raw_card_new(const char *properties)
{
    return card_bring_up(card_probe(test_format("link1=roce,%s", properties)));
}

uint8_t *raw_mac(Card *card)
{
    struct hca_reg_ethernet *value = test_alloc(sizeof(*value));

    assert_status(
        register_read(card, HCA_REG_ETHERNET, 1, 0, value, sizeof(*value)), OK);
    return value->mac;
}

Raw *raw_start(Qp *qp)
{
    Raw *raw = test_alloc(sizeof(*raw));

    assert_status(qp_create(qp), OK);
    qp_advance(qp, HCA_QP_RTS);
    raw->qp = qp;
    raw->buffer = region_new(qp->card, 2 * RAW_BUFFER, ACCESS_ALL);
    return raw;
}

Raw *raw_new(Card *card)
{
    return raw_start(qp_prepare(card, HCA_QP_RAW));
}

Raw *raw_new_listener(Card *card)
{
    Raw *raw = raw_new(card);

    steer(raw, .type = HCA_FLOW_NORMAL);
    return raw;
}

uint8_t raw_set_options(Raw *raw, uint32_t options)
{
    struct hca_raw_options input = { raw->qp->handle, options };

    return command_in(raw->qp->card, HCA_CMD_SET_RAW_OPTIONS, &input);
}

uint64_t raw_drops(Raw *raw)
{
    struct hca_handle input = { .handle = raw->qp->handle };
    struct hca_raw_drops output;

    vm_settle(raw->qp->card->vm);
    assert_status(command(raw->qp->card, HCA_CMD_QUERY_RAW_DROPS, &input,
                          sizeof(input), &output, sizeof(output)),
                  OK);
    return output.frames;
}

uint8_t flow_create(Qp *qp, struct hca_create_flow rule, uint32_t *handle)
{
    uint32_t unused;

    rule.qp = qp->handle;
    rule.port = rule.port ?: 1;
    return command_create(qp->card, HCA_CMD_CREATE_FLOW, &rule, sizeof(rule),
                          handle ?: &unused);
}

uint32_t flow_new(Qp *qp, struct hca_create_flow rule)
{
    uint32_t handle;

    assert_status(flow_create(qp, rule, &handle), OK);
    return handle;
}

void raw_post(Raw *raw, const RawFrame *frame, Request request)
{
    region_write(raw->buffer, RAW_BUFFER, frame->bytes, frame->length);
    request.opcode = HCA_WQE_SEND;
    request.sge[0] = sge(raw->buffer, RAW_BUFFER, 7);
    request.sge[1] = sge(raw->buffer, RAW_BUFFER + 7, frame->length - 7);
    qp_post(raw->qp, &request);
}

void raw_send(Raw *raw, const RawFrame *frame)
{
    raw_post(raw, frame, (Request){ 0 });
    expect_done(raw->qp, SEND);
}

void raw_listen(Raw *raw)
{
    post_recv(raw->qp, sge(raw->buffer, 0, 5),
              sge(raw->buffer, 5, RAW_BUFFER - 5));
}

/* A short one arrives with its padding. */
struct hca_cqe expect_frame(Raw *raw, const RawFrame *frame)
{
    uint32_t length = MAX(frame->length, 60);
    struct hca_cqe cqe = expect_received(raw->qp, length);

    assert_holds(raw->buffer, 0, frame->bytes, length);
    return cqe;
}
