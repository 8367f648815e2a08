/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two ends of a cable, while a third party writes into their memory. */
#include "link/ring.h"
#include "owner.h"

#include <string.h>

#define CONTROL_BYTES offsetof(HcaCableRing, data)

typedef struct End {
    HcaRingLink ring;
    struct End *peer;
    HcaCableRing *in;
} End;

static void wake_peer(HcaRingLink *ring)
{
    hca_ring_link_serve_soon(&HCA_CONTAINER(ring, End, ring)->peer->ring);
}

static void broken(HcaRingLink *ring, const char *cause)
{
    g_assert_cmpstr(cause, !=, "");
}

static void free_end(HcaRingLink *ring)
{
}

/* Into the counts, or into the record that will be read next. */
static void scribble(End *end, const Step *step, const uint8_t *data)
{
    uint8_t *place = step->kind == STEP_POKE
                         ? hca_record_at(end->in, end->ring.in_tail)
                         : (uint8_t *)end->in;

    memcpy(place + step->where % CONTROL_BYTES, data,
           MIN(step->length, HCA_CACHE_LINE));
    hca_ring_link_serve_soon(&end->ring);
    hca_ring_link_serve_soon(&end->peer->ring);
}

static void act(HcaMachine *m, End *end, const Step *step, const uint8_t *data)
{
    if (step->kind == STEP_POKE || step->kind == STEP_CONTROL) {
        scribble(end, step, data);
    } else {
        owner_act(m, &end->ring.link, step, data);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    static const HcaRingMedium medium = { .wake_peer = wake_peer,
                                          .broken = broken,
                                          .free = free_end };
    End ends[2] = { { .peer = &ends[1], .in = hca_cable_ring_new() },
                    { .peer = &ends[0], .in = hca_cable_ring_new() } };
    HcaMachine *m = fake_machine_new();
    Script script = { input, size };
    const uint8_t *data;
    Step step;

    for (End *end = ends; end < ends + 2; end++) {
        hca_ring_link_init(&end->ring, m, &medium);
        end->ring.link.owner = &fuzz_owner;
    }
    for (End *end = ends; end < ends + 2; end++) {
        hca_ring_link_attach(&end->ring, end->peer->in, end->in);
        hca_link_set_enabled(&end->ring.link, true);
    }
    fake_machine_run(m);
    while (script_next(&script, &step, &data)) {
        act(m, &ends[step.target % 2], &step, data);
        if (!(step.target & SCRIPT_HURRIES)) {
            fake_machine_run(m);
        }
    }
    for (End *end = ends; end < ends + 2; end++) {
        hca_ring_link_detach(&end->ring);
    }
    for (End *end = ends; end < ends + 2; end++) {
        hca_link_free(&end->ring.link);
        hca_cable_ring_free(end->in);
    }
    fake_machine_free(m);
    return 0;
}
