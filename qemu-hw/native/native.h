/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The native host interface of one PCI function, as its PCI glue sees it. */
#ifndef HCA_NATIVE_NATIVE_H
#define HCA_NATIVE_NATIVE_H

#include "core/adapter.h"

#define HCA_DOORBELL_BAR_SIZE (4U << 20)
#define HCA_DEVICE_MEMORY_SIZE (1U << 20)

typedef struct HcaNative HcaNative;

/*
 * `index` is 0 for the PF, and N + 1 for VF N. `device_memory` has
 * HCA_DEVICE_MEMORY_SIZE bytes, or is NULL.
 */
HcaNative *hca_native_new(HcaAdapter *adapter, unsigned index, HcaBus *bus,
                          unsigned vectors, uint8_t *device_memory);
void hca_native_free(HcaNative *native);

/* A function-level reset. It starts no DMA. */
void hca_native_reset(HcaNative *native);
/* Delivers the events that came while the adapter was paused. */
void hca_native_resume(HcaNative *native);
/* Logs broken rules again that were too frequent for it. */
void hca_native_reopen_log(HcaNative *native);

/* These take any offset and size. */
uint32_t hca_native_read_control(HcaNative *native, uint64_t offset,
                                 unsigned size);
void hca_native_write_control(HcaNative *native, uint64_t offset,
                              uint32_t value, unsigned size);
void hca_native_write_doorbell(HcaNative *native, uint64_t offset,
                               uint32_t value, unsigned size);

/* Since hca_native_new(): a reset does not clear it. */
uint64_t hca_native_broken_rules(const HcaNative *native);
uint64_t hca_native_objects(const HcaNative *native);
uint64_t hca_native_firmware_pages(const HcaNative *native);

#endif
