/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Machines with objects of every kind, whose work is held up. They need only
 * time and some register writes to finish it.
 */
#ifndef HCA_QTEST_BUSY_H
#define HCA_QTEST_BUSY_H

#include "vm.h"

typedef struct Poke {
    uint64_t address;
    uint64_t value;
} Poke;

typedef struct Busy {
    Vm *vm;
    GArray *pokes;
    GArray *checks;
} Busy;

Busy *busy_infiniband(void);
Busy *busy_ethernet(void);
/* Once the pokes and some time have done their work. */
void busy_check(Busy *busy);

#endif
