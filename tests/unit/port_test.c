/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A port's states, the packets that it lets through, and its counters. */
#include "support/subnet.h"

#include <string.h>

#define LOCAL_OVERHEAD 24 /* LRH, BTH and ICRC */

static HcaPacket data_packet(uint32_t length)
{
    HcaPacket packet = {
        .dlid = FAR_LID,
        .slid = NEAR_LID,
        .dest_qpn = 7,
        .opcode = { HCA_TRANSPORT_RC, HCA_OP_SEND, HCA_TRAILER_NONE, true,
                    true },
    };

    hca_packet_set_length(&packet, length, 1024);
    return packet;
}

static bool arrives(Subnet *s, HcaPacket packet)
{
    s->far.packets = 0;
    subnet_transmit(s, s->near.port, &packet);
    return s->far.packets;
}

/* Past the sending port's own checks. */
static bool arrives_unchecked(Subnet *s, HcaPacket packet)
{
    HcaLink *link = s->near.port->link;
    HcaFrame frame;

    s->far.packets = 0;
    hca_link_reserve(link, packet.length, false);
    hca_packet_build(&packet, &frame);
    hca_link_commit(link, &frame);
    hca_link_flush(link);
    fake_machine_run(s->m);
    return s->far.packets;
}

static void assert_states(const HcaNodePort *port, HcaPortState state,
                          HcaPhysicalState physical)
{
    g_assert_cmpint(port->state, ==, state);
    g_assert_cmpint(port->physical_state, ==, physical);
}

static void assert_both_trained(Subnet *s)
{
    assert_states(s->near.port, HCA_PORT_INIT, HCA_PHYSICAL_LINK_UP);
    assert_states(s->far.port, HCA_PORT_INIT, HCA_PHYSICAL_LINK_UP);
}

static void test_state_order(Subnet *s, const void *unused)
{
    assert_both_trained(s);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, HCA_PORT_ACTIVE), ==,
                    HCA_MAD_BAD_VALUE);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, HCA_PORT_ARMED), ==, 0);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, HCA_PORT_INIT), ==,
                    HCA_MAD_BAD_VALUE);
    g_assert_cmphex(s->far.changes, ==, 0);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, HCA_PORT_ACTIVE), ==, 0);
    g_assert_cmphex(s->far.changes, ==, HCA_CHANGED_TO_ACTIVE);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, HCA_PORT_ARMED), ==,
                    HCA_MAD_BAD_VALUE);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, 5), ==, HCA_MAD_BAD_VALUE);
    g_assert_cmpuint(subnet_get_field(s, PI_STATE), ==, HCA_PORT_ACTIVE);
}

static void test_down_bounces_both_ends(Subnet *s, const void *unused)
{
    subnet_activate(s);
    g_assert_cmpint(subnet_set_field(s, PI_STATE, HCA_PORT_DOWN), ==, 0);
    g_assert_cmpuint(hca_mad_get_bits(s->reply, PI_STATE), ==, HCA_PORT_INIT);
    assert_both_trained(s);
    g_assert_cmphex(s->near.changes, ==, HCA_CHANGED_FROM_ACTIVE);
    g_assert_cmphex(s->far.changes, ==, HCA_CHANGED_FROM_ACTIVE);
    g_assert_cmpuint(s->far.port->lid, ==, FAR_LID);
    g_assert_cmpuint(s->near.port->counters[HCA_COUNT_LINK_DOWNED], ==, 1);
}

static void test_disabling(Subnet *s, const void *unused)
{
    g_assert_cmpint(subnet_set_field(s, PI_PHYSICAL, HCA_PHYSICAL_DISABLED), ==,
                    0);
    assert_states(s->far.port, HCA_PORT_DOWN, HCA_PHYSICAL_DISABLED);
    assert_states(s->near.port, HCA_PORT_DOWN, HCA_PHYSICAL_POLLING);
    g_assert_cmpint(subnet_get(s, HCA_ATTR_NODE_INFO, 0), ==, NO_REPLY);
    subnet_set_own_field(s, s->far.port, PI_PHYSICAL, HCA_PHYSICAL_POLLING);
    assert_both_trained(s);

    /* Management cannot wake a port that its host has switched off. */
    hca_port_set_enabled(s->far.port, false);
    subnet_set_own_field(s, s->far.port, PI_PHYSICAL, HCA_PHYSICAL_POLLING);
    assert_states(s->far.port, HCA_PORT_DOWN, HCA_PHYSICAL_DISABLED);
    hca_port_set_enabled(s->far.port, true);
    fake_machine_run(s->m);
    assert_both_trained(s);
}

