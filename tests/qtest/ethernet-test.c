/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ethernet ports: their properties, settings, carrier and back ends. */
#include "driver/driver.h"
#include "driver/migration.h"
#include "driver/roce.h"
#include "qobject/qdict.h"

#define ROCE_CAPABILITIES (HCA_CAP_ETHERNET | HCA_CAP_ROCE_V1 | HCA_CAP_CNP)
#define NETDEV " -netdev hubport,id=n,hubid=0"

static void set_link(Card *card, const char *name, bool up)
{
    qtest_qmp_assert_success(
        card->vm->qts,
        "{'execute': 'set_link', 'arguments': {'name': %s, 'up': %i}}", name,
        up);
}

TEST(ethernet, identity)
{
    static const uint8_t mac[] = { 0x02, 1, 2, 3, 4, 5 };
    Card *card = card_bring_up(card_probe("link1=roce,mac1=02:01:02:03:04:05"));
    struct hca_reg_ethernet reg = ethernet_query(card);
    struct hca_reg_pkey pkey;
    Mad smp = mad_new(MAD_CLASS_SMP, MAD_GET, SMP_PORT_INFO, 1);

    cites("ethernet-port");
    port_await(card, 1, PORT_ACTIVE);
    g_assert_cmphex(card->caps.capabilities & ROCE_CAPABILITIES, ==,
                    ROCE_CAPABILITIES);
    g_assert_cmpuint(port_status(card, 1).link_layer, ==, HCA_LINK_ETHERNET);
    g_assert_cmpuint(port_status(card, 1).lid, ==, 0);
    g_assert_cmpmem(reg.mac, 6, mac, 6);
    g_assert_cmpmem(reg.permanent_mac, 6, mac, 6);
    g_assert_cmpuint(reg.mtu, ==, 1500);
    g_assert_cmpuint(reg.protocol, ==, HCA_PROTOCOL_ROCE);
    g_assert_cmpuint(reg.speed, ==, 100000);
    assert_status(register_read(card, HCA_REG_PKEY, 1, 0, &pkey, sizeof(pkey)),
                  OK);
    g_assert_cmphex(pkey.pkey, ==, 0xffff);
    assert_status(qp_create(qp_prepare(card, HCA_QP_SMI)), UNSUPPORTED);
    g_assert_cmpuint(mad_process(card, 1, 0, &smp), ==, HCA_MAD_NOT_MINE);
}

TEST(ethernet, beside_infiniband)
{
    Wire *wire = wire_new("netdev2");
    Card *card =
        card_bring_up(card_probe(test_format("ports=2,%s", wire->option)));
    struct hca_reg_ethernet reg;
    struct hca_set_gid entry = { .port = 1 };
    struct hca_eqe event;
    Pair pair;

    cites("ethernet-port");
    port_await(card, 2, PORT_ACTIVE);
    while (eq_poll(card->async, &event)) {
    }
    port_activate(card, 1, 1);
    g_assert_cmpuint(port_status(card, 1).link_layer, ==, HCA_LINK_INFINIBAND);
    g_assert_cmpuint(port_status(card, 2).link_layer, ==, HCA_LINK_ETHERNET);
    assert_status(
        register_read(card, HCA_REG_ETHERNET, 1, 0, &reg, sizeof(reg)),
        BAD_PARAMETER);
    assert_status(ethernet_set_mtu(card, 1500), UNSUPPORTED);
    assert_status(gid_set(card, entry), UNSUPPORTED);
    entry.port = 2;
    assert_status(gid_set(card, entry), OK);
    pair = pair_looped(card, HCA_QP_RC);
    pair_exchange(&pair, 5000);
}

TEST(ethernet, default_macs_differ)
{
    Card *a = card_bring_up(card_probe("link1=roce"));
    Card *b = card_bring_up(card_probe("link1=roce"));

    g_assert_cmphex(ethernet_mac(a).raw[0] & 3, ==, 2);
    g_assert_cmpint(memcmp(ethernet_mac(a).raw, ethernet_mac(b).raw, 6), !=, 0);
}

