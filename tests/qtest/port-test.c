/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port registers, port events and the management agents. */
#include "driver/driver.h"

#define GUID 0x0211223344556600ULL
#define WITH_GUID "guid=0x0211223344556600"
#define DEFAULT_PREFIX 0xfe80000000000000ULL
#define IS_SM (1 << 1)
#define IS_CM_SUPPORTED (1 << 16)
#define PHYSICAL_DISABLED 3
#define PHYSICAL_LINK_UP 5

TEST(port, guids_and_tables_at_first)
{
    Card *card = card_bring_up(card_probe(WITH_GUID ",ports=2"));
    struct hca_reg_pkey entry;

    cites("port-defaults");
    g_assert_cmphex(card->caps.node_guid, ==, GUID);
    g_assert_cmpuint(card->caps.ports, ==, 2);
    for (uint8_t port = 1; port <= 2; port++) {
        struct hca_reg_port_status status = port_status(card, port);

        g_assert_cmphex(status.port_guid, ==, GUID + port);
        g_assert_cmphex(status.subnet_prefix, ==, DEFAULT_PREFIX);
        g_assert_cmpuint(status.lid, ==, 0);
        g_assert_cmpuint(status.link_layer, ==, HCA_LINK_INFINIBAND);
        g_assert_cmpuint(status.max_mtu, ==, 5);
        g_assert_cmphex(ldq_be_p(port_gid(card, port, 0).gid), ==,
                        DEFAULT_PREFIX);
        g_assert_cmphex(ldq_be_p(port_gid(card, port, 0).gid + 8), ==,
                        GUID + port);
        g_assert_cmphex(ldq_be_p(port_gid(card, port, 1).gid + 8), ==, 0);
    }
    for (uint32_t index = 0; index < card->caps.pkeys; index++) {
        assert_status(
            register_read(card, HCA_REG_PKEY, 2, index, &entry, sizeof(entry)),
            OK);
        g_assert_cmphex(entry.pkey, ==, index ? 0 : 0xffff);
    }
}

TEST(port, bad_register_accesses)
{
    Card *card = card_new(NULL);
    const struct hca_register_access reads[] = {
        { .id = 0x7777, .port = 1 },
        { .id = HCA_REG_PORT_STATUS, .port = 0 },
        { .id = HCA_REG_PORT_STATUS, .port = 2 },
        { .id = HCA_REG_PORT_STATUS, .port = 1, .index = 1 },
        { .id = HCA_REG_NODE_DESCRIPTION, .port = 1 },
        { .id = HCA_REG_PORT_CAPABILITIES, .port = 1 },
        { .id = HCA_REG_GID, .port = 1, .index = card->caps.gids },
        { .id = HCA_REG_PKEY, .port = 1, .index = card->caps.pkeys },
    };
    uint8_t value[64] = { 0 };

    for (unsigned i = 0; i < ARRAY_SIZE(reads); i++) {
        assert_status(register_read(card, reads[i].id, reads[i].port,
                                    reads[i].index, value, sizeof(value)),
                      BAD_PARAMETER);
    }
    assert_status(register_write(card, HCA_REG_GID, 1, value, 16),
                  BAD_PARAMETER);
    assert_status(register_read(card, HCA_REG_GID, 1, 0, value, 15),
                  BAD_OUTPUT_LENGTH);
    expect_broken(card, "command-length");
    assert_status(register_write(card, HCA_REG_SYSTEM_IMAGE, 0, value, 7),
                  BAD_INPUT_LENGTH);
    expect_broken(card, "command-length");
}

static void write_and_read_back(Card *card, uint16_t id, const void *value,
                                size_t length)
{
    void *read = test_alloc(length);

    assert_status(register_write(card, id, 0, value, length), OK);
    assert_status(register_read(card, id, 0, 0, read, length), OK);
    g_assert_cmpmem(read, length, value, length);
}

TEST(port, node_registers_reach_the_agent)
{
    Card *card = card_new(NULL);
    struct hca_reg_node_description description = { "rack 3, node 7" };
    struct hca_reg_system_image image = { GUID };
    Mad reply;

    cites("registers-match-agent");
    write_and_read_back(card, HCA_REG_NODE_DESCRIPTION, &description,
                        sizeof(description));
    reply = smp_get(card, 1, SMP_NODE_DESCRIPTION, 0);
    g_assert_cmpmem(reply.data, 64, description.text, 64);

    write_and_read_back(card, HCA_REG_SYSTEM_IMAGE, &image, sizeof(image));
    reply = smp_get(card, 1, SMP_NODE_INFO, 0);
    g_assert_cmphex(ldq_be_p(&reply.data[4]), ==, GUID);
    g_assert_cmphex(ldq_be_p(&reply.data[12]), ==, card->caps.node_guid);
}

static uint8_t change_capabilities(Card *card, uint32_t set, uint32_t clear)
{
    struct hca_reg_port_capabilities change = { .set = set, .clear = clear };

    return register_write(card, HCA_REG_PORT_CAPABILITIES, 1, &change,
                          sizeof(change));
}

TEST(port, capability_mask)
{
    Card *card = card_new(NULL);
    uint32_t fixed = port_status(card, 1).capability_mask;

    cites("registers-match-agent");
    g_assert_cmphex(fixed & HCA_PORT_SOFTWARE_CAPABILITIES, ==, 0);
    assert_status(change_capabilities(card, IS_SM | IS_CM_SUPPORTED, 0), OK);
    assert_status(change_capabilities(card, IS_SM, IS_SM), OK);
    g_assert_cmphex(port_status(card, 1).capability_mask, ==,
                    fixed | IS_CM_SUPPORTED);
    g_assert_cmphex(ldl_be_p(&port_info(card, 1).data[PORT_INFO_CAPABILITIES]),
                    ==, fixed | IS_CM_SUPPORTED);

    assert_status(change_capabilities(card, 0, fixed), BAD_PARAMETER);
    expect_broken(card, "reserved-zero");
}

