/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The responder's disorder: the start of a message lands after its end, and a
 * read takes its data only after later writes have landed.
 */
#include "fault/error_log.h"
#include "memory/access.h"
#include "strict/state.h"
#include "strict/transport.h"

#include <inttypes.h>
#include <string.h>

#define MAX_PIECE 1024
/* A program that polls memory looks at the last word. */
#define LAST_WORD 8
/* While answers wait, a whole stream stands still. */
#define WAITING_COST 8
/* The peer's timeout is unknown, and likely to be this QP's, or this one. */
#define USUAL_TIMEOUT 14
/* A quarter of the unit of timeouts, in nanoseconds. */
#define WAIT_UNIT 1024LL

static HcaObject *pd_of(const HcaQp *qp, bool is_write)
{
    return qp->params.srq && !is_write ? qp->params.srq->pd : qp->params.pd;
}

/* Without `bytes`, it only checks that the pages are there. */
static bool store(HcaQp *qp, const HcaPiece *piece, const uint8_t *bytes)
{
    const HcaSge *place = &piece->place;
    HcaObject *pd = pd_of(qp, piece->is_write);
    HcaErrors *errors = hca_qp_adapter(qp)->errors;
    /* An error may be on its way into the log, and this is not its cause. */
    char *cause = g_steal_pointer(&errors->cause);
    HcaMemoryCursor cursor;
    bool stored =
        piece->is_write
            ? hca_check_rkey(&qp->key_user, pd, place->key, place->address,
                             place->length, HCA_MAY_WRITE, &cursor) &&
                  hca_memory_write(&cursor, bytes, place->length, NULL)
            : hca_scatter_write(pd, &(HcaScatter){ 1, { *place } }, 0, bytes,
                                place->length, NULL);

    g_free(errors->cause);
    errors->cause = cause;
    return stored;
}

void hca_piece_land(HcaStrictQp *s)
{
    if (s->piece) {
        store(s->qp, s->piece, s->piece->bytes);
        g_clear_pointer(&s->piece, g_free);
    }
}

void hca_pieces_land_in(HcaQp *qp, uint32_t key)
{
    const HcaKey *region = hca_key_find_any(qp->object.function, key);

    if (!region || !region->valid || !region->on_demand) {
        return;
    }
    for (GList *link = hca_strict_of(qp)->qps.head; link; link = link->next) {
        HcaStrictQp *s = link->data;

        if (s->piece && s->qp->object.function == qp->object.function &&
            s->piece->place.key == hca_key_value(region)) {
            hca_piece_land(s);
        }
    }
}

/* Only a key that nothing but its owner's command can take away. */
static const HcaKey *find_region(HcaQp *qp, uint32_t value)
{
    const HcaKey *key = hca_key_lookup(qp->object.function, value);

    return key && (key->type == HCA_PAGED_REGION ||
                   (key->type == HCA_LIST_KEY && !key->indirect &&
                    !key->invalidable))
               ? key
               : NULL;
}

static bool is_relaxed_write(HcaQp *qp, const HcaPacket *packet)
{
    const HcaKey *key = packet->opcode.operation == HCA_OP_WRITE
                            ? find_region(qp, packet->rkey)
                            : NULL;

    return key && key->access & HCA_MAY_RELAX;
}

static void make_answers_wait(HcaStrictQp *s)
{
    uint8_t timeout = s->qp->attr.path.timeout;
    int64_t latest = hca_now(hca_qp_adapter(s->qp)->machine) +
                     (WAIT_UNIT << (timeout ? timeout : USUAL_TIMEOUT));

    s->answers_wait = true;
    s->answer = hca_long_deadline(s);
    s->answer.time = MIN(s->answer.time, latest);
    hca_qp_wake(s->qp);
}

