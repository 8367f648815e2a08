/* SPDX-License-Identifier: GPL-2.0-or-later */
/* VFs on an Ethernet port, and the switch between them, the PF and the wire. */
#include "driver/driver.h"
#include "driver/raw.h"
#include "driver/roce.h"

#define FUNCTIONS 3

/* Function 0 is the PF. Function N has the address 192.0.2.(N + 10). */
typedef struct Switch {
    Host *host;
    Wire *wire;
    Card *cards[FUNCTIONS];
} Switch;

static Switch switch_new(void)
{
    Switch s = { .wire = wire_new("netdev") };

    s.host = host_probe(FUNCTIONS - 1, s.wire->option);
    s.cards[0] = ethernet_bring_up(s.host->pf);
    host_enable_vfs(s.host, FUNCTIONS - 1);
    for (unsigned i = 1; i < FUNCTIONS; i++) {
        s.cards[i] = ethernet_bring_up(vf_probe(s.host, i - 1));
    }
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        gid_add(s.cards[i], HCA_GID_ROCE_V2, test_format("192.0.2.%u", i + 10),
                0);
    }
    return s;
}

#define set_vf(s, vf, what, ...)               \
    vf_modify((s).host, vf, HCA_VF_SET_##what, \
              (struct hca_vf_settings){ __VA_ARGS__ })

static uint8_t assign_mac(Switch *s, unsigned vf, HcaMac mac)
{
    struct hca_vf_settings settings = { 0 };

    memcpy(settings.mac, &mac, sizeof(mac));
    return vf_modify(s->host, vf, HCA_VF_SET_MAC, settings);
}

TEST(vf_ethernet, roce_between_functions)
{
    Switch s = switch_new();

    cites("embedded-switch");
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        Card *next = s.cards[(i + 1) % FUNCTIONS];
        Pair p = roce_pair(s.cards[i], next, HCA_QP_RC);

        roce_exchange(&p, 20000);
    }
    for (unsigned i = 0; i < 2; i++) {
        Pair p = roce_pair(s.cards[i + 1], s.cards[0], HCA_QP_GSI);

        roce_exchange(&p, HCA_MAD_SIZE);
        p = (Pair){ p.b, p.a, p.at_b, p.at_a };
        roce_exchange(&p, HCA_MAD_SIZE);
        assert_status(command_on(s.cards[0], HCA_CMD_DESTROY_QP, p.a->handle),
                      OK);
    }
    g_assert_false(wire_has_frame(s.wire, s.host->pf->vm));
}

/* What a macvlan makes: entry `index`, with a MAC and an address of its own. */
static struct hca_set_gid macvlan_add(Card *card, uint8_t index, uint8_t type,
                                      const char *prefix, uint16_t vlan)
{
    struct hca_set_gid entry =
        gid_entry(card, type, test_format("%s%u", prefix, index));

    entry.index = index;
    entry.flags = vlan ? HCA_GID_VLAN : 0;
    entry.vlan = vlan;
    memcpy(entry.mac, (uint8_t[]){ 2, 0xaa, 0, 0, 0, index }, 6);
    assert_status(gid_set(card, entry), OK);
    return entry;
}

static Qp *qp_between(Card *card, const struct hca_set_gid *from,
                      const struct hca_set_gid *to)
{
    Qp *qp = qp_new(card, HCA_QP_RC);
    struct hca_address_vector *av = &qp->attributes.path.av;

    *av = roce_path_to(card);
    av->sgid_index = from->index;
    memcpy(av->dmac, to->mac, sizeof(av->dmac));
    memcpy(av->dgid, to->gid, sizeof(av->dgid));
    return qp;
}

static void exchange_between_macvlans(Card *a, Card *b, uint8_t type,
                                      const char *prefix, uint16_t vlan)
{
    static uint8_t index = 1;
    struct hca_set_gid of_a = macvlan_add(a, index++, type, prefix, vlan);
    struct hca_set_gid of_b = macvlan_add(b, index++, type, prefix, vlan);
    Pair p = { qp_between(a, &of_a, &of_b), qp_between(b, &of_b, &of_a),
               region_new(a, 20000, ACCESS_ALL),
               region_new(b, 20000, ACCESS_ALL) };

    qp_connect(p.a, p.b);
    roce_exchange(&p, 10000);
}

