/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Chooses between cached and non-temporal stores, by timing both. */
#include "base/copier.h"

#include "base/shared_memory.h"

#include <glib.h>
#include <string.h>
#include <time.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define WORD 8
#define LINE 64
/* A bounce buffer that stays in the first-level cache. */
#define STAGE 2048
/* Below this, the choice saves less than the timing costs. */
#define SHORTEST 2048
/* Reading the clock for every copy would slow them down. */
#define TIMED_EVERY 16
/* Keeps the cost of the slower way up to date, in under 1% of the copies. */
#define OTHER_WAY_EVERY 128

#ifdef __SSE2__
static void stream_line(uint8_t *to, const uint8_t *from)
{
    for (size_t at = 0; at < LINE; at += sizeof(__m128i)) {
        _mm_stream_si128((__m128i *)(to + at),
                         *(const volatile __m128i_u *)(from + at));
    }
}

/* Returns how many bytes it has copied: those of the whole lines of `to`. */
static size_t stream_lines(uint8_t *to, const uint8_t *from, size_t length)
{
    size_t at = 0;

    for (; at + LINE <= length; at += LINE) {
        stream_line(to + at, from + at);
    }
    return at;
}

/* Vectors straight from `from` would split its words, so they are staged. */
static void stream_staged(uint8_t *to, const uint8_t *from, size_t length)
{
    uint8_t stage[STAGE + LINE + WORD];
    size_t head = -(uintptr_t)to % LINE;
    size_t loaded = head + -((uintptr_t)from + head) % WORD;
    size_t held = loaded - head;

    hca_shared_load(stage, from, loaded);
    memcpy(to, stage, head);
    memmove(stage, stage + head, held);
    for (to += head; loaded < length;) {
        size_t part = MIN(STAGE, length - loaded);
        size_t streamed;

        hca_shared_load(stage + held, from + loaded, part);
        loaded += part;
        held += part;
        streamed = stream_lines(to, stage, held);
        to += streamed;
        held -= streamed;
        memmove(stage, stage + streamed, held);
    }
    memcpy(to, stage, held);
}
#endif

static void copy_past_caches(uint8_t *to, const uint8_t *from, size_t length)
{
#ifdef __SSE2__
    size_t at = -(uintptr_t)to % LINE;

    if (((uintptr_t)from + at) % WORD) {
        stream_staged(to, from, length);
    } else {
        hca_shared_load(to, from, at);
        at += stream_lines(to + at, from + at, length - at);
        hca_shared_load(to + at, from + at, length - at);
    }
    _mm_sfence();
#else
    hca_shared_load(to, from, length);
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
        hca_shared_load(to, from, length);
        return;
    }
    timed = ++copier->count % TIMED_EVERY == 0;
    past = (copier->costs[true] < copier->costs[false]) !=
           (copier->count % OTHER_WAY_EVERY == 0);
    start = timed ? nanoseconds() : 0;
    if (past) {
        copy_past_caches(to, from, length);
    } else {
        hca_shared_load(to, from, length);
    }
    if (timed) {
        note_cost(&copier->costs[past],
                  (nanoseconds() - start) * 1024 / length);
    }
}
