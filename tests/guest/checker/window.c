/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory windows over the targets of incoming messages. They are used again in
 * later rounds, where binding fails unless the last key was really invalidated.
 */
#include "../common/util.h"
#include "post.h"
#include "round.h"

static struct ibv_mw *window_of(Round *round, unsigned index)
{
    enum ibv_mw_type type = round->responder.plan.messages[index].op->window;
    struct ibv_mw **window =
        &round->endpoint->windows[type - IBV_MW_TYPE_1][index];

    if (!*window) {
        *window = NEED(ibv_alloc_mw(round->endpoint->adapter->pd, type));
    }
    return *window;
}

/* Binds the window, or takes its key away if `range` is empty. */
static void update(Round *round, unsigned index, struct ibv_mw_bind_info range)
{
    Endpoint *endpoint = round->endpoint;
    struct ibv_qp *qp =
        endpoint->links[round->responder.plan.messages[index].link].receiver;
    struct ibv_mw *window = window_of(round, index);
    Label label = round_label(round, &round->responder.plan, index);
    struct ibv_send_wr wr = { .wr_id = index, .send_flags = IBV_SEND_SIGNALED };
    enum ibv_wc_opcode opcode = IBV_WC_BIND_MW;
    struct ibv_wc wcs[POLL_BATCH] = { 0 };
    int count;

    if (window->type == IBV_MW_TYPE_1) {
        struct ibv_mw_bind bind = { index, IBV_SEND_SIGNALED, range };

        MUST(ibv_bind_mw(qp, window, &bind));
    } else if (range.length) {
        wr.opcode = IBV_WR_BIND_MW;
        wr.bind_mw.mw = window;
        wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
        wr.bind_mw.bind_info = range;
        post_requests(endpoint->options, qp, &wr);
        window->rkey = wr.bind_mw.rkey;
    } else {
        opcode = IBV_WC_LOCAL_INV;
        wr.opcode = IBV_WR_LOCAL_INV;
        wr.invalidate_rkey = window->rkey;
        post_requests(endpoint->options, qp, &wr);
    }
    count = completions_wait(&endpoint->completions, wcs);
    expect_success(&label, wcs);
    expect_field(&label, "number of completions for the window", count, 1);
    expect_field(&label, "wr_id for the window", wcs->wr_id, index);
    expect_field(&label, "opcode for the window", wcs->opcode, opcode);
}

uint32_t window_open(Round *round, unsigned index)
{
    const Arena *arena = &round->endpoint->arena;
    const Message *message = &round->responder.plan.messages[index];

    update(round, index,
           (struct ibv_mw_bind_info){
               .mr = arena->mr,
               .addr = buffer_iova(arena, &round->responder.exposed[index]),
               .length = message->length,
               .mw_access_flags = message->op->effect == EFFECT_READ
                                      ? IBV_ACCESS_REMOTE_READ
                                      : IBV_ACCESS_REMOTE_WRITE,
           });
    return window_of(round, index)->rkey;
}

void window_close(Round *round, unsigned index)
{
    update(round, index,
           (struct ibv_mw_bind_info){ .mr = round->endpoint->arena.mr });
}
