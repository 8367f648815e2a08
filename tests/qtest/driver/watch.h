/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Plays a processor of the guest that runs between any two instructions of the
 * device, by single-stepping QEMU's main thread. One watch runs at a time.
 */
#ifndef HCA_QTEST_WATCH_H
#define HCA_QTEST_WATCH_H

#include "vm.h"

typedef struct Watch Watch;

/*
 * Undoes each store to these bytes at once, as a program does that polls and
 * clears them. It cannot see a store of the value that a byte had.
 */
Watch *watch_stores(Vm *vm, void *bytes, size_t length);
/* Keeps changing all of these bytes to one new value, in a single step. */
Watch *watch_and_change(Vm *vm, void *bytes, size_t length);
/* Waits until that byte has been stored. */
void watch_await(const Watch *watch, size_t offset);
/* Puts what QEMU has stored meanwhile back into memory. */
void watch_end(Watch *watch);

/* Each byte was stored once, each aligned word singly, and the end last. */
void assert_stored_once(const Watch *watch, size_t offset, size_t length);
void assert_never_stored(const Watch *watch);
/* Each aligned word of `source` came into `copy` with a single value. */
void assert_loaded_singly(const void *source, const uint8_t *copy,
                          size_t length);

#endif
