/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ring that the guest fills: a send queue, a receive queue or an SRQ. */
#ifndef HCA_NATIVE_WORK_QUEUE_H
#define HCA_NATIVE_WORK_QUEUE_H

#include "native/ring.h"

#define HCA_LOG_MAX_WQES 15

typedef enum HcaDirection {
    HCA_SENDING,
    HCA_RECEIVING,
} HcaDirection;

typedef union HcaWqeCopy {
    uint8_t bytes[1 << HCA_MAX_LOG_STRIDE];
    uint64_t alignment;
} HcaWqeCopy;

typedef struct HcaWorkQueue {
    HcaRing ring;
    uint64_t producer_address;
    uint32_t producer; /* as last read from there */
    uint32_t consumer; /* the first entry that was never read */
    bool broken;
} HcaWorkQueue;

/* As hca_ring_init(). */
bool hca_work_queue_init(HcaWorkQueue *queue, HcaDirection direction,
                         HcaCommand *command, const struct hca_ring *layout,
                         const __le64 *addresses, uint64_t record);
void hca_work_queue_restart(HcaWorkQueue *queue);
/* For one that was loaded. False if it is absent. */
bool hca_work_queue_is_sound(const HcaWorkQueue *queue, HcaDirection direction);

/* Reads the producer count. Returns false if the queue is broken. */
bool hca_work_queue_refresh(HcaNative *native, HcaWorkQueue *queue);
/* Copies the entry of `count`, which is at most the consumer count. */
HcaFetch hca_work_queue_fetch(HcaNative *native, HcaWorkQueue *queue,
                              uint32_t count, HcaWqeCopy *copy);
HcaFetch hca_recv_queue_take(HcaNative *native, HcaWorkQueue *queue,
                             HcaRecvWork *work);

static inline uint32_t hca_work_queue_left(const HcaWorkQueue *queue)
{
    return queue->producer - queue->consumer;
}

#endif
