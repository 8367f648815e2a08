/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Threads, forks, kernel bypass, and processes that misbehave. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

#define THREADS 8
#define ADDS 400
#define SCRIBBLERS 8
#define DOORBELL_BYTES 256

/* While it blocks, a system call ends the process with SIGSYS. */
static volatile char system_calls = SYSCALL_DISPATCH_FILTER_BLOCK;

static void forbid_system_calls(void)
{
    SYS(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0,
              &system_calls));
}

static void spin_for_success(struct ibv_cq *cq)
{
    struct ibv_wc wc;

    while (ibv_poll_cq(cq, 1, &wc) == 0) {
    }
    EXPECT_EQ(wc.status, IBV_WC_SUCCESS);
}

static void no_system_calls(void)
{
    Pair pair = pair_create((Setup){ .send_ops = IBV_QP_EX_WITH_RDMA_WRITE },
                            (Setup){ 0 });
    struct ibv_qp_ex *qp = NEED(ibv_qp_to_qp_ex(pair.a.qp));
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT);

    pair_connect(&pair);
    forbid_system_calls();
    for (int i = 0; i < 3 * QUEUE_DEPTH; i++) {
        post_receive(&pair.b, i);
        post(send);
        ibv_wr_start(qp);
        qp->wr_flags = IBV_SEND_SIGNALED;
        ibv_wr_rdma_write(qp, send.rkey, send.address);
        ibv_wr_set_sge(qp, send.sge.lkey, send.sge.addr, LONG);
        MUST(ibv_wr_complete(qp));
        MUST(ibv_req_notify_cq(pair.b.cq, 0));
        spin_for_success(pair.b.cq);
        spin_for_success(pair.a.cq);
        spin_for_success(pair.a.cq);
    }
    system_calls = SYSCALL_DISPATCH_FILTER_ALLOW;
    expect_copied(&pair.b, 0, &pair.a, LONG);
}

/* Threads share one QP and one CQ; each add has its own place for the result.
 */
static struct {
    Pair pair;
    atomic_uint next;
    atomic_uchar completions[THREADS * ADDS];
} adding;

static void *keep_adding(void *unused)
{
    const unsigned burst = QUEUE_DEPTH / THREADS / 2;

    for (unsigned done = 0; done < ADDS; done += burst) {
        for (unsigned i = 0; i < burst; i++) {
            Request add = request(&adding.pair.a, &adding.pair.b,
                                  IBV_WR_ATOMIC_FETCH_AND_ADD, 0);

            add.wr_id = adding.next++;
            add.sge.addr += add.wr_id * sizeof(uint64_t);
            post(add);
        }
        for (unsigned i = 0; i < burst; i++) {
            adding.completions
                [expect_completion(adding.pair.a.cq, IBV_WC_SUCCESS).wr_id]++;
        }
    }
    return unused;
}

static void threads_share_queues(void)
{
    static bool seen[THREADS * ADDS];
    pthread_t threads[THREADS];
    uint64_t value;

    adding.pair = connected_pair(IBV_QPT_RC);
    memset(adding.pair.b.data, 0, sizeof(value));
    for (int i = 0; i < THREADS; i++) {
        MUST(pthread_create(&threads[i], NULL, keep_adding, NULL));
    }
    for (int i = 0; i < THREADS; i++) {
        MUST(pthread_join(threads[i], NULL));
    }
    for (size_t i = 0; i < ARRAY_SIZE(seen); i++) {
        memcpy(&value, adding.pair.a.data + i * sizeof(value), sizeof(value));
        EXPECT_EQ(adding.completions[i], 1);
        EXPECT(value < ARRAY_SIZE(seen) && !seen[value]);
        seen[value] = true;
    }
    memcpy(&value, adding.pair.b.data, sizeof(value));
    EXPECT_EQ(value, ARRAY_SIZE(seen));
}

static void survives_fork(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    int pipe_ends[2];
    pid_t child;
    char byte;

    SYS(pipe(pipe_ends));
    child = SYS(fork());
    if (!child) {
        close(pipe_ends[1]);
        SYS(read(pipe_ends[0], &byte, 1));
        expect_untouched(&pair.b);
        _exit(EXIT_SUCCESS);
    }
    /* Rings and regions must stay with the parent, whoever writes first. */
    for (int i = 0; i < 2 * QUEUE_DEPTH + 1; i++) {
        exchange(&pair.a, &pair.b);
    }
    post(request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, LONG));
    expect_completion(pair.a.cq, IBV_WC_SUCCESS);
    close(pipe_ends[1]);
    EXPECT_EQ(reap(child), 0);
    exchange(&pair.a, &pair.b);
}

static atomic_uint *child_progress;

static void endless_traffic(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    Request write = request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, DATA_BYTES);
    Request read = request(&pair.a, &pair.b, IBV_WR_RDMA_READ, DATA_BYTES);

    /* This one is retried for ever, as no receive is posted. */
    post(request(&pair.b, &pair.a, IBV_WR_SEND, LONG));
    for (int i = 0; i < QUEUE_DEPTH; i++) {
        post(write);
    }
    for (;;) {
        expect_completion(pair.a.cq, IBV_WC_SUCCESS);
        post(++*child_progress % 2 ? read : write);
    }
}

