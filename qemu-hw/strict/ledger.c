/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notes each send request as it is posted, long before the send queue does. */
#include "fault/error_log.h"
#include "memory/access.h"
#include "strict/state.h"

#include <string.h>

#define FIRST_SIZE 4
/* Beyond these, a request is entered only when it is the next to start. */
#define MAX_OF_QP 4096
#define MAX_OF_ADAPTER 65536
/* Bounds the key entries that one doorbell has the model read. */
#define MAX_KEY_ENTRIES (1 << 20)

static void open_ledger(HcaStrictQp *s)
{
    HcaQp *qp = s->qp;
    const HcaInterfaceOps *ops = hca_qp_ops(qp);

    s->ledger = (HcaLedger){
        .ring = g_new(HcaPosted *, FIRST_SIZE),
        .size = FIRST_SIZE,
        .first = qp->sq.oldest,
        .end = qp->sq.oldest,
        .quiet_since = qp->sq.next_cookie,
        .depth = ops->send_depth ? ops->send_depth(qp) : qp->params.send_depth,
    };
}

static void grow(HcaLedger *ledger)
{
    HcaPosted **ring = g_new(HcaPosted *, 2 * (size_t)ledger->size);

    for (uint32_t i = ledger->first; i != ledger->end; i++) {
        ring[i & (2 * ledger->size - 1)] = hca_posted_at(ledger, i);
    }
    g_free(ledger->ring);
    ledger->ring = ring;
    ledger->size *= 2;
}

/* Adds a request to the totals, or with -1 takes it off them. */
static void tally(HcaStrictQp *s, const HcaPosted *posted, int sign)
{
    HcaStrict *strict = hca_strict_of(s->qp);
    HcaObject *cq = s->qp->params.send_cq;
    int signaled;

    strict->posted += sign;
    s->ledger.reads += sign * (hca_posted_flow(posted) == HCA_DATA_IN);
    s->ledger.key_changes += sign * (hca_posted_flow(posted) == HCA_LOCAL &&
                                     posted->opcode != HCA_WORK_NOP);
    if (!posted->signaled) {
        return;
    }
    signaled =
        GPOINTER_TO_INT(g_hash_table_lookup(strict->signaled, cq)) + sign;
    if (signaled) {
        g_hash_table_insert(strict->signaled, cq, GINT_TO_POINTER(signaled));
    } else {
        g_hash_table_remove(strict->signaled, cq);
    }
}

/* A bind uses a range of a region as other requests use a scatter list. */
static void list_bound_range(HcaSendWork *work)
{
    const HcaKeyUpdate *update = work->update;
    const HcaBinding *binding = &work->binding;

    if (!update) {
        work->data.sges[0] =
            (HcaSge){ binding->address,
                      (uint32_t)MIN(binding->length, INT32_MAX),
                      binding->region_key };
        work->data.count = binding->length != 0;
    } else if (update->count && !update->strides) {
        work->data.sges[0] = update->segments[0];
        work->data.count = update->segments[0].length != 0;
    }
}

static HcaPosted *describe(HcaStrictQp *s, uint32_t cookie, HcaSendWork *work)
{
    const HcaScatter *data = &work->data;
    bool binds = work->opcode == HCA_WORK_BIND;
    HcaPosted *posted;

    if (binds) {
        list_bound_range(work);
    }
    posted = g_malloc(sizeof(*posted) + data->count * sizeof(HcaSge));
    *posted = (HcaPosted){
        .cookie = cookie,
        .opcode = work->opcode,
        .signaled = work->signaled || s->qp->params.signal_all,
        .fence = work->fence,
        .streams = s->ledger.end - s->ledger.first >= HCA_STREAM_REQUESTS,
        .window = binds ? work->key : 0,
        .length = hca_work_length(work),
        .low = UINT64_MAX,
        .count = data->count,
    };
    for (uint32_t i = 0; i < data->count; i++) {
        const HcaSge *sge = &data->sges[i];

        posted->sges[i] = *sge;
        if (sge->length) {
            posted->low = MIN(posted->low, sge->address);
            posted->high = MAX(posted->high, sge->address + sge->length);
        }
    }
    return posted;
}

static bool has_started(const HcaStrictQp *s, uint32_t count)
{
    return count - s->qp->sq.oldest < s->qp->sq.end - s->qp->sq.oldest;
}

static bool has_room(const HcaStrictQp *s)
{
    return s->ledger.end - s->ledger.first < MAX_OF_QP &&
           hca_strict_of(s->qp)->posted < MAX_OF_ADAPTER;
}

