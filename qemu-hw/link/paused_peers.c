/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Passes the addresses of paused VMs from each cable of a switch to the others.
 */
#include "link/paused_peers.h"

struct HcaPauseRelay {
    GPtrArray *cables;
};

/* One hop further away, so that the news dies out in a loop of switches. */
static void add_further(HcaPausedPeers *sum, const HcaPausedPeers *heard)
{
    for (unsigned hops = 1; hops < HCA_PAUSED_PEER_HOPS; hops++) {
        sum->addresses[hops] |= heard->addresses[hops - 1];
    }
}

static void pass_on(void *opaque)
{
    const GPtrArray *cables = ((HcaPauseRelay *)opaque)->cables;
    g_autofree HcaPausedPeers *heard = g_new(HcaPausedPeers, cables->len);

    for (guint i = 0; i < cables->len; i++) {
        hca_link_paused_peers(cables->pdata[i], &heard[i]);
    }
    for (guint to = 0; to < cables->len; to++) {
        HcaPausedPeers sum = { 0 };

        for (guint from = 0; from < cables->len; from++) {
            if (from != to) {
                add_further(&sum, &heard[from]);
            }
        }
        hca_link_announce_paused(cables->pdata[to], &sum);
    }
}

HcaPauseRelay *hca_pause_relay_new(void)
{
    HcaPauseRelay *relay = g_new(HcaPauseRelay, 1);

    relay->cables = g_ptr_array_new();
    return relay;
}

void hca_pause_relay_add(HcaPauseRelay *relay, HcaLink *cable)
{
    g_ptr_array_add(relay->cables, cable);
    cable->paused_peers_changed = pass_on;
    cable->watcher = relay;
}

void hca_pause_relay_free(HcaPauseRelay *relay)
{
    g_ptr_array_unref(relay->cables);
    g_free(relay);
}
