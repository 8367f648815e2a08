/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the driver of page faults, in either of its two schemes. */
#ifndef HCA_CX4_PAGE_FAULT_H
#define HCA_CX4_PAGE_FAULT_H

#include "model/cx4/shared/state.h"

/* Its type in an EQE. Linux makes an EQ for these alone. */
#define CX4_EVENT_PAGE_FAULT 0x0c

bool hca_cx4_page_fault(HcaQp *qp, unsigned side);
/* All of the EQE but its type. */
void hca_cx4_describe_page_fault(HcaHost *host, const HcaEvent *event,
                                 uint8_t *entry);

#endif
