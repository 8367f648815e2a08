/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sending side of a QP. */
#ifndef HCA_CORE_REQUESTER_H
#define HCA_CORE_REQUESTER_H

#include "core/function.h"

/* A request that was taken up and has not completed. */
typedef struct HcaRequest {
    uint32_t cookie;
    uint32_t psn;
    uint32_t packets; /* PSNs that it uses: none if it is local */
    uint32_t length;
    uint8_t opcode; /* HcaWorkOpcode */
    uint8_t status; /* HcaWorkStatus: reported once it is the oldest */
    bool signaled;
    bool fence;
    bool executed; /* of a local one */
} HcaRequest;

/*
 * oldest <= current <= end count requests, and unacked_psn <= current_psn <=
 * unsent_psn. Retransmission moves both `current`s back to the oldest.
 */
typedef struct HcaRequester {
    HcaRequest *requests; /* a ring, allocated on first use */
    uint32_t oldest;
    uint32_t current;
    uint32_t end;
    uint32_t next_cookie;

    uint32_t unacked_psn;
    uint32_t current_psn;
    uint32_t unsent_psn;
    uint32_t lso_offset;   /* payload of the current large send that is gone */
    uint8_t reads_pending; /* from the oldest to the current request */

    uint8_t retries_used;
    uint8_t rnr_retries_used;
    bool retrying;    /* went back, and nothing was acknowledged since */
    bool waiting_rnr; /* what the alarm is for; otherwise for a timeout */
    bool polled;
    HcaAlarm alarm;
    uint64_t link_mark; /* of the first packet since the alarm was set */
    int64_t patience;   /* how much longer a slow peer may take */
} HcaRequester;

#endif
