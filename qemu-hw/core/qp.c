/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/qp.h"

#include "core/answer.h"
#include "core/errors.h"
#include "core/key.h"
#include "core/multicast.h"
#include "core/receive.h"
#include "core/scheduler.h"
#include "core/connection.h"

static bool is_supported(const HcaAdapter *adapter, const HcaQpParams *params)
{
    bool xrc = params->type == HCA_QPT_XRC_INITIATOR ||
               params->type == HCA_QPT_XRC_TARGET;

    if (hca_is_rnic(adapter) && params->type != HCA_QPT_RC &&
        params->type != HCA_QPT_RAW) {
        return false;
    }
    return (params->type != HCA_QPT_UC ||
            hca_has_feature(adapter, HCA_FEATURE_UC)) &&
           (!xrc || hca_has_feature(adapter, HCA_FEATURE_XRC)) &&
           (params->type < HCA_QPT_DC_INITIATOR ||
            hca_has_feature(adapter, HCA_FEATURE_DC)) &&
           (params->type != HCA_QPT_RAW || hca_has_ethernet(adapter)) &&
           (!params->block_loopback || params->type == HCA_QPT_RAW ||
            hca_has_feature(adapter, HCA_FEATURE_BLOCK_LOOPBACK));
}

static bool params_are_valid(const HcaQpParams *params)
{
    bool receives = params->has_recv_queue || params->srq;

    if (params->type == HCA_QPT_XRC_TARGET) {
        return params->xrcd && !params->pd && !params->send_depth && !receives;
    }
    if (params->srq && (params->has_recv_queue || params->srq->xrcd)) {
        return false;
    }
    if (params->type == HCA_QPT_DC_TARGET
            ? !params->srq || params->send_depth
            : params->type >= HCA_QPT_LOCAL && receives) {
        return false;
    }
    return (params->pd || params->type == HCA_QPT_LOCAL) && !params->xrcd &&
           (!params->send_depth || params->send_cq) &&
           (!receives ||
            (params->recv_cq && params->type != HCA_QPT_XRC_INITIATOR));
}

static void for_each_used(const HcaQpParams *params,
                          void (*action)(HcaObject *object))
{
    action(params->pd);
    action(params->xrcd);
    action(params->send_cq);
    action(params->recv_cq);
    action(params->srq ? &params->srq->object : NULL);
}

static void pace_ended(HcaAlarm *alarm)
{
    hca_qp_wake(HCA_CONTAINER(alarm, HcaQp, pace_alarm));
}

void hca_qp_prepare(HcaQp *qp)
{
    qp->pace_alarm.ring = pace_ended;
    hca_qp_enter_reset(qp);
}

HcaResult hca_qp_init(HcaFunction *function, HcaQp *qp,
                      const HcaQpParams *params, size_t extra)
{
    HcaAdapter *adapter = function->adapter;
    HcaVport *port = hca_adapter_port(adapter, params->port)
                         ? &function->vports[params->port - 1]
                         : NULL;
    size_t bytes =
        sizeof(*qp) + extra + HCA_RESPONDER_SIZE +
        hca_requester_size(params->send_depth) +
        (params->type == HCA_QPT_DC_TARGET ? hca_dc_target_size() : 0);
    bool special;
    HcaResult result;

    qp->params = *params;
    qp->qpn = params->type == HCA_QPT_GSI;
    special = hca_qp_is_special(qp);
    if (!is_supported(adapter, params)) {
        return HCA_UNSUPPORTED;
    }
    if (!params_are_valid(params) || (special && !port)) {
        return HCA_BAD_PARAMETER;
    }
    if (params->type == HCA_QPT_SMI && hca_port_is_ethernet(port->port)) {
        return HCA_UNSUPPORTED;
    }
    if (special && port->special[qp->qpn]) {
        return HCA_BUSY;
    }
    result = hca_object_add(function, &qp->object,
                            special ? HCA_KIND_SPECIAL_QP : HCA_KIND_QP, bytes);
    if (result != HCA_OK) {
        return result;
    }
    if (special) {
        port->special[qp->qpn] = qp;
    } else {
        qp->qpn = hca_table_add(&adapter->qps, qp);
    }
    for_each_used(params, hca_object_hold);
    hca_qp_prepare(qp);
    return HCA_OK;
}

