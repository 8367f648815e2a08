/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The e-switch's flow tables at work, for HcaInterfaceOps. */
#ifndef HCA_CX4_FORWARDING_H
#define HCA_CX4_FORWARDING_H

#include "model/cx4/shared/state.h"

/* A PF's port follows flow tables while the FDB has a root. */
void hca_cx4_fdb_changed(HcaHost *host);
void hca_cx4_forward(HcaFunction *pf, const HcaSwitchFrame *frame,
                     HcaSwitchRoute *route);
HcaRoceFate hca_cx4_steer_roce(HcaFunction *pf, const HcaSwitchFrame *frame);

#endif