TEST(vf_ethernet, roce_between_macvlans)
{
    Switch s = switch_new();

    cites("embedded-switch");
    assert_status(set_vf(s, 0, SPOOF_CHECK, .spoof_check = 0), OK);
    for (unsigned i = 0; i < 3; i++) {
        Card *a = s.cards[i / 2], *b = s.cards[(i + 1) / 2];

        exchange_between_macvlans(a, b, HCA_GID_ROCE_V2, "198.51.100.", 0);
        exchange_between_macvlans(a, b, HCA_GID_ROCE_V2, "2001:db8::", 7);
        exchange_between_macvlans(a, b, HCA_GID_ROCE_V1, "fe80::", 0);
    }
    g_assert_false(wire_has_frame(s.wire, s.host->pf->vm));
}

TEST(vf_ethernet, checked_vf_cannot_claim_a_mac)
{
    Switch s = switch_new();
    struct hca_set_gid claim = gid_entry(s.cards[1], HCA_GID_ROCE_V2, "::2");
    Facing *f = facing_of(s.cards[0], s.wire, HCA_QP_RC, HCA_FRAMING_IPV4);

    cites("embedded-switch");
    memcpy(claim.mac, &STATION_MAC, sizeof(claim.mac));
    assert_status(gid_set(s.cards[1], claim), OK);
    facing_post_send(f, 10);
    g_assert_true(!memcmp(wire_next(s.wire)->bytes, claim.mac, 6));
}

TEST(vf_ethernet, qps_belong_to_their_function)
{
    Switch s = switch_new();
    Facing *f = facing_of(s.cards[1], s.wire, HCA_QP_UD, HCA_FRAMING_IPV4);
    HcaPacket stray = f->from_station;

    cites("embedded-switch");
    facing_hears_hello(f);
    post_recv(f->qp, sge(f->region, 0, 100));
    stray.ethernet.destination = ethernet_mac(s.cards[2]);
    wire_send_packet(s.wire, &stray);
    stray.dgid = gid_of("192.0.2.12");
    wire_send_packet(s.wire, &stray);
    expect_counted(s.cards[2], unknown_qp, 1);
    expect_counted(s.cards[2], wrong_address, 1);
    cq_expect_none(f->qp->recv_cq);

    cites("ethernet-counters");
    expect_counted(s.cards[0], port_received_frames, 3);
    g_assert_cmpuint(ethernet_counters(s.cards[1]).port_received_frames, ==, 0);
    g_assert_cmpuint(ethernet_counters(s.cards[0]).wrong_address, ==, 0);
}

static RawFrame *frame_from(Card *card, const uint8_t *to, uint16_t tag)
{
    RawFrame *frame = frame_with(.to = to, .tags = { tag }, .length = 100);

    memcpy(frame->bytes + 6, ethernet_mac(card).raw, 6);
    return frame;
}

static void send_from_wire(Wire *wire, const RawFrame *raw)
{
    WireFrame *frame = wire_frame_new(raw->length);

    memcpy(frame->bytes, raw->bytes, raw->length);
    wire_send(wire, frame);
}

static void expect_on_wire(Wire *wire, const RawFrame *raw)
{
    WireFrame *frame = wire_next(wire);

    g_assert_cmpmem(frame->bytes, frame->length, raw->bytes, raw->length);
}

/* It hears all that reaches its function from elsewhere. */
static Raw *listener_new(Card *card)
{
    Qp *qp = qp_prepare(card, HCA_QP_RAW);
    Raw *raw;

    qp->input->flags = HCA_QP_BLOCK_LOOPBACK;
    raw = raw_start(qp);
    steer(raw, .type = HCA_FLOW_DEFAULT);
    return raw;
}

#define ON_WIRE (1 << FUNCTIONS)

/* Bit N of `receivers` stands for function N. A NULL sender is the wire. */
static void assert_switched(Switch *s, Raw **raws, Raw *sender,
                            const RawFrame *frame, unsigned receivers)
{
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        if (receivers & 1 << i) {
            raw_listen(raws[i]);
        }
    }
    if (sender) {
        raw_send(sender, frame);
    } else {
        send_from_wire(s->wire, frame);
    }
    if (receivers & ON_WIRE) {
        expect_on_wire(s->wire, frame);
    }
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        if (receivers & 1 << i) {
            expect_frame(raws[i], frame);
        }
    }
    g_assert_false(wire_has_frame(s->wire, s->host->pf->vm));
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        g_assert_cmpuint(raw_drops(raws[i]), ==, 0);
    }
}

