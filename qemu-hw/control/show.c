/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The adapter's state, as tables. */
#include "control/control.h"
#include "core/fault.h"

static void show_faults(HcaAdapter *adapter, HcaReport *report)
{
    static const char *const states[] = {
        [HCA_FAULT_WAITING] = "waiting",
        [HCA_FAULT_ACTIVE] = "active",
        [HCA_FAULT_ENDED] = "ended",
    };
    const GPtrArray *all = adapter->faults->all;

    for (guint i = 0; i < all->len; i++) {
        const HcaFault *fault = all->pdata[i];

        report->row(report);
        report->number(report, "id", fault->id);
        report->text(report, "state", states[fault->state]);
        report->number(report, "matches", MAX(fault->matches, fault->hits));
        report->number(report, "hits", fault->hits);
        report->text(report, "rule", fault->rule);
    }
}

const HcaView hca_views[] = {
    { "faults", "The injected faults, and how often each struck", show_faults },
    { 0 },
};
