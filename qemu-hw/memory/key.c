/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates, registers, binds and invalidates regions and windows. */
#include "memory/key.h"

#include "memory/integrity.h"
#include "memory/mutable_key.h"

#include <string.h>

#define MIN_LOG_PAGE_SIZE 12
#define MAX_LOG_PAGE_SIZE 30

static bool is_window(HcaKeyType type)
{
    return type == HCA_WINDOW_1 || type == HCA_WINDOW_2;
}

static size_t size_of(const HcaKeyParams *params)
{
    size_t entry = params->indirect ? sizeof(HcaKeySegment) : sizeof(uint64_t);

    if (params->type == HCA_INTEGRITY_REGION) {
        return sizeof(HcaKey) + hca_integrity_size(params->capacity);
    }
    return sizeof(HcaKey) + params->capacity * entry +
           (params->may_be_signed ? hca_integrity_size(0) : 0);
}

static bool is_supported(const HcaAdapter *adapter, const HcaKeyParams *params)
{
    switch (params->type) {
    case HCA_LIST_KEY:
        return (!params->on_demand ||
                hca_has_feature(adapter, HCA_FEATURE_PAGING)) &&
               (!params->may_be_signed ||
                hca_has_feature(adapter, HCA_FEATURE_INTEGRITY));
    case HCA_DEVICE_REGION:
        return hca_has_feature(adapter, HCA_FEATURE_DEVICE_MEMORY);
    case HCA_FAST_REGION:
        return hca_has_feature(adapter, HCA_FEATURE_FAST_REGISTRATION);
    case HCA_TABLE_REGION:
        return hca_has_feature(adapter, HCA_FEATURE_PAGING);
    case HCA_INTEGRITY_REGION:
        return hca_has_feature(adapter, HCA_FEATURE_INTEGRITY);
    case HCA_WINDOW_1:
    case HCA_WINDOW_2:
        return hca_has_feature(adapter, HCA_FEATURE_WINDOWS);
    default:
        return true;
    }
}

/* A peer may not change what the owner may not. */
static bool needs_local_write(unsigned access)
{
    return access & (HCA_MAY_WRITE | HCA_MAY_ATOMIC);
}

static bool access_is_valid(unsigned access)
{
    return !needs_local_write(access) || access & HCA_MAY_WRITE_LOCALLY;
}

static bool pages_are_valid(const uint64_t *pages, uint32_t count,
                            uint8_t log_page_size)
{
    uint64_t misaligned =
        ((1ULL << log_page_size) - 1) & ~(uint64_t)HCA_PAGE_ENTRY_PRESENT;

    for (uint32_t i = 0; i < count; i++) {
        if (pages[i] & misaligned) {
            return false;
        }
    }
    return true;
}

static bool fits(const HcaMapping *mapping, uint64_t room)
{
    return access_is_valid(mapping->access) && mapping->first_byte <= room &&
           mapping->length <= room - mapping->first_byte &&
           (!mapping->length ||
            mapping->length - 1 <= UINT64_MAX - mapping->iova);
}

static bool page_size_is_valid(const HcaMapping *mapping)
{
    uint8_t log = mapping->log_page_size;

    return log >= MIN_LOG_PAGE_SIZE && log <= MAX_LOG_PAGE_SIZE &&
           mapping->first_byte < 1U << log;
}

static bool fits_tables(const HcaMapping *mapping, uint32_t capacity)
{
    return page_size_is_valid(mapping) && capacity == 1 &&
           mapping->page_count == 1 && fits(mapping, UINT64_MAX) &&
           mapping->pages[0] % (1U << MIN_LOG_PAGE_SIZE) ==
               HCA_PAGE_ENTRY_PRESENT;
}

static bool fits_pages(const HcaMapping *mapping, uint32_t capacity)
{
    uint8_t log = mapping->log_page_size;

    return page_size_is_valid(mapping) && capacity <= HCA_MAX_KEY_PAGES &&
           mapping->page_count <= capacity &&
           fits(mapping, (uint64_t)capacity << log) &&
           pages_are_valid(mapping->pages, mapping->page_count, log);
}

static uint32_t most_entries(const HcaKeyParams *params)
{
    if (!params->indirect) {
        return HCA_MAX_KEY_PAGES;
    }
    return params->on_demand ? HCA_MAX_ON_DEMAND_SEGMENTS
                             : HCA_MAX_KEY_SEGMENTS;
}

