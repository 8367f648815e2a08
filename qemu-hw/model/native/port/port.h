/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port registers, management datagrams and port events. */
#ifndef HCA_NATIVE_PORT_H
#define HCA_NATIVE_PORT_H

#include "function/function.h"

#include <hca/port_registers.h>

void hca_native_port_changed(HcaFunction *function, unsigned port,
                             unsigned changes);

void hca_encode_traffic(const HcaTraffic *traffic, struct hca_reg_traffic *reg);

#endif
