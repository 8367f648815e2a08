/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * QP1 on a port with VFs. Each function has a QP1, and the wire has one. MADs
 * are tagged on the way out, so that their responses reach the right function.
 */
#ifndef HCA_SRIOV_SHARED_GSI_H
#define HCA_SRIOV_SHARED_GSI_H

#include "function/vport.h"

/* Returns false for a MAD that this function may not send. */
bool hca_shared_gsi_mux(HcaVport *vport, uint8_t *mad);
/*
 * Finds whose MAD it is, and removes the mark. `mad` is the packet's payload.
 * Returns NULL if it was the device's own, or nobody's.
 */
HcaVport *hca_shared_gsi_demux(HcaPort *port, const HcaPacket *packet,
                               uint8_t *mad);

#endif
