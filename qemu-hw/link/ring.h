/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A link over two rings in memory, one a direction. */
#ifndef HCA_LINK_RING_H
#define HCA_LINK_RING_H

#include "link/link_socket.h"
#include "link/record.h"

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
    /* Brings the rings up to date. NULL if the peer writes them itself. */
    void (*fetch)(HcaRingLink *end);
    /* A cable within one process has the first; any other, the last two. */
    HcaRingLink *(*far_end)(HcaRingLink *end);
    void (*plug)(HcaRingLink *end);
    void (*unplug)(HcaRingLink *end);
    /* NULL unless the cable can pass descriptors. */
    bool (*tell_of_shortcut)(HcaRingLink *end, const HcaShortcutTerms *terms,
                             const int *fds);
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
