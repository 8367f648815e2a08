/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static _Noreturn void leave(int status, const char *format, va_list args)
{
    /* The lock is kept, so that only the first failing thread reports. */
    flockfile(stderr);
    fflush(stdout);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    _exit(status);
}

void fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    leave(EXIT_FAILURE, format, args);
}

void fail_usage(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    leave(EXIT_USAGE, format, args);
}

void fail_call(const char *call, int error, const char *file, int line)
{
    fail("%s:%d: %s: %s", file, line, call, strerror(error));
}

void *need(void *result, const char *call, const char *file, int line)
{
    if (!result) {
        fail_call(call, errno, file, line);
    }
    return result;
}

void must(int result, const char *call, const char *file, int line)
{
    if (result) {
        fail_call(call, result == -1 ? errno : abs(result), file, line);
    }
}

int sys(long result, const char *call, const char *file, int line)
{
    if (result < 0) {
        fail_call(call, errno, file, line);
    }
    return (int)result;
}

uint8_t *map_pages(size_t size, int flags)
{
    void *pages =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_ANONYMOUS | flags, -1, 0);

    if (pages == MAP_FAILED) {
        fail("cannot map %zu bytes: %s%s", size, strerror(errno),
             flags & MAP_HUGETLB ? "; raise vm.nr_hugepages" : "");
    }
    return pages;
}

double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

uint64_t parse_number(const char *option, const char *text, uint64_t min,
                      uint64_t max)
{
    char *end;
    uint64_t value;

    errno = 0;
    value = strtoull(text, &end, 0);
    if (errno || end == text || *end || *text == '-' || value < min ||
        value > max) {
        fail_usage("--%s takes a number from %" PRIu64 " to %" PRIu64
                   ", not '%s'",
                   option, min, max, text);
    }
    return value;
}
