/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of an adapter whose functions have the native interface. */
#ifndef HCA_NATIVE_SNAPSHOT_H
#define HCA_NATIVE_SNAPSHOT_H

#include "core/snapshot.h"
#include "native/native.h"

/* Of an HcaAdapter that is paused. To be loaded, it must be empty too. */
extern const HcaRow hca_native_adapter_rows[];
/* Resets all of its functions and ports, even if they were loaded in part. */
void hca_native_adapter_empty(HcaAdapter *adapter);

/* The parts of an HcaNative, in the order in which they need each other. */
extern const HcaRow hca_pages_rows[];
extern const HcaRow hca_doorbells_rows[];
extern const HcaRow hca_eqs_rows[];
extern const HcaRow hca_domains_rows[];
extern const HcaRow hca_cqs_rows[];
extern const HcaRow hca_srqs_rows[];
extern const HcaRow hca_qps_rows[];
extern const HcaRow hca_command_queue_rows[];

extern const HcaNaming hca_doorbell_pages_by_number;
extern const HcaNaming hca_eqs_by_number;

/* Of an HcaRing and an HcaWorkQueue. Their owners check the sizes. */
extern const HcaRow hca_ring_rows[];
extern const HcaRow hca_work_queue_rows[];

#endif
