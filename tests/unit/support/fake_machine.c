/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake_machine.h"

#include <poll.h>
#include <string.h>

#define LOG_KINDS (HCA_LOG_WARNING + 1)
#define MAX_STEPS 10000000

typedef struct FakeMachine {
    HcaMachine machine;
    int64_t now;
    HcaPollContext core;
    unsigned jobs;
    uint64_t last_ticket;
    GQueue timers; /* those that are set, earliest first */
    GQueue tasks;  /* those that are scheduled */
    GHashTable *watches;
    GPtrArray *log[LOG_KINDS];
} FakeMachine;

/* A timer or a task. */
typedef struct Job {
    FakeMachine *fake;
    GQueue *queue;
    HcaCallback *callback;
    void *opaque;
    int64_t deadline;
    uint64_t ticket; /* when it was queued; 0 while it is not */
} Job;

typedef struct Watch {
    HcaCallback *readable;
    void *opaque;
    uint64_t ticket;
} Watch;

static FakeMachine *fake_of(HcaMachine *m)
{
    return HCA_CONTAINER(m, FakeMachine, machine);
}

static Job *job_new(FakeMachine *fake, GQueue *queue, HcaCallback *callback,
                    void *opaque)
{
    Job *job = g_new(Job, 1);

    *job = (Job){ fake, queue, callback, opaque, 0, 0 };
    fake->jobs++;
    return job;
}

static int job_compare(const void *queued, const void *added, void *unused)
{
    return ((const Job *)queued)->deadline <= ((const Job *)added)->deadline
               ? -1
               : 1;
}

static void job_cancel(Job *job)
{
    g_queue_remove(job->queue, job);
    job->ticket = 0;
}

static void job_queue(Job *job, int64_t deadline)
{
    job_cancel(job);
    job->deadline = deadline;
    job->ticket = ++job->fake->last_ticket;
    g_queue_insert_sorted(job->queue, job, job_compare, NULL);
}

static void job_free(Job *job)
{
    job_cancel(job);
    job->fake->jobs--;
    g_free(job);
}

static int64_t now(HcaMachine *m, HcaClock clock)
{
    return fake_of(m)->now;
}

static HcaTimer *timer_new(HcaMachine *m, HcaClock clock, HcaCallback *expired,
                           void *opaque)
{
    FakeMachine *fake = fake_of(m);

    return (HcaTimer *)job_new(fake, &fake->timers, expired, opaque);
}

static void timer_set(HcaTimer *timer, int64_t deadline)
{
    job_queue((Job *)timer, deadline);
}

static void timer_cancel(HcaTimer *timer)
{
    job_cancel((Job *)timer);
}

static void timer_free(HcaTimer *timer)
{
    job_free((Job *)timer);
}

static HcaTask *task_new(HcaMachine *m, HcaCallback *run, void *opaque)
{
    FakeMachine *fake = fake_of(m);

    return (HcaTask *)job_new(fake, &fake->tasks, run, opaque);
}

static void task_schedule(HcaTask *task)
{
    Job *job = (Job *)task;

    if (!job->ticket) {
        job_queue(job, 0);
    }
}

static void task_free(HcaTask *task)
{
    job_free((Job *)task);
}

static void watch(HcaMachine *m, int fd, HcaCallback *readable, void *opaque)
{
    FakeMachine *fake = fake_of(m);
    Watch added = { readable, opaque, ++fake->last_ticket };

    g_assert_cmpint(fd, >=, 0);
    if (readable) {
        g_hash_table_insert(fake->watches, GINT_TO_POINTER(fd),
                            g_memdup2(&added, sizeof(added)));
    } else {
        g_hash_table_remove(fake->watches, GINT_TO_POINTER(fd));
    }
}

static void log_line(HcaMachine *m, HcaLogKind kind, const char *line)
{
    g_ptr_array_add(fake_of(m)->log[kind], g_strdup(line));
}

