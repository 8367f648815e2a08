/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/paging.h"

#include "core/acknowledge.h"
#include "core/datagram.h"
#include "core/errors.h"

#include <inttypes.h>
#include <string.h>

bool hca_paging_is_paused(const HcaQp *qp, HcaSide side)
{
    return qp->paging.faults[side].state == HCA_PAGE_FAULT_PENDING;
}

static bool has_failed(const HcaPageFault *fault, const HcaPageMiss *miss,
                       uint32_t psn)
{
    return fault->state == HCA_PAGE_FAULT_FAILED && fault->psn == psn &&
           fault->miss.key == miss->key && fault->miss.page == miss->page;
}

bool hca_paging_pause(HcaQp *qp, HcaSide side, uint32_t psn)
{
    HcaPaging *paging = &qp->paging;
    HcaPageFault *fault = &paging->faults[side];
    HcaPageMiss miss = qp->object.function->miss;

    qp->object.function->miss.pages = 0;
    if (!miss.pages) {
        return false;
    }
    if (has_failed(fault, &miss, psn)) {
        hca_blame(qp->object.function,
                  "page %#" PRIx64 " of on-demand key %#x is not mapped%s",
                  miss.page, miss.key, miss.write ? ", or is read-only" : "");
        /* Without retransmission, the next access is another request's. */
        if (!hca_qp_is_reliable(qp)) {
            fault->state = HCA_PAGE_FAULT_NONE;
        }
        return false;
    }
    if (fault->state != HCA_PAGE_FAULT_PENDING) {
        paging->last_token = paging->last_token % UINT32_MAX + 1;
        *fault = (HcaPageFault){
            .state = HCA_PAGE_FAULT_PENDING,
            .token = paging->last_token,
            .psn = psn,
            .miss = miss,
        };
        hca_qp_count(qp, HCA_STAT_PAGE_FAULTS);
        hca_qp_ops(qp)->page_fault(qp, side);
    }
    return true;
}

bool hca_paging_hold(HcaQp *qp, const HcaPacket *packet, uint16_t pkey_index)
{
    HcaFunction *function = qp->object.function;
    HcaHeldDatagram *held;

    if (qp->paging.held.length >= HCA_MAX_HELD_OF_QP ||
        function->held_datagrams >= HCA_MAX_HELD_OF_FUNCTION) {
        return false;
    }
    held = g_malloc(sizeof(*held) + packet->length);
    held->packet = *packet;
    held->packet.payload =
        memcpy(held->payload, packet->payload, packet->length);
    held->pkey_index = pkey_index;
    g_queue_push_tail(&qp->paging.held, held);
    function->held_datagrams++;
    return true;
}

/* One that misses a page is held again, and stays ahead of the others. */
static void release_held(HcaQp *qp)
{
    GQueue waiting = qp->paging.held;

    g_queue_init(&qp->paging.held);
    while (waiting.head && !hca_paging_is_paused(qp, HCA_RESPONDER)) {
        g_autofree HcaHeldDatagram *held = g_queue_pop_head(&waiting);

        qp->object.function->held_datagrams--;
        if (hca_qp_is_receiving(qp) && !qp->cq_failed) {
            hca_datagram_receive(qp, &held->packet, held->pkey_index);
        }
    }
    while (waiting.head) {
        g_queue_push_tail_link(&qp->paging.held,
                               g_queue_pop_head_link(&waiting));
    }
}

static void resume_requester(HcaQp *qp)
{
    /* The time that it was paused for is not the peer's fault. */
    if (hca_qp_is_sending(qp) && !qp->requester.waiting_rnr) {
        hca_alarm_cancel(&qp->requester.alarm);
        hca_requester_await_ack(qp);
    }
    hca_qp_doorbell(qp);
}

void hca_paging_resume(HcaQp *qp, uint32_t token, bool failed)
{
    for (HcaSide side = 0; side < HCA_SIDES; side++) {
        HcaPageFault *fault = &qp->paging.faults[side];

        if (fault->state != HCA_PAGE_FAULT_PENDING || fault->token != token) {
            continue;
        }
        fault->state = failed ? HCA_PAGE_FAULT_FAILED : HCA_PAGE_FAULT_NONE;
        if (failed) {
            hca_qp_count(qp, HCA_STAT_FAILED_PAGE_FAULTS);
        }
        if (side == HCA_REQUESTER) {
            resume_requester(qp);
        } else {
            release_held(qp);
        }
        return;
    }
}

void hca_paging_reset(HcaQp *qp)
{
    qp->object.function->held_datagrams -= qp->paging.held.length;
    g_queue_clear_full(&qp->paging.held, g_free);
    qp->paging = (HcaPaging){ .last_token = qp->paging.last_token };
}
