/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * The base of the queue logic that the kernel driver and the provider share.
 * Its functions that can fail return zero or a negative error number.
 */
#ifndef HCA_RING_H
#define HCA_RING_H

#ifdef __KERNEL__
#include "hca_env_kernel.h"
#else
#include "hca_env_user.h"
#endif

#include <hca/capabilities.h>
#include <hca/commands.h>
#include <hca/registers.h>

#include "hca_abi.h"

#define HCA_MAX_PORTS 2

static inline bool hca_port_is_ethernet(const struct hca_abi_limits *limits,
					__u32 port)
{
	return port - 1 < HCA_MAX_PORTS &&
	       limits->ethernet_ports & 1U << (port - 1);
}

/* A ring as the CPU sees it. */
struct hca_entries {
	struct hca_memory memory;
	__u32 count; /* a power of two, or 0 if there is no ring */
	__u8 log_stride;
};

static inline __u8 hca_log2_ceil(__u32 value)
{
	return value > 1 ? 32 - __builtin_clz(value - 1) : 0;
}

static inline void hca_ring_calc_size(struct hca_entries *ring, __u32 entries,
				      __u32 entry_size)
{
	ring->count = 1U << hca_log2_ceil(entries);
	ring->log_stride = hca_log2_ceil(entry_size);
}

static inline size_t hca_ring_bytes(const struct hca_entries *ring)
{
	return (size_t)ring->count << ring->log_stride;
}

static inline __u32 hca_ring_index(const struct hca_entries *ring, __u32 count)
{
	return count & (ring->count - 1);
}

static inline void *hca_ring_entry(const struct hca_entries *ring, __u32 count)
{
	return hca_memory_at(&ring->memory, hca_ring_index(ring, count)
						    << ring->log_stride);
}

/* The owner byte that the device gives to entry `count` of a CQ or EQ. */
static inline __u8 hca_ring_owner(const struct hca_entries *ring, __u32 count)
{
	return HCA_ENTRY_VALID | (count & ring->count ? HCA_ENTRY_PHASE : 0);
}

/* Entry `count` of a CQ or EQ, or NULL if the device has not written it. */
static inline void *hca_ring_written(const struct hca_entries *ring,
				     __u32 count)
{
	__u8 *entry = hca_ring_entry(ring, count);
	__u8 owner = hca_load(entry[(1U << ring->log_stride) - 1]);

	if ((owner & (HCA_ENTRY_VALID | HCA_ENTRY_PHASE)) !=
	    hca_ring_owner(ring, count))
		return NULL;
	hca_read_barrier();
	return entry;
}

/* Sets a count of a doorbell record, after all accesses to its entries. */
static inline void hca_publish(__le32 *field, __u32 count)
{
	hca_release_barrier();
	hca_store(*field, cpu_to_le32(count));
}

static inline void hca_write_sges(struct hca_sge *to,
				  const struct hca_verb_sge *from, __u32 count)
{
	for (; count; count--, to++, from++) {
		to->address = cpu_to_le64(from->addr);
		to->length = cpu_to_le32(from->length);
		to->key = cpu_to_le32(from->lkey);
	}
}

#endif
