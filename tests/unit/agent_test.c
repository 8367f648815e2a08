/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subnet management agent, as a subnet manager sees it. */
#include "support/subnet.h"

#include <string.h>

#define KEY 0x0123456789abcdef
#define IS_SM 2
#define IS_SM_DISABLED 0x400

static void assert_reply(Subnet *s, int status, const char *hex)
{
    g_assert_cmpint(status, ==, 0);
    g_assert_cmphex(s->near.mad[HCA_MAD_METHOD], ==, HCA_METHOD_GET_RESPONSE);
    hex_assert(s->reply, HCA_SMP_DATA_BYTES, hex);
}

static void test_identity(Subnet *s, const void *unused)
{
    assert_reply(s, subnet_get(s, HCA_ATTR_NODE_DESCRIPTION, 0), "74657374");
    assert_reply(s, subnet_get(s, HCA_ATTR_NODE_INFO, 0),
                 "01010102 0a0b0c0d0e0f2000 0a0b0c0d0e0f2000 "
                 "0a0b0c0d0e0f2001 0080 10f0 00000001 01 001af4");
    assert_reply(s, subnet_get(s, HCA_ATTR_PORT_INFO, 0x80000002),
                 "0000000000000000 fe80000000000000 00000000 06604868 "
                 "00000000 01030302 72520047 40400008 08040040 00000000 "
                 "00000812 12000000 00000000 00002303");
    g_assert_cmpint(subnet_get(s, HCA_ATTR_PORT_INFO, 3), ==,
                    HCA_MAD_BAD_VALUE);
}

static void test_port_info_fields(Subnet *s, const void *unused)
{
    static const struct {
        unsigned offset;
        unsigned bits;
        uint64_t value;
        int status;
        unsigned changes;
    } sets[] = {
        { PI_LID, 0xbfff, 0, HCA_CHANGED_LID },
        { PI_LID, 0xbfff, 0, 0 },
        { PI_LID, 0xc000, HCA_MAD_BAD_VALUE, 0 },
        { PI_LID, 0, HCA_MAD_BAD_VALUE, 0 },
        { PI_LMC, 7, 0, HCA_CHANGED_LID },
        { PI_SM_LID, 9, 0, HCA_CHANGED_SM },
        { PI_SM_LID, 0xffff, HCA_MAD_BAD_VALUE, 0 },
        { PI_SM_SL, 3, 0, HCA_CHANGED_SM },
        { PI_PREFIX, 0xfec0000000000001, 0, HCA_CHANGED_GIDS },
        { PI_MTU, 1, 0, 0 },
        { PI_MTU, 5, HCA_MAD_BAD_VALUE, 0 },
        { PI_MTU, 0, HCA_MAD_BAD_VALUE, 0 },
        { PI_VLS, 1, 0, 0 },
        { PI_VLS, 5, HCA_MAD_BAD_VALUE, 0 },
        { PI_WIDTHS, 8, HCA_MAD_BAD_VALUE, 0 },
        { PI_SPEEDS, 8, HCA_MAD_BAD_VALUE, 0 },
        { PI_EXTENDED_SPEEDS, 4, HCA_MAD_BAD_VALUE, 0 },
        { PI_DOWN_DEFAULT, 1, 0, 0 },
        { PI_DOWN_DEFAULT, 3, HCA_MAD_BAD_VALUE, 0 },
        { PI_PHYSICAL, 5, HCA_MAD_BAD_VALUE, 0 },
        { PI_REREGISTER, 1, 0, HCA_CHANGED_REREGISTER },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
        uint64_t before = subnet_get_field(s, sets[i].offset, sets[i].bits);

        s->far.changes = 0;
        g_assert_cmpint(
            subnet_set_field(s, sets[i].offset, sets[i].bits, sets[i].value),
            ==, sets[i].status);
        g_assert_cmphex(
            hca_mad_get_bits(s->reply, sets[i].offset, sets[i].bits), ==,
            sets[i].status ? before : sets[i].value);
        g_assert_cmphex(s->far.changes, ==, sets[i].changes);
    }
    g_assert_cmpuint(subnet_get_field(s, PI_REREGISTER), ==, 0);
}

static void test_refused_set_changes_nothing(Subnet *s, const void *unused)
{
    subnet_set_field(s, PI_STATE, HCA_PORT_ACTIVE);
    hca_mad_put_bits(s->data, PI_LID, 5);
    g_assert_cmpint(subnet_ask(s), ==, HCA_MAD_BAD_VALUE);
    g_assert_cmpuint(s->far.port->lid, ==, 0);
}

