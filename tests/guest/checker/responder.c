/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The receiving half of a round. */
#include <string.h>

#include "../common/pattern.h"
#include "../common/util.h"
#include "round.h"

#define MOST_SLACK 40
/* RoCE puts an IPv4 header into the second half of the GRH's space. */
#define IPV4_SOURCE 32
#define IPV4_DESTINATION 36
#define IPV4_BYTES 4

static bool has_target(const Message *message)
{
    return message->op->effect != EFFECT_SEND &&
           message->op->effect != EFFECT_NONE;
}

static uint32_t header_bytes(const Round *round)
{
    return round->endpoint->options->transport == TRANSPORT_UD ? GRH_BYTES : 0;
}

static uint32_t received_bytes(const Round *round, const Message *message)
{
    return header_bytes(round) +
           (message->op->effect == EFFECT_SEND ? message->length : 0);
}

void responder_lay_out(Round *round)
{
    Endpoint *endpoint = round->endpoint;
    Arena *arena = &endpoint->arena;
    Responder *self = &round->responder;
    uint32_t least = 0;

    /* Any message may take any entry of a shared queue. */
    for (unsigned i = 0; endpoint->options->srq && i < self->plan.count; i++) {
        least = MAX(least, received_bytes(round, &self->plan.messages[i]));
    }
    for (unsigned i = 0; i < self->plan.count; i++) {
        const Message *message = &self->plan.messages[i];

        if (has_target(message)) {
            self->exposed[i] = message->op->one_word
                                   ? arena_cut_word(arena)
                                   : arena_cut(arena, message->length, 1);
        }
        if (operation_takes_receive(message->op)) {
            uint32_t length = MAX(least, received_bytes(round, message));

            if (random_below(&arena->random, 2)) {
                length += random_below(&arena->random, MOST_SLACK);
            }
            self->receives[i] =
                arena_cut(arena, length, endpoint->max_segments);
        }
    }
}

static void expose(Round *round, unsigned index)
{
    const Arena *arena = &round->endpoint->arena;
    Responder *self = &round->responder;
    const Message *message = &self->plan.messages[index];
    const Buffer *buffer = &self->exposed[index];

    buffer_fill(arena, buffer,
                message->op->effect == EFFECT_READ ? message->key : BLANK_KEY);
    if (message->op->effect == EFFECT_ATOMIC) {
        Atomic atomic = message_atomic(message);

        memcpy(buffer_byte(arena, buffer, 0), &atomic.before,
               sizeof(atomic.before));
    }
    self->targets[index][TARGET_ADDRESS] = buffer_iova(arena, buffer);
    self->targets[index][TARGET_RKEY] =
        message->op->window ? window_open(round, index) : arena->mr->rkey;
}

static void post_receive(Round *round, unsigned index)
{
    Endpoint *endpoint = round->endpoint;
    Responder *self = &round->responder;
    const Message *message = &self->plan.messages[index];
    struct ibv_sge sges[MAX_SEGMENTS];
    struct ibv_recv_wr *refused;
    struct ibv_recv_wr wr = {
        .wr_id = RECEIVE_ID | index,
        .sg_list = sges,
        .num_sge = buffer_sges(&endpoint->arena, &self->receives[index], sges),
    };

    buffer_fill(&endpoint->arena, &self->receives[index], BLANK_KEY);
    if (endpoint->options->srq) {
        MUST(ibv_post_srq_recv(endpoint->srqs[message->srq], &wr, &refused));
    } else {
        MUST(ibv_post_recv(endpoint->links[message->link].receiver, &wr,
                           &refused));
    }
    self->progress.missing++;
}

void responder_prepare(Round *round)
{
    Responder *self = &round->responder;

    for (unsigned i = 0; i < self->plan.count; i++) {
        const Message *message = &self->plan.messages[i];

        if (has_target(message)) {
            expose(round, i);
        } else if (message->op->prelude) {
            memcpy(self->targets[i], self->targets[i - 1],
                   sizeof(self->targets[i]));
        }
        if (operation_takes_receive(message->op)) {
            post_receive(round, i);
        }
    }
}

static void check_target(const Round *round, unsigned index)
{
    const Arena *arena = &round->endpoint->arena;
    const Message *message = &round->responder.plan.messages[index];
    const Buffer *buffer = &round->responder.exposed[index];
    Label label = round_label(round, &round->responder.plan, index);

    if (message->op->effect == EFFECT_ATOMIC) {
        expect_word(&label, buffer_byte(arena, buffer, 0),
                    message_atomic(message).after);
    } else {
        buffer_check(arena, buffer,
                     (Content){ .end = message->length, .key = message->key },
                     label.text);
    }
}

static unsigned link_of(const Round *round, const struct ibv_wc *wc)
{
    for (unsigned link = 0; link < round->endpoint->options->links; link++) {
        if (round->endpoint->links[link].receiver->qp_num == wc->qp_num) {
            return link;
        }
    }
    fail("round %u: receive on unknown QP %#x", round->number, wc->qp_num);
}

