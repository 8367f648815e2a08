/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a send WQE from its ring, and decodes it segment by segment. */
#include "model/native/queue/send_wqe.h"

#include "model/native/memory/integrity.h"
#include "model/native/queue/qp.h"
#include "model/native/queue/tag_matching.h"
#include "model/native/shared/state.h"

#include <hca/raw_packet.h>
#include <stdatomic.h>

#define DEFINED_FLAGS ((HCA_WQE_CHECKSUM << 1) - 1)
#define DEFINED_PLACEMENT (HCA_FLUSH_GLOBAL | HCA_FLUSH_PERSISTENT)

/* Walks over the copy of one entry. */
typedef struct Decoder {
    HcaQp *qp;
    HcaSendWork *work;
    const struct hca_wqe_control *control;
    const uint8_t *next;
    size_t room;
    uint16_t header_length;
} Decoder;

/* Returns false if the segment is malformed or does not fit. */
typedef bool Segment(Decoder *decoder);

typedef struct Format {
    HcaWorkOpcode opcode;
    Segment *segments[3];
} Format;

/* NULL if the entry ends first. */
static const void *next_segment(Decoder *decoder, size_t size)
{
    const uint8_t *segment = decoder->next;

    if (size > decoder->room) {
        return NULL;
    }
    decoder->next += size;
    decoder->room -= size;
    return segment;
}

static bool decode_datagram(Decoder *decoder)
{
    const struct hca_wqe_datagram *segment =
        next_segment(decoder, sizeof(*segment));
    HcaSendWork *work = decoder->work;
    uint16_t flags;

    if (!segment) {
        return false;
    }
    flags = hca_le16(segment->flags);
    work->datagram.lost_its_handle = flags & HCA_DATAGRAM_AH_DESTROYED;
    work->datagram.qpn = hca_le32(segment->qpn);
    work->datagram.qkey = hca_le32(segment->qkey);
    work->datagram.pkey_index = hca_le16(segment->pkey_index);
    work->datagram.mss = hca_le16(segment->mss);
    decoder->header_length = hca_le16(segment->header_length);
    return hca_decode_address(&work->datagram.address, &segment->av) &&
           !(flags & ~HCA_DATAGRAM_AH_DESTROYED);
}

static bool decode_frame(Decoder *decoder)
{
    const struct hca_wqe_frame *segment =
        next_segment(decoder, sizeof(*segment));
    HcaSendWork *work = decoder->work;

    if (!segment) {
        return false;
    }
    work->frame.insert_vlan = hca_le16(segment->flags) & HCA_FRAME_INSERT_VLAN;
    work->frame.vlan = hca_le16(segment->vlan);
    work->datagram.mss = hca_le16(segment->mss);
    decoder->header_length = hca_le16(segment->header_length);
    return !(hca_le16(segment->flags) & ~HCA_FRAME_INSERT_VLAN) &&
           HCA_IS_ZERO(segment->reserved);
}

static bool decode_destination(Decoder *decoder)
{
    if (hca_qp_is_raw(decoder->qp)) {
        return decode_frame(decoder);
    }
    return !hca_qp_is_datagram(decoder->qp) || decode_datagram(decoder);
}

static bool decode_lso_header(Decoder *decoder)
{
    size_t length = decoder->header_length;
    size_t padded =
        (length + HCA_WQE_ALIGN - 1) / HCA_WQE_ALIGN * HCA_WQE_ALIGN;

    decoder->work->inline_data = next_segment(decoder, padded);
    decoder->work->inline_length = decoder->header_length;
    return decoder->work->inline_data && length <= HCA_MAX_LSO_HEADER;
}

static bool decode_remote(Decoder *decoder)
{
    const struct hca_wqe_remote *segment =
        next_segment(decoder, sizeof(*segment));

    if (!segment) {
        return false;
    }
    decoder->work->remote.address = hca_le64(segment->address);
    decoder->work->remote.key = hca_le32(segment->key);
    return !segment->reserved;
}

static bool decode_atomic(Decoder *decoder)
{
    const struct hca_wqe_atomic *segment =
        next_segment(decoder, sizeof(*segment));

    if (!segment) {
        return false;
    }
    decoder->work->remote.swap_or_add = hca_le64(segment->swap_or_add);
    decoder->work->remote.compare = hca_le64(segment->compare);
    return true;
}

static bool decode_flush(Decoder *decoder)
{
    const struct hca_wqe_flush *segment =
        next_segment(decoder, sizeof(*segment));

    if (!segment) {
        return false;
    }
    decoder->work->remote.flush_length = hca_le32(segment->length);
    decoder->work->remote.flush_placement = segment->placement;
    decoder->work->remote.flush_whole_region = segment->whole_region;
    return !(segment->placement & ~DEFINED_PLACEMENT) &&
           segment->whole_region <= 1 && HCA_IS_ZERO(segment->reserved);
}