void hca_strict_before_request(HcaQp *qp, const HcaPacket *packet)
{
    HcaStrictQp *s = qp->strict;

    /* Only a relaxed write may pass a piece, and only that of another. */
    if (s && s->piece && packet->opcode.first &&
        !(s->piece->is_write && !s->piece->in_message &&
          is_relaxed_write(qp, packet))) {
        hca_piece_land(s);
    }
}

void hca_strict_after_request(HcaQp *qp, const HcaPacket *packet)
{
    HcaStrictQp *s = hca_strict_qp(qp);

    if (!s) {
        return;
    }
    s->heard++;
    /* A write's ACK says that it has landed. */
    if (s->piece && s->piece->in_message && packet->opcode.last) {
        s->piece->in_message = false;
        if (s->piece->is_write) {
            make_answers_wait(s);
        }
    }
    if (packet->opcode.operation == HCA_OP_READ && !s->answers_wait &&
        hca_strict_spend(s, WAITING_COST)) {
        make_answers_wait(s);
    }
}

/* Its length is 0 if nothing of the packet can be late. */
static HcaSge choose_place(HcaQp *qp, const HcaPacket *packet)
{
    HcaSge place = { 0 };
    uint32_t length = packet->length;

    if (is_relaxed_write(qp, packet)) {
        place = (HcaSge){ packet->address, length, packet->rkey };
    } else if (packet->opcode.operation == HCA_OP_SEND &&
               qp->rq.tag.event < HCA_TAG_MATCHED && qp->rq.recv->data.count &&
               find_region(qp, qp->rq.recv->data.sges[0].key) &&
               hca_receive_fits(qp, length)) {
        place = qp->rq.recv->data.sges[0];
    }
    length -= length > LAST_WORD ? LAST_WORD : 0;
    place.length = MIN(place.length, MIN(length, MAX_PIECE));
    return place;
}

uint32_t hca_strict_withhold(HcaQp *qp, const HcaPacket *packet)
{
    HcaStrictQp *s =
        packet->opcode.first && !qp->params.xrcd ? hca_strict_qp(qp) : NULL;
    bool is_write = packet->opcode.operation == HCA_OP_WRITE;
    uint8_t poison[MAX_PIECE];
    HcaSge place;

    if (!s || s->piece || s->answers_wait) {
        return 0;
    }
    place = choose_place(qp, packet);
    if (!place.length || !hca_strict_spend(s, is_write ? WAITING_COST : 1)) {
        return 0;
    }
    s->piece = g_malloc(sizeof(*s->piece) + place.length);
    *s->piece = (HcaPiece){ place, is_write, .in_message = true };
    memcpy(s->piece->bytes, packet->payload, place.length);
    /* A receive owns its memory. A write's target may be read at any time. */
    if (!store(qp, s->piece,
               is_write ? NULL : memset(poison, HCA_POISON, place.length))) {
        g_clear_pointer(&s->piece, g_free);
        return 0;
    }
    return place.length;
}

void hca_strict_answer_now(HcaQp *qp)
{
    HcaStrictQp *s = qp->strict;

    if (s && s->answers_wait) {
        s->answers_wait = false;
        if (s->piece && s->piece->is_write) {
            hca_piece_land(s);
        }
    }
}

bool hca_strict_may_answer(HcaQp *qp)
{
    HcaStrictQp *s = qp->strict;

    if (s && s->answers_wait &&
        !hca_deadline_has_passed(hca_strict_of(qp), &s->answer,
                                 &s->answer_timer)) {
        return false;
    }
    hca_strict_answer_now(qp);
    return true;
}

void hca_strict_too_many_reads(HcaQp *qp, HcaWorkOpcode opcode,
                               uint64_t address)
{
    hca_strict_report(qp,
                      &(HcaFinding){ .kind = HCA_FOUND_READ_LIMIT,
                                     .opcode = opcode,
                                     .address = address },
                      "the peer's %s at 0x%" PRIx64 " is one more than the %u "
                      "that max_dest_rd_atomic allows at once",
                      hca_name_of(hca_work_names, opcode), address,
                      qp->attr.responder_depth);
}
