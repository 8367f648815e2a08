/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that move a function between its states. */
#ifndef HCA_MODEL_COMMON_LIFECYCLE_H
#define HCA_MODEL_COMMON_LIFECYCLE_H

#include "model/common/command.h"

void hca_enable_function(HcaCommand *command);
void hca_disable_function(HcaCommand *command);
/* With the size of its doorbell pages. */
void hca_init_function(HcaCommand *command, unsigned log_size);
void hca_teardown_function(HcaCommand *command);

#endif
