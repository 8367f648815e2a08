/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the entries of a ring lie in the guest's memory. */
#ifndef HCA_MODEL_COMMON_RING_H
#define HCA_MODEL_COMMON_RING_H

#include "model/common/command.h"

typedef struct HcaRing {
    uint64_t *pages; /* NULL for a ring that is absent */
    uint32_t page_count;
    uint32_t offset; /* of the first entry in the first page */
    uint8_t log_page_size;
    uint8_t log_entries;
    uint8_t log_stride;
} HcaRing;

/* How many pages the sizes and the offset call for. */
uint32_t hca_ring_pages_needed(const HcaRing *ring);
/* `condition` is about a ring's layout, and `complaint` says what is wrong. */
bool hca_ring_require(HcaCommand *command, bool condition,
                      const char *complaint);
/* These check a ring that a command describes: first without its pages. */
bool hca_ring_check_sizes(const HcaRing *ring, HcaCommand *command,
                          const HcaRingLimits *limits);
bool hca_ring_check_pages(const HcaRing *ring, HcaCommand *command);
void hca_ring_fini(HcaRing *ring);
/* For one that was loaded. False if it is absent. */
bool hca_ring_fits_limits(const HcaRing *ring, const HcaRingLimits *limits);
/*
 * Moves `ring` into `old` and frees that, if `object` can pay the difference.
 */
bool hca_ring_replace(HcaRing *old, HcaRing *ring, HcaCommand *command,
                      HcaObject *object);

/* Reads a count of a doorbell record, before anything that it announces. */
bool hca_doorbell_record_read(HcaHost *host, uint64_t address, uint8_t word[4]);

/* Of a CQ or an EQ. */
bool hca_ring_publish(HcaHost *host, uint64_t address, const void *entry,
                      size_t length);

static inline uint32_t hca_ring_entries(const HcaRing *ring)
{
    return 1U << ring->log_entries;
}

static inline uint32_t hca_ring_stride(const HcaRing *ring)
{
    return 1U << ring->log_stride;
}

/* What it costs the host. */
static inline size_t hca_ring_size(const HcaRing *ring)
{
    return ring->page_count * sizeof(*ring->pages);
}

/* No entry crosses a page. */
static inline uint64_t hca_ring_address(const HcaRing *ring, uint32_t count)
{
    uint32_t offset = ring->offset + ((count & (hca_ring_entries(ring) - 1))
                                      << ring->log_stride);

    return ring->pages[offset >> ring->log_page_size] +
           (offset & ((1U << ring->log_page_size) - 1));
}

#endif
