/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cx4/ring.h"

#define LOG_OFFSET_STEPS 6
#define RECORD_SIZE 8
#define END_OF_LIST 0x100 /* a key that is never allocated */
#define LENGTH_MASK 0x7fffffff

const HcaRingLimits hca_cx4_send_limits = { 6, 6, HCA_LOG_MAX_WQES };
const HcaRingLimits hca_cx4_recv_limits = { 4, CX4_LOG_MAX_RECV_WQE,
                                            HCA_LOG_MAX_WQES };

G_STATIC_ASSERT((1 << CX4_LOG_MAX_RECV_WQE) / CX4_SEGMENT <=
                HCA_SCATTER_CAPACITY);

uint64_t *hca_cx4_decode_addresses(const uint8_t *addresses, uint32_t count)
{
    uint64_t *decoded = g_new(uint64_t, count);

    for (uint32_t i = 0; i < count; i++) {
        decoded[i] = hca_get64(addresses + i * sizeof(uint64_t));
    }
    return decoded;
}

HcaCx4Buffer hca_cx4_wq_buffer(const HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, CX4_WQ);

    return (HcaCx4Buffer){
        .log_page_size = cx4_get(context, CX4_FIELD(0x113, 5)),
        .page_offset = cx4_get(context, CX4_FIELD(0x2b, 5)),
        .record = cx4_get64(context, CX4_FIELD(0x80, 64)),
    };
}

bool hca_cx4_ring_init(HcaRing *ring, HcaCommand *command,
                       const HcaCx4Buffer *buffer, uint64_t skipped,
                       unsigned log_entries, unsigned log_stride,
                       const HcaRingLimits *limits)
{
    HcaRing wanted = {
        .log_page_size = (uint8_t)(HCA_LOG_PAGE_SIZE + buffer->log_page_size),
        .log_entries = (uint8_t)log_entries,
        .log_stride = (uint8_t)log_stride,
    };
    uint64_t start, list;

    if (!hca_ring_check_sizes(&wanted, command, limits)) {
        return false;
    }
    start = skipped + ((uint64_t)buffer->page_offset
                       << (wanted.log_page_size - LOG_OFFSET_STEPS));
    wanted.offset = (uint32_t)(start & ((1U << wanted.log_page_size) - 1));
    wanted.page_count = hca_ring_pages_needed(&wanted);
    list = CX4_PAGE_LIST + (start >> wanted.log_page_size) * sizeof(uint64_t);
    if (!hca_ring_demand(command,
                         start % hca_ring_stride(&wanted) == 0 &&
                             buffer->record % RECORD_SIZE == 0,
                         "a ring or its doorbell record is misaligned") ||
        !hca_command_input_holds(command, list + hca_ring_size(&wanted))) {
        return false;
    }
    wanted.pages = hca_cx4_decode_addresses(hca_cx4_input(command, list),
                                            wanted.page_count);
    if (!hca_ring_check_pages(&wanted, command)) {
        hca_ring_fini(&wanted);
    }
    *ring = wanted;
    return ring->pages;
}

bool hca_cx4_queue_is_sound(const HcaWorkQueue *queue,
                            const HcaRingLimits *limits)
{
    return hca_work_queue_is_sound(queue, limits) &&
           queue->ring.offset % hca_ring_stride(&queue->ring) == 0;
}

bool hca_cx4_produce(HcaHost *host, const HcaRing *ring, uint32_t count,
                     uint8_t entry[CX4_BLOCK])
{
    entry[CX4_BLOCK - 1] |= count >> ring->log_entries & 1;
    return hca_ring_publish(
        host, hca_ring_address(ring, count) + hca_ring_stride(ring) - CX4_BLOCK,
        entry, CX4_BLOCK);
}

/* The length's top bit lets a card pad what it writes, which it need not do. */
HcaSge hca_cx4_decode_sge(const uint8_t segment[CX4_SEGMENT])
{
    return (HcaSge){
        .length = hca_get32(segment) & LENGTH_MASK,
        .key = hca_get32(segment + 4),
        .address = hca_get64(segment + 8),
    };
}

HcaFetch hca_cx4_take(HcaHost *host, HcaWorkQueue *queue, uint32_t index,
                      uint8_t *header, size_t header_length, HcaRecvWork *work)
{
    HcaFetch fetch = hca_work_queue_look(host, queue, queue->consumer);
    uint32_t stride = hca_ring_stride(&queue->ring);
    uint8_t entry[1 << CX4_LOG_MAX_RECV_WQE];

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    if (!hca_work_queue_read(host, queue, hca_ring_address(&queue->ring, index),
                             entry, stride)) {
        return HCA_FETCH_BROKEN;
    }
    if (header) {
        memcpy(header, entry, header_length);
    }
    queue->consumer++;
    work->cookie = index;
    work->left = hca_work_queue_left(queue);
    work->data.count = 0;
    for (size_t at = header_length; at < stride; at += CX4_SEGMENT) {
        HcaSge sge = hca_cx4_decode_sge(entry + at);

        if (sge.key == END_OF_LIST) {
            break;
        }
        work->data.sges[work->data.count++] = sge;
    }
    return HCA_FETCH_OK;
}
