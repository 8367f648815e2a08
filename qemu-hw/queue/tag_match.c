/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Leads an arriving message to a tagged buffer, or to a receive of the SRQ. */
#include "queue/tag_match.h"

#include "base/bytes.h"
#include "fault/error_log.h"
#include "queue/rendezvous.h"
#include "queue/tag_list.h"

#include <string.h>

static HcaVerdict take_untagged(HcaQp *qp, bool has_tag)
{
    HcaVerdict verdict = hca_receive_take(qp, 0);

    if (has_tag && qp->rq.holds_recv) {
        qp->rq.tag.event = HCA_TAG_UNEXPECTED;
        qp->params.srq->tags->unexpected++;
        hca_qp_count(qp, HCA_STAT_TAGS_UNEXPECTED);
    }
    return verdict;
}

static HcaTagReport consume(HcaQp *qp, HcaTagEntry *entry,
                            const uint8_t *header, HcaTagEvent event)
{
    HcaTagReport report = {
        .event = event,
        .index = hca_tags_consume(qp->params.srq->tags, entry),
    };

    memcpy(report.header, header, sizeof(report.header));
    hca_qp_count(qp, HCA_STAT_TAGS_MATCHED);
    return report;
}

/* Software learns of matches in their order, however late the data comes. */
static uint16_t report_match(HcaQp *qp, HcaTagEntry *entry,
                             const uint8_t *header, bool solicited)
{
    HcaTagReport report = consume(qp, entry, header, HCA_TAG_MATCHED);
    HcaCompletion completion = {
        .srq = qp->params.srq,
        .opcode = HCA_WORK_RECV,
        .solicited = solicited,
        .tag = &report,
    };

    hca_qp_complete(qp, qp->params.srq->cq, &completion);
    return report.index;
}

static HcaVerdict take_eager(HcaQp *qp, HcaTagEntry *entry,
                             const uint8_t *header, const HcaPacket *packet)
{
    if (packet->opcode.last && hca_packet_count(packet) == 1) {
        qp->rq.tag = consume(qp, entry, header, HCA_TAG_MATCHED_AND_DELIVERED);
    } else {
        qp->rq.tag = (HcaTagReport){
            .event = HCA_TAG_DELIVERED,
            .index = report_match(qp, entry, header, packet->solicited),
        };
    }
    return hca_receive_hold(qp, &entry->buffer);
}

static HcaVerdict take_rendezvous(HcaQp *qp, HcaTagEntry *entry,
                                  const uint8_t *headers,
                                  const HcaPacket *packet)
{
    if (!packet->opcode.last || packet->length < HCA_RENDEZVOUS_HEADERS ||
        packet->length > HCA_MAX_RENDEZVOUS_REQUEST ||
        packet->opcode.trailer == HCA_TRAILER_INVALIDATE) {
        hca_blame(
            qp->object.function,
            "the peer's rendezvous request has %u bytes: it must have from "
            "%u to %u, and invalidate no key",
            packet->length, HCA_RENDEZVOUS_HEADERS, HCA_MAX_RENDEZVOUS_REQUEST);
        return HCA_INVALID_REQUEST;
    }
    if (!qp->params.rendezvous || qp->params.pd != qp->params.srq->pd ||
        hca_get32(headers + HCA_RVH_LENGTH) > entry->buffer.length) {
        qp->rq.tag = consume(qp, entry, headers, HCA_TAG_RENDEZVOUS_INCOMPLETE);
        return hca_receive_hold(qp, &entry->buffer);
    }
    if (!hca_rendezvous_has_room(qp)) {
        return HCA_NOT_READY;
    }
    hca_rendezvous_begin(qp, headers, &entry->buffer,
                         report_match(qp, entry, headers, packet->solicited),
                         packet->solicited);
    return HCA_ACCEPTED;
}

HcaVerdict hca_tags_receive(HcaQp *qp, const HcaPacket *packet)
{
    uint8_t headers[HCA_RENDEZVOUS_HEADERS] = { 0 };
    HcaTagEntry *entry;
    uint8_t opcode;

    /* The packet has come before, and missed a page. */
    if (qp->rq.holds_recv) {
        return HCA_ACCEPTED;
    }
    if (packet->length >= HCA_TAG_HEADER) {
        memcpy(headers, packet->payload, MIN(packet->length, sizeof(headers)));
    }
    opcode = headers[HCA_TMH_OPCODE];
    if (opcode != HCA_TMH_EAGER && opcode != HCA_TMH_RENDEZVOUS) {
        return take_untagged(qp, false);
    }
    entry =
        hca_tags_find(qp->params.srq->tags, hca_get64(headers + HCA_TMH_TAG));
    if (!entry) {
        return take_untagged(qp, true);
    }
    if (hca_receive_injects_rnr(qp)) {
        return HCA_NOT_READY;
    }
    return opcode == HCA_TMH_EAGER
               ? take_eager(qp, entry, headers, packet)
               : take_rendezvous(qp, entry, headers, packet);
}

void hca_tags_trim(const HcaQp *qp, uint32_t *offset, const void **data,
                   uint32_t *length)
{
    HcaTagEvent event = qp->rq.tag.event;

    if (event == HCA_TAG_RENDEZVOUS_INCOMPLETE) {
        *length = MIN(*length, qp->rq.recv->data.sges[0].length);
    } else if (event >= HCA_TAG_MATCHED) {
        uint32_t skipped = MIN(*offset, HCA_TAG_HEADER);
        uint32_t dropped = MIN(HCA_TAG_HEADER - skipped, *length);

        *offset -= skipped;
        *data = (const uint8_t *)*data + dropped;
        *length -= dropped;
    }
}

void hca_tags_finish(HcaQp *qp, HcaCompletion *completion)
{
    HcaTagReport report = qp->rq.tag;
    const void *data = report.header;
    uint32_t offset = 0;

    /* Software counts only those that it is given. */
    if (report.event == HCA_TAG_UNEXPECTED &&
        completion->status != HCA_WC_SUCCESS) {
        qp->params.srq->tags->unexpected--;
    }
    hca_tags_trim(qp, &offset, &data, &completion->length);
    qp->rq.tag = (HcaTagReport){ 0 };
    completion->tag = &report;
    hca_qp_complete(qp, qp->params.srq->cq, completion);
    completion->tag = NULL;
}
