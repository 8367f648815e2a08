/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes the requests of a rendezvous, and completes its tagged buffer. */
#include "queue/rendezvous.h"

#include "base/bytes.h"
#include "function/snapshot.h"
#include "queue/qp_errors.h"

#include <string.h>

static HcaRendezvous *rendezvous_at(const HcaQp *qp, uint32_t cookie)
{
    return &qp->rendezvous->ring[cookie / 2 % HCA_MAX_RENDEZVOUS];
}

static bool is_read(uint32_t cookie)
{
    return cookie % 2 == 0;
}

bool hca_rendezvous_has_room(const HcaQp *qp)
{
    const HcaRendezvousQueue *queue = qp->rendezvous;

    return !queue || queue->end - queue->oldest <= HCA_RENDEZVOUS_REQUESTS - 2;
}

void hca_rendezvous_begin(HcaQp *qp, const uint8_t *headers,
                          const HcaSge *buffer, uint16_t index, bool solicited)
{
    HcaRendezvous *rendezvous;

    if (!qp->rendezvous) {
        qp->rendezvous = g_new0(HcaRendezvousQueue, 1);
    }
    rendezvous = rendezvous_at(qp, qp->rendezvous->end);
    qp->rendezvous->end += 2;
    *rendezvous = (HcaRendezvous){
        .buffer = { buffer->address, hca_get32(headers + HCA_RVH_LENGTH),
                    buffer->key },
        .index = index,
        .solicited = solicited,
    };
    memcpy(rendezvous->headers, headers, sizeof(rendezvous->headers));
    rendezvous->headers[HCA_TMH_OPCODE] = HCA_TMH_FINISHED;
    hca_qp_count(qp, HCA_STAT_RENDEZVOUS);
    hca_qp_wake(qp);
}

HcaFetch hca_rendezvous_fetch(HcaQp *qp, uint32_t cookie, HcaSendWork *work)
{
    const HcaRendezvousQueue *queue = qp->rendezvous;
    const HcaRendezvous *rendezvous;

    if (!queue || cookie - queue->oldest >= queue->end - queue->oldest) {
        return HCA_FETCH_EMPTY;
    }
    rendezvous = rendezvous_at(qp, cookie);
    work->next_cookie = cookie + 1;
    if (is_read(cookie)) {
        work->opcode = HCA_WORK_READ;
        work->remote.address = hca_get64(rendezvous->headers + HCA_RVH_ADDRESS);
        work->remote.key = hca_get32(rendezvous->headers + HCA_RVH_KEY);
        work->data.sges[work->data.count++] = rendezvous->buffer;
    } else {
        work->opcode = HCA_WORK_SEND;
        work->fence = true;
        work->solicited = rendezvous->solicited;
        work->inline_data = rendezvous->headers;
        work->inline_length = sizeof(rendezvous->headers);
    }
    return HCA_FETCH_OK;
}

void hca_rendezvous_complete(HcaQp *qp, HcaCompletion *completion)
{
    HcaRendezvousQueue *queue = qp->rendezvous;
    HcaTagReport report = { .event = HCA_TAG_DELIVERED };

    if (!queue || queue->oldest == queue->end) {
        return;
    }
    if (is_read(queue->oldest)) {
        const HcaRendezvous *rendezvous = rendezvous_at(qp, queue->oldest);

        report.index = rendezvous->index;
        completion->srq = qp->params.srq;
        completion->solicited = rendezvous->solicited;
        completion->tag = &report;
        hca_qp_complete(qp, qp->params.srq->cq, completion);
        completion->tag = NULL;
    } else if (completion->status != HCA_WC_SUCCESS &&
               completion->status != HCA_WC_FLUSHED) {
        /* No completion tells of the send, so an event must. */
        completion->qp = qp;
        hca_errors_add_completion(completion);
        hca_qp_raise_event(qp, HCA_ASYNC_QP_FATAL);
    }
    queue->oldest++;
}

void hca_rendezvous_reset(HcaQp *qp)
{
    while (qp->rendezvous && qp->rendezvous->oldest != qp->rendezvous->end) {
        HcaCompletion flush = {
            .cookie = qp->rendezvous->oldest,
            .opcode = HCA_WORK_READ,
            .status = HCA_WC_FLUSHED,
        };

        hca_rendezvous_complete(qp, &flush);
    }
    g_clear_pointer(&qp->rendezvous, g_free);
}

static const HcaStateField rendezvous_fields[] = {
    HCA_BYTES("headers", HcaRendezvous, headers),
    HCA_RECORD("buffer", HcaRendezvous, buffer, hca_sge_fields),
    HCA_NUMBER("index", HcaRendezvous, index),
    HCA_NUMBER("solicited", HcaRendezvous, solicited),
    { 0 },
};

static const HcaStateField queue_fields[] = {
    HCA_NUMBER("oldest", HcaRendezvousQueue, oldest),
    HCA_NUMBER("end", HcaRendezvousQueue, end),
    HCA_RECORDS("ring", HcaRendezvousQueue, ring, rendezvous_fields),
    { 0 },
};

void hca_rendezvous_save(HcaSaver *saver, void *qp)
{
    HcaRendezvousQueue *queue = ((HcaQp *)qp)->rendezvous;

    if (queue) {
        hca_save_number(saver, "in_use", true);
        hca_save_fields(saver, queue_fields, queue);
    }
}

bool hca_rendezvous_load(HcaLoader *loader, void *owner)
{
    HcaQp *qp = owner;
    HcaRendezvousQueue *queue;

    if (!hca_load_number(loader, "in_use", qp->params.rendezvous)) {
        return true;
    }
    queue = qp->rendezvous = g_new0(HcaRendezvousQueue, 1);
    return hca_load_fields(loader, queue_fields, queue) &&
           is_read(queue->end) &&
           queue->end - queue->oldest <= HCA_RENDEZVOUS_REQUESTS;
}
