/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a send WQE from its ring, and decodes it segment by segment. */
#include "model/cx3/queue/send_wqe.h"

#include <stdatomic.h>

#include "model/common/connectx/wqe.h"
#include "model/cx3/queue/address.h"
#include "model/cx3/queue/mlx.h"

/* In the control segment. BlueFlame leaves an index and a QP between these. */
enum {
    OWNER = CX3_BITS(0x00, 31, 1),
    OPCODE = CX3_BITS(0x00, 0, 5),
    VLAN = CX3_HALF(0x04),
    INSERTS_VLAN = CX3_BITS(0x04, 14, 1),
    FENCE = CX3_BITS(0x04, 6, 1),
    SEGMENTS = CX3_BITS(0x04, 0, 6),
    XRC_SRQ = CX3_BITS(0x08, 8, 24),
    CHECKSUMS = CX3_BITS(0x08, 4, 2),
    SIGNALED = CX3_BITS(0x08, 3, 1),
    SOLICITED = CX3_BITS(0x08, 1, 1),
    DMAC_HIGH = CX3_HALF(0x08), /* of a frame, whose rest is the immediate */
    IMMEDIATE = CX3_WORD(0x0c), /* or a key */
};

enum {
    LSO_MSS = CX3_HALF(0),
    LSO_HEADER_LENGTH = CX3_HALF(2),
    LSO_HEADER = 4,
};

/* In the segments that register, bind and invalidate. */
enum {
    RIGHTS = CX3_BITS(0x00, 28, 4),
    REGISTER_KEY = CX3_WORD(0x04),
    REGISTER_LIST = 0x08,
    REGISTER_LOG_PAGE_SIZE = CX3_BITS(0x24, 0, 5),
    REGISTER_SIZE = 0x30,
    BIND_ZERO_BASED = CX3_BITS(0x04, 30, 1),
    KEY = CX3_WORD(0x08),
    BIND_REGION = CX3_WORD(0x0c),
    START = 0x10,
    LENGTH = 0x18,
    KEY_SEGMENT_SIZE = 0x20,
};

/* The card has the rights in the library's order, but for these two. */
enum {
    RIGHT_TO_READ = 1 << 1,
    RIGHT_TO_WRITE = 1 << 2,
};

typedef struct Format {
    uint8_t code;
    HcaWorkOpcode opcode;
    HcaWqeSegment *segments[3];
} Format;

static bool decode_destination(HcaWqeDecoder *decoder)
{
    const uint8_t *segment;

    if (!hca_qp_is_datagram(decoder->qp)) {
        return true;
    }
    segment = hca_wqe_next(decoder, CX3_DATAGRAM_SEGMENT);
    if (segment) {
        hca_cx3_decode_datagram(hca_cx3_qp(&decoder->qp->object), segment,
                                decoder->work);
    }
    return segment;
}

static bool decode_lso(HcaWqeDecoder *decoder)
{
    if (!decoder->room) {
        return false;
    }
    decoder->work->datagram.mss = (uint16_t)cx3_get(decoder->next, LSO_MSS);
    return hca_wqe_inline(decoder, LSO_HEADER,
                          cx3_get(decoder->next, LSO_HEADER_LENGTH));
}

static bool decode_masked_atomic(HcaWqeDecoder *decoder)
{
    return hca_wqe_masked_atomic(decoder, sizeof(uint64_t));
}

static unsigned decode_rights(const uint8_t *segment)
{
    unsigned rights = cx3_get(segment, RIGHTS);

    return (rights & (HCA_MAY_WRITE_LOCALLY | HCA_MAY_ATOMIC)) |
           (rights & RIGHT_TO_READ ? HCA_MAY_READ : 0) |
           (rights & RIGHT_TO_WRITE ? HCA_MAY_WRITE : 0);
}

/* A list that is too long or out of reach leaves the region without pages. */
static void read_page_list(HcaHost *host, uint64_t address, HcaMapping *mapping)
{
    uint64_t *pages = hca_cx3_card(host)->fast_pages;
    uint64_t count = ((mapping->first_byte + MAX(mapping->length, 1) - 1) >>
                      mapping->log_page_size) +
                     1;

    mapping->pages = pages;
    if (count <= CX3_MAX_FAST_PAGES &&
        hca_host_read(host, address, pages, count * sizeof(*pages))) {
        mapping->page_count = (uint32_t)count;
    }
    for (uint32_t i = 0; i < mapping->page_count; i++) {
        pages[i] = GUINT64_FROM_BE(pages[i]);
    }
}

