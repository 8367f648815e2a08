/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps account of what a QP has sent, and wakes it when it is due again. */
#include "queue/pacer.h"

#include "queue/qp.h"

/* How far ahead of its rate a QP may get, as timers are coarse. */
#define SLACK HCA_MS

static void pause_ended(HcaSoftTimer *timer)
{
    hca_qp_wake(HCA_CONTAINER(timer, HcaQp, pacer.timer));
}

void hca_pacer_reset(HcaQp *qp)
{
    hca_soft_timer_fini(&qp->pacer.timer);
    qp->pacer.timer.expired = pause_ended;
    qp->pacer.until = 0;
}

bool hca_pacer_is_ahead(HcaQp *qp)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    int64_t ahead = MAX(qp->pacer.until, hca_qp_vport(qp)->paced_until) -
                    hca_now(adapter->machine);

    if (ahead <= SLACK) {
        return false;
    }
    hca_soft_timer_set(&adapter->timers, &qp->pacer.timer, ahead - SLACK / 2);
    return true;
}

static void charge(HcaQp *qp, int64_t *until, uint32_t bytes,
                   uint32_t kbit_per_second)
{
    int64_t now = hca_now(hca_qp_adapter(qp)->machine);

    *until = MAX(*until, now) + 8 * HCA_MS * bytes / kbit_per_second;
}

void hca_pacer_charge(HcaQp *qp, uint32_t bytes, uint32_t kbit_per_second)
{
    HcaVport *vport = hca_qp_vport(qp);

    if (kbit_per_second) {
        charge(qp, &qp->pacer.until, bytes, kbit_per_second);
    }
    if (vport->settings.max_rate) {
        charge(qp, &vport->paced_until, bytes, vport->settings.max_rate * 1000);
    }
}
