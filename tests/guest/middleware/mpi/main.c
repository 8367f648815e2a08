/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An MPI job whose ranks check every word that they receive. Given a number of
 * seconds, it also times operations for so long each.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../common/util.h"
#include "job.h"

/* In words: inline, eager and rendezvous. */
static const int counts[] = { 1, 13, 513, 8193, 131073 };

int rank, ranks, next, previous;

uint64_t word_of(int owner, int index)
{
    return ((uint64_t)(owner + 1) << 32 | index) * 0x9e3779b97f4a7c15ULL;
}

uint64_t *words_of(int owner, int count)
{
    uint64_t *words = NEED(calloc(count, sizeof(*words)));

    for (int i = 0; i < count; i++) {
        words[i] = word_of(owner, i);
    }
    return words;
}

void expect_word(const char *what, int index, uint64_t found, uint64_t wanted)
{
    if (found != wanted) {
        fail("rank %d, %s: word %d is %#" PRIx64 ", not %#" PRIx64, rank, what,
             index, found, wanted);
    }
}

void expect_words(const char *what, const uint64_t *found, int count, int owner,
                  int first)
{
    for (int i = 0; i < count; i++) {
        expect_word(what, i, found[i], word_of(owner, first + i));
    }
}

int main(int argc, char **argv)
{
    char node[MPI_MAX_PROCESSOR_NAME];
    int length;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        test_collectives(counts[i]);
        if (argc > 1) {
            time_operations(counts[i], strtod(argv[1], NULL));
        }
    }
    test_windows();
    MPI_Get_processor_name(node, &length);
    printf("rank %d of %d on %s: all equal\n", rank, ranks, node);
    MPI_Finalize();
    return 0;
}