static bool decode_register(HcaWqeDecoder *decoder)
{
    const uint8_t *segment = hca_wqe_next(decoder, REGISTER_SIZE);
    HcaMapping *mapping = &decoder->work->mapping;

    if (!segment) {
        return false;
    }
    decoder->work->key = cx3_get(segment, REGISTER_KEY);
    mapping->access = decode_rights(segment);
    mapping->iova = hca_get64(segment + START);
    mapping->length = hca_get64(segment + LENGTH);
    mapping->log_page_size = (uint8_t)cx3_get(segment, REGISTER_LOG_PAGE_SIZE);
    mapping->first_byte =
        (uint32_t)(mapping->iova % (1U << mapping->log_page_size));
    /* Only the kernel names memory by its address. A flush needs no list. */
    if (decoder->qp->params.privileged && hca_qp_is_sending(decoder->qp)) {
        read_page_list(hca_host_of(&decoder->qp->object),
                       hca_get64(segment + REGISTER_LIST), mapping);
    }
    return true;
}

static bool decode_key(HcaWqeDecoder *decoder)
{
    const uint8_t *segment = hca_wqe_next(decoder, KEY_SEGMENT_SIZE);
    HcaSendWork *work = decoder->work;

    if (segment) {
        work->key = cx3_get(segment, KEY);
        work->binding = (HcaBinding){
            .access = decode_rights(segment),
            .zero_based = cx3_get(segment, BIND_ZERO_BASED),
            .region_key = cx3_get(segment, BIND_REGION),
            .address = hca_get64(segment + START),
            .length = hca_get64(segment + LENGTH),
        };
    }
    return segment;
}

static const Format formats[] = {
    { 0x0a, HCA_WORK_SEND, { decode_destination, hca_wqe_data } },
    { 0x08, HCA_WORK_WRITE, { hca_wqe_remote, hca_wqe_data } },
    { 0x10, HCA_WORK_READ, { hca_wqe_remote, hca_wqe_sges } },
    { 0x0b, HCA_WORK_SEND_IMMEDIATE, { decode_destination, hca_wqe_data } },
    { 0x09, HCA_WORK_WRITE_IMMEDIATE, { hca_wqe_remote, hca_wqe_data } },
    { 0x01, HCA_WORK_SEND_INVALIDATE, { decode_destination, hca_wqe_data } },
    { 0x0e, HCA_WORK_LSO, { decode_destination, decode_lso, hca_wqe_sges } },
    { 0x11,
      HCA_WORK_COMPARE_SWAP,
      { hca_wqe_remote, hca_wqe_atomic, hca_wqe_sges } },
    { 0x12,
      HCA_WORK_FETCH_ADD,
      { hca_wqe_remote, hca_wqe_atomic, hca_wqe_sges } },
    { 0x14,
      HCA_WORK_MASKED_COMPARE_SWAP,
      { hca_wqe_remote, decode_masked_atomic, hca_wqe_sges } },
    { 0x15,
      HCA_WORK_MASKED_FETCH_ADD,
      { hca_wqe_remote, decode_masked_atomic, hca_wqe_sges } },
    { 0x18, HCA_WORK_BIND, { decode_key } },
    { 0x19, HCA_WORK_REGISTER, { decode_register } },
    { 0x1b, HCA_WORK_INVALIDATE, { decode_key } },
    { 0x00, HCA_WORK_NOP, { NULL } },
};

uint8_t hca_cx3_wqe_opcode(HcaWorkOpcode opcode)
{
    const Format *format = formats;

    while (format->code && format->opcode != opcode) {
        format++;
    }
    return format->code;
}

/* The card loops a frame back only if its request repeats the destination. */
static void decode_frame_options(const uint8_t *control, HcaSendWork *work)
{
    work->frame.insert_vlan = cx3_get(control, INSERTS_VLAN);
    work->frame.vlan = (uint16_t)cx3_get(control, VLAN);
    work->frame.skips_sender =
        !cx3_get(control, DMAC_HIGH) && !cx3_get(control, IMMEDIATE);
}

static bool decode_wqe(HcaWqeDecoder *decoder)
{
    const uint8_t *control = hca_wqe_next(decoder, HCA_WQE_SEGMENT);
    HcaSendWork *work = decoder->work;
    const Format *format = formats;
    bool good = true;

    while (control && format->code &&
           format->code != cx3_get(control, OPCODE)) {
        format++;
    }
    if (!control || format->code != cx3_get(control, OPCODE)) {
        return false;
    }
    work->opcode = format->opcode;
    work->signaled = cx3_get(control, SIGNALED);
    work->fence = cx3_get(control, FENCE);
    work->inline_data = decoder->inline_data;
    if (hca_cx3_qp(&decoder->qp->object)->builds_headers && format->code) {
        return hca_cx3_decode_mlx(decoder);
    }
    work->solicited = cx3_get(control, SOLICITED);
    work->checksum = cx3_get(control, CHECKSUMS) && decoder->qp->info->offloads;
    work->immediate = work->key = cx3_get(control, IMMEDIATE);
    work->xrc_srq =
        decoder->qp->info->names_srq ? cx3_get(control, XRC_SRQ) : 0;
    if (hca_qp_is_raw(decoder->qp)) {
        decode_frame_options(control, work);
    }
    for (size_t i = 0;
         good && i < G_N_ELEMENTS(format->segments) && format->segments[i];
         i++) {
        good = format->segments[i](decoder);
    }
    return good;
}

