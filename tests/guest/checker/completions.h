/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A CQ, read through either polling interface, spinning or sleeping. */
#ifndef CHECKER_COMPLETIONS_H
#define CHECKER_COMPLETIONS_H

#include "options.h"

#define POLL_BATCH 8

typedef struct Completions {
    const Options *options;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    struct ibv_cq_ex *cq_ex;
} Completions;

void completions_open(Completions *completions, const Options *options,
                      struct ibv_context *context, int size, unsigned vector);
void completions_close(Completions *completions);

/* Both return how many they stored; waiting gives 0 after the timeout. */
int completions_poll(Completions *completions, struct ibv_wc wcs[POLL_BATCH]);
int completions_wait(Completions *completions, struct ibv_wc wcs[POLL_BATCH]);

#endif
