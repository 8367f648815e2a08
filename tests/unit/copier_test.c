/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Either way of copying moves the same bytes, at any alignment. */
#include "base/copier.h"
#include "base/shared_memory.h"

#include <glib.h>
#include <string.h>

#define ROOM 4400
#define LINE 64

static void test_both_ways(void)
{
    static const size_t lengths[] = { 0, 1, 2047, 2048, 2049, 4095, 4160 };
    uint8_t from[ROOM], to[ROOM], expected[ROOM];

    for (size_t i = 0; i < ROOM; i++) {
        from[i] = (uint8_t)(1 + i % 251);
    }
    for (unsigned past = 0; past < 2; past++) {
        for (size_t offset = 0; offset <= LINE; offset++) {
            for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
                HcaCopier copier = { .costs = { past, !past } };

                memset(to, 0, ROOM);
                memset(expected, 0, ROOM);
                memcpy(expected + offset, from + i, lengths[i]);
                hca_copy_out(&copier, to + offset, from + i, lengths[i]);
                g_assert_cmpmem(to, ROOM, expected, ROOM);
            }
        }
    }
}

static void test_shared_memory(void)
{
    uint8_t from[ROOM], to[2][ROOM], expected[ROOM];

    for (size_t i = 0; i < ROOM; i++) {
        from[i] = (uint8_t)(1 + i % 251);
    }
    for (size_t offset = 0; offset <= LINE; offset++) {
        for (size_t length = 0; length < (size_t)7 * LINE; length++) {
            const uint8_t *source = from + (offset / 8 + length / 8) % 9;

            memset(to, 0, sizeof(to));
            memset(expected, 0, ROOM);
            memcpy(expected + offset, source, length);
            hca_shared_store(to[0] + offset, source, length);
            hca_shared_load(to[1] + offset, source, length);
            g_assert_cmpmem(to[0], ROOM, expected, ROOM);
            g_assert_cmpmem(to[1], ROOM, expected, ROOM);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/copier/both-ways", test_both_ways);
    g_test_add_func("/copier/shared-memory", test_shared_memory);
    return g_test_run();
}
