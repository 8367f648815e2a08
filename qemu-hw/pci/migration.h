/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The device's section in QEMU's snapshots and migration streams. */
#ifndef HCA_PCI_MIGRATION_H
#define HCA_PCI_MIGRATION_H

#include "migration/vmstate.h"

extern const VMStateDescription hca_vmstate;

#endif
