/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Declaring tests, waiting, and memory that lasts for one test. */
#ifndef HCA_QTEST_HARNESS_H
#define HCA_QTEST_HARNESS_H

#include "qemu/osdep.h"
#include "qemu/atomic.h"
#include "qemu/bswap.h"
#include "qemu/host-utils.h"
#include "qemu/units.h"

/* Tests use the little-endian layouts as they are. */
QEMU_BUILD_BUG_ON(HOST_BIG_ENDIAN);

#define MICROSECOND 1000LL
#define MILLISECOND 1000000LL
#define SECOND 1000000000LL

/* Defines the test /hca/group/name. */
#define TEST(group, name)                                               \
    static void test_##group##_##name(void);                            \
    __attribute__((constructor)) static void add_##group##_##name(void) \
    {                                                                   \
        test_add("/hca/" #group "/" #name, test_##group##_##name);      \
    }                                                                   \
    static void test_##group##_##name(void)

void test_add(const char *path, void (*run)(void));

/* Says which guarantee of the specification the lines below put to the test. */
void cites(const char *rule);

/* Calls `action` when the test ends, before those that were deferred earlier.
 */
void test_defer(void (*action)(void *), void *data);
/* Zeroed, and freed when the test ends. */
void *test_alloc(size_t size);
char *test_format(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* A path in a directory of this run. The file is removed with it. */
char *test_path(const char *name);

/* Waits in real time, while the virtual clock stands still. */
#define WAIT_UNTIL(condition)                                     \
    for (int64_t since = g_get_monotonic_time(); !(condition);) { \
        test_keep_waiting(since, #condition);                     \
    }

void test_keep_waiting(int64_t since, const char *condition);

#endif
