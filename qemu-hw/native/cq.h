/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#ifndef HCA_NATIVE_CQ_H
#define HCA_NATIVE_CQ_H

#include "native/doorbell.h"
#include "native/eq.h"

#define HCA_LOG_MAX_CQES 20

/* A wider one is not narrowed by arming again. */
typedef enum HcaArming {
    HCA_NOT_ARMED,
    HCA_ARMED_FOR_SOLICITED,
    HCA_ARMED_FOR_ANY,
} HcaArming;

typedef struct HcaCq {
    HcaObject object;
    HcaDoorbellPage *page;
    HcaEq *eq;
    uint32_t flags;
    bool failed;
    HcaRing ring;
    uint64_t record;
    uint32_t producer;
    uint32_t consumer; /* as last read from the record */

    HcaArming arming;
    uint32_t unreported;    /* entries that no event has followed */
    bool has_solicited;     /* one of those is solicited or an error */
    uint32_t solicited_end; /* the count after the last such */

    uint16_t moderation_count;
    uint16_t moderation_us;
    uint32_t gathered; /* entries that the delayed event stands for */
    HcaAlarm delay;
} HcaCq;

static inline HcaCq *hca_cq(HcaObject *object)
{
    return (HcaCq *)object;
}

HcaResult hca_cq_destroy(HcaObject *object);
void hca_cq_fail(HcaCq *cq);
void hca_cq_arm(HcaCq *cq, HcaArming arming);
bool hca_native_complete(HcaObject *object, const HcaCompletion *completion);

#endif
