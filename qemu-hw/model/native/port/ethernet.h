/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The registers of an Ethernet port. */
#ifndef HCA_NATIVE_ETHERNET_H
#define HCA_NATIVE_ETHERNET_H

#include "function/function.h"

#include <hca/ethernet.h>

void hca_encode_ethernet(const HcaVport *vport, struct hca_reg_ethernet *reg);
void hca_encode_ethernet_counters(const HcaVport *vport,
                                  struct hca_reg_ethernet_counters *reg);

#endif
