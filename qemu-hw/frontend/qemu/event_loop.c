/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs the library's timers, tasks and watches in an AioContext. Another thread
 * may end one while its call already waits for the adapter's lock.
 */
#include "qemu/osdep.h"

#include "frontend/qemu/event_loop.h"

#include "qemu/main-loop.h"
#include "qemu/timer.h"
#include "system/qtest.h"

/* Each of its holders starts with one. */
typedef struct Call {
    HcaQemuMachine *machine;
    AioContext *context;
    HcaCallback *callback; /* NULL once it is retired */
    void *opaque;
} Call;

struct HcaTimer {
    Call call;
    QEMUTimer timer;
    bool is_set;
};

struct HcaTask {
    Call call;
    QEMUBH *bh;
};

static Call new_call(HcaMachine *m, HcaCallback *callback, void *opaque)
{
    HcaQemuMachine *machine = container_of(m, HcaQemuMachine, ops);

    return (Call){ machine, machine->context, callback, opaque };
}

/* The holder is freed by the thread that may still be about to call it. */
static void retire(void *holder)
{
    Call *call = holder;

    call->callback = NULL;
    aio_bh_schedule_oneshot(call->context, g_free, holder);
}

static void run_call(void *opaque)
{
    Call *call = opaque;

    if (call->machine->thread) {
        hca_cores_sample(&call->machine->cores, true);
    }
    HCA_ENTER(call->machine);
    if (call->callback) {
        call->callback(call->opaque);
    }
}

static QEMUClockType clock_type(HcaClock clock)
{
    return clock == HCA_CLOCK_VIRTUAL ? QEMU_CLOCK_VIRTUAL
                                      : QEMU_CLOCK_REALTIME;
}

static int64_t loop_now(HcaMachine *m, HcaClock clock)
{
    return qemu_clock_get_ns(clock_type(clock));
}

static void run_timer(void *opaque)
{
    HcaTimer *timer = opaque;

    HCA_ENTER(timer->call.machine);
    if (timer->is_set && !timer_pending(&timer->timer)) {
        timer->is_set = false;
        timer->call.callback(timer->call.opaque);
    }
}

static HcaTimer *loop_timer_new(HcaMachine *m, HcaClock clock,
                                HcaCallback *expired, void *opaque)
{
    HcaTimer *timer = g_new0(HcaTimer, 1);

    timer->call = new_call(m, expired, opaque);
    /* A test that steps the clock runs only the main loop's timers. */
    if (qtest_enabled() && clock == HCA_CLOCK_VIRTUAL) {
        timer->call.context = qemu_get_aio_context();
    }
    aio_timer_init(timer->call.context, &timer->timer, clock_type(clock),
                   SCALE_NS, run_timer, timer);
    return timer;
}

static void loop_timer_set(HcaTimer *timer, int64_t deadline)
{
    timer->is_set = true;
    timer_mod_ns(&timer->timer, deadline);
}

static void loop_timer_cancel(HcaTimer *timer)
{
    timer->is_set = false;
    timer_del(&timer->timer);
}

static void loop_timer_free(HcaTimer *timer)
{
    loop_timer_cancel(timer);
    retire(timer);
}

static HcaTask *loop_task_new(HcaMachine *m, HcaCallback *run, void *opaque)
{
    HcaTask *task = g_new0(HcaTask, 1);

    task->call = new_call(m, run, opaque);
    task->bh = aio_bh_new(task->call.context, run_call, &task->call);
    return task;
}

static void loop_task_schedule(HcaTask *task)
{
    qemu_bh_schedule(task->bh);
}

static void loop_task_free(HcaTask *task)
{
    qemu_bh_delete(task->bh);
    retire(task);
}

static void loop_watch(HcaMachine *m, int fd, HcaCallback *readable,
                       void *opaque)
{
    Call call = new_call(m, readable, opaque);
    Call *kept = readable ? g_memdup2(&call, sizeof(call)) : NULL;

    aio_set_fd_handler(call.context, fd, kept ? run_call : NULL, NULL, NULL,
                       NULL, kept);
    g_hash_table_remove(call.machine->watches, GINT_TO_POINTER(fd));
    if (kept) {
        g_hash_table_insert(call.machine->watches, GINT_TO_POINTER(fd), kept);
    }
}

void hca_event_loop_init(HcaQemuMachine *machine)
{
    HcaMachine *m = &machine->ops;

    m->now = loop_now;
    m->timer_new = loop_timer_new;
    m->timer_set = loop_timer_set;
    m->timer_cancel = loop_timer_cancel;
    m->timer_free = loop_timer_free;
    m->task_new = loop_task_new;
    m->task_schedule = loop_task_schedule;
    m->task_free = loop_task_free;
    m->watch = loop_watch;
    machine->watches = g_hash_table_new_full(NULL, NULL, NULL, retire);
}

void hca_event_loop_fini(HcaQemuMachine *machine)
{
    g_hash_table_destroy(machine->watches);
}
