/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes the segments of work requests, and encodes how they have failed. */
#include "model/common/connectx/wqe.h"

#include "base/bytes.h"

#define IS_INLINE 0x80000000
#define INLINE_DATA 4
#define END_OF_LIST 0x100 /* a key that is never allocated */

G_STATIC_ASSERT((1 << HCA_LOG_MAX_RECV_WQE) / HCA_WQE_SEGMENT <=
                HCA_SCATTER_CAPACITY);

static uint32_t length_of(const uint8_t *segment)
{
    return hca_get32(segment) & ~IS_INLINE;
}

HcaSge hca_connectx_decode_sge(const uint8_t segment[HCA_WQE_SEGMENT])
{
    return (HcaSge){
        .length = length_of(segment),
        .key = hca_get32(segment + 4),
        .address = hca_get64(segment + 8),
    };
}

static HcaSge decode_data_segment(const uint8_t segment[HCA_WQE_SEGMENT])
{
    HcaSge sge = hca_connectx_decode_sge(segment);

    if (!hca_get32(segment)) {
        sge.length = HCA_LENGTH_OF_ZERO;
    }
    return sge;
}

const uint8_t *hca_wqe_next(HcaWqeDecoder *decoder, size_t size)
{
    const uint8_t *segment = decoder->next;

    size = (size + HCA_WQE_SEGMENT - 1) / HCA_WQE_SEGMENT * HCA_WQE_SEGMENT;
    if (size > decoder->room) {
        return NULL;
    }
    decoder->next += size;
    decoder->room -= size;
    return segment;
}

bool hca_wqe_inline(HcaWqeDecoder *decoder, size_t start, uint32_t length)
{
    const uint8_t *segment = hca_wqe_next(decoder, start + length);
    HcaSendWork *work = decoder->work;

    if (segment) {
        memcpy(decoder->inline_data + work->inline_length, segment + start,
               length);
        work->inline_length += length;
    }
    return segment;
}

bool hca_wqe_is_inline(const HcaWqeDecoder *decoder)
{
    return hca_get32(decoder->next) & IS_INLINE;
}

bool hca_wqe_inline_segment(HcaWqeDecoder *decoder)
{
    return hca_wqe_inline(decoder, INLINE_DATA, length_of(decoder->next));
}

bool hca_wqe_remote(HcaWqeDecoder *decoder)
{
    const uint8_t *segment = hca_wqe_next(decoder, HCA_WQE_SEGMENT);

    if (segment) {
        decoder->work->remote.address = hca_get64(segment);
        decoder->work->remote.key = hca_get32(segment + sizeof(uint64_t));
    }
    return segment;
}

bool hca_wqe_operands(HcaWqeDecoder *decoder, size_t size, size_t count,
                      uint64_t *const *operands)
{
    const uint8_t *next = hca_wqe_next(decoder, size * count);

    for (size_t i = 0; next && i < count; i++, next += size) {
        *operands[i] =
            size == sizeof(uint64_t) ? hca_get64(next) : hca_get32(next);
    }
    return next;
}

bool hca_wqe_atomic(HcaWqeDecoder *decoder)
{
    HcaSendWork *work = decoder->work;
    uint64_t *const operands[] = { &work->remote.swap_or_add,
                                   &work->remote.compare };

    return hca_wqe_operands(decoder, sizeof(uint64_t), G_N_ELEMENTS(operands),
                            operands);
}

bool hca_wqe_masked_atomic(HcaWqeDecoder *decoder, size_t size)
{
    HcaSendWork *work = decoder->work;
    uint64_t *const sum[] = { &work->remote.swap_or_add,
                              &work->remote.swap_mask };
    uint64_t *const swap[] = { &work->remote.swap_or_add, &work->remote.compare,
                               &work->remote.swap_mask,
                               &work->remote.compare_mask };

    work->remote.masked_size = (uint16_t)size;
    return work->opcode == HCA_WORK_MASKED_FETCH_ADD
               ? hca_wqe_operands(decoder, size, G_N_ELEMENTS(sum), sum)
               : hca_wqe_operands(decoder, size, G_N_ELEMENTS(swap), swap);
}

