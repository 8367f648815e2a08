/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the entries of a ring lie in the guest's memory. */
#ifndef HCA_NATIVE_RING_H
#define HCA_NATIVE_RING_H

#include "native/command.h"

typedef struct HcaRing {
    uint64_t *pages; /* NULL for a ring that is absent */
    uint32_t page_count;
    uint8_t log_page_size;
    uint8_t log_entries;
    uint8_t log_stride;
} HcaRing;

typedef struct HcaRingLimits {
    uint8_t min_log_stride;
    uint8_t max_log_stride;
    uint8_t max_log_entries;
} HcaRingLimits;

/* The length of an input of `size` bytes, with the ring's addresses added. */
uint64_t hca_ring_input_length(const struct hca_ring *layout, uint64_t size);

/* The input must be known to hold the addresses. Fails the command if unfit. */
bool hca_ring_init(HcaRing *ring, HcaCommand *command,
                   const struct hca_ring *layout, const __le64 *addresses,
                   const HcaRingLimits *limits);
/* The same, for the ring of a struct hca_resize_ring that replaces `old`. */
bool hca_ring_init_resized(HcaRing *ring, HcaCommand *command,
                           const HcaRing *old, uint8_t max_log_entries);
void hca_ring_fini(HcaRing *ring);
/* For one that was loaded. False if it is absent. */
bool hca_ring_is_within(const HcaRing *ring, const HcaRingLimits *limits);
/* Moves `ring` into `old` and frees that, if `object` can pay the difference.
 */
bool hca_ring_replace(HcaRing *old, HcaRing *ring, HcaCommand *command,
                      HcaObject *object);

/* Checks the address of a doorbell record, and returns it. */
uint64_t hca_command_record(HcaCommand *command, __le64 address);
/* Reads a count of a doorbell record, before anything that it announces. */
bool hca_record_read(HcaNative *native, uint64_t address, uint32_t *count);

/* Writes a CQE or an EQE, and fills in its last byte. */
bool hca_ring_produce(HcaNative *native, const HcaRing *ring, uint32_t count,
                      void *entry);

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
    uint32_t offset = (count & (hca_ring_entries(ring) - 1))
                      << ring->log_stride;

    return ring->pages[offset >> ring->log_page_size] +
           (offset & ((1U << ring->log_page_size) - 1));
}

#endif
