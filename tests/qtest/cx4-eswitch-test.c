/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: what Ethernet VFs cannot reach, and the limits of the e-switch. */
#include "driver/control.h"
#include "driver/cx4_nic.h"
#include "driver/virtual.h"

#define TABLE_TYPE 0x80, 8
#define VPORT_CHANGES 0x60, 32
#define VPORT(bit, width) 0x800 + (bit), width
#define PF_MAC 0x0200000000c4

enum {
    FDB = 4,
    INGRESS_ACL = 3,
    SETS_LIST = 1 << 2,
    SETS_MAC = 1 << 3,
    AWAITS_CHANGE = 1 << 5,
    VPORT_CHANGED = 0x0d,
    PMTU = 0x5003,
    PAOS = 0x5006,
    PFCC = 0x5007,
    MTMP = 0x900a,
    MNVDA = 0x9024,
    MCC = 0x9062,
    READS = 1,
};

typedef struct Functions {
    Cx4 *pf;
    Cx4 *vf;
} Functions;

static Functions functions_new(void)
{
    Host *host = host_find(vm_start_behind_port(
        "driver=hca-cx4,vfs=1,link1=roce,mac1=02:00:00:00:00:c4"));
    Functions made = { .pf = cx4_run(cx4_on(host->pf)) };
    Card *card = host_function(host, 1);

    host_enable_vfs(host, 1);
    card->control.addr = board_widen(VF_CONTROLS);
    must(made.pf, ENABLE_HCA, { FUNCTION_ID, 1 });
    made.vf = cx4_run(cx4_on(card));
    return made;
}

static void expect_unprivileged(Cx4 *vf, uint16_t opcode, const Field *fields)
{
    g_assert_cmphex(cx4_call(vf, opcode, fields), ==, CX4_BAD_OPCODE);
    expect_broken(vf->card, "privilege");
}

TEST(cx4, vf_cannot_change_the_eswitch)
{
    Cx4 *vf = functions_new().vf;

    refused(vf, BAD_PARAMETER, CREATE_FLOW_TABLE, { TABLE_TYPE, FDB });
    refused(vf, BAD_PARAMETER, CREATE_FLOW_TABLE, { TABLE_TYPE, INGRESS_ACL });
    refused(vf, BAD_PARAMETER, SET_FLOW_TABLE_ROOT, { TABLE_TYPE, FDB },
            { MODIFIER, 1 });
    refused(vf, BAD_PARAMETER, MODIFY_NIC_VPORT_CONTEXT,
            { VPORT_CHANGES, SETS_MAC }, { VPORT(0x7b0, 48), PF_MAC });
    expect_unprivileged(vf, CX4_MODIFY_VPORT_STATE, FIELDS({ 0x78, 4, 1 }));
    expect_unprivileged(vf, CX4_MODIFY_SCHEDULING_ELEMENT,
                        FIELDS({ 0x40, 8, 2 }, { 0x60, 32, 1 }));
    expect_unprivileged(vf, CX4_CREATE_LAG, FIELDS());
    expect_unprivileged(vf, CX4_QUERY_HCA_CAP, FIELDS({ OTHER_VPORT, 1 }));
    expect_unprivileged(vf, CX4_QUERY_NIC_VPORT_CONTEXT,
                        FIELDS({ OTHER_VPORT, 1 }));
}

TEST(cx4, vf_cannot_change_the_port)
{
    Functions made = functions_new();
    Cx4 *pf = made.pf, *vf = made.vf;

    refused(vf, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, PFCC });
    refused(vf, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, MTMP });
    refused(vf, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, MNVDA },
            { MODIFIER, READS }, { BODY(0x20, 32), 0x80 });

    must(vf, ACCESS_REG, { REGISTER_ID, PMTU }, { BODY(0x40, 16), 9022 });
    must(pf, ACCESS_REG, { REGISTER_ID, PMTU }, { MODIFIER, READS });
    assert_field(pf->output, BODY(0x60, 16), 1522);
    must(vf, ACCESS_REG, { REGISTER_ID, PAOS }, { BODY(0x14, 4), 2 },
         { BODY(0x20, 1), 1 });
    must(pf, ACCESS_REG, { REGISTER_ID, PAOS }, { MODIFIER, READS });
    assert_field(pf->output, BODY(0x14, 4), 1);
}

