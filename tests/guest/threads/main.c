/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-threads: many threads post to the same QPs, and poll the same CQs. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "shared.h"

#define MAX_THREADS 64
#define BATCH 4
/* A lost completion or event leaves all threads without work. */
#define PATIENCE_SECONDS 120

typedef struct Worker {
    pthread_t thread;
    int cpu;
    unsigned completions;
} Worker;

static Shared shared;
static int all_done; /* an eventfd, for those who sleep */
static _Atomic double last_progress;

static unsigned drain(struct ibv_cq *cq)
{
    struct ibv_wc wcs[BATCH];
    int count = SYS(ibv_poll_cq(cq, BATCH, wcs));
    unsigned ours = 0;

    for (int i = 0; i < count; i++) {
        messages_complete(&wcs[i], cq == shared.recv_cq);
        ours += wcs[i].wr_id != PASSER_BY;
    }
    if (ours) {
        last_progress = now_seconds();
    }
    return count;
}

static unsigned drain_both(void)
{
    return drain(shared.send_cq) + drain(shared.recv_cq);
}

static unsigned sleep_until_event(void)
{
    struct pollfd waited[] = { { shared.channel->fd, POLLIN, 0 },
                               { all_done, POLLIN, 0 } };
    struct ibv_cq *cq;
    unsigned late;
    void *context;

    MUST(ibv_req_notify_cq(shared.send_cq, 0));
    MUST(ibv_req_notify_cq(shared.recv_cq, 0));
    late = drain_both();
    if (late) {
        return late;
    }
    SYS(poll(waited, ARRAY_SIZE(waited), PATIENCE_SECONDS * 1000));
    if (!ibv_get_cq_event(shared.channel, &cq, &context)) {
        ibv_ack_cq_events(cq, 1);
    } else if (errno != EAGAIN) {
        fail("no event: %s", strerror(errno));
    }
    return 0;
}

static void *work(void *argument)
{
    Worker *worker = argument;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(worker->cpu, &cpus);
    MUST(sched_setaffinity(0, sizeof(cpus), &cpus));
    while (!shared.done) {
        unsigned found = drain_both();

        if (!found && shared.channel) {
            found = sleep_until_event();
        } else if (!found) {
            sched_yield();
        }
        worker->completions += found;
        if (now_seconds() - last_progress >= PATIENCE_SECONDS) {
            fail("nothing has completed for %d seconds", PATIENCE_SECONDS);
        }
    }
    MUST(eventfd_write(all_done, 1));
    return NULL;
}

static void set_up(bool events)
{
    struct ibv_srq_init_attr srq = { .attr = { QUEUE_DEPTH, 1, 0 } };
    struct ibv_context *context;

    adapter_open(&shared.adapter,
                 &(PortChoice){ .port = 1, .gid_index = ANY_GID });
    context = shared.adapter.context;
    if (events) {
        shared.channel = NEED(ibv_create_comp_channel(context));
        MUST(fcntl(shared.channel->fd, F_SETFL, O_NONBLOCK));
    }
    shared.send_cq =
        NEED(ibv_create_cq(context, CQ_DEPTH, NULL, shared.channel, 0));
    shared.recv_cq = NEED(ibv_create_cq(context, CQ_DEPTH, NULL, shared.channel,
                                        context->num_comp_vectors - 1));
    shared.srq = NEED(ibv_create_srq(shared.adapter.pd, &srq));
    all_done = SYS(eventfd(0, 0));
}

int main(int argc, char **argv)
{
    static Worker workers[MAX_THREADS];
    int cpus = SYS(sysconf(_SC_NPROCESSORS_ONLN));
    uint64_t busy_cpus = 0;
    unsigned rounds;
    int count;

    if (argc != 4 ||
        (strcmp(argv[1], "poll") != 0 && strcmp(argv[1], "events") != 0)) {
        fail_usage("Usage: hca-threads poll|events THREADS MESSAGES\n"
                   "The threads share QPs, CQs and an SRQ, and check all that "
                   "arrives.\nMeanwhile the CQs are resized, and other QPs "
                   "come and go.");
    }
    count = (int)parse_number("THREADS", argv[2], 1, MAX_THREADS);
    set_up(strcmp(argv[1], "events") == 0);
    messages_start(&shared, parse_number("MESSAGES", argv[3], 1, INT32_MAX));
    last_progress = now_seconds();
    for (int i = 0; i < count; i++) {
        workers[i].cpu = i % cpus;
        MUST(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    }
    rounds = churn(&shared);
    for (int i = 0; i < count; i++) {
        MUST(pthread_join(workers[i].thread, NULL));
        busy_cpus |= (uint64_t)(workers[i].completions > 0) << workers[i].cpu;
    }
    messages_finish();
    printf(" resizes=%u cpus=%d\n", rounds, __builtin_popcountll(busy_cpus));
    return 0;
}