static void test_reset(Subnet *s, const void *unused)
{
    subnet_activate(s);
    hca_node_set_system_image_guid(s->far.node, 5);
    hca_node_reset(s->far.node);
    fake_machine_run(s->m);
    g_assert_cmphex(s->far.changes, ==, 0);
    g_assert_false(hca_port_is_enabled(s->far.port));
    g_assert_cmpuint(s->far.port->lid, ==, 0);
    g_assert_cmphex(s->far.node->system_image_guid, ==, FAR_GUID);
    assert_states(s->near.port, HCA_PORT_DOWN, HCA_PHYSICAL_POLLING);
    g_assert_cmpint(fake_machine_next_deadline(s->m), ==, -1);
}

static void retrain_at(Subnet *s, uint32_t rate)
{
    subnet_set_field(s, PI_PHYSICAL, HCA_PHYSICAL_POLLING);
    g_assert_cmpuint(hca_port_rate(s->near.port), ==, rate);
    g_assert_cmpuint(hca_port_rate(s->far.port), ==, rate);
}

static void test_rate_is_negotiated(Subnet *s, const void *unused)
{
    subnet_set_field(s, PI_WIDTHS, 1);
    g_assert_cmpuint(hca_port_rate(s->far.port), ==, 100000);
    retrain_at(s, 25000);
    subnet_set_field(s, PI_WIDTHS, 255);
    subnet_set_field(s, PI_EXTENDED_SPEEDS, 1);
    retrain_at(s, 56000);
    subnet_set_field(s, PI_EXTENDED_SPEEDS, 30);
    subnet_set_field(s, PI_SPEEDS, 3);
    retrain_at(s, 20000);
}

static void test_data_needs_active_ports(Subnet *s, const void *unused)
{
    subnet_address(s);
    g_assert_false(arrives_unchecked(s, data_packet(8)));
    subnet_set_own_field(s, s->near.port, PI_STATE, HCA_PORT_ARMED);
    subnet_set_field(s, PI_STATE, HCA_PORT_ARMED);
    g_assert_false(arrives(s, data_packet(3000)));
    g_assert_cmpuint(s->near.port->counters[HCA_COUNT_XMIT_DISCARDS], ==, 3);

    subnet_set_own_field(s, s->near.port, PI_STATE, HCA_PORT_ACTIVE);
    g_assert_true(arrives(s, data_packet(8)));
    g_assert_cmphex(s->far.changes, ==, HCA_CHANGED_TO_ACTIVE);
}

static void test_destination_lids(Subnet *s, const void *unused)
{
    static const struct {
        uint16_t dlid;
        bool taken;
    } cases[] = {
        { FAR_LID, true },
        { FAR_LID + 3, true },
        { FAR_LID + 4, false },
        { FAR_LID - 1, false },
        { 0, false },
        { 0xc001, true },
        { HCA_PERMISSIVE_LID, false },
    };
    HcaPacket packet = data_packet(8);

    subnet_activate(s);
    subnet_set_field(s, PI_LMC, 2);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        packet.dlid = cases[i].dlid;
        g_assert_cmpint(arrives(s, packet), ==, cases[i].taken);
    }
}

static void test_link_rules(Subnet *s, const void *unused)
{
    HcaPacket bad[] = { data_packet(8), data_packet(8), data_packet(8),
                        data_packet(8), data_packet(8) };

    subnet_activate(s);
    bad[0].length = 2049;
    bad[1].vl = HCA_MANAGEMENT_VL;
    bad[2].dest_qpn = 0;
    bad[3].vl = 8;
    bad[4].opcode.operation = HCA_OP_ACK;
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_assert_false(arrives_unchecked(s, bad[i]));
        g_assert_cmpuint(s->far.port->counters[HCA_COUNT_RCV_ERRORS], ==,
                         i + 1);
    }
    subnet_set_own_field(s, s->near.port, PI_MTU, 2);
    g_assert_true(arrives(s, data_packet(512)));
    g_assert_false(arrives(s, data_packet(513)));
    g_assert_false(arrives(s, data_packet(5000)));
}

static void test_service_levels(Subnet *s, const void *unused)
{
    HcaPacket packet = data_packet(8);

    subnet_activate(s);
    subnet_set(s, HCA_ATTR_SL_TO_VL, 0, "05f8");
    packet.dlid = NEAR_LID;
    for (packet.sl = 1; packet.sl < 4; packet.sl++) {
        subnet_transmit(s, s->far.port, &packet);
    }
    g_assert_cmpuint(s->near.packet.sl, ==, 1);
    g_assert_cmpuint(s->near.packet.vl, ==, 5);
    g_assert_cmpuint(s->far.port->counters[HCA_COUNT_XMIT_DISCARDS], ==, 2);
}

static int counters(Subnet *s, uint8_t method, uint16_t attribute,
                    const char *selects)
{
    subnet_request(s, HCA_CLASS_PERFORMANCE, method, attribute, 0);
    hex_read(selects, s->data, HCA_SMP_DATA_BYTES);
    g_assert_cmpint(hca_port_process_mad(s->far.port, s->mad, NEAR_LID, false),
                    ==, HCA_MAD_ANSWERED);
    return hca_get16(s->mad + HCA_MAD_STATUS);
}

