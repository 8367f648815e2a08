/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies payloads into a cable, for another core to read. If that core has a
 * cache of its own, each line must first be taken from it, and it is ten times
 * as fast to write past the caches. If it shares ours, that is half as fast. A
 * virtual host changes from one to the other at any time, so both are timed.
 */
#ifndef HCA_BASE_COPIER_H
#define HCA_BASE_COPIER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
typedef struct HcaCopier {
    uint32_t count;
    uint32_t
        costs[2]; /* nanoseconds a KiB: through the caches, and past them */
} HcaCopier;

/* Loads as hca_shared_load() does. */
void hca_copy_out(HcaCopier *copier, void *to, const void *from, size_t length);

#endif
