/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a send WQE from its ring, and decodes it segment by segment. */
#include "model/cx4/queue/send_wqe.h"

#include "queue/send_work.h"
#include "model/cx4/memory/signature.h"
#include "model/cx4/memory/umr.h"
#include "model/cx4/queue/qp.h"
#include "model/cx4/queue/tag_matching.h"
#include "model/cx4/shared/address.h"

#define WQE_UMR 0x25
#define WQE_TAG_MATCHING 0x28
#define FIRST_FENCE 2 /* those below it order only what is local */
#define LAST_FENCE 4
#define ALWAYS_COMPLETES 2

/* In the control segment. */
enum {
    MODIFIER = CX4_FIELD(0x00, 8),
    INDEX = CX4_FIELD(0x08, 16),
    SEGMENTS = CX4_FIELD(0x3a, 6),
    FENCE = CX4_FIELD(0x58, 3),
    COMPLETION = CX4_FIELD(0x5c, 2),
    SOLICITED = CX4_FIELD(0x5e, 1),
    IMMEDIATE = CX4_FIELD(0x60, 32), /* or a key */
};

/* In the segment of offloads, and in a data segment. */
enum {
    CHECKSUMS = CX4_FIELD(0x20, 2),
    MSS = CX4_FIELD(0x30, 16),
    HEADER_LENGTH = CX4_FIELD(0x60, 16),
    HEADER = 14,
    IS_INLINE = CX4_FIELD(0x00, 1),
    INLINE_LENGTH = CX4_FIELD(0x01, 31),
    INLINE_DATA = 4,
};

/* A masked atomic's modifier, which gives its size. */
enum {
    MASKED_DEFAULT = 0,
    MASKED_4_BYTES = 8,
    MASKED_8_BYTES = 9, /* each further one doubles it */
    MASKED_256_BYTES = 14,
};

/* Walks over the copy of one request. */
typedef struct Decoder {
    HcaCx4Qp *qp;
    HcaSendWork *work;
    HcaCx4SendCopy *copy;
    const uint8_t *next;
    size_t room;
} Decoder;

/* Returns false if the segment is malformed or does not fit. */
typedef bool Segment(Decoder *decoder);

typedef struct Format {
    uint8_t code;
    HcaWorkOpcode opcode;
    Segment *segments[4];
} Format;

/* Whole segments. NULL if the request ends first. */
static const uint8_t *next_segment(Decoder *decoder, size_t size)
{
    const uint8_t *segment = decoder->next;

    size = (size + CX4_SEGMENT - 1) / CX4_SEGMENT * CX4_SEGMENT;
    if (size > decoder->room) {
        return NULL;
    }
    decoder->next += size;
    decoder->room -= size;
    return segment;
}

/* The bytes start within the next segment. They fit, as the request does. */
static bool decode_inline(Decoder *decoder, size_t start, uint32_t length)
{
    const uint8_t *segment = next_segment(decoder, start + length);
    HcaSendWork *work = decoder->work;

    if (segment) {
        memcpy(decoder->copy->inline_data + work->inline_length,
               segment + start, length);
        work->inline_length += length;
    }
    return segment;
}

static bool decode_av(Decoder *decoder)
{
    const uint8_t *segment =
        decoder->room ? next_segment(decoder, hca_cx4_av_size(decoder->next))
                      : NULL;
    const HcaQp *qp = &decoder->qp->base.core;

    if (segment) {
        hca_cx4_decode_av(hca_host_of(&qp->object), segment, decoder->work);
        decoder->work->datagram.pkey_index = qp->attr.path.pkey_index;
    }
    return segment;
}

static bool decode_eth_segment(Decoder *decoder)
{
    const uint8_t *segment = decoder->next;
    HcaSendWork *work = decoder->work;

    if (!decoder->room) {
        return false;
    }
    work->checksum = cx4_get(segment, CHECKSUMS);
    work->datagram.mss = (uint16_t)cx4_get(segment, MSS);
    work->frame.may_be_udp = true;
    return decode_inline(decoder, HEADER, cx4_get(segment, HEADER_LENGTH));
}

