/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies to and from on-demand regions, whose pages come and go. */
#ifndef HCA_CORE_ON_DEMAND_H
#define HCA_CORE_ON_DEMAND_H

#include "core/memory.h"

/* Moves the place on. A page that it misses is noted in the function. */
bool hca_on_demand_copy(HcaPlace *place, uint8_t *data, uint32_t length,
                        bool write);
/* Likewise, but it only checks, and at most a burst. */
bool hca_on_demand_is_writable(const HcaPlace *place, uint32_t length);

#endif
