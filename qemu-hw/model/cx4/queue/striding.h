/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Striding RQs. One receive request holds many frames, each of which takes
 * whole strides. A filler takes the rest if the next frame does not fit.
 */
#ifndef HCA_CX4_STRIDING_H
#define HCA_CX4_STRIDING_H

#include "model/cx4/queue/ring.h"

typedef struct HcaCx4Strides {
    uint8_t log_size; /* of a stride; 0 if the RQ has none */
    uint8_t log_count;
    bool linked;  /* its requests are a list, as an SRQ's */
    bool shifted; /* frames begin with two bytes of padding */

    uint16_t head;    /* the next request */
    uint16_t request; /* the one that is being filled */
    uint32_t left;    /* its free strides */
    HcaSge buffer;
} HcaCx4Strides;

extern const HcaStateField hca_cx4_strides_fields[];

/* From the queue's context in CREATE_RQ. Any other type of queue has none. */
void hca_cx4_strides_init(HcaCx4Strides *strides, HcaCommand *command);
void hca_cx4_strides_restart(HcaCx4Strides *strides);
HcaFetch hca_cx4_take_strides(HcaHost *host, HcaWorkQueue *queue,
                              HcaCx4Strides *strides, HcaRecvWork *work);
/* Adds the request and the strides to a CQE. */
void hca_cx4_describe_strides(const HcaCx4Strides *strides,
                              const HcaCompletion *completion, uint8_t *entry);

#endif
