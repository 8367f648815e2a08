/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "core/errors.h"

#include "base/trace.h"
#include "core/diagnosis.h"
#include "core/qp.h"

/* How far back a flush looks for the entry of its queue. */
#define FLUSH_MEMORY 64

static void free_error(void *error)
{
    g_free(((HcaError *)error)->why);
    g_free(error);
}

HcaErrors *hca_errors_new(void)
{
    return g_new0(HcaErrors, 1);
}

void hca_errors_free(HcaErrors *errors)
{
    g_queue_clear_full(&errors->latest, free_error);
    g_free(errors->cause);
    g_free(errors);
}

void hca_blame(const HcaFunction *function, const char *format, ...)
{
    HcaErrors *errors = function->adapter->errors;
    va_list arguments;

    g_free(errors->cause);
    va_start(arguments, format);
    errors->cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}

void hca_errors_forget_cause(HcaAdapter *adapter)
{
    g_clear_pointer(&adapter->errors->cause, g_free);
}

void hca_errors_defer(HcaQp *qp, uint32_t cookie)
{
    HcaErrors *errors = hca_qp_adapter(qp)->errors;

    if (errors->cause) {
        g_free(qp->requester.deferred_cause);
        qp->requester.deferred_cause = g_steal_pointer(&errors->cause);
        qp->requester.deferred_cookie = cookie;
    }
}

/* Teardowns flush a lot, and must not push the real errors out. */
static void make_room(GQueue *latest)
{
    GList *victim = latest->head;
    unsigned flushes = 0;

    if (latest->length < HCA_MAX_ERRORS) {
        return;
    }
    for (GList *entry = latest->tail; entry; entry = entry->prev) {
        if (((HcaError *)entry->data)->status == HCA_WC_FLUSHED &&
            ++flushes > FLUSH_MEMORY) {
            victim = entry;
            break;
        }
    }
    free_error(victim->data);
    g_queue_delete_link(latest, victim);
}

/* Takes the cause. */
static void add(HcaQp *qp, HcaError error, bool sending)
{
    HcaAdapter *adapter = hca_qp_adapter(qp);
    HcaErrors *errors = adapter->errors;

    error.id = ++errors->last_id;
    error.time = hca_now(adapter->machine);
    error.function = qp->object.function->index;
    error.qpn = qp->qpn;
    error.connected = hca_qp_has_peer_qp(qp);
    error.peer_qpn = qp->attr.dest_qpn;
    error.psn = sending ? qp->requester.unacked_psn : qp->attr.recv_psn;
    error.count = 1;
    error.why = g_steal_pointer(&errors->cause);
    make_room(&errors->latest);
    g_queue_push_tail(&errors->latest, g_memdup2(&error, sizeof(error)));
    HCA_TRACE(adapter->machine, error, error.function, error.qpn, error.why);
}

static bool joins_earlier_flush(const HcaCompletion *completion)
{
    const HcaQp *qp = completion->qp;
    GList *entry = hca_qp_adapter(qp)->errors->latest.tail;

    for (unsigned i = 0; entry && i < FLUSH_MEMORY; i++, entry = entry->prev) {
        HcaError *error = entry->data;

        if (error->status == HCA_WC_FLUSHED && error->qpn == qp->qpn &&
            error->function == qp->object.function->index &&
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
        hca_blame(qp->object.function,
                  "flushed, as software had moved the QP to ERROR or RESET");
    }
}

void hca_errors_add_completion(const HcaCompletion *completion)
{
    HcaQp *qp = completion->qp;
    HcaRequester *requester = &qp->requester;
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
            add(qp, error, sending);
        }
        return;
    }
    if (!errors->cause && sending &&
        requester->deferred_cookie == completion->cookie) {
        errors->cause = g_steal_pointer(&requester->deferred_cause);
    }
    if (!errors->cause) {
        hca_blame_completion(completion, sending);
    }
    add(qp, error, sending);
    qp->last_error = errors->last_id;
}

void hca_errors_add_event(HcaQp *qp, HcaAsyncEvent event)
{
    HcaErrors *errors = hca_qp_adapter(qp)->errors;

    if (!errors->cause) {
        hca_blame_event(qp, event);
    }
    add(qp, (HcaError){ .kind = HCA_ERROR_EVENT, .event = event }, false);
    qp->last_error = errors->last_id;
}

void hca_errors_add_drop(HcaQp *qp)
{
    if (hca_qp_adapter(qp)->errors->cause) {
        add(qp, (HcaError){ .kind = HCA_ERROR_DROP }, false);
    }
}
