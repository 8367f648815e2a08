/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow tables, which lead received frames to TIRs. */
#ifndef HCA_CX4_FLOW_TABLE_H
#define HCA_CX4_FLOW_TABLE_H

#include "model/cx4/steering/object.h"

/* Of an HcaCx4 whose objects have been loaded. */
bool hca_cx4_link_flow_entries(HcaLoader *loader, void *owner);

/* Sets the bits of a match that this model can compare. */
void hca_cx4_supported_match_mask(uint8_t mask[CX4_MATCH_SIZE]);
unsigned hca_cx4_steer(HcaFunction *function, const HcaQp *sender,
                       const uint8_t *frame, uint32_t length,
                       const HcaFlowFields *fields,
                       HcaDestination destinations[HCA_MAX_DESTINATIONS]);

#endif
