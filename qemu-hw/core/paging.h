/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Page faults. An access that misses a page of an on-demand region fails, and
 * leaves a note in its function. The QP turns that into a fault, and makes the
 * same access again once its driver has resumed it.
 */
#ifndef HCA_CORE_PAGING_H
#define HCA_CORE_PAGING_H

#include "core/function.h"

/* Datagrams that wait for a page: of one QP, and of all QPs of a function. */
#define HCA_MAX_HELD_OF_QP 256
#define HCA_MAX_HELD_OF_FUNCTION 1024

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

typedef struct HcaHeldDatagram {
    HcaPacket packet; /* its payload is the one below */
    uint16_t pkey_index;
    uint8_t payload[];
} HcaHeldDatagram;

typedef struct HcaPaging {
    HcaPageFault faults[HCA_SIDES];
    uint32_t last_token; /* outlives a reset, so that a late resume is stale */
    GQueue held;         /* only while the responder is paused */
} HcaPaging;

/* Ignores a token that is not that of a pending fault. */
void hca_paging_resume(HcaQp *qp, uint32_t token, bool failed);

/* The rest is for the core itself. */

bool hca_paging_is_paused(const HcaQp *qp, HcaSide side);
/*
 * To be called straight after an access has failed. True if it only has to
 * wait: the side is paused then. Otherwise the failure stands.
 */
bool hca_paging_pause(HcaQp *qp, HcaSide side, uint32_t psn);
/* Keeps a datagram for the paused responder. False if there is no room. */
bool hca_paging_hold(HcaQp *qp, const HcaPacket *packet, uint16_t pkey_index);
void hca_paging_reset(HcaQp *qp);

#endif
