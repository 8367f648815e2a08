/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Flow tables, which lead frames to TIRs and to vports. */
#ifndef HCA_CX4_FLOW_TABLE_H
#define HCA_CX4_FLOW_TABLE_H

#include "model/cx4/steering/object.h"

/* Of an HcaCx4 whose objects have been loaded. */
bool hca_cx4_link_flow_entries(HcaLoader *loader, void *owner);

unsigned hca_cx4_steer(HcaFunction *function, const HcaQp *sender,
                       const HcaSwitchFrame *frame,
                       HcaDestination destinations[HCA_MAX_DESTINATIONS]);

#endif
