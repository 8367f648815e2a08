/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "guest_ram.h"

#include <glib.h>
#include <string.h>

#define SIZE (512 << 20)
#define PAGE 4096
#define ALLOWANCE (24 << 20)
/* So that small accesses run out as well. */
#define COST_OF_ACCESS 256

static uint8_t *pages[SIZE / PAGE];
static GArray *used;
static size_t moved;

void guest_ram_clear(void)
{
    if (!used) {
        used = g_array_new(false, false, sizeof(uint64_t));
    }
    for (guint i = 0; i < used->len; i++) {
        g_clear_pointer(&pages[g_array_index(used, uint64_t, i)], g_free);
    }
    g_array_set_size(used, 0);
    moved = 0;
}

static bool transfer(uint64_t address, uint8_t *to, const uint8_t *from,
                     size_t length)
{
    moved += length + COST_OF_ACCESS;
    if (address > SIZE || length > SIZE - address || moved > ALLOWANCE) {
        return !length;
    }
    for (size_t done = 0, part; done < length; done += part) {
        uint64_t page = (address + done) / PAGE, at = (address + done) % PAGE;

        part = MIN(length - done, PAGE - at);
        if (!pages[page]) {
            pages[page] = g_malloc0(PAGE);
            g_array_append_val(used, page);
        }
        memcpy(to ? to + done : pages[page] + at,
               from ? from + done : pages[page] + at, part);
    }
    return true;
}

bool guest_ram_read(uint64_t address, void *data, size_t length)
{
    return transfer(address, data, NULL, length);
}

bool guest_ram_write(uint64_t address, const void *data, size_t length)
{
    return transfer(address, NULL, data, length);
}