static bool params_are_valid(const HcaFunction *function,
                             const HcaKeyParams *params)
{
    const HcaMapping *mapping = &params->mapping;

    if (params->type == HCA_PAGED_REGION) {
        return fits_pages(mapping, params->capacity);
    }
    if (params->type == HCA_TABLE_REGION) {
        return fits_tables(mapping, params->capacity);
    }
    if (mapping->page_count) {
        return false;
    }
    if (params->type == HCA_LIST_KEY) {
        return params->capacity <= most_entries(params);
    }
    if (params->type == HCA_FAST_REGION) {
        return params->capacity && params->capacity <= HCA_MAX_FAST_PAGES;
    }
    if (params->type == HCA_INTEGRITY_REGION) {
        return params->capacity && params->capacity <= HCA_MAX_EXTENTS;
    }
    return !params->capacity && access_is_valid(mapping->access) &&
           (params->type != HCA_DEVICE_REGION ||
            fits(mapping, function->device_memory_size));
}

static void set_pages(HcaKey *key, uint32_t first, const uint64_t *pages,
                      uint32_t count)
{
    if (count) {
        memcpy(key->pages + first, pages, count * sizeof(*pages));
    }
}

static void set_mapping(HcaKey *key, const HcaMapping *mapping)
{
    key->valid = true;
    key->access = mapping->access;
    key->iova = mapping->iova;
    key->length = mapping->length;
    key->first_byte = mapping->first_byte;
    key->log_page_size = mapping->log_page_size;
    set_pages(key, 0, mapping->pages, mapping->page_count);
}

static void set_capacity(HcaKey *key, uint32_t capacity)
{
    g_free(key->pages);
    key->pages = g_new0(uint64_t, capacity);
    key->capacity = capacity;
}

static void set_owner(HcaKey *key, const HcaKeyParams *params)
{
    hca_object_release(key->pd);
    hca_object_hold(params->pd);
    key->pd = params->pd;
    key->key_byte = params->key_byte;
}

void hca_key_set_qp(HcaKey *key, HcaKeyUser *qp)
{
    if (key->qp) {
        g_queue_unlink(&key->qp->windows, &key->qp_link);
    }
    key->qp = qp;
    if (qp) {
        key->qp_link.data = key;
        g_queue_push_tail_link(&qp->windows, &key->qp_link);
    }
}

/* Makes a key of any type free. */
static void make_free(HcaKey *key)
{
    if (key->parent) {
        hca_object_release(&key->parent->object);
        key->parent = NULL;
    }
    hca_key_set_qp(key, NULL);
    key->valid = false;
}

HcaResult hca_key_create(HcaFunction *function, const HcaKeyParams *params,
                         HcaKey **created)
{
    HcaKind kind = is_window(params->type) ? HCA_KIND_WINDOW : HCA_KIND_REGION;
    HcaResult result;
    HcaKey *key;

    if (function->ops->foreign_key_types >> params->type & 1 ||
        !is_supported(function->adapter, params)) {
        return HCA_UNSUPPORTED;
    }
    if (!params->pd || !params_are_valid(function, params)) {
        return HCA_BAD_PARAMETER;
    }
    key = g_new0(HcaKey, 1);
    result = hca_object_add(function, &key->object, kind, size_of(params));
    if (result != HCA_OK) {
        g_free(key);
        return result;
    }
    key->type = params->type;
    set_owner(key, params);
    key->is_mutable = params->is_mutable;
    key->indirect = params->indirect;
    key->on_demand = params->on_demand || key->type == HCA_TABLE_REGION;
    if (params->may_be_signed) {
        key->integrity = hca_integrity_new(0);
    }
    if (key->type == HCA_INTEGRITY_REGION) {
        key->integrity = hca_integrity_new(params->capacity);
    } else if (key->indirect) {
        key->segments = g_new0(HcaKeySegment, params->capacity);
        key->capacity = params->capacity;
    } else {
        set_capacity(key, params->capacity);
    }
    if (key->type == HCA_PHYSICAL_REGION) {
        set_mapping(key, &(HcaMapping){ .access = params->mapping.access,
                                        .length = UINT64_MAX });
    } else if (key->type == HCA_PAGED_REGION || key->type == HCA_TABLE_REGION ||
               key->type == HCA_DEVICE_REGION) {
        set_mapping(key, &params->mapping);
    }
    *created = key;
    return HCA_OK;
}

HcaResult hca_key_destroy(HcaKey *key)
{
    HcaResult result = hca_object_remove(&key->object);

    if (result == HCA_OK) {
        make_free(key);
        hca_object_release(key->pd);
        g_free(key->pages);
        g_free(key->segments);
        g_free(key->integrity);
        g_free(key);
    }
    return result;
}

