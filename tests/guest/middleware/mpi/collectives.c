/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Messages and collectives. Each rank sends its own words, `count` a peer. */
#include <stdlib.h>
#include <string.h>

#include "../../common/util.h"
#include "job.h"

static void expect_sums(const char *what, const uint64_t *found, int count,
                        int owners, int first)
{
    for (int i = 0; i < count; i++) {
        uint64_t sum = 0;

        for (int owner = 0; owner < owners; owner++) {
            sum += word_of(owner, first + i);
        }
        expect_word(what, i, found[i], sum);
    }
}

static void expect_from_each(const char *what, const uint64_t *found, int count,
                             int first)
{
    for (int owner = 0; owner < ranks; owner++) {
        expect_words(what, found + owner * count, count, owner, first);
    }
}

static void pass_on(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Sendrecv(ours, count, WORD, next, 0, found, count, WORD, previous, 0,
                 WORLD, MPI_STATUS_IGNORE);
    expect_words("sendrecv", found, count, previous, 0);
}

static void broadcast(uint64_t *ours, uint64_t *found, int count)
{
    for (int root = 0; root < ranks; root++) {
        uint64_t *words = root == rank ? ours : found;

        MPI_Bcast(words, count, WORD, root, WORLD);
        expect_words("bcast", words, count, root, 0);
    }
}

static void scatter(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Scatter(ours, count, WORD, found, count, WORD, 0, WORLD);
    expect_words("scatter", found, count, 0, rank * count);
}

static void gather(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Gather(ours, count, WORD, found, count, WORD, 0, WORLD);
    if (rank == 0) {
        expect_from_each("gather", found, count, 0);
    }
}

static void all_gather(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Allgather(ours, count, WORD, found, count, WORD, WORLD);
    expect_from_each("allgather", found, count, 0);
}

static void all_to_all(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Alltoall(ours, count, WORD, found, count, WORD, WORLD);
    expect_from_each("alltoall", found, count, rank * count);
}

static void all_reduce(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Allreduce(ours, found, count, WORD, MPI_SUM, WORLD);
    expect_sums("allreduce", found, count, ranks, 0);
}

static void reduce_scatter(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Reduce_scatter_block(ours, found, count, WORD, MPI_SUM, WORLD);
    expect_sums("reduce-scatter", found, count, ranks, rank * count);
}

static void scan(uint64_t *ours, uint64_t *found, int count)
{
    MPI_Scan(ours, found, count, WORD, MPI_SUM, WORLD);
    expect_sums("scan", found, count, rank + 1, 0);
}

void test_collectives(int count)
{
    static void (*const tests[])(uint64_t *, uint64_t *, int) = {
        pass_on,    broadcast,  scatter,        gather, all_gather,
        all_to_all, all_reduce, reduce_scatter, scan,
    };
    uint64_t *ours = words_of(rank, ranks * count);
    uint64_t *found = words_of(rank, ranks * count);

    for (size_t i = 0; i < ARRAY_SIZE(tests); i++) {
        memset(found, 0, sizeof(*found) * ranks * count);
        tests[i](ours, found, count);
    }
    free(ours);
    free(found);
}
