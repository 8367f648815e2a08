/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The addresses that each function wants, and the PF's events about them. */
#ifndef HCA_CX4_MAC_LIST_H
#define HCA_CX4_MAC_LIST_H

#include "model/cx4/shared/state.h"

#define CX4_LIST_ENTRY 8

/* `count` is within the function's limit. */
void hca_cx4_set_mac_list(HcaVport *vport, HcaCx4ListType type,
                          const uint8_t *entries, unsigned count);
/* A VF that stops: the PF's driver must take its rules out of the FDB. */
void hca_cx4_forget_macs(HcaHost *host);
/* Returns how many it has written. */
unsigned hca_cx4_get_mac_list(HcaVport *vport, HcaCx4ListType type,
                              uint8_t *entries, size_t room);
/* The PF gets one event, once it awaits one. */
void hca_cx4_vport_changed(const HcaVport *vport);
void hca_cx4_await_vport_change(const HcaVport *vport, bool awaits);
/* After a change of which addresses the VFs may have. */
void hca_cx4_all_vports_changed(const HcaPort *port);

static inline unsigned hca_cx4_log_max_macs(const HcaFunction *function)
{
    return hca_is_vf(function) ? CX4_LOG_MAX_VF_MACS : CX4_LOG_MAX_PF_MACS;
}

#endif
