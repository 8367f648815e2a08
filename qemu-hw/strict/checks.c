/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The findings that follow from requests and queues alone, not from memory. */
#include "strict/state.h"

#include <inttypes.h>

void hca_report_posted(HcaQp *qp, const HcaPosted *posted, HcaFinding finding,
                       const char *format, ...)
{
    g_autofree char *place = NULL;
    g_autofree char *what = NULL;
    va_list arguments;

    if (!hca_strict_looks_for(qp, finding.kind)) {
        return;
    }
    finding.opcode = posted->opcode;
    if (posted->count) {
        finding.address = posted->sges[0].address;
        place = g_strdup_printf(" at 0x%" PRIx64, finding.address);
    }
    va_start(arguments, format);
    what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    hca_strict_report(qp, &finding, "a %s of %" PRIu64 " bytes%s %s",
                      hca_name_of(hca_work_names, posted->opcode),
                      posted->length, place ? place : "", what);
}

#define REPORT(qp, posted, name, ...)                                       \
    hca_report_posted(qp, posted, (HcaFinding){ .kind = HCA_FOUND_##name }, \
                      __VA_ARGS__)

static void check_cq(HcaQp *qp, const HcaPosted *posted)
{
    HcaObject *cq = qp->params.send_cq;
    uint32_t outstanding =
        GPOINTER_TO_UINT(g_hash_table_lookup(hca_strict_of(qp)->signaled, cq)) +
        1;
    uint32_t depth =
        hca_qp_ops(qp)->cq_depth ? hca_qp_ops(qp)->cq_depth(cq) : 0;

    if (depth && outstanding > depth) {
        REPORT(qp, posted, CQ_OVERFLOW,
               "makes %u signalled requests outstanding on CQ %u, which holds "
               "%u",
               outstanding, cq->handle, depth);
    }
}

/* Counted from 1. 0 if there is none. */
static uint32_t find_empty_entry(HcaQp *qp, const HcaScatter *data)
{
    uint32_t empty = hca_qp_ops(qp)->zero_is_2_gib ? HCA_LENGTH_OF_ZERO : 0;

    for (uint32_t i = 0; i < data->count; i++) {
        if (data->sges[i].length == empty) {
            return i + 1;
        }
    }
    return 0;
}

void hca_check_posted(HcaStrictQp *s, const HcaPosted *posted,
                      const HcaSendWork *work)
{
    HcaQp *qp = s->qp;
    uint32_t empty =
        hca_qp_ops(qp)->zero_is_2_gib ? find_empty_entry(qp, &work->data) : 0;

    if (posted->signaled) {
        check_cq(qp, posted);
    } else if (!hca_work_is_tag_operation(work->opcode) &&
               work->next_cookie - s->ledger.quiet_since >= s->ledger.depth) {
        REPORT(qp, posted, NOTHING_SIGNALED,
               "fills the send queue's %u entries with none signalled, so "
               "none will ever be freed",
               s->ledger.depth);
    }
    if (hca_posted_flow(posted) == HCA_DATA_IN && hca_qp_is_reliable(qp) &&
        !qp->attr.initiator_depth) {
        REPORT(qp, posted, READ_LIMIT, "was posted with max_rd_atomic 0");
    }
    if (empty) {
        REPORT(qp, posted, ZERO_LENGTH,
               "has length 0 in scatter entry %u, which cards read as 2 GiB",
               empty - 1);
    }
}

/*
 * Drivers leave out empty entries, but for those of SRQs and of the kernel's
 * receives.
 */
void hca_check_receive(HcaQp *qp)
{
    const HcaScatter *data = &qp->rq.recv->data;
    uint32_t empty = find_empty_entry(qp, data);

    if (qp->strict) {
        qp->strict->heard++;
    }
    if (empty && !hca_qp_is_raw(qp) && hca_qp_is_receiving(qp) &&
        (qp->rq.recv_srq || qp->params.privileged ||
         hca_qp_ops(qp)->zero_is_2_gib)) {
        hca_strict_report(
            qp,
            &(HcaFinding){ .kind = HCA_FOUND_ZERO_LENGTH,
                           .opcode = HCA_WORK_RECV,
                           .address = data->sges[empty - 1].address },
            "a recv has length 0 in scatter entry %u, at 0x%" PRIx64
            ", which cards read as 2 GiB",
            empty - 1, data->sges[empty - 1].address);
    }
}

void hca_check_failed_receive(HcaQp *qp)
{
    /* A DC target has none: its responders hold the receives. */
    const HcaRecvWork *recv = qp->rq.recv;

    for (uint32_t i = 0; recv && i < recv->data.count; i++) {
        const HcaSge *sge = &recv->data.sges[i];

        if (sge->length && hca_key_is_gone(qp->object.function, sge->key)) {
            hca_strict_report(qp,
                              &(HcaFinding){ .kind = HCA_FOUND_KEY_DESTROYED,
                                             .opcode = HCA_WORK_RECV,
                                             .address = sge->address },
                              "a recv at 0x%" PRIx64 " got its message after "
                              "its region, with key 0x%x, was deregistered",
                              sge->address, sge->key);
            return;
        }
    }
}

bool hca_posted_has_keys(const HcaQp *qp, const HcaPosted *posted,
                         uint32_t *lost)
{
    HcaFunction *function = qp->object.function;

    *lost = posted->window;
    if (posted->window && !hca_key_find_any(function, posted->window)) {
        return false;
    }
    for (uint32_t i = 0; i < posted->count; i++) {
        const HcaSge *sge = &posted->sges[i];
        const HcaKey *key = hca_key_lookup(function, sge->key);

        if (sge->length && (!key || key->pd != qp->params.pd ||
                            !hca_key_covers(key, sge->address, sge->length))) {
            *lost = sge->key;
            return false;
        }
    }
    return true;
}

static bool check_keys(HcaQp *qp, const HcaPosted *posted)
{
    uint32_t lost;

    if (!posted->had_keys || hca_posted_has_keys(qp, posted, &lost)) {
        return true;
    }
    REPORT(qp, posted, KEY_DESTROYED,
           "was still outstanding when its %s, with key 0x%x, was %s",
           lost == posted->window ? "window" : "region", lost,
           lost == posted->window ? "deallocated" : "deregistered");
    return false;
}

/* The request is read once more, as its provider may have marked it since. */
void hca_check_address(HcaQp *qp, const HcaPosted *posted)
{
    HcaSendWork work;

    if (hca_qp_is_datagram(qp) && !qp->params.privileged &&
        posted->opcode != HCA_WORK_NOP &&
        hca_work_fetch(qp, posted->cookie, &work) == HCA_FETCH_OK &&
        work.datagram.lost_its_handle) {
        REPORT(qp, posted, AH_DESTROYED,
               "had not been sent when its address handle was destroyed");
    }
}

void hca_check_failed(HcaQp *qp, const HcaPosted *posted)
{
    check_keys(qp, posted);
}

/*
 * Many programs take the peer's answer as proof that their request is over, as
 * rping does. On no card can that go wrong.
 */
void hca_check_completed(HcaStrictQp *s, HcaPosted *posted)
{
    if (posted->heard == s->heard && posted->copy &&
        check_keys(s->qp, posted)) {
        hca_watch_again(s, posted);
    }
}

/*
 * Destroying a QP is also how programs give up on requests that are stuck, and
 * how the kernel ends a stream. So this counts only a request that was lost
 * because the adapter was late.
 */
void hca_check_abandoned(HcaQp *qp)
{
    const HcaPosted *next =
        qp->strict ? hca_posted_at(&qp->strict->ledger, qp->sq.end) : NULL;

    if (next && !next->streams && hca_posted_flow(next) != HCA_LOCAL &&
        qp->attr.state == HCA_QPS_RTS && hca_qp_has_peer_qp(qp) &&
        qp->sq.oldest == qp->sq.end && check_keys(qp, next)) {
        REPORT(qp, next, QUEUE_DESTROYED,
               "had not been sent when its QP was destroyed or reset");
    }
}
