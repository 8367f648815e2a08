/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Matches injected faults against QPs and their work requests. */
#include "queue/qp_faults.h"

#include "fault/error_log.h"

void hca_traits_of_qp(HcaTraits *traits, const HcaQp *qp)
{
    hca_trait_set(traits, HCA_TRAIT_FUNCTION, qp->object.function->index);
    hca_trait_set(traits, HCA_TRAIT_PORT, qp->attr.port);
    hca_trait_set(traits, HCA_TRAIT_QP, hca_qp_sends_as_qp1(qp) ? 1 : qp->qpn);
    hca_trait_set(traits, HCA_TRAIT_QP_TYPE,
                  qp->speaks_for_qp1 ? HCA_QPT_GSI : qp->info->fault_type);
}

/* The kernel needs these to work, whatever is done to its users' QPs. */
static bool is_spared(const HcaQp *qp)
{
    return hca_qp_is_special(qp) || qp->speaks_for_qp1 || qp->info->local_only;
}

bool hca_fault_selects_qp(const HcaFault *fault, const HcaQp *qp)
{
    HcaTraits traits = { 0 };

    hca_traits_of_qp(&traits, qp);
    return (!is_spared(qp) || hca_fault_names_qps(fault)) &&
           hca_fault_selects(fault, &traits);
}

const HcaFault *hca_fault_strike_work(HcaFaultKind kind, const HcaQp *qp,
                                      HcaWorkOpcode opcode, const HcaObject *cq)
{
    HcaTraits occasion;

    if (!hca_faults_active(hca_qp_adapter(qp), 1U << kind)) {
        return NULL;
    }
    occasion.present = 0;
    hca_traits_of_qp(&occasion, qp);
    hca_trait_set(&occasion, HCA_TRAIT_OPCODE,
                  opcode == HCA_WORK_RECV_WRITE ? HCA_WORK_RECV : opcode);
    if (cq) {
        hca_trait_set(&occasion, HCA_TRAIT_CQ, cq->handle);
    }
    return hca_fault_strike_if(hca_qp_adapter(qp), kind, &occasion,
                               is_spared(qp));
}

void hca_blame_fault(const HcaQp *qp, const HcaFault *fault)
{
    hca_blame(qp->object.function, "injected by fault %u (%s)", fault->id,
              fault->rule);
}
