/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A dead adapter completes no work, so a program that waits for it or for a
 * peer learns of the death only from an asynchronous event.
 */
#ifndef CHECKER_WATCH_H
#define CHECKER_WATCH_H

#include <infiniband/verbs.h>
#include <pthread.h>

/* Starts a thread that ends the process if the adapter fails. */
pthread_t watch_start(struct ibv_context *context);
void watch_stop(pthread_t watcher);

#endif
