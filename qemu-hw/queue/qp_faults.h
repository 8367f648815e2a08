/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Injected faults, as they apply to QPs. */
#ifndef HCA_QUEUE_QP_FAULTS_H
#define HCA_QUEUE_QP_FAULTS_H

#include "fault/fault.h"
#include "queue/qp.h"

void hca_traits_of_qp(HcaTraits *traits, const HcaQp *qp);
/* These spare QP0 and QP1, unless the fault names them. */
bool hca_fault_selects_qp(const HcaFault *fault, const HcaQp *qp);
const HcaFault *hca_fault_strike_work(HcaFaultKind kind, const HcaQp *qp,
                                      HcaWorkOpcode opcode,
                                      const HcaObject *cq);

void hca_blame_fault(const HcaQp *qp, const HcaFault *fault);

#endif
