/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's section in QEMU's snapshots and migration streams. */
#ifndef HCA_FRONTEND_QEMU_MIGRATION_H
#define HCA_FRONTEND_QEMU_MIGRATION_H

#include "migration/vmstate.h"

/* For the class of a model, which never frees it. */
const VMStateDescription *hca_vmstate_new(const char *name);

#endif
