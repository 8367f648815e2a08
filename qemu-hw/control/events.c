/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Raises asynchronous events for fault rules. An error event also puts its
 * object into the error state.
 */
#include "control/rule.h"
#include "queue/diagnosis.h"
#include "queue/qp.h"
#include "model/common/cq.h"
#include "queue/qp_faults.h"

typedef bool Filter(const HcaFault *fault, HcaObject *object);

/* The caller frees the list. */
static GList *choose_objects(const HcaFault *fault, HcaKind kind,
                             Filter *is_chosen)
{
    GList *chosen = NULL;

    for (unsigned index = 0; index < HCA_MAX_FUNCTIONS; index++) {
        HcaFunction *function = fault->adapter->functions[index];
        g_autoptr(GList) all =
            function ? hca_object_list(function, kind) : NULL;

        for (GList *entry = all; entry; entry = entry->next) {
            if (is_chosen(fault, entry->data)) {
                chosen = g_list_prepend(chosen, entry->data);
            }
        }
    }
    return chosen;
}

static bool is_chosen_qp(const HcaFault *fault, HcaObject *object)
{
    const HcaQp *qp = HCA_CONTAINER(object, HcaQp, object);

    return qp->attr.state != HCA_QPS_RESET && qp->attr.state != HCA_QPS_ERROR &&
           hca_fault_selects_qp(fault, qp);
}

bool hca_check_qp_event(const HcaFault *fault, GError **error)
{
    g_autoptr(GList) qps = choose_objects(fault, HCA_KIND_QP, is_chosen_qp);

    return qps || fault->after ||
           hca_refuse(error, "no QP that is in use matches: see "
                             "'hca-ctl show qps', or wait with after=");
}

void hca_raise_qp_event(HcaFault *fault)
{
    g_autoptr(GList) qps = choose_objects(fault, HCA_KIND_QP, is_chosen_qp);
    HcaAsyncEvent event = fault->argument;

    for (GList *entry = qps; entry; entry = entry->next) {
        HcaQp *qp = HCA_CONTAINER(entry->data, HcaQp, object);

        hca_fault_count_hit(fault);
        if (event <= HCA_ASYNC_QP_ACCESS_ERROR) {
            hca_blame_fault(qp, fault);
            hca_qp_fail(qp, event);
        } else {
            hca_qp_ops(qp)->event(&qp->object, event);
        }
    }
}

static bool is_chosen_queue(const HcaFault *fault, HcaObject *object)
{
    bool is_cq = object->kind == HCA_KIND_CQ;
    HcaTraits traits = { 0 };

    hca_trait_set(&traits, HCA_TRAIT_FUNCTION, object->function->index);
    hca_trait_set(&traits, is_cq ? HCA_TRAIT_CQ : HCA_TRAIT_SRQ,
                  object->handle);
    return hca_fault_selects(fault, &traits);
}

static bool is_for_cq(const HcaFault *fault)
{
    return hca_has_trait(&fault->selects, HCA_TRAIT_CQ);
}

static GList *choose_queues(const HcaFault *fault)
{
    return choose_objects(fault, is_for_cq(fault) ? HCA_KIND_CQ : HCA_KIND_SRQ,
                          is_chosen_queue);
}

bool hca_check_queue_event(const HcaFault *fault, GError **error)
{
    g_autoptr(GList) queues = choose_queues(fault);

    return queues || fault->after ||
           hca_refuse(error,
                      "no %s matches: see 'hca-ctl show %s', or wait with "
                      "after=",
                      is_for_cq(fault) ? "CQ" : "SRQ",
                      is_for_cq(fault) ? "cqs" : "srqs");
}

static void raise_for_srq(HcaSrq *srq, HcaAsyncEvent event)
{
    if (event == HCA_ASYNC_SRQ_ERROR) {
        srq->failed = true;
    } else {
        srq->limit = 0;
    }
    srq->object.function->ops->event(&srq->object, event);
}

void hca_raise_queue_event(HcaFault *fault)
{
    g_autoptr(GList) queues = choose_queues(fault);

    for (GList *entry = queues; entry; entry = entry->next) {
        hca_fault_count_hit(fault);
        if (is_for_cq(fault)) {
            hca_cq_fail(hca_cq(entry->data));
        } else {
            raise_for_srq(HCA_CONTAINER(entry->data, HcaSrq, object),
                          fault->argument);
        }
    }
}

void hca_raise_port_event(HcaFault *fault)
{
    HcaTraits traits = fault->selects;

    for (unsigned index = 0; index < HCA_MAX_FUNCTIONS; index++) {
        HcaFunction *function = fault->adapter->functions[index];

        if (!function || !function->running ||
            !hca_function_has_port(function, traits.values[HCA_TRAIT_PORT])) {
            continue;
        }
        hca_trait_set(&traits, HCA_TRAIT_FUNCTION, function->index);
        if (hca_fault_selects(fault, &traits)) {
            hca_fault_count_hit(fault);
            function->ops->port_changed(function, traits.values[HCA_TRAIT_PORT],
                                        fault->argument);
        }
    }
}
