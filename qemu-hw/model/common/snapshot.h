/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of an adapter and its functions. */
#ifndef HCA_MODEL_COMMON_SNAPSHOT_H
#define HCA_MODEL_COMMON_SNAPSHOT_H

#include "adapter/snapshot.h"
#include "model/common/model.h"

/* Of an HcaAdapter that is paused. To be loaded, it must be empty too. */
extern const HcaStateField hca_host_adapter_fields[];
/* Resets all of its functions and ports, even if they were loaded in part. */
void hca_host_reset_adapter(HcaAdapter *adapter);
/* For a reset of the card's slot: its stored settings take effect. */
void hca_host_take_up_nv(HcaAdapter *adapter);

/*
 * Of an HcaHost, in this order. The model sets the function's budget after the
 * first table, and has its SRQs and QPs after the second.
 */
extern const HcaStateField hca_host_opening_fields[];
extern const HcaStateField hca_host_resource_fields[];
extern const HcaStateField hca_host_closing_fields[];
bool hca_host_post_load(HcaLoader *loader, void *owner);

/* The parts of an HcaHost, in the order in which they need each other. */
extern const HcaStateField hca_doorbells_fields[];
extern const HcaStateField hca_eqs_fields[];
extern const HcaStateField hca_domains_fields[];
extern const HcaStateField hca_cqs_fields[];

extern const HcaPointerCodec hca_doorbell_pages_by_number;
extern const HcaPointerCodec hca_eqs_by_number;

/* Of an HcaRing and an HcaWorkQueue. Their owners check the sizes. */
extern const HcaStateField hca_ring_fields[];
extern const HcaStateField hca_work_queue_fields[];

#endif
