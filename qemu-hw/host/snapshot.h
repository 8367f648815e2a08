/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of an adapter and its functions. */
#ifndef HCA_HOST_SNAPSHOT_H
#define HCA_HOST_SNAPSHOT_H

#include "core/snapshot.h"
#include "host/model.h"

/* Of an HcaAdapter that is paused. To be loaded, it must be empty too. */
extern const HcaRow hca_host_adapter_rows[];
/* Resets all of its functions and ports, even if they were loaded in part. */
void hca_host_adapter_empty(HcaAdapter *adapter);

/* Of an HcaHost: before the model's SRQs and QPs, and after them. */
extern const HcaRow hca_host_opening_rows[];
extern const HcaRow hca_host_closing_rows[];

/* The parts of an HcaHost, in the order in which they need each other. */
extern const HcaRow hca_pages_rows[];
extern const HcaRow hca_doorbells_rows[];
extern const HcaRow hca_eqs_rows[];
extern const HcaRow hca_domains_rows[];
extern const HcaRow hca_cqs_rows[];
extern const HcaRow hca_command_queue_rows[];

extern const HcaNaming hca_doorbell_pages_by_number;
extern const HcaNaming hca_eqs_by_number;

/* Of an HcaRing and an HcaWorkQueue. Their owners check the sizes. */
extern const HcaRow hca_ring_rows[];
extern const HcaRow hca_work_queue_rows[];

#endif
