/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * hca-cx3: VFs, which the PF's driver serves through the communication channel.
 */
#include "driver/cx3.h"

#define CHANNEL 0x7e000
#define SLOT (CHANNEL + 8) /* of the first VF */
#define FAILED (1 << 17)
#define OWN_GUID 0x5200000000000011ULL
#define FOREIGN_GUID 0x5200000000000022ULL

static uint32_t read_as_vf(Cx3 *vf, unsigned offset)
{
    return bswap32(bar_read(vf->card, vf->card->doorbells, offset, 4));
}

TEST(cx3, channel)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;
    uint8_t *from = cx3_data(vf, 256), *to = cx3_buffer(vf, 512);

    cx3_ring(vf, 0, 0x80051234);
    assert_word(cx3_expect_event(pf, 0x18), 8, 1 << 1);
    g_assert_cmphex(cx3_read(pf, SLOT), ==, 0x80051234);
    cx3_write(pf, SLOT + 4, 0x80000000);
    g_assert_cmphex(read_as_vf(vf, 4), ==, 0x80000000);
    cx3_ring(vf, 0, 0);
    cx3_expect_no_event(pf);
    cx3_must(pf, ARM_COMM_CHANNEL, 0);
    cx3_expect_event(pf, 0x18);
    cx3_must(pf, ACCESS_MEM, 256, .immediate = true,
             .parameter = cx3_address(vf, from) | 1,
             .output = cx3_address(pf, to));
    g_assert_cmpmem(to, 256, from, 256);
    g_assert_cmpuint(to[256], ==, 0);
    card_set_bus_master(vf->card, false);
    cx3_expect(pf, BAD_PARAMETER, ACCESS_MEM, 256, .immediate = true,
               .parameter = cx3_address(vf, from) | 1);
    card_set_bus_master(vf->card, true);
    memcpy(cx3_input(pf), from, 28);
    pf->input[1] = 0x0a;
    cx3_must(pf, GEN_EQE, CX3_EQ << 16 | 1);
    g_assert_cmpmem(cx3_expect_event(vf, 0x0a), 28, pf->input, 28);
    g_assert_cmpuint(*vf->interrupt, ==, 1);
    cx3_expect_no_event(pf);
    /* A VF has no HCR. */
    cx3_write(vf, CX3_HCR_CONTROL, CX3_GO | CX3_CLOSE_HCA);
    expect_broken(vf->card, "register-access");
}

TEST(cx3, tunnel_works_without_a_lid_or_a_partition)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;
    Cx3Qp *proxy = cx3_qp_new(vf, CX3_UD), *tunnel = cx3_qp_new(pf, CX3_UD);
    uint8_t *from = cx3_data(vf, 300), *to = cx3_buffer(pf, 340);

    proxy->context[0x1b] = 127;
    tunnel->context[0x1a] = 0x40;
    cx3_receive(cx3_qp_start(tunnel, 0), to, 340);
    cx3_add_vector(cx3_qp_start(proxy, 0), 0, tunnel->number)[0] |= 0x80;
    cx3_add_data(proxy, from, 300, vf->key);
    cx3_send(proxy, CX3_SEND);
    cx3_expect_sent(proxy, CX3_SEND);
    assert_word(cx3_expect_cqe(tunnel, CX3_RECEIVED), 8, proxy->number);
    g_assert_cmpmem(to + 40, 300, from, 300);
}

