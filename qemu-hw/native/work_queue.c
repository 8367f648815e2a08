/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/work_queue.h"

#include "native/state.h"
#include "native/snapshot.h"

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

bool hca_work_queue_init(HcaWorkQueue *queue, HcaDirection direction,
                         HcaCommand *command, const struct hca_ring *layout,
                         const __le64 *addresses, uint64_t record)
{
    HcaRingLimits limits = limits_of(direction);

    queue->producer_address = record + directions[direction].producer;
    return hca_ring_init(&queue->ring, command, layout, addresses, &limits);
}

void hca_work_queue_restart(HcaWorkQueue *queue)
{
    queue->producer = 0;
    queue->consumer = 0;
    queue->broken = false;
}

bool hca_work_queue_refresh(HcaNative *native, HcaWorkQueue *queue)
{
    if (queue->broken ||
        !hca_record_read(native, queue->producer_address, &queue->producer)) {
        queue->broken = true;
    } else if (hca_work_queue_left(queue) > hca_ring_entries(&queue->ring)) {
        hca_rule_broken(native, HCA_RULE_RING_PRODUCER,
                        "count %u, while the device is at %u in a ring of %u",
                        queue->producer, queue->consumer,
                        hca_ring_entries(&queue->ring));
        queue->broken = true;
    }
    return !queue->broken;
}

HcaFetch hca_work_queue_fetch(HcaNative *native, HcaWorkQueue *queue,
                              uint32_t count, HcaWqeCopy *copy)
{
    uint64_t address;

    if (!queue->ring.pages) {
        return HCA_FETCH_EMPTY;
    }
    if (queue->broken ||
        (count == queue->producer && !hca_work_queue_refresh(native, queue))) {
        return HCA_FETCH_BROKEN;
    }
    if (count == queue->producer) {
        return HCA_FETCH_EMPTY;
    }
    address = hca_ring_address(&queue->ring, count);
    if (!hca_native_read(native, address, copy,
                         hca_ring_stride(&queue->ring))) {
        hca_rule_broken(native, HCA_RULE_DMA_REACH,
                        "the request at 0x%" G_GINT64_MODIFIER "x", address);
        queue->broken = true;
        return HCA_FETCH_BROKEN;
    }
    queue->consumer += count == queue->consumer;
    return HCA_FETCH_OK;
}

HcaFetch hca_recv_queue_take(HcaNative *native, HcaWorkQueue *queue,
                             HcaRecvWork *work)
{
    HcaWqeCopy copy;
    const struct hca_recv_wqe *wqe = (const void *)copy.bytes;
    HcaFetch fetch =
        hca_work_queue_fetch(native, queue, queue->consumer, &copy);

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    work->cookie = hca_le32(wqe->tag);
    work->left = hca_work_queue_left(queue);
    if (!HCA_IS_ZERO(wqe->reserved) ||
        !hca_decode_sges(&work->data, wqe + 1, hca_le16(wqe->count),
                         hca_ring_stride(&queue->ring) - sizeof(*wqe))) {
        hca_rule_broken(native, HCA_RULE_WQE_LAYOUT,
                        "the receive with tag 0x%x", work->cookie);
        return HCA_FETCH_MALFORMED;
    }
    return HCA_FETCH_OK;
}

bool hca_work_queue_is_sound(const HcaWorkQueue *queue, HcaDirection direction)
{
    HcaRingLimits limits = limits_of(direction);

    return hca_ring_is_within(&queue->ring, &limits) &&
           (queue->broken ||
            hca_work_queue_left(queue) <= hca_ring_entries(&queue->ring));
}

const HcaRow hca_work_queue_rows[] = {
    HCA_RECORD(HcaWorkQueue, ring, hca_ring_rows),
    HCA_NUMBER(HcaWorkQueue, producer_address),
    HCA_NUMBER(HcaWorkQueue, producer),
    HCA_NUMBER(HcaWorkQueue, consumer),
    HCA_NUMBER(HcaWorkQueue, broken),
    { 0 },
};
