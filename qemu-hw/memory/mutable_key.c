/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks and applies updates of list keys, and resolves indirect ones. */
#include "memory/mutable_key.h"

#include "memory/integrity.h"

#define MIN_LOG_PAGE_SIZE 12
#define MAX_LOG_PAGE_SIZE 31
/* A driver covers all addresses with a few pages that are never present. */
#define MAX_LOG_ON_DEMAND_PAGE_SIZE 63

static bool has_page_size(const HcaKey *key)
{
    if (key->log_page_size <= MAX_LOG_PAGE_SIZE) {
        return key->indirect || key->log_page_size >= MIN_LOG_PAGE_SIZE;
    }
    return key->log_page_size <= MAX_LOG_ON_DEMAND_PAGE_SIZE &&
           key->on_demand && !key->indirect;
}

static uint64_t first_byte_of(const HcaKey *key)
{
    unsigned log = MIN(key->log_page_size, MAX_LOG_ON_DEMAND_PAGE_SIZE);

    return !key->indirect && key->valid && has_page_size(key)
               ? key->iova & ((1ULL << log) - 1)
               : 0;
}

/* The longest that its entries allow the key to be. */
static uint64_t reach_of(const HcaKey *key)
{
    uint64_t room = UINT64_MAX;

    if ((!key->indirect || key->equal_segments) && has_page_size(key) &&
        key->capacity <= UINT64_MAX >> key->log_page_size) {
        room = (uint64_t)key->capacity << key->log_page_size;
    }
    return room - MIN(room, first_byte_of(key));
}

/* Only the key's own members: not its entries, its PD or its QP. */
static void merge(HcaKey *key, const HcaKeyUpdate *update)
{
#define TAKE(bit, field) \
    key->field = update->fields & HCA_UPDATE_##bit ? update->field : key->field
    TAKE(VALID, valid);
    TAKE(KEY_BYTE, key_byte);
    TAKE(IOVA, iova);
    TAKE(LENGTH, length);
    TAKE(PAGE_SIZE, log_page_size);
    TAKE(INVALIDABLE, invalidable);
    TAKE(SIGNED, is_signed);
#undef TAKE
    if (update->fields & HCA_UPDATE_LENGTH && update->endless) {
        key->length = MIN(reach_of(key), UINT64_MAX - key->iova);
    }
    if (update->count) {
        key->block_segments = update->strides ? update->count : 0;
        key->repeats = update->repeats;
    }
    key->access = (key->access & ~update->access_mask) |
                  (update->access & update->access_mask);
}

static bool is_sound(const HcaKey *key)
{
    if (key->block_segments >
            (key->indirect && !key->equal_segments ? key->capacity : 0) ||
        (key->is_signed && !(key->integrity && key->indirect))) {
        return false;
    }
    if (!key->valid) {
        return true;
    }
    if (key->length && key->length - 1 > UINT64_MAX - key->iova) {
        return false;
    }
    return (key->indirect && !key->equal_segments) ||
           (has_page_size(key) && key->length <= reach_of(key));
}

bool hca_mutable_key_recompute(HcaKey *key, uint32_t first)
{
    if (!is_sound(key)) {
        return false;
    }
    key->first_byte = first_byte_of(key);
    if (key->is_signed) {
        key->wire_length =
            hca_signature_wire_length(&key->integrity->signature, key->length);
    }
    for (uint32_t i = first;
         key->indirect && !key->equal_segments && i < key->capacity; i++) {
        HcaKeySegment *segment = &key->segments[i];

        segment->start = i ? segment[-1].start + segment[-1].part.length : 0;
    }
    return true;
}

static HcaObject *pd_after(const HcaKey *key, const HcaKeyUpdate *update)
{
    return update->fields & HCA_UPDATE_PD
               ? hca_object_find(key->object.function, HCA_KIND_PD, update->pd)
               : key->pd;
}

static const char *check_update(const HcaKey *key, const HcaKeyUpdate *update)
{
    HcaKey merged = *key;

    merge(&merged, update);
    if (!pd_after(key, update)) {
        return "its new PD does not exist";
    }
    if (update->count && (update->first > key->capacity ||
                          update->count > key->capacity - update->first)) {
        return "it has no room for so many entries";
    }
    if (update->strides && (update->first || key->equal_segments)) {
        return "a repeated block must be the whole list of a plain indirect key";
    }
    if ((merged.is_signed || update->signature) &&
        (!key->integrity || !key->indirect)) {
        return "it was not created with room for a signature";
    }
    if (update->signature && !hca_signature_is_valid(update->signature)) {
        return "neither of its signature's block sizes is a multiple of the "
               "other";
    }
    return is_sound(&merged)
               ? NULL
               : "its entries cannot cover its range with its page size";
}