TEST(cx4, vf_cannot_list_anothers_mac)
{
    const uint64_t own = 0x020000000001, of_macvlan = 0x020000000002;
    Functions made = functions_new();
    Cx4 *pf = made.pf, *vf = made.vf;
    Cx4Ring eq;

    must(pf, DESTROY_EQ, { NUMBER, pf->eq.number });
    eq = cx4_eq_new(pf, 1 << VPORT_CHANGED);
    must(pf, MODIFY_NIC_VPORT_CONTEXT, { OTHER_VPORT, 1 }, { FUNCTION_ID, 1 },
         { VPORT_CHANGES, AWAITS_CHANGE }, { VPORT(0x3f, 1), 1 });
    g_assert_false(cx4_ring_has_entry(pf, &eq));
    must(vf, MODIFY_NIC_VPORT_CONTEXT, { VPORT_CHANGES, SETS_LIST },
         { VPORT(0x794, 12), 3 }, { VPORT(0x810, 48), PF_MAC },
         { VPORT(0x850, 48), of_macvlan }, { VPORT(0x890, 48), own });
    assert_bits(cx4_ring_next(pf, &eq), 0x110, 16, 1);
    must(pf, QUERY_NIC_VPORT_CONTEXT, { OTHER_VPORT, 1 }, { FUNCTION_ID, 1 });
    assert_field(pf->output, BODY(0x794, 12), 2);

    must(pf, MODIFY_NIC_VPORT_CONTEXT, { VPORT_CHANGES, SETS_LIST },
         { VPORT(0x794, 12), 2 }, { VPORT(0x810, 48), PF_MAC },
         { VPORT(0x850, 48), of_macvlan });
    must(pf, QUERY_NIC_VPORT_CONTEXT, { OTHER_VPORT, 1 }, { FUNCTION_ID, 1 });
    assert_field(pf->output, BODY(0x794, 12), 1);
    assert_field(pf->output, BODY(0x810, 48), own);

    refused(vf, BAD_PARAMETER, MODIFY_NIC_VPORT_CONTEXT,
            { VPORT_CHANGES, SETS_LIST }, { VPORT(0x794, 12), 129 });
}

static void list_mac(Cx4 *cx, unsigned count, uint64_t mac)
{
    must(cx, MODIFY_NIC_VPORT_CONTEXT, { VPORT_CHANGES, SETS_LIST },
         { VPORT(0x794, 12), count }, { VPORT(0x810, 48), PF_MAC },
         { VPORT(0x850, 48), mac });
}

static unsigned macs_of_vf(Cx4 *pf)
{
    must(pf, QUERY_NIC_VPORT_CONTEXT, { OTHER_VPORT, 1 }, { FUNCTION_ID, 1 });
    return field_of(pf->output, BODY(0x794, 12));
}

TEST(cx4, mac_moves_once_its_owner_lets_go)
{
    const uint64_t moving = 0x020000000001;
    Functions made = functions_new();

    list_mac(made.pf, 2, moving);
    list_mac(made.vf, 2, moving);
    g_assert_cmpuint(macs_of_vf(made.pf), ==, 0);
    list_mac(made.pf, 1, 0);
    g_assert_cmpuint(macs_of_vf(made.pf), ==, 1);
    assert_field(made.pf->output, BODY(0x810, 48), moving);
}

TEST(cx4, pf_hears_that_a_reset_has_emptied_a_list)
{
    Functions made = functions_new();
    Cx4 *pf = made.pf;
    Cx4Ring eq;

    must(pf, DESTROY_EQ, { NUMBER, pf->eq.number });
    eq = cx4_eq_new(pf, 1 << VPORT_CHANGED);
    list_mac(made.vf, 2, 0x020000000001);
    for (int i = 0; i < 2; i++) {
        must(pf, MODIFY_NIC_VPORT_CONTEXT, { OTHER_VPORT, 1 },
             { FUNCTION_ID, 1 }, { VPORT_CHANGES, AWAITS_CHANGE },
             { VPORT(0x3f, 1), 1 });
    }
    cx4_ring_next(pf, &eq);
    g_assert_false(cx4_ring_has_entry(pf, &eq));
    cx4_start_queue(made.vf);
    assert_bits(cx4_ring_next(pf, &eq), 0x110, 16, 1);
    g_assert_cmpuint(macs_of_vf(pf), ==, 0);
}

TEST(cx4, vf_stops_with_the_flow_tables_of_its_pf)
{
    const unsigned queue_low = 0x14, disabled = 0x100, initializing = 0x1fc;
    Functions made = functions_new();

    g_assert_cmphex(cx4_read(made.vf, queue_low) & disabled, ==, 0);
    cx4_start_queue(made.pf);
    g_assert_cmphex(cx4_read(made.vf, queue_low) & disabled, ==, disabled);
    g_assert_cmphex(cx4_read(made.vf, initializing), ==, 1U << 31);
    must(cx4_run(made.pf), ENABLE_HCA, { FUNCTION_ID, 1 });
    g_assert_cmphex(cx4_read(made.vf, initializing), ==, 0);
}

