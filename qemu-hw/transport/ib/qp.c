/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP's kind of packets, and its change of path. */
#include "transport/ib/qp.h"

HcaService hca_qp_transport(const HcaQp *qp)
{
    static const HcaService transports[HCA_QP_TYPES] = {
        [HCA_QPT_RC] = HCA_TRANSPORT_RC,
        [HCA_QPT_UC] = HCA_TRANSPORT_UC,
        [HCA_QPT_UD] = HCA_TRANSPORT_UD,
        [HCA_QPT_SMI] = HCA_TRANSPORT_UD,
        [HCA_QPT_GSI] = HCA_TRANSPORT_UD,
        [HCA_QPT_XRC_INITIATOR] = HCA_TRANSPORT_XRC,
        [HCA_QPT_XRC_TARGET] = HCA_TRANSPORT_XRC,
        [HCA_QPT_DC_INITIATOR] = HCA_TRANSPORT_DC,
        [HCA_QPT_DC_TARGET] = HCA_TRANSPORT_DC,
    };

    return transports[qp->params.type];
}

void hca_qp_migrate(HcaQp *qp)
{
    qp->attr.path = qp->attr.alternate;
    qp->attr.port = qp->attr.path.address.port;
    qp->attr.migration = HCA_PATH_MIGRATED;
    hca_ib_qp(qp)->retry.retries_used = 0;
    hca_ib_qp(qp)->retry.link_mark = 0;
    hca_qp_raise_event(qp, HCA_ASYNC_QP_MIGRATED);
    hca_qp_wake(qp);
}
