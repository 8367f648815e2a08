/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An SRQ: a list that the guest links in a ring. A plain one is an RMP. */
#ifndef HCA_CX4_SRQ_H
#define HCA_CX4_SRQ_H

#include "model/common/srq.h"
#include "model/cx4/queue/ring.h"

typedef struct HcaCx4Srq {
    HcaHostSrq base;
    bool cyclic;   /* its links are ignored */
    uint16_t head; /* the entry to take next */
} HcaCx4Srq;

extern const HcaStateField hca_cx4_srqs_fields[];

HcaFetch hca_cx4_take_shared_recv(HcaSrq *core, HcaRecvWork *work);

static inline HcaCx4Srq *hca_cx4_srq(HcaObject *object)
{
    return (HcaCx4Srq *)object;
}

#endif
