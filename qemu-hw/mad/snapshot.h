/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of a node, with its ports and their cables. */
#ifndef HCA_MAD_SNAPSHOT_H
#define HCA_MAD_SNAPSHOT_H

#include "mad/node.h"

extern const HcaStateField hca_node_fields[];
/* Those, and what only a switch has. */
extern const HcaStateField hca_switch_fields[];

#endif
