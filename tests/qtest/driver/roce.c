/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "roce.h"
#include "command.h"
#include "port.h"

#define HOP_LIMIT 64

struct hca_reg_ethernet ethernet_query(Card *card)
{
    struct hca_reg_ethernet reg = { 0 };

    assert_status(
        register_read(card, HCA_REG_ETHERNET, 1, 0, &reg, sizeof(reg)), OK);
    return reg;
}

struct hca_reg_ethernet_counters ethernet_counters(Card *card)
{
    struct hca_reg_ethernet_counters reg = { 0 };

    assert_status(
        register_read(card, HCA_REG_ETHERNET_COUNTERS, 1, 0, &reg, sizeof(reg)),
        OK);
    return reg;
}

HcaMac ethernet_mac(Card *card)
{
    HcaMac mac;

    memcpy(&mac, ethernet_query(card).mac, sizeof(mac));
    return mac;
}

uint8_t ethernet_set_mac(Card *card, HcaMac mac)
{
    struct hca_set_ethernet input = { .port = 1, .mask = HCA_ETHERNET_SET_MAC };

    memcpy(input.mac, &mac, sizeof(mac));
    return command_in(card, HCA_CMD_SET_ETHERNET, &input);
}

uint8_t ethernet_set_mtu(Card *card, uint16_t mtu)
{
    struct hca_set_ethernet input = { 1, HCA_ETHERNET_SET_MTU, .mtu = mtu };

    return command_in(card, HCA_CMD_SET_ETHERNET, &input);
}

Card *ethernet_bring_up(Card *card)
{
    struct hca_eqe event;

    port_await(card_bring_up(card), 1, PORT_ACTIVE);
    /* Whether the port came up before its EQ did is a matter of timing. */
    while (eq_poll(card->async, &event)) {
    }
    assert_status(ethernet_set_mtu(card, JUMBO_MTU), OK);
    return card;
}

HcaGid gid_of(const char *address)
{
    HcaGid gid;

    g_assert_true(inet_pton(
        AF_INET6,
        strchr(address, ':') ? address : test_format("::ffff:%s", address),
        &gid));
    return gid;
}

struct hca_set_gid gid_entry(Card *card, uint8_t type, const char *address)
{
    struct hca_set_gid entry = { .port = 1, .type = type };

    memcpy(entry.mac, ethernet_query(card).mac, sizeof(entry.mac));
    memcpy(entry.gid, gid_of(address).raw, sizeof(entry.gid));
    return entry;
}

uint8_t gid_set(Card *card, struct hca_set_gid entry)
{
    return command_in(card, HCA_CMD_SET_GID, &entry);
}

void gid_add(Card *card, uint8_t type, const char *address, uint16_t vlan)
{
    struct hca_set_gid entry = gid_entry(card, type, address);

    entry.flags = vlan ? HCA_GID_VLAN : 0;
    entry.vlan = vlan;
    assert_status(gid_set(card, entry), OK);
}

static struct hca_address_vector path_to(const void *mac, const void *gid)
{
    struct hca_address_vector av = { 1, HCA_AV_GRH, .hop_limit = HOP_LIMIT };

    memcpy(av.dmac, mac, sizeof(av.dmac));
    memcpy(av.dgid, gid, sizeof(av.dgid));
    return av;
}

struct hca_address_vector roce_path_to(Card *card)
{
    return path_to(ethernet_query(card).mac, port_gid(card, 1, 0).gid);
}

struct hca_wqe_datagram roce_datagram_to(const Qp *peer)
{
    struct hca_wqe_datagram datagram = datagram_to(peer);

    datagram.av = roce_path_to(peer->card);
    return datagram;
}

Pair roce_pair(Card *a, Card *b, enum hca_qp_type type)
{
    Pair pair = pair_between(a, b, type);

    pair.a->attributes.path.av = roce_path_to(b);
    pair.b->attributes.path.av = roce_path_to(a);
    qp_connect(pair.a, pair.b);
    return pair;
}

