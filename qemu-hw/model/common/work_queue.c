/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the producer count of a ring that the guest fills. */
#include "model/common/work_queue.h"

#include "model/common/host.h"
#include "model/common/snapshot.h"

void hca_work_queue_restart(HcaWorkQueue *queue)
{
    queue->producer = 0;
    queue->consumer = 0;
    queue->broken = false;
}

bool hca_work_queue_refresh(HcaHost *host, HcaWorkQueue *queue)
{
    uint8_t word[4];

    if (queue->broken ||
        !hca_doorbell_record_read(host, queue->producer_address, word)) {
        queue->broken = true;
        return false;
    }
    queue->producer =
        hca_host_model(host)->decode_producer(word, queue->consumer);
    if (hca_work_queue_pending(queue) > hca_ring_entries(&queue->ring)) {
        hca_rule_broken(host, HCA_RULE_RING_PRODUCER,
                        "count %u, while the device is at %u in a ring of %u",
                        queue->producer, queue->consumer,
                        hca_ring_entries(&queue->ring));
        queue->broken = true;
    }
    return !queue->broken;
}

HcaFetch hca_work_queue_peek(HcaHost *host, HcaWorkQueue *queue, uint32_t count)
{
    if (!queue->ring.pages) {
        return HCA_FETCH_EMPTY;
    }
    /* Only a loaded stream can make the core ask for another one. */
    queue->broken |= queue->consumer - count > hca_ring_entries(&queue->ring);
    if (queue->broken ||
        (count == queue->producer && !hca_work_queue_refresh(host, queue))) {
        return HCA_FETCH_BROKEN;
    }
    return count == queue->producer ? HCA_FETCH_EMPTY : HCA_FETCH_OK;
}

bool hca_work_queue_read(HcaHost *host, HcaWorkQueue *queue, uint64_t address,
                         void *data, size_t length)
{
    if (!hca_host_read(host, address, data, length)) {
        hca_rule_broken(host, HCA_RULE_DMA_REACH,
                        "the request at 0x%" G_GINT64_MODIFIER "x", address);
        queue->broken = true;
    }
    return !queue->broken;
}

bool hca_work_queue_is_valid(const HcaWorkQueue *queue,
                             const HcaRingLimits *limits)
{
    return hca_ring_fits_limits(&queue->ring, limits) &&
           (queue->broken ||
            hca_work_queue_pending(queue) <= hca_ring_entries(&queue->ring));
}

const HcaStateField hca_work_queue_fields[] = {
    HCA_RECORD("ring", HcaWorkQueue, ring, hca_ring_fields),
    HCA_NUMBER("producer_address", HcaWorkQueue, producer_address),
    HCA_NUMBER("producer", HcaWorkQueue, producer),
    HCA_NUMBER("consumer", HcaWorkQueue, consumer),
    HCA_NUMBER("broken", HcaWorkQueue, broken),
    { 0 },
};
