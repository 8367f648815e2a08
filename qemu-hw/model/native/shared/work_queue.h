/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The entries of send queues, receive queues and SRQs. */
#ifndef HCA_NATIVE_WORK_QUEUE_H
#define HCA_NATIVE_WORK_QUEUE_H

#include "model/common/work_queue.h"
#include "model/native/shared/ring.h"

typedef enum HcaDirection {
    HCA_SENDING,
    HCA_RECEIVING,
} HcaDirection;

typedef union HcaWqeCopy {
    uint8_t bytes[1 << HCA_MAX_LOG_STRIDE];
    uint64_t alignment;
} HcaWqeCopy;

/* As hca_native_ring_init(). */
bool hca_native_queue_init(HcaWorkQueue *queue, HcaDirection direction,
                           HcaCommand *command, const struct hca_ring *layout,
                           const __le64 *addresses, uint64_t record);
/* For one that was loaded. False if it is absent. */
bool hca_native_queue_is_valid(const HcaWorkQueue *queue,
                               HcaDirection direction);
/* Copies the entry of `count`, which is at most the consumer count. */
HcaFetch hca_native_queue_fetch(HcaHost *host, HcaWorkQueue *queue,
                                uint32_t count, HcaWqeCopy *copy);
HcaFetch hca_native_recv_queue_take(HcaHost *host, HcaWorkQueue *queue,
                                    HcaRecvWork *work);

#endif
