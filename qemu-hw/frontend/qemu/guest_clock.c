/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the time that a vCPU's thread has run, and the time it has slept. */
#include "qemu/osdep.h"

#include "frontend/qemu/guest_clock.h"

#include "hw/core/cpu.h"
#include "qemu/rcu.h"
#include "qemu/timer.h"
#include "system/qtest.h"

/* A thread that sleeps now may not have slept all the time since last asked. */
#define MAX_SLEEP_NS 1000000

static int64_t cpu_time_of(const CPUState *cpu)
{
    struct timespec time = { 0 };
    clockid_t id;

    if (!pthread_getcpuclockid(cpu->thread->thread, &id)) {
        clock_gettime(id, &time);
    }
    return time.tv_sec * NANOSECONDS_PER_SECOND + time.tv_nsec;
}

/* Only the host's kernel knows, as KVM halts a vCPU without telling QEMU. */
static bool is_runnable(const CPUState *cpu)
{
    g_autofree char *path =
        g_strdup_printf("/proc/self/task/%d/stat", cpu->thread_id);
    g_autofree char *status = NULL;
    const char *name_end = g_file_get_contents(path, &status, NULL, NULL)
                               ? strrchr(status, ')')
                               : NULL;

    return name_end && g_str_has_prefix(name_end, ") R");
}

int64_t hca_guest_clock_read(HcaGuestClock *clock)
{
    int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    int64_t passed = MAX(now - clock->read_at, 0);
    int64_t ran;
    CPUState *cpu;

    RCU_READ_LOCK_GUARD();
    cpu = current_cpu ? current_cpu : qemu_get_cpu(clock->cpu_index);
    if (!cpu || qtest_enabled()) {
        ran = passed;
    } else {
        int64_t cpu_time = cpu_time_of(cpu);

        ran = cpu->cpu_index == clock->cpu_index
                  ? CLAMP(cpu_time - clock->cpu_time, 0, passed)
                  : 0;
        if (!current_cpu && ran < passed / 2 && !is_runnable(cpu)) {
            ran = MAX(ran, MIN(passed, MAX_SLEEP_NS));
        }
        clock->cpu_index = cpu->cpu_index;
        clock->cpu_time = cpu_time;
    }
    clock->read_at = now;
    clock->time += ran;
    return clock->time;
}
