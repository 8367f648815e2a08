/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/copier.h"

#include <glib.h>
#include <string.h>
#include <time.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define LINE 64
#define SHORTEST 2048
#define TIMED_EVERY 16
#define OTHER_WAY_EVERY 128

static void copy_past_caches(uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __SSE2__
    size_t head = -(uintptr_t)to % LINE;
    size_t end = length - (length - head) % LINE;

    memcpy(to, from, head);
    for (size_t at = head; at < end; at += sizeof(__m128i)) {
        _mm_stream_si128((__m128i *)(to + at),
                         _mm_loadu_si128((const __m128i *)(from + at)));
    }
    memcpy(to + end, from + end, length - end);
    _mm_sfence();
#else
    memcpy(to, from, length);
#endif
}

static uint64_t nanoseconds(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* One copy that the host has interrupted must not change the choice. */
static void note_cost(uint32_t *average, uint64_t cost)
{
    *average =
        (uint32_t)((3ULL * *average + MIN(cost, 3ULL * *average + 100)) / 4);
}

void hca_copy_out(HcaCopier *copier, void *to, const void *from, size_t length)
{
    uint64_t start;
    bool timed, past;

    if (length < SHORTEST) {
        memcpy(to, from, length);
        return;
    }
    timed = ++copier->count % TIMED_EVERY == 0;
    past = (copier->costs[true] < copier->costs[false]) !=
           (copier->count % OTHER_WAY_EVERY == 0);
    start = timed ? nanoseconds() : 0;
    if (past) {
        copy_past_caches(to, from, length);
    } else {
        memcpy(to, from, length);
    }
    if (timed) {
        note_cost(&copier->costs[past],
                  (nanoseconds() - start) * 1024 / length);
    }
}
