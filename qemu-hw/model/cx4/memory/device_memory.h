/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Device memory, which mlx5 calls MEMIC. Its addresses are offsets in the BAR.
 */
#ifndef HCA_CX4_DEVICE_MEMORY_H
#define HCA_CX4_DEVICE_MEMORY_H

#include "model/cx4/shared/state.h"

bool hca_cx4_memic_is_allocated(HcaHost *host, uint64_t address,
                                uint64_t length);

/* The windows of its atomic operations. The memory itself is RAM. */
uint32_t hca_cx4_read_memic(HcaHost *host, uint64_t offset, unsigned size);
void hca_cx4_write_memic(HcaHost *host, uint64_t offset, uint64_t value,
                         unsigned size);

#endif
