/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A VF against what belongs to the PF, or to another VF. */
#include "driver/driver.h"

/* One object of each kind, with handles that the intruder has not got. */
typedef struct Victim {
    Pair pair;
    Srq *srq;
    uint32_t xrcd;
    uint32_t eq;
} Victim;

static Victim victim_new(Card *card)
{
    Victim victim;

    for (int i = 0; i < 4; i++) {
        card->doorbell_page = command_alloc(card, HCA_CMD_ALLOC_DOORBELL);
        card->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
        victim.xrcd = command_alloc(card, HCA_CMD_ALLOC_XRCD);
        victim.eq = eq_new(card, 4, 0, VECTOR_SPARE)->number;
        victim.srq = srq_new(card, 4);
        victim.pair = pair_looped(card, HCA_QP_RC);
    }
    /* Well past the CQs that the intruder's own attempts make. */
    for (int i = 0; i < 8; i++) {
        victim.pair = pair_looped(card, HCA_QP_RC);
    }
    return victim;
}

static void assert_unknown(Card *vf, uint8_t status)
{
    assert_status(status, BAD_HANDLE);
    expect_broken(vf, "live-handle");
}

static void try_commands_on(Card *vf, const Victim *victim)
{
    const Card *owner = victim->pair.a->card;
    uint32_t qp = victim->pair.a->handle;
    uint32_t cq = victim->pair.a->send_cq->handle;
    uint32_t key = victim->pair.at_a->handle;
    uint32_t srq = victim->srq->handle;
    /* Each input is zero, but for the handle at its start. */
    const struct {
        uint16_t opcode;
        uint32_t handle;
        size_t input;
        size_t output;
    } attempts[] = {
        { HCA_CMD_FREE_DOORBELL, owner->doorbell_page,
          sizeof(struct hca_handle), 0 },
        { HCA_CMD_FREE_PD, owner->pd, sizeof(struct hca_handle), 0 },
        { HCA_CMD_FREE_XRCD, victim->xrcd, sizeof(struct hca_handle), 0 },
        { HCA_CMD_DESTROY_EQ, victim->eq, sizeof(struct hca_handle), 0 },
        { HCA_CMD_DESTROY_CQ, cq, sizeof(struct hca_handle), 0 },
        { HCA_CMD_MODERATE_CQ, cq, sizeof(struct hca_moderate_cq), 0 },
        { HCA_CMD_DESTROY_KEY, key, sizeof(struct hca_handle), 0 },
        { HCA_CMD_WRITE_KEY_PAGES, key, sizeof(struct hca_key_pages), 0 },
        { HCA_CMD_DESTROY_QP, qp, sizeof(struct hca_handle), 0 },
        { HCA_CMD_MODIFY_QP, qp, sizeof(struct hca_modify_qp), 0 },
        { HCA_CMD_QUERY_QP, qp, sizeof(struct hca_handle),
          sizeof(struct hca_qp_attributes) },
        { HCA_CMD_ATTACH_MULTICAST, qp, sizeof(struct hca_multicast), 0 },
        { HCA_CMD_DETACH_MULTICAST, qp, sizeof(struct hca_multicast), 0 },
        { HCA_CMD_DESTROY_SRQ, srq, sizeof(struct hca_handle), 0 },
        { HCA_CMD_ARM_SRQ, srq, sizeof(struct hca_srq_limit), 0 },
        { HCA_CMD_QUERY_SRQ, srq, sizeof(struct hca_handle),
          sizeof(struct hca_srq_limit) },
    };
    Ring ring = ring_new(vf, 6, 6);
    struct hca_resized_cq resized;

    for (size_t i = 0; i < ARRAY_SIZE(attempts); i++) {
        struct hca_modify_qp input = { .handle = attempts[i].handle };

        assert_unknown(vf,
                       command(vf, attempts[i].opcode, &input,
                               attempts[i].input, NULL, attempts[i].output));
    }
    assert_unknown(vf, ring_resize(vf, HCA_CMD_RESIZE_CQ, cq, &ring, &resized));
    assert_unknown(vf,
                   ring_resize(vf, HCA_CMD_RESIZE_SRQ, srq, &ring, &resized));
    assert_unknown(vf, key_modify(key, region_prepare(vf, 100, ACCESS_ALL)));
}

/* Creates its own objects on top of the victim's. */
static void try_building_on(Card *vf, const Victim *victim)
{
    const Card *owner = victim->pair.a->card;
    Region *region = region_prepare(vf, 100, ACCESS_ALL);
    Cq *on_eq = cq_prepare(vf, 4);
    Cq *on_page = cq_prepare(vf, 4);
    Srq *srq = srq_prepare(vf, 4);
    Qp *in_pd = qp_prepare(vf, HCA_QP_RC);
    Qp *on_cq = qp_prepare(vf, HCA_QP_RC);
    Qp *on_srq = qp_prepare(vf, HCA_QP_RC);
    Qp *in_xrcd = qp_prepare(vf, HCA_QP_XRC_TARGET);

    region->input->pd = owner->pd;
    on_eq->input->eq = victim->eq;
    on_page->input->doorbell_page = owner->doorbell_page;
    srq->input->pd = owner->pd;
    in_pd->input->pd = owner->pd;
    on_cq->send_cq = victim->pair.a->send_cq;
    qp_use_srq(on_srq, victim->srq);
    in_xrcd->input->xrcd = victim->xrcd;

    assert_unknown(vf, region_create(region));
    assert_unknown(vf, cq_create(on_eq));
    assert_unknown(vf, cq_create(on_page));
    assert_unknown(vf, srq_create(srq));
    assert_unknown(vf, qp_create(in_pd));
    assert_unknown(vf, qp_create(on_cq));
    assert_unknown(vf, qp_create(on_srq));
    assert_unknown(vf, qp_create(in_xrcd));
}

