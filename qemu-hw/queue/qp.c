/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, resets, fails and destroys QPs, and gives each its turns. */
#include "queue/qp.h"

#include "fault/error_log.h"
#include "memory/key.h"
#include "queue/qp_errors.h"
#include "queue/recv_queue.h"
#include "queue/rendezvous.h"
#include "queue/strict_hooks.h"
#include "sched/busy_poll.h"
#include "sched/scheduler.h"

const HcaQpTypeInfo *hca_qp_type_find(const HcaAdapter *adapter, HcaQpType type,
                                      const HcaTransportOps **transport)
{
    HCA_FOR_EACH_TRANSPORT (adapter, each) {
        const HcaQpTypeInfo *info = (*each)->find_qp_type(adapter, type);

        if (info && transport) {
            *transport = *each;
        }
        if (info) {
            return info;
        }
    }
    return NULL;
}

static bool is_supported(const HcaAdapter *adapter, const HcaQp *qp)
{
    return qp->info && (!qp->params.block_loopback || hca_qp_is_raw(qp) ||
                        hca_has_feature(adapter, HCA_FEATURE_BLOCK_LOOPBACK));
}

static bool params_are_valid(const HcaQpTypeInfo *info,
                             const HcaQpParams *params)
{
    bool receives = params->has_recv_queue || params->srq;
    bool has_tags = params->srq && params->srq->tags;

    if ((has_tags && !info->matches_tags) ||
        (params->rendezvous && (!has_tags || params->send_depth))) {
        return false;
    }
    if (info->queues == HCA_QUEUES_OF_XRCD) {
        return params->xrcd && !params->pd && !params->send_depth && !receives;
    }
    if ((params->srq && (params->has_recv_queue || params->srq->xrcd)) ||
        (info->queues == HCA_QUEUES_SRQ_ONLY &&
         (!params->srq || params->send_depth)) ||
        (info->queues == HCA_QUEUES_SEND_ONLY && receives)) {
        return false;
    }
    return (params->pd || info->local_only) && !params->xrcd &&
           (!params->send_depth || params->send_cq) &&
           (!receives || params->recv_cq);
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

/* Each part of a QP has a turn of its own, so that none starves another. */
static int64_t take_turn(HcaQp *qp, void (*part)(HcaQp *qp))
{
    hca_sched_begin_turn(&qp->sched);
    if (part) {
        part(qp);
    }
    return hca_sched_end_turn(&qp->sched);
}

static int64_t serve_qp(HcaSchedEntry *entry)
{
    HcaQp *qp = HCA_CONTAINER(entry, HcaQp, sched);
    int64_t spent;

    if (qp->cq_failed) {
        hca_qp_fail(qp, HCA_ASYNC_QP_FATAL);
    }
    spent = take_turn(qp, qp->transport->serve_before_sends);
    spent += take_turn(qp, hca_sq_serve);
    if (qp->transport->serve_after_sends) {
        spent += take_turn(qp, qp->transport->serve_after_sends);
    }
    return spent + take_turn(qp, hca_receive_flush);
}

static void require_doorbells(HcaSchedEntry *entry)
{
    HcaQp *qp = HCA_CONTAINER(entry, HcaQp, sched);

    if (hca_qp_ops(qp)->set_send_polled) {
        hca_qp_ops(qp)->set_send_polled(qp, HCA_DOORBELL_REQUIRED);
    }
}

static void init_parts(HcaQp *qp)
{
    static const HcaSchedOps sched_ops = { serve_qp, require_doorbells };

    qp->key_user.pd = qp->params.pd;
    qp->key_user.qpn = qp->qpn;
    qp->key_user.privileged = qp->params.privileged;
    qp->key_user.owns_all_keys = qp->info->local_only && qp->params.privileged;
    qp->sched.scheduler = hca_qp_adapter(qp)->scheduler;
    qp->sched.ops = &sched_ops;
    hca_qp_enter_reset(qp);
}

void hca_qp_init_child(HcaQp *qp, HcaQp *parent)
{
    qp->object = parent->object;
    qp->transport = parent->transport;
    qp->info = parent->info;
    qp->parent = parent;
    qp->params = parent->params;
    qp->qpn = parent->qpn;
    init_parts(qp);
}

HcaResult hca_qp_init(HcaFunction *function, HcaQp *qp,
                      const HcaQpParams *params, size_t extra)
{
    HcaAdapter *adapter = function->adapter;
    HcaVport *port = hca_function_has_port(function, params->port)
                         ? &function->vports[params->port - 1]
                         : NULL;
    size_t bytes;
    bool special;
    HcaResult result;

    qp->params = *params;
    qp->info = hca_qp_type_find(adapter, params->type, &qp->transport);
    if (!is_supported(adapter, qp)) {
        return HCA_UNSUPPORTED;
    }
    special = hca_qp_is_special(qp);
    qp->qpn = special && !qp->info->subnet_management;
    bytes = sizeof(*qp) + extra + sizeof(HcaRecvWork) + hca_sq_size(params) +
            qp->info->extra_bytes +
            (params->rendezvous ? sizeof(HcaRendezvousQueue) : 0);
    if (!params_are_valid(qp->info, params) || (special && !port)) {
        return HCA_BAD_PARAMETER;
    }
    if (special && qp->info->subnet_management &&
        hca_port_is_ethernet(port->port)) {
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
    init_parts(qp);
    return HCA_OK;
}

void hca_qp_fini(HcaQp *qp)
{
    hca_qp_enter_reset(qp);
    if (qp->transport->qp_fini) {
        qp->transport->qp_fini(qp);
    }
    hca_keys_unbind_from(&qp->key_user);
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
    HCA_TELL_STRICT(abandoning, qp);
    if (qp->transport->qp_before_reset) {
        qp->transport->qp_before_reset(qp);
    }
    /* Only a completion gives an SRQ's entry back to its owner. */
    if (qp->rq.recv_srq) {
        hca_receive_fail(qp, HCA_WC_FLUSHED);
    }
    if (qp->transport->qp_reset) {
        qp->transport->qp_reset(qp);
    }
    HCA_TELL_STRICT(stopped, qp);
    hca_receive_reset(qp);
    hca_rendezvous_reset(qp);
    hca_sq_reset(qp);
    hca_pacer_reset(qp);
    hca_paging_reset(qp);
    hca_busy_poll_forget(hca_qp_adapter(qp)->busy_poll, &qp->sched);
    hca_sched_remove(&qp->sched);
    qp->attr = (HcaQpAttributes){
        .port = hca_qp_is_special(qp) ? qp->params.port : 0,
    };
    qp->draining = false;
    qp->drains_on_bad_block = false;
    qp->must_drain = false;
    qp->cq_failed = false;
}

void hca_qp_enter_error(HcaQp *qp)
{
    if (qp->attr.state == HCA_QPS_ERROR) {
        return;
    }
    qp->attr.state = HCA_QPS_ERROR;
    qp->draining = false;
    HCA_TELL_STRICT(stopped, qp);
    if (qp->transport->qp_error) {
        qp->transport->qp_error(qp);
    }
    hca_receive_fail(qp, HCA_WC_FLUSHED);
    if (qp->params.srq) {
        hca_qp_raise_event(qp, HCA_ASYNC_QP_LAST_WQE);
    }
    if (qp->params.has_recv_queue) {
        /* Receives come without a doorbell, and must be flushed too. */
        hca_sched_wake_periodically(&qp->sched);
    }
    hca_qp_wake(qp);
}

void hca_qp_fail(HcaQp *qp, HcaAsyncEvent event)
{
    if (qp->attr.state != HCA_QPS_ERROR) {
        hca_errors_add_event(qp, event);
        hca_qp_raise_event(qp, event);
        hca_qp_enter_error(qp);
    }
}
