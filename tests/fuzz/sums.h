/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A changed frame gets no further than its sums, unless they are mended. */
#ifndef HCA_FUZZ_SUMS_H
#define HCA_FUZZ_SUMS_H

#include <stddef.h>
#include <stdint.h>

/* Those of IPv4 and of RoCE, if the Ethernet frame has room for them. */
void mend_sums(uint8_t *frame, size_t length);

#endif
