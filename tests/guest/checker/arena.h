/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Registered memory, cut anew each round into buffers with guard bytes. */
#ifndef CHECKER_ARENA_H
#define CHECKER_ARENA_H

#include "churn.h"
#include "options.h"

#define MAX_SEGMENTS 6
#define GUARD_BYTES 48

typedef struct Segment {
    size_t offset; /* in the arena */
    uint32_t length;
} Segment;

typedef struct Buffer {
    Segment segments[MAX_SEGMENTS];
    unsigned count;
    uint32_t length;
} Buffer;

typedef struct Arena {
    const Options *options;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    Churn *churn;
    uint8_t *base;
    uint64_t iova; /* of `base` */
    size_t size;
    size_t used;
    uint64_t random;
} Arena;

/* Lays out a buffer in up to `max_segments` pieces, at odd addresses. */
Buffer arena_cut(Arena *arena, uint32_t length, unsigned max_segments);
Buffer arena_cut_word(Arena *arena);

/* Puts registered memory behind all that was cut. */
void arena_commit(Arena *arena);
void arena_release(Arena *arena);

uint8_t *buffer_byte(const Arena *arena, const Buffer *buffer,
                     uint32_t position);
uint64_t buffer_iova(const Arena *arena, const Buffer *buffer);
int buffer_sges(const Arena *arena, const Buffer *buffer, struct ibv_sge *sges);

/* Fills the buffer with a pattern, and sets its guard bytes. */
void buffer_fill(const Arena *arena, const Buffer *buffer, uint64_t key);

/* Bytes `start` to `end` of a buffer hold the pattern `key` from `position`. */
typedef struct Content {
    uint32_t start;
    uint32_t end;
    uint64_t key;
    uint32_t position;
} Content;

/* These fail with a report that begins with `what`. */
void buffer_check(const Arena *arena, const Buffer *buffer, Content content,
                  const char *what);
void buffer_check_guards(const Arena *arena, const Buffer *buffer,
                         const char *what);

#endif
