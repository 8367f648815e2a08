/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of a QP of InfiniBand's transports. */
#ifndef HCA_TRANSPORT_IB_SNAPSHOT_H
#define HCA_TRANSPORT_IB_SNAPSHOT_H

#include "base/snapshot.h"

extern const HcaStateField hca_ib_qp_fields[]; /* of an HcaQp */

#endif
