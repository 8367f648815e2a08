/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The send queue of a QP of any transport: its requests in flight. */
#ifndef HCA_QUEUE_SEND_QUEUE_H
#define HCA_QUEUE_SEND_QUEUE_H

#include "function/function.h"

typedef struct HcaQpParams HcaQpParams;

/* The most requests in flight. It bounds the memory that each QP holds. */
#define HCA_WINDOW_REQUESTS 256

/* A request that was fetched and has not completed. */
typedef struct HcaRequest {
    uint32_t cookie;
    uint32_t psn;
    uint32_t packets; /* PSNs that it uses: none if it is local */
    uint32_t length;
    uint8_t opcode; /* HcaWorkOpcode */
    uint8_t status; /* HcaWorkStatus: reported once it is the oldest */
    bool signaled;
    bool fence;
    bool executed; /* of a local one, or of an iWARP read */
} HcaRequest;

/*
 * oldest <= current <= end count requests, and unacked_psn <= current_psn <=
 * unsent_psn. Retransmission moves both `current`s back to the oldest.
 */
typedef struct HcaSendQueue {
    HcaRequest *requests; /* a ring, allocated on first use */
    uint32_t size;
    uint32_t oldest;
    uint32_t current;
    uint32_t end;
    uint32_t next_cookie;

    uint32_t unacked_psn;
    uint32_t current_psn;
    uint32_t unsent_psn;
    uint8_t reads_pending; /* from the oldest to the current request */

    bool backing_off; /* the transport holds all sending back for a while */
    bool polled;
    bool helped; /* its doorbells come with a thread that does the work */

    const void *answer; /* for the oldest's completion, which is being made */

    char *deferred_cause; /* see hca_errors_defer() */
    uint32_t deferred_cookie;
} HcaSendQueue;

/* The host memory that the requester of such a queue can come to hold. */
size_t hca_sq_size(const HcaQpParams *params);
void hca_sq_reset(HcaQp *qp);
void hca_sq_start(HcaQp *qp);
/* Sends, or in an error state flushes, for one turn. */
void hca_sq_serve(HcaQp *qp);
/* Flushes all that the queue holds, without waiting for further turns. */
void hca_sq_finish_flush(HcaQp *qp);
/* Completes the requests that have ended, oldest first. */
void hca_sq_retire(HcaQp *qp);
/* Ends the oldest request, and the QP's sending with it. */
void hca_sq_fail(HcaQp *qp, HcaWorkStatus status);
/* Returns false if the guest has changed the request beyond recognition. */
bool hca_request_fetch_again(HcaQp *qp, const HcaRequest *request,
                             HcaSendWork *work);
/* For transmit(): the packet of the current request that is to go next. */
uint32_t hca_sq_next_packet(const HcaQp *qp, const HcaRequest *request);
/*
 * For transmit(): so many of its PSNs have gone out. Returns whether any did.
 */
bool hca_sq_advance(HcaQp *qp, const HcaRequest *request, uint32_t sent);
/* Its payload could not be gathered: it waits for a page, or fails. */
void hca_request_gather_failed(HcaQp *qp, HcaRequest *request,
                               const HcaPageMiss *miss);

#endif
