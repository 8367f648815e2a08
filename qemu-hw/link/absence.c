/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/absence.h"

struct HcaAbsenceRelay {
    GPtrArray *cables;
};

/* One hop further away, so that the news dies out in a loop of switches. */
static void add_further(HcaAbsence *sum, const HcaAbsence *heard)
{
    for (unsigned hops = 1; hops < HCA_ABSENCE_HOPS; hops++) {
        sum->addresses[hops] |= heard->addresses[hops - 1];
    }
}

static void pass_on(void *opaque)
{
    const GPtrArray *cables = ((HcaAbsenceRelay *)opaque)->cables;
    g_autofree HcaAbsence *heard = g_new(HcaAbsence, cables->len);

    for (guint i = 0; i < cables->len; i++) {
        hca_link_peer_absence(cables->pdata[i], &heard[i]);
    }
    for (guint to = 0; to < cables->len; to++) {
        HcaAbsence sum = { 0 };

        for (guint from = 0; from < cables->len; from++) {
            if (from != to) {
                add_further(&sum, &heard[from]);
            }
        }
        hca_link_set_absence(cables->pdata[to], &sum);
    }
}

HcaAbsenceRelay *hca_absence_relay_new(void)
{
    HcaAbsenceRelay *relay = g_new(HcaAbsenceRelay, 1);

    relay->cables = g_ptr_array_new();
    return relay;
}

void hca_absence_relay_add(HcaAbsenceRelay *relay, HcaLink *cable)
{
    g_ptr_array_add(relay->cables, cable);
    cable->absence_changed = pass_on;
    cable->watcher = relay;
}

void hca_absence_relay_free(HcaAbsenceRelay *relay)
{
    g_ptr_array_unref(relay->cables);
    g_free(relay);
}
