/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ring that the guest fills: a send queue, a receive queue or an SRQ. */
#ifndef HCA_MODEL_COMMON_WORK_QUEUE_H
#define HCA_MODEL_COMMON_WORK_QUEUE_H

#include "queue/srq.h"
#include "model/common/ring.h"

/* Half the range of the 16-bit counts in mlx5's doorbell records. */
#define HCA_LOG_MAX_WQES 15

typedef struct HcaWorkQueue {
    HcaRing ring;
    uint64_t producer_address;
    uint32_t producer; /* as last read from there */
    uint32_t consumer; /* the first entry that was never read */
    bool broken;
} HcaWorkQueue;

void hca_work_queue_restart(HcaWorkQueue *queue);
/* For one that was loaded. False if it is absent. */
bool hca_work_queue_is_valid(const HcaWorkQueue *queue,
                             const HcaRingLimits *limits);

/* Reads the producer count. Returns false if the queue is broken. */
bool hca_work_queue_refresh(HcaHost *host, HcaWorkQueue *queue);
/* `count` is at most the consumer count. Says whether it was posted. */
HcaFetch hca_work_queue_peek(HcaHost *host, HcaWorkQueue *queue,
                             uint32_t count);
/* Breaks the queue if that fails. */
bool hca_work_queue_read(HcaHost *host, HcaWorkQueue *queue, uint64_t address,
                         void *data, size_t length);

/* 0 if it is absent. */
static inline uint32_t hca_work_queue_depth(const HcaWorkQueue *queue)
{
    return queue->ring.pages ? hca_ring_entries(&queue->ring) : 0;
}

static inline uint32_t hca_work_queue_pending(const HcaWorkQueue *queue)
{
    return queue->producer - queue->consumer;
}

#endif
