/* SPDX-License-Identifier: GPL-2.0-or-later */
/* HcaMachine on QEMU's timers, bottom halves, descriptors and log. */
#include "qemu/osdep.h"

#include "frontend/qemu/machine.h"

#include "frontend/qemu/bus.h"
#include "frontend/qemu/compat.h"
#include "frontend/qemu/trace.h"
#include "hw/core/cpu.h"
#include "qemu/error-report.h"
#include "qemu/log.h"
#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "system/cpus.h"
#include "system/qtest.h"

typedef struct Call {
    HcaQemuMachine *machine;
    HcaCallback *callback;
    void *opaque;
} Call;

struct HcaTimer {
    Call call;
    QEMUTimer timer;
};

struct HcaTask {
    Call call;
    QEMUBH *bh;
};

static Call new_call(HcaMachine *m, HcaCallback *callback, void *opaque)
{
    return (Call){ container_of(m, HcaQemuMachine, ops), callback, opaque };
}

static void enter_library(void *opaque)
{
    /* The callback may free what holds the call. */
    Call call = *(Call *)opaque;

    call.callback(call.opaque);
    hca_pci_send_interrupts(&call.machine->pending_irqs);
}

static QEMUClockType clock_type(HcaClock clock)
{
    return clock == HCA_CLOCK_VIRTUAL ? QEMU_CLOCK_VIRTUAL
                                      : QEMU_CLOCK_REALTIME;
}

static int64_t machine_now(HcaMachine *m, HcaClock clock)
{
    return qemu_clock_get_ns(clock_type(clock));
}

static HcaTimer *machine_timer_new(HcaMachine *m, HcaClock clock,
                                   HcaCallback *expired, void *opaque)
{
    HcaTimer *timer = g_new0(HcaTimer, 1);

    timer->call = new_call(m, expired, opaque);
    timer_init_ns(&timer->timer, clock_type(clock), enter_library,
                  &timer->call);
    return timer;
}

static void machine_timer_set(HcaTimer *timer, int64_t deadline)
{
    timer_mod_ns(&timer->timer, deadline);
}

static void machine_timer_cancel(HcaTimer *timer)
{
    timer_del(&timer->timer);
}

static void machine_timer_free(HcaTimer *timer)
{
    timer_del(&timer->timer);
    g_free(timer);
}

/* It needs no reentrancy guard: see hca_pci_send_interrupts(). */
static HcaTask *machine_task_new(HcaMachine *m, HcaCallback *run, void *opaque)
{
    HcaTask *task = g_new0(HcaTask, 1);

    task->call = new_call(m, run, opaque);
    task->bh = qemu_bh_new(enter_library, &task->call);
    return task;
}

static void machine_task_schedule(HcaTask *task)
{
    qemu_bh_schedule(task->bh);
}

static void machine_task_free(HcaTask *task)
{
    qemu_bh_delete(task->bh);
    g_free(task);
}

static void machine_watch(HcaMachine *m, int fd, HcaCallback *readable,
                          void *opaque)
{
    Call call = new_call(m, readable, opaque);
    GHashTable *watches = call.machine->watches;

    if (readable) {
        Call *kept = g_memdup2(&call, sizeof(call));

        qemu_set_fd_handler(fd, enter_library, NULL, kept);
        g_hash_table_insert(watches, GINT_TO_POINTER(fd), kept);
    } else {
        qemu_set_fd_handler(fd, NULL, NULL, NULL);
        g_hash_table_remove(watches, GINT_TO_POINTER(fd));
    }
}

static HcaPollContext machine_poll_context(HcaMachine *m)
{
    HcaQemuMachine *machine = container_of(m, HcaQemuMachine, ops);

    /* Interrupts leave only when the library returns. */
    if (!machine->polls || machine->pending_irqs.head || qtest_enabled()) {
        return HCA_POLL_FORBIDDEN;
    }
    if (qemu_in_vcpu_thread()) {
        return HCA_POLL_IN_VCPU;
    }
    return all_cpu_threads_idle() ? HCA_POLL_ON_IDLE_CPU : HCA_POLL_FORBIDDEN;
}

static void machine_log(HcaMachine *m, HcaLogKind kind, const char *line)
{
    if (kind == HCA_LOG_GUEST) {
        qemu_log_mask(LOG_GUEST_ERROR, "hca: %s\n", line);
    } else {
        warn_report("hca: %s", line);
    }
}

void hca_qemu_machine_init(HcaQemuMachine *machine, bool polls)
{
    *machine = (HcaQemuMachine){
        .ops = {
            .now = machine_now,
            .timer_new = machine_timer_new,
            .timer_set = machine_timer_set,
            .timer_cancel = machine_timer_cancel,
            .timer_free = machine_timer_free,
            .task_new = machine_task_new,
            .task_schedule = machine_task_schedule,
            .task_free = machine_task_free,
            .watch = machine_watch,
            .poll_context = machine_poll_context,
            .log = machine_log,
            .tracer = &hca_qemu_tracer,
            .guest_memory = MAX(current_machine->ram_size, current_machine->maxram_size),
        },
        .watches = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .polls = polls,
    };
}

void hca_qemu_machine_fini(HcaQemuMachine *machine)
{
    g_hash_table_destroy(machine->watches);
}
