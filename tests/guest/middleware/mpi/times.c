/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Times ping-pong and all-reduce. */
#include <stdio.h>
#include <stdlib.h>

#include "job.h"

typedef void Operation(uint64_t *own, uint64_t *other, int count);

/* Between the first rank and the last. */
static void ping_pong(uint64_t *own, uint64_t *other, int count)
{
    if (rank == 0) {
        MPI_Send(own, count, WORD, previous, 0, WORLD);
        MPI_Recv(other, count, WORD, previous, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (next == 0) {
        MPI_Recv(other, count, WORD, next, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(own, count, WORD, next, 0, WORLD);
    }
}

static void all_reduce(uint64_t *own, uint64_t *other, int count)
{
    MPI_Allreduce(own, other, count, WORD, MPI_SUM, WORLD);
}

/* The rounds double until they last long enough. */
static void time_one(const char *name, Operation *operation, int count,
                     double seconds)
{
    uint64_t *own = words_of(rank, count);
    uint64_t *other = words_of(rank, count);
    double took = 0;
    int rounds = 1;

    while (took < seconds) {
        rounds *= 2;
        MPI_Barrier(WORLD);
        took = -MPI_Wtime();
        for (int i = 0; i < rounds; i++) {
            operation(own, other, count);
        }
        took += MPI_Wtime();
        MPI_Bcast(&took, 1, MPI_DOUBLE, 0, WORLD);
    }
    if (rank == 0) {
        printf("%s %zu %f\n", name, count * sizeof(*own), took / rounds * 1e6);
    }
    free(own);
    free(other);
}

void time_operations(int count, double seconds)
{
    time_one("ping-pong", ping_pong, count, seconds);
    time_one("all-reduce", all_reduce, count, seconds);
}
