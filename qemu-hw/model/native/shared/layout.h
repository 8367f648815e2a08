/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fields that commands and work requests share, to and from the core's form. */
#ifndef HCA_NATIVE_LAYOUT_H
#define HCA_NATIVE_LAYOUT_H

#include "base/bytes.h"
#include "function/work.h"

#include <hca/queues.h>

#define HCA_ACCESS_DEFINED ((HCA_ACCESS_RELAXED_ORDERING << 1) - 1)

/* For a value that passes between the guest and the core unchanged. */
#define HCA_SAME(guest, core) G_STATIC_ASSERT((int)(guest) == (int)(core))

#define HCA_IS_ZERO(field) hca_is_zero(&(field), sizeof(field))

/* These convert in either direction. */
static inline uint16_t hca_le16(uint16_t value)
{
    return GUINT16_FROM_LE(value);
}

static inline uint32_t hca_le32(uint32_t value)
{
    return GUINT32_FROM_LE(value);
}

static inline uint64_t hca_le64(uint64_t value)
{
    return GUINT64_FROM_LE(value);
}

/* HCA_ACCESS_ZERO_BASED is no right, and is left out. */
unsigned hca_decode_access(uint32_t access);
uint32_t hca_encode_access(unsigned rights);
/* Sets the rights and the address of the first byte. */
void hca_decode_access_and_iova(HcaMapping *mapping, uint32_t access,
                                uint64_t iova);
/* Converts the entries in place, and lends them to the mapping. */
void hca_decode_pages(HcaMapping *mapping, void *entries, uint32_t count);

/* Returns false if a reserved field or an undefined bit is set. */
bool hca_decode_address(HcaAddress *address,
                        const struct hca_address_vector *av);
void hca_encode_address(struct hca_address_vector *av,
                        const HcaAddress *address);

/* Returns false if there are too many, or more than `room` bytes of them. */
bool hca_decode_sges(HcaScatter *scatter, const void *entries, uint32_t count,
                     size_t room);

/* The caller frees them. */
uint64_t *hca_decode_addresses(const __le64 *addresses, uint32_t count);

#endif