static bool decode_destination(Decoder *decoder)
{
    const HcaQp *qp = &decoder->qp->base.core;
    const uint8_t *segment;

    if (hca_qp_is_raw(qp)) {
        return decode_eth_segment(decoder);
    }
    if (hca_qp_is_datagram(qp) || hca_qp_is_dc(qp)) {
        return decode_av(decoder) && (!decoder->qp->has_offloads ||
                                      (next_segment(decoder, CX4_SEGMENT) &&
                                       decode_eth_segment(decoder)));
    }
    if (!qp->info->names_srq) {
        return true;
    }
    segment = next_segment(decoder, CX4_SEGMENT);
    decoder->work->xrc_srq = segment ? hca_get24(segment + 1) : 0;
    return segment;
}

static bool decode_raddr(Decoder *decoder)
{
    const uint8_t *segment = next_segment(decoder, CX4_SEGMENT);

    if (segment) {
        decoder->work->remote.address = hca_get64(segment);
        decoder->work->remote.key = hca_get32(segment + sizeof(uint64_t));
    }
    return segment;
}

/* They lie one after another, each of `size` bytes. */
static bool decode_operands(Decoder *decoder, size_t size, size_t count,
                            uint64_t *const *operands)
{
    const uint8_t *next = next_segment(decoder, size * count);

    for (size_t i = 0; next && i < count; i++, next += size) {
        *operands[i] =
            size == sizeof(uint64_t) ? hca_get64(next) : hca_get32(next);
    }
    return next;
}

static bool decode_atomic(Decoder *decoder)
{
    HcaSendWork *work = decoder->work;
    uint64_t *const operands[] = { &work->remote.swap_or_add,
                                   &work->remote.compare };

    return decode_operands(decoder, sizeof(uint64_t), G_N_ELEMENTS(operands),
                           operands);
}

static bool decode_large_atomic(Decoder *decoder, unsigned modifier)
{
    HcaSendWork *work = decoder->work;

    work->remote.masked_size =
        (uint16_t)(sizeof(uint64_t) << (modifier - MASKED_8_BYTES));
    work->remote.operands =
        next_segment(decoder, hca_work_operands_length(work));
    return work->remote.operands &&
           hca_cx4_offers(hca_host_of(&decoder->qp->base.core.object),
                          HCA_FEATURE_LARGE_ATOMICS);
}

static bool decode_masked_atomic(Decoder *decoder)
{
    unsigned modifier = cx4_get(decoder->copy->wqe, MODIFIER);
    HcaSendWork *work = decoder->work;
    uint64_t *const sum[] = { &work->remote.swap_or_add,
                              &work->remote.swap_mask };
    uint64_t *const swap[] = { &work->remote.swap_or_add, &work->remote.compare,
                               &work->remote.swap_mask,
                               &work->remote.compare_mask };
    size_t size =
        modifier == MASKED_4_BYTES ? sizeof(uint32_t) : sizeof(uint64_t);

    if (modifier > MASKED_8_BYTES && modifier <= MASKED_256_BYTES) {
        return decode_large_atomic(decoder, modifier);
    }
    work->remote.masked_size = (uint16_t)size;
    if (modifier != MASKED_DEFAULT && modifier != MASKED_4_BYTES &&
        modifier != MASKED_8_BYTES) {
        return false;
    }
    return work->opcode == HCA_WORK_MASKED_FETCH_ADD
               ? decode_operands(decoder, size, G_N_ELEMENTS(sum), sum)
               : decode_operands(decoder, size, G_N_ELEMENTS(swap), swap);
}

