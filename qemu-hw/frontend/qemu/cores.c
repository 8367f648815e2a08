/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares the host's runnable threads with its cores, now and then. */
#include "qemu/osdep.h"

#include "frontend/qemu/cores.h"

#include "base/machine.h"
#include "qemu/timer.h"

#define PERIOD (2 * HCA_MS)
/* After so long without traffic, earlier samples say nothing. */
#define MEMORY (100 * HCA_MS)
/* A core is given up sooner than it is taken: sharing one costs more. */
#define MAX_SCORE 16
#define COST_OF_A_BUSY_SAMPLE 4

void hca_cores_init(HcaCores *cores, HcaDoorbellPolicy policy, bool has_peer)
{
    cpu_set_t allowed;

    *cores = (HcaCores){
        .policy = policy,
        .count = sched_getaffinity(0, sizeof(allowed), &allowed)
                     ? CPU_SETSIZE
                     : CPU_COUNT(&allowed),
        .guests = 1 + has_peer,
        .loadavg = open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
    };
}

void hca_cores_fini(HcaCores *cores)
{
    if (cores->loadavg >= 0) {
        close(cores->loadavg);
    }
}

/* The fourth field, as in "0.42 0.30 0.25 2/180 4711". */
static int runnable_threads(const HcaCores *cores)
{
    char text[64] = "";
    char *slash;

    if (pread(cores->loadavg, text, sizeof(text) - 1, 0) < 0) {
        return INT_MAX;
    }
    slash = strchrnul(text, '/');
    *slash = '\0';
    slash = strrchr(text, ' ');
    return slash ? (int)g_ascii_strtoll(slash, NULL, 10) : INT_MAX;
}

void hca_cores_sample(HcaCores *cores, bool in_iothread)
{
    int64_t now = get_clock();
    int64_t last = qatomic_read(&cores->sampled_at);
    int score = qatomic_read(&cores->score);
    bool idle;

    /* The thread goes first while it runs, as it alone can discount itself. */
    if (now - last < (in_iothread ? PERIOD : PERIOD * 3 / 2) ||
        qatomic_cmpxchg(&cores->sampled_at, last, now) != last) {
        return;
    }
    idle = runnable_threads(cores) - in_iothread < cores->count;
    if (now - last > MEMORY) {
        score = idle ? MAX_SCORE : 0;
    }
    score = CLAMP(score + (idle ? 1 : -COST_OF_A_BUSY_SAMPLE), 0, MAX_SCORE);
    qatomic_set(&cores->score, score);
    if (!score || score == MAX_SCORE) {
        qatomic_set(&cores->idle, score == MAX_SCORE);
    }
}

bool hca_cores_have_idle(HcaCores *cores)
{
    return qatomic_read(&cores->idle);
}

bool hca_cores_have_spare(HcaCores *cores)
{
    if (qatomic_read(&cores->is_strict)) {
        return false;
    }
    return cores->policy == HCA_DOORBELLS_AUTO
               ? cores->count > cores->guests && hca_cores_have_idle(cores)
               : cores->policy == HCA_DOORBELLS_IOTHREAD;
}
