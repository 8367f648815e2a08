/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of memory keys. */
#include "core/integrity.h"
#include "core/snapshot.h"

#define LOG_SMALLEST_PAGE 12

/* What a key is created with, in a key that only holds these. */
static const HcaRow creation_rows[] = {
    HCA_UP_TO(HcaKey, type, HCA_KEY_TYPES - 1),
    HCA_OBJECT(HcaKey, pd, PD),
    HCA_NUMBER(HcaKey, key_byte),
    HCA_BY_HOOK(HcaKey, object, capacity),
    { 0 },
};

static void save_pages(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    hca_save_array(saver, "entries", key->pages, key->pages ? key->capacity : 0,
                   sizeof(uint64_t));
}

static bool load_pages(HcaLoader *loader, void *owner)
{
    HcaKey *key = owner;

    return hca_load_array(loader, "entries", key->pages,
                          key->pages ? key->capacity : 0, sizeof(uint64_t));
}

static const HcaRow domain_rows[] = {
    HCA_UP_TO(HcaDifDomain, guard, HCA_DIF_IP_CHECKSUM),
    HCA_NUMBER(HcaDifDomain, block_size),
    HCA_NUMBER(HcaDifDomain, seed),
    HCA_NUMBER(HcaDifDomain, application_tag),
    HCA_NUMBER(HcaDifDomain, application_mask),
    HCA_NUMBER(HcaDifDomain, reference_tag),
    HCA_NUMBER(HcaDifDomain, counts),
    HCA_NUMBER(HcaDifDomain, application_escape),
    HCA_NUMBER(HcaDifDomain, reference_escape),
    { 0 },
};

static const HcaRow signature_rows[] = {
    HCA_RECORD(HcaSignature, memory, domain_rows),
    HCA_RECORD(HcaSignature, wire, domain_rows),
    HCA_NUMBER(HcaSignature, check_mask),
    HCA_UP_TO(HcaSignature, data_extents, HCA_MAX_EXTENTS),
    HCA_UP_TO(HcaSignature, tuple_extents, HCA_MAX_EXTENTS),
    HCA_NUMBER(HcaSignature, report),
    { 0 },
};

static const HcaRow extent_rows[] = {
    HCA_NUMBER(HcaExtent, address),
    HCA_NUMBER(HcaExtent, start),
    HCA_NUMBER(HcaExtent, length),
    { 0 },
};

static uint32_t extents_of(const HcaIntegrity *integrity)
{
    return integrity->signature.data_extents +
           integrity->signature.tuple_extents;
}

static void save_extents(HcaSaver *saver, void *owner)
{
    HcaIntegrity *integrity = owner;

    for (uint32_t i = 0; i < extents_of(integrity); i++) {
        hca_save_next(saver);
        hca_save_rows(saver, extent_rows, &integrity->extents[i]);
    }
}

static bool load_extent(HcaLoader *loader, void *owner)
{
    HcaIntegrity *integrity = owner;
    unsigned index = hca_load_index(loader);

    return index < integrity->capacity &&
           hca_load_rows(loader, extent_rows, &integrity->extents[index]);
}

static const HcaRow integrity_rows[] = {
    HCA_RECORD(HcaIntegrity, signature, signature_rows),
    HCA_LIST(HcaIntegrity, extents, HCA_MAX_EXTENTS, save_extents, load_extent),
    HCA_NUMBER(HcaIntegrity, failed),
    HCA_NUMBER(HcaIntegrity, unit),
    HCA_UP_TO(HcaIntegrity, received, HCA_MAX_INTEGRITY_UNIT),
    HCA_ARRAY(HcaIntegrity, unit_bytes),
    HCA_BY_HOOK(HcaIntegrity, capacity),
    { 0 },
};

static void save_integrity(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    if (key->integrity && key->valid) {
        hca_save_rows(saver, integrity_rows, key->integrity);
    }
}

static bool load_integrity(HcaLoader *loader, void *owner)
{
    HcaKey *key = owner;
    HcaIntegrity *integrity = key->integrity;
    g_autofree HcaIntegrity *trial = NULL;
    uint64_t length;

    if (!integrity || !key->valid) {
        return true;
    }
    trial = hca_integrity_new(integrity->capacity);
    return hca_load_rows(loader, integrity_rows, integrity) &&
           hca_integrity_map(trial, &integrity->signature, integrity->extents,
                             &length) &&
           key->length == length && !key->first_byte;
}