TEST(cx3, vf_has_only_its_own_objects)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;
    Cx3Qp *qp, *foreign = cx3_loop_new(pf, CX3_RC);

    cx3_activate(pf, 1);
    qp = cx3_qp_new(vf, CX3_RC);
    stl_be_p(qp->context + 0x7c, pf->cq->number);
    g_assert_cmphex(cx3_qp_move(qp, CX3_RST2INIT_QP, 0), ==, CX3_BAD_RESOURCE);
    expect_broken(vf->card, "live-handle");
    cx3_enqueue(foreign, 0);
    cx3_ring(vf, CX3_PAGE * 4 * KiB + 0x14, foreign->number << 8);
    vm_settle(vf->card->vm);
    g_assert_null(cx3_poll(pf, pf->cq));
    qp = cx3_loop_new(vf, CX3_RC);
    cx3_add_data(qp, pf->input, 1, pf->key);
    cx3_send(qp, CX3_SEND);
    cx3_expect_send_error(qp, 0x04);
    /* Its events go to the PF, whose driver passes them on. */
    qp = cx3_loop_new(vf, CX3_RC);
    g_assert_cmphex(cx3_qp_move(qp, CX3_RTS2SQD_QP, 0), ==, CX3_OK);
    assert_word(cx3_expect_event(pf, 0x03), 4, qp->number);
    cx3_expect_no_event(vf);
}

/* The first VF's GUID, and the second's. */
static void assign_guids(Cx3 *pf)
{
    Mad mad = mad_new(MAD_CLASS_SMP, MAD_SET, SMP_GUID_INFO, 0);

    stq_be_p(mad.data + 8, OWN_GUID);
    stq_be_p(mad.data + 16, FOREIGN_GUID);
    cx3_activate(pf, 1);
    cx3_smp(pf, 1, mad);
}

static void put_gid(uint8_t *gid, uint64_t guid)
{
    stq_be_p(gid, 0xfe80ULL << 48);
    stq_be_p(gid + 8, guid);
}

static void expect_own_guid(Cx3Qp *from, Cx3Qp *to)
{
    uint8_t *grh = cx3_buffer(to->cx, 100);

    cx3_receive(to, grh, 100);
    cx3_send(from, CX3_SEND);
    cx3_expect_sent(from, CX3_SEND);
    cx3_expect_cqe(to, CX3_RECEIVED);
    g_assert_cmphex(ldq_be_p(grh + 16), ==, OWN_GUID);
}

TEST(cx3, datagram_of_a_vf_has_its_own_gid)
{
    Cx3 *vf = cx3_vf_new("");
    Cx3Qp *from = cx3_loop_new(vf, CX3_UD), *to = cx3_loop_new(vf->pf, CX3_UD);
    uint8_t *vector = cx3_add_vector(from, 1, to->number);

    assign_guids(vf->pf);
    vector[5] = 0x80;
    vector[9] = 2;
    put_gid(vector + 16, OWN_GUID);
    expect_own_guid(from, to);
}

TEST(cx3, headers_of_a_vf_have_its_own_gid)
{
    /* LRH, GRH, BTH and DETH, and room for the ICRC. */
    uint8_t packet[72] = { 0, 3, 0, 1, [8] = 0x60, [14] = 0x1b, [48] = 0x64 };
    Cx3 *vf = cx3_vf_new("");
    Cx3Qp *from = cx3_loop_new(vf, CX3_MLX), *to = cx3_loop_new(vf->pf, CX3_UD);

    assign_guids(vf->pf);
    put_gid(packet + 16, FOREIGN_GUID);
    put_gid(packet + 32, OWN_GUID);
    stw_be_p(packet + 50, 0xffff);
    stl_be_p(packet + 52, to->number);
    stl_be_p(packet + 60, CX3_QKEY);
    cx3_add_inline(from, packet, sizeof(packet));
    expect_own_guid(from, to);
}

TEST(cx3, paths_of_a_vf_have_its_own_gid_and_partition)
{
    Cx3 *vf = cx3_vf_new("");
    Cx3Qp *qp = cx3_qp_new(vf, CX3_RC);
    uint8_t *path = qp->context + 0x18, *alternate = qp->context + 0x44;
    const uint8_t *queried = vf->pf->output + 8;

    path[3] = 4;
    path[5] = 0x80;
    path[9] = 2;
    memcpy(alternate, path, 0x2c);
    alternate[3] = 5;
    cx3_qp_start(qp, qp->number);
    g_assert_cmphex(cx3_qp_move(qp, CX3_RTS2RTS_QP, 1), ==, CX3_OK);
    cx3_must(vf, QUERY_QP, qp->number);
    g_assert_cmpuint(queried[0x18 + 9], ==, 1);
    g_assert_cmpuint(queried[0x44 + 9], ==, 1);
    g_assert_cmpuint(queried[0x44 + 3], ==, 4);
}