TEST(port, down_and_up_by_register)
{
    Card *card = card_new(NULL);
    struct hca_reg_port_admin admin;

    cites("port-training");
    g_assert_cmpuint(port_status(card, 1).physical_state, ==, PHYSICAL_LINK_UP);
    port_set_up(card, 1, false);
    expect_port_change(card, 1, HCA_PORT_CHANGE_DOWN);
    g_assert_cmpuint(port_status(card, 1).state, ==, PORT_DOWN);
    g_assert_cmpuint(port_status(card, 1).physical_state, ==,
                     PHYSICAL_DISABLED);
    assert_status(
        register_read(card, HCA_REG_PORT_ADMIN, 1, 0, &admin, sizeof(admin)),
        OK);
    g_assert_cmpuint(admin.up, ==, 0);

    port_set_up(card, 1, true);
    port_activate(card, 1, 1);
}

static void change_port_info(Card *card, unsigned offset, uint8_t bits,
                             uint32_t changes)
{
    Mad info = port_info(card, 1);

    info.data[offset] |= bits;
    smp_set(card, 1, info);
    expect_port_change(card, 1, changes);
    eq_expect_none(card->async);
}

TEST(port, changes_raise_events)
{
    Card *card = card_new(NULL);
    struct hca_reg_port_status status;
    Mad guids = smp_get(card, 1, SMP_GUID_INFO, 0);

    cites("port-events");
    change_port_info(card, PORT_INFO_LID, 0, 0);
    change_port_info(card, PORT_INFO_LID, 0x12, HCA_PORT_CHANGE_LID);
    change_port_info(card, PORT_INFO_SM_LID, 0x34, HCA_PORT_CHANGE_SM);
    change_port_info(card, PORT_INFO_MTU_AND_SM_SL, 6, HCA_PORT_CHANGE_SM);
    change_port_info(card, PORT_INFO_PREFIX + 7, 9, HCA_PORT_CHANGE_GID);
    change_port_info(card, PORT_INFO_REREGISTER, 0x80,
                     HCA_PORT_CHANGE_REREGISTER);
    status = port_status(card, 1);
    g_assert_cmphex(status.lid, ==, 0x1201);
    g_assert_cmphex(status.sm_lid, ==, 0x3401);
    g_assert_cmpuint(status.sm_sl, ==, 6);
    g_assert_cmphex(status.subnet_prefix, ==, DEFAULT_PREFIX | 9);

    stq_be_p(&guids.data[8], GUID);
    smp_set(card, 1, guids);
    expect_port_change(card, 1, HCA_PORT_CHANGE_GID);
    g_assert_cmphex(ldq_be_p(port_gid(card, 1, 1).gid + 8), ==, GUID);
    port_set_pkey(card, 1, 3, 0x8003);
}

static void set_lids(Card *card, uint16_t base, uint8_t lmc)
{
    Mad info = port_info(card, 1);

    stw_be_p(&info.data[PORT_INFO_LID], base);
    info.data[PORT_INFO_PROTECTION_AND_LMC] = lmc;
    smp_set(card, 1, info);
    expect_port_change(card, 1, HCA_PORT_CHANGE_LID);
}

TEST(port, several_lids)
{
    Pair p = pair_new(HCA_QP_UD);
    struct hca_wqe_datagram target = datagram_to(p.b);
    struct hca_cqe cqe;

    cites("path-bits");
    set_lids(p.a->card, 8, 2);
    set_lids(p.b->card, 16, 2);
    target.av.source_path_bits = 1;
    post_recv(p.b, sge(p.at_b, 0, GRH_SIZE));
    target.av.dlid = 20;
    post(p.a, SEND, .datagram = target);
    target.av.dlid = 19;
    post(p.a, SEND, .datagram = target);
    cqe = expect_received(p.b, GRH_SIZE);
    g_assert_cmpuint(cqe.slid, ==, 9);
    g_assert_cmpuint(cqe.dlid_path_bits, ==, 3);
}

TEST(port, no_data_before_active)
{
    Card *a = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_A));
    Card *b = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_B));
    Pair p = pair_between(a, b, HCA_QP_UD);

    cites("port-states");
    port_activate(b, 1, 2);
    qp_connect(p.a, p.b);
    post_recv(p.b, sge(p.at_b, 0, 200));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 100) },
         .datagram = datagram_to(p.b));
    expect_done(p.a, SEND);

    port_activate(a, 1, 1);
    post(p.a, SEND, .datagram = datagram_to(p.b));
    expect_received(p.b, GRH_SIZE);
}

TEST(port, two_ports_cabled_to_each_other)
{
    const char *cable = test_path("cable");
    Card *card = card_bring_up(
        card_probe(test_format("ports=2,cable1=%s,cable2=%s", cable, cable)));
    Pair p = pair_between(card, card, HCA_QP_RC);

    port_activate(card, 1, 1);
    g_assert_cmpuint(port_status(card, 2).state, ==, PORT_INIT);
    port_activate(card, 2, 2);
    p.b->attributes.port = 2;
    qp_connect(p.a, p.b);
    pair_exchange(&p, 5000);

    port_set_up(card, 2, false);
    expect_port_change(card, 2, HCA_PORT_CHANGE_DOWN);
    expect_port_change(card, 1, HCA_PORT_CHANGE_DOWN);
}
