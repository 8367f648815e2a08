/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues. */
#ifndef HCA_MODEL_COMMON_CQ_H
#define HCA_MODEL_COMMON_CQ_H

#include "model/common/doorbell.h"
#include "model/common/eq.h"

/* The page list of the largest CQ still fits one command. */
#define HCA_LOG_MAX_CQES 20
#define HCA_ALL_CQ_FLAGS (HCA_CQ_FLAG_TIMESTAMPS | HCA_CQ_FLAG_IGNORE_OVERRUN)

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
    uint8_t compression; /* a form of the model's own; 0 for none */
    bool failed;
    bool overran; /* only to explain that */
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
    HcaSoftTimer delay;
} HcaCq;

static inline HcaCq *hca_cq(HcaObject *object)
{
    return (HcaCq *)object;
}

static inline uint32_t hca_cq_unconsumed(const HcaCq *cq)
{
    return cq->producer - cq->consumer;
}

/* Makes a CQ like `wanted`, whose ring it takes. Returns its handle, or 0. */
uint32_t hca_cq_create(HcaCommand *command, HcaCq *wanted);
HcaResult hca_cq_destroy(HcaObject *object);
void hca_cq_destroy_unused(HcaCommand *command, uint32_t handle);
void hca_cq_fail(HcaCq *cq);
void hca_cq_arm(HcaCq *cq, HcaArming arming);
/* The same, for a doorbell that brings the consumer count along. */
void hca_cq_arm_at(HcaCq *cq, HcaArming arming, uint32_t consumer);
/* From now on, only entries that are still to come can raise an event. */
void hca_cq_forget_unreported(HcaCq *cq);
void hca_cq_moderate(HcaCq *cq, uint16_t count, uint16_t period_us);
void hca_cq_count_resize_mark(HcaCq *cq, bool written);
/* Returns false, and fails the CQ, if the record is out of reach. */
bool hca_cq_read_consumer(HcaCq *cq);
/* For HcaInterfaceOps. */
bool hca_cq_has_overrun(HcaObject *object);
uint32_t hca_cq_depth(HcaObject *object);
bool hca_cq_is_full(HcaObject *object);
/* `write` puts the entry at the producer count, if that is within reach. */
bool hca_cq_complete(HcaCq *cq, const HcaCompletion *completion,
                     bool (*write)(HcaCq *cq, const HcaCompletion *completion));

#endif