static bool decode_sges(Decoder *decoder)
{
    HcaScatter *data = &decoder->work->data;

    while (decoder->room) {
        if (cx4_get(decoder->next, IS_INLINE) ||
            data->count == HCA_SCATTER_CAPACITY) {
            return false;
        }
        data->sges[data->count++] =
            hca_cx4_decode_sge(next_segment(decoder, CX4_SEGMENT));
    }
    return true;
}

static bool decode_data(Decoder *decoder)
{
    while (decoder->room && cx4_get(decoder->next, IS_INLINE)) {
        if (!decode_inline(decoder, INLINE_DATA,
                           cx4_get(decoder->next, INLINE_LENGTH))) {
            return false;
        }
    }
    return decode_sges(decoder);
}

static bool decode_umr(Decoder *decoder)
{
    const uint8_t *segments = next_segment(decoder, CX4_UMR_SIZE);

    return segments &&
           hca_cx4_decode_umr(&decoder->qp->base.core, segments, decoder->next,
                              decoder->room, decoder->work);
}

static bool decode_set_psv(Decoder *decoder)
{
    const uint8_t *segment = next_segment(decoder, CX4_SEGMENT);

    return segment && hca_cx4_decode_set_psv(&decoder->qp->base.core, segment,
                                             decoder->work);
}

static bool decode_tag_operation(Decoder *decoder)
{
    return hca_cx4_decode_tag_operation(&decoder->qp->base.core, decoder->next,
                                        decoder->room, decoder->work);
}

static const Format formats[] = {
    { 0x0a, HCA_WORK_SEND, { decode_destination, decode_data } },
    { 0x08, HCA_WORK_WRITE, { decode_destination, decode_raddr, decode_data } },
    { 0x10, HCA_WORK_READ, { decode_destination, decode_raddr, decode_sges } },
    { 0x0b, HCA_WORK_SEND_IMMEDIATE, { decode_destination, decode_data } },
    { 0x01, HCA_WORK_SEND_INVALIDATE, { decode_destination, decode_data } },
    { 0x09,
      HCA_WORK_WRITE_IMMEDIATE,
      { decode_destination, decode_raddr, decode_data } },
    { 0x0e, HCA_WORK_LSO, { decode_destination, decode_sges } },
    { 0x11,
      HCA_WORK_COMPARE_SWAP,
      { decode_destination, decode_raddr, decode_atomic, decode_sges } },
    { 0x12,
      HCA_WORK_FETCH_ADD,
      { decode_destination, decode_raddr, decode_atomic, decode_sges } },
    { 0x14,
      HCA_WORK_MASKED_COMPARE_SWAP,
      { decode_destination, decode_raddr, decode_masked_atomic, decode_sges } },
    { 0x15,
      HCA_WORK_MASKED_FETCH_ADD,
      { decode_destination, decode_raddr, decode_masked_atomic, decode_sges } },
    { WQE_UMR, HCA_WORK_REGISTER, { decode_umr } },
    { 0x20, HCA_WORK_SET_PSV, { decode_set_psv } },
    { WQE_TAG_MATCHING, HCA_WORK_TAG_SYNC, { decode_tag_operation } },
    { CX4_WQE_NOP, HCA_WORK_NOP, { NULL } },
};

uint8_t hca_cx4_wqe_opcode(HcaWorkOpcode opcode)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (formats[i].opcode == opcode) {
            return formats[i].code;
        }
    }
    return hca_work_is_tag_operation(opcode) ? WQE_TAG_MATCHING : WQE_UMR;
}

static bool decode_control(const Decoder *decoder, uint32_t cookie,
                           const Format *format)
{
    const uint8_t *control = decoder->copy->wqe;
    HcaSendWork *work = decoder->work;

    work->opcode = format->opcode;
    work->signaled = cx4_get(control, COMPLETION) >= ALWAYS_COMPLETES;
    work->solicited = cx4_get(control, SOLICITED);
    work->fence = cx4_get(control, FENCE) >= FIRST_FENCE;
    work->immediate = work->key = cx4_get(control, IMMEDIATE);
    work->inline_data = decoder->copy->inline_data;
    return cx4_get(control, INDEX) == (uint16_t)cookie &&
           cx4_get(control, CX4_WQE_QUEUE) == decoder->qp->base.core.qpn &&
           cx4_get(control, FENCE) <= LAST_FENCE &&
           (!cx4_get(control, MODIFIER) ||
            format->segments[2] == decode_masked_atomic);
}