static void test_tables(Subnet *s, const void *unused)
{
    static const struct {
        uint16_t attribute;
        uint32_t modifier;
    } absent[] = {
        { HCA_ATTR_PKEY_TABLE, 4 },
        { HCA_ATTR_GUID_INFO, 1 },
        { HCA_ATTR_VL_ARBITRATION, 0 },
        { HCA_ATTR_VL_ARBITRATION, 2 << 16 },
    };

    assert_reply(s, subnet_get(s, HCA_ATTR_PKEY_TABLE, 0), "ffff");
    assert_reply(s, subnet_set(s, HCA_ATTR_PKEY_TABLE, 0, "ffff"), "ffff");
    g_assert_cmphex(s->far.changes, ==, 0);
    assert_reply(s, subnet_set(s, HCA_ATTR_PKEY_TABLE, 3, "00008002"),
                 "00008002");
    g_assert_cmphex(s->far.port->pkeys[97], ==, 0x8002);
    assert_reply(s, subnet_set(s, HCA_ATTR_GUID_INFO, 0, "1111111111111111 22"),
                 "0a0b0c0d0e0f2001 22");
    g_assert_cmphex(s->far.changes, ==, HCA_CHANGED_PKEYS | HCA_CHANGED_GIDS);

    assert_reply(s, subnet_set(s, HCA_ATTR_SL_TO_VL, 0, "0123456701234567 ff"),
                 "0123456701234567");
    assert_reply(s, subnet_set(s, HCA_ATTR_VL_ARBITRATION, 3 << 16, "0140"),
                 "0140");
    assert_reply(s, subnet_get(s, HCA_ATTR_VL_ARBITRATION, 1 << 16), "");
    for (size_t i = 0; i < G_N_ELEMENTS(absent); i++) {
        g_assert_cmpint(subnet_get(s, absent[i].attribute, absent[i].modifier),
                        ==, HCA_MAD_BAD_VALUE);
        g_assert_cmpint(
            subnet_set(s, absent[i].attribute, absent[i].modifier, "ff"), ==,
            HCA_MAD_BAD_VALUE);
    }
}

static void test_altered_requests(Subnet *s, const void *unused)
{
    static const struct {
        unsigned offset;
        uint8_t value;
        int status;
        unsigned for_software;
    } cases[] = {
        { HCA_MAD_BASE_VERSION, 2, 0x04, 0 },
        { HCA_MAD_CLASS_VERSION, 2, 0x04, 0 },
        { HCA_MAD_METHOD, 0x12, 0x08, 0 },
        { HCA_MAD_METHOD, HCA_METHOD_SET, 0x0c, 0 },
        { HCA_MAD_ATTRIBUTE, 0xff, 0x0c, 0 },
        { HCA_MAD_METHOD, HCA_METHOD_SEND, NO_REPLY, 0 },
        { HCA_MAD_METHOD, HCA_METHOD_TRAP, NO_REPLY, 1 },
        { HCA_MAD_METHOD, HCA_METHOD_GET_RESPONSE, NO_REPLY, 1 },
        { HCA_MAD_STATUS, 0x80, NO_REPLY, 1 },
        { HCA_MAD_ATTRIBUTE + 1, HCA_ATTR_SM_INFO, NO_REPLY, 1 },
        { HCA_MAD_CLASS, HCA_CLASS_PERFORMANCE, NO_REPLY, 0 },
        { HCA_MAD_CLASS, HCA_CLASS_SUBNET, NO_REPLY, 0 },
        { HCA_SMP_HOP_POINTER, 0, NO_REPLY, 0 },
        { HCA_SMP_HOP_POINTER, 3, NO_REPLY, 0 },
        { HCA_SMP_HOP_COUNT, 2, NO_REPLY, 0 },
        { HCA_SMP_DR_DLID, 0, NO_REPLY, 0 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        HcaPacket packet;

        subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_GET,
                       HCA_ATTR_NODE_INFO, 0);
        packet = subnet_packet(s);
        s->mad[cases[i].offset] = cases[i].value;
        s->far.packets = 0;
        g_assert_cmpint(subnet_ask_by(s, s->near.port, &packet), ==,
                        cases[i].status);
        g_assert_cmpuint(s->far.packets, ==, cases[i].for_software);
    }
}