TEST(ethernet, refused_properties)
{
    static const char *const cases[][2] = {
        { "link1=token-ring", "use infiniband, roce or iwarp" },
        { "link2=roce", "add ports=2" },
        { "netdev2=n" NETDEV, "add ports=2" },
        { "mac1=02:00:00:00:00:01", "add netdev= or link1=roce" },
        { "link1=roce,mac1=03:00:00:00:00:01", "make its first byte even" },
        { "link1=infiniband,netdev=n" NETDEV, "use link1=roce" },
        { "cable1=/nowhere,netdev=n" NETDEV, "remove one" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        g_assert_nonnull(strstr(vm_refusal(cases[i][0]), cases[i][1]));
    }
}

TEST(ethernet, settings)
{
    static const uint16_t path_mtus[][2] = {
        { 68, 1 },   { 1119, 2 }, { 1120, 3 },
        { 4191, 4 }, { 4192, 5 }, { 9600, 5 },
    };
    Card *card = card_bring_up(card_probe("link1=roce"));
    HcaMac original = ethernet_mac(card);
    struct hca_set_ethernet input = { .port = 2 };

    cites("ethernet-settings");
    for (size_t i = 0; i < ARRAY_SIZE(path_mtus); i++) {
        assert_status(ethernet_set_mtu(card, path_mtus[i][0]), OK);
        g_assert_cmpuint(port_status(card, 1).active_mtu, ==, path_mtus[i][1]);
    }
    assert_status(ethernet_set_mtu(card, 67), BAD_PARAMETER);
    assert_status(ethernet_set_mtu(card, 9601), BAD_PARAMETER);
    assert_status(ethernet_set_mac(card, (HcaMac){ 0 }), BAD_PARAMETER);
    assert_status(ethernet_set_mac(card, (HcaMac){ { 1 } }), BAD_PARAMETER);
    assert_status(command_in(card, HCA_CMD_SET_ETHERNET, &input),
                  BAD_PARAMETER);
    input = (struct hca_set_ethernet){ .port = 1, .mask = 0x80 };
    assert_status(command_in(card, HCA_CMD_SET_ETHERNET, &input),
                  BAD_PARAMETER);
    expect_broken(card, "reserved-zero");

    assert_status(ethernet_set_mac(card, STATION_MAC), OK);
    g_assert_cmpmem(ethernet_mac(card).raw, 6, STATION_MAC.raw, 6);
    g_assert_cmpmem(ethernet_query(card).permanent_mac, 6, original.raw, 6);
    g_assert_cmpuint(ethernet_query(card).mtu, ==, 9600);

    gid_add(card, HCA_GID_ROCE_V2, "192.0.2.1", 0);
    card_function_reset(card);
    card_attach(card);
    card_bring_up(card);
    g_assert_cmpmem(ethernet_mac(card).raw, 6, original.raw, 6);
    g_assert_cmpuint(ethernet_query(card).mtu, ==, 1500);
    g_assert_cmpmem(port_gid(card, 1, 0).gid, 16, gid_of("::").raw, 16);
}

TEST(ethernet, gid_table)
{
    Card *card = card_bring_up(card_probe("link1=roce"));
    struct hca_set_gid good = gid_entry(card, HCA_GID_ROCE_V2, "2001:db8::1");
    struct hca_set_gid bad[6];

    cites("gid-table");
    good.index = HCA_ETHERNET_GIDS - 1;
    good.flags = HCA_GID_VLAN;
    good.vlan = HCA_MAX_VLAN;
    assert_status(gid_set(card, good), OK);
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        bad[i] = good;
        bad[i].gid[15] = 2;
    }
    bad[0].port = 0;
    bad[1].index++;
    bad[2].type = HCA_GID_ROCE_V2 + 1;
    bad[3].vlan++;
    bad[4].mac[0] |= 1;
    bad[5].gid[0] = 0xff;
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_status(gid_set(card, bad[i]), BAD_PARAMETER);
    }
    g_assert_cmpmem(port_gid(card, 1, good.index).gid, 16, good.gid, 16);
    good.type = HCA_GID_NONE;
    assert_status(gid_set(card, good), OK);
    g_assert_cmpmem(port_gid(card, 1, good.index).gid, 16, gid_of("::").raw,
                    16);
}

TEST(ethernet, without_version_1)
{
    Card *card = card_bring_up(card_probe("link1=roce,roce-v1=off"));

    cites("gid-table");
    g_assert_false(card->caps.capabilities & HCA_CAP_ROCE_V1);
    assert_status(gid_set(card, gid_entry(card, HCA_GID_ROCE_V1, "fe80::1")),
                  UNSUPPORTED);
}

