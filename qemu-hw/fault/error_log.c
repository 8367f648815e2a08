/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the latest errors, and the cause that waits for the next one. */
#include "fault/error_log.h"

#include "base/trace.h"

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
    g_queue_clear_full(&errors->refusals, g_free);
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
            ++flushes > HCA_FLUSH_MEMORY) {
            victim = entry;
            break;
        }
    }
    free_error(victim->data);
    g_queue_delete_link(latest, victim);
}

void hca_errors_add(HcaAdapter *adapter, const HcaError *error)
{
    HcaErrors *errors = adapter->errors;
    HcaError *entry = g_memdup2(error, sizeof(*error));

    entry->id = ++errors->last_id;
    entry->time = hca_now(adapter->machine);
    entry->count = 1;
    entry->why = g_steal_pointer(&errors->cause);
    make_room(&errors->latest);
    g_queue_push_tail(&errors->latest, entry);
    HCA_TRACE(adapter->machine, error, entry->function, entry->qpn, entry->why);
}
