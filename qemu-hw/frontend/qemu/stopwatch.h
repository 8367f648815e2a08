/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Times the device's stretches under the big lock, for the benchmark. That lock
 * guards the stopwatch too.
 */
#ifndef HCA_FRONTEND_QEMU_STOPWATCH_H
#define HCA_FRONTEND_QEMU_STOPWATCH_H

#include "base/machine.h"

typedef struct HcaStopwatch {
    bool enabled; /* reading a thread's CPU time takes a system call */
    unsigned depth;
    int64_t started_at;
    uint64_t longest;
} HcaStopwatch;

static inline int64_t hca_thread_cpu_time(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * HCA_SECOND + time.tv_nsec;
}

static inline void hca_stopwatch_start(HcaStopwatch *watch)
{
    if (!watch->depth++ && watch->enabled) {
        watch->started_at = hca_thread_cpu_time();
    }
}

static inline void hca_stopwatch_stop(HcaStopwatch *watch)
{
    if (!--watch->depth && watch->started_at) {
        uint64_t stretch = hca_thread_cpu_time() - watch->started_at;

        watch->longest = MAX(watch->longest, stretch);
        watch->started_at = 0;
    }
}

#endif
