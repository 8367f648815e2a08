/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Communication IDs on an adapter with VFs. Each function chooses its own, so
 * one that another function has is replaced on the wire.
 */
#ifndef HCA_SRIOV_CM_IDS_H
#define HCA_SRIOV_CM_IDS_H

#include "function/device.h"

HcaCmIds *hca_cm_ids_new(void);
void hca_cm_ids_free(HcaCmIds *ids);
void hca_cm_ids_forget(HcaCmIds *ids, unsigned function);

/* An ID that has ended is kept a while for repeated messages. */
uint32_t hca_cm_id_to_wire(HcaCmIds *ids, unsigned function, uint32_t own,
                           bool ends);
/* Returns the function, and restores its ID. An unknown one is the PF's. */
unsigned hca_cm_id_from_wire(HcaCmIds *ids, uint32_t *wire, bool ends);

/* A peer that gives up before our reply can name only its own ID. */
void hca_cm_note_request(HcaCmIds *ids, uint16_t slid, uint32_t peer_id,
                         unsigned function);
unsigned hca_cm_find_request(const HcaCmIds *ids, uint16_t slid,
                             uint32_t peer_id);

extern const HcaStateField hca_cm_ids_fields[];

#endif
