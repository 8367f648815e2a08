/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sending half of a round. */
#include <string.h>

#include "../common/pattern.h"
#include "../common/util.h"
#include "post.h"
#include "round.h"

#define LONGEST_LIST 7

/* A fenced write sends the buffer that the read before it fills. */
static bool borrows_buffer(const Message *message)
{
    return message->op == &operations[OP_FENCE];
}

static bool owns_buffer(const Message *message)
{
    return !borrows_buffer(message) && message->op->effect != EFFECT_NONE;
}

void requester_lay_out(Round *round)
{
    Endpoint *endpoint = round->endpoint;
    Requester *self = &round->requester;

    for (unsigned i = 0; i < self->plan.count; i++) {
        Message *message = &self->plan.messages[i];

        if (borrows_buffer(message)) {
            self->buffers[i] = self->buffers[i - 1];
        } else if (message->op->one_word) {
            self->buffers[i] = arena_cut_word(&endpoint->arena);
        } else if (owns_buffer(message)) {
            self->buffers[i] = arena_cut(&endpoint->arena, message->length,
                                         endpoint->max_segments);
        }
        if (message->length > endpoint->max_inline) {
            message->send_flags &= ~IBV_SEND_INLINE;
        }
    }
}

void requester_prepare(Round *round)
{
    Requester *self = &round->requester;

    for (unsigned i = 0; i < self->plan.count; i++) {
        const Message *message = &self->plan.messages[i];

        if (owns_buffer(message)) {
            buffer_fill(&round->endpoint->arena, &self->buffers[i],
                        operation_fills_local(message->op) ? BLANK_KEY
                                                           : message->key);
        }
    }
}

static void set_operands(const Round *round, unsigned index,
                         struct ibv_send_wr *wr)
{
    const Requester *self = &round->requester;
    const Message *message = &self->plan.messages[index];
    const Link *link = &round->endpoint->links[message->link];
    const uint64_t *target = self->targets[index];

    wr->imm_data = message_immediate(message);
    if (link->ah) {
        wr->wr.ud.ah = link->ah;
        wr->wr.ud.remote_qpn = link->peer_receiver;
        wr->wr.ud.remote_qkey = QKEY;
    } else if (message->op->one_word) {
        Atomic atomic = message_atomic(message);

        wr->wr.atomic.remote_addr = target[TARGET_ADDRESS];
        wr->wr.atomic.rkey = target[TARGET_RKEY];
        wr->wr.atomic.compare_add = atomic.compare_add;
        wr->wr.atomic.swap = atomic.swap;
    } else {
        wr->wr.rdma.remote_addr = target[TARGET_ADDRESS];
        wr->wr.rdma.rkey = target[TARGET_RKEY];
    }
    if (wr->opcode == IBV_WR_SEND_WITH_INV) {
        wr->invalidate_rkey = target[TARGET_RKEY];
    } else if (wr->opcode == IBV_WR_ATOMIC_WRITE) {
        memcpy(&wr->wr.atomic.swap,
               buffer_byte(&round->endpoint->arena, &self->buffers[index], 0),
               sizeof(uint64_t));
    } else if (wr->opcode == IBV_WR_FLUSH) {
        wr->sg_list->length = message->length;
    }
}

static void build_request(const Round *round, unsigned index,
                          struct ibv_send_wr *wr, struct ibv_sge *sges)
{
    const Arena *arena = &round->endpoint->arena;
    const Message *message = &round->requester.plan.messages[index];

    *wr = (struct ibv_send_wr){
        .wr_id = index,
        .opcode = message->op->opcode,
        .send_flags = message->send_flags,
        .sg_list = sges,
        .num_sge = buffer_sges(arena, &round->requester.buffers[index], sges),
        .qp_type.xrc.remote_srqn = round->endpoint->peer_srqs[message->srq],
    };
    set_operands(round, index, wr);
    /* Inline data is read by address, and needs no key. */
    for (int i = 0; wr->send_flags & IBV_SEND_INLINE && i < wr->num_sge; i++) {
        sges[i].addr += (uintptr_t)arena->base - arena->iova;
        sges[i].lkey = 0;
    }
}

