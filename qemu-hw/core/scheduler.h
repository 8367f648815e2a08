/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Serves the QPs that have work, in turns, and in slices short enough for the
 * machine to stay responsive.
 */
#ifndef HCA_CORE_SCHEDULER_H
#define HCA_CORE_SCHEDULER_H

#include "core/adapter.h"

void hca_scheduler_init(HcaAdapter *adapter);
void hca_scheduler_fini(HcaAdapter *adapter);

/* Promises a call of hca_scheduler_run(), which saves waking the task. */
void hca_scheduler_expect_slice(HcaAdapter *adapter);
void hca_scheduler_run(HcaAdapter *adapter);
/* The egress has room again. */
void hca_scheduler_resume(HcaAdapter *adapter, HcaEgress *egress);

void hca_qp_wake(HcaQp *qp);
void hca_qp_wait_for(HcaQp *qp, HcaEgress *egress);
/* Receives need no doorbell, so a QP in ERROR is woken now and then. */
void hca_qp_poll_receives(HcaQp *qp);
/* Forgets the QP altogether. */
void hca_qp_unschedule(HcaQp *qp);

/* Accounts for one step that moved so many bytes. */
void hca_qp_spend(HcaQp *qp, uint32_t bytes);
/* Outside of a turn, allows so many steps that move no bytes. */
void hca_qp_grant_steps(HcaQp *qp, uint32_t steps);
/* Whether the QP must stop here. It then gets another turn. */
bool hca_qp_yields(HcaQp *qp);

#endif
