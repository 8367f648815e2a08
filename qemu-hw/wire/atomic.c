/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Masked sums and swaps of 16 to 256 bytes. */
#include "wire/atomic.h"

#include "base/bytes.h"

#include <glib.h>

/* The operands of a sum, and of a swap. */
enum {
    ADDEND,
    FIELD_TOPS,
};

enum {
    SWAP,
    COMPARE,
    SWAP_MASK,
    COMPARE_MASK,
};

static uint64_t word_of(const uint8_t *operands, size_t size, size_t operand,
                        size_t word)
{
    return hca_get64(operands + operand * size + word * sizeof(uint64_t));
}

static void add(const uint8_t *operands, uint32_t size, const uint64_t *old,
                uint64_t *new)
{
    bool carry = false;

    for (size_t i = 0; i < size / sizeof(*old); i++) {
        uint64_t tops = word_of(operands, size, FIELD_TOPS, i);
        uint64_t a = word_of(operands, size, ADDEND, i);
        uint64_t b = GUINT64_FROM_LE(old[i]);
        uint64_t sum = (a & ~tops) + (b & ~tops) + carry;

        carry = carry ? sum <= (a & ~tops) : sum < (a & ~tops);
        new[i] = GUINT64_TO_LE(sum ^ ((a ^ b) & tops));
    }
}

static bool swap(const uint8_t *operands, uint32_t size, const uint64_t *old,
                 uint64_t *new)
{
    for (size_t i = 0; i < size / sizeof(*old); i++) {
        uint64_t mask = word_of(operands, size, SWAP_MASK, i);
        uint64_t word = GUINT64_FROM_LE(old[i]);

        if ((word ^ word_of(operands, size, COMPARE, i)) &
            word_of(operands, size, COMPARE_MASK, i)) {
            return false;
        }
        new[i] = GUINT64_TO_LE((word & ~mask) |
                               (word_of(operands, size, SWAP, i) & mask));
    }
    return true;
}

bool hca_large_atomic(HcaOperation operation, const uint8_t *operands,
                      uint32_t size, const uint64_t *old, uint64_t *new)
{
    if (operation != HCA_OP_FETCH_ADD) {
        return swap(operands, size, old, new);
    }
    add(operands, size, old, new);
    return true;
}