/* Finds the message that is due on a link; the writes before it have landed. */
static unsigned advance(Round *round, unsigned link)
{
    Responder *self = &round->responder;
    unsigned *next = &self->progress.next[link];

    while (*next < self->plan.count) {
        unsigned index = (*next)++;
        const Message *message = &self->plan.messages[index];

        if (message->link != link) {
            continue;
        }
        if (message->op->effect == EFFECT_WRITE) {
            check_target(round, index);
        }
        if (operation_takes_receive(message->op)) {
            return index;
        }
    }
    fail("round %u: surplus message on QP %u", round->number, link);
}

static bool grh_names(const Adapter *adapter, const struct ibv_grh *grh,
                      const union ibv_gid *source,
                      const union ibv_gid *destination)
{
    const uint8_t *raw = (const uint8_t *)grh;
    size_t ipv4 = sizeof(*source) - IPV4_BYTES;

    if (adapter->over_ipv4) {
        return !memcmp(raw + IPV4_SOURCE, source->raw + ipv4, IPV4_BYTES) &&
               !memcmp(raw + IPV4_DESTINATION, destination->raw + ipv4,
                       IPV4_BYTES);
    }
    return !memcmp(grh->sgid.raw, source->raw, sizeof(source->raw)) &&
           !memcmp(grh->dgid.raw, destination->raw, sizeof(destination->raw));
}

static void check_datagram(const Round *round, unsigned link,
                           const Buffer *buffer, const struct ibv_wc *wc,
                           const Label *label)
{
    const Endpoint *endpoint = round->endpoint;
    Address own = endpoint_address(endpoint, link);
    bool roce = adapter_is_roce(endpoint->adapter);
    bool global = roce || endpoint->options->grh;
    struct ibv_grh grh;

    expect_field(label, "source QP", wc->src_qp,
                 endpoint->links[link].peer_sender);
    expect_field(label, "GRH flag", !!(wc->wc_flags & IBV_WC_GRH), global);
    if (!roce) {
        expect_field(label, "source LID", wc->slid, endpoint->peer.lid);
    }
    for (uint32_t i = 0; i < sizeof(grh); i++) {
        ((uint8_t *)&grh)[i] = *buffer_byte(&endpoint->arena, buffer, i);
    }
    if (global &&
        !grh_names(endpoint->adapter, &grh, &endpoint->peer.gid, &own.gid)) {
        fail("%s: wrong address in the GRH", label->text);
    }
}

static void check_fields(const Round *round, unsigned index,
                         const struct ibv_wc *wc, const Label *label)
{
    const Message *message = &round->responder.plan.messages[index];
    const Operation *op = message->op;

    expect_field(label, "opcode", wc->opcode,
                 op->effect == EFFECT_SEND ? IBV_WC_RECV
                                           : IBV_WC_RECV_RDMA_WITH_IMM);
    expect_field(label, "length", wc->byte_len,
                 header_bytes(round) + message->length);
    expect_field(label, "flags",
                 wc->wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV),
                 op->receive_flags);
    if (op->receive_flags & IBV_WC_WITH_IMM) {
        expect_field(label, "immediate data", wc->imm_data,
                     message_immediate(message));
    } else if (op->receive_flags & IBV_WC_WITH_INV) {
        expect_field(label, "invalidated key", wc->invalidated_rkey,
                     round->responder.targets[index][TARGET_RKEY]);
    }
}

void responder_complete(Round *round, const struct ibv_wc *wc)
{
    const Arena *arena = &round->endpoint->arena;
    Responder *self = &round->responder;
    unsigned entry = wc->wr_id & ~RECEIVE_ID;
    unsigned index = advance(round, link_of(round, wc));
    const Message *message = &self->plan.messages[index];
    const Buffer *buffer = &self->receives[entry];
    uint32_t end = received_bytes(round, message);
    Label label = round_label(round, &self->plan, index);

    if (self->consumed[entry]) {
        fail("%s: receive %u completed twice", label.text, entry);
    }
    if (round->endpoint->options->srq) {
        expect_field(&label, "SRQ", self->plan.messages[entry].srq,
                     message->srq);
    } else {
        expect_field(&label, "receive entry", entry, index);
    }
    check_fields(round, index, wc, &label);
    if (header_bytes(round)) {
        check_datagram(round, message->link, buffer, wc, &label);
    }
    buffer_check(arena, buffer,
                 (Content){ header_bytes(round), end, message->key, 0 },
                 label.text);
    buffer_check(arena, buffer,
                 (Content){ end, buffer->length, BLANK_KEY, end }, label.text);
    self->consumed[entry] = true;
    self->progress.missing--;
}

void responder_finish(Round *round)
{
    Endpoint *endpoint = round->endpoint;
    const Responder *self = &round->responder;

    for (unsigned i = 0; i < self->plan.count; i++) {
        const Message *message = &self->plan.messages[i];
        Label label = round_label(round, &self->plan, i);

        if (operation_fills_local(message->op)) {
            check_target(round, i);
        }
        buffer_check_guards(&endpoint->arena, &self->exposed[i], label.text);
        buffer_check_guards(&endpoint->arena, &self->receives[i], label.text);
        /* A plan ends with a plain send, so there is always a next message. */
        if (message->op->window && message[1].op != &operations[OP_SEND_INV]) {
            window_close(round, i);
        }
        endpoint->tally.messages[message->op - operations]++;
        endpoint->tally.bytes +=
            message->op->effect == EFFECT_NONE ? 0 : message->length;
    }
}
