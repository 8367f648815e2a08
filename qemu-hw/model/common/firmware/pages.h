/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Firmware pages. The device never touches them: they stand for the host memory
 * that the function's objects may use.
 */
#ifndef HCA_MODEL_COMMON_FIRMWARE_PAGES_H
#define HCA_MODEL_COMMON_FIRMWARE_PAGES_H

#include "model/common/command.h"

/* A few, so that a driver must go through this step as on a card. */
#define HCA_BOOT_PAGES 8
/* With the boot pages. They pay for the first objects, such as EQs. */
#define HCA_INIT_PAGES 136

typedef struct HcaPages {
    GHashTable *held;   /* a set of addresses */
    uint32_t floor;     /* what the function wants without any object */
    uint64_t shortfall; /* bytes: the most that a waiting command lacks */
    int announced;      /* the sign of an event that is not answered yet */
    bool refused;       /* the driver has just given zero pages */
} HcaPages;

extern const HcaStateField hca_pages_fields[];

void hca_pages_init(HcaHost *host);
void hca_pages_fini(HcaHost *host);
void hca_pages_reset(HcaHost *host);
void hca_pages_update_budget(HcaHost *host);

/* Returns whether a command that lacks so many bytes may wait for them. */
bool hca_pages_await(HcaHost *host, uint64_t shortfall);
/*
 * Around a new attempt at all that wait. The end raises any event that is due.
 */
void hca_pages_begin_retry(HcaHost *host);
void hca_pages_end_retry(HcaHost *host);

uint64_t hca_pages_held(const HcaHost *host);
/* Negative if it has so many to spare. */
int32_t hca_pages_wanted(const HcaHost *host);
/* All or none. Giving none refuses what was asked for. */
void hca_pages_give(HcaCommand *command, const uint64_t *addresses,
                    uint32_t count);
/* Returns how many it gave up. */
uint32_t hca_pages_take(HcaHost *host, uint64_t *addresses, uint32_t most);

#endif
