/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes changes of a list of tags, and encodes what became of a message. */
#include "model/native/queue/tag_matching.h"

#include "queue/tag_list.h"
#include "queue/tag_match.h"
#include "model/native/queue/qp.h"
#include "model/native/shared/state.h"

#include <string.h>

HCA_SAME(HCA_TAG_HEADER_RENDEZVOUS, HCA_TMH_RENDEZVOUS);
HCA_SAME(HCA_TAG_HEADER_FINISHED, HCA_TMH_FINISHED);
HCA_SAME(HCA_TAG_HEADER_EAGER, HCA_TMH_EAGER);

#define WHOLE (HCA_CQE_TAG_MATCHED | HCA_CQE_TAG_DELIVERED)

bool hca_native_decode_tag_operation(const struct hca_wqe_tag *segment,
                                     HcaSendWork *work)
{
    work->tag = (HcaTagOperation){
        .srq = hca_le32(segment->srq),
        .cookie = work->next_cookie - 1,
        .index = hca_le16(segment->index),
        .handled = hca_le16(segment->handled),
        .syncs = hca_le32(segment->flags) & HCA_TAG_HAS_COUNT,
        .reports = work->signaled || work->opcode == HCA_WORK_TAG_REMOVE,
        .tag = hca_le64(segment->tag),
        .mask = hca_le64(segment->mask),
        .buffer = { hca_le64(segment->buffer.address),
                    hca_le32(segment->buffer.length),
                    hca_le32(segment->buffer.key) },
    };
    work->signaled = false;
    return !(hca_le32(segment->flags) & ~HCA_TAG_HAS_COUNT) &&
           !segment->reserved;
}

static void describe_event(const HcaCompletion *completion, struct hca_cqe *cqe)
{
    static const struct {
        uint8_t opcode; /* 0 for the request's own */
        uint8_t status;
        uint16_t flags;
    } events[HCA_TAG_SYNCED + 1] = {
        [HCA_TAG_NO_TAG] = { HCA_CQE_RECV_UNTAGGED, 0, 0 },
        [HCA_TAG_UNEXPECTED] = { HCA_CQE_RECV_UNEXPECTED, 0, 0 },
        [HCA_TAG_MATCHED] = { HCA_CQE_RECV_TAGGED, 0, HCA_CQE_TAG_MATCHED },
        [HCA_TAG_DELIVERED] = { HCA_CQE_RECV_TAGGED, 0, HCA_CQE_TAG_DELIVERED },
        [HCA_TAG_MATCHED_AND_DELIVERED] = { HCA_CQE_RECV_TAGGED, 0, WHOLE },
        [HCA_TAG_RENDEZVOUS_INCOMPLETE] = { HCA_CQE_RECV_TAGGED,
                                            HCA_CQE_RENDEZVOUS_INCOMPLETE,
                                            WHOLE },
        [HCA_TAG_NOT_REMOVED] = { 0, HCA_CQE_TAG_GONE, 0 },
    };
    const HcaTagReport *report = completion->tag;

    if (events[report->event].opcode) {
        cqe->opcode = events[report->event].opcode;
    } else {
        cqe->user_index =
            hca_le32(hca_host_qp(&completion->qp->object)->user_index);
    }
    if (cqe->opcode == HCA_CQE_RECV_TAGGED) {
        cqe->wqe = hca_le32(report->index);
    }
    if (completion->status == HCA_WC_SUCCESS) {
        cqe->status = events[report->event].status;
        cqe->flags |= hca_le16(events[report->event].flags);
    }
}

void hca_native_describe_tag(const HcaCompletion *completion,
                             struct hca_cqe *cqe)
{
    const HcaTagList *list = completion->srq->tags;
    struct hca_tag_header header;
    struct hca_tag_cqe tagged;

    if (completion->opcode == HCA_WORK_RECV_WRITE) {
        return;
    }
    describe_event(completion, cqe);
    memcpy(&header, completion->tag->header, sizeof(header));
    tagged = (struct hca_tag_cqe){
        .tag = header.tag,
        .context = header.context,
        .unhandled = hca_le16((uint16_t)(list->unexpected - list->handled)),
    };
    memcpy(tagged.start, cqe, sizeof(tagged.start));
    memcpy(cqe, &tagged, sizeof(*cqe));
}
