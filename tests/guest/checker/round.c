/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "round.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../common/util.h"
#include "channel.h"

Label round_label(const Round *round, const Plan *plan, unsigned index)
{
    const Message *message = &plan->messages[index];
    Label label;

    snprintf(
        label.text, sizeof(label.text),
        "round %u, %s message %u (%s, %u bytes, flags %#x, QP %u of thread %u)",
        round->number, plan == &round->requester.plan ? "outgoing" : "incoming",
        index, message->op->name, message->length, message->send_flags,
        message->link, round->endpoint->id / 2);
    return label;
}

void expect_field(const Label *label, const char *field, uint64_t actual,
                  uint64_t expected)
{
    if (actual != expected) {
        fail("%s: wrong %s: %#" PRIx64 ", expected %#" PRIx64, label->text,
             field, actual, expected);
    }
}

void expect_word(const Label *label, const uint8_t *word, uint64_t expected)
{
    uint64_t actual;

    memcpy(&actual, word, sizeof(actual));
    expect_field(label, "atomic value", actual, expected);
}

void expect_success(const Label *label, const struct ibv_wc *wc)
{
    if (wc->status != IBV_WC_SUCCESS) {
        fail("%s: %s", label->text, ibv_wc_status_str(wc->status));
    }
}

static void take_completion(Round *round, const struct ibv_wc *wc)
{
    bool receive = wc->wr_id & RECEIVE_ID;
    const Plan *plan =
        receive ? &round->responder.plan : &round->requester.plan;
    uint64_t index = wc->wr_id & ~RECEIVE_ID;
    Label label;

    if (index >= plan->count) {
        fail("round %u: completion with unknown wr_id %#" PRIx64, round->number,
             (uint64_t)wc->wr_id);
    }
    label = round_label(round, plan, index);
    expect_success(&label, wc);
    if (receive) {
        responder_complete(round, wc);
    } else {
        requester_complete(round, wc);
    }
}

static void await_completions(Round *round)
{
    const Progress *sends = &round->requester.progress;
    const Progress *receives = &round->responder.progress;

    while (sends->missing || receives->missing) {
        struct ibv_wc wcs[POLL_BATCH];
        int count = completions_wait(&round->endpoint->completions, wcs);

        if (!count) {
            fail(
                "round %u: timed out with %u send and %u receive completions missing",
                round->number, sends->missing, receives->missing);
        }
        for (int i = 0; i < count; i++) {
            take_completion(round, &wcs[i]);
        }
    }
}

static void prepare(Round *round)
{
    Endpoint *endpoint = round->endpoint;
    uint32_t mtu = mtu_bytes(endpoint->mtu);

    plan_round(&round->requester.plan, endpoint->options, mtu, endpoint->id,
               round->number);
    plan_round(&round->responder.plan, endpoint->options, mtu, endpoint->id ^ 1,
               round->number);
    endpoint->arena.used = 0;
    requester_lay_out(round);
    responder_lay_out(round);
    arena_commit(&endpoint->arena);
    requester_prepare(round);
    responder_prepare(round);
    sabotage_round(round);
    channel_send(endpoint->channel, (const uint64_t *)round->responder.targets,
                 (size_t)round->responder.plan.count * TARGET_WORDS);
    channel_receive(endpoint->channel, (uint64_t *)round->requester.targets,
                    (size_t)round->requester.plan.count * TARGET_WORDS);
}

void round_run(Endpoint *endpoint, uint32_t number)
{
    Round *round = NEED(calloc(1, sizeof(*round)));
    struct ibv_wc surplus[POLL_BATCH];

    round->endpoint = endpoint;
    round->number = number;
    prepare(round);
    requester_post(round);
    await_completions(round);
    channel_barrier(endpoint->channel);
    if (completions_poll(&endpoint->completions, surplus)) {
        fail("round %u: surplus completion with wr_id %#" PRIx64 ": %s", number,
             (uint64_t)surplus->wr_id, ibv_wc_status_str(surplus->status));
    }
    requester_finish(round);
    responder_finish(round);
    free(round);
}
