/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns strict mode on and off, and ends what it keeps for each QP. */
#include "strict/strict.h"

#include "strict/state.h"

static void free_qp_state(HcaStrictQp *s)
{
    hca_pacing_reset(s);
    hca_ledger_close(s);
    hca_soft_timer_fini(&s->send_timer);
    hca_soft_timer_fini(&s->answer_timer);
    g_queue_unlink(&hca_strict_of(s->qp)->qps, &s->link);
    s->qp->strict = NULL;
    g_free(s->piece);
    g_free(s);
}

static void qp_stopped(HcaQp *qp)
{
    HcaStrictQp *s = qp->strict;

    if (!s) {
        return;
    }
    hca_piece_land(s);
    if (s->held_sends || s->held_receives) {
        hca_completions_release(hca_qp_adapter(qp));
    }
    free_qp_state(s);
}

static const HcaStrictHooks hooks = {
    .doorbell = hca_pacing_doorbell,
    .may_fetch = hca_pacing_may_fetch,
    .gathered = hca_watch_gathered,
    .retiring = hca_pacing_retiring,
    .took_receive = hca_check_receive,
    .updating_key = hca_pieces_land_in,
    .hold_completion = hca_completions_hold,
    .release_completions = hca_completions_release,
    .abandoning = hca_check_abandoned,
    .stopped = qp_stopped,
};

HcaStrict *hca_strict_new(HcaAdapter *adapter)
{
    HcaStrict *strict = g_new0(HcaStrict, 1);

    strict->adapter = adapter;
    strict->signaled = g_hash_table_new(NULL, NULL);
    hca_lane_init(&strict->sends, strict);
    hca_lane_init(&strict->receives, strict);
    return strict;
}

void hca_strict_free(HcaStrict *strict)
{
    hca_findings_clear(strict->adapter);
    hca_soft_timer_fini(&strict->sends.timer);
    hca_soft_timer_fini(&strict->receives.timer);
    g_hash_table_destroy(strict->signaled);
    g_free(strict);
}

const HcaStrictSettings *hca_strict_settings(const HcaAdapter *adapter)
{
    return &adapter->strict_state->settings;
}

/* The ledgers stay, for a machine that goes on where it is. */
void hca_strict_settle(HcaAdapter *adapter)
{
    hca_completions_release(adapter);
    for (GList *link = adapter->strict_state->qps.head; link;
         link = link->next) {
        HcaStrictQp *s = link->data;

        hca_piece_land(s);
        /* Its timers are not saved, but that it is runnable is. */
        hca_qp_wake(s->qp);
    }
}

void hca_strict_configure(HcaAdapter *adapter,
                          const HcaStrictSettings *settings)
{
    HcaStrict *strict = adapter->strict_state;

    strict->settings = *settings;
    adapter->strict = settings->on ? &hooks : NULL;
    if (!settings->on) {
        hca_strict_settle(adapter);
        while (strict->qps.head) {
            free_qp_state(strict->qps.head->data);
        }
    }
}

void hca_strict_forget_function(HcaFunction *function)
{
    HcaStrict *strict = function->adapter->strict_state;
    GList *next;

    hca_completions_drop(strict, function);
    for (GList *link = strict->qps.head; link; link = next) {
        HcaStrictQp *s = link->data;

        next = link->next;
        if (s->qp->object.function == function) {
            free_qp_state(s);
        }
    }
}
