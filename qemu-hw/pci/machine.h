/* SPDX-License-Identifier: GPL-2.0-or-later */
/* QEMU's clocks, bottom halves, descriptors and log, for the library. */
#ifndef HCA_PCI_MACHINE_H
#define HCA_PCI_MACHINE_H

#include "base/machine.h"

typedef struct HcaQemuMachine {
    HcaMachine ops;
    GHashTable *watches; /* by descriptor */
    HcaCallback *returned;
    void *opaque;
} HcaQemuMachine;

/* `returned` runs after each callback into the library. */
void hca_qemu_machine_init(HcaQemuMachine *machine, HcaCallback *returned,
                           void *opaque);
void hca_qemu_machine_fini(HcaQemuMachine *machine);

#endif
