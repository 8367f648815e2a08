/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Bytes as a test spells them out: pairs of hex digits, and any spaces. */
#ifndef HCA_TEST_HEX_H
#define HCA_TEST_HEX_H

#include <stddef.h>
#include <stdint.h>

/* Returns the number of bytes. */
size_t hex_read(const char *hex, uint8_t *bytes, size_t room);
/* The bytes must begin with those spelled out, and be zero after them. */
void hex_assert(const uint8_t *bytes, size_t length, const char *hex);

#endif
