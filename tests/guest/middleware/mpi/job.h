/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the MPI job share. MPI itself ends it on an error. */
#ifndef MPI_JOB_H
#define MPI_JOB_H

#include <mpi.h>
#include <stdint.h>

#define WORLD MPI_COMM_WORLD
#define WORD MPI_UINT64_T

/* The ranks form a ring. */
extern int rank, ranks, next, previous;

/* Word `index` of the data that belongs to a rank. */
uint64_t word_of(int owner, int index);
uint64_t *words_of(int owner, int count);

void expect_word(const char *what, int index, uint64_t found, uint64_t wanted);
/* `found` must hold the owner's words, from number `first` on. */
void expect_words(const char *what, const uint64_t *found, int count, int owner,
                  int first);

void test_collectives(int count);
void test_windows(void);
/* For the benchmark. Rank 0 prints "NAME BYTES MICROSECONDS" for each. */
void time_operations(int count, double seconds);

#endif