HcaResult hca_key_modify(HcaKey *key, const HcaKeyParams *params)
{
    const HcaMapping *mapping = &params->mapping;
    HcaFunction *function = key->object.function;

    if (!hca_has_feature(function->adapter, HCA_FEATURE_REREGISTRATION)) {
        return HCA_UNSUPPORTED;
    }
    if (key->type != HCA_PAGED_REGION || params->type != key->type ||
        !params->pd || !access_is_valid(mapping->access) ||
        (params->capacity ? !fits_pages(mapping, params->capacity)
                          : mapping->page_count != 0)) {
        return HCA_BAD_PARAMETER;
    }
    if (key->object.users) {
        return HCA_BUSY;
    }
    if (params->capacity) {
        HcaResult result = hca_object_recharge(&key->object, size_of(params));

        if (result != HCA_OK) {
            return result;
        }
        set_capacity(key, params->capacity);
        set_mapping(key, mapping);
    }
    key->access = mapping->access;
    set_owner(key, params);
    return HCA_OK;
}

HcaResult hca_key_write_pages(HcaKey *key, uint32_t first,
                              const uint64_t *pages, uint32_t count)
{
    if (key->type != HCA_PAGED_REGION || first > key->capacity ||
        count > key->capacity - first ||
        !pages_are_valid(pages, count, key->log_page_size)) {
        return HCA_BAD_PARAMETER;
    }
    set_pages(key, first, pages, count);
    return HCA_OK;
}

void hca_keys_destroy_all(HcaFunction *function)
{
    GList *keys = hca_object_list(function, HCA_KIND_REGION);

    for (GList *entry = keys; entry; entry = entry->next) {
        make_free(entry->data);
    }
    for (GList *entry = keys; entry; entry = entry->next) {
        hca_key_destroy(entry->data);
    }
    g_list_free(keys);
}

HcaKey *hca_key_from_handle(HcaFunction *function, uint32_t handle)
{
    return (HcaKey *)hca_object_find(function, HCA_KIND_REGION, handle);
}

uint32_t hca_key_value(const HcaKey *key)
{
    return key->object.handle << HCA_KEY_HANDLE_SHIFT | key->key_byte;
}

HcaKey *hca_key_find_any(HcaFunction *function, uint32_t key)
{
    return hca_key_from_handle(function, key >> HCA_KEY_HANDLE_SHIFT);
}

bool hca_key_is_gone(HcaFunction *function, uint32_t key)
{
    return !hca_key_find_any(function, key) &&
           hca_table_has_given(&function->tables[HCA_KIND_REGION],
                               key >> HCA_KEY_HANDLE_SHIFT);
}

HcaKey *hca_key_lookup(HcaFunction *function, uint32_t key)
{
    HcaKey *found = hca_key_find_any(function, key);

    return found && found->valid && found->key_byte == (uint8_t)key ? found
                                                                    : NULL;
}

/* Whatever its key byte. */
static HcaKey *find_in_pd(HcaKeyUser *qp, HcaObject *pd, uint32_t key)
{
    HcaKey *found = hca_key_find_any(qp->object.function, key);

    return found && found->pd == pd ? found : NULL;
}

bool hca_key_register(HcaKeyUser *qp, uint32_t key, const HcaMapping *mapping)
{
    HcaKey *region = find_in_pd(qp, qp->pd, key);

    /* Kernel users register a key again without invalidating it first. */
    if (!region || region->type != HCA_FAST_REGION || region->object.users ||
        mapping->page_count > region->capacity ||
        !fits_pages(mapping, mapping->page_count)) {
        return false;
    }
    region->key_byte = (uint8_t)key;
    set_mapping(region, mapping);
    return true;
}

bool hca_key_register_integrity(HcaKeyUser *qp, uint32_t key,
                                const HcaIntegrityMapping *mapping)
{
    HcaKey *region = find_in_pd(qp, qp->pd, key);

    if (!mapping || !region || region->type != HCA_INTEGRITY_REGION ||
        mapping->access &
            ~(HCA_MAY_WRITE_LOCALLY | HCA_MAY_WRITE | HCA_MAY_READ) ||
        !access_is_valid(mapping->access) ||
        !hca_integrity_map(region->integrity, &mapping->signature,
                           mapping->extents, &region->length)) {
        return false;
    }
    region->key_byte = (uint8_t)key;
    region->access = mapping->access;
    region->valid = true;
    return true;
}

