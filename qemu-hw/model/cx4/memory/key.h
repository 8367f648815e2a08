/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The context of a memory key, as commands and UMR work requests give it. */
#ifndef HCA_CX4_KEY_H
#define HCA_CX4_KEY_H

#include "memory/mutable_key.h"
#include "model/cx4/shared/layout.h"

#define CX4_KEY_QPN CX4_FIELD(0x020, 24)

/* Returns the bits of the mask that it does not know. */
uint64_t hca_cx4_decode_key(const uint8_t *context, uint64_t mask,
                            HcaKeyUpdate *update);
/*
 * Sets `*entries` to what the update then points to, for the caller to free.
 * Returns false if the list is malformed.
 */
bool hca_cx4_decode_key_entries(const HcaKey *key, const uint8_t *list,
                                uint32_t segments, HcaKeyUpdate *update,
                                void **entries);
unsigned hca_cx4_entries_per_segment(const HcaKey *key);

#endif