TEST(vf_ethernet, plain_frames)
{
    Switch s = switch_new();
    HcaMac pf = ethernet_mac(s.cards[0]);
    HcaMac vf = ethernet_mac(s.cards[2]);
    const uint8_t *unknown = STATION_MAC.raw;
    Raw *raws[FUNCTIONS];

    cites("embedded-switch");
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        raws[i] = listener_new(s.cards[i]);
    }
    assert_switched(&s, raws, NULL, frame_with(.to = vf.raw, .length = 9), 4);
    assert_switched(&s, raws, NULL, frame_with(.to = unknown, .length = 9), 1);
    assert_switched(&s, raws, NULL, frame_with(.length = 9), 7);
    assert_switched(&s, raws, raws[1], frame_from(s.cards[1], pf.raw, 0), 1);
    assert_switched(&s, raws, raws[1], frame_from(s.cards[1], vf.raw, 8), 4);
    assert_switched(&s, raws, raws[1], frame_from(s.cards[1], unknown, 0),
                    ON_WIRE);
    assert_switched(&s, raws, raws[1], frame_from(s.cards[1], NULL, 0),
                    5 | ON_WIRE);
}

TEST(vf_ethernet, macs)
{
    Switch s = switch_new();
    Card *vf = s.cards[1];
    HcaMac original = ethernet_mac(vf);
    HcaMac chosen = { { 0x02, [5] = 1 } };

    cites("vf-mac");
    g_assert_cmphex(original.raw[1], ==, ethernet_mac(s.cards[0]).raw[1] ^ 1);
    assert_status(ethernet_set_mac(vf, ethernet_mac(s.cards[0])), BUSY);
    assert_status(ethernet_set_mac(vf, chosen), OK);
    assert_status(ethernet_set_mac(s.cards[2], original), BUSY);
    assert_status(assign_mac(&s, 1, chosen), BUSY);
    assert_status(assign_mac(&s, 0, (HcaMac){ { 1 } }), BAD_PARAMETER);

    assert_status(assign_mac(&s, 0, STATION_MAC), OK);
    expect_port_change(vf, 1, HCA_PORT_CHANGE_MAC);
    g_assert_cmphex(ethernet_query(vf).flags, ==, HCA_ETHERNET_MAC_ASSIGNED);
    g_assert_cmpmem(vf_query(s.host, 0).settings.mac, 6, STATION_MAC.raw, 6);
    assert_status(ethernet_set_mac(vf, chosen), NOT_PERMITTED);
    card_function_reset(vf);
    vf = card_bring_up(vf_probe(s.host, 0));
    g_assert_cmpmem(ethernet_mac(vf).raw, 6, STATION_MAC.raw, 6);

    assert_status(assign_mac(&s, 0, (HcaMac){ 0 }), OK);
    expect_port_change(vf, 1, HCA_PORT_CHANGE_MAC);
    g_assert_cmpmem(ethernet_mac(vf).raw, 6, original.raw, 6);
    assert_status(ethernet_set_mac(vf, chosen), OK);
}

TEST(vf_ethernet, spoof_check)
{
    Switch s = switch_new();
    Facing *f = facing_of(s.cards[1], s.wire, HCA_QP_UD, HCA_FRAMING_IPV4);
    struct hca_set_gid forged =
        gid_entry(f->card, HCA_GID_ROCE_V2, "192.0.2.1");
    RawFrame *frame = frame_with(.length = 100);
    Raw *raw = raw_new(f->card);

    cites("vf-spoof-check");
    forged.mac[5] ^= 0x80;
    assert_status(gid_set(f->card, forged), OK);
    facing_post_send(f, 1);
    raw_send(raw, frame);
    g_assert_false(wire_has_frame(s.wire, f->card->vm));
    g_assert_cmpuint(vf_query(s.host, 0).traffic.refused, ==, 2);

    assert_status(set_vf(s, 0, SPOOF_CHECK, .spoof_check = 2), BAD_PARAMETER);
    assert_status(set_vf(s, 0, SPOOF_CHECK, .spoof_check = 0), OK);
    facing_post_send(f, 1);
    g_assert_cmpmem(wire_next(s.wire)->bytes + 6, 6, forged.mac, 6);
    raw_send(raw, frame);
    expect_on_wire(s.wire, frame);
}

