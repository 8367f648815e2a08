/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets up send and receive rings, and fetches their entries. */
#include "model/native/shared/work_queue.h"

static const struct {
    uint8_t min_log_stride;
    size_t producer; /* in the doorbell record */
} directions[] = {
    [HCA_SENDING] = { HCA_MIN_LOG_SEND_STRIDE,
                      offsetof(struct hca_doorbell_record, send_producer) },
    [HCA_RECEIVING] = { HCA_MIN_LOG_RECV_STRIDE,
                        offsetof(struct hca_doorbell_record, recv_producer) },
};

static HcaRingLimits limits_of(HcaDirection direction)
{
    return (HcaRingLimits){ directions[direction].min_log_stride,
                            HCA_MAX_LOG_STRIDE, HCA_LOG_MAX_WQES };
}

bool hca_native_queue_init(HcaWorkQueue *queue, HcaDirection direction,
                           HcaCommand *command, const struct hca_ring *layout,
                           const __le64 *addresses, uint64_t record)
{
    HcaRingLimits limits = limits_of(direction);

    queue->producer_address = record + directions[direction].producer;
    return hca_native_ring_init(&queue->ring, command, layout, addresses,
                                &limits);
}

bool hca_native_queue_is_valid(const HcaWorkQueue *queue,
                               HcaDirection direction)
{
    HcaRingLimits limits = limits_of(direction);

    return hca_work_queue_is_valid(queue, &limits) && !queue->ring.offset;
}

HcaFetch hca_native_queue_fetch(HcaHost *host, HcaWorkQueue *queue,
                                uint32_t count, HcaWqeCopy *copy)
{
    HcaFetch fetch = hca_work_queue_peek(host, queue, count);

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    if (!hca_work_queue_read(host, queue, hca_ring_address(&queue->ring, count),
                             copy, hca_ring_stride(&queue->ring))) {
        return HCA_FETCH_BROKEN;
    }
    queue->consumer += count == queue->consumer;
    return HCA_FETCH_OK;
}

HcaFetch hca_native_recv_queue_take(HcaHost *host, HcaWorkQueue *queue,
                                    HcaRecvWork *work)
{
    HcaWqeCopy copy;
    const struct hca_recv_wqe *wqe = (const void *)copy.bytes;
    HcaFetch fetch =
        hca_native_queue_fetch(host, queue, queue->consumer, &copy);

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    work->cookie = hca_le32(wqe->tag);
    work->left = hca_work_queue_pending(queue);
    if (!HCA_IS_ZERO(wqe->reserved) ||
        !hca_decode_sges(&work->data, wqe + 1, hca_le16(wqe->count),
                         hca_ring_stride(&queue->ring) - sizeof(*wqe))) {
        hca_rule_broken(host, HCA_RULE_WQE_LAYOUT, "the receive with tag 0x%x",
                        work->cookie);
        return HCA_FETCH_MALFORMED;
    }
    return HCA_FETCH_OK;
}
