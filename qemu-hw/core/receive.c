/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/receive.h"

#include "core/diagnosis.h"
#include "core/fault.h"
#include "core/memory.h"
#include "core/roce.h"
#include "core/scheduler.h"

static HcaSrq *find_srq(HcaQp *qp, uint32_t handle)
{
    return handle ? (HcaSrq *)hca_object_find(qp->object.function, HCA_KIND_SRQ,
                                              handle)
                  : NULL;
}

HcaSrq *hca_xrc_srq(HcaQp *qp, uint32_t handle)
{
    HcaSrq *srq = find_srq(qp, handle);

    return srq && srq->xrcd && srq->xrcd == qp->params.xrcd ? srq : NULL;
}

static bool pretends_not_ready(HcaQp *qp)
{
    return hca_qp_is_reliable(qp) && hca_qp_is_receiving(qp) &&
           hca_fault_strike_work(HCA_FAULT_RNR, qp, HCA_WORK_RECV, NULL);
}

static bool is_doomed(HcaQp *qp)
{
    const HcaFault *fault = hca_qp_is_receiving(qp)
                                ? hca_fault_strike_work(HCA_FAULT_FAIL_WORK, qp,
                                                        HCA_WORK_RECV, NULL)
                                : NULL;

    qp->responder.forced_status = fault ? (uint8_t)fault->argument : 0;
    if (fault) {
        hca_blame_fault(qp, fault);
    }
    return fault;
}

static HcaVerdict take(HcaQp *qp, uint32_t xrc_srq, uint32_t frame_length)
{
    HcaResponder *responder = &qp->responder;
    HcaSrq *srq = qp->params.xrcd ? hca_xrc_srq(qp, xrc_srq) : qp->params.srq;
    HcaFetch fetch;

    if (responder->holds_recv) {
        return HCA_ACCEPTED;
    }
    if ((!srq && !qp->params.has_recv_queue) || pretends_not_ready(qp)) {
        return HCA_NOT_READY;
    }
    if (!responder->recv) {
        responder->recv = g_new0(HcaRecvWork, 1);
    }
    responder->recv->frame_length = frame_length;
    fetch = srq ? hca_srq_take(srq, responder->recv)
                : hca_qp_ops(qp)->take_recv(qp, responder->recv);
    if (fetch == HCA_FETCH_EMPTY) {
        return HCA_NOT_READY;
    }
    if (fetch == HCA_FETCH_BROKEN) {
        return HCA_RECV_QUEUE_BROKEN;
    }
    responder->holds_recv = true;
    responder->recv_srq = srq ? srq->object.handle : 0;
    return !is_doomed(qp) && fetch == HCA_FETCH_OK &&
                   responder->recv->data.count <=
                       hca_qp_adapter(qp)->config.max_sges
               ? HCA_ACCEPTED
               : HCA_RECV_MALFORMED;
}

HcaVerdict hca_receive_take(HcaQp *qp, uint32_t xrc_srq)
{
    return take(qp, xrc_srq, 0);
}

HcaVerdict hca_receive_take_for_frame(HcaQp *qp, uint32_t length)
{
    HcaVerdict verdict = take(qp, 0, length);

    if (verdict != HCA_ACCEPTED || !qp->responder.recv->is_filler) {
        return verdict;
    }
    hca_receive_finish(qp, &(HcaCompletion){ .opcode = HCA_WORK_RECV });
    return hca_qp_is_receiving(qp) && !qp->cq_failed ? take(qp, 0, length)
                                                     : HCA_NOT_READY;
}

static HcaObject *pd_of_receive(HcaQp *qp)
{
    HcaSrq *srq = find_srq(qp, qp->responder.recv_srq);

    return srq ? srq->pd : qp->params.pd;
}

bool hca_receive_fits(HcaQp *qp, uint32_t length)
{
    const HcaScatter *scatter = &qp->responder.recv->data;

    return length <= hca_scatter_length(scatter) &&
           hca_scatter_is_accessible(pd_of_receive(qp), scatter, true);
}

HcaVerdict hca_receive_write(HcaQp *qp, uint32_t offset, const void *data,
                             uint32_t length)
{
    const HcaScatter *scatter = &qp->responder.recv->data;

    if ((uint64_t)offset + length > hca_scatter_length(scatter)) {
        hca_blame(
            qp->object.function,
            "a message of at least %u bytes%s overran the receive's %" G_GUINT64_FORMAT
            " bytes by %" G_GUINT64_FORMAT,
            offset + length,
            hca_qp_is_datagram(qp) ? ", with 40 for the GRH," : "",
            hca_scatter_length(scatter),
            offset + length - hca_scatter_length(scatter));
        return HCA_RECV_TOO_SHORT;
    }
    return hca_scatter_write(pd_of_receive(qp), scatter, offset, data, length)
               ? HCA_ACCEPTED
               : HCA_RECV_PROTECTED;
}

void hca_receive_finish(HcaQp *qp, HcaCompletion *completion)
{
    HcaResponder *responder = &qp->responder;
    HcaSrq *srq = find_srq(qp, responder->recv_srq);

    responder->holds_recv = false;
    responder->recv_srq = 0;
    completion->cookie = responder->recv->cookie;
    completion->srq = srq;
    /* An XRC SRQ can be destroyed while a message for it is arriving. */
    if (!qp->params.xrcd) {
        hca_qp_complete(qp, qp->params.recv_cq, completion);
    } else if (srq) {
        hca_qp_complete(qp, srq->cq, completion);
    }
}

void hca_receive_complete(HcaQp *qp, const HcaPacket *packet,
                          HcaCompletion *completion)
{
    completion->trailer = packet->opcode.trailer;
    completion->immediate = packet->immediate;
    completion->solicited = packet->solicited;
    completion->slid = packet->slid;
    completion->sl = packet->sl;
    completion->dlid_path_bits =
        (uint8_t)(packet->dlid & ((1U << hca_qp_port(qp)->ib->lmc) - 1));
    if (hca_packet_is_roce(packet)) {
        hca_roce_describe(hca_qp_vport(qp), packet, completion);
    }
    hca_receive_finish(qp, completion);
}

void hca_receive_fail(HcaQp *qp, HcaWorkStatus status)
{
    if (qp->responder.forced_status) {
        status = qp->responder.forced_status;
    }
    if (qp->responder.holds_recv) {
        hca_receive_finish(
            qp, &(HcaCompletion){ .opcode = HCA_WORK_RECV, .status = status });
    }
}

void hca_receive_flush(HcaQp *qp)
{
    if (qp->attr.state != HCA_QPS_ERROR || !qp->params.has_recv_queue) {
        return;
    }
    while (!hca_qp_yields(qp)) {
        hca_receive_take(qp, 0);
        if (!qp->responder.holds_recv) {
            return;
        }
        hca_receive_fail(qp, HCA_WC_FLUSHED);
        hca_qp_spend(qp, 0);
    }
}