/* The PF's driver goes by that type in what it checks. */
TEST(cx3, vf_cannot_disguise_a_qp)
{
    Cx3Qp *qp = cx3_qp_new(cx3_vf_new(""), CX3_UD);

    g_assert_cmphex(cx3_qp_move(qp, CX3_RST2INIT_QP, 0), ==, CX3_OK);
    qp->context[1] = 0x10 | CX3_UD;
    g_assert_cmphex(cx3_qp_move(qp, CX3_INIT2RTR_QP, 0), ==, CX3_BAD_PARAMETER);
}

static void expect_arrival(Cx3Qp *from, Cx3Qp *to, bool arrives)
{
    cx3_add_vector(from, 1, to->number);
    cx3_send(from, CX3_SEND);
    if (arrives) {
        cx3_expect_sent(from, CX3_SEND);
        cx3_expect_cqe(to, CX3_RECEIVED);
        return;
    }
    vm_settle(from->cx->card->vm);
    cx3_expect_sent(from, CX3_SEND);
    g_assert_null(cx3_poll(to->cx, to->cx->cq));
}

static Cx3Qp *qp_without_pkey_check(Cx3 *cx, uint8_t pkey_index)
{
    Cx3Qp *qp = cx3_qp_new(cx, CX3_UD);

    qp->context[0x1a] = 0x40;
    qp->context[0x1b] = pkey_index;
    return cx3_qp_start(qp, 0);
}

TEST(cx3, only_a_tunnel_passes_the_pkey_check_of_a_vf)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;
    Cx3Qp *proxy = qp_without_pkey_check(vf, 127);

    cx3_activate(pf, 1);
    cx3_receive(proxy, cx3_buffer(vf, 40), 40);
    expect_arrival(cx3_loop_new(pf, CX3_UD), proxy, false);
    expect_arrival(qp_without_pkey_check(vf, 0), proxy, false);
    expect_arrival(qp_without_pkey_check(pf, 0), proxy, true);
}

/* It returns the status. All have the same 16 MiB. */
static uint8_t register_much(Cx3 *cx)
{
    uint32_t key = cx3_describe_key(cx, CX3_REGION, NULL, 16 * MiB);

    stl_be_p(cx->pf->input + 0x38, 12);
    return cx3_call(
        cx, CX3_SW2HW_MPT,
        (Cx3Call){ .modifier = cx3_index_of(key), .parameter = cx->function });
}

TEST(cx3, vfs_leave_memory_to_the_pf)
{
    Cx3 *vf = cx3_vf_new("");
    unsigned of_vf = 0, of_pf = 0;

    while (register_much(vf) == CX3_OK) {
        of_vf++;
    }
    g_assert_cmphex(register_much(vf), ==, CX3_ICM_ERROR);
    while (register_much(vf->pf) == CX3_OK) {
        of_pf++;
    }
    g_assert_cmphex(register_much(vf->pf), ==, CX3_ICM_ERROR);
    g_assert_cmpuint(of_vf, >, 100);
    g_assert_cmpint(abs((int)of_pf - (int)of_vf / 3), <=, 2);
}

TEST(cx3, region_stays_within_its_mtt_size)
{
    Cx3 *vf = cx3_vf_new("");
    uint8_t *pages = cx3_buffer(vf, 12 * KiB);
    uint32_t key = cx3_describe_key(vf, CX3_REGION, pages + 1, 8 * KiB);

    stl_be_p(vf->pf->input + 0x34, 2);
    cx3_expect(vf, BAD_PARAMETER, SW2HW_MPT, cx3_index_of(key), .parameter = 1);
    expect_broken(vf->card, "ring-layout");
    stl_be_p(vf->pf->input + 0x34, 3);
    cx3_create_key(vf, key);
}