static void test_counters_show_traffic(Subnet *s, const void *unused)
{
    HcaPacket multicast = data_packet(40);
    HcaPacket answer = data_packet(0);

    subnet_activate(s);
    counters(s, HCA_METHOD_SET, HCA_ATTR_PORT_COUNTERS_EXTENDED, "0001ffff");
    multicast.dlid = 0xc001;
    arrives(s, multicast);
    arrives(s, data_packet(2049));
    subnet_transmit(s, s->far.port, &answer);
    counters(s, HCA_METHOD_GET, HCA_ATTR_PORT_COUNTERS_EXTENDED, "0001");
    G_STATIC_ASSERT((40 + 2052 + 4 * LOCAL_OVERHEAD) / 4 == 0x223);
    hex_assert(s->data, 192,
               "00010000 00000000 0000000000000006 0000000000000223 "
               "0000000000000001 0000000000000004 0000000000000001 "
               "0000000000000003 0000000000000000 0000000000000001");
}

static void test_counters_stop_and_clear(Subnet *s, const void *unused)
{
    static const uint64_t counts[HCA_PORT_COUNTERS] = {
        [HCA_COUNT_XMIT_BYTES] = 1ULL << 40, [HCA_COUNT_RCV_BYTES] = 8,
        [HCA_COUNT_UNICAST_XMIT] = 3,        [HCA_COUNT_MULTICAST_RCV] = 4,
        [HCA_COUNT_RCV_ERRORS] = 5,          [HCA_COUNT_XMIT_DISCARDS] = 6,
        [HCA_COUNT_XMIT_WAIT] = 7,           [HCA_COUNT_VL15_DROPPED] = 8,
        [HCA_COUNT_LINK_DOWNED] = 300,
    };

    memcpy(s->far.node->ports[1].counters, counts, sizeof(counts));
    counters(s, HCA_METHOD_GET, HCA_ATTR_PORT_COUNTERS, "0002");
    hex_assert(s->data, 192,
               "00020000 000000ff 00050000 00000006 00000000 00000008 "
               "ffffffff 00000002 00000003 00000004 00000007");
    counters(s, HCA_METHOD_SET, HCA_ATTR_PORT_COUNTERS,
             "0002100c 00000000 00000000 00000000 000001");
    hex_assert(s->data, 192,
               "0002100c 00000000 00000000 00000006 00000000 00000008 "
               "00000000 00000002 00000003 00000004");
    counters(s, HCA_METHOD_GET, HCA_ATTR_PORT_COUNTERS_EXTENDED, "0002");
    g_assert_cmphex(hca_get64(s->data + 8), ==, 1ULL << 38);

    g_assert_cmpint(
        counters(s, HCA_METHOD_SET, HCA_ATTR_PORT_COUNTERS, "0003ffff"), ==,
        HCA_MAD_BAD_VALUE);
    g_assert_cmpint(counters(s, HCA_METHOD_GET, 0x10, ""), ==,
                    HCA_MAD_BAD_ATTRIBUTE);
    counters(s, HCA_METHOD_GET, HCA_ATTR_CLASS_PORT_INFO, "");
    hex_assert(s->data, 192, "01011200 00000012");
}

static void test_full_cable_counts_as_waiting(Subnet *s, const void *unused)
{
    HcaPacket packet = data_packet(HCA_MAX_BURST);

    subnet_activate(s);
    while (hca_link_reserve(s->near.port->link, packet.length, false)) {
        hca_port_transmit(s->near.port, &packet);
    }
    fake_machine_run(s->m);
    g_assert_cmpuint(s->near.port->counters[HCA_COUNT_XMIT_WAIT], ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    subnet_add_test("/port/state-order", test_state_order);
    subnet_add_test("/port/down-bounces-both-ends",
                    test_down_bounces_both_ends);
    subnet_add_test("/port/disabling", test_disabling);
    subnet_add_test("/port/reset", test_reset);
    subnet_add_test("/port/rate-is-negotiated", test_rate_is_negotiated);
    subnet_add_test("/port/data-needs-active-ports",
                    test_data_needs_active_ports);
    subnet_add_test("/port/destination-lids", test_destination_lids);
    subnet_add_test("/port/link-rules", test_link_rules);
    subnet_add_test("/port/service-levels", test_service_levels);
    subnet_add_test("/port/counters-show-traffic", test_counters_show_traffic);
    subnet_add_test("/port/counters-stop-and-clear",
                    test_counters_stop_and_clear);
    subnet_add_test("/port/full-cable-counts-as-waiting",
                    test_full_cable_counts_as_waiting);
    return g_test_run();
}