static void test_directed_route(Subnet *s, const void *unused)
{
    subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_GET, HCA_ATTR_NODE_INFO,
                   0);
    s->mad[HCA_SMP_HOP_POINTER] = s->mad[HCA_SMP_HOP_COUNT] = 63;
    g_assert_cmpint(subnet_ask(s), ==, 0);
    g_assert_cmpuint(s->near.mad[HCA_SMP_HOP_POINTER], ==, 63);
    g_assert_cmpuint(s->near.mad[HCA_SMP_RETURN_PATH + 63], ==, 1);
    g_assert_cmphex(s->near.packet.dlid, ==, HCA_PERMISSIVE_LID);
    s->mad[HCA_SMP_HOP_POINTER] = s->mad[HCA_SMP_HOP_COUNT] = 64;
    g_assert_cmpint(subnet_ask(s), ==, NO_REPLY);
    g_assert_cmpuint(s->far.port->counters[HCA_COUNT_VL15_DROPPED], ==, 1);

    /* The host does the hop handling for what it gets. */
    subnet_get(s, HCA_ATTR_SM_INFO, 0);
    g_assert_cmpmem(s->far.mad, HCA_MAD_BYTES, s->mad, HCA_MAD_BYTES);
    hca_port_set_capability_mask(s->far.port, IS_SM_DISABLED);
    subnet_get(s, HCA_ATTR_SM_INFO, 0);
    g_assert_cmpuint(s->far.packets, ==, 1);
}

static void test_lid_route(Subnet *s, const void *unused)
{
    HcaPacket packet;

    subnet_address(s);
    subnet_request(s, HCA_CLASS_SUBNET, HCA_METHOD_GET,
                   HCA_ATTR_NODE_DESCRIPTION, 0);
    assert_reply(s, subnet_ask(s), "74657374");
    g_assert_cmphex(s->near.packet.slid, ==, FAR_LID);

    packet = subnet_packet(s);
    packet.dlid++;
    g_assert_cmpint(subnet_ask_by(s, s->near.port, &packet), ==, NO_REPLY);
    packet.dlid = NEAR_LID;
    g_assert_true(hca_port_offer_smp(s->near.port, &packet));
    g_assert_cmpuint(s->near.looped_back, ==, 1);
    packet = subnet_packet(s);
    packet.length--;
    g_assert_cmpint(subnet_ask_by(s, s->near.port, &packet), ==, NO_REPLY);
}

static void protect(Subnet *s, unsigned level)
{
    s->mkey = KEY;
    g_assert_cmpint(subnet_set_field(s, PI_MKEY, KEY), ==, 0);
    g_assert_cmpint(subnet_set_field(s, PI_PROTECTION, level), ==, 0);
    g_assert_cmphex(subnet_get_field(s, PI_MKEY), ==, KEY);
    s->mkey = 1;
}

static void test_mkey_levels(Subnet *s, const void *unused)
{
    protect(s, 0);
    g_assert_cmphex(subnet_get_field(s, PI_MKEY), ==, KEY);
    g_assert_cmpint(subnet_set_field(s, PI_LID, 5), ==, NO_REPLY);
    protect(s, 1);
    g_assert_cmphex(subnet_get_field(s, PI_MKEY), ==, 0);
    protect(s, 2);
    g_assert_cmpint(subnet_get(s, HCA_ATTR_NODE_INFO, 0), ==, NO_REPLY);
    subnet_get(s, HCA_ATTR_SM_INFO, 0);
    g_assert_cmpuint(s->far.packets, ==, 0);

    /* Nor through the other port, which has no key. */
    subnet_request(s, HCA_CLASS_SUBNET, HCA_METHOD_GET, HCA_ATTR_PORT_INFO, 1);
    g_assert_cmpint(
        hca_port_process_mad(&s->far.node->ports[1], s->mad, 0, false), ==,
        HCA_MAD_HANDLED);

    s->mkey = KEY;
    g_assert_cmpuint(subnet_get_field(s, PI_LID), ==, 0);
    g_assert_cmpuint(subnet_get_field(s, PI_MKEY_VIOLATIONS), ==, 4);
    subnet_set_field(s, PI_MKEY_VIOLATIONS, 0);
    g_assert_cmpuint(s->far.port->mkey_violations, ==, 0);
}

static int get_after(Subnet *s, int64_t seconds)
{
    fake_machine_advance(s->m, seconds * HCA_SECOND);
    return subnet_get(s, HCA_ATTR_NODE_INFO, 0);
}