TEST(cx3, flr_waits_until_the_last_is_answered)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;

    for (uint32_t i = 1; i <= 2 << CX3_LOG_ENTRIES; i++) {
        cx3_ring(vf, 12, i % 2 << 16);
        vm_step(pf->card->vm, MICROSECOND);
    }
    for (int i = 0; i < 2; i++) {
        assert_word(cx3_expect_event(pf, 0x1c), 4, 1);
        cx3_expect_no_event(pf);
        cx3_must(pf, INFORM_FLR_DONE, 1);
        vm_step(pf->card->vm, MICROSECOND);
    }
    cx3_expect_no_event(pf);
}

TEST(cx3, flr_is_an_event)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;
    Cx3Qp *qp = cx3_loop_new(vf, CX3_RC);

    card_function_reset(vf->card);
    vm_step(pf->card->vm, MICROSECOND);
    assert_word(cx3_expect_event(pf, 0x1c), 4, 1);
    cx3_must(pf, 2RST_QP, qp->number);
    cx3_must(pf, HW2SW_CQ, vf->cq->number);
    cx3_must(pf, HW2SW_MPT, cx3_index_of(vf->key));
    cx3_must(pf, HW2SW_EQ, CX3_EQ, .immediate = true, .parameter = 1);
    cx3_must(pf, INFORM_FLR_DONE, 1);
    cx3_must(pf, HW2SW_CQ, vf->cq->number);
    expect_broken(pf->card, "live-handle");
    cx3_expect(pf, BAD_PARAMETER, INFORM_FLR_DONE, 3);
    card_set_bus_master(vf->card, true);
    cx3_equip(vf);
}

/* The PF's driver passes the address and the variant on as they are. */
TEST(cx3, vf_cannot_write_to_the_pf_as_it_destroys)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;
    uint8_t *target = cx3_buffer(pf, 64), untouched[64] = { 0 };

    cx3_must(pf, HW2SW_MPT, cx3_index_of(vf->key),
             .output = cx3_address(pf, target));
    g_assert_cmpmem(target, 64, untouched, 64);
    cx3_expect(pf, BAD_RESOURCE, QUERY_MPT, cx3_index_of(vf->key));
    expect_broken(pf->card, "live-handle");
}

TEST(cx3, vf_that_destroys_out_of_order_fails_alone)
{
    Cx3 *vf = cx3_vf_new(""), *pf = vf->pf;

    cx3_must(pf, HW2SW_EQ, CX3_EQ, .immediate = true, .parameter = 1);
    expect_broken(vf->card, "destroy-order");
    g_assert_cmphex(read_as_vf(vf, 4), ==, FAILED);
    cx3_expect(pf, BUSY, HW2SW_EQ, CX3_EQ, .immediate = true);
    expect_broken(pf->card, "destroy-order");
}

TEST(cx3, vf_drains_without_a_mailbox)
{
    Cx3 *vf = cx3_vf_new("");
    Cx3Qp *qp = cx3_loop_new(vf, CX3_UD);

    cx3_input(vf->pf);
    cx3_must(vf->pf, RTS2SQD_QP, qp->number, .immediate = true,
             .parameter = 1ULL << 46);
    g_assert_cmpuint(cx3_qp_state(qp), ==, 5);
}

TEST(cx3, reset_of_the_pf_fails_its_vfs)
{
    Cx3 *vf = cx3_vf_new("");

    cx3_write(vf->pf, CX3_RESET, 1);
    g_assert_cmphex(read_as_vf(vf, 4), ==, FAILED);
    vf->pf = cx3_run(cx3_on(vf->pf->card));
    g_assert_cmphex(read_as_vf(vf, 4), ==, FAILED);
    cx3_ring(vf, 12, 1 << 16);
    g_assert_cmphex(read_as_vf(vf, 12), ==, 1 << 16 | 1 << 8);
    g_assert_cmphex(read_as_vf(vf, 4), ==, 0);
    cx3_equip(vf);
}