void hca_qp_fini(HcaQp *qp)
{
    hca_qp_enter_reset(qp);
    hca_multicast_detach_all(qp);
    hca_raw_fini(qp);
    hca_keys_unbind_from(qp);
    if (hca_qp_is_special(qp)) {
        hca_qp_vport(qp)->special[qp->qpn] = NULL;
    } else {
        hca_table_remove(&hca_qp_adapter(qp)->qps, qp->qpn);
    }
    for_each_used(&qp->params, hca_object_release);
    hca_object_remove(&qp->object);
}

void hca_qp_enter_reset(HcaQp *qp)
{
    if (qp->connection) {
        hca_iwarp_qp_reset(qp);
    }
    /* Only a completion gives an SRQ's entry back to its owner. */
    if (qp->responder.recv_srq) {
        hca_receive_fail(qp, HCA_WC_FLUSHED);
    }
    /* Software may have seen a receive that the peer has yet to hear of. */
    hca_answers_conclude(qp);
    hca_responder_reset(qp);
    hca_requester_reset(qp);
    hca_paging_reset(qp);
    hca_dc_reset(qp);
    hca_alarm_fini(&qp->pace_alarm);
    hca_attention_forget(qp);
    hca_qp_unschedule(qp);
    qp->attr = (HcaQpAttributes){
        .port = hca_qp_is_special(qp) ? qp->params.port : 0,
    };
    qp->draining = false;
    qp->established = false;
    qp->cq_failed = false;
    qp->paced_until = 0;
}

/* What befalls one connection of a DC target is not the target's affair. */
static void raise_event(HcaQp *qp, HcaAsyncEvent event)
{
    if (!qp->dc.target) {
        hca_qp_ops(qp)->event(&qp->object, event);
    }
}

void hca_qp_enter_error(HcaQp *qp)
{
    if (qp->attr.state == HCA_QPS_ERROR) {
        return;
    }
    qp->attr.state = HCA_QPS_ERROR;
    qp->draining = false;
    if (qp->connection) {
        hca_iwarp_qp_failed(qp);
    }
    hca_alarm_cancel(&qp->requester.alarm);
    hca_dc_drop_responders(qp);
    hca_receive_fail(qp, HCA_WC_FLUSHED);
    if (qp->params.srq) {
        raise_event(qp, HCA_ASYNC_QP_LAST_WQE);
    }
    if (qp->params.has_recv_queue) {
        hca_qp_poll_receives(qp);
    }
    hca_qp_wake(qp);
}

void hca_qp_fail(HcaQp *qp, HcaAsyncEvent event)
{
    if (qp->attr.state != HCA_QPS_ERROR) {
        hca_errors_add_event(qp, event);
        raise_event(qp, event);
        hca_qp_enter_error(qp);
    }
}

void hca_qp_complete(HcaQp *qp, HcaObject *cq, HcaCompletion *completion)
{
    completion->qp = qp;
    hca_count_completion(completion);
    if (completion->status != HCA_WC_SUCCESS) {
        hca_errors_add_completion(completion);
    }
    completion->qp = qp->dc.target ? qp->dc.target : qp;
    /* The QP fails in its next turn, not under the feet of the caller. */
    if (!hca_qp_ops(qp)->complete(cq, completion) && !qp->cq_failed) {
        qp->cq_failed = true;
        hca_qp_wake(qp);
    }
}

void hca_qp_migrate(HcaQp *qp)
{
    qp->attr.path = qp->attr.alternate;
    qp->attr.port = qp->attr.path.address.port;
    qp->attr.migration = HCA_PATH_MIGRATED;
    qp->requester.retries_used = 0;
    qp->requester.link_mark = 0;
    raise_event(qp, HCA_ASYNC_QP_MIGRATED);
    hca_qp_wake(qp);
}

HcaTransport hca_qp_transport(const HcaQp *qp)
{
    static const HcaTransport transports[HCA_QP_TYPES] = {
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
