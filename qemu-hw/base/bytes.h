/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Big-endian fields at any alignment. */
#ifndef HCA_BASE_BYTES_H
#define HCA_BASE_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t hca_get16(const uint8_t *p)
{
    return (uint16_t)(p[0] << 8 | p[1]);
}

static inline uint32_t hca_get24(const uint8_t *p)
{
    return (uint32_t)p[0] << 16 | hca_get16(p + 1);
}

static inline uint32_t hca_get32(const uint8_t *p)
{
    return (uint32_t)hca_get16(p) << 16 | hca_get16(p + 2);
}

static inline uint64_t hca_get64(const uint8_t *p)
{
    return (uint64_t)hca_get32(p) << 32 | hca_get32(p + 4);
}

static inline void hca_put16(uint8_t *p, uint16_t value)
{
    p[0] = (uint8_t)(value >> 8);
    p[1] = (uint8_t)value;
}

static inline void hca_put24(uint8_t *p, uint32_t value)
{
    p[0] = (uint8_t)(value >> 16);
    hca_put16(p + 1, (uint16_t)value);
}

static inline void hca_put32(uint8_t *p, uint32_t value)
{
    hca_put16(p, (uint16_t)(value >> 16));
    hca_put16(p + 2, (uint16_t)value);
}

static inline void hca_put64(uint8_t *p, uint64_t value)
{
    hca_put32(p, (uint32_t)(value >> 32));
    hca_put32(p + 4, (uint32_t)value);
}

static inline bool hca_is_zero(const void *bytes, size_t length)
{
    const uint8_t *first = bytes;

    return !length || (!*first && memcmp(first, first + 1, length - 1) == 0);
}

#endif
