/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "churn.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../common/pattern.h"
#include "../common/util.h"

/* On a disk, so that the kernel can free a page and read it in again. */
#define DIRECTORY "/var/tmp"
#define MOST_PAGES 256
#define PAUSE_US 1000

struct Churn {
    pthread_t thread;
    atomic_bool stopping;
    bool swaps;
    int file;
    uint8_t *base;
    size_t size;
    size_t page_bytes;
    uint64_t random;
};

/* Each returns the number of small pages that it did its work on. */
typedef size_t Action(const Churn *churn, size_t offset, size_t length);

/* Unmaps and maps in one call, so that no access falls in between. */
static size_t remap(const Churn *churn, size_t offset, size_t length)
{
    if (mmap(churn->base + offset, length, PROT_READ | PROT_WRITE,
             MAP_SHARED | MAP_FIXED, churn->file,
             (off_t)offset) == MAP_FAILED) {
        fail("cannot map a part of the file again: %m");
    }
    return length / PAGE_BYTES;
}

static size_t discard(const Churn *churn, size_t offset, size_t length)
{
    SYS(madvise(churn->base + offset, length, MADV_DONTNEED));
    return length / PAGE_BYTES;
}

static void write_out(const Churn *churn, size_t offset, size_t length)
{
    discard(churn, offset, length);
    SYS(sync_file_range(churn->file, (off_t)offset, (off_t)length,
                        SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                            SYNC_FILE_RANGE_WAIT_AFTER));
    MUST(posix_fadvise(churn->file, (off_t)offset, (off_t)length,
                       POSIX_FADV_DONTNEED));
}

static void swap_out(const Churn *churn, size_t offset, size_t length)
{
    SYS(madvise(churn->base + offset, length, MADV_PAGEOUT));
}

/* An adapter that still used these pages would now reach freed memory. */
static size_t evict(const Churn *churn, size_t offset, size_t length)
{
    unsigned char resident[MOST_PAGES];
    size_t freed = 0;

    if (churn->page_bytes != PAGE_BYTES) {
        return 0;
    }
    (churn->swaps ? swap_out : write_out)(churn, offset, length);
    SYS(mincore(churn->base + offset, length, resident));
    for (size_t i = 0; i < length / PAGE_BYTES; i++) {
        freed += !(resident[i] & 1);
    }
    return freed;
}

static struct {
    const char *name;
    Action *run;
    atomic_size_t pages;
} actions[] = {
    { .name = "remapped", .run = remap },
    { .name = "discarded", .run = discard },
    { .name = "evicted", .run = evict },
};

static void *keep_churning(void *argument)
{
    Churn *churn = argument;
    size_t pages = churn->size / churn->page_bytes;
    size_t most = MAX(MOST_PAGES * PAGE_BYTES / churn->page_bytes, 1);

    for (unsigned turn = 0; !churn->stopping; turn++) {
        size_t first = random_below(&churn->random, pages);
        size_t count = 1 + random_below(&churn->random, most);
        size_t action = turn % ARRAY_SIZE(actions);

        actions[action].pages +=
            actions[action].run(churn, first * churn->page_bytes,
                                MIN(count, pages - first) * churn->page_bytes);
        usleep(PAUSE_US);
    }
    return NULL;
}

Churn *churn_start(size_t size, bool huge_pages, bool swaps, uint64_t seed,
                   uint8_t **base)
{
    Churn *churn = NEED(calloc(1, sizeof(*churn)));

    churn->swaps = swaps;
    churn->file =
        huge_pages || swaps
            ? SYS(memfd_create("hca-check", huge_pages ? MFD_HUGETLB : 0))
            : SYS(open(DIRECTORY, O_TMPFILE | O_RDWR, 0600));
    SYS(ftruncate(churn->file, (off_t)size));
    churn->base =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, churn->file, 0);
    if (churn->base == MAP_FAILED) {
        fail("cannot map a file of %zu bytes: %m", size);
    }
    churn->size = size;
    churn->page_bytes = huge_pages ? HUGE_PAGE_BYTES : PAGE_BYTES;
    churn->random = seed;
    MUST(pthread_create(&churn->thread, NULL, keep_churning, churn));
    *base = churn->base;
    return churn;
}

void churn_stop(Churn *churn)
{
    churn->stopping = true;
    MUST(pthread_join(churn->thread, NULL));
    SYS(close(churn->file));
    free(churn);
}

void churn_report(void)
{
    fputs("pages:", stdout);
    for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
        printf(" %zu %s", (size_t)actions[i].pages, actions[i].name);
    }
    putchar('\n');
}
