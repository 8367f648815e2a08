/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Integrity regions and signed list keys. Requests address their bytes as they
 * are on the wire, and each access converts between that and memory's form.
 */
#ifndef HCA_MEMORY_INTEGRITY_H
#define HCA_MEMORY_INTEGRITY_H

#include "memory/access.h"

/* The longest block, with the tuples that it has if the other is shorter. */
#define HCA_MAX_INTEGRITY_UNIT \
    (HCA_DIF_LARGEST_BLOCK +   \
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

/* For a list key, whose entries hold the tuples behind their blocks. */
bool hca_signature_is_valid(const HcaSignature *signature);
uint64_t hca_signature_wire_length(const HcaSignature *signature,
                                   uint64_t memory_length);
void hca_integrity_update(HcaIntegrity *integrity, const HcaKeyUpdate *update);

/*
 * The range lies within the key. This fails where memory is out of reach, but
 * not for a bad tuple. A write also fails if it leaves a gap in a unit. Without
 * `data`, it only checks a list key's pages.
 */
bool hca_integrity_copy(HcaMemoryCursor *cursor, uint8_t *data, uint32_t length,
                        bool write, HcaPageMiss *miss);

#endif
