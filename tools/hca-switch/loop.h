/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The library's machine, on GLib's default main context. */
#ifndef HCA_SWITCH_LOOP_H
#define HCA_SWITCH_LOOP_H

#include "base/machine.h"

HcaMachine *loop_machine_new(void);
void loop_machine_free(HcaMachine *machine);
/* The clock goes on from there. Timers that are set keep their deadlines. */
void loop_set_time(HcaMachine *machine, int64_t time);

#endif
