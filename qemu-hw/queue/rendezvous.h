/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rendezvous of tag matching. The adapter owns such a QP's send queue, and
 * puts two requests into it for each match: a read of the data, and a send that
 * tells the peer that its buffer is free.
 */
#ifndef HCA_QUEUE_RENDEZVOUS_H
#define HCA_QUEUE_RENDEZVOUS_H

#include "queue/tag_match.h"

/* Of one QP. A further request gets an RNR NAK. */
#define HCA_MAX_RENDEZVOUS 32
#define HCA_RENDEZVOUS_REQUESTS (2 * HCA_MAX_RENDEZVOUS)

typedef struct HcaRendezvous {
    uint8_t headers[HCA_RENDEZVOUS_HEADERS]; /* as they go back */
    HcaSge buffer;
    uint16_t index;
    bool solicited;
} HcaRendezvous;

struct HcaRendezvousQueue {
    /* Cookies. Those of reads are even. */
    uint32_t oldest;
    uint32_t end;
    HcaRendezvous ring[HCA_MAX_RENDEZVOUS];
};

bool hca_rendezvous_has_room(const HcaQp *qp);
void hca_rendezvous_begin(HcaQp *qp, const uint8_t *headers,
                          const HcaSge *buffer, uint16_t index, bool solicited);
HcaFetch hca_rendezvous_fetch(HcaQp *qp, uint32_t cookie, HcaSendWork *work);
/* One of those requests has ended. */
void hca_rendezvous_complete(HcaQp *qp, HcaCompletion *completion);
/* Gives the tagged buffers that are in use back to their owner. */
void hca_rendezvous_reset(HcaQp *qp);

void hca_rendezvous_save(HcaSaver *saver, void *qp);
bool hca_rendezvous_load(HcaLoader *loader, void *qp);

#endif