/* Only a privileged QP may make the device read at a DMA address. */
static bool read_page_list(HcaQp *qp, uint64_t address, uint32_t count)
{
    HcaHost *host = hca_host_of(&qp->object);

    return qp->params.privileged && count <= HCA_MAX_FAST_PAGES &&
           hca_host_read(host, address, hca_send_copy(host)->pages,
                         count * sizeof(__le64));
}

static bool decode_registration(Decoder *decoder)
{
    const struct hca_wqe_register *segment =
        next_segment(decoder, sizeof(*segment));
    HcaMapping *mapping = &decoder->work->mapping;
    HcaHost *host = hca_host_of(&decoder->qp->object);

    if (!segment || hca_le32(segment->access) & ~HCA_ACCESS_DEFINED ||
        !HCA_IS_ZERO(segment->reserved)) {
        return false;
    }
    decoder->work->key = hca_le32(segment->key);
    /* Without its pages the mapping stays empty, which the core refuses. */
    if (read_page_list(decoder->qp, hca_le64(segment->page_list),
                       hca_le32(segment->pages))) {
        hca_decode_pages(mapping, hca_send_copy(host)->pages,
                         hca_le32(segment->pages));
        hca_decode_access_and_iova(mapping, hca_le32(segment->access),
                                   hca_le64(segment->iova));
        mapping->length = hca_le64(segment->length);
        mapping->first_byte = hca_le32(segment->first_byte);
        mapping->log_page_size = segment->log_page_size;
    }
    return true;
}

static bool decode_integrity(Decoder *decoder)
{
    const struct hca_wqe_integrity *segment =
        next_segment(decoder, sizeof(*segment));
    HcaHost *host = hca_host_of(&decoder->qp->object);
    HcaIntegrityMapping *mapping = &hca_send_copy(host)->integrity;

    if (!segment || hca_le32(segment->access) & ~HCA_ACCESS_DEFINED) {
        return false;
    }
    decoder->work->key = hca_le32(segment->key);
    mapping->access = hca_decode_access(hca_le32(segment->access));
    if (decoder->qp->params.privileged &&
        hca_read_integrity_layout(host, hca_le64(segment->layout), mapping)) {
        decoder->work->integrity = mapping;
    }
    return true;
}

static bool decode_binding(Decoder *decoder)
{
    const struct hca_wqe_bind *segment =
        next_segment(decoder, sizeof(*segment));
    uint32_t access;

    if (!segment) {
        return false;
    }
    access = hca_le32(segment->access);
    decoder->work->key = hca_le32(segment->key);
    decoder->work->binding = (HcaBinding){
        .access = hca_decode_access(access),
        .zero_based = access & HCA_ACCESS_ZERO_BASED,
        .region_key = hca_le32(segment->region_key),
        .address = hca_le64(segment->address),
        .length = hca_le64(segment->length),
    };
    return !(access & ~HCA_ACCESS_DEFINED) && !segment->reserved;
}

/* On a connection, its completion could overtake those of earlier requests. */
static bool decode_tag(Decoder *decoder)
{
    const struct hca_wqe_tag *segment = next_segment(decoder, sizeof(*segment));

    return segment && hca_qp_is_datagram(decoder->qp) &&
           hca_native_decode_tag_operation(segment, decoder->work);
}

static bool is_inline(const Decoder *decoder)
{
    return decoder->control->flags & HCA_WQE_INLINE;
}

static bool decode_sges(Decoder *decoder)
{
    return !is_inline(decoder) &&
           hca_decode_sges(&decoder->work->data, decoder->next,
                           hca_le16(decoder->control->count), decoder->room);
}

static bool decode_data(Decoder *decoder)
{
    HcaSendWork *work = decoder->work;

    if (!is_inline(decoder)) {
        return decode_sges(decoder);
    }
    work->inline_length = hca_le16(decoder->control->count);
    work->inline_data = next_segment(decoder, work->inline_length);
    return work->inline_data;
}

static bool check_no_data(Decoder *decoder)
{
    return !decoder->control->count;
}

