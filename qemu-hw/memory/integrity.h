/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Integrity regions. Requests address their bytes as they are on the wire, and
 * each access converts between that and how they lie in memory.
 */
#ifndef HCA_MEMORY_INTEGRITY_H
#define HCA_MEMORY_INTEGRITY_H

#include "memory/key.h"

/* The longest block, with the tuples that it has if the other is shorter. */
#define HCA_MAX_INTEGRITY_UNIT \
    (HCA_DIF_LARGE_BLOCK +     \
     HCA_DIF_LARGE_BLOCK / HCA_DIF_SMALL_BLOCK * HCA_DIF_TUPLE)

struct HcaIntegrity {
    HcaSignature signature;
    bool failed; /* only a registration's first error is reported */
    /* A unit that is being written: the longer of the domains' blocks. */
    uint32_t unit;
    uint32_t received;
    uint8_t unit_bytes[HCA_MAX_INTEGRITY_UNIT];

    uint32_t capacity;
    HcaExtent extents[]; /* those of data, then those of tuples */
};

size_t hca_integrity_size(uint32_t capacity);
HcaIntegrity *hca_integrity_new(uint32_t capacity);
/* False, with nothing changed, if they do not describe whole blocks. */
bool hca_integrity_map(HcaIntegrity *integrity, const HcaSignature *signature,
                       const HcaExtent *extents, uint64_t *wire_length);

/*
 * The range lies within the region. Both fail where memory is out of reach, but
 * not for a bad tuple. A write also fails if it leaves a gap in a unit.
 */
bool hca_integrity_read(HcaKey *key, uint64_t offset, uint8_t *data,
                        uint32_t length);
bool hca_integrity_write(HcaKey *key, uint64_t offset, const uint8_t *data,
                         uint32_t length);

#endif