bool hca_wqe_sges(HcaWqeDecoder *decoder)
{
    HcaScatter *data = &decoder->work->data;

    while (decoder->room) {
        bool is_inline = hca_wqe_is_inline(decoder);
        HcaSge sge =
            decode_data_segment(hca_wqe_next(decoder, HCA_WQE_SEGMENT));

        if (is_inline ? sge.length || !decoder->skips_empty_inline
                      : data->count == HCA_SCATTER_CAPACITY) {
            return false;
        }
        if (!is_inline) {
            data->sges[data->count++] = sge;
        }
    }
    return true;
}

bool hca_wqe_data(HcaWqeDecoder *decoder)
{
    while (decoder->room && hca_wqe_is_inline(decoder)) {
        if (!hca_wqe_inline_segment(decoder)) {
            return false;
        }
    }
    return hca_wqe_sges(decoder);
}

HcaFetch hca_connectx_fetch_recv(HcaHost *host, HcaWorkQueue *queue,
                                 uint32_t index, uint8_t *header,
                                 size_t header_length, HcaRecvWork *work)
{
    HcaFetch fetch = hca_work_queue_peek(host, queue, queue->consumer);
    uint32_t stride = hca_ring_stride(&queue->ring);
    uint8_t entry[1 << HCA_LOG_MAX_RECV_WQE];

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
    work->left = hca_work_queue_pending(queue);
    work->data.count = 0;
    for (size_t at = header_length; at < stride; at += HCA_WQE_SEGMENT) {
        HcaSge sge = decode_data_segment(entry + at);

        if (sge.key == END_OF_LIST) {
            break;
        }
        work->data.sges[work->data.count++] = sge;
    }
    return HCA_FETCH_OK;
}

uint32_t hca_connectx_decode_producer(const uint8_t *word, uint32_t consumer)
{
    return consumer + (uint16_t)(hca_get32(word) - consumer);
}

uint32_t hca_connectx_decode_consumer(const uint8_t *word, uint32_t producer)
{
    return producer - (uint32_t)hca_psn_diff(producer, hca_get32(word));
}

/* docs/reference/cx4.md says which vendor codes cards are known to give. */
static const struct {
    uint8_t syndrome;
    uint8_t vendor_code;
    uint8_t vendor_code_of_receive;
} errors[] = {
    [HCA_WC_LOCAL_LENGTH] = { 0x01, 0x68, 0xd7 },
    [HCA_WC_LOCAL_OPERATION] = { 0x02, 0x68, 0x68 },
    [HCA_WC_LOCAL_PROTECTION] = { 0x04, 0x53, 0x32 },
    [HCA_WC_FLUSHED] = { 0x05, 0xf9, 0xf9 },
    [HCA_WC_KEY_OPERATION] = { 0x06, 0x78, 0x78 },
    [HCA_WC_BAD_RESPONSE] = { 0x10, 0, 0 },
    [HCA_WC_LOCAL_ACCESS] = { 0x11, 0, 0 },
    [HCA_WC_REMOTE_INVALID] = { 0x12, 0x8a, 0x8a },
    [HCA_WC_REMOTE_ACCESS] = { 0x13, 0x88, 0x88 },
    [HCA_WC_REMOTE_OPERATION] = { 0x14, 0x89, 0x89 },
    [HCA_WC_RETRIES_EXCEEDED] = { 0x15, 0x81, 0x81 },
    [HCA_WC_RNR_RETRIES_EXCEEDED] = { 0x16, 0x87, 0x87 },
};

uint16_t hca_connectx_syndromes(const HcaCompletion *completion)
{
    HcaWorkStatus status = completion->status;
    unsigned vendor_code = hca_work_is_receive(completion->opcode)
                               ? errors[status].vendor_code_of_receive
                               : errors[status].vendor_code;

    return (uint16_t)(vendor_code << 8 | errors[status].syndrome);
}