/* Posts some messages of one link as a list; returns the first one left. */
static unsigned post_list(Round *round, unsigned link, unsigned index)
{
    Endpoint *endpoint = round->endpoint;
    Requester *self = &round->requester;
    unsigned wanted = 1 + random_below(&endpoint->arena.random, LONGEST_LIST);
    struct ibv_sge sges[LONGEST_LIST][MAX_SEGMENTS];
    struct ibv_send_wr wrs[LONGEST_LIST];
    unsigned count = 0;

    for (; index < self->plan.count && count < wanted; index++) {
        if (self->plan.messages[index].link == link) {
            build_request(round, index, &wrs[count], sges[count]);
            if (count) {
                wrs[count - 1].next = &wrs[count];
            }
            count++;
        }
    }
    if (count) {
        post_requests(endpoint->options, endpoint->links[link].sender, wrs);
    }
    for (unsigned i = 0; i < count; i++) {
        self->progress.missing += !!(wrs[i].send_flags & IBV_SEND_SIGNALED);
        /* The buffer of inline data is the caller's again at once. */
        if (wrs[i].send_flags & IBV_SEND_INLINE) {
            buffer_fill(&endpoint->arena, &self->buffers[wrs[i].wr_id],
                        BLANK_KEY);
        }
    }
    return index;
}

void requester_post(Round *round)
{
    unsigned next[MAX_LINKS] = { 0 };
    bool more = true;

    while (more) {
        more = false;
        for (unsigned link = 0; link < round->endpoint->options->links;
             link++) {
            next[link] = post_list(round, link, next[link]);
            more |= next[link] < round->requester.plan.count;
        }
    }
}

static void check_buffer(const Round *round, unsigned index)
{
    const Arena *arena = &round->endpoint->arena;
    const Message *message = &round->requester.plan.messages[index];
    const Buffer *buffer = &round->requester.buffers[index];
    Label label = round_label(round, &round->requester.plan, index);
    uint64_t key =
        message->send_flags & IBV_SEND_INLINE ? BLANK_KEY : message->key;

    if (message->op->effect == EFFECT_ATOMIC) {
        expect_word(&label, buffer_byte(arena, buffer, 0),
                    message_atomic(message).before);
    } else {
        buffer_check(arena, buffer,
                     (Content){ .end = message->length, .key = key },
                     label.text);
    }
}

void requester_complete(Round *round, const struct ibv_wc *wc)
{
    Requester *self = &round->requester;
    unsigned index = wc->wr_id;
    const Message *message = &self->plan.messages[index];
    unsigned *next = &self->progress.next[message->link];
    Label label = round_label(round, &self->plan, index);

    if (index < *next || !(message->send_flags & IBV_SEND_SIGNALED)) {
        fail("%s: completed twice, or without being signalled", label.text);
    }
    expect_field(&label, "QP number", wc->qp_num,
                 round->endpoint->links[message->link].sender->qp_num);
    expect_field(&label, "opcode", wc->opcode,
                 operation_completion(message->op));
    if (operation_fills_local(message->op)) {
        expect_field(&label, "length", wc->byte_len, message->length);
    }
    /* A completion vouches for the unsignalled requests before it. */
    for (; *next <= index; ++*next) {
        const Message *done = &self->plan.messages[*next];

        if (done->link != message->link) {
            continue;
        }
        if (done != message && done->send_flags & IBV_SEND_SIGNALED) {
            fail("%s: completed before message %u", label.text, *next);
        }
        if (operation_fills_local(done->op)) {
            check_buffer(round, *next);
        }
    }
    self->progress.missing--;
}

void requester_finish(Round *round)
{
    const Requester *self = &round->requester;

    for (unsigned i = 0; i < self->plan.count; i++) {
        const Message *message = &self->plan.messages[i];
        Label label = round_label(round, &self->plan, i);

        if (owns_buffer(message) && !operation_fills_local(message->op)) {
            check_buffer(round, i);
        }
        buffer_check_guards(&round->endpoint->arena, &self->buffers[i],
                            label.text);
    }
}