TEST(cx4, fdb_entries_are_checked)
{
    Cx4 *pf = functions_new().pf;
    uint32_t fdb =
        must(pf, CREATE_FLOW_TABLE, { TABLE_TYPE, FDB }, { TABLE_LOG_SIZE, 2 });
    uint32_t group = must(pf, CREATE_FLOW_GROUP, { TABLE_TYPE, FDB },
                          { TABLE, fdb }, { 0x120, 32, 3 });
    const struct {
        uint32_t destination;
        uint8_t status;
    } cases[] = {
        { 2, CX4_BAD_PARAMETER },             /* a vport too far */
        { 2 << 24 | 1, CX4_BAD_PARAMETER },   /* a TIR */
        { 1 << 24 | fdb, CX4_BAD_PARAMETER }, /* a loop */
        { 0xffff, 0 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_assert_cmphex(cx4_call(pf, CX4_SET_FLOW_TABLE_ENTRY,
                                 FIELDS({ TABLE_TYPE, FDB }, { TABLE, fdb },
                                        { 0x220, 32, group }, { 0x270, 16, 4 },
                                        { 0x288, 24, 1 },
                                        { 0x1a00, 32, cases[i].destination })),
                        ==, cases[i].status);
    }
    refused(pf, BAD_RESOURCE, SET_FLOW_TABLE_ROOT, { TABLE, fdb });
    expect_broken(pf->card, "live-handle");
}

TEST(cx4, pf_configures_a_vf)
{
    Functions made = functions_new();
    Cx4 *pf = made.pf;

    must(pf, MODIFY_VPORT_STATE, { OTHER_VPORT, 1 }, { FUNCTION_ID, 1 },
         { 0x78, 4, 1 });
    must(made.vf, QUERY_VPORT_STATE);
    assert_bits(made.vf->output, 0x78, 8, 0x11); /* up, without a cable */
    refused(pf, BAD_PARAMETER, MODIFY_VPORT_STATE, { OTHER_VPORT, 1 },
            { FUNCTION_ID, 1 }, { 0x78, 4, 3 });

    must(pf, CREATE_SCHEDULING_ELEMENT, { 0x40, 8, 2 }, { 0x100, 8, 1 },
         { 0x130, 16, 1 }, { 0x1c0, 32, 100 });
    assert_bits(pf->output, 0x80, 32, 1);
    refused(pf, BAD_PARAMETER, MODIFY_SCHEDULING_ELEMENT, { 0x40, 8, 2 },
            { 0x60, 32, 1 }, { 0x1c0, 32, UINT32_MAX });
    must(pf, MODIFY_SCHEDULING_ELEMENT, { 0x40, 8, 2 }, { 0x60, 32, 1 },
         { 0x1c0, 32, 200 });
    must(pf, DESTROY_SCHEDULING_ELEMENT, { 0x40, 8, 2 }, { 0x60, 32, 1 });

    must(pf, SET_L2_TABLE_ENTRY, { 0xa8, 24, 5 });
    must(pf, DELETE_L2_TABLE_ENTRY, { 0xa8, 24, 5 });
    refused(pf, BAD_PARAMETER, DELETE_L2_TABLE_ENTRY, { 0xa8, 24, 1 << 15 });
    must(pf, QUERY_CONG_STATISTICS);
    assert_bits(pf->output, 0x100, 64, 0);
    refused(pf, BAD_PARAMETER, QUERY_CONG_STATISTICS, { 0x40, 1, 1 });
}

TEST(cx4, bond)
{
    Host *host = host_find(vm_start_behind_port(
        "driver=hca-cx4,ports=2,vfs=1,link1=roce,link2=roce"));
    Cx4 *pf = cx4_run(cx4_on(host->pf));

    refused(pf, BAD_RESOURCE_STATE, CREATE_VPORT_LAG);
    refused(pf, BAD_PARAMETER, CREATE_LAG, { 0x74, 4, 3 }, { 0x7c, 4, 1 });
    must(pf, CREATE_LAG, { 0x74, 4, 2 }, { 0x7c, 4, 1 });
    must(pf, CREATE_VPORT_LAG);
    must(pf, MODIFY_LAG, { 0x60, 32, 1 }, { 0xb4, 4, 2 }, { 0xbc, 4, 2 });
    must(pf, QUERY_LAG);
    assert_bits(pf->output, 0x40, 64, 0x100000202);
    must(pf, DESTROY_VPORT_LAG);
    must(pf, DESTROY_LAG);
    must(pf, QUERY_LAG);
    assert_bits(pf->output, 0x40, 64, 0);
}

TEST(cx4, stored_settings_are_bounded)
{
    Cx4 *pf = functions_new().pf;

    refused(pf, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, MNVDA },
            { BODY(0x20, 32), 0x80 }, { BODY(0x90, 16), 2 });
    refused(pf, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, MNVDA },
            { BODY(0x20, 32), 0x01020012 }, { BODY(0x7c, 2), 1 }); /* port 2 */
    refused(pf, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, MCC },
            { BODY(0x18, 8), 1 });
    must(pf, ACCESS_REG, { REGISTER_ID, MNVDA }, { MODIFIER, READS },
         { BODY(0x20, 32), 0x80 });
    assert_field(pf->output, BODY(0x90, 16), 1);
}
