/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * T10 protection information: after each block, a tuple of guard, application
 * tag and reference tag, all big-endian. A tuple may also be just a CRC-32.
 */
#ifndef HCA_WIRE_DIF_H
#define HCA_WIRE_DIF_H

#include <stdbool.h>
#include <stdint.h>

#define HCA_DIF_TUPLE 8
#define HCA_DIF_SMALL_BLOCK 512
#define HCA_DIF_LARGE_BLOCK 4096
#define HCA_DIF_LARGEST_BLOCK 4160

typedef enum HcaDifGuard {
    HCA_DIF_NONE, /* the domain has no tuples */
    HCA_DIF_CRC,
    HCA_DIF_IP_CHECKSUM,
    /* These are the whole tuple. A seed other than 0 stands for all ones. */
    HCA_DIF_CRC32,
    HCA_DIF_CRC32C,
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

/* Whether it is plain T10-DIF, on blocks of 512 or 4096 bytes. */
bool hca_dif_domain_is_valid(const HcaDifDomain *domain);
uint32_t hca_dif_tuple_size(const HcaDifDomain *domain);
/* Takes the seed and the tags from a tuple that is read as one number. */
void hca_dif_set_start(HcaDifDomain *domain, uint64_t tuple);
/* Here and below, a tuple of any size has room for HCA_DIF_TUPLE bytes. */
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
/*
 * The same, where the bytes in `byte_mask` pass through. Its bit 7 selects the
 * tuple's first byte, and bit 0 its last.
 */
void hca_dif_copy(const HcaDifDomain *to, uint8_t byte_mask, const uint8_t *old,
                  uint32_t block, const uint8_t *data, uint8_t *tuple);
bool hca_dif_verify(const HcaDifDomain *domain, uint8_t byte_mask,
                    uint32_t block, const uint8_t *data, const uint8_t *tuple,
                    HcaDifError *error);

#endif
