/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The shortcuts that a switch has given to its busy routes. */
#ifndef HCA_FABRIC_SHORTCUTS_H
#define HCA_FABRIC_SHORTCUTS_H

#include "link/link.h"

/* A route is busy with so many frames in one period. */
#define HCA_BUSY_FRAMES 16
/* A shortcut whose reader takes nothing for a period is closed. */
#define HCA_SHORTCUT_PERIOD (100 * HCA_MS)
#define HCA_IDLE_PERIODS 20

typedef struct HcaShortcuts HcaShortcuts;

/* A port that the route passes. Its counters go on counting. */
typedef struct HcaRouteStep {
    uint64_t *counters;
    bool sends;
} HcaRouteStep;

HcaShortcuts *hca_shortcuts_new(HcaMachine *machine);
/* While the links and the counters are still there. */
void hca_shortcuts_free(HcaShortcuts *shortcuts);

/* For each frame that enters. Says now and then that its route is busy. */
bool hca_shortcuts_note_frame(HcaShortcuts *shortcuts, HcaLink *from,
                              const HcaRouteKey *key);
/* Offers one, if both ends can take it. `steps` may be NULL, and is copied. */
void hca_shortcuts_open(HcaShortcuts *shortcuts, HcaLink *from, HcaLink *to,
                        const HcaRouteKey *key, uint16_t mtu, GArray *steps);

/* Brings the ports' counters up to date. */
void hca_shortcuts_count(HcaShortcuts *shortcuts);
/* Before anything changes that a route depends on. */
void hca_shortcuts_close_all(HcaShortcuts *shortcuts);
/* The same, and there are no new ones for some periods. */
void hca_shortcuts_suspend(HcaShortcuts *shortcuts);
/* There are none while they are forbidden. */
void hca_shortcuts_forbid(HcaShortcuts *shortcuts, bool forbidden);
unsigned hca_shortcuts_open_now(const HcaShortcuts *shortcuts);

#endif
