/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The port's counters, and the sets of counters for QPs. */
#ifndef HCA_CX4_COUNTERS_H
#define HCA_CX4_COUNTERS_H

#include "model/cx4/shared/state.h"

#define CX4_PORT_COUNTERS_SIZE 0x100

/* Fills the register PPCNT, whose first word says which group is wanted. */
void hca_cx4_read_port_counters(HcaVport *vport, uint8_t *value);
bool hca_cx4_counter_set_exists(HcaCommand *command, uint32_t set);

#endif
