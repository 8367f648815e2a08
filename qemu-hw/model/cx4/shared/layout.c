/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes what commands and work requests share: page lists and SGEs. */
#include "model/cx4/shared/layout.h"

#define LENGTH_MASK 0x7fffffff

uint64_t *hca_cx4_decode_addresses(const uint8_t *addresses, uint32_t count)
{
    uint64_t *decoded = g_new(uint64_t, count);

    for (uint32_t i = 0; i < count; i++) {
        decoded[i] = hca_get64(addresses + i * sizeof(uint64_t));
    }
    return decoded;
}

HcaSge hca_cx4_decode_sge(const uint8_t segment[CX4_SEGMENT])
{
    return (HcaSge){
        .length = hca_get32(segment) & LENGTH_MASK,
        .key = hca_get32(segment + 4),
        .address = hca_get64(segment + 8),
    };
}
