/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cables within one process. */
#include "link/ring.h"

typedef struct LocalLink LocalLink;
struct LocalLink {
    HcaRingLink end;
    LocalLink *peer; /* itself in a loopback; NULL once the peer is freed */
    HcaCableRing *in;
};

static LocalLink *local_of(HcaRingLink *end)
{
    return HCA_CONTAINER(end, LocalLink, end);
}

static void wake_peer(HcaRingLink *end)
{
    hca_ring_link_serve_soon(&local_of(end)->peer->end);
}

static void broken(HcaRingLink *end, const char *cause)
{
    g_error("a cable within this process is corrupt: %s", cause);
}

static void local_free(HcaRingLink *end)
{
    LocalLink *local = local_of(end);

    if (local->peer && local->peer != local) {
        hca_ring_link_detach(&local->peer->end);
        local->peer->peer = NULL;
    }
    hca_cable_ring_free(local->in);
    g_free(local);
}

static HcaRingLink *far_end(HcaRingLink *end)
{
    return &local_of(end)->peer->end;
}

static const HcaRingMedium local_medium = {
    .wake_peer = wake_peer,
    .broken = broken,
    .free = local_free,
    .far_end = far_end,
};

static LocalLink *local_new(HcaMachine *machine)
{
    LocalLink *local = g_new0(LocalLink, 1);

    local->in = hca_cable_ring_new();
    hca_ring_link_init(&local->end, machine, &local_medium);
    return local;
}

static HcaLink *plug(LocalLink *local, LocalLink *peer)
{
    local->peer = peer;
    hca_ring_link_attach(&local->end, peer->in, local->in);
    return &local->end.link;
}

void hca_local_link_between(HcaMachine *near, HcaMachine *far, HcaLink *ends[2])
{
    LocalLink *first = local_new(near);
    LocalLink *second = local_new(far);

    ends[0] = plug(first, second);
    ends[1] = plug(second, first);
}

void hca_local_link_pair(HcaMachine *machine, HcaLink *ends[2])
{
    hca_local_link_between(machine, machine, ends);
}

HcaLink *hca_loopback_link_new(HcaMachine *machine)
{
    LocalLink *local = local_new(machine);

    return plug(local, local);
}