static bool may_bind_to(const HcaKey *region, const HcaKey *window,
                        const HcaBinding *binding)
{
    return region && !is_window(region->type) && region->pd == window->pd &&
           region->access & HCA_MAY_BIND &&
           (!needs_local_write(binding->access) ||
            region->access & HCA_MAY_WRITE_LOCALLY) &&
           hca_key_covers(region, binding->address, binding->length);
}

static void attach_window(HcaKey *window, HcaKey *region, HcaKeyUser *qp)
{
    window->parent = region;
    hca_object_hold(&region->object);
    if (window->type == HCA_WINDOW_2) {
        hca_key_set_qp(window, qp);
    }
}

bool hca_key_bind(HcaKeyUser *qp, uint32_t key, const HcaBinding *binding)
{
    HcaKey *window = find_in_pd(qp, qp->pd, key);
    HcaKey *region = hca_key_lookup(qp->object.function, binding->region_key);

    if (!window || !is_window(window->type) ||
        binding->access & ~HCA_MAY_REMOTE ||
        (window->type == HCA_WINDOW_1 ? binding->zero_based
                                      : window->valid || !binding->length) ||
        (binding->length && !may_bind_to(region, window, binding))) {
        return false;
    }
    make_free(window);
    window->key_byte = (uint8_t)key;
    if (!binding->length) {
        return true;
    }
    window->valid = true;
    window->access = binding->access;
    window->iova = binding->zero_based ? 0 : binding->address;
    window->length = binding->length;
    window->first_byte = binding->address - region->iova;
    attach_window(window, region, qp);
    return true;
}

bool hca_key_invalidate(HcaKeyUser *qp, HcaObject *pd, uint32_t key,
                        bool remote)
{
    HcaKey *found = find_in_pd(qp, pd, key);

    if (!found || found->object.users ||
        (found->type != HCA_FAST_REGION && found->type != HCA_WINDOW_2 &&
         found->type != HCA_INTEGRITY_REGION && !found->invalidable)) {
        return false;
    }
    /*
     * The owner need not know the key byte: kernel users change theirs before
     * they invalidate. A peer must know it, and be one that the key is for.
     */
    if (remote && (found->key_byte != (uint8_t)key ||
                   (found->valid &&
                    (!(found->access & HCA_MAY_REMOTE || found->invalidable) ||
                     (found->qp && found->qp != qp))))) {
        return false;
    }
    make_free(found);
    return true;
}

void hca_keys_unbind_from(HcaKeyUser *qp)
{
    while (qp->windows.head) {
        make_free(qp->windows.head->data);
    }
}

static bool mapping_is_sound(const HcaKey *key, const HcaKey *parent)
{
    HcaMapping mapping = {
        .access = key->access,
        .iova = key->iova,
        .length = key->length,
        .first_byte = (uint32_t)key->first_byte,
        .log_page_size = key->log_page_size,
        .page_count = key->capacity,
        .pages = key->pages,
    };

    if (is_window(key->type)) {
        return parent && parent->valid && !is_window(parent->type) &&
               parent->access & HCA_MAY_BIND && key->length <= parent->length &&
               key->first_byte <= parent->length - key->length;
    }
    if (parent || mapping.first_byte != key->first_byte) {
        return false;
    }
    switch (key->type) {
    case HCA_FAST_REGION:
        /* Entries beyond its length are left from earlier registrations. */
        mapping.page_count = 0;
        return fits_pages(&mapping, key->capacity);
    case HCA_PAGED_REGION:
        return fits_pages(&mapping, key->capacity);
    case HCA_TABLE_REGION:
        return fits_tables(&mapping, key->capacity);
    case HCA_DEVICE_REGION:
        return fits(&mapping, key->object.function->device_memory_size);
    case HCA_INTEGRITY_REGION:
        return true;
    default:
        return !key->log_page_size && fits(&mapping, UINT64_MAX);
    }
}

bool hca_key_restore(HcaKey *key, HcaKey *parent, HcaKeyUser *qp)
{
    if (key->type == HCA_LIST_KEY) {
        hca_key_set_qp(key, qp);
        return !parent && hca_mutable_key_recompute(key, 0);
    }
    if (key->invalidable || key->is_signed) {
        return false;
    }
    if (!key->valid) {
        return !parent && !qp &&
               (is_window(key->type) || key->type == HCA_FAST_REGION ||
                key->type == HCA_INTEGRITY_REGION);
    }
    if (!mapping_is_sound(key, parent) || !qp == (key->type == HCA_WINDOW_2)) {
        return false;
    }
    if (parent) {
        attach_window(key, parent, qp);
    }
    return true;
}
