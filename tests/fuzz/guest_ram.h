/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory of a qtest's machine, which is cheap to clear. */
#ifndef HCA_FUZZ_GUEST_RAM_H
#define HCA_FUZZ_GUEST_RAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void guest_ram_clear(void);
/* They fail outside of it, and once an input has moved too much. */
bool guest_ram_read(uint64_t address, void *data, size_t length);
bool guest_ram_write(uint64_t address, const void *data, size_t length);

#endif
