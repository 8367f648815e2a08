/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's section in QEMU's snapshots and migration streams. */
#ifndef HCA_FRONTEND_QEMU_MIGRATION_H
#define HCA_FRONTEND_QEMU_MIGRATION_H

#include "migration/vmstate.h"

extern const VMStateField hca_vmstate_fields[];

#define HCA_VMSTATE(type)      \
    { .name = (type),          \
      .version_id = 1,         \
      .minimum_version_id = 1, \
      .fields = hca_vmstate_fields }

#endif
