/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "memory/on_demand.h"

/*
 * So many pages are translated before any is touched. That is a whole burst,
 * and keeps an atomic from changing half of a word that spans two pages.
 */
#define BATCH (HCA_MAX_BURST / 4096 + 1)

static uint64_t pages_spanned(const HcaPlace *place, uint64_t length)
{
    uint8_t log = place->region->log_page_size;

    return ((place->offset + length - 1) >> log) - (place->offset >> log) + 1;
}

/* `present` pages of the place were there. */
static void note_miss(const HcaPlace *place, uint32_t length, uint32_t present,
                      bool write, HcaPageMiss *miss)
{
    const HcaKey *region = place->region;
    uint64_t wanted = MAX(place->end - place->offset, length);

    if (!miss) {
        return;
    }
    *miss = (HcaPageMiss){
        .key = hca_key_value(region),
        .page = (place->offset >> region->log_page_size) + present,
        .pages =
            (uint32_t)MIN(pages_spanned(place, wanted) - present, UINT32_MAX),
        .write = write,
    };
}

static bool translate(const HcaPlace *place, uint32_t length, bool write,
                      uint64_t *entries, uint32_t count, HcaPageMiss *miss)
{
    const HcaKey *region = place->region;
    uint64_t needed =
        HCA_PAGE_ENTRY_PRESENT | (write ? HCA_PAGE_ENTRY_WRITABLE : 0);

    if (!region->object.function->ops->translate(
            region, place->offset >> region->log_page_size, count, entries)) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        if ((entries[i] & needed) != needed) {
            note_miss(place, length, i, write, miss);
            return false;
        }
    }
    return true;
}

bool hca_on_demand_is_writable(const HcaPlace *place, uint32_t length,
                               HcaPageMiss *miss)
{
    uint64_t entries[BATCH];

    return translate(place, length, true, entries,
                     (uint32_t)MIN(pages_spanned(place, length), BATCH), miss);
}

bool hca_on_demand_copy(HcaPlace *place, uint8_t *data, uint32_t length,
                        bool write, HcaPageMiss *miss)
{
    HcaBus *bus = place->region->object.function->bus;
    uint64_t in_page = (1ULL << place->region->log_page_size) - 1;

    while (length) {
        uint32_t count = (uint32_t)MIN(pages_spanned(place, length), BATCH);
        uint64_t entries[BATCH];

        if (!translate(place, length, write || place->will_write, entries,
                       count, miss)) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            uint64_t skipped = place->offset & in_page;
            uint64_t address = (entries[i] & ~in_page) + skipped;
            uint32_t run = (uint32_t)MIN(in_page + 1 - skipped, length);

            if (!(write ? bus->write(bus, address, data, run)
                        : bus->read(bus, address, data, run))) {
                return false;
            }
            place->offset += run;
            data += run;
            length -= run;
        }
    }
    return true;
}
