/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "scenario.h"
#include "command.h"

Pair pair_of(Qp *a, Qp *b)
{
    assert_status(qp_create(a), OK);
    assert_status(qp_create(b), OK);
    return (Pair){
        .a = a,
        .b = b,
        .at_a = region_new(a->card, PAIR_REGION_SIZE, ACCESS_ALL),
        .at_b = region_new(b->card, PAIR_REGION_SIZE, ACCESS_ALL),
    };
}

static Qp *privileged(Card *card)
{
    Qp *qp = qp_prepare(card, HCA_QP_RC);

    qp->input->flags = HCA_QP_PRIVILEGED;
    return qp;
}

Pair pair_privileged(void)
{
    Card *a;
    Card *b;
    Pair pair;

    cards_new_cabled(&a, &b);
    pair = pair_of(privileged(a), privileged(b));
    qp_connect(pair.a, pair.b);
    return pair;
}

Pair pair_looped(Card *card, enum hca_qp_type type)
{
    Pair pair = pair_between(card, card, type);

    qp_connect(pair.a, pair.b);
    return pair;
}

void pair_enlarge(Pair *pair)
{
    pair->at_a = region_new(pair->a->card, SLOW_LENGTH, ACCESS_ALL);
    pair->at_b = region_new(pair->b->card, SLOW_LENGTH, ACCESS_ALL);
}

void pair_expect_failure(Pair *pair, uint8_t status)
{
    expect_completion(pair->a, pair->a->send_cq, status);
    assert_qp_state(pair->a, ERROR);
    pair_reconnect(pair);
}

void pair_expect_denied(Pair *pair)
{
    expect_event(pair->b->card, QP_ACCESS_ERROR, pair->b->handle);
    pair_expect_failure(pair, HCA_CQE_REMOTE_ACCESS);
}

void pair_expect_invalid(Pair *pair)
{
    expect_event(pair->b->card, QP_REQUEST_ERROR, pair->b->handle);
    pair_expect_failure(pair, HCA_CQE_REMOTE_INVALID);
}

/* Returns where in the pair's first region the bytes come from. */
static size_t write_new_bytes(Pair *pair, struct hca_wqe_remote target,
                              uint32_t length)
{
    static size_t from;

    from = (from + 1) % 256;
    post(pair->a, WRITE, .sge = { sge(pair->at_a, from, length) },
         .remote = target);
    return from;
}

void assert_reaches(Pair *pair, struct hca_wqe_remote target, uint32_t length,
                    Region *region, size_t offset)
{
    size_t from = write_new_bytes(pair, target, length);

    expect_done(pair->a, WRITE);
    assert_holds(region, offset, pair->at_a->data + from, length);
}

void assert_denied(Pair *pair, struct hca_wqe_remote target, uint32_t length)
{
    write_new_bytes(pair, target, length);
    pair_expect_denied(pair);
}

uint8_t key_create_bare(Card *card, enum hca_key_type type, uint32_t capacity,
                        uint32_t *key)
{
    struct hca_key_context input = {
        .pd = card->pd,
        .type = type,
        .capacity = capacity,
    };

    return key_create(card, &input, key);
}

uint32_t key_new_bare(Card *card, enum hca_key_type type, uint32_t capacity)
{
    uint32_t key;

    assert_status(key_create_bare(card, type, capacity, &key), OK);
    return key;
}

uint8_t key_destroy(Card *card, uint32_t key)
{
    return command_on(card, HCA_CMD_DESTROY_KEY, key >> HCA_KEY_HANDLE_SHIFT);
}

uint8_t key_modify(uint32_t handle, Region *to)
{
    to->input->handle = handle;
    to->handle = handle;
    to->key = handle << HCA_KEY_HANDLE_SHIFT | to->input->key_byte;
    return command(to->card, HCA_CMD_MODIFY_KEY, to->input,
                   key_input_length(to->input), NULL, 0);
}

uint8_t ring_resize(Card *card, uint16_t opcode, uint32_t handle,
                    const Ring *ring, struct hca_resized_cq *output)
{
    size_t length =
        ring_input_length(&ring->shape, sizeof(struct hca_resize_ring));
    struct hca_resize_ring *input = ring_input_new(card, ring, sizeof(*input));

    input->handle = handle;
    return command(card, opcode, input, length, output, sizeof(*output));
}

uint8_t cq_moderate(Cq *cq, uint16_t count, uint16_t period_us)
{
    struct hca_moderate_cq input = { cq->handle, count, period_us };

    return command_in(cq->card, HCA_CMD_MODERATE_CQ, &input);
}

void vm_run_for(Vm *vm, int64_t nanoseconds)
{
    const int64_t step = 250 * MICROSECOND;

    for (int64_t done = 0; done < nanoseconds; done += step) {
        vm_step(vm, step);
    }
}
