/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan.h"

#include <endian.h>

#include "../common/pattern.h"
#include "../common/util.h"

#define TINY_CEILING 300
#define MEDIUM_CEILING (64 * KIB + 5)
#define FEWEST_PICKS 3

/* Rounds take turns, from many short messages to a few of the longest. */
static uint32_t round_ceiling(const Options *options, uint32_t mtu,
                              uint32_t round)
{
    const uint32_t ceilings[] = { TINY_CEILING, 3 * mtu + 3, MEDIUM_CEILING,
                                  UINT32_MAX };
    uint32_t ceiling =
        options->exact
            ? options->max_size
            : MIN(ceilings[round % ARRAY_SIZE(ceilings)], options->max_size);

    return options->transport == TRANSPORT_UD ? MIN(ceiling, mtu) : ceiling;
}

static uint32_t pick_length(uint64_t *random, uint32_t mtu, uint32_t ceiling)
{
    uint32_t edge;

    switch (random_below(random, 8)) {
    case 0:
        return 0;
    case 1:
        return ceiling;
    case 2:
    case 3:
        edge = mtu * (1 + random_below(random, ceiling / mtu + 1));
        break;
    case 4:
    case 5:
        edge = 2U << random_below(random, 32 - __builtin_clz(ceiling));
        break;
    default:
        return random_below(random, ceiling + 1);
    }
    edge += random_below(random, 5) - 2;
    return edge <= ceiling ? edge : edge % ceiling;
}

static const Operation *pick_operation(uint64_t *random, unsigned set)
{
    unsigned id;

    do {
        id = random_below(random, OP_COUNT);
    } while (!(set & BIT(id)));
    return &operations[id];
}

static unsigned pick_flags(uint64_t *random, const Options *options,
                           const Operation *op)
{
    unsigned allowed = IBV_SEND_SIGNALED;

    if (op == &operations[OP_FENCE]) {
        return IBV_SEND_FENCE | (random_next(random) & allowed);
    }
    if (operation_takes_receive(op)) {
        allowed |= IBV_SEND_SOLICITED;
    }
    if (op->effect <= EFFECT_WRITE && !op->one_word) {
        allowed |= IBV_SEND_INLINE;
    }
    if (options->transport == TRANSPORT_RC && options->ops & BIT(OP_FENCE) &&
        !random_below(random, 4)) {
        allowed |= IBV_SEND_FENCE;
    }
    return random_next(random) & allowed;
}

static void add(Plan *plan, uint64_t *random, const Options *options,
                Message message)
{
    message.send_flags |= pick_flags(random, options, message.op);
    /* siw completes what follows a read before the read. */
    if (options->spare_siw && message.op->opcode != IBV_WR_RDMA_READ) {
        message.send_flags |= IBV_SEND_FENCE;
    }
    if (options->transport == TRANSPORT_XRC) {
        message.srq = random_below(random, XRC_SRQS);
    }
    plan->messages[plan->count++] = message;
}

void plan_round(Plan *plan, const Options *options, uint32_t mtu,
                unsigned sender, uint32_t round)
{
    uint64_t seed = options->seed;
    uint64_t random = random_next(&seed) ^ ((uint64_t)sender << 32 | round);
    uint32_t ceiling = round_ceiling(options, mtu, round);
    unsigned picks = MIN(MAX(4 * MIB / ceiling, FEWEST_PICKS), MAX_PICKS);
    bool used[MAX_LINKS] = { false };

    plan->count = 0;
    for (unsigned pick = 0; pick < picks; pick++) {
        const Operation *op = pick_operation(&random, options->ops);
        Message message = { .key = random_next(&random) };

        message.link = random_below(&random, options->links);
        message.length =
            pick ? (options->exact ? ceiling
                                   : pick_length(&random, mtu, ceiling))
                 : ceiling;
        if (op->one_word) {
            message.length = sizeof(uint64_t);
        } else if (op->window || op->prelude || options->no_empty ||
                   options->spare_siw) {
            message.length = MAX(message.length, 1);
        }
        if (op->prelude) {
            message.op = op->prelude;
            add(plan, &random, options, message);
        }
        message.op = op;
        add(plan, &random, options, message);
        used[message.link] = true;
    }
    /* A last send tells both ends that all before it on the link is done. */
    for (unsigned link = 0; link < options->links; link++) {
        if (used[link]) {
            add(plan, &random, options,
                (Message){ .op = &operations[OP_SEND],
                           .key = random_next(&random),
                           .length = MIN(ceiling, sizeof(uint64_t)),
                           .link = link,
                           .send_flags = IBV_SEND_SIGNALED });
        }
    }
}

Atomic message_atomic(const Message *message)
{
    uint64_t random = message->key;
    Atomic atomic = { .before = random_next(&random) };

    if (message->op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        atomic.compare_add = random_next(&random);
        atomic.after = atomic.before + atomic.compare_add;
        return atomic;
    }
    atomic.swap = random_next(&random);
    atomic.compare_add = atomic.before;
    atomic.after = atomic.swap;
    if (random_below(&random, 2)) {
        atomic.compare_add ^= 1ULL << random_below(&random, 64);
        atomic.after = atomic.before;
    }
    return atomic;
}

uint32_t message_immediate(const Message *message)
{
    return htobe32(message->key >> 32);
}
