/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An SRQ: a list that the guest links within a ring. A plain one is called an
 * RMP. */
#ifndef HCA_CX4_SRQ_H
#define HCA_CX4_SRQ_H

#include "core/srq.h"
#include "cx4/ring.h"

typedef struct HcaCx4Srq {
    HcaSrq core;
    uint32_t user_index;
    uint16_t head; /* the entry to take next */
    HcaWorkQueue queue;
} HcaCx4Srq;

extern const HcaRow hca_cx4_srqs_rows[];

HcaResult hca_cx4_srq_destroy(HcaObject *object);
HcaFetch hca_cx4_take_shared_recv(HcaSrq *core, HcaRecvWork *work);

static inline HcaCx4Srq *hca_cx4_srq(HcaObject *object)
{
    return (HcaCx4Srq *)object;
}

#endif
