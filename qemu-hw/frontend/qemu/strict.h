/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The properties of strict mode, which can be set at any time. */
#ifndef HCA_FRONTEND_QEMU_STRICT_H
#define HCA_FRONTEND_QEMU_STRICT_H

#include "frontend/qemu/device.h"

void hca_strict_add_properties(ObjectClass *klass);
/* Gives a new adapter what was set before it existed. */
void hca_device_strict_start(HcaDevice *hca);
/* Takes over the settings that a loaded state has brought. */
void hca_device_strict_follow(HcaDevice *hca);

#endif
