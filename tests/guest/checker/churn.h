/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory whose pages a thread keeps taking away. It is a file's, so that its
 * contents stay, wherever the kernel puts them next.
 */
#ifndef CHECKER_CHURN_H
#define CHECKER_CHURN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HUGE_PAGE_BYTES (2 * MIB)

typedef struct Churn Churn;

/* Maps `size` bytes at `*base`, and starts on them. */
Churn *churn_start(size_t size, bool huge_pages, bool swaps, uint64_t seed,
                   uint8_t **base);
/* Leaves the memory mapped. */
void churn_stop(Churn *churn);
/* Prints the pages that all threads have remapped, discarded and evicted. */
void churn_report(void);

#endif
