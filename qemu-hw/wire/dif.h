/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * T10 protection information: after each block, a tuple of guard, application
 * tag and reference tag, all big-endian.
 */
#ifndef HCA_WIRE_DIF_H
#define HCA_WIRE_DIF_H

#include <stdbool.h>
#include <stdint.h>

#define HCA_DIF_TUPLE 8
#define HCA_DIF_SMALL_BLOCK 512
#define HCA_DIF_LARGE_BLOCK 4096

typedef enum HcaDifGuard {
    HCA_DIF_NONE, /* the domain has no tuples */
    HCA_DIF_CRC,
    HCA_DIF_IP_CHECKSUM,
} HcaDifGuard;

/* How blocks are protected in one place: in memory, or on the wire. */
typedef struct HcaDifDomain {
    HcaDifGuard guard;
    uint16_t block_size;
    uint16_t seed;
    uint16_t application_tag;
    uint16_t application_mask; /* the bits that are checked */
    uint32_t reference_tag;    /* of block 0 */
    bool counts;               /* the reference tag grows with each block */
    /* A block is not checked if the tags named here are all ones. */
    bool application_escape;
    bool reference_escape;
} HcaDifDomain;

typedef enum HcaDifField {
    HCA_DIF_GUARD,
    HCA_DIF_APPLICATION_TAG,
    HCA_DIF_REFERENCE_TAG,
    HCA_DIF_FIELDS,
} HcaDifField;

typedef struct HcaDifError {
    HcaDifField field;
    uint64_t offset;   /* of the block, counting the tuples before it */
    uint32_t carried;  /* in the tuple */
    uint32_t computed; /* from the data or the domain */
} HcaDifError;

bool hca_dif_domain_is_valid(const HcaDifDomain *domain);
uint16_t hca_dif_guard(HcaDifGuard guard, uint16_t seed, const uint8_t *data,
                       uint32_t length);
void hca_dif_generate(const HcaDifDomain *domain, uint32_t block,
                      const uint8_t *data, uint8_t *tuple);
/*
 * Makes the tuple for `to` from one of `from`, whose blocks are as long. Fields
 * on which the domains agree pass through, right or wrong.
 */
void hca_dif_convert(const HcaDifDomain *from, const uint8_t *old,
                     const HcaDifDomain *to, uint32_t block,
                     const uint8_t *data, uint8_t *tuple);
/* Bit 7 of `byte_mask` selects the tuple's first byte, and bit 0 its last. */
bool hca_dif_verify(const HcaDifDomain *domain, uint8_t byte_mask,
                    uint32_t block, const uint8_t *data, const uint8_t *tuple,
                    HcaDifError *error);

#endif
