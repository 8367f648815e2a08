/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The other process, which is on standard input and output. */
#ifndef UCX_PEER_H
#define UCX_PEER_H

#include <stddef.h>

/* From now on what is printed, as UCX's log is, goes to standard error. */
void peer_open(void);

/* Sends `size` bytes, and returns what the peer sent. The caller frees it. */
void *peer_swap(const void *data, size_t size);

/* Waits until the peer calls this too, and calls `progress` meanwhile. */
void peer_meet(void (*progress)(void));

#endif