static void try_doorbells(Card *vf, const Victim *victim)
{
    const Qp *qp = victim->pair.a;
    const struct {
        unsigned offset;
        uint32_t handle;
    } doorbells[] = {
        { DOORBELL(send), qp->handle },
        { DOORBELL(arm_cq), qp->send_cq->handle },
        { DOORBELL(arm_cq_solicited), qp->send_cq->handle },
    };

    for (size_t i = 0; i < ARRAY_SIZE(doorbells); i++) {
        doorbell_write(vf, vf->doorbell_page, doorbells[i].offset,
                       doorbells[i].handle);
        expect_broken(vf, "doorbell-owner");
        doorbell_write(vf, qp->card->doorbell_page, doorbells[i].offset,
                       doorbells[i].handle);
        expect_broken(vf, "doorbell-access");
    }
    reg_write(vf, REG(eq_arm), victim->eq << HCA_EQ_DOORBELL_NUMBER_SHIFT);
    expect_broken(vf, "eq-doorbell");
    reg_write(vf, REG(eq_update), victim->eq << HCA_EQ_DOORBELL_NUMBER_SHIFT);
    expect_broken(vf, "eq-doorbell");
}

static void try_keys(Card *vf, const Victim *victim)
{
    Pair own = pair_looped(vf, HCA_QP_RC);

    assert_denied(&own, remote(victim->pair.at_b, 0), 8);
    post(own.a, WRITE, .sge = { sge(victim->pair.at_a, 0, 8) },
         .remote = remote(own.at_b, 0));
    expect_send_error(own.a, LOCAL_PROTECTION);
}

static void intrude(Card *vf, Card *target)
{
    Victim victim = victim_new(target);

    cites("vf-isolation");
    try_commands_on(vf, &victim);
    try_building_on(vf, &victim);
    try_doorbells(vf, &victim);
    try_keys(vf, &victim);
    pair_exchange(&victim.pair, 100);
    eq_expect_none(target->completions);
}

TEST(vf_isolation, from_the_pf)
{
    Host *host = host_new(1);

    intrude(vf_new(host, 0), host->pf);
}

TEST(vf_isolation, from_another_vf)
{
    Host *host = host_new(2);
    Card *target = vf_new(host, 1);

    intrude(vf_new(host, 0), target);
}

static void assert_not_permitted(Card *vf, uint8_t status)
{
    assert_status(status, NOT_PERMITTED);
    expect_broken(vf, "privilege");
}

TEST(vf_isolation, privileged_commands)
{
    Card *vf = vf_new(host_new(1), 0);
    struct hca_reg_port_admin down = { 0 };
    struct hca_process_mad mad = { .port = 1 };
    struct hca_query_vf query = { .port = 1 };
    struct hca_modify_vf modify = { .port = 1 };

    assert_not_permitted(
        vf, register_write(vf, HCA_REG_PORT_ADMIN, 1, &down, sizeof(down)));
    assert_not_permitted(vf, command_in(vf, HCA_CMD_PROCESS_MAD, &mad));
    assert_not_permitted(vf, command_in(vf, HCA_CMD_QUERY_VF, &query));
    assert_not_permitted(vf, command_in(vf, HCA_CMD_MODIFY_VF, &modify));
    assert_not_permitted(vf, qp_create(qp_prepare(vf, HCA_QP_SMI)));
    g_assert_cmpuint(port_status(vf, 1).state, ==, PORT_ACTIVE);
}

TEST(vf_isolation, source_gid)
{
    Host *host = host_new(1);
    Card *vf = vf_new(host, 0);
    Pair pair = pair_between(vf, host->pf, HCA_QP_UD);
    struct hca_wqe_datagram to = datagram_to(pair.b);
    struct hca_reg_gid own = port_gid(vf, 1, 0);
    struct hca_reg_gid pf = port_gid(host->pf, 1, 0);

    cites("vf-isolation");
    qp_connect(pair.a, pair.b);
    to.av.flags = HCA_AV_GRH;
    memcpy(to.av.dgid, &pf, sizeof(pf));
    post_recv(pair.b, sge(pair.at_b, 0, GRH_SIZE));
    post(pair.a, SEND, .datagram = to);
    expect_done(pair.a, SEND);
    expect_received(pair.b, GRH_SIZE);
    g_assert_cmpmem(pair.at_b->data + 8, sizeof(own), &own, sizeof(own));
    region_ignore(pair.at_b, 0, GRH_SIZE);

    to.av.sgid_index = 1;
    post(pair.a, SEND, .datagram = to);
    expect_send_error(pair.a, LOCAL_OPERATION);
}

static void connect_globally(Qp *qp, const Qp *peer)
{
    struct hca_reg_gid gid = port_gid(peer->card, 1, 0);

    qp_aim(qp, peer);
    qp->attributes.path.av.flags = HCA_AV_GRH;
    memcpy(qp->attributes.path.av.dgid, &gid, sizeof(gid));
    qp_advance(qp, HCA_QP_RTS);
}

TEST(vf_isolation, connection_of_others)
{
    Host *host = host_new(2);
    Pair p = pair_between(vf_new(host, 0), host->pf, HCA_QP_RC);
    Qp *intruder = qp_new(vf_new(host, 1), HCA_QP_RC);

    cites("source-check");
    connect_globally(p.a, p.b);
    connect_globally(p.b, p.a);
    connect_globally(intruder, p.b);
    post(intruder, WRITE, .inline_data = "x", .inline_length = 1,
         .remote = remote(p.at_b, PAIR_REGION_SIZE));
    vm_settle(host->pf->vm);
    assert_qp_state(p.b, RTS);
    pair_exchange(&p, 100);
}
