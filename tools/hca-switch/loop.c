/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A fabric has a timer and a task for each port, and GLib looks at every source
 * in every turn. So one source serves them all.
 */
#include "loop.h"
#include "output.h"

#include <glib-unix.h>

/*
 * A packet takes a task for each hop, and need not wait for poll() each time.
 */
#define TASKS_PER_TURN 256

typedef struct Loop {
    GSource source;
    HcaMachine machine;
    GQueue tasks;      /* those that are scheduled */
    GSequence *timers; /* those that are set, earliest first */
    GHashTable *watches;
    int64_t clock_offset;
} Loop;

typedef struct Call {
    Loop *loop;
    HcaCallback *callback;
    void *opaque;
} Call;

struct HcaTimer {
    Call call;
    int64_t deadline;
    GSequenceIter *place;
};

struct HcaTask {
    Call call;
    GList place; /* has data while it is scheduled */
};

static Loop *loop_of(HcaMachine *machine)
{
    return HCA_CONTAINER(machine, Loop, machine);
}

static int64_t now(HcaMachine *machine, HcaClock clock)
{
    return g_get_monotonic_time() * HCA_US + loop_of(machine)->clock_offset;
}

void loop_set_time(HcaMachine *machine, int64_t time)
{
    loop_of(machine)->clock_offset += time - now(machine, HCA_CLOCK_HOST);
}

static HcaTimer *timer_new(HcaMachine *machine, HcaClock clock,
                           HcaCallback *expired, void *opaque)
{
    HcaTimer *timer = g_new0(HcaTimer, 1);

    timer->call = (Call){ loop_of(machine), expired, opaque };
    return timer;
}

static void timer_cancel(HcaTimer *timer)
{
    g_clear_pointer(&timer->place, g_sequence_remove);
}

static int by_deadline(const void *a, const void *b, void *unused)
{
    const HcaTimer *first = a;
    const HcaTimer *second = b;

    return first->deadline < second->deadline
               ? -1
               : first->deadline > second->deadline;
}

static void timer_set(HcaTimer *timer, int64_t deadline)
{
    timer_cancel(timer);
    timer->deadline = deadline;
    timer->place = g_sequence_insert_sorted(timer->call.loop->timers, timer,
                                            by_deadline, NULL);
}

static void timer_free(HcaTimer *timer)
{
    timer_cancel(timer);
    g_free(timer);
}

static HcaTask *task_new(HcaMachine *machine, HcaCallback *run, void *opaque)
{
    HcaTask *task = g_new0(HcaTask, 1);

    task->call = (Call){ loop_of(machine), run, opaque };
    return task;
}

static void task_schedule(HcaTask *task)
{
    if (!task->place.data) {
        task->place.data = task;
        g_queue_push_tail_link(&task->call.loop->tasks, &task->place);
    }
}

static void task_cancel(HcaTask *task)
{
    if (task->place.data) {
        g_queue_unlink(&task->call.loop->tasks, &task->place);
        task->place.data = NULL;
    }
}

static void task_free(HcaTask *task)
{
    task_cancel(task);
    g_free(task);
}

static gboolean fd_is_ready(int fd, GIOCondition condition, void *opaque)
{
    const Call *call = opaque;

    call->callback(call->opaque);
    return G_SOURCE_CONTINUE;
}

static void end_watch(void *id)
{
    g_source_remove(GPOINTER_TO_UINT(id));
}

static void watch(HcaMachine *machine, int fd, HcaCallback *readable,
                  void *opaque)
{
    Call call = { loop_of(machine), readable, opaque };

    g_hash_table_remove(call.loop->watches, GINT_TO_POINTER(fd));
    if (readable) {
        unsigned id =
            g_unix_fd_add_full(G_PRIORITY_DEFAULT, fd, G_IO_IN, fd_is_ready,
                               g_memdup2(&call, sizeof(call)), g_free);

        g_hash_table_insert(call.loop->watches, GINT_TO_POINTER(fd),
                            GUINT_TO_POINTER(id));
    }
}

static void log_line(HcaMachine *machine, HcaLogKind kind, const char *line)
{
    print_message(line);
}

static HcaTimer *earliest(Loop *loop)
{
    return g_sequence_is_empty(loop->timers)
               ? NULL
               : g_sequence_get(g_sequence_get_begin_iter(loop->timers));
}

static gboolean prepare(GSource *source, int *timeout)
{
    Loop *loop = (Loop *)source;
    const HcaTimer *timer = earliest(loop);

    *timeout = -1;
    if (loop->tasks.length) {
        *timeout = 0;
    } else if (timer) {
        int64_t left = timer->deadline - now(&loop->machine, HCA_CLOCK_HOST);

        *timeout = (int)CLAMP((left + HCA_MS - 1) / HCA_MS, 0, INT_MAX);
    }
    return *timeout == 0;
}

static gboolean check(GSource *source)
{
    int timeout;

    return prepare(source, &timeout);
}

static gboolean dispatch(GSource *source, GSourceFunc unused, void *data)
{
    Loop *loop = (Loop *)source;
    int64_t start = now(&loop->machine, HCA_CLOCK_HOST);
    HcaTimer *timer;

    for (unsigned i = 0; i < TASKS_PER_TURN && loop->tasks.length; i++) {
        HcaTask *task = g_queue_peek_head(&loop->tasks);

        task_cancel(task);
        task->call.callback(task->call.opaque);
    }
    while ((timer = earliest(loop)) && timer->deadline <= start) {
        timer_cancel(timer);
        timer->call.callback(timer->call.opaque);
    }
    return G_SOURCE_CONTINUE;
}

HcaMachine *loop_machine_new(void)
{
    static GSourceFuncs functions = { .prepare = prepare,
                                      .check = check,
                                      .dispatch = dispatch };
    Loop *loop = (Loop *)g_source_new(&functions, sizeof(Loop));

    loop->machine = (HcaMachine){
        .now = now,
        .timer_new = timer_new,
        .timer_set = timer_set,
        .timer_cancel = timer_cancel,
        .timer_free = timer_free,
        .task_new = task_new,
        .task_schedule = task_schedule,
        .task_free = task_free,
        .watch = watch,
        .log = log_line,
    };
    loop->timers = g_sequence_new(NULL);
    loop->watches = g_hash_table_new_full(NULL, NULL, NULL, end_watch);
    g_source_attach(&loop->source, NULL);
    return &loop->machine;
}

void loop_machine_free(HcaMachine *machine)
{
    Loop *loop = loop_of(machine);

    g_hash_table_unref(loop->watches);
    g_sequence_free(loop->timers);
    g_source_destroy(&loop->source);
    g_source_unref(&loop->source);
}