static void killed_under_traffic(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);

    child_progress = (atomic_uint *)map_pages(PAGE_BYTES, MAP_SHARED);
    for (unsigned victim = 1; victim <= 4; victim++) {
        double start = now_seconds();
        pid_t child = spawn(endless_traffic);
        End heir;

        while (*child_progress < victim * QUEUE_DEPTH) {
            exchange(&pair.a, &pair.b);
            keep_waiting(start, "the child's traffic");
        }
        SYS(kill(child, SIGKILL));
        exchange(&pair.a, &pair.b);
        EXPECT_EQ(reap(child), SIGKILL);
        *child_progress = 0;
        /* It is likely to get pages that the adapter was writing to. */
        heir = end_without_qp((Setup){ 0 });
        expect_no_event();
        expect_untouched(&heir);
    }
}

/* Half of the words are small, as counts and other processes' handles are. */
static void scribble(volatile uint32_t *words, size_t count, uint64_t *random,
                     unsigned sparseness)
{
    for (size_t at = random_below(random, sparseness); at < count;
         at += 1 + random_below(random, sparseness)) {
        words[at] = random_below(random, 2)
                        ? random_below(random, 2 * QUEUE_DEPTH)
                        : random_next(random);
    }
}

typedef struct Mapping {
    void *start;
    size_t bytes;
    bool is_heap;
    char flags[PATH_MAX];
} Mapping;

static bool next_mapping(FILE *maps, Mapping *mapping)
{
    char *line = mapping->flags;

    while (fgets(line, sizeof(mapping->flags), maps)) {
        void *start;
        void *end;

        if (sscanf(line, "%p-%p", &start, &end) == 2) {
            mapping->start = start;
            mapping->bytes = (uintptr_t)end - (uintptr_t)start;
            mapping->is_heap = strstr(line, "[heap]");
        } else if (strstr(line, "VmFlags:")) {
            return true;
        }
    }
    return false;
}

/* What is mapped later lacks the "dd" flag: rings, records and their like. */
static void mark_old_mappings(void)
{
    FILE *maps = NEED(fopen("/proc/self/smaps", "r"));
    Mapping mapping = { 0 };

    while (next_mapping(maps, &mapping)) {
        if (strstr(mapping.flags, " wr ")) {
            SYS(madvise(mapping.start, mapping.bytes, MADV_DONTDUMP));
        }
    }
    fclose(maps);
}

static void scribble_everywhere(uint64_t *random, unsigned sparseness)
{
    FILE *maps = NEED(fopen("/proc/self/smaps", "r"));
    Mapping mapping = { 0 };

    while (next_mapping(maps, &mapping)) {
        bool is_doorbell = strstr(mapping.flags, " io ");
        bool is_new = !mapping.is_heap && !strstr(mapping.flags, " dd ");

        if (strstr(mapping.flags, " wr ") && (is_doorbell || is_new)) {
            scribble(mapping.start,
                     (is_doorbell ? DOORBELL_BYTES : mapping.bytes) /
                         sizeof(uint32_t),
                     random, sparseness);
        }
    }
    fclose(maps);
}

static atomic_uint *parent_progress;
static unsigned scribbler;

static void await_parent(void)
{
    unsigned awaited = *parent_progress + 2;
    double start = now_seconds();

    while (*parent_progress < awaited) {
        keep_waiting(start, "the parent's traffic");
    }
}

static void scribbling_traffic(void)
{
    uint64_t random = scribbler;
    Pair pair;

    mark_old_mappings();
    pair = connected_pair(IBV_QPT_RC);
    /* The sends wait for receives, so the adapter reads them again. */
    for (int i = 0; i < QUEUE_DEPTH / 2; i++) {
        post(request(&pair.a, &pair.b, IBV_WR_SEND, LONG));
    }
    for (int round = 0; round < 3; round++) {
        await_parent();
        scribble_everywhere(&random, 1U << scribbler);
        await_parent();
        post_receive(&pair.b, 0);
        try_post(request(&pair.b, &pair.a, IBV_WR_RDMA_READ, LONG));
    }
}

static void scribbles_on_its_rings(void)
{
    Pair pair;

    parent_progress = (atomic_uint *)map_pages(PAGE_BYTES, MAP_SHARED);
    for (scribbler = 0; scribbler < SCRIBBLERS; scribbler++) {
        spawn(scribbling_traffic);
    }
    pair = connected_pair(IBV_QPT_RC);
    while (scribbler) {
        int status = 0;

        exchange(&pair.a, &pair.b);
        ++*parent_progress;
        scribbler -= SYS(waitpid(-1, &status, WNOHANG)) > 0;
        EXPECT_EQ(status, 0);
    }
    exchange(&pair.b, &pair.a);
    expect_no_event();
}

const Scenario process_scenarios[] = {
    { "no-system-calls", no_system_calls },
    { "threads-share-queues", threads_share_queues },
    { "survives-fork", survives_fork },
    { "killed-under-traffic", killed_under_traffic },
    { "scribbles-on-its-rings", scribbles_on_its_rings },
    { 0 },
};