static uint32_t header_room(const Qp *qp)
{
    return qp->input->type == HCA_QP_UD || qp->input->type == HCA_QP_GSI
               ? GRH_SIZE
               : 0;
}

struct hca_cqe roce_exchange(Pair *pair, uint32_t length)
{
    uint32_t skipped = header_room(pair->a);
    static unsigned offset;
    struct hca_cqe cqe;

    offset = (offset + 1) % 256;
    post_recv(pair->b, sge(pair->at_b, 0, skipped + length));
    post(pair->a, SEND, .sge = { sge(pair->at_a, offset, length) },
         .datagram = roce_datagram_to(pair->b));
    expect_done(pair->a, SEND);
    cqe = expect_received(pair->b, skipped + length);
    region_ignore(pair->at_b, 0, skipped);
    assert_holds(pair->at_b, skipped, pair->at_a->data + offset, length);
    return cqe;
}

Facing *facing_of(Card *card, Wire *wire, enum hca_qp_type type,
                  HcaFraming framing)
{
    Facing *facing = test_alloc(sizeof(*facing));
    bool ipv4 = framing == HCA_FRAMING_IPV4;
    const char *own = ipv4 ? "192.0.2.1" : "2001:db8::1";
    HcaGid station = gid_of(ipv4 ? "192.0.2.99" : "2001:db8::99");
    Qp *qp = qp_new(card, type);

    gid_add(card,
            framing == HCA_FRAMING_ROCE_V1 ? HCA_GID_ROCE_V1 : HCA_GID_ROCE_V2,
            own, 0);
    qp->attributes.path.av = path_to(&STATION_MAC, &station);
    qp->attributes.dest_qpn = STATION_QPN;
    qp_advance(qp, HCA_QP_RTS);
    *facing = (Facing){
        .card = card,
        .wire = wire,
        .qp = qp,
        .region = region_new(card, PAIR_REGION_SIZE, ACCESS_ALL),
        .from_station = {
            .framing = framing,
            .ethernet = { ethernet_mac(card), STATION_MAC },
            .udp_source_port = 0xc001,
            .hop_limit = HOP_LIMIT,
            .sgid = station,
            .dgid = gid_of(own),
            .opcode = { type == HCA_QP_RC   ? HCA_TRANSPORT_RC
                        : type == HCA_QP_UC ? HCA_TRANSPORT_UC
                                            : HCA_TRANSPORT_UD,
                        HCA_OP_SEND, .first = true, .last = true },
            .pkey = HCA_DEFAULT_PKEY,
            .dest_qpn = qp->qpn,
            .psn = qp->attributes.recv_psn,
            .qkey = qp->attributes.qkey,
            .source_qpn = STATION_QPN,
            .payload = (const uint8_t *)"hello",
            .length = 5,
        },
    };
    return facing;
}

Facing *facing_new(const char *properties, enum hca_qp_type type,
                   HcaFraming framing)
{
    Wire *wire = wire_new("netdev");
    Card *card = card_probe(test_format("%s%s", properties, wire->option));

    return facing_of(ethernet_bring_up(card), wire, type, framing);
}

void facing_post_send(Facing *facing, uint32_t length)
{
    Qp *qp = facing->qp;

    post(qp, SEND, .sge = { sge(facing->region, 0, length) },
         .datagram = { qp->attributes.path.av, STATION_QPN, QP_QKEY });
}

struct hca_cqe facing_hears_hello(Facing *facing)
{
    uint32_t skipped = header_room(facing->qp);
    HcaPacket *packet = &facing->from_station;
    struct hca_cqe cqe;

    post_recv(facing->qp, sge(facing->region, 0, 100));
    wire_send_packet(facing->wire, packet);
    cqe = expect_received(facing->qp, skipped + packet->length);
    region_ignore(facing->region, 0, skipped);
    assert_holds(facing->region, skipped, "hello", packet->length);
    packet->psn = hca_psn_add(packet->psn, 1);
    return cqe;
}