static bool decode_wqe(Decoder *decoder, uint32_t cookie)
{
    const Format *format = formats;

    while (format->code != cx4_get(decoder->copy->wqe, CX4_WQE_OPCODE)) {
        if (++format == formats + G_N_ELEMENTS(formats)) {
            return false;
        }
    }
    if (!decode_control(decoder, cookie, format) ||
        !next_segment(decoder, CX4_SEGMENT)) {
        return false;
    }
    for (size_t i = 0;
         i < G_N_ELEMENTS(format->segments) && format->segments[i]; i++) {
        if (!format->segments[i](decoder)) {
            return false;
        }
    }
    return true;
}

static bool read_block(HcaHost *host, HcaWorkQueue *queue, uint32_t count,
                       uint8_t *block)
{
    return hca_work_queue_read(
        host, queue, hca_ring_address(&queue->ring, count), block, CX4_BLOCK);
}

static bool read_first_block(HcaCx4 *cx4, HcaCx4Qp *qp, uint32_t cookie)
{
    const HcaBlueFlame *flame = &cx4->blue_flame;

    if (flame->received == CX4_BLOCK &&
        cx4_get(flame->block, CX4_WQE_QUEUE) == qp->base.core.qpn &&
        cx4_get(flame->block, INDEX) == (uint16_t)cookie) {
        memcpy(cx4->send_copy.wqe, flame->block, CX4_BLOCK);
        return true;
    }
    return read_block(&cx4->firmware.host, &qp->base.send, cookie,
                      cx4->send_copy.wqe);
}

HcaFetch hca_cx4_fetch_send(HcaQp *core, uint32_t cookie, HcaSendWork *work)
{
    HcaCx4 *cx4 = hca_cx4(hca_host_of(&core->object));
    Decoder decoder = {
        .qp = hca_cx4_qp(&core->object),
        .work = work,
        .copy = &cx4->send_copy,
        .next = cx4->send_copy.wqe,
    };
    HcaWorkQueue *queue = &decoder.qp->base.send;
    HcaFetch fetch =
        decoder.qp->send_record_is_stale
            ? HCA_FETCH_EMPTY
            : hca_work_queue_peek(&cx4->firmware.host, queue, cookie);
    bool is_new = cookie == queue->consumer;
    uint32_t blocks;
    bool fits;

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    if (!read_first_block(cx4, decoder.qp, cookie)) {
        return HCA_FETCH_BROKEN;
    }
    decoder.room = cx4_get(decoder.next, SEGMENTS) * (size_t)CX4_SEGMENT;
    blocks = hca_packets_in((uint32_t)decoder.room, CX4_BLOCK);
    fits = blocks <= (is_new ? queue->producer : queue->consumer) - cookie;
    blocks = fits ? blocks : 1;
    for (uint32_t i = 1; i < blocks; i++) {
        if (!read_block(&cx4->firmware.host, queue, cookie + i,
                        decoder.copy->wqe + i * CX4_BLOCK)) {
            return HCA_FETCH_BROKEN;
        }
    }
    work->next_cookie = cookie + blocks;
    queue->consumer += is_new ? blocks : 0;
    if (!fits || !decode_wqe(&decoder, cookie)) {
        hca_rule_broken(&cx4->firmware.host, HCA_RULE_WQE_LAYOUT,
                        "request %u of QP 0x%x, with opcode 0x%02x", cookie,
                        core->qpn, cx4_get(decoder.copy->wqe, CX4_WQE_OPCODE));
        return HCA_FETCH_MALFORMED;
    }
    return HCA_FETCH_OK;
}
