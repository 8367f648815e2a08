/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Saves and loads a whole adapter, which must be paused. */
#ifndef HCA_CONTROL_SNAPSHOT_H
#define HCA_CONTROL_SNAPSHOT_H

#include "adapter/adapter.h"

/*
 * After either call, the adapter leaves its cables free for another until it is
 * next let run. NULL if something in it cannot be saved now.
 */
GBytes *hca_adapter_save(HcaAdapter *adapter, GError **error);
/* The bytes are not trusted. If it refuses them, the adapter is reset. */
bool hca_adapter_load(HcaAdapter *adapter, GBytes *bytes, GError **error);

/* Of the HcaAdapter: all that those two go through. */
extern const HcaStateField hca_snapshot_fields[];

#endif
