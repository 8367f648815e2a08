/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How switches carry data: routes, partitions, lanes and congestion. */
#include "fabric/relay.h"
#include "support/rig.h"

#define PI_HIGH_LIMIT 304, 8
#define PI_LIFETIME 339, 5
#define PI_ENFORCES_INBOUND 348, 1
#define PI_ENFORCES_OUTBOUND 349, 1

#define LIFETIME (4096LL << 18)

static void set(Rig *r, RigNode node, uint16_t attribute, uint32_t modifier,
                const char *hex)
{
    g_assert_cmpint(rig_set(r, node, attribute, modifier, hex), ==, 0);
}

static void stall(Rig *r, RigNode host, bool stalled)
{
    hca_link_set_paused(r->hosts[host].port->link, stalled);
    fake_machine_run(r->m);
}

static void test_bursts_pass_whole(Rig *r, const void *unused)
{
    for (RigNode from = A; from <= D; from++) {
        for (RigNode to = A; to <= D; to++) {
            HcaPacket burst = rig_packet(from, to, HCA_MAX_BURST - from);

            g_assert_cmpuint(rig_deliver(r, &burst, to), ==, from != to);
            g_assert_true(from == to ||
                          rig_received(r, to, 0)->length == burst.length);
        }
    }
    g_assert_cmpuint(rig_count(r, LEFT, 7, HCA_COUNT_UNICAST_XMIT), ==, 4 * 16);
    g_assert_cmpuint(rig_count(r, LEFT, 1, HCA_COUNT_RELAY_ERRORS), ==, 16);
}

static void test_undeliverable(Rig *r, const void *unused)
{
    static const uint16_t lids[] = { 0, 9, 64, 0xbfff, HCA_PERMISSIVE_LID };
    HcaPacket packet;

    set(r, LEFT, HCA_ATTR_LINEAR_FORWARDING, 1, "02");
    for (size_t i = 0; i < G_N_ELEMENTS(lids); i++) {
        packet = rig_packet(A, lids[i], 1);
        g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 0);
        g_assert_cmpuint(rig_count(r, LEFT, 1, HCA_COUNT_RELAY_ERRORS), ==,
                         i + 1);
    }
    g_assert_cmpint(rig_set_field(r, LEFT, 2, PI_MTU, 4), ==, 0);
    packet = rig_packet(A, B, 8192);
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 0);
    g_assert_cmpuint(rig_count(r, LEFT, 2, HCA_COUNT_MTU_DISCARDS), ==, 2);
}

static void test_malformed_frame(Rig *r, const void *unused)
{
    HcaLink *link = r->hosts[A].port->link;
    HcaFrame frame = { .header_length = 20, .header = { 0xff, 0xff } };
    HcaPacket packet = rig_packet(A, B, 1);

    hca_link_reserve(link, 0, false);
    hca_link_commit(link, &frame);
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 1);
    g_assert_cmpuint(rig_count(r, LEFT, 1, HCA_COUNT_RCV_ERRORS), ==, 1);
}

static void test_multicast(Rig *r, const void *unused)
{
    HcaPacket packet = rig_packet(A, GROUP_LID, 100);

    set(r, LEFT, HCA_ATTR_MULTICAST_FORWARDING, 1, "0000 0086");
    set(r, RIGHT, HCA_ATTR_MULTICAST_FORWARDING, 1, "0000 0084");
    g_assert_cmpuint(rig_deliver(r, &packet, D), ==, 1);
    g_assert_cmpuint(r->hosts[A].packets->len, ==, 0);
    g_assert_cmpuint(r->hosts[B].packets->len, ==, 1);
    g_assert_cmpuint(r->hosts[C].packets->len, ==, 0);
    packet.dlid++;
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 0);

    packet.dlid = HCA_FIRST_MULTICAST_LID + HCA_MULTICAST_ENTRIES;
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 0);
    set(r, LEFT, HCA_ATTR_SWITCH_INFO, 0, "000000000000 003f 00 02 01");
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 1);
}

static void test_loops_end(Rig *r, const void *unused)
{
    HcaPacket packet = rig_packet(A, C, 100);

    set(r, RIGHT, HCA_ATTR_LINEAR_FORWARDING, 0, "ff 07 07 08 02 07 07 00");
    g_assert_cmpuint(rig_deliver(r, &packet, C), ==, 0);
    g_assert_cmpuint(rig_count(r, LEFT, 7, HCA_COUNT_UNICAST_XMIT), ==,
                     HCA_MAX_HOPS / 2);
    g_assert_cmpuint(rig_count(r, LEFT, 8, HCA_COUNT_RELAY_ERRORS), ==, 1);

    /* Enough to fill the loop, which then waits for itself. */
    packet = rig_packet(A, C, HCA_MAX_BURST);
    while (rig_send(r, &packet)) {
    }
    fake_machine_advance(r->m, 60 * HCA_SECOND);
    g_assert_cmpint(fake_machine_next_deadline(r->m), ==, -1);

    set(r, LEFT, HCA_ATTR_MULTICAST_FORWARDING, 1, "0000 0186");
    set(r, RIGHT, HCA_ATTR_MULTICAST_FORWARDING, 1, "0000 0186");
    packet.dlid = GROUP_LID;
    g_assert_cmpuint(rig_deliver(r, &packet, D), ==, 1);
}

