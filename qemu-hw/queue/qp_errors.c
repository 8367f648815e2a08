/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Enters a QP's failed completions, events and drops in the error log. */
#include "queue/qp_errors.h"

#include "queue/diagnosis.h"

void hca_errors_defer(HcaQp *qp, uint32_t cookie)
{
    HcaErrors *errors = hca_qp_adapter(qp)->errors;

    if (errors->cause) {
        g_free(qp->sq.deferred_cause);
        qp->sq.deferred_cause = g_steal_pointer(&errors->cause);
        qp->sq.deferred_cookie = cookie;
    }
}

static void log_error(HcaQp *qp, HcaError error, bool sending)
{
    error.function = hca_function_id(qp->object.function);
    error.qpn = qp->qpn;
    error.connected = hca_qp_has_peer_qp(qp);
    error.peer_qpn = qp->attr.dest_qpn;
    error.psn = sending ? qp->sq.unacked_psn : qp->attr.recv_psn;
    hca_errors_add(hca_qp_adapter(qp), &error);
}

static bool joins_earlier_flush(const HcaCompletion *completion)
{
    const HcaQp *qp = completion->qp;
    GList *entry = hca_qp_adapter(qp)->errors->latest.tail;

    for (unsigned i = 0; entry && i < HCA_FLUSH_MEMORY;
         i++, entry = entry->prev) {
        HcaError *error = entry->data;

        if (error->status == HCA_WC_FLUSHED && error->qpn == qp->qpn &&
            error->function == hca_function_id(qp->object.function) &&
            error->after_id == qp->last_error &&
            hca_work_is_receive(error->opcode) ==
                hca_work_is_receive(completion->opcode)) {
            error->count++;
            return true;
        }
    }
    return false;
}

static void blame_flush(const HcaQp *qp)
{
    if (qp->last_error) {
        hca_blame(qp->object.function,
                  "flushed, as error %" G_GUINT64_FORMAT " had stopped the QP",
                  qp->last_error);
    } else {
        hca_blame(qp->object.function, "flushed, as software had %s",
                  qp->attr.state == HCA_QPS_ERROR ? "moved the QP to ERROR"
                                                  : "taken the QP out of use");
    }
}

void hca_errors_add_completion(const HcaCompletion *completion)
{
    HcaQp *qp = completion->qp;
    HcaSendQueue *sq = &qp->sq;
    HcaErrors *errors = hca_qp_adapter(qp)->errors;
    bool sending = !hca_work_is_receive(completion->opcode);
    HcaError error = {
        .kind = HCA_ERROR_COMPLETION,
        .cookie = completion->cookie,
        .opcode = completion->opcode,
        .status = completion->status,
    };

    if (completion->status == HCA_WC_FLUSHED && !hca_qp_is_sending(qp) &&
        !errors->cause) {
        if (!joins_earlier_flush(completion)) {
            error.after_id = qp->last_error;
            blame_flush(qp);
            log_error(qp, error, sending);
        }
        return;
    }
    if (!errors->cause && sending &&
        sq->deferred_cookie == completion->cookie) {
        errors->cause = g_steal_pointer(&sq->deferred_cause);
    }
    if (!errors->cause) {
        hca_blame_completion(completion, sending);
    }
    log_error(qp, error, sending);
    qp->last_error = errors->last_id;
}

void hca_errors_add_event(HcaQp *qp, HcaAsyncEvent event)
{
    HcaErrors *errors = hca_qp_adapter(qp)->errors;

    if (!errors->cause) {
        hca_blame_event(qp, event);
    }
    log_error(qp, (HcaError){ .kind = HCA_ERROR_EVENT, .event = event }, false);
    qp->last_error = errors->last_id;
}

void hca_errors_add_drop(HcaQp *qp)
{
    if (hca_qp_adapter(qp)->errors->cause) {
        log_error(qp, (HcaError){ .kind = HCA_ERROR_DROP }, false);
    }
}
