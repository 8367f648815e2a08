/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks at guest memory after each instruction of QEMU's main thread. */
#include "watch.h"

#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define WORD 8

typedef struct Store {
    uint8_t value;
    unsigned count;
    uint64_t step;
} Store;

struct Watch {
    Vm *vm;
    uint8_t *bytes;
    size_t length;
    uint8_t *before;
    Store *stores; /* by byte */
    bool changes;
    uint64_t steps;
    bool stepping;
    bool ending;
    GThread *thread;
};

static void undo_stores(Watch *watch)
{
    if (!memcmp(watch->bytes, watch->before, watch->length)) {
        return;
    }
    for (size_t i = 0; i < watch->length; i++) {
        if (watch->bytes[i] != watch->before[i]) {
            watch->stores[i] =
                (Store){ watch->bytes[i], watch->stores[i].count + 1,
                         watch->steps };
            watch->bytes[i] = watch->before[i];
        }
    }
}

/* Returns the signal that the thread must be given, or 0. */
static long await_stop(pid_t pid)
{
    int status;

    g_assert_cmpint(waitpid(pid, &status, __WALL), ==, pid);
    g_assert_true(WIFSTOPPED(status));
    return WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
}

static void *step_qemu(void *opaque)
{
    Watch *watch = opaque;
    pid_t pid = qtest_pid(watch->vm->qts);
    cpu_set_t allowed, here;
    long pending;

    /* Steps are several times as fast if they wake no other processor. */
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    g_assert_no_errno(sched_getaffinity(pid, sizeof(allowed), &allowed));
    g_assert_no_errno(sched_setaffinity(pid, sizeof(here), &here));
    g_assert_no_errno(sched_setaffinity(0, sizeof(here), &here));
    g_assert_no_errno(ptrace(PTRACE_SEIZE, pid, 0L, 0L));
    g_assert_no_errno(ptrace(PTRACE_INTERRUPT, pid, 0L, 0L));
    pending = await_stop(pid);
    qatomic_set(&watch->stepping, true);
    for (; !qatomic_read(&watch->ending); watch->steps++) {
        g_assert_no_errno(ptrace(PTRACE_SINGLESTEP, pid, 0L, pending));
        pending = await_stop(pid);
        undo_stores(watch);
        if (watch->changes) {
            memset(watch->before, (int)(watch->steps % 251), watch->length);
            memcpy(watch->bytes, watch->before, watch->length);
        }
    }
    g_assert_no_errno(ptrace(PTRACE_DETACH, pid, 0L, pending));
    g_assert_no_errno(sched_setaffinity(pid, sizeof(allowed), &allowed));
    return NULL;
}

static Watch *watch_start(Vm *vm, void *bytes, size_t length, bool changes)
{
    Watch *watch = test_alloc(sizeof(*watch));

    /* A reload takes too many steps. */
    vm_forgo_reloads();
    vm_settle(vm);
    *watch = (Watch){ vm, bytes, length, .changes = changes };
    watch->stores = test_alloc(length * sizeof(Store));
    watch->before = memcpy(test_alloc(length), bytes, length);
    watch->thread = g_thread_new("watch", step_qemu, watch);
    WAIT_UNTIL(qatomic_read(&watch->stepping));
    return watch;
}

Watch *watch_stores(Vm *vm, void *bytes, size_t length)
{
    return watch_start(vm, bytes, length, false);
}

Watch *watch_and_change(Vm *vm, void *bytes, size_t length)
{
    return watch_start(vm, bytes, length, true);
}

void watch_await(const Watch *watch, size_t offset)
{
    WAIT_UNTIL(qatomic_read(&watch->stores[offset].count));
}

void watch_end(Watch *watch)
{
    qatomic_set(&watch->ending, true);
    /* A QEMU that sleeps makes no further step. */
    qtest_readb(watch->vm->qts, board()->ram_base);
    g_thread_join(watch->thread);
    for (size_t i = 0; i < watch->length; i++) {
        if (watch->stores[i].count) {
            watch->bytes[i] = watch->stores[i].value;
        }
    }
}

/* The size of the widest aligned word that starts there. */
static size_t word_at(const void *start, size_t left)
{
    size_t size = WORD;

    while (size > 1 && (size > left || (uintptr_t)start % size)) {
        size /= 2;
    }
    return size;
}

void assert_stored_once(const Watch *watch, size_t offset, size_t length)
{
    uint64_t latest = 0, of_last_word = 0;

    for (size_t at = offset, end = offset + length; at < end;) {
        size_t word_end = at + word_at(watch->bytes + at, end - at);
        uint64_t step = 0;

        for (; at < word_end; at++) {
            const Store *store = &watch->stores[at];

            if (store->count > 1) {
                g_error("byte %zu of %zu was stored %u times", at - offset,
                        length, store->count);
            }
            if (store->count && step && store->step != step) {
                g_error("the word with byte %zu of %zu was stored in parts",
                        at - offset, length);
            }
            step = MAX(step, store->step);
        }
        latest = MAX(latest, step);
        of_last_word = step ? step : of_last_word;
    }
    g_assert_cmpuint(latest, >, 0);
    g_assert_cmpuint(of_last_word, ==, latest);
}

void assert_never_stored(const Watch *watch)
{
    for (size_t i = 0; i < watch->length; i++) {
        g_assert_cmpuint(watch->stores[i].count, ==, 0);
    }
}

void assert_loaded_singly(const void *source, const uint8_t *copy,
                          size_t length)
{
    for (size_t at = 0, size; at < length; at += size) {
        size = word_at((const uint8_t *)source + at, length - at);
        if (memcmp(copy + at, copy + at + 1, size - 1) != 0) {
            g_error("the word at byte %zu of %zu was loaded in parts", at,
                    length);
        }
    }
}
