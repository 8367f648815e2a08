/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What management sees of a switch, and how its packets get there. */
#include "support/rig.h"

#include <string.h>

#define DIRECTED HCA_PERMISSIVE_LID
#define NODE_GUID 12
#define NODE_LOCAL_PORT 36

static void request_node_info(Rig *r)
{
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_GET, HCA_ATTR_NODE_INFO, 0);
}

static int ask_along(Rig *r, const char *path)
{
    request_node_info(r);
    rig_direct(r, path);
    return rig_ask(r, DIRECTED);
}

static void assert_reached(Rig *r, uint64_t guid, unsigned port)
{
    g_assert_cmphex(hca_get64(r->data + NODE_GUID), ==, guid);
    g_assert_cmpuint(r->data[NODE_LOCAL_PORT], ==, port);
}

static void test_directed_routes(Rig *r, const void *unused)
{
    g_assert_cmpint(ask_along(r, "01"), ==, 0);
    hex_assert(
        r->data, 40,
        "01 01 02 14 0000000000005100 0000000000005100 0000000000005100 0080 10f0 00000001 01 001af4");
    g_assert_cmpint(ask_along(r, "01 03"), ==, 0);
    hex_assert(
        r->data, 40,
        "01 01 01 01 000000000000abc0 000000000000abc0 000000000000abc0 0080 1017 00000001 01 0002c9");
    g_assert_cmpint(ask_along(r, "01 08"), ==, 0);
    assert_reached(r, 0x5200, 8);
    g_assert_cmpint(ask_along(r, "01 08 07 07 02"), ==, 0);
    assert_reached(r, D << 8, 1);
    hex_assert(r->mad + HCA_SMP_RETURN_PATH, 64, "00 01 08 07 07 01");
    g_assert_cmpuint(r->mad[HCA_SMP_HOP_POINTER], ==, 1);
}

static void test_impossible_routes(Rig *r, const void *unused)
{
    g_assert_cmpint(ask_along(r, "01 15"), ==, NO_REPLY);
    g_assert_cmpint(ask_along(r, "01 00 01"), ==, NO_REPLY);
    g_assert_cmpuint(rig_count(r, LEFT, 1, HCA_COUNT_VL15_DROPPED), ==, 2);
    g_assert_cmpint(ask_along(r, "01 04"), ==, NO_REPLY);
    g_assert_cmpuint(rig_count(r, LEFT, 4, HCA_COUNT_INACTIVE_DISCARDS), ==, 1);
    g_assert_cmpint(ask_along(r, "01 03 01"), ==, NO_REPLY);
}

static void test_combined_routes(Rig *r, const void *unused)
{
    request_node_info(r);
    rig_direct(r, "02");
    r->mad[HCA_SMP_HOP_POINTER] = 0;
    hca_put16(r->mad + HCA_SMP_DR_SLID, A);
    g_assert_cmpint(rig_ask(r, RIGHT), ==, 0);
    assert_reached(r, D << 8, 1);

    request_node_info(r);
    rig_direct(r, "01 08");
    hca_put16(r->mad + HCA_SMP_DR_DLID, IDLE);
    g_assert_cmpint(rig_ask(r, DIRECTED), ==, 0);
    assert_reached(r, 0xabc0, 1);
}

static void test_lid_routes(Rig *r, const void *unused)
{
    request_node_info(r);
    g_assert_cmpint(rig_ask(r, RIGHT), ==, 0);
    assert_reached(r, 0x5200, 7);

    rig_request(r, 0x32, HCA_METHOD_GET, 1, 0);
    g_assert_cmpint(rig_ask(r, RIGHT), ==, HCA_MAD_BAD_ATTRIBUTE);
    rig_request(r, HCA_CLASS_SUBNET, 0x15, HCA_ATTR_SWITCH_INFO, 0);
    g_assert_cmpint(rig_ask(r, RIGHT), ==, HCA_MAD_BAD_METHOD);
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_GET, HCA_ATTR_SWITCH_INFO, 0);
    g_assert_cmpint(rig_ask(r, IDLE), ==, HCA_MAD_BAD_ATTRIBUTE);
}

