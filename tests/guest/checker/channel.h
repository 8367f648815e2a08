/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The stream socket on which two ends swap addresses and keep in step. */
#ifndef CHECKER_CHANNEL_H
#define CHECKER_CHANNEL_H

#include "options.h"

/* Fills `channels` with one connection to the peer for each thread. */
void channel_meet(const Options *options, int *channels);
void channel_pair(const Options *options, int channels[2]);

void channel_send(int channel, const uint64_t *words, size_t count);
void channel_receive(int channel, uint64_t *words, size_t count);
void channel_barrier(int channel);

#endif