static void test_partitions(Rig *r, const void *unused)
{
    static const struct {
        uint16_t pkey;
        unsigned refused_in;
        unsigned refused_out;
    } cases[] = {
        { 0x8001, 0, 0 }, { 0x0001, 0, 1 }, /* between two limited members */
        { 0x0002, 0, 0 }, { 0x8002, 1, 0 }, /* a limited member's pretence */
        { 0x8003, 0, 1 }, { 0xffff, 1, 0 }, { 0x8000, 1, 0 }, { 0, 1, 0 },
    };
    HcaPacket packet = rig_packet(A, B, 1);

    set(r, LEFT, HCA_ATTR_PKEY_TABLE, 1 << 16, "8001 0002 8003");
    set(r, LEFT, HCA_ATTR_PKEY_TABLE, 2 << 16, "0001 8002");
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 1);
    g_assert_cmpint(rig_set_field(r, LEFT, 1, PI_ENFORCES_INBOUND, 1), ==, 0);
    g_assert_cmpint(rig_set_field(r, LEFT, 2, PI_ENFORCES_OUTBOUND, 1), ==, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        uint64_t in = rig_count(r, LEFT, 1, HCA_COUNT_RCV_CONSTRAINT);
        uint64_t out = rig_count(r, LEFT, 2, HCA_COUNT_XMIT_CONSTRAINT);

        packet.pkey = cases[i].pkey;
        g_assert_cmpuint(rig_deliver(r, &packet, B), ==,
                         !cases[i].refused_in && !cases[i].refused_out);
        g_assert_cmpuint(rig_count(r, LEFT, 1, HCA_COUNT_RCV_CONSTRAINT), ==,
                         in + cases[i].refused_in);
        g_assert_cmpuint(rig_count(r, LEFT, 2, HCA_COUNT_XMIT_CONSTRAINT), ==,
                         out + cases[i].refused_out);
    }
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_GET, HCA_ATTR_NODE_INFO, 0);
    g_assert_cmpint(rig_ask(r, B), ==, 0);
}

static void test_lanes(Rig *r, const void *unused)
{
    HcaPacket packet = rig_packet(A, B, 1);

    set(r, LEFT, HCA_ATTR_SL_TO_VL, 0x0102, "05 f9");
    packet.sl = 1;
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 1);
    g_assert_cmpuint(rig_received(r, B, 0)->vl, ==, 5);
    for (packet.sl = 2; packet.sl <= 3; packet.sl++) {
        g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 0);
    }
    g_assert_cmpuint(rig_count(r, LEFT, 2, HCA_COUNT_XMIT_DISCARDS), ==, 2);
    packet.slid = C;
    g_assert_cmpuint(rig_deliver(r, &packet, B), ==, 1);
}

static void test_congestion_loses_nothing(Rig *r, const void *unused)
{
    HcaPacket other = rig_packet(B, A, 1);
    unsigned sent;

    stall(r, C, true);
    sent = rig_flood(r, rig_packet(A, C, 60000), 1000);
    g_assert_cmpuint(sent, <, 100);
    g_assert_cmpuint(rig_deliver(r, &other, A), ==, 1);
    other.slid = D;
    g_assert_cmpuint(rig_deliver(r, &other, A), ==, 1);

    fake_machine_advance(r->m, LIFETIME - 1);
    stall(r, C, false);
    g_assert_cmpuint(r->hosts[C].packets->len, ==, sent);
    for (unsigned i = 0; i < sent; i++) {
        g_assert_cmpuint(rig_received(r, C, i)->psn, ==, i);
    }
    g_assert_cmpuint(rig_count(r, RIGHT, 1, HCA_COUNT_XMIT_WAIT), >, 0);
    g_assert_cmpint(fake_machine_next_deadline(r->m), ==, -1);
}

static void test_management_passes_congestion(Rig *r, const void *unused)
{
    stall(r, C, true);
    rig_flood(r, rig_packet(B, C, 60000), 1000);
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_GET, HCA_ATTR_NODE_INFO, 0);
    g_assert_cmpint(rig_ask(r, D), ==, 0);
}