static void test_mkey_lease(Subnet *s, const void *unused)
{
    protect(s, 2);
    g_assert_cmpint(get_after(s, 0), ==, NO_REPLY);
    g_assert_cmpint(get_after(s, 100000), ==, NO_REPLY);

    s->mkey = KEY;
    subnet_set_field(s, PI_LEASE, 10);
    s->mkey = 1;
    g_assert_cmpint(get_after(s, 100), ==, NO_REPLY);
    s->mkey = KEY;
    g_assert_cmpint(get_after(s, 9), ==, 0);
    s->mkey = 1;
    g_assert_cmpint(get_after(s, 5), ==, NO_REPLY);
    g_assert_cmpint(get_after(s, 9), ==, NO_REPLY);
    g_assert_cmpint(get_after(s, 1), ==, 0);
    g_assert_cmphex(subnet_get_field(s, PI_MKEY), ==, KEY);
}

static void assert_trap(Subnet *s, const char *notice)
{
    fake_machine_run(s->m);
    hex_assert(s->near.mad, 8, "01010105");
    g_assert_cmphex(hca_get16(s->near.mad + HCA_MAD_ATTRIBUTE), ==,
                    HCA_ATTR_NOTICE);
    g_assert_cmphex(s->near.packet.dlid, ==, NEAR_LID);
    hex_assert(s->reply, HCA_SMP_DATA_BYTES, notice);
}

static void repress(Subnet *s, uint64_t transaction)
{
    subnet_request(s, HCA_CLASS_SUBNET, HCA_METHOD_TRAP_REPRESS,
                   HCA_ATTR_NOTICE, 0);
    hca_put64(s->mad + HCA_MAD_TRANSACTION, transaction);
    g_assert_cmpint(subnet_ask(s), ==, NO_REPLY);
}

static void test_trap_repeats_until_repressed(Subnet *s, const void *unused)
{
    uint64_t transaction;

    hca_port_set_capability_mask(s->far.port, 0);
    g_assert_cmpint(fake_machine_next_deadline(s->m), ==, -1);
    subnet_activate(s);
    hca_port_set_capability_mask(s->far.port, IS_SM);
    assert_trap(s, "84000001 0090 0020 0000  0000 0020 0000 00000002");
    transaction = hca_get64(s->near.mad + HCA_MAD_TRANSACTION);

    repress(s, transaction + 1);
    fake_machine_advance(s->m, 3500 * HCA_MS);
    g_assert_cmpuint(s->near.packets, ==, 4);
    repress(s, transaction);
    g_assert_cmpint(fake_machine_next_deadline(s->m), ==, -1);
}

static void test_change_traps(Subnet *s, const void *unused)
{
    static const uint8_t name[HCA_NODE_DESCRIPTION_BYTES] = "new";

    subnet_activate(s);
    hca_node_set_description(s->far.node, name);
    hca_port_set_capability_mask(s->far.port, IS_SM);
    assert_trap(s, "84000001 0090 0020 0000  0000 0020 0001 00000002 0001");
    hca_node_set_system_image_guid(s->far.node, 0x77);
    assert_trap(s, "84000001 0091 0020 0000  0000 0020 0000 0000000000000077");

    hca_port_set_capability_mask(s->near.port, IS_SM);
    assert_trap(s, "84000001 0090 0010 0000  0000 0010 0000 00000002");
    g_assert_cmpuint(s->near.looped_back, ==, 1);
}

static void test_key_traps(Subnet *s, const void *unused)
{
    HcaPacket offender = { .slid = 3,
                           .dlid = FAR_LID,
                           .sl = 5,
                           .pkey = 0x8002,
                           .qkey = 0x11223344,
                           .source_qpn = 0x66,
                           .dest_qpn = 0x77 };

    subnet_activate(s);
    for (unsigned i = 0; i < 70000; i++) {
        hca_port_bad_pkey(s->far.port, &offender);
    }
    assert_trap(
        s,
        "82000001 0101 0020 0000  0000 0003 0020 00008002 50000066 00000077");
    g_assert_cmpuint(s->near.packets, ==, 1);
    g_assert_cmpuint(subnet_get_field(s, PI_PKEY_VIOLATIONS), ==, 0xffff);
    hca_port_bad_qkey(s->far.port, &offender);
    assert_trap(
        s,
        "82000001 0102 0020 0000  0000 0003 0020 11223344 50000066 00000077");

    protect(s, 2);
    subnet_get(s, HCA_ATTR_PKEY_TABLE, 3);
    assert_trap(s, "82000001 0100 0020 0000  0000 ffff ffff 0100 0016 00000003 "
                   "0000000000000001 0081 0001");
}

