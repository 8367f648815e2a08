/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Page faults that are outstanding while the machine migrates. */
#include "driver/driver.h"
#include "driver/migration.h"
#include "driver/paged.h"
#include "driver/roce.h"

#define PAGE ((size_t)HCA_PAGE_SIZE)

static Pair patient_pair(Card *card)
{
    Pair p = pair_between(card, card, HCA_QP_RC);

    p.a->attributes.retries = 0;
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    return p;
}

TEST(paging_migration, both_sides_of_a_write)
{
    Card *card = card_new("");
    Pair p = patient_pair(card);
    Region *from = paged_new(card, 40);
    Region *to = paged_new(card, 40);
    uint32_t token;

    paged_map(from, 0, 20, READABLE);
    paged_map(to, 0, 35, WRITABLE);
    post(p.a, WRITE, .sge = { sge(from, 0, 40 * PAGE) },
         .remote = remote(to, 0));
    token = fault_expect(p.a, HCA_FAULT_REQUESTER, from, 20, 20, false);
    vm_migrate(card->vm);
    eq_expect_none(card->async);
    paged_map(from, 20, 20, READABLE);
    qp_resume(p.a, token, 0);

    /* The driver hears of this one only on the new host. */
    vm_settle(card->vm);
    vm_migrate(card->vm);
    token = fault_expect(p.b, HCA_FAULT_RESPONDER, to, 35, 5, true);
    paged_map(to, 35, 5, WRITABLE);
    vm_step(card->vm, MILLISECOND);
    cq_expect_none(p.a->send_cq);
    qp_resume(p.b, token, 0);
    vm_step(card->vm, MILLISECOND);
    expect_done(p.a, WRITE);
    assert_holds(to, 0, from->data, 40 * PAGE);
}

TEST(paging_migration, refusal_is_remembered)
{
    Card *card = card_new("");
    Pair p = patient_pair(card);
    Region *from = paged_new(card, 1);

    post(p.a, READ, .sge = { sge(p.at_a, 0, 8) }, .remote = remote(from, 0));
    qp_resume(p.b, fault_expect(p.b, HCA_FAULT_RESPONDER, from, 0, 1, false),
              HCA_RESUME_FAILED);
    vm_migrate(card->vm);
    vm_step(card->vm, MILLISECOND);
    pair_expect_denied(&p);
}

static void migrate_with_datagrams(Qp *qp, struct hca_wqe_datagram to_itself)
{
    Region *from = region_new(qp->card, 200, 0);
    Region *to = paged_new(qp->card, 1);
    uint32_t token;

    for (size_t i = 0; i < 3; i++) {
        post_recv(qp, sge(to, i * 200, 200));
        post(qp, SEND, .sge = { sge(from, i, 100 + i) }, .datagram = to_itself);
        expect_done(qp, SEND);
    }
    token = fault_expect(qp, HCA_FAULT_RESPONDER, to, 0, 1, true);
    vm_settle(qp->card->vm);
    vm_migrate(qp->card->vm);
    paged_map(to, 0, 1, WRITABLE);
    qp_resume(qp, token, 0);
    for (size_t i = 0; i < 3; i++) {
        expect_received(qp, GRH_SIZE + 100 + i);
        region_ignore(to, i * 200, GRH_SIZE);
        assert_holds(to, i * 200 + GRH_SIZE, from->data + i, 100 + i);
    }
}

TEST(paging_migration, held_datagrams)
{
    Qp *qp = qp_new_datagram(card_new(""), HCA_QP_UD);

    migrate_with_datagrams(qp, datagram_to(qp));
}

TEST(paging_migration, held_roce_datagrams)
{
    Card *card = ethernet_bring_up(card_probe("link1=roce"));
    struct hca_eqe port_change;
    Qp *qp;

    gid_add(card, HCA_GID_ROCE_V2, "10.0.0.1", 0);
    qp = qp_new_datagram(card, HCA_QP_UD);
    while (eq_poll(card->async, &port_change)) {
    }
    migrate_with_datagrams(qp, roce_datagram_to(qp));
}
