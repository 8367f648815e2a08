/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The clocks, timers, tasks and watches of HcaMachine. */
#ifndef HCA_FRONTEND_QEMU_EVENT_LOOP_H
#define HCA_FRONTEND_QEMU_EVENT_LOOP_H

#include "frontend/qemu/machine.h"

void hca_event_loop_init(HcaQemuMachine *machine);
void hca_event_loop_fini(HcaQemuMachine *machine);

#endif