/* mlx4_en starts with a ring of zeroes, which would else be one of NOPs. */
static bool is_posted(HcaQp *qp, uint32_t cookie, const uint8_t *word)
{
    const HcaRing *ring = &hca_host_qp(&qp->object)->send.ring;

    return cx3_get(word, OWNER) == !!(cookie & hca_ring_entries(ring)) &&
           (hca_get32(word) || !hca_qp_is_raw(qp));
}

bool hca_cx3_has_send(HcaQp *core, uint32_t cookie)
{
    const HcaRing *ring = &hca_host_qp(&core->object)->send.ring;
    uint8_t word[sizeof(uint32_t)];

    return hca_host_read(hca_host_of(&core->object),
                         hca_ring_address(ring, cookie), word, sizeof(word)) &&
           is_posted(core, cookie, word);
}

/* Its bytes from `from` up to `to`. They may go on in the next entries. */
static bool read_wqe(HcaHost *host, HcaWorkQueue *queue, uint32_t cookie,
                     uint32_t from, uint32_t to)
{
    uint32_t stride = hca_ring_stride(&queue->ring);

    while (from < to) {
        uint32_t run = MIN(to - from, stride - from % stride);
        uint64_t entry = hca_ring_address(&queue->ring, cookie + from / stride);

        if (!hca_work_queue_read(host, queue, entry + from % stride,
                                 hca_cx3_card(host)->wqe + from, run)) {
            return false;
        }
        from += run;
    }
    return true;
}

/* Not fetched within the last lap. A saved state may hold any cookie. */
static bool is_new(const HcaWorkQueue *queue, uint32_t cookie)
{
    return queue->consumer - cookie - 1 >= hca_ring_entries(&queue->ring);
}

/* The driver writes the first word last, so that is read first, and alone. */
static HcaFetch read_start(HcaQp *qp, uint32_t cookie, uint32_t length)
{
    HcaWorkQueue *queue = &hca_host_qp(&qp->object)->send;
    HcaHost *host = hca_host_of(&qp->object);

    if (is_new(queue, cookie)) {
        if (!read_wqe(host, queue, cookie, 0, sizeof(uint32_t))) {
            return HCA_FETCH_BROKEN;
        }
        if (!is_posted(qp, cookie, hca_cx3_card(host)->wqe)) {
            return HCA_FETCH_EMPTY;
        }
        atomic_thread_fence(memory_order_acquire);
    }
    return read_wqe(host, queue, cookie, 0, length) ? HCA_FETCH_OK
                                                    : HCA_FETCH_BROKEN;
}

HcaFetch hca_cx3_fetch_send(HcaQp *core, uint32_t cookie, HcaSendWork *work)
{
    HcaHost *host = hca_host_of(&core->object);
    HcaCx3Card *card = hca_cx3_card(host);
    HcaWorkQueue *queue = &hca_host_qp(&core->object)->send;
    HcaWqeDecoder decoder = {
        .qp = core,
        .work = work,
        .wqe = card->wqe,
        .inline_data = card->inline_data,
        .next = card->wqe,
        .skips_empty_inline = true,
    };
    uint32_t stride = hca_ring_stride(&queue->ring);
    uint32_t start = MIN(stride, CX3_BLOCK);
    HcaFetch fetch =
        queue->ring.pages ? read_start(core, cookie, start) : HCA_FETCH_EMPTY;
    uint32_t length;

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    length = cx3_get(card->wqe, SEGMENTS) * HCA_WQE_SEGMENT;
    /* Only the requests of raw packet QPs span several entries. */
    decoder.room =
        length <= stride << (hca_qp_is_raw(core) ? queue->ring.log_entries : 0)
            ? length
            : 0;
    if (!read_wqe(host, queue, cookie, start, (uint32_t)decoder.room)) {
        return HCA_FETCH_BROKEN;
    }
    work->next_cookie = cookie + hca_packets_in((uint32_t)decoder.room, stride);
    if (is_new(queue, cookie)) {
        queue->producer = queue->consumer = work->next_cookie;
    }
    if (!decode_wqe(&decoder)) {
        hca_rule_broken(host, HCA_RULE_WQE_LAYOUT,
                        "request %u of QP 0x%x, with opcode 0x%02x", cookie,
                        core->object.handle, cx3_get(card->wqe, OPCODE));
        return HCA_FETCH_MALFORMED;
    }
    return HCA_FETCH_OK;
}
