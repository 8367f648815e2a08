/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies to and from on-demand regions, whose pages come and go. */
#ifndef HCA_MEMORY_ON_DEMAND_H
#define HCA_MEMORY_ON_DEMAND_H

#include "memory/access.h"

/* Moves the place on. It returns a page that it lacks in `miss`. */
bool hca_on_demand_copy(HcaMemoryCursor *cursor, uint8_t *data, uint32_t length,
                        bool write, HcaPageMiss *miss);
/* Likewise, but it only checks, and at most a burst. */
bool hca_on_demand_is_writable(const HcaMemoryCursor *cursor, uint32_t length,
                               HcaPageMiss *miss);

#endif
