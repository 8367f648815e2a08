/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Firmware pages. The device never touches them: they stand for the host memory
 * that the function's objects may use.
 */
#ifndef HCA_NATIVE_PAGES_H
#define HCA_NATIVE_PAGES_H

#include "native/native.h"

#define HCA_BOOT_PAGES 8
/* With the boot pages. They pay for the first objects, such as EQs. */
#define HCA_INIT_PAGES 136

typedef struct HcaPages {
    GHashTable *held;   /* a set of addresses */
    uint32_t floor;     /* what the function wants without any object */
    uint64_t shortfall; /* bytes: the most that a waiting command lacks */
    int announced;      /* the sign of an event that is not answered yet */
    bool refused;       /* the driver has just given zero pages */
} HcaPages;

void hca_pages_init(HcaNative *native);
void hca_pages_fini(HcaNative *native);
void hca_pages_reset(HcaNative *native);
void hca_pages_update_budget(HcaNative *native);

/* Returns whether a command that lacks so many bytes may wait for them. */
bool hca_pages_await(HcaNative *native, uint64_t shortfall);
/* Around a new attempt at all that wait. The end raises any event that is due.
 */
void hca_pages_begin_retry(HcaNative *native);
void hca_pages_end_retry(HcaNative *native);

#endif
