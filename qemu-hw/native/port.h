/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Port registers, management datagrams and port events. */
#ifndef HCA_NATIVE_PORT_H
#define HCA_NATIVE_PORT_H

#include "core/function.h"

void hca_native_port_changed(HcaFunction *function, unsigned port,
                             unsigned changes);

#endif
