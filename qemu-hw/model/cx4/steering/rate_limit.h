/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packet pacing: an SQ names an entry of its function's table of rates. */
#ifndef HCA_CX4_RATE_LIMIT_H
#define HCA_CX4_RATE_LIMIT_H

#include "model/cx4/queue/qp.h"

/* Fails the command unless it may give the SQ this entry. 0 is no limit. */
bool hca_cx4_check_rate_limit(HcaCommand *command, uint32_t index);
void hca_cx4_set_rate_limit(HcaCx4Qp *sq, uint32_t index);

#endif
