/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QEMU's clocks, bottom halves, descriptors and log, for the library. */
#ifndef HCA_FRONTEND_QEMU_MACHINE_H
#define HCA_FRONTEND_QEMU_MACHINE_H

#include "base/machine.h"

typedef struct HcaQemuMachine {
    HcaMachine ops;
    GHashTable *watches; /* by descriptor */
    GQueue pending_irqs; /* see HcaPciBus; it is emptied after each callback */
    bool polls;
} HcaQemuMachine;

void hca_qemu_machine_init(HcaQemuMachine *machine, bool polls);
void hca_qemu_machine_fini(HcaQemuMachine *machine);

#endif
