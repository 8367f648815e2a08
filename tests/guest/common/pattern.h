/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Seeded data. A key names an endless stream of bytes, any part of which can
 * be made or compared a word at a time, which keeps an emulated CPU fast.
 */
#ifndef GUEST_PATTERN_H
#define GUEST_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* Advances `state` and returns a well-mixed value. */
uint64_t random_next(uint64_t *state);
uint32_t random_below(uint64_t *state, uint32_t limit);

uint8_t pattern_byte(uint64_t key, size_t position);
void pattern_fill(uint8_t *data, size_t length, uint64_t key, size_t position);

/* Returns how many leading bytes match: `length` if all do. */
size_t pattern_match(const uint8_t *data, size_t length, uint64_t key,
                     size_t position);

#endif
