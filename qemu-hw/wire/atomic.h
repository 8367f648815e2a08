/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The arithmetic of masked atomics. */
#ifndef HCA_WIRE_ATOMIC_H
#define HCA_WIRE_ATOMIC_H

#include "wire/opcode.h"

/* No carry leaves the top bit of a field. */
static inline uint64_t hca_add_fields(uint64_t a, uint64_t b, uint64_t tops)
{
    return ((a & ~tops) + (b & ~tops)) ^ ((a ^ b) & tops);
}

/*
 * For more than 8 bytes. Memory is a little-endian number, and each operand has
 * big-endian words in the same order. Returns false if a comparison fails.
 */
bool hca_large_atomic(HcaOperation operation, const uint8_t *operands,
                      uint32_t size, const uint64_t *old, uint64_t *new);

#endif
