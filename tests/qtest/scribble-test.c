/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Good commands and requests with random bytes changed, the same in each run.
 */
#include "driver/driver.h"

#define ROUNDS 300

static void scribble(GRand *random, void *bytes, size_t length)
{
    for (int count = g_rand_int_range(random, 1, 4); count; count--) {
        uint8_t *byte =
            (uint8_t *)bytes + g_rand_int_range(random, 0, (int32_t)length);
        const uint8_t values[] = {
            0,
            0xff,
            *byte + 1,
            *byte ^ 1 << g_rand_int_range(random, 0, 8),
        };

        *byte = values[g_rand_int_range(random, 0, ARRAY_SIZE(values))];
    }
}

/* Each variant either makes one object that can be destroyed, or nothing. */
static void create_variants(Card *card, uint16_t create, uint16_t destroy,
                            const void *good, size_t length)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(create);
    const uint64_t objects = card_property(card, "objects");
    void *input = test_alloc(length);
    unsigned created = 0;
    uint32_t handle;

    for (int i = 0; i < ROUNDS; i++) {
        scribble(random, memcpy(input, good, length), length);
        if (command_create(card, create, input, length, &handle) ==
            HCA_STATUS_OK) {
            assert_status(command_on(card, destroy, handle), OK);
            created++;
        }
    }
    g_assert_cmpuint(created, >, 0);
    g_assert_cmpuint(created, <, ROUNDS);
    g_assert_cmpuint(card_property(card, "objects"), ==, objects);
}

TEST(scribble, on_commands)
{
    Card *card = card_new("");
    Pair p = pair_between(card, card, HCA_QP_RC);
    Eq *eq = eq_prepare(card, 8, 0, VECTOR_SPARE);
    Cq *cq = cq_prepare(card, 7);
    Srq *srq = srq_prepare(card, 4);
    Region *region = region_prepare(card, 6 * KiB, ACCESS_ALL);

    qp_connect(p.a, p.b);
    create_variants(card, HCA_CMD_CREATE_EQ, HCA_CMD_DESTROY_EQ, eq->input,
                    ring_input_length(&eq->ring.shape, sizeof(*eq->input)));
    create_variants(card, HCA_CMD_CREATE_CQ, HCA_CMD_DESTROY_CQ, cq->input,
                    ring_input_length(&cq->ring.shape, sizeof(*cq->input)));
    create_variants(card, HCA_CMD_CREATE_SRQ, HCA_CMD_DESTROY_SRQ, srq->input,
                    ring_input_length(&srq->ring.shape, sizeof(*srq->input)));
    create_variants(card, HCA_CMD_CREATE_KEY, HCA_CMD_DESTROY_KEY,
                    region->input, key_input_length(region->input));
    create_variants(card, HCA_CMD_CREATE_QP, HCA_CMD_DESTROY_QP, p.a->input,
                    qp_input_length(p.a->input));
    vm_forgive_rules(card->vm);
    pair_exchange(&p, 5000);
}

/* Each variant completes, and a bystander in another PD notices nothing. */
static void post_variants(enum hca_qp_type type)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(type);
    Card *card = card_new("");
    Pair bystander = pair_between(card, card, HCA_QP_RC);
    unsigned succeeded = 0;
    struct hca_eqe event;
    Pair p;

    card->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
    p = pair_between(card, card, type);
    qp_connect(bystander.a, bystander.b);
    qp_connect(p.a, p.b);
    for (int i = 0; i < ROUNDS; i++) {
        Request request = {
            .opcode = type == HCA_QP_UD ? HCA_WQE_SEND : i % HCA_WQE_FLUSH + 1,
            .datagram = datagram_to(p.b),
            .remote = remote(p.at_b, 0),
            .sge = { sge(p.at_a, 0, i % 3 ? 8 : 3000) },
        };
        struct hca_wqe_control *control = qp_write_request(p.a, &request);

        post_recv(p.b, sge(p.at_b, 0, 4000));
        scribble(random, control, type == HCA_QP_UD ? 96 : 64);
        control->flags |= HCA_WQE_SIGNALED;
        qp_submit(p.a);
        succeeded += cq_next(p.a->send_cq).status == HCA_CQE_SUCCESS;
        pair_reconnect(&p);
        while (eq_poll(card->async, &event)) {
            g_assert_cmphex(event.object, ==, p.b->handle);
        }
    }
    g_assert_cmpuint(succeeded, >, 0);
    g_assert_cmpuint(succeeded, <, ROUNDS);
    region_ignore(p.at_a, 0, PAIR_REGION_SIZE);
    region_ignore(p.at_b, 0, PAIR_REGION_SIZE);
    vm_forgive_rules(card->vm);
    pair_exchange(&bystander, 5000);
}

TEST(scribble, on_connected_requests)
{
    post_variants(HCA_QP_RC);
}

TEST(scribble, on_datagrams)
{
    post_variants(HCA_QP_UD);
}