static const Format formats[] = {
    [HCA_WQE_SEND] = { HCA_WORK_SEND, { decode_destination, decode_data } },
    [HCA_WQE_SEND_IMMEDIATE] = { HCA_WORK_SEND_IMMEDIATE,
                                 { decode_destination, decode_data } },
    [HCA_WQE_SEND_INVALIDATE] = { HCA_WORK_SEND_INVALIDATE, { decode_data } },
    [HCA_WQE_WRITE] = { HCA_WORK_WRITE, { decode_remote, decode_data } },
    [HCA_WQE_WRITE_IMMEDIATE] = { HCA_WORK_WRITE_IMMEDIATE,
                                  { decode_remote, decode_data } },
    [HCA_WQE_READ] = { HCA_WORK_READ, { decode_remote, decode_sges } },
    [HCA_WQE_COMPARE_SWAP] = { HCA_WORK_COMPARE_SWAP,
                               { decode_remote, decode_atomic, decode_sges } },
    [HCA_WQE_FETCH_ADD] = { HCA_WORK_FETCH_ADD,
                            { decode_remote, decode_atomic, decode_sges } },
    [HCA_WQE_ATOMIC_WRITE] = { HCA_WORK_ATOMIC_WRITE,
                               { decode_remote, decode_data } },
    [HCA_WQE_FLUSH] = { HCA_WORK_FLUSH,
                        { decode_remote, decode_flush, check_no_data } },
    [HCA_WQE_LSO] = { HCA_WORK_LSO,
                      { decode_destination, decode_lso_header, decode_sges } },
    [HCA_WQE_REGISTER] = { HCA_WORK_REGISTER,
                           { check_no_data, decode_registration } },
    [HCA_WQE_INVALIDATE] = { HCA_WORK_INVALIDATE, { check_no_data } },
    [HCA_WQE_BIND] = { HCA_WORK_BIND, { check_no_data, decode_binding } },
    [HCA_WQE_REGISTER_INTEGRITY] = { HCA_WORK_REGISTER_INTEGRITY,
                                     { check_no_data, decode_integrity } },
    [HCA_WQE_TAG_ADD] = { HCA_WORK_TAG_ADD, { check_no_data, decode_tag } },
    [HCA_WQE_TAG_REMOVE] = { HCA_WORK_TAG_REMOVE,
                             { check_no_data, decode_tag } },
    [HCA_WQE_TAG_SYNC] = { HCA_WORK_TAG_SYNC, { check_no_data, decode_tag } },
};

static bool decode_wqe(HcaQp *qp, const HcaWqeCopy *copy, size_t stride,
                       HcaSendWork *work)
{
    const struct hca_wqe_control *control = (const void *)copy->bytes;
    Decoder decoder = {
        .qp = qp,
        .work = work,
        .control = control,
        .next = copy->bytes + sizeof(*control),
        .room = stride - sizeof(*control),
    };
    const Format *format;

    if (control->opcode >= G_N_ELEMENTS(formats) ||
        control->flags & ~DEFINED_FLAGS) {
        return false;
    }
    format = &formats[control->opcode];
    work->opcode = format->opcode;
    work->signaled = control->flags & HCA_WQE_SIGNALED;
    work->solicited = control->flags & HCA_WQE_SOLICITED;
    work->fence = control->flags & HCA_WQE_FENCE;
    work->checksum = control->flags & HCA_WQE_CHECKSUM;
    work->immediate = GUINT32_FROM_BE(control->immediate);
    work->key = hca_le32(control->invalidate_key);
    work->xrc_srq = hca_le32(control->xrc_srq);
    for (size_t i = 0;
         i < G_N_ELEMENTS(format->segments) && format->segments[i]; i++) {
        if (!format->segments[i](&decoder)) {
            return false;
        }
    }
    return format->segments[0];
}

HcaFetch hca_native_fetch_send(HcaQp *core, uint32_t cookie, HcaSendWork *work)
{
    HcaHost *host = hca_host_of(&core->object);
    HcaWorkQueue *queue = &hca_native_qp(&core->object)->base.send;
    HcaWqeCopy *copy = &hca_send_copy(host)->wqe;
    HcaFetch fetch = hca_native_queue_fetch(host, queue, cookie, copy);

    if (fetch != HCA_FETCH_OK) {
        return fetch;
    }
    work->next_cookie = cookie + 1;
    if (!decode_wqe(core, copy, hca_ring_stride(&queue->ring), work)) {
        hca_rule_broken(host, HCA_RULE_WQE_LAYOUT,
                        "request %u of QP 0x%x, with opcode 0x%02x", cookie,
                        core->object.handle, copy->bytes[0]);
        return HCA_FETCH_MALFORMED;
    }
    return HCA_FETCH_OK;
}

void hca_native_set_send_polled(HcaQp *core, HcaDoorbellMode polled)
{
    static const enum hca_send_polled codes[] = {
        [HCA_DOORBELL_REQUIRED] = HCA_POLLED_NOT,
        [HCA_DOORBELL_SUPPRESSED] = HCA_POLLED_SOON,
        [HCA_DOORBELL_DEFERRED] = HCA_POLLED_LATE,
    };
    HcaNativeQp *qp = hca_native_qp(&core->object);
    /* Strict mode must hear of each request when it is posted. */
    __le32 value =
        hca_le32(hca_qp_adapter(core)->strict ? HCA_POLLED_NOT : codes[polled]);

    if (!qp->base.send.ring.pages) {
        return;
    }
    /* A record out of reach shows when its producer count is next read. */
    hca_host_write(hca_host_of(&core->object),
                   qp->record +
                       offsetof(struct hca_doorbell_record, send_polled),
                   &value, sizeof(value));
    if (polled == HCA_DOORBELL_REQUIRED) {
        /* Either the guest sees this, or the next read sees its request. */
        atomic_thread_fence(memory_order_seq_cst);
    }
}
