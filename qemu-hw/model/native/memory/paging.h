/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand paging: the driver's page tables, and the commands for faults. */
#ifndef HCA_NATIVE_PAGING_H
#define HCA_NATIVE_PAGING_H

#include "memory/key.h"

bool hca_native_translate(const HcaKey *region, uint64_t first, uint32_t count,
                          uint64_t *entries);
bool hca_native_page_fault(HcaQp *qp, unsigned side);

#endif
