/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds busy routes, offers them shortcuts, and watches and counts those. */
#include "fabric/shortcuts.h"

#include "link/shortcut.h"
#include "mad/node.h"

#include <sys/mman.h>

/* Routes that share a meter add up, and the last frame decides. */
#define LOG_METERS 10

typedef struct Meter {
    int64_t since;
    unsigned frames;
} Meter;

typedef struct Grant {
    HcaLink *from;
    HcaLink *to;
    HcaShortcutTerms terms;
    HcaShortcutMemory *memory;
    GArray *steps;
    HcaShortcutTotals counted;
    /* As they were a period ago */
    uint64_t position;
    uint64_t tail;
    unsigned idle_periods;
} Grant;

struct HcaShortcuts {
    HcaMachine *machine;
    HcaTimer *timer;
    GPtrArray *grants;
    uint8_t last_id;
    bool forbidden;
    int64_t suspended_until;
    Meter meters[1 << LOG_METERS];
};

/* While it is open, this may be a frame ahead. The next call makes that up. */
static void count(Grant *grant)
{
    HcaShortcutMemory *memory = grant->memory;
    unsigned slot = !!(HCA_ACQUIRE(memory->ring.head) & HCA_SHORTCUT_TOTALS);
    HcaShortcutTotals before = grant->counted;
    HcaShortcutTotals now = {
        .packets = HCA_ACQUIRE(memory->totals[slot].packets),
        .bytes = HCA_ACQUIRE(memory->totals[slot].bytes),
        .waits = HCA_ACQUIRE(memory->totals[slot].waits),
    };

    grant->counted = now;
    for (guint i = 0; grant->steps && i < grant->steps->len; i++) {
        HcaRouteStep step = g_array_index(grant->steps, HcaRouteStep, i);

        step.counters[step.sends ? HCA_COUNT_XMIT_BYTES
                                 : HCA_COUNT_RCV_BYTES] +=
            now.bytes - before.bytes;
        step.counters[step.sends ? HCA_COUNT_UNICAST_XMIT
                                 : HCA_COUNT_UNICAST_RCV] +=
            now.packets - before.packets;
        step.counters[HCA_COUNT_XMIT_WAIT] +=
            step.sends ? now.waits - before.waits : 0;
    }
}

static bool tell(HcaLink *link, HcaShortcutTerms terms, bool writes,
                 const int *fds)
{
    terms.writes = writes;
    return link->ops->tell_of_shortcut(link, &terms, fds);
}

static void take_back(void *opaque)
{
    Grant *grant = opaque;

    if (!(atomic_fetch_or(&grant->memory->ring.head, HCA_SHORTCUT_CLOSED) &
          HCA_SHORTCUT_CLOSED)) {
        tell(grant->from, grant->terms, true, NULL);
        tell(grant->to, grant->terms, false, NULL);
    }
    count(grant);
    munmap(grant->memory, sizeof(*grant->memory));
    g_clear_pointer(&grant->steps, g_array_unref);
    g_free(grant);
}

/* Behind a reader that has stalled, congestion is to build up in the switch. */
static bool still_serves(Grant *grant)
{
    uint64_t head = HCA_ACQUIRE(grant->memory->ring.head);
    uint64_t tail = HCA_ACQUIRE(grant->memory->ring.tail);
    bool stalled = tail == grant->tail && tail != grant->position;

    grant->idle_periods = tail == grant->tail ? grant->idle_periods + 1 : 0;
    grant->position = hca_shortcut_position(head);
    grant->tail = tail;
    return !(head & HCA_SHORTCUT_CLOSED) && !stalled &&
           grant->idle_periods < HCA_IDLE_PERIODS;
}

static void start_period(HcaShortcuts *shortcuts)
{
    HcaMachine *machine = shortcuts->machine;

    machine->timer_set(shortcuts->timer,
                       hca_now(machine) + HCA_SHORTCUT_PERIOD);
}

static void period_ended(void *opaque)
{
    HcaShortcuts *shortcuts = opaque;

    for (guint i = shortcuts->grants->len; i--;) {
        if (!still_serves(shortcuts->grants->pdata[i])) {
            g_ptr_array_remove_index_fast(shortcuts->grants, i);
        }
    }
    if (shortcuts->grants->len) {
        start_period(shortcuts);
    }
}