TEST(vf_ethernet, vlan_for_roce)
{
    Switch s = switch_new();
    Facing *f = facing_of(s.cards[1], s.wire, HCA_QP_UD, HCA_FRAMING_IPV4);
    HcaEthernet *header = &f->from_station.ethernet;
    Pair p;

    cites("vf-vlan");
    assert_status(set_vf(s, 0, VLAN, .vlan = 4095), BAD_PARAMETER);
    assert_status(set_vf(s, 0, VLAN, .vlan = 5, .priority = 8), BAD_PARAMETER);
    assert_status(set_vf(s, 0, VLAN, .vlan = 5, .priority = 6), OK);
    facing_post_send(f, 1);
    g_assert_cmphex(wire_next_packet(s.wire).ethernet.tag, ==, 6 << 13 | 5);
    wire_send_packet(s.wire, &f->from_station);
    expect_counted(f->card, wrong_address, 1);
    header->tagged = true;
    header->tag = 5;
    g_assert_cmphex(facing_hears_hello(f).flags, ==, HCA_CQE_GRH);

    gid_add(s.cards[0], HCA_GID_ROCE_V2, "192.0.2.10", 5);
    p = roce_pair(f->card, s.cards[0], HCA_QP_RC);
    roce_exchange(&p, 10000);

    gid_add(f->card, HCA_GID_ROCE_V2, "192.0.2.1", 9);
    facing_post_send(f, 1);
    g_assert_false(wire_has_frame(s.wire, f->card->vm));
    g_assert_cmpuint(vf_query(s.host, 0).traffic.refused, ==, 1);
}

TEST(vf_ethernet, vlan_for_plain_frames)
{
    Switch s = switch_new();
    Card *vf = s.cards[1];
    Raw *raw = listener_new(vf);

    cites("vf-vlan");
    assert_status(set_vf(s, 0, VLAN, .vlan = 5, .priority = 1), OK);
    raw_send(raw, frame_from(vf, NULL, 9));
    raw_send(raw, frame_from(vf, NULL, 0));
    expect_on_wire(s.wire, frame_from(vf, NULL, 1 << 13 | 5));

    raw_listen(raw);
    send_from_wire(s.wire, frame_with(.length = 10));
    send_from_wire(s.wire, frame_with(.tags = { 9 }, .length = 11));
    send_from_wire(s.wire, frame_with(.tags = { 5 }, .length = 12));
    expect_frame(raw, frame_with(.length = 12));
}

TEST(vf_ethernet, link_states)
{
    Switch s = switch_new();
    Facing *f = facing_of(s.cards[1], s.wire, HCA_QP_UD, HCA_FRAMING_IPV4);
    Pair p;

    cites("vf-ethernet-link");
    assert_status(set_vf(s, 0, LINK, .link = HCA_VF_LINK_DOWN), OK);
    expect_port_change(f->card, 1, HCA_PORT_CHANGE_DOWN);
    facing_post_send(f, 1);
    post_recv(f->qp, sge(f->region, 0, 100));
    wire_send_packet(s.wire, &f->from_station);
    expect_counted(s.cards[0], port_received_frames, 1);
    cq_expect_none(f->qp->recv_cq);
    g_assert_false(wire_has_frame(s.wire, f->card->vm));

    assert_status(set_vf(s, 0, LINK, .link = HCA_VF_LINK_UP), OK);
    expect_port_change(f->card, 1, HCA_PORT_CHANGE_ACTIVE);
    port_set_up(s.cards[0], 1, false);
    expect_port_change(s.cards[2], 1, HCA_PORT_CHANGE_DOWN);
    assert_status(set_vf(s, 1, LINK, .link = HCA_VF_LINK_UP), OK);
    p = roce_pair(s.cards[1], s.cards[2], HCA_QP_RC);
    roce_exchange(&p, 3000);
}

TEST(vf_ethernet, not_on_infiniband)
{
    Switch s = { .host = host_new(1) };

    assert_status(set_vf(s, 0, VLAN, .vlan = 5), UNSUPPORTED);
    assert_status(set_vf(s, 0, SPOOF_CHECK, .spoof_check = 1), UNSUPPORTED);
    assert_status(assign_mac(&s, 0, STATION_MAC), UNSUPPORTED);
}