TEST(ethernet, carrier_follows_the_back_end)
{
    Facing *f = facing_new("", HCA_QP_UD, HCA_FRAMING_IPV4);
    const char *const names[] = { "wire", "hca4" };

    cites("ethernet-carrier");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        set_link(f->card, names[i], false);
        expect_port_change(f->card, 1, HCA_PORT_CHANGE_DOWN);
        facing_post_send(f, 10);
        expect_done(f->qp, SEND);
        expect_counted(f->card, send_discards, i + 1);
        set_link(f->card, names[i], true);
        expect_port_change(f->card, 1, HCA_PORT_CHANGE_ACTIVE);
        facing_hears_hello(f);
    }
    port_set_up(f->card, 1, false);
    expect_port_change(f->card, 1, HCA_PORT_CHANGE_DOWN);
    port_set_up(f->card, 1, true);
    expect_port_change(f->card, 1, HCA_PORT_CHANGE_ACTIVE);
    g_assert_false(wire_has_frame(f->wire, f->card->vm));

    qtest_qmp_assert_success(
        f->card->vm->qts,
        "{'execute': 'netdev_del', 'arguments': {'id': 'wire'}}");
    expect_port_change(f->card, 1, HCA_PORT_CHANGE_DOWN);
}

TEST(ethernet, cable_to_infiniband_stays_down)
{
    const char *cable = test_format("cable1=%s", test_path("cable"));
    const char *of_ethernet = test_format("link1=roce,%s", cable);
    Card *ethernet = card_bring_up(card_probe(of_ethernet));
    Card *other = card_bring_up(card_probe(cable));

    cites("ethernet-carrier");
    for (int i = 0; i < 20; i++) {
        vm_settle(ethernet->vm);
        vm_settle(other->vm);
    }
    g_assert_cmpuint(port_status(ethernet, 1).state, ==, PORT_DOWN);
    g_assert_cmpuint(port_status(other, 1).state, ==, PORT_DOWN);
    vm_kill(other->vm);
    ethernet_bring_up(card_probe(of_ethernet));
    port_await(ethernet, 1, PORT_ACTIVE);
}

/* Far more than the socket and the device can hold between them. */
#define FLOOD (4 * MiB)

static Region *flood(Facing *f)
{
    Region *region = region_new(f->card, FLOOD, ACCESS_ALL);

    post(f->qp, SEND, .sge = { sge(region, 0, FLOOD) });
    for (int i = 0; i < 20; i++) {
        cq_expect_none(f->qp->send_cq);
    }
    return region;
}

static void expect_flood(Facing *f, const Region *region)
{
    for (size_t done = 0; done < FLOOD; done += KiB) {
        HcaPacket packet = wire_next_packet(f->wire);

        g_assert_cmpmem(packet.payload, packet.length, region->data + done,
                        KiB);
    }
    expect_done(f->qp, SEND);
}

TEST(ethernet, stalled_back_end_loses_nothing)
{
    Facing *f = facing_new("", HCA_QP_UC, HCA_FRAMING_IPV6);
    Region *region = flood(f);

    cites("ethernet-back-pressure");
    facing_hears_hello(f);
    expect_flood(f, region);
}

TEST(ethernet, paused_while_stalled_loses_nothing)
{
    Facing *f = facing_new("", HCA_QP_UC, HCA_FRAMING_IPV6);
    Region *region = flood(f);

    cites("ethernet-back-pressure");
    for (int i = 0; i < 3; i++) {
        vm_command(f->card->vm, "stop");
        vm_command(f->card->vm, "cont");
    }
    expect_flood(f, region);
}

TEST(ethernet, back_end_goes_while_stalled)
{
    Facing *f = facing_new("", HCA_QP_UC, HCA_FRAMING_IPV6);

    flood(f);
    qtest_qmp_assert_success(
        f->card->vm->qts,
        "{'execute': 'netdev_del', 'arguments': {'id': 'wire'}}");
    expect_port_change(f->card, 1, HCA_PORT_CHANGE_DOWN);
    expect_done(f->qp, SEND);
}

TEST(ethernet, unplugged_while_stalled)
{
    Wire *wire = wire_new("netdev");
    Host *host = host_probe(1, wire->option);
    Facing *f = facing_of(ethernet_bring_up(host->pf), wire, HCA_QP_UC,
                          HCA_FRAMING_IPV4);
    QTestState *qts = f->card->vm->qts;

    flood(f);
    qemu_unplug(qts, "hca4");
    for (int i = 0; i < 20; i++) {
        wire_next_packet(wire);
    }
    wire_send_packet(wire, &f->from_station);
    vm_settle(f->card->vm);
}