static void test_stalled_host_blocks_nobody(Rig *r, const void *unused)
{
    HcaPacket other = rig_packet(B, D, 1);
    HcaPacket single = rig_packet(A, C, 4096);
    unsigned sent;

    g_assert_cmpint(rig_set_field(r, LEFT, 7, PI_LIFETIME, 31), ==, 0);
    stall(r, C, true);
    sent = rig_flood(r, single, 10000);
    g_assert_cmpuint(rig_deliver(r, &other, D), ==, 0);
    fake_machine_advance(r->m, 6 * LIFETIME);
    g_assert_cmpuint(rig_count(r, RIGHT, 1, HCA_COUNT_LIFETIME_DISCARDS), ==,
                     6);
    fake_machine_advance(r->m, LIFETIME);
    g_assert_cmpuint(r->hosts[D].packets->len, ==, 1);
    g_assert_cmpuint(rig_flood(r, single, 1000), ==, 1000);

    stall(r, C, false);
    g_assert_cmpuint(r->hosts[C].packets->len +
                         rig_count(r, RIGHT, 1, HCA_COUNT_XMIT_DISCARDS),
                     ==, sent + 1000);
    g_assert_cmpuint(rig_deliver(r, &single, C), ==, 1);

    /* Having recovered, it is worth waiting for again. */
    stall(r, C, true);
    g_assert_cmpuint(rig_flood(r, single, 10000), <, 10000);
}

static void test_dying_host_frees_its_senders(Rig *r, const void *unused)
{
    HcaPacket other = rig_packet(B, D, 1);

    stall(r, C, true);
    rig_flood(r, rig_packet(B, C, 60000), 1000);
    hca_node_free(g_steal_pointer(&r->hosts[C].node));
    fake_machine_run(r->m);
    g_assert_cmpuint(rig_deliver(r, &other, D), ==, 1);
    g_assert_cmpuint(rig_count(r, RIGHT, 1, HCA_COUNT_INACTIVE_DISCARDS), >, 0);
}

/* Queues six packets on each of three lanes, and tells the order they leave in.
 */
static void assert_order(Rig *r, const char *expected)
{
    HcaPacket packet = rig_packet(A, B, 4096);
    g_autoptr(GString) order = g_string_new(NULL);

    stall(r, B, true);
    rig_flood(r, packet, 250);
    for (packet.sl = 1; packet.sl <= 3; packet.sl++) {
        g_assert_cmpuint(rig_flood(r, packet, 6), ==, 6);
    }
    g_array_set_size(r->hosts[B].packets, 0);
    stall(r, B, false);
    g_assert_cmpuint(r->hosts[B].packets->len, ==, 250 + 18);
    for (unsigned i = 0; i < r->hosts[B].packets->len; i++) {
        if (rig_received(r, B, i)->vl) {
            g_string_append_printf(order, "%u", rig_received(r, B, i)->vl);
        }
    }
    g_assert_cmpstr(order->str, ==, expected);
}

static void test_arbitration(Rig *r, const void *unused)
{
    set(r, LEFT, HCA_ATTR_SL_TO_VL, 0x0102, "01 23");
    assert_order(r, "123123123123123123");
    set(r, LEFT, HCA_ATTR_VL_ARBITRATION, 0x10002, "0180 0240");
    set(r, LEFT, HCA_ATTR_VL_ARBITRATION, 0x30002, "03ff");
    g_assert_cmpint(rig_set_field(r, LEFT, 2, PI_HIGH_LIMIT, 255), ==, 0);
    assert_order(r, "333333112112112222");
    g_assert_cmpint(rig_set_field(r, LEFT, 2, PI_HIGH_LIMIT, 0), ==, 0);
    assert_order(r, "313132313132112222");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    rig_add_test("/relay/bursts-pass-whole", test_bursts_pass_whole);
    rig_add_test("/relay/undeliverable", test_undeliverable);
    rig_add_test("/relay/malformed-frame", test_malformed_frame);
    rig_add_test("/relay/multicast", test_multicast);
    rig_add_test("/relay/loops-end", test_loops_end);
    rig_add_test("/relay/partitions", test_partitions);
    rig_add_test("/relay/lanes", test_lanes);
    rig_add_test("/relay/congestion-loses-nothing",
                 test_congestion_loses_nothing);
    rig_add_test("/relay/management-passes-congestion",
                 test_management_passes_congestion);
    rig_add_test("/relay/stalled-host-blocks-nobody",
                 test_stalled_host_blocks_nobody);
    rig_add_test("/relay/dying-host-frees-its-senders",
                 test_dying_host_frees_its_senders);
    rig_add_test("/relay/arbitration", test_arbitration);
    return g_test_run();
}