static int ask_neighbour(Subnet *s)
{
    HcaPacket packet = subnet_packet(s);

    return subnet_ask_by(s, &s->near.node->ports[1], &packet);
}

static void test_neighbour(Subnet *s, const void *unused)
{
    HcaNodePort *port = &s->near.node->ports[1];

    subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_GET, HCA_ATTR_GUID_INFO,
                   0);
    assert_reply(s, ask_neighbour(s), "0000000000001101");
    subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_GET, HCA_ATTR_SM_INFO, 0);
    g_assert_cmpint(ask_neighbour(s), ==, HCA_MAD_BAD_ATTRIBUTE);

    subnet_set_own_field(s, port, PI_LID, NEAR_LID);
    for (unsigned state = HCA_PORT_ARMED; state <= HCA_PORT_ACTIVE; state++) {
        subnet_set_own_field(s, port, PI_STATE, state);
        subnet_request(s, HCA_CLASS_DIRECTED, HCA_METHOD_SET,
                       HCA_ATTR_PORT_INFO, 0);
        hca_mad_put_bits(s->data, PI_LID, FAR_LID);
        hca_mad_put_bits(s->data, PI_MTU, 4);
        hca_mad_put_bits(s->data, PI_STATE, state);
        g_assert_cmpint(ask_neighbour(s), ==, 0);
    }
    subnet_request(s, HCA_CLASS_PERFORMANCE, HCA_METHOD_GET,
                   HCA_ATTR_CLASS_PORT_INFO, 0);
    assert_reply(s, ask_neighbour(s), "01011200 00000012");
    g_assert_cmpuint(s->near.packet.dest_qpn, ==, 1);
    subnet_request(s, 0x32, HCA_METHOD_GET, 0, 0);
    g_assert_cmpint(ask_neighbour(s), ==, HCA_MAD_BAD_ATTRIBUTE);
    subnet_request(s, 0x07, HCA_METHOD_SEND, 0x10, 0);
    g_assert_cmpint(ask_neighbour(s), ==, NO_REPLY);
}

/* Under the sanitizers; and the port must come back from any state. */
static void test_random_requests(Subnet *s, const void *unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static const uint8_t classes[] = { HCA_CLASS_SUBNET, HCA_CLASS_DIRECTED,
                                       HCA_CLASS_PERFORMANCE };

    for (unsigned i = 0; i < 10000; i++) {
        subnet_set_own_field(s, s->far.port, PI_LMC, 0);
        s->mad[HCA_MAD_CLASS] = classes[i % G_N_ELEMENTS(classes)];
        s->mad[HCA_MAD_METHOD] = HCA_METHOD_SET;
        s->mad[HCA_MAD_ATTRIBUTE + 1] += g_rand_int_range(random, -3, 4);
        hca_mad_put_bits(s->data, PI_STATE, 0);
        hca_mad_put_bits(s->data, PI_PHYSICAL, 0);
        for (unsigned j = 0; j < 4; j++) {
            s->mad[g_rand_int(random) % 128] = (uint8_t)g_rand_int(random);
        }
        hca_port_process_mad(s->far.port, s->mad, NEAR_LID, i & 1);
        g_assert_cmpuint(hca_port_rate(s->far.port), >, 0);
    }
    hca_node_reset(s->far.node);
    hca_port_set_enabled(s->far.port, true);
    fake_machine_run(s->m);
    subnet_activate(s);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    subnet_add_test("/agent/identity", test_identity);
    subnet_add_test("/agent/port-info-fields", test_port_info_fields);
    subnet_add_test("/agent/refused-set-changes-nothing",
                    test_refused_set_changes_nothing);
    subnet_add_test("/agent/tables", test_tables);
    subnet_add_test("/agent/altered-requests", test_altered_requests);
    subnet_add_test("/agent/directed-route", test_directed_route);
    subnet_add_test("/agent/lid-route", test_lid_route);
    subnet_add_test("/agent/mkey-levels", test_mkey_levels);
    subnet_add_test("/agent/mkey-lease", test_mkey_lease);
    subnet_add_test("/agent/trap-repeats-until-repressed",
                    test_trap_repeats_until_repressed);
    subnet_add_test("/agent/change-traps", test_change_traps);
    subnet_add_test("/agent/key-traps", test_key_traps);
    subnet_add_test("/agent/neighbour", test_neighbour);
    subnet_add_test("/agent/random-requests", test_random_requests);
    return g_test_run();
}
