/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Watches the memory that requests own: it copies a source to compare it later,
 * and fills a read's destination with poison.
 */
#include "fault/error_log.h"
#include "memory/access.h"
#include "strict/state.h"
#include "strict/transport.h"

#include <inttypes.h>
#include <string.h>

/* Of all requests together. Beyond it, each has only its start watched. */
#define MAX_WATCHED (32 << 20)
#define MIN_WATCHED 256
#define CHUNK 16384
/* Bounds the work for one request, however its entries lie. */
#define MAX_COMPARED_READS 16
/* Programs that read only to flush or to count share one such destination. */
#define SINK_BYTES 8

static const uint8_t poison[CHUNK] = { [0 ... CHUNK - 1] = HCA_POISON };

static bool may_overlap(const HcaPosted *a, const HcaPosted *b)
{
    return a->low < b->high && b->low < a->high;
}

/* Finds the first byte of `source` that lies in `read`. */
static bool find_overlap(const HcaPosted *source, const HcaPosted *read,
                         uint32_t *byte)
{
    uint32_t start = 0;

    for (uint32_t i = 0; i < source->count; i++) {
        const HcaSge *from = &source->sges[i];

        for (uint32_t j = 0; j < read->count; j++) {
            const HcaSge *into = &read->sges[j];
            uint64_t first = MAX(from->address, into->address);

            if (from->key == into->key &&
                first - from->address < from->length &&
                first - into->address < into->length) {
                *byte = start + (uint32_t)(first - from->address);
                return true;
            }
        }
        start += from->length;
    }
    return false;
}

/* Whether no earlier read may fill the source. A fence makes that lawful. */
static bool source_is_final(HcaStrictQp *s, const HcaPosted *posted)
{
    const HcaLedger *ledger = &s->ledger;
    uint32_t reads = ledger->reads;
    unsigned compared = 0;
    bool fenced = posted->fence;

    for (uint32_t i = ledger->end - 1; reads; i--) {
        const HcaPosted *earlier = hca_posted_at(ledger, i);
        HcaFinding finding = { .kind = HCA_FOUND_UNFENCED_READ,
                               .has_byte = true };

        if (hca_posted_flow(earlier) == HCA_DATA_IN) {
            reads--;
            if (fenced || compared == MAX_COMPARED_READS) {
                return false;
            }
            compared += may_overlap(posted, earlier);
            if (may_overlap(posted, earlier) &&
                find_overlap(posted, earlier, &finding.byte)) {
                hca_report_posted(
                    s->qp, posted, finding,
                    "takes memory, from byte %u on, that an earlier %s has "
                    "yet to fill",
                    finding.byte, hca_name_of(hca_work_names, earlier->opcode));
                return false;
            }
        }
        fenced |= earlier->fence;
    }
    return true;
}

/* Poison must not reach a request that comes before the read. */
static bool destination_is_free(const HcaLedger *ledger,
                                const HcaPosted *posted,
                                const HcaSendWork *work)
{
    for (uint32_t i = ledger->end; i != ledger->first; i--) {
        if (may_overlap(posted, hca_posted_at(ledger, i - 1))) {
            return false;
        }
    }
    /* In loopback it may read the very bytes that it fills. */
    return work->remote.address >= posted->high ||
           work->remote.address + posted->length <= posted->low ||
           work->remote.key != posted->sges[0].key;
}

static bool is_plain_key(const HcaKey *key, bool keys_may_change)
{
    if (key->type == HCA_FAST_REGION || key->type == HCA_LIST_KEY) {
        return !keys_may_change && !key->indirect;
    }
    return key->type != HCA_INTEGRITY_REGION;
}

/* Whether reaching its memory now has no effects, and is what it will reach. */
static bool is_plain_memory(const HcaStrictQp *s, const HcaPosted *posted)
{
    for (uint32_t i = 0; i < posted->count; i++) {
        const HcaKey *key =
            hca_key_lookup(s->qp->object.function, posted->sges[i].key);

        if (posted->sges[i].length &&
            (!key || !is_plain_key(key, s->ledger.key_changes))) {
            return false;
        }
    }
    return true;
}

static uint32_t afford(const HcaStrict *strict, uint64_t length)
{
    uint64_t room = MAX_WATCHED - MIN(strict->watched, MAX_WATCHED);

    return (uint32_t)MIN(length, MAX(room, MIN_WATCHED));
}

/*
 * The kernel sends pages of its cache while processes write to them. Only the
 * first entry of a send, which holds its header, is sure to be its own.
 */
static uint64_t owned_length(const HcaQp *qp, const HcaSendWork *work)
{
    if (!qp->params.privileged) {
        return hca_scatter_length(&work->data);
    }
    return hca_work_kind(work->opcode)->operation == HCA_OP_SEND &&
                   !work->inline_length
               ? work->data.sges[0].length
               : 0;
}