static const HcaRow binding_rows[] = {
    HCA_OBJECT(HcaKey, parent, REGION),
    HCA_OBJECT(HcaKey, qp, QP),
    HCA_REBUILT(HcaKey, qp_link),
    { 0 },
};

static const HcaRow segment_rows[] = {
    HCA_INCLUDE(HcaKeySegment, part, hca_sge_rows),
    HCA_NUMBER(HcaKeySegment, stride),
    HCA_REBUILT(HcaKeySegment, start),
    { 0 },
};

static void save_segments(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    for (uint32_t i = 0; key->segments && i < key->capacity; i++) {
        hca_save_next(saver);
        hca_save_rows(saver, segment_rows, &key->segments[i]);
    }
}

static bool load_segment(HcaLoader *loader, void *owner)
{
    HcaKey *key = owner;
    unsigned index = hca_load_index(loader);

    return key->segments && index < key->capacity &&
           hca_load_rows(loader, segment_rows, &key->segments[index]);
}

static const HcaRow mapping_rows[] = {
    HCA_NUMBER(HcaKey, valid),
    HCA_NUMBER(HcaKey, log_page_size),
    HCA_NUMBER(HcaKey, access),
    HCA_NUMBER(HcaKey, iova),
    HCA_NUMBER(HcaKey, length),
    HCA_NUMBER(HcaKey, first_byte),
    HCA_CUSTOM(HcaKey, pages, save_pages, load_pages),
    HCA_LIST(HcaKey, segments, HCA_MAX_KEY_SEGMENTS, save_segments,
             load_segment),
    HCA_NUMBER(HcaKey, equal_segments),
    HCA_NUMBER(HcaKey, block_segments),
    HCA_NUMBER(HcaKey, repeats),
    HCA_NUMBER(HcaKey, frozen),
    HCA_NUMBER(HcaKey, invalidable),
    HCA_CUSTOM(HcaKey, integrity, save_integrity, load_integrity),
    { 0 },
};

static void save_key(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    hca_save_rows(saver, creation_rows, key);
    hca_save_number(saver, "capacity",
                    key->integrity ? key->integrity->capacity : key->capacity);
    hca_save_rows(saver, binding_rows, key);
    hca_save_rows(saver, mapping_rows, key);
}

/* With a mapping that stands in until its own is loaded. */
static HcaKey *create(HcaLoader *loader, const HcaKey *plan)
{
    static const uint64_t root = HCA_PAGE_ENTRY_PRESENT;
    HcaKeyParams params = {
        .type = plan->type,
        .pd = plan->pd,
        .key_byte = plan->key_byte,
        .capacity = (uint32_t)hca_load_number(loader, "capacity", UINT32_MAX),
        .mapping = { .log_page_size = LOG_SMALLEST_PAGE,
                     .page_count = plan->type == HCA_ON_DEMAND_REGION,
                     .pages = &root },
    };
    HcaKey *key = NULL;

    if (hca_load_handle(loader, HCA_KIND_REGION)) {
        hca_load_result(loader,
                        hca_key_create(hca_load_scope(loader), &params, &key));
    }
    return key;
}

static bool load_key(HcaLoader *loader, void *function)
{
    HcaKey plan = { 0 };
    HcaKey *key = hca_load_rows(loader, creation_rows, &plan) &&
                          hca_load_rows(loader, binding_rows, &plan)
                      ? create(loader, &plan)
                      : NULL;

    return key && hca_load_rows(loader, mapping_rows, key) &&
           hca_key_restore(key, plan.parent, plan.qp);
}

static const HcaRow key_rows[] = { HCA_SAVING(save_key), { 0 } };

static void save_keys(HcaSaver *saver, void *function)
{
    hca_save_objects(saver, HCA_KIND_REGION, key_rows);
    hca_save_objects(saver, HCA_KIND_WINDOW, key_rows);
}

const HcaRow hca_keys_rows[] = {
    HCA_NAMED_LIST("keys", HCA_MAX_SAVED_OBJECTS, save_keys, load_key),
    { 0 },
};