static void enter(HcaStrictQp *s, uint32_t cookie, HcaSendWork *work)
{
    HcaLedger *ledger = &s->ledger;
    HcaPosted *posted = describe(s, cookie, work);
    uint32_t lost;

    /* Those that started before the ledger was opened only count as earlier. */
    if (!has_started(s, ledger->end)) {
        /* An earlier request may be about to give a key another meaning. */
        posted->had_keys =
            !ledger->key_changes && hca_posted_has_keys(s->qp, posted, &lost);
        hca_check_posted(s, posted, work);
        if (has_room(s)) {
            hca_watch_begin(s, posted, work);
        }
        if (posted->signaled) {
            ledger->quiet_since = work->next_cookie;
        }
    }
    /* Last, as the guest stands still while its memory is being copied. */
    posted->earliest = hca_short_deadline(s);
    if (ledger->end - ledger->first == ledger->size) {
        grow(ledger);
    }
    ledger->ring[ledger->end++ & (ledger->size - 1)] = posted;
    ledger->next_cookie = work->next_cookie;
    tally(s, posted, 1);
}

static uint32_t next_cookie(const HcaStrictQp *s)
{
    HcaQp *qp = s->qp;
    uint32_t count = s->ledger.end;

    if (has_started(s, count)) {
        return hca_request_at(qp, count)->cookie;
    }
    return count == qp->sq.end ? qp->sq.next_cookie : s->ledger.next_cookie;
}

/* A guest that rewrites what it has posted can make the two differ. */
static bool matches_send_queue(const HcaStrictQp *s)
{
    const HcaSendQueue *sq = &s->qp->sq;
    const HcaPosted *next = hca_posted_at(&s->ledger, sq->end);

    return s->ledger.ring && s->ledger.first == sq->oldest &&
           (!next || next->cookie == sq->next_cookie);
}

bool hca_ledger_update(HcaStrictQp *s)
{
    HcaQp *qp = s->qp;
    HcaFetch fetch = HCA_FETCH_OK;
    uint64_t key_entries = 0;

    if (!matches_send_queue(s)) {
        hca_ledger_close(s);
        open_ledger(s);
    }
    while (!hca_posted_at(&s->ledger, qp->sq.end) ||
           (has_room(s) && key_entries < MAX_KEY_ENTRIES)) {
        uint32_t cookie = next_cookie(s);
        HcaSendWork work;

        fetch = hca_work_fetch(qp, cookie, &work);
        if (fetch == HCA_FETCH_EMPTY || fetch == HCA_FETCH_BROKEN) {
            break;
        }
        if (fetch == HCA_FETCH_MALFORMED) {
            work = (HcaSendWork){ .next_cookie = work.next_cookie,
                                  .opcode = HCA_WORK_NOP,
                                  .signaled = true };
        }
        key_entries += hca_work_key_entries(&work);
        enter(s, cookie, &work);
    }
    hca_errors_forget_cause(hca_qp_adapter(qp));
    return fetch != HCA_FETCH_BROKEN;
}

void hca_posted_free(HcaStrict *strict, HcaPosted *posted)
{
    if (posted) {
        hca_watch_end(strict, posted);
        g_free(posted);
    }
}

static HcaPosted *take_first(HcaStrictQp *s)
{
    HcaPosted *posted = hca_posted_at(&s->ledger, s->ledger.first);

    s->ledger.first++;
    tally(s, posted, -1);
    return posted;
}

void hca_ledger_retire(HcaStrictQp *s, HcaWorkStatus status)
{
    const HcaPosted *posted = hca_posted_at(&s->ledger, s->qp->sq.oldest);

    if (posted && status != HCA_WC_SUCCESS && status != HCA_WC_FLUSHED) {
        hca_check_failed(s->qp, posted);
    }
    if (!posted || status != HCA_WC_SUCCESS) {
        hca_ledger_close(s);
    } else if (posted->is_late && posted->signaled &&
               !s->qp->params.privileged) {
        s->ended = take_first(s);
    } else {
        hca_posted_free(hca_strict_of(s->qp), take_first(s));
    }
}

void hca_ledger_close(HcaStrictQp *s)
{
    while (s->ledger.first != s->ledger.end) {
        hca_posted_free(hca_strict_of(s->qp), take_first(s));
    }
    hca_posted_free(hca_strict_of(s->qp), g_steal_pointer(&s->ended));
    g_clear_pointer(&s->ledger.ring, g_free);
}