static uint32_t copy_source(HcaQp *qp, HcaPosted *posted,
                            const HcaSendWork *work)
{
    uint32_t length = afford(hca_strict_of(qp), owned_length(qp, work));

    posted->copy = g_malloc(length);
    if (hca_scatter_read(qp->params.pd, &work->data, 0, posted->copy, length,
                         NULL)) {
        return length;
    }
    g_clear_pointer(&posted->copy, g_free);
    return 0;
}

static uint32_t poison_destination(HcaQp *qp, const HcaSendWork *work)
{
    uint32_t length =
        afford(hca_strict_of(qp), hca_scatter_length(&work->data));

    for (uint32_t done = 0; done < length; done += CHUNK) {
        if (!hca_scatter_write(qp->params.pd, &work->data, done, poison,
                               MIN(length - done, CHUNK), NULL)) {
            return 0;
        }
    }
    return length;
}

void hca_watch_begin(HcaStrictQp *s, HcaPosted *posted, const HcaSendWork *work)
{
    HcaDataFlow flow = hca_posted_flow(posted);
    HcaQp *qp = s->qp;

    if (flow > HCA_DATA_IN || posted->low >= posted->high ||
        hca_work_check(qp, work) != HCA_WC_SUCCESS) {
        return;
    }
    if (flow == HCA_DATA_OUT) {
        if (source_is_final(s, posted) && is_plain_memory(s, posted) &&
            hca_strict_looks_for(qp, HCA_FOUND_SOURCE_CHANGED)) {
            posted->watched = copy_source(qp, posted, work);
        }
    } else if (is_plain_memory(s, posted) &&
               hca_scatter_is_accessible(qp->params.pd, &work->data, true) &&
               destination_is_free(&s->ledger, posted, work)) {
        posted->watched = poison_destination(qp, work);
    }
    hca_strict_of(qp)->watched += posted->watched;
}

void hca_watch_end(HcaStrict *strict, HcaPosted *posted)
{
    strict->watched -= posted->watched;
    posted->watched = 0;
    g_clear_pointer(&posted->copy, g_free);
}

/* Reports the first of the bytes from `offset` on that differs, if any does. */
static void compare(HcaQp *qp, HcaPosted *posted, uint32_t offset,
                    const uint8_t *before, const uint8_t *now, uint32_t length)
{
    HcaFinding finding = { .has_byte = true };
    uint32_t i = 0;

    if (!memcmp(before, now, length)) {
        return;
    }
    while (i < length - 1 && before[i] == now[i]) {
        i++;
    }
    finding.byte = offset + i;
    if (posted->copy) {
        finding.kind = HCA_FOUND_SOURCE_CHANGED;
        hca_report_posted(qp, posted, finding,
                          "had its source changed before it completed: byte "
                          "%u was 0x%02x, and became 0x%02x",
                          finding.byte, before[i], now[i]);
    } else {
        finding.kind = HCA_FOUND_DESTINATION_CHANGED;
        hca_report_posted(qp, posted, finding,
                          "had its destination written before it completed: "
                          "byte %u became 0x%02x",
                          finding.byte, now[i]);
    }
    hca_watch_end(hca_strict_of(qp), posted);
}

void hca_watch_gathered(HcaQp *qp, uint32_t offset, const uint8_t *data,
                        uint32_t length)
{
    HcaPosted *posted =
        qp->strict ? hca_posted_at(&qp->strict->ledger, qp->sq.current) : NULL;

    if (posted && posted->copy && offset < posted->watched) {
        compare(qp, posted, offset, posted->copy + offset, data,
                MIN(length, posted->watched - offset));
    }
}

void hca_watch_again(HcaStrictQp *s, HcaPosted *posted)
{
    HcaScatter source = { .count = posted->count };
    uint8_t now[CHUNK];

    if (!is_plain_memory(s, posted)) {
        return;
    }
    memcpy(source.sges, posted->sges, posted->count * sizeof(HcaSge));
    for (uint32_t done = 0; done < posted->watched; done += CHUNK) {
        uint32_t length = MIN(posted->watched - done, CHUNK);

        if (hca_scatter_read(s->qp->params.pd, &source, done, now, length,
                             NULL)) {
            compare(s->qp, posted, done, posted->copy + done, now, length);
        }
    }
    hca_errors_forget_cause(hca_qp_adapter(s->qp));
}

void hca_strict_before_response(HcaQp *qp, uint32_t count,
                                const HcaSendWork *work, uint32_t end)
{
    HcaPosted *posted =
        qp->strict ? hca_posted_at(&qp->strict->ledger, count) : NULL;
    uint8_t now[CHUNK];

    if (!posted || posted->copy || posted->length <= SINK_BYTES ||
        !hca_strict_looks_for(qp, HCA_FOUND_DESTINATION_CHANGED)) {
        return;
    }
    while (posted->placed < MIN(end, posted->watched)) {
        uint32_t length =
            MIN(MIN(end, posted->watched) - posted->placed, CHUNK);

        if (hca_scatter_read(qp->params.pd, &work->data, posted->placed, now,
                             length, NULL)) {
            compare(qp, posted, posted->placed, poison, now, length);
        }
        posted->placed += length;
    }
    hca_errors_forget_cause(hca_qp_adapter(qp));
}
