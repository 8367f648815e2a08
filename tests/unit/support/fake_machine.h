/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A machine whose clocks move, and whose callbacks run, when a test says so. */
#ifndef HCA_TEST_FAKE_MACHINE_H
#define HCA_TEST_FAKE_MACHINE_H

#include "base/machine.h"

HcaMachine *fake_machine_new(void);
/* Asserts that no timer, task or watch is left. */
void fake_machine_free(HcaMachine *m);

/* Runs the due timers, ready descriptors and tasks once. False if none. */
bool fake_machine_step(HcaMachine *m);
/* Steps until idle, without moving the clocks. Aborts if that never comes. */
void fake_machine_run(HcaMachine *m);
/* Moves both clocks, and runs until idle at each deadline on the way. */
void fake_machine_advance(HcaMachine *m, int64_t ns);
/* On either clock, as both read the same. -1 if no timer is set. */
int64_t fake_machine_next_deadline(HcaMachine *m);

/* From now on threads have such a core. Each look at it takes a microsecond. */
void fake_machine_set_core(HcaMachine *m, HcaPollContext core);

/* The logged lines of one kind, as strings. A test may empty the array. */
GPtrArray *fake_machine_log(HcaMachine *m, HcaLogKind kind);
/* How many lines of either kind contain `text`. */
unsigned fake_machine_logged(HcaMachine *m, const char *text);

#endif
