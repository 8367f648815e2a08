/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How commands describe rings, and how entries are handed over. */
#ifndef HCA_NATIVE_RING_H
#define HCA_NATIVE_RING_H

#include "model/common/ring.h"
#include "model/native/shared/command.h"

/* The length of an input of `size` bytes, with the ring's addresses added. */
uint64_t hca_native_ring_input_length(const struct hca_ring *layout,
                                      uint64_t size);

/* The input must be known to hold the addresses. Fails the command if unfit. */
bool hca_native_ring_init(HcaRing *ring, HcaCommand *command,
                          const struct hca_ring *layout,
                          const __le64 *addresses, const HcaRingLimits *limits);
/* The same, for the ring of a struct hca_resize_ring that replaces `old`. */
bool hca_native_ring_init_resized(HcaRing *ring, HcaCommand *command,
                                  const HcaRing *old, uint8_t max_log_entries);
/* Checks the address of a doorbell record, and returns it. */
uint64_t hca_command_record(HcaCommand *command, __le64 address);
/* Writes a CQE or an EQE, and fills in its last byte. */
bool hca_native_ring_produce(HcaHost *host, const HcaRing *ring, uint32_t count,
                             void *entry);

#endif
