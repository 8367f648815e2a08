/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts a QP's transport events in its vport's counter set. */
#include "queue/qp.h"

static const struct {
    bool receive;
    HcaWorkStatus status;
    HcaStatistic statistic;
} failures[] = {
    { true, HCA_WC_LOCAL_LENGTH, HCA_STAT_RECV_TOO_SHORT },
    { true, HCA_WC_FLUSHED, HCA_STAT_RECV_FLUSHED },
    { false, HCA_WC_RETRIES_EXCEEDED, HCA_STAT_RETRIES_EXCEEDED },
    { false, HCA_WC_RNR_RETRIES_EXCEEDED, HCA_STAT_RNR_RETRIES_EXCEEDED },
    { false, HCA_WC_REMOTE_ACCESS, HCA_STAT_REMOTE_ACCESS },
    { false, HCA_WC_REMOTE_INVALID, HCA_STAT_REMOTE_INVALID },
    { false, HCA_WC_FLUSHED, HCA_STAT_SEND_FLUSHED },
};

void hca_qp_count(HcaQp *qp, HcaStatistic statistic)
{
    /* A QP can go from RESET to ERROR without ever having a port. */
    if (qp->attr.port) {
        hca_qp_vport(qp)->statistics[qp->statistic_set][statistic]++;
    }
}

void hca_count_completion(const HcaCompletion *completion)
{
    bool receive = hca_work_is_receive(completion->opcode);

    if (completion->status == HCA_WC_SUCCESS) {
        return;
    }
    hca_qp_count(completion->qp,
                 receive ? HCA_STAT_RECV_ERRORS : HCA_STAT_SEND_ERRORS);
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++) {
        if (failures[i].receive == receive &&
            failures[i].status == completion->status) {
            hca_qp_count(completion->qp, failures[i].statistic);
        }
    }
}
