/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Raises a port's events when the driver hears them.
 *
 * Linux reads an InfiniBand port and its GIDs while mlx5_ib loads, and drops
 * all events until it has loaded. A card's link is too slow to come up in that
 * time, but ours is not. So the first changes after that reading wait for an
 * answer to a probe: an event about GIDs, which makes Linux read them again,
 * and which it passes on to nobody.
 */
#include "model/cx4/port/events.h"

#include "model/cx4/shared/state.h"

#define PROBE_INTERVAL (250 * HCA_MS)
/* Then it is another driver, which gets its events all the same. */
#define MAX_PROBES 120

static void raise_events(HcaHost *host, unsigned changes)
{
    static const struct {
        unsigned changes;
        uint8_t subtype;
    } subtypes[] = {
        { HCA_CHANGED_FROM_ACTIVE, 1 },
        /* The card has no event for a new subnet manager. */
        { HCA_CHANGED_LID | HCA_CHANGED_SM, 6 },
        { HCA_CHANGED_PKEYS, 7 },
        { HCA_CHANGED_GIDS, 8 },
        { HCA_CHANGED_TO_ACTIVE, 4 },
        { HCA_CHANGED_REREGISTER, 9 },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(subtypes); i++) {
        if (changes & subtypes[i].changes) {
            hca_raise_event(host, HCA_EQE_PORT_CHANGE, subtypes[i].subtype, 0);
        }
    }
}

static void release_changes(HcaHost *host)
{
    HcaCx4PortEvents *events = &hca_cx4(host)->port_events;

    hca_soft_timer_cancel(&events->timer);
    raise_events(host, events->unheard);
    events->listener = CX4_LISTENING;
    events->unheard = events->probes = 0;
}

static void probe(HcaSoftTimer *timer)
{
    HcaCx4 *cx4 = HCA_CONTAINER(timer, HcaCx4, port_events.timer);
    HcaHost *host = &cx4->firmware.host;

    if (cx4->port_events.probes == MAX_PROBES) {
        release_changes(host);
        return;
    }
    cx4->port_events.probes++;
    raise_events(host, HCA_CHANGED_GIDS);
    hca_soft_timer_set(&host->function.adapter->timers, timer, PROBE_INTERVAL);
}

static void probe_if_due(HcaCx4PortEvents *events)
{
    if (events->unheard && !hca_soft_timer_is_set(&events->timer)) {
        probe(&events->timer);
    }
}

void hca_cx4_port_changed(HcaFunction *function, unsigned port,
                          unsigned changes)
{
    HcaHost *host = hca_function_host(function);
    HcaCx4PortEvents *events = &hca_cx4(host)->port_events;

    if (events->listener != CX4_LISTENING) {
        /* The last event must tell the state. */
        if (changes & HCA_CHANGED_FROM_ACTIVE) {
            events->unheard &= ~(unsigned)HCA_CHANGED_TO_ACTIVE;
        }
        events->unheard |= changes;
    }
    if (events->listener == CX4_LOADING) {
        probe_if_due(events);
    } else {
        raise_events(host, changes);
    }
}

void hca_cx4_port_was_read(HcaHost *host)
{
    HcaCx4PortEvents *events = &hca_cx4(host)->port_events;

    if (events->listener == CX4_NOT_LOADED) {
        events->unheard = 0;
    }
}

void hca_cx4_gids_were_read(HcaHost *host)
{
    HcaCx4PortEvents *events = &hca_cx4(host)->port_events;

    if (events->listener == CX4_NOT_LOADED) {
        events->listener = CX4_LOADING;
        probe_if_due(events);
    } else if (hca_soft_timer_is_set(&events->timer)) {
        release_changes(host);
    }
}

void hca_cx4_port_events_reset(HcaHost *host)
{
    HcaCx4PortEvents *events = &hca_cx4(host)->port_events;

    hca_soft_timer_fini(&events->timer);
    *events = (HcaCx4PortEvents){ .listener = CX4_NOT_LOADED,
                                  .timer.expired = probe };
}

const HcaStateField hca_cx4_port_events_fields[] = {
    HCA_UP_TO("port_listener", HcaCx4PortEvents, listener, CX4_LOADING),
    HCA_NUMBER("unheard_changes", HcaCx4PortEvents, unheard),
    HCA_UP_TO("port_probes", HcaCx4PortEvents, probes, MAX_PROBES),
    HCA_TIMER("port_probe_alarm", HcaCx4PortEvents, timer),
    { 0 },
};
