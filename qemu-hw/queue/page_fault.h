/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Page faults. An access that misses a page of an on-demand region fails, and
 * returns the miss. The QP reports it to the driver, and makes the same access
 * again once it is resumed.
 */
#ifndef HCA_QUEUE_PAGE_FAULT_H
#define HCA_QUEUE_PAGE_FAULT_H

#include "function/function.h"

typedef enum HcaSide {
    HCA_REQUESTER,
    HCA_RESPONDER,
    HCA_SIDES,
} HcaSide;

typedef enum HcaPageFaultState {
    HCA_PAGE_FAULT_NONE,
    HCA_PAGE_FAULT_PENDING,
    HCA_PAGE_FAULT_FAILED, /* the access fails when it is made again */
} HcaPageFaultState;

typedef struct HcaPageFault {
    HcaPageFaultState state;
    uint32_t token;
    uint32_t psn; /* tells that access from a later one to the same page */
    HcaPageMiss miss;
} HcaPageFault;

typedef struct HcaPaging {
    HcaPageFault faults[HCA_SIDES];
    uint32_t last_token; /* outlives a reset, so that a late resume is stale */

} HcaPaging;

/* Ignores a token that is not that of a pending fault. */
void hca_paging_resume(HcaQp *qp, uint32_t token, bool failed);

/* The rest is for the queues and the transports. */

bool hca_paging_is_paused(const HcaQp *qp, HcaSide side);
/*
 * For an access that has failed with this miss. True if it only has to
 * wait: the side is paused then. Otherwise the failure stands.
 */
bool hca_paging_pause(HcaQp *qp, HcaSide side, uint32_t psn,
                      const HcaPageMiss *miss);
void hca_paging_reset(HcaQp *qp);

#endif
