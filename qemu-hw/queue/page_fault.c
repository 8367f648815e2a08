/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pauses one side of a QP for a page fault, and resumes it. */
#include "queue/page_fault.h"

#include "fault/error_log.h"
#include "queue/qp.h"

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

bool hca_paging_pause(HcaQp *qp, HcaSide side, uint32_t psn,
                      const HcaPageMiss *miss)
{
    HcaPaging *paging = &qp->paging;
    HcaPageFault *fault = &paging->faults[side];

    if (!miss->pages) {
        return false;
    }
    if (has_failed(fault, miss, psn)) {
        hca_blame(qp->object.function,
                  "page %#" PRIx64 " of on-demand key %#x is not mapped%s",
                  miss->page, miss->key,
                  miss->write ? ", or is read-only" : "");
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
            .miss = *miss,
        };
        if (!hca_qp_ops(qp)->page_fault(qp, side)) {
            fault->state = HCA_PAGE_FAULT_NONE;
            return false;
        }
        hca_qp_count(qp, HCA_STAT_PAGE_FAULTS);
    }
    return true;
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
        if (qp->transport->page_fault_resolved) {
            qp->transport->page_fault_resolved(qp, side);
        }
        if (side == HCA_REQUESTER) {
            hca_qp_doorbell(qp);
        }
        return;
    }
}

void hca_paging_reset(HcaQp *qp)
{

    qp->paging = (HcaPaging){ .last_token = qp->paging.last_token };
}