static bool takes_shortcuts(HcaLink *link)
{
    return link->ops->takes_shortcuts && link->ops->takes_shortcuts(link);
}

bool hca_shortcuts_note_frame(HcaShortcuts *shortcuts, HcaLink *from,
                              const HcaRouteKey *key)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    Meter *meter = &shortcuts->meters[(key->to * golden ^ key->from) * golden >>
                                      (64 - LOG_METERS)];
    int64_t now = hca_now(shortcuts->machine);

    if (now - meter->since >= HCA_SHORTCUT_PERIOD) {
        *meter = (Meter){ .since = now };
    }
    return ++meter->frames == HCA_BUSY_FRAMES && takes_shortcuts(from);
}

static bool has_place_for(const HcaShortcuts *shortcuts, const Grant *wanted)
{
    unsigned writing = 0;
    unsigned reading = 0;

    for (guint i = 0; i < shortcuts->grants->len; i++) {
        const Grant *grant = shortcuts->grants->pdata[i];

        if (grant->from == wanted->from &&
            hca_route_keys_equal(&grant->terms.key, &wanted->terms.key)) {
            return false;
        }
        writing += grant->from == wanted->from;
        reading += grant->to == wanted->to;
    }
    return MAX(writing, reading) < HCA_MAX_SHORTCUTS;
}

void hca_shortcuts_open(HcaShortcuts *shortcuts, HcaLink *from, HcaLink *to,
                        const HcaRouteKey *key, uint16_t mtu, GArray *steps)
{
    Grant grant = { from, to, .terms = { .key = *key, .mtu = mtu } };
    int fds[HCA_OFFER_FDS];

    if (shortcuts->forbidden ||
        hca_now(shortcuts->machine) < shortcuts->suspended_until ||
        !takes_shortcuts(to) || !has_place_for(shortcuts, &grant)) {
        return;
    }
    if (hca_offer_create(fds, sizeof(*grant.memory))) {
        grant.memory = hca_offer_map(fds, sizeof(*grant.memory));
    }
    if (grant.memory) {
        grant.terms.id = shortcuts->last_id =
            shortcuts->last_id % UINT8_MAX + 1;
        grant.steps = steps ? g_array_copy(steps) : NULL;
        /* One that does not reach both ends is taken back as idle. */
        if (tell(to, grant.terms, false, fds)) {
            tell(from, grant.terms, true, fds);
        }
        if (!shortcuts->grants->len) {
            start_period(shortcuts);
        }
        g_ptr_array_add(shortcuts->grants, g_memdup2(&grant, sizeof(grant)));
    }
    hca_close_fds(fds, HCA_OFFER_FDS);
}

void hca_shortcuts_count(HcaShortcuts *shortcuts)
{
    for (guint i = 0; i < shortcuts->grants->len; i++) {
        count(shortcuts->grants->pdata[i]);
    }
}

void hca_shortcuts_close_all(HcaShortcuts *shortcuts)
{
    g_ptr_array_set_size(shortcuts->grants, 0);
}

void hca_shortcuts_suspend(HcaShortcuts *shortcuts)
{
    hca_shortcuts_close_all(shortcuts);
    shortcuts->suspended_until =
        hca_now(shortcuts->machine) + HCA_IDLE_PERIODS * HCA_SHORTCUT_PERIOD;
}

void hca_shortcuts_forbid(HcaShortcuts *shortcuts, bool forbidden)
{
    shortcuts->forbidden = forbidden;
    if (forbidden) {
        hca_shortcuts_close_all(shortcuts);
    }
}

unsigned hca_shortcuts_open_now(const HcaShortcuts *shortcuts)
{
    return shortcuts->grants->len;
}

HcaShortcuts *hca_shortcuts_new(HcaMachine *machine)
{
    HcaShortcuts *shortcuts = g_new0(HcaShortcuts, 1);

    shortcuts->machine = machine;
    shortcuts->timer =
        machine->timer_new(machine, HCA_CLOCK_HOST, period_ended, shortcuts);
    shortcuts->grants = g_ptr_array_new_with_free_func(take_back);
    return shortcuts;
}

void hca_shortcuts_free(HcaShortcuts *shortcuts)
{
    g_ptr_array_unref(shortcuts->grants);
    shortcuts->machine->timer_free(shortcuts->timer);
    g_free(shortcuts);
}