static void apply(HcaKey *key, HcaKeyUser *qp, const HcaKeyUpdate *update)
{
    HcaObject *pd = pd_after(key, update);

    merge(key, update);
    hca_object_release(key->pd);
    hca_object_hold(pd);
    key->pd = pd;
    if (update->fields & HCA_UPDATE_BOUND) {
        hca_key_set_qp(key, update->bound ? qp : NULL);
    }
    for (uint32_t i = 0; i < update->count; i++) {
        if (key->segments) {
            key->segments[update->first + i].part = update->segments[i];
            key->segments[update->first + i].stride =
                update->strides ? update->strides[i] : 0;
        } else {
            key->pages[update->first + i] = update->pages[i];
        }
    }
    if (key->integrity) {
        hca_integrity_update(key->integrity, update);
    }
    hca_mutable_key_recompute(key, update->count ? (uint32_t)update->first
                                                 : key->capacity);
}

static HcaKey *key_named(const HcaKeyUser *qp, uint32_t key)
{
    return hca_key_find_any(qp->object.function, key);
}

/* The driver makes windows. A process makes other indirect keys itself. */
static bool is_binding(const HcaKeyUser *qp, const HcaKey *key)
{
    return !qp->privileged && !key->object.owner;
}

static const char *check_binding(const HcaKey *window,
                                 const HcaKeyUpdate *update)
{
    HcaKey merged = *window;

    merge(&merged, update);
    for (uint32_t i = 0; merged.valid && i < update->count; i++) {
        const HcaSge *range = &update->segments[i];
        const HcaKey *region =
            hca_key_lookup(window->object.function, range->key);

        if (!range->length) {
            continue;
        }
        if (!region || region->pd != window->pd) {
            return region ? "the window's region is in another PD"
                          : "the window's region does not exist";
        }
        if (!hca_key_covers(region, range->address, range->length)) {
            return "the window does not lie within its region";
        }
        if (merged.access & (HCA_MAY_WRITE | HCA_MAY_ATOMIC) &&
            !(region->access & HCA_MAY_WRITE_LOCALLY)) {
            return "the window allows writes or atomics, and its region lacks "
                   "IBV_ACCESS_LOCAL_WRITE";
        }
    }
    return NULL;
}

const char *hca_key_check_update(const HcaKeyUser *qp, uint32_t key,
                                 const HcaKeyUpdate *update)
{
    const HcaKey *found = key_named(qp, key);
    const char *flaw;

    if (!found || !found->is_mutable) {
        return found ? "it was not made to be updated" : "it does not exist";
    }
    if (!qp->owns_all_keys &&
        (found->pd != qp->pd || pd_after(found, update) != qp->pd)) {
        return "it is in another PD than the QP";
    }
    if (!qp->privileged && (!found->indirect || found->on_demand)) {
        return "it is a region, which only the kernel's QPs may change";
    }
    if (found->valid ? update->must_be_free : update->must_be_valid) {
        return found->valid ? "it must be invalidated first"
                            : "it is not valid";
    }
    if (update->must_be_own && found->valid && found->qp != qp) {
        return "it is not bound to this QP";
    }
    flaw = check_update(found, update);
    return !flaw && is_binding(qp, found) ? check_binding(found, update) : flaw;
}

bool hca_key_update_by(HcaKeyUser *qp, uint32_t key, const HcaKeyUpdate *update)
{
    if (hca_key_check_update(qp, key, update)) {
        return false;
    }
    apply(key_named(qp, key), qp, update);
    return true;
}

bool hca_key_update(HcaKey *key, const HcaKeyUpdate *update)
{
    if (check_update(key, update)) {
        return false;
    }
    apply(key, NULL, update);
    return true;
}

static const HcaKeySegment *segment_at(const HcaKey *key, uint64_t offset)
{
    uint32_t low = 0;
    uint32_t high = key->capacity;

    while (low < high) {
        uint32_t middle = (low + high) / 2;
        const HcaKeySegment *segment = &key->segments[middle];

        if (offset < segment->start) {
            high = middle;
        } else if (offset - segment->start >= segment->part.length) {
            low = middle + 1;
        } else {
            return segment;
        }
    }
    return NULL;
}

static uint64_t block_length_of(const HcaKey *key)
{
    const HcaKeySegment *last = &key->segments[key->block_segments - 1];

    return last->start + last->part.length;
}

static bool equal_part_at(const HcaKey *key, uint64_t offset, HcaSge *part)
{
    uint32_t size = 1U << key->log_page_size;

    if (offset / size >= key->capacity) {
        return false;
    }
    *part = key->segments[offset / size].part;
    part->address += offset % size;
    part->length = size - offset % size;
    return true;
}

bool hca_key_part_at(const HcaKey *key, uint64_t offset, HcaSge *part)
{
    const HcaKeySegment *segment;
    uint64_t round = 0;

    if (key->equal_segments) {
        return equal_part_at(key, offset, part);
    }
    if (key->block_segments) {
        uint64_t block = block_length_of(key);

        if (!block || offset / block >= key->repeats) {
            return false;
        }
        round = offset / block;
        offset %= block;
    }
    segment = segment_at(key, offset);
    if (segment) {
        *part = segment->part;
        part->address += round * segment->stride + offset - segment->start;
        part->length -= (uint32_t)(offset - segment->start);
    }
    return segment;
}
