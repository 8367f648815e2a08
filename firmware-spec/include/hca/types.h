/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * Conventions of all layouts: integers are little-endian and naturally
 * aligned. The driver writes reserved fields and undefined bits as zero, and
 * ignores them when it reads.
 */
#ifndef HCA_SPEC_TYPES_H
#define HCA_SPEC_TYPES_H

#include <linux/types.h>

#define HCA_ASSERT_SIZE(name, bytes) \
	_Static_assert(sizeof(struct name) == (bytes), #name " has moved")

/* The unit of firmware pages, and the smallest page of a ring or a key. */
#define HCA_LOG_PAGE_SIZE 12
#define HCA_PAGE_SIZE 4096
#define HCA_MAX_LOG_PAGE_SIZE 30

/* The device chooses handles. They have 24 bits, and zero names nothing. */
#define HCA_HANDLE_MASK 0xffffff

#endif