static void test_tables(Rig *r, const void *unused)
{
    static const struct {
        uint16_t attribute;
        uint32_t good;
        uint32_t other;
        uint32_t bad;
    } tables[] = {
        { HCA_ATTR_MULTICAST_FORWARDING, 0x1000007f, 0x7f, 0x20000000 },
        { HCA_ATTR_MULTICAST_FORWARDING, 3, 2, 0x80 },
        { HCA_ATTR_SL_TO_VL, 0x0114, 0x0214, 0x1501 },
        { HCA_ATTR_PKEY_TABLE, 0x140003, 0x130003, 0x150000 },
        { HCA_ATTR_VL_ARBITRATION, 0x30014, 0x30013, 0x30015 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        uint16_t attribute = tables[i].attribute;

        g_assert_cmpint(
            rig_set(r, LEFT, attribute, tables[i].good, "0012 0003"), ==, 0);
        g_assert_cmpint(rig_get(r, LEFT, attribute, tables[i].good), ==, 0);
        hex_assert(r->data, HCA_SMP_DATA_BYTES, "0012 0003");
        g_assert_cmpint(rig_get(r, LEFT, attribute, tables[i].other), ==, 0);
        hex_assert(r->data, HCA_SMP_DATA_BYTES, "");
        g_assert_cmpint(rig_set(r, LEFT, attribute, tables[i].bad, "01"), ==,
                        HCA_MAD_BAD_VALUE);
    }
    g_assert_cmpint(rig_set(r, LEFT, HCA_ATTR_LINEAR_FORWARDING, 767, "05"), ==,
                    0);
    hex_assert(r->data, HCA_SMP_DATA_BYTES, "05");
    g_assert_cmpint(rig_get(r, LEFT, HCA_ATTR_LINEAR_FORWARDING, 766), ==, 0);
    g_assert_cmphex(hca_get64(r->data + 56), ==, UINT64_MAX);
    g_assert_cmpint(rig_get(r, LEFT, HCA_ATTR_LINEAR_FORWARDING, 768), ==,
                    HCA_MAD_BAD_VALUE);
    g_assert_cmpint(
        rig_set(r, LEFT, HCA_ATTR_SWITCH_INFO, 0, "000000000000 c000"), ==,
        HCA_MAD_BAD_VALUE);
    hex_assert(r->data, HCA_SMP_DATA_BYTES,
               "c000 0000 1000 003f 000000 00 0000 0080 c0");
}

static void test_rates_follow_the_topology(Rig *r, const void *unused)
{
    g_assert_cmpuint(rig_port(r, RIGHT, 7)->active_width, ==, 8);
    g_assert_cmpuint(rig_port(r, RIGHT, 7)->active_extended_speed, ==, 4);
    g_assert_cmphex(rig_port(r, RIGHT, 0)->capability_mask2, ==, 1 << 5);
    g_assert_cmpuint(hca_port_rate(rig_port(r, IDLE, 1)), ==, 20000);
    g_assert_cmpuint(hca_port_rate(rig_port(r, A, 1)), ==, 100000);
}

static void test_only_port_0_has_an_address_and_a_key(Rig *r,
                                                      const void *unused)
{
    g_assert_cmpint(rig_set_field(r, LEFT, 2, PI_LID, 0xffff), ==, 0);
    g_assert_cmpuint(hca_mad_get_bits(r->data, PI_LID), ==, 0);
    g_assert_cmpint(
        rig_set_field(r, LEFT, 0, PI_PHYSICAL, HCA_PHYSICAL_DISABLED), ==, 0);
    g_assert_cmpuint(hca_mad_get_bits(r->data, PI_STATE), ==, HCA_PORT_ACTIVE);

    g_assert_cmpint(rig_set_field(r, LEFT, 0, PI_MKEY, 77), ==, 0);
    g_assert_cmpint(rig_set_field(r, LEFT, 0, PI_PROTECTION, 2), ==, 0);
    rig_request(r, HCA_CLASS_SUBNET, HCA_METHOD_GET, HCA_ATTR_PORT_INFO, 2);
    g_assert_cmpint(rig_ask(r, LEFT), ==, NO_REPLY);
    hex_assert(r->hosts[A].mad + HCA_MAD_DATA, 8, "82 000002 0100 0006");
    hca_put64(r->mad + HCA_SMP_MKEY, 77);
    g_assert_cmpint(rig_ask(r, LEFT), ==, 0);
    g_assert_cmpint(ask_along(r, "01 07"), ==, 0);
}

static void test_link_change_trap(Rig *r, const void *unused)
{
    RigHost *a = &r->hosts[A];

    hca_node_free(g_steal_pointer(&r->hosts[D].node));
    fake_machine_run(r->m);
    g_assert_cmpuint(a->packets->len, ==, 1);
    hex_assert(a->mad + HCA_MAD_DATA, HCA_SMP_DATA_BYTES,
               "81 000002 0080 0007 0000 0007");
    g_assert_cmpuint(rig_count(r, RIGHT, 2, HCA_COUNT_LINK_DOWNED), ==, 1);
    g_assert_cmpint(rig_get(r, RIGHT, HCA_ATTR_SWITCH_INFO, 0), ==, 0);
    g_assert_cmphex(r->data[11], ==, 0x04);

    fake_machine_advance(r->m, 3500 * HCA_MS);
    g_assert_cmpuint(a->packets->len, ==, 4);
    memcpy(r->mad, a->mad, HCA_MAD_BYTES);
    r->mad[HCA_MAD_METHOD] = HCA_METHOD_TRAP_REPRESS;
    g_assert_cmpint(rig_ask(r, RIGHT), ==, NO_REPLY);
    g_assert_cmpint(fake_machine_next_deadline(r->m), ==, -1);
}

static void test_disabling_the_way_in(Rig *r, const void *unused)
{
    g_autofree char *drawing = NULL;

    g_assert_cmpint(rig_get(r, RIGHT, HCA_ATTR_PORT_INFO, 8), ==, 0);
    r->mad[HCA_MAD_METHOD] = HCA_METHOD_SET;
    hca_mad_put_bits(r->data, PI_STATE, 0);
    hca_mad_put_bits(r->data, PI_PHYSICAL, HCA_PHYSICAL_DISABLED);
    rig_direct(r, "01 08");
    rig_ask(r, DIRECTED);
    g_assert_cmpuint(rig_received(r, A, 0)->dlid, ==, DIRECTED);
    g_assert_cmpuint(rig_port(r, LEFT, 8)->physical_state, ==,
                     HCA_PHYSICAL_POLLING);
    drawing = hca_fabric_draw(r->fabric);
    g_assert_nonnull(strstr(
        drawing, "n5 -- n6 [headlabel=8, taillabel=8, label=\"Disabled\""));
    g_assert_nonnull(strstr(
        drawing, "n5 -- n6 [headlabel=7, taillabel=7, label=\"Active\""));

    g_assert_cmpint(
        rig_set_field(r, RIGHT, 8, PI_PHYSICAL, HCA_PHYSICAL_POLLING), ==, 0);
    g_assert_cmpuint(rig_port(r, LEFT, 8)->state, ==, HCA_PORT_INIT);
    g_assert_cmpint(rig_set_field(r, LEFT, 8, PI_STATE, HCA_PORT_DOWN), ==, 0);
    g_assert_cmpuint(rig_count(r, RIGHT, 8, HCA_COUNT_LINK_DOWNED), ==, 2);
    g_assert_cmpint(ask_along(r, "01 08"), ==, 0);
}

static void test_counters(Rig *r, const void *unused)
{
    HcaPacket burst = rig_packet(B, C, 3 * 4096);

    g_assert_cmpuint(rig_deliver(r, &burst, C), ==, 1);
    g_assert_cmpuint(r->tapped, ==, 1);
    rig_request(r, HCA_CLASS_PERFORMANCE, HCA_METHOD_GET,
                HCA_ATTR_PORT_COUNTERS_EXTENDED, 0);
    r->data[1] = 1;
    g_assert_cmpint(rig_ask(r, RIGHT), ==, 0);
    g_assert_cmpuint(hca_get64(r->data + 8), ==, (3 * (4096 + 24) + 16) / 4);
    g_assert_cmpuint(hca_get64(r->data + 24), ==, 3);
    g_assert_cmpuint(r->tapped, ==, 3);
}

/* Random SMPs with plausible headers, of which many are obeyed. */
static void test_nonsense(Rig *r, const void *unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    unsigned answered = 0;

    for (unsigned i = 0; i < 20000; i++) {
        uint8_t class =
            g_rand_boolean(random) ? HCA_CLASS_DIRECTED : HCA_CLASS_SUBNET;
        uint16_t attribute = (uint16_t)g_rand_int_range(random, 0x16, 0x1c);

        rig_request(r, class, 1 + i % 2, attribute,
                    g_rand_int(random) & 0x10030707);
        for (unsigned at = HCA_SMP_DR_SLID; at < HCA_MAD_BYTES; at++) {
            r->mad[at] =
                (uint8_t)(g_rand_boolean(random) ? 0xff
                                                 : g_rand_int(random) % 10);
        }
        r->mad[HCA_MAD_STATUS] = i % 5 ? 0 : 0x80;
        r->mad[HCA_SMP_HOP_POINTER] =
            (uint8_t)(g_rand_int(random) % (i % 3 ? 4 : 256));
        r->mad[HCA_SMP_HOP_COUNT] =
            (uint8_t)(g_rand_int(random) % (i % 7 ? 4 : 256));
        answered += rig_ask(r, g_rand_boolean(random) ? DIRECTED
                                                      : LEFT + i / 2 % 2) == 0;
    }
    g_assert_cmpuint(answered, >, 100);
    g_assert_cmpint(ask_along(r, "01 07"), ==, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    rig_add_test("/switch-agent/directed-routes", test_directed_routes);
    rig_add_test("/switch-agent/impossible-routes", test_impossible_routes);
    rig_add_test("/switch-agent/combined-routes", test_combined_routes);
    rig_add_test("/switch-agent/lid-routes", test_lid_routes);
    rig_add_test("/switch-agent/tables", test_tables);
    rig_add_test("/switch-agent/rates", test_rates_follow_the_topology);
    rig_add_test("/switch-agent/port-0",
                 test_only_port_0_has_an_address_and_a_key);
    rig_add_test("/switch-agent/link-change-trap", test_link_change_trap);
    rig_add_test("/switch-agent/disabling-the-way-in",
                 test_disabling_the_way_in);
    rig_add_test("/switch-agent/counters", test_counters);
    rig_add_test("/switch-agent/nonsense", test_nonsense);
    return g_test_run();
}
