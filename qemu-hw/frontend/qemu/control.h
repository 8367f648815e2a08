/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties through which QMP injects faults and looks inside. */
#ifndef HCA_FRONTEND_QEMU_CONTROL_H
#define HCA_FRONTEND_QEMU_CONTROL_H

#include "frontend/qemu/device.h"

void hca_control_add_properties(ObjectClass *klass);
/* Injects the rules that were set before there was an adapter. */
bool hca_control_start(HcaDevice *hca, Error **errp);

#endif
