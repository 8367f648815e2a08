/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Describes missing pages, and translates those of a table region. */
#include "memory/on_demand.h"

/*
 * So many pages are translated before any is touched. That is a whole burst,
 * and keeps an atomic from changing half of a word that spans two pages.
 */
#define BATCH (HCA_MAX_BURST / 4096 + 1)

static uint64_t pages_spanned(const HcaMemoryCursor *cursor, uint64_t length)
{
    uint8_t log = hca_key_log_miss_size(cursor->region);

    return ((cursor->offset + length - 1) >> log) - (cursor->offset >> log) + 1;
}

void hca_note_miss(const HcaMemoryCursor *cursor, uint32_t length,
                   uint32_t present, bool write, HcaPageMiss *miss)
{
    const HcaKey *region = cursor->region;
    uint64_t wanted =
        MAX(cursor->end - MIN(cursor->offset, cursor->end), length);

    if (!miss) {
        return;
    }
    *miss = (HcaPageMiss){
        .key = hca_key_value(region),
        .page = (cursor->offset >> hca_key_log_miss_size(region)) + present,
        .pages =
            (uint32_t)MIN(pages_spanned(cursor, wanted) - present, UINT32_MAX),
        .write = write,
    };
}

void hca_adopt_miss(const HcaMemoryCursor *cursor, const HcaSge *part,
                    HcaPageMiss *miss)
{
    const HcaKey *inner =
        hca_key_lookup(cursor->region->object.function, part->key);
    HcaMemoryCursor missed = *cursor;
    uint64_t start, page;

    if (!miss || !miss->pages || !inner || miss->key != part->key) {
        return;
    }
    start = part->address - inner->iova + inner->first_byte;
    page = miss->page << hca_key_log_miss_size(inner);
    missed.offset += MAX(page, start) - start;
    hca_note_miss(&missed, 1, 0, miss->write, miss);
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
            hca_note_miss(cursor, length, i, write, miss);
            return false;
        }
    }
    return true;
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

            if (data && !(write ? bus->write(bus, address, data, run)
                                : bus->read(bus, address, data, run))) {
                return false;
            }
            cursor->offset += run;
            data = data ? data + run : NULL;
            length -= run;
        }
    }
    return true;
}
