/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The adapter's saved state, as parts for a model to include in its own. */
#ifndef HCA_ADAPTER_SNAPSHOT_H
#define HCA_ADAPTER_SNAPSHOT_H

#include "memory/key.h"
#include "queue/snapshot.h"
#include "transport/raw/steering.h"

/* Of an HcaAdapter, before its functions and after them. */
extern const HcaStateField hca_adapter_fields[];
extern const HcaStateField hca_adapter_closing_fields[];
/* Takes the ports down, and forgets the device's own requests. */
void hca_adapter_forget(HcaAdapter *adapter);

/* Of an HcaFunction, after its objects. */
extern const HcaStateField hca_function_closing_fields[];

#endif
