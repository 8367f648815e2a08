/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sets of counters for QPs. */
#ifndef HCA_CX4_COUNTERS_H
#define HCA_CX4_COUNTERS_H

#include "model/cx4/shared/state.h"

bool hca_cx4_counter_set_exists(HcaCommand *command, uint32_t set);

#endif
