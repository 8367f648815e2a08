/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Translates the pages of an on-demand region at each access. */
#include "memory/on_demand.h"

/*
 * So many pages are translated before any is touched. That is a whole burst,
 * and keeps an atomic from changing half of a word that spans two pages.
 */
#define BATCH (HCA_MAX_BURST / 4096 + 1)

static uint64_t pages_spanned(const HcaMemoryCursor *cursor, uint64_t length)
{
    uint8_t log = cursor->region->log_page_size;

    return ((cursor->offset + length - 1) >> log) - (cursor->offset >> log) + 1;
}

/* `present` pages of the place were there. */
static void note_miss(const HcaMemoryCursor *cursor, uint32_t length,
                      uint32_t present, bool write, HcaPageMiss *miss)
{
    const HcaKey *region = cursor->region;
    uint64_t wanted = MAX(cursor->end - cursor->offset, length);

    if (!miss) {
        return;
    }
    *miss = (HcaPageMiss){
        .key = hca_key_value(region),
        .page = (cursor->offset >> region->log_page_size) + present,
        .pages =
            (uint32_t)MIN(pages_spanned(cursor, wanted) - present, UINT32_MAX),
        .write = write,
    };
}

static bool translate(const HcaMemoryCursor *cursor, uint32_t length,
                      bool write, uint64_t *entries, uint32_t count,
                      HcaPageMiss *miss)
{
    const HcaKey *region = cursor->region;
    uint64_t needed =
        HCA_PAGE_ENTRY_PRESENT | (write ? HCA_PAGE_ENTRY_WRITABLE : 0);

    if (!region->object.function->ops->translate(
            region, cursor->offset >> region->log_page_size, count, entries)) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        if ((entries[i] & needed) != needed) {
            note_miss(cursor, length, i, write, miss);
            return false;
        }
    }
    return true;
}

bool hca_on_demand_is_writable(const HcaMemoryCursor *cursor, uint32_t length,
                               HcaPageMiss *miss)
{
    uint64_t entries[BATCH];

    return translate(cursor, length, true, entries,
                     (uint32_t)MIN(pages_spanned(cursor, length), BATCH), miss);
}

bool hca_on_demand_copy(HcaMemoryCursor *cursor, uint8_t *data, uint32_t length,
                        bool write, HcaPageMiss *miss)
{
    HcaBus *bus = cursor->region->object.function->bus;
    uint64_t in_page = (1ULL << cursor->region->log_page_size) - 1;

    while (length) {
        uint32_t count = (uint32_t)MIN(pages_spanned(cursor, length), BATCH);
        uint64_t entries[BATCH];

        if (!translate(cursor, length, write || cursor->will_write, entries,
                       count, miss)) {
            return false;
        }
        for (uint32_t i = 0; i < count; i++) {
            uint64_t skipped = cursor->offset & in_page;
            uint64_t address = (entries[i] & ~in_page) + skipped;
            uint32_t run = (uint32_t)MIN(in_page + 1 - skipped, length);

            if (!(write ? bus->write(bus, address, data, run)
                        : bus->read(bus, address, data, run))) {
                return false;
            }
            cursor->offset += run;
            data += run;
            length -= run;
        }
    }
    return true;
}
