/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "memory/access.h"

#include "base/shared_memory.h"
#include "memory/integrity.h"
#include "memory/mutable_key.h"
#include "memory/on_demand.h"
#include "memory/diagnosis.h"

static bool locate(HcaKey *key, HcaObject *pd, uint64_t address,
                   uint64_t length, unsigned access, HcaPlace *place)
{

    if (!key || key->pd != pd || (key->access & access) != access ||
        !hca_key_covers(key, address, length)) {
        return false;
    }
    *place = (HcaPlace){ .region = key,
                         .offset = address - key->iova + key->first_byte };
    if (key->parent) {
        place->region = key->parent;
        place->offset += key->parent->first_byte;
    }
    place->end = place->offset + length;
    place->will_write = access & HCA_MAY_ATOMIC;
    return true;
}

bool hca_remote_place(HcaKeyUser *qp, HcaObject *pd, uint32_t key,
                      uint64_t address, uint64_t length, unsigned access,
                      HcaPlace *place)
{
    HcaKey *found = hca_key_lookup(pd->function, key);

    if (!locate(found, pd, address, length, access, place) ||
        (found->qp && found->qp != qp)) {
        hca_blame_access(&(HcaAccess){ pd, qp, key, address, length, access });
        return false;
    }
    return true;
}

static bool local_place(HcaObject *pd, const HcaSge *sge, bool write,
                        HcaPlace *place)
{
    HcaKey *found = hca_key_lookup(pd->function, sge->key);
    unsigned access = write ? HCA_MAY_WRITE_LOCALLY : 0;

    if (!locate(found, pd, sge->address, sge->length, access, place) ||
        found->parent) {
        hca_blame_access(&(HcaAccess){ pd, NULL, sge->key, sge->address,
                                       sge->length, access });
        return false;
    }
    return true;
}

/* How many of the bytes lie together in DMA space; 0 at an absent page. */
static uint32_t contiguous(const HcaPlace *place, uint32_t length,
                           uint64_t *address)
{
    const HcaKey *region = place->region;
    uint64_t page_size = 1ULL << region->log_page_size;
    uint64_t skipped = place->offset & (page_size - 1);
    uint64_t run = page_size - skipped;
    const uint64_t *page;

    if (region->type == HCA_PHYSICAL_REGION) {
        *address = place->offset;
        return length;
    }
    page = &region->pages[place->offset >> region->log_page_size];
    if (!(*page & HCA_PAGE_ENTRY_PRESENT)) {
        return 0;
    }
    *address = *page - HCA_PAGE_ENTRY_PRESENT + skipped;
    for (; run < length && page[1] == page[0] + page_size; page++) {
        run += page_size;
    }
    return (uint32_t)MIN(run, length);
}

static bool copy(HcaPlace *place, uint8_t *data, uint32_t length, bool write,
                 HcaPageMiss *miss);

/* The keys within need only local rights. */
static bool copy_indirect(HcaPlace *place, uint8_t *data, uint32_t length,
                          bool write, HcaPageMiss *miss)
{
    HcaKey *key = place->region;

    while (length) {
        HcaPlace inner;
        HcaSge part;

        if (!hca_key_part_at(key, place->offset, &part) ||
            place->depth >= HCA_MAX_INDIRECTION) {
            hca_blame(key->object.function,
                      "indirect key 0x%x is longer than its list, or more "
                      "than %u keys deep",
                      hca_key_value(key), HCA_MAX_INDIRECTION);
            return false;
        }
        part.length = MIN(length, part.length);
        if (!local_place(key->pd, &part, write, &inner)) {
            return false;
        }
        inner.depth = place->depth + 1;
        if (!copy(&inner, data, part.length, write, miss)) {
            return false;
        }
        place->offset += part.length;
        data += part.length;
        length -= part.length;
    }
    return true;
}

