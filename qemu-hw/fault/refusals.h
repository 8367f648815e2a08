/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The latest reliable requests that were dropped or put off. Their senders see
 * only silence or an RNR NAK, so hca-ctl asks here for the reason.
 */
#ifndef HCA_FAULT_REFUSALS_H
#define HCA_FAULT_REFUSALS_H

#include "fault/error_log.h"

#define HCA_MAX_REFUSALS 256

/* Each QP number has at most one. */
typedef struct HcaRefusal {
    uint32_t qpn;
    uint32_t psn;      /* the first of a rising run, where a retry starts */
    uint32_t last_psn; /* of that run */
    char why[160];
} HcaRefusal;

/* Without `starts`, a packet whose PSN is higher only continues the run. */
void hca_refusals_add(HcaAdapter *adapter, const HcaPacket *packet, bool starts,
                      const char *format, ...) G_GNUC_PRINTF(4, 5);

#endif
