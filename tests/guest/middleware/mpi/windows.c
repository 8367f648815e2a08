/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One-sided operations, in each kind of epoch and on each kind of window. A
 * rank works on the next one's window, and then checks the whole of its own.
 */
#include <stdlib.h>
#include <string.h>

#include "../../common/util.h"
#include "job.h"

#define WINDOW_WORDS 40000
#define WINDOW_BYTES (WINDOW_WORDS * sizeof(uint64_t))
/* Where operations begin. The words before and after them must not change. */
#define FIRST 301
#define TICKETS 20

static const int counts[] = { 1, 9, 1025, 33001 };

static MPI_Win window;
static uint64_t *memory;
/* The displacement of word FIRST in the next rank's window. */
static MPI_Aint target;
static uint64_t *ours;
static uint64_t fetched[WINDOW_WORDS], expected[WINDOW_WORDS];

static void fence(void)
{
    MPI_Win_fence(0, window);
}

static void last_fence(void)
{
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void lock(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
}

static void unlock(void)
{
    MPI_Win_unlock(next, window);
}

static void post_and_start(void)
{
    MPI_Group all, origin, destination;

    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &previous, &origin);
    MPI_Group_incl(all, 1, &next, &destination);
    MPI_Win_post(origin, 0, window);
    MPI_Win_start(destination, 0, window);
    MPI_Group_free(&all);
    MPI_Group_free(&origin);
    MPI_Group_free(&destination);
}

static void complete_and_wait(void)
{
    MPI_Win_complete(window);
    MPI_Win_wait(window);
}

static const struct {
    void (*begin)(void);
    void (*end)(void);
} epochs[] = {
    { fence, last_fence },
    { lock, unlock },
    { post_and_start, complete_and_wait },
};

static void reset_window(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    memcpy(memory, ours, WINDOW_BYTES);
    MPI_Win_unlock(rank, window);
    memcpy(expected, ours, WINDOW_BYTES);
    memset(fetched, 0, WINDOW_BYTES);
    MPI_Barrier(WORLD);
}

static void check_window(const char *what)
{
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    for (int i = 0; i < WINDOW_WORDS; i++) {
        expect_word(what, i, memory[i], expected[i]);
    }
    MPI_Win_unlock(rank, window);
}

/* Each of these also notes what the previous rank does to this one. */

static void put(int count)
{
    MPI_Put(ours, count, WORD, next, target, count, WORD, window);
    for (int i = 0; i < count; i++) {
        expected[FIRST + i] = word_of(previous, i);
    }
}

static void get(int count)
{
    MPI_Get(fetched, count, WORD, next, target, count, WORD, window);
}

static void accumulate(int count)
{
    MPI_Accumulate(ours, count, WORD, next, target, count, WORD, MPI_SUM,
                   window);
    for (int i = 0; i < count; i++) {
        expected[FIRST + i] += word_of(previous, i);
    }
}

static void get_accumulate(int count)
{
    MPI_Get_accumulate(ours, count, WORD, fetched, count, WORD, next, target,
                       count, WORD, MPI_BXOR, window);
    for (int i = 0; i < count; i++) {
        expected[FIRST + i] ^= word_of(previous, i);
    }
}

static const struct {
    const char *name;
    void (*start)(int count);
    bool fetches;
} operations[] = {
    { "put", put, false },
    { "get", get, true },
    { "accumulate", accumulate, false },
    { "get-accumulate", get_accumulate, true },
};

static void test_operation(size_t operation, size_t epoch, int count)
{
    const char *name = operations[operation].name;

    reset_window();
    epochs[epoch].begin();
    operations[operation].start(count);
    epochs[epoch].end();
    if (operations[operation].fetches) {
        expect_words(name, fetched, count, next, FIRST);
    }
    check_window(name);
}

static void test_compare_and_swap(void)
{
    uint64_t right = word_of(next, FIRST), wrong = ~right;

    reset_window();
    lock();
    MPI_Compare_and_swap(&ours[0], &wrong, &fetched[0], WORD, next, target,
                         window);
    MPI_Win_flush(next, window);
    MPI_Compare_and_swap(&ours[1], &right, &fetched[1], WORD, next, target,
                         window);
    unlock();
    expect_word("failed compare-and-swap", 0, fetched[0], right);
    expect_word("compare-and-swap", 0, fetched[1], right);
    expected[FIRST] = word_of(previous, 1);
    check_window("compare-and-swap");
}

/* All ranks draw from one counter at once. No two may get the same ticket. */
static void test_tickets(void)
{
    const uint64_t one = 1;
    MPI_Aint counter = target;
    uint64_t drawn[TICKETS];

    MPI_Bcast(&counter, 1, MPI_AINT, ranks - 1, WORLD);
    reset_window();
    MPI_Win_lock_all(0, window);
    for (int i = 0; i < TICKETS; i++) {
        MPI_Fetch_and_op(&one, &drawn[i], WORD, 0, counter, MPI_SUM, window);
        MPI_Win_flush(0, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Allgather(drawn, TICKETS, WORD, fetched, TICKETS, WORD, WORLD);
    for (int ticket = 0; ticket < ranks * TICKETS; ticket++) {
        int holders = 0;

        for (int i = 0; i < ranks * TICKETS; i++) {
            holders += fetched[i] == word_of(0, FIRST) + ticket;
        }
        expect_word("holders of tickets", ticket, holders, 1);
    }
    expected[FIRST] += rank == 0 ? ranks * TICKETS : 0;
    check_window("fetch-and-op");
}

static void test_window(void)
{
    for (size_t operation = 0; operation < ARRAY_SIZE(operations);
         operation++) {
        for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
            test_operation(operation, (operation + i) % ARRAY_SIZE(epochs),
                           counts[i]);
        }
    }
    test_compare_and_swap();
    test_tickets();
}

void test_windows(void)
{
    MPI_Aint address;

    ours = words_of(rank, WINDOW_WORDS);
    target = FIRST;
    MPI_Win_allocate(WINDOW_BYTES, sizeof(uint64_t), MPI_INFO_NULL, WORLD,
                     &memory, &window);
    test_window();
    MPI_Win_free(&window);

    memory = words_of(rank, WINDOW_WORDS);
    MPI_Win_create(memory, WINDOW_BYTES, sizeof(uint64_t), MPI_INFO_NULL, WORLD,
                   &window);
    test_window();
    MPI_Win_free(&window);

    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_attach(window, memory, WINDOW_BYTES);
    MPI_Get_address(memory + FIRST, &address);
    MPI_Sendrecv(&address, 1, MPI_AINT, previous, 0, &target, 1, MPI_AINT, next,
                 0, WORLD, MPI_STATUS_IGNORE);
    test_window();
    MPI_Win_detach(window, memory);
    MPI_Win_free(&window);
    free(memory);
    free(ours);
}
