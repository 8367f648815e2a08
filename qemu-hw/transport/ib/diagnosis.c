/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Explains why a QP refused a work request, or why its peer waits. */
#include "transport/ib/diagnosis.h"

#include "fault/error_log.h"
#include "fault/refusals.h"
#include "port/paused_peers.h"
#include "queue/send_work.h"
#include "transport/ib/egress.h"

#define BLAME(qp, ...) hca_blame((qp)->object.function, __VA_ARGS__)

bool hca_ib_blame_send(HcaQp *qp, const HcaSendWork *work)
{
    HcaFunction *function = qp->object.function;

    if (!qp->info->check_send ||
        hca_work_kind(work->opcode)->flow == HCA_LOCAL ||
        qp->info->check_send(qp, work) != HCA_WC_LOCAL_OPERATION) {
        return false;
    }
    if (!hca_address_is_valid(function, qp->attr.port,
                              &work->datagram.address)) {
        BLAME(qp, "its address handle is not valid on port %u", qp->attr.port);
    } else if (!hca_qp_is_datagram(qp) || work->datagram.qpn > HCA_QPN_MASK) {
        BLAME(qp, "its destination, 0x%x, is no valid QP number",
              work->datagram.qpn);
    } else if (qp->params.type == HCA_QPT_GSI) {
        BLAME(qp, "its P_Key index, %u, is beyond the table",
              work->datagram.pkey_index);
    } else if (qp->speaks_for_qp1) {
        BLAME(qp, "a QP that sends as QP1 has no offloads");
    } else if (!work->datagram.mss) {
        BLAME(qp, "it is a large send with an MSS of 0");
    } else {
        BLAME(qp, "it is a large send whose headers are not those of TCP");
    }
    return true;
}

void hca_note_not_ready(HcaQp *qp, const HcaPacket *packet, HcaVerdict verdict)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    const HcaSrq *srq = qp->params.srq;

    if (!hca_qp_is_reliable(qp) ||
        (verdict != HCA_NOT_READY && verdict != HCA_AWAITS_PAGE)) {
        return;
    }
    if (verdict == HCA_AWAITS_PAGE) {
        hca_refusals_add(adapter, packet, true,
                         "its QP %u waits for a page of on-demand key 0x%x",
                         qp->qpn, qp->paging.faults[HCA_RESPONDER].miss.key);
    } else if (qp->rq.refused_by_fault) {
        hca_refusals_add(adapter, packet, true,
                         "an injected fault makes its QP %u answer so",
                         qp->qpn);
    } else if (srq || qp->params.xrcd) {
        hca_refusals_add(adapter, packet, true,
                         "SRQ %u, of its QP %u, has no receive posted",
                         srq ? srq->object.handle : packet->xrc_srq, qp->qpn);
    } else {
        hca_refusals_add(adapter, packet, true, "its QP %u has no receive %s",
                         qp->qpn,
                         qp->params.has_recv_queue ? "posted" : "queue");
    }
}

void hca_note_wrong_psn(HcaQp *qp, const HcaPacket *packet)
{
    const HcaResponder *responder = &hca_ib_qp(qp)->responder;
    bool is_ahead = hca_psn_diff(packet->psn, qp->attr.recv_psn) > 0;

    if (!responder->msn && !responder->in_message) {
        hca_refusals_add(hca_qp_adapter(qp), packet, true,
                         "its QP %u has rq_psn %u, which must equal the "
                         "sender's sq_psn",
                         qp->qpn, qp->attr.recv_psn);
    } else if (is_ahead) {
        hca_refusals_add(hca_qp_adapter(qp), packet, true,
                         "its QP %u still awaits PSN %u", qp->qpn,
                         qp->attr.recv_psn);
    } else {
        hca_refusals_add(hca_qp_adapter(qp), packet, false,
                         "its QP %u has taken the request, and sends its "
                         "answers to QP %u",
                         qp->qpn, qp->attr.dest_qpn);
    }
}

char *hca_ib_explain_wait(HcaQp *qp)
{
    const HcaRetry *retry = &hca_ib_qp(qp)->retry;
    const HcaSendQueue *sq = &qp->sq;
    uint32_t peer = qp->attr.dest_qpn;
    HcaLink *link;

    if (!hca_qp_is_reliable(qp) || sq->unacked_psn == sq->unsent_psn) {
        return NULL;
    }
    link = hca_qp_egress(qp)->link;
    if (hca_link_peer_is_paused(link) || hca_qp_peer_is_paused(qp, link)) {
        return g_strdup("the peer's machine is stopped");
    }
    if (retry->rnr_retries_used && !retry->retries_used) {
        return g_strdup_printf(
            "the peer's QP %u answers that it is not ready (RNR), and with "
            "rnr_retry %u this QP tries %s",
            peer, qp->attr.rnr_retries,
            qp->attr.rnr_retries == HCA_RNR_FOR_EVER ? "for ever"
                                                     : "that often");
    }
    if (!qp->attr.path.timeout) {
        return g_strdup_printf("the peer's QP %u has not acknowledged PSN %u, "
                               "and with timeout 0 this QP waits for ever",
                               peer, sq->unacked_psn);
    }
    return g_strdup_printf("the peer's QP %u has not acknowledged PSN %u, in "
                           "try %u of %u with timeout %u",
                           peer, sq->unacked_psn, retry->retries_used + 1U,
                           qp->attr.retries + 1U, qp->attr.path.timeout);
}
