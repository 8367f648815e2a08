/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A link over two rings in memory, one a direction. The layout is part of the
 * cable protocol, and the peer may write anything into it at any time.
 */
#ifndef HCA_LINK_RING_H
#define HCA_LINK_RING_H

#include "link/link.h"
#include "link/link_socket.h"

#include <stdalign.h>
#include <stdatomic.h>

#define HCA_CACHE_LINE 64
#define HCA_RING_BYTES (1U << 20)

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
    uint8_t reserved[3];
} HcaRecord;

/* Starts zeroed. Positions count bytes, and do not wrap. */
typedef struct HcaCableRing {
    /* The writer's */
    alignas(HCA_CACHE_LINE) _Atomic uint64_t head;
    _Atomic uint32_t epoch; /* odd while enabled; grows with each change */
    _Atomic uint32_t abilities;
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

typedef struct HcaRingLink HcaRingLink;

/* What differs between the cables that are built on rings. */
typedef struct HcaRingMedium {
    /* Makes the peer call hca_ring_link_serve() soon. */
    void (*wake_peer)(HcaRingLink *end);
    /*
     * The peer corrupted a ring. The rings are detached, and may be unmapped.
     */
    void (*broken)(HcaRingLink *end, const char *cause);
    void (*free)(HcaRingLink *end);
    /* A cable within one process has the first; any other, the last two. */
    HcaRingLink *(*far_end)(HcaRingLink *end);
    void (*plug)(HcaRingLink *end);
    void (*unplug)(HcaRingLink *end);
} HcaRingMedium;

struct HcaRingLink {
    HcaLink link;
    HcaMachine *machine;
    const HcaRingMedium *medium;
    HcaTask *task;

    HcaCableRing *out; /* both NULL while detached */
    HcaCableRing *in;
    uint64_t out_head;
    uint64_t out_tail; /* when last read */
    uint64_t in_tail;
    uint64_t mark_base; /* bytes sent through earlier rings */
    uint64_t lost_mark;

    uint32_t epoch;
    uint32_t peer_epoch; /* when last read; 0 while detached or broken */
    const char *fault;
    bool carrier;     /* as the owner knows it */
    bool interrupted; /* the owner has yet to hear of a loss */
    bool paused;
    bool held;
    bool polled;
    bool reserved; /* in the ring, as opposed to in `sink` */
    bool unflushed;
    bool refused;  /* the owner awaits writable() */
    uint8_t *sink; /* takes payloads while there is no carrier */
    char *last_warning;
    HcaPausedPeers absence;      /* what this end tells */
    HcaPausedPeers paused_peers; /* what the watcher last heard of */

    /* See link_migration.c. */
    uint64_t lineage;
    uint64_t out_base; /* bytes of this lineage through earlier rings */
    uint64_t in_base;
    bool parked;
    bool unplugged;
    HcaTimer *migration_timer;
    HcaHistory told;
};

static inline uint32_t hca_record_size(uint32_t payload_length)
{
    return (uint32_t)sizeof(HcaRecord) +
           ((payload_length + HCA_CACHE_LINE - 1) & ~(HCA_CACHE_LINE - 1U));
}

static inline uint8_t *hca_record_at(HcaCableRing *ring, uint64_t position)
{
    return ring->data + position % HCA_RING_BYTES;
}

/* A ring in this process's own memory. */
HcaCableRing *hca_cable_ring_new(void);
void hca_cable_ring_free(HcaCableRing *ring);

/* `end` starts zeroed. */
void hca_ring_link_init(HcaRingLink *end, HcaMachine *machine,
                        const HcaRingMedium *medium);

/* The rings must be new. Neither of these calls the owner. */
void hca_ring_link_attach(HcaRingLink *end, HcaCableRing *out,
                          HcaCableRing *in);
void hca_ring_link_detach(HcaRingLink *end);

/* Attempts to connect repeat, and their warnings should not. Takes the line. */
void hca_ring_link_warn(HcaRingLink *end, char *line);

/* Does a bounded share of whatever there is to do. */
void hca_ring_link_serve(HcaRingLink *end);
void hca_ring_link_serve_soon(HcaRingLink *end);

#endif