static bool copy(HcaPlace *place, uint8_t *data, uint32_t length, bool write,
                 HcaPageMiss *miss)
{
    HcaFunction *function = place->region->object.function;
    HcaBus *bus = function->bus;

    if (place->region->type == HCA_INDIRECT_KEY) {
        return copy_indirect(place, data, length, write, miss);
    }
    if (place->region->type == HCA_ON_DEMAND_REGION) {
        return hca_on_demand_copy(place, data, length, write, miss);
    }
    if (place->region->type == HCA_INTEGRITY_REGION) {
        uint64_t offset = place->offset;

        place->offset += length;
        return write ? hca_integrity_write(place->region, offset, data, length)
                     : hca_integrity_read(place->region, offset, data, length);
    }
    if (place->region->type == HCA_DEVICE_REGION) {
        uint8_t *memory = function->device_memory + place->offset;

        if (write) {
            hca_shared_store(memory, data, length);
        } else {
            hca_shared_load(data, memory, length);
        }
        place->offset += length;
        return true;
    }
    while (length) {
        uint64_t address = 0;
        uint32_t run = contiguous(place, length, &address);

        if (!run || !(write ? bus->write(bus, address, data, run)
                            : bus->read(bus, address, data, run))) {
            return false;
        }
        place->offset += run;
        data += run;
        length -= run;
    }
    return true;
}

bool hca_place_read(HcaPlace *place, void *data, uint32_t length,
                    HcaPageMiss *miss)
{
    return copy(place, data, length, false, miss);
}

bool hca_place_write(HcaPlace *place, const void *data, uint32_t length,
                     HcaPageMiss *miss)
{
    return copy(place, (uint8_t *)data, length, true, miss);
}

uint64_t hca_scatter_length(const HcaScatter *scatter)
{
    uint64_t length = 0;

    for (uint32_t i = 0; i < scatter->count; i++) {
        length += scatter->sges[i].length;
    }
    return length;
}

bool hca_scatter_is_accessible(HcaObject *pd, const HcaScatter *scatter,
                               bool write)
{
    HcaPlace place;

    for (uint32_t i = 0; i < scatter->count; i++) {
        const HcaSge *sge = &scatter->sges[i];

        if (sge->length && !local_place(pd, sge, write, &place)) {
            return false;
        }
    }
    return true;
}

static bool is_writable(const HcaPlace *place, uint32_t length,
                        HcaPageMiss *miss)
{
    return place->region->type != HCA_ON_DEMAND_REGION ||
           hca_on_demand_is_writable(place, length, miss);
}

/*
 * `wholly` says that the request goes on to the end of the list. Without
 * `data`, this only checks the keys and pages for a write.
 */
static bool copy_scatter(HcaObject *pd, const HcaScatter *scatter,
                         uint32_t offset, uint8_t *data, uint32_t length,
                         bool write, bool wholly, HcaPageMiss *miss)
{
    for (uint32_t i = 0; length && i < scatter->count; i++) {
        HcaSge part = scatter->sges[i];
        HcaPlace place;

        if (offset >= part.length) {
            offset -= part.length;
            continue;
        }
        /* Like a real adapter, it checks only the bytes that it touches. */
        part.address += offset;
        part.length = MIN(length, part.length - offset);
        if (!local_place(pd, &part, write, &place)) {
            return false;
        }
        if (wholly) {
            place.end = place.offset + scatter->sges[i].length - offset;
        }
        if (data ? !copy(&place, data, part.length, write, miss)
                 : !is_writable(&place, part.length, miss)) {
            return false;
        }
        offset = 0;
        data = data ? data + part.length : NULL;
        length -= part.length;
    }
    return !length;
}

/* A packet that misses a page comes again, so none of it may land before. */
static bool write_scatter(HcaObject *pd, const HcaScatter *scatter,
                          uint32_t offset, const void *data, uint32_t length,
                          bool wholly, HcaPageMiss *miss)
{
    return (scatter->count == 1 || copy_scatter(pd, scatter, offset, NULL,
                                                length, true, wholly, miss)) &&
           copy_scatter(pd, scatter, offset, (uint8_t *)data, length, true,
                        wholly, miss);
}

bool hca_scatter_read(HcaObject *pd, const HcaScatter *scatter, uint32_t offset,
                      void *data, uint32_t length, HcaPageMiss *miss)
{
    return copy_scatter(pd, scatter, offset, data, length, false, true, miss);
}

bool hca_scatter_write(HcaObject *pd, const HcaScatter *scatter,
                       uint32_t offset, const void *data, uint32_t length,
                       HcaPageMiss *miss)
{
    return write_scatter(pd, scatter, offset, data, length, false, miss);
}

bool hca_scatter_fill(HcaObject *pd, const HcaScatter *scatter, uint32_t offset,
                      const void *data, uint32_t length, HcaPageMiss *miss)
{
    return write_scatter(pd, scatter, offset, data, length, true, miss);
}
