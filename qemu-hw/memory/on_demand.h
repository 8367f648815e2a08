/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the pages that on-demand keys lack, and copies through page tables. */
#ifndef HCA_MEMORY_ON_DEMAND_H
#define HCA_MEMORY_ON_DEMAND_H

#include "memory/access.h"

/* An on-demand indirect key counts its misses in pages of this size. */
#define HCA_LOG_INDIRECT_PAGE 12

static inline uint8_t hca_key_log_miss_size(const HcaKey *key)
{
    return key->indirect ? HCA_LOG_INDIRECT_PAGE : key->log_page_size;
}

/* Of an access to `length` bytes, the first `present` pages were there. */
void hca_note_miss(const HcaMemoryCursor *cursor, uint32_t length,
                   uint32_t present, bool write, HcaPageMiss *miss);
/*
 * An on-demand indirect key stands for the regions in its list. This makes a
 * miss in `part`, which starts at the cursor, one of the cursor's own key.
 */
void hca_adopt_miss(const HcaMemoryCursor *cursor, const HcaSge *part,
                    HcaPageMiss *miss);

/*
 * For a table region. Moves the cursor on, and returns a page that it lacks in
 * `miss`. Without `data`, it only checks the pages.
 */
bool hca_on_demand_copy(HcaMemoryCursor *cursor, uint8_t *data, uint32_t length,
                        bool write, HcaPageMiss *miss);

#endif
