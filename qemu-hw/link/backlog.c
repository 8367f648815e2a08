/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies the frames that a peer has not yet taken, to move them to new rings.
 */
#include "link/backlog.h"

#include <string.h>

bool hca_backlog_copy(HcaRingLink *end, GByteArray *backlog)
{
    uint64_t position = atomic_load(&end->out->tail);

    if (position < end->out_tail || position > end->out_head) {
        return false;
    }
    while (position < end->out_head) {
        const uint8_t *record = hca_record_at(end->out, position);
        uint32_t length = ((const volatile HcaRecord *)record)->payload_length;

        if (length > HCA_MAX_BURST) {
            return false;
        }
        g_byte_array_append(backlog, record, hca_record_size(length));
        position += hca_record_size(length);
    }
    return position == end->out_head;
}

bool hca_backlog_is_sound(const uint8_t *bytes, size_t length)
{
    HcaRecord record;

    while (length >= sizeof(record)) {
        memcpy(&record, bytes, sizeof(record));
        if (record.payload_length > HCA_MAX_BURST ||
            record.header_length > HCA_MAX_HEADER ||
            hca_record_size(record.payload_length) > length) {
            return false;
        }
        bytes += hca_record_size(record.payload_length);
        length -= hca_record_size(record.payload_length);
    }
    return !length;
}

void hca_backlog_move(HcaRingLink *end, HcaCableRing *out, HcaCableRing *in,
                      const uint8_t *backlog, size_t length)
{
    if (length) {
        memcpy(out->data, backlog, length);
    }
    atomic_store(&out->head, length);
    end->mark_base += end->out_head - length;
    end->out_base += end->out_head - length;
    end->in_base += end->in_tail;
    end->out_head = length;
    end->out_tail = end->in_tail = 0;
    end->out = out;
    end->in = in;
    end->reserved = end->unflushed = false;
}

void hca_backlog_park(HcaRingLink *end, const uint8_t *backlog, size_t length)
{
    hca_backlog_move(end, hca_cable_ring_new(), hca_cable_ring_new(), backlog,
                     length);
    end->out->reader_paused = HCA_READER_LEAVES;
    end->parked = true;
}
