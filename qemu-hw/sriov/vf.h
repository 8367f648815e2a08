/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the PF configures its VFs, and how functions learn of port changes. */
#ifndef HCA_SRIOV_VF_H
#define HCA_SRIOV_VF_H

#include "function/function.h"

/* Changes nothing unless both are valid. */
HcaResult hca_vf_configure(HcaVport *vport,
                           const HcaFunctionSettings *of_function,
                           const HcaVportSettings *of_vport);

void hca_vport_configure(HcaVport *vport, const HcaVportSettings *settings);
/* Passes a change of the port on to the functions that it concerns. */
void hca_vports_refresh(HcaPort *port, unsigned changes);

#endif
