/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Frames as records in a ring. The layout is part of the cable protocol, and
 * the peer may write anything into it at any time.
 */
#ifndef HCA_LINK_RECORD_H
#define HCA_LINK_RECORD_H

#include "link/link.h"

#include <stdalign.h>
#include <stdatomic.h>

#define HCA_CACHE_LINE 64
#define HCA_RING_BYTES (1U << 20)
/* Room that only ACKs and SMPs may use, so that a full ring cannot deadlock. */
#define HCA_URGENT_RESERVE (HCA_RING_BYTES / 8)
/* A refused writer waits until no more than this is in the ring. */
#define HCA_LOW_WATER (HCA_RING_BYTES / 2)
/* These bound one batch, so that a fast sender cannot starve other work. */
#define HCA_BATCH_BYTES (HCA_RING_BYTES / 4)
#define HCA_BATCH_RECORDS 256

/* In `reader_paused`: the reader hangs up to migrate, and will be back. */
#define HCA_READER_LEAVES 2

/* Its payload follows it, padded to whole cache lines. */
typedef struct HcaRecord {
    uint32_t session; /* the sum of both epochs, as the writer saw them */
    uint32_t payload_length;
    uint16_t burst_mtu;
    uint16_t header_length;
    uint8_t header[HCA_MAX_HEADER];
    uint8_t hops;
    uint8_t shortcut;
    uint8_t reserved[2];
} HcaRecord;

/* Starts zeroed. Positions count bytes, and do not wrap. */
typedef struct HcaCableRing {
    /* The writer's */
    alignas(HCA_CACHE_LINE) _Atomic uint64_t head;
    _Atomic uint32_t epoch; /* odd while enabled; grows with each change */
    _Atomic uint32_t abilities;
    _Atomic uint32_t takes_shortcuts;
    /* The reader's */
    alignas(HCA_CACHE_LINE) _Atomic uint64_t tail;
    _Atomic uint32_t reader_paused;
    HcaPausedPeers absence; /* a change always wakes the writer */
    /* Each is set by the one who wants waking, and cleared by the waker. */
    alignas(HCA_CACHE_LINE) _Atomic uint32_t reader_sleeps;
    alignas(HCA_CACHE_LINE) _Atomic uint32_t writer_waits;
    /* A record that begins near the end runs on, so that it is in one piece. */
    alignas(HCA_CACHE_LINE)
        uint8_t data[HCA_RING_BYTES + sizeof(HcaRecord) + HCA_MAX_BURST];
} HcaCableRing;

G_STATIC_ASSERT(sizeof(HcaRecord) == 128);
G_STATIC_ASSERT(offsetof(HcaCableRing, data) == 256);
G_STATIC_ASSERT(ATOMIC_LLONG_LOCK_FREE == 2);

#define HCA_ACQUIRE(field) atomic_load_explicit(&(field), memory_order_acquire)
#define HCA_RELEASE(field, value) \
    atomic_store_explicit(&(field), value, memory_order_release)

static inline uint32_t hca_record_size(uint32_t payload_length)
{
    return (uint32_t)sizeof(HcaRecord) +
           ((payload_length + HCA_CACHE_LINE - 1) & ~(HCA_CACHE_LINE - 1U));
}

static inline uint8_t *hca_record_at(HcaCableRing *ring, uint64_t position)
{
    return ring->data + position % HCA_RING_BYTES;
}

static inline uint8_t *hca_payload_at(HcaCableRing *ring, uint64_t position)
{
    return hca_record_at(ring, position) + sizeof(HcaRecord);
}

/* The most that a ring may hold, if it is to take such a payload as well. */
static inline uint64_t hca_backlog_limit(uint32_t length, bool urgent)
{
    return HCA_RING_BYTES - (urgent ? 0 : HCA_URGENT_RESERVE) -
           hca_record_size(length);
}

/* All but the payload. */
static inline void hca_record_write(HcaCableRing *ring, uint64_t position,
                                    const HcaFrame *frame, uint32_t session)
{
    HcaRecord record = {
        .session = session,
        .payload_length = frame->payload_length,
        .burst_mtu = frame->burst_mtu,
        .header_length = frame->header_length,
        .hops = frame->trail.hops,
        .shortcut = frame->trail.shortcut,
    };

    memcpy(record.header, frame->header, frame->header_length);
    memcpy(hca_record_at(ring, position), &record, sizeof(record));
}

/* False unless a sound record starts at `position`, and ends by `head`. */
static inline bool hca_record_read(HcaCableRing *ring, uint64_t position,
                                   uint64_t head, HcaFrame *frame,
                                   uint32_t *session)
{
    HcaRecord record;

    memcpy(&record, hca_record_at(ring, position), sizeof(record));
    /* The compiler must not read the shared original in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    frame->payload = hca_payload_at(ring, position);
    frame->payload_length = record.payload_length;
    frame->burst_mtu = record.burst_mtu;
    frame->header_length = record.header_length;
    frame->trail =
        (HcaTrail){ .hops = record.hops, .shortcut = record.shortcut };
    memcpy(frame->header, record.header, sizeof(frame->header));
    *session = record.session;
    return record.payload_length <= HCA_MAX_BURST &&
           record.header_length <= HCA_MAX_HEADER &&
           hca_record_size(record.payload_length) <= head - position;
}

/*
 * One side asks and then looks for work; the other publishes work and then
 * looks for the request. The fences make at least one of them see the other.
 */
static inline void hca_wakeup_request(_Atomic uint32_t *request)
{
    HCA_RELEASE(*request, 1);
    atomic_thread_fence(memory_order_seq_cst);
}

/* Returns whether the peer is to be woken. */
static inline bool hca_wakeup_take(_Atomic uint32_t *request)
{
    atomic_thread_fence(memory_order_seq_cst);
    return HCA_ACQUIRE(*request) && atomic_exchange(request, 0);
}

/* A store would take the line from the peer's cache. */
static inline void hca_wakeup_cancel(_Atomic uint32_t *request)
{
    if (HCA_ACQUIRE(*request)) {
        HCA_RELEASE(*request, 0);
    }
}

#endif
