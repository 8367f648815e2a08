/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Shared receive queues. */
#ifndef HCA_QUEUE_SRQ_H
#define HCA_QUEUE_SRQ_H

#include "function/function.h"

typedef struct HcaTagList HcaTagList;

struct HcaSrq {
    HcaObject object;
    HcaObject *pd;
    HcaObject *xrcd;      /* XRC only */
    HcaObject *cq;        /* with XRC or tag matching */
    uint32_t tag_entries; /* 0 without tag matching */
    HcaTagList *tags;
    uint32_t limit; /* the model arms it; 0 is off */
    bool failed;
};

/* The caller has filled in pd, xrcd, cq and tag_entries. */
HcaResult hca_srq_init(HcaFunction *function, HcaSrq *srq, size_t extra);
HcaResult hca_srq_fini(HcaSrq *srq);

HcaFetch hca_srq_take(HcaSrq *srq, HcaRecvWork *work);

#endif