HcaMachine *fake_machine_new(void)
{
    FakeMachine *fake = g_new0(FakeMachine, 1);

    fake->machine = (HcaMachine){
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
    fake->watches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (unsigned i = 0; i < LOG_KINDS; i++) {
        fake->log[i] = g_ptr_array_new_with_free_func(g_free);
    }
    return &fake->machine;
}

void fake_machine_free(HcaMachine *m)
{
    FakeMachine *fake = fake_of(m);

    g_assert_cmpuint(fake->jobs, ==, 0);
    g_assert_cmpuint(g_hash_table_size(fake->watches), ==, 0);
    g_hash_table_unref(fake->watches);
    for (unsigned i = 0; i < LOG_KINDS; i++) {
        g_ptr_array_unref(fake->log[i]);
    }
    g_free(fake);
}

/* What a callback queues waits for the next step. */
static bool run_jobs(FakeMachine *fake, GQueue *queue)
{
    uint64_t last_ticket = fake->last_ticket;
    bool ran = false;

    for (Job *job = g_queue_peek_head(queue);
         job && job->ticket <= last_ticket && job->deadline <= fake->now;
         job = g_queue_peek_head(queue)) {
        job_cancel(job);
        job->callback(job->opaque);
        ran = true;
    }
    return ran;
}

static bool run_watches(FakeMachine *fake)
{
    uint64_t last_ticket = fake->last_ticket;
    GList *fds = g_hash_table_get_keys(fake->watches);
    bool ran = false;

    for (GList *fd = fds; fd; fd = fd->next) {
        Watch *watched = g_hash_table_lookup(fake->watches, fd->data);
        struct pollfd query = { GPOINTER_TO_INT(fd->data), POLLIN, 0 };

        if (watched && watched->ticket <= last_ticket &&
            poll(&query, 1, 0) > 0) {
            g_assert_false(query.revents & POLLNVAL);
            watched->readable(watched->opaque);
            ran = true;
        }
    }
    g_list_free(fds);
    return ran;
}

bool fake_machine_step(HcaMachine *m)
{
    FakeMachine *fake = fake_of(m);
    bool ran = run_jobs(fake, &fake->timers);

    ran |= run_watches(fake);
    ran |= run_jobs(fake, &fake->tasks);
    return ran;
}

void fake_machine_run(HcaMachine *m)
{
    for (unsigned steps = 0; fake_machine_step(m); steps++) {
        g_assert_cmpuint(steps, <, MAX_STEPS);
    }
}

void fake_machine_advance(HcaMachine *m, int64_t ns)
{
    FakeMachine *fake = fake_of(m);
    int64_t end = fake->now + ns;

    fake_machine_run(m);
    while (fake->now < end) {
        int64_t deadline = fake_machine_next_deadline(m);

        fake->now = deadline < 0 ? end : MIN(deadline, end);
        fake_machine_run(m);
    }
}

int64_t fake_machine_next_deadline(HcaMachine *m)
{
    const Job *job = g_queue_peek_head(&fake_of(m)->timers);

    return job ? job->deadline : -1;
}

static HcaPollContext look_at_core(HcaMachine *m)
{
    fake_of(m)->now += HCA_US;
    return fake_of(m)->core;
}

/* All of a test runs in one thread. */
static void keep_cpu(void)
{
}

void fake_machine_set_core(HcaMachine *m, HcaPollContext core)
{
    m->poll_context = look_at_core;
    m->yield = keep_cpu;
    fake_of(m)->core = core;
}

GPtrArray *fake_machine_log(HcaMachine *m, HcaLogKind kind)
{
    return fake_of(m)->log[kind];
}

unsigned fake_machine_logged(HcaMachine *m, const char *text)
{
    unsigned count = 0;

    for (unsigned kind = 0; kind < LOG_KINDS; kind++) {
        const GPtrArray *lines = fake_machine_log(m, kind);

        for (unsigned i = 0; i < lines->len; i++) {
            count += strstr(lines->pdata[i], text) != NULL;
        }
    }
    return count;
}
