/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of memory keys. */
#include "function/snapshot.h"
#include "memory/integrity.h"

#define LOG_SMALLEST_PAGE 12

/* The saved type of a list key that is indirect. */
#define SAVED_AS_INDIRECT HCA_KEY_TYPES

/* What a key is created with, in a key that only holds these. */
static const HcaStateField creation_fields[] = {
    HCA_OBJECT("pd", HcaKey, pd, PD),
    HCA_NUMBER("key_byte", HcaKey, key_byte),
    HCA_BY_HOOK(HcaKey, object, type, capacity, is_mutable, indirect,
                on_demand),
    { 0 },
};

G_STATIC_ASSERT(SAVED_AS_INDIRECT == 9);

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

static const HcaStateField domain_fields[] = {
    HCA_UP_TO("guard", HcaDifDomain, guard, HCA_DIF_CRC32C),
    HCA_NUMBER("block_size", HcaDifDomain, block_size),
    HCA_NUMBER("seed", HcaDifDomain, seed),
    HCA_NUMBER("application_tag", HcaDifDomain, application_tag),
    HCA_NUMBER("application_mask", HcaDifDomain, application_mask),
    HCA_NUMBER("reference_tag", HcaDifDomain, reference_tag),
    HCA_NUMBER("counts", HcaDifDomain, counts),
    HCA_NUMBER("application_escape", HcaDifDomain, application_escape),
    HCA_NUMBER("reference_escape", HcaDifDomain, reference_escape),
    { 0 },
};

static const HcaStateField signature_fields[] = {
    HCA_RECORD("memory", HcaSignature, memory, domain_fields),
    HCA_RECORD("wire", HcaSignature, wire, domain_fields),
    HCA_NUMBER("check_mask", HcaSignature, check_mask),
    HCA_UP_TO("data_extents", HcaSignature, data_extents, HCA_MAX_EXTENTS),
    HCA_UP_TO("tuple_extents", HcaSignature, tuple_extents, HCA_MAX_EXTENTS),
    HCA_NUMBER("report", HcaSignature, report),
    HCA_NUMBER("copy_mask", HcaSignature, copy_mask),
    HCA_ARRAY("psvs", HcaSignature, psvs),
    { 0 },
};

static const HcaStateField extent_fields[] = {
    HCA_NUMBER("address", HcaExtent, address),
    HCA_NUMBER("start", HcaExtent, start),
    HCA_NUMBER("length", HcaExtent, length),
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
        hca_save_fields(saver, extent_fields, &integrity->extents[i]);
    }
}

static bool load_extent(HcaLoader *loader, void *owner)
{
    HcaIntegrity *integrity = owner;
    unsigned index = hca_load_index(loader);

    return index < integrity->capacity &&
           hca_load_fields(loader, extent_fields, &integrity->extents[index]);
}

static const HcaStateField integrity_fields[] = {
    HCA_RECORD("signature", HcaIntegrity, signature, signature_fields),
    HCA_LIST("extents", HcaIntegrity, extents, HCA_MAX_EXTENTS, save_extents,
             load_extent),
    HCA_NUMBER("failed", HcaIntegrity, failed),
    HCA_NUMBER("unit", HcaIntegrity, unit),
    HCA_UP_TO("received", HcaIntegrity, received, HCA_MAX_INTEGRITY_UNIT),
    HCA_ARRAY("unit_bytes", HcaIntegrity, unit_bytes),
    HCA_BY_HOOK(HcaIntegrity, capacity),
    { 0 },
};

static void save_integrity(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    if (key->integrity && (key->valid || key->type == HCA_LIST_KEY)) {
        hca_save_fields(saver, integrity_fields, key->integrity);
    }
}

static bool load_integrity(HcaLoader *loader, void *owner)
{
    HcaKey *key = owner;
    HcaIntegrity *integrity = key->integrity;
    g_autofree HcaIntegrity *trial = NULL;
    uint64_t length;

    if (integrity && key->type == HCA_LIST_KEY) {
        return hca_load_fields(loader, integrity_fields, integrity) &&
               hca_signature_is_valid(&integrity->signature);
    }
    if (!integrity || !key->valid) {
        return true;
    }
    trial = hca_integrity_new(integrity->capacity);
    return hca_load_fields(loader, integrity_fields, integrity) &&
           hca_integrity_map(trial, &integrity->signature, integrity->extents,
                             &length) &&
           key->length == length && !key->first_byte;
}

static const HcaStateField binding_fields[] = {
    HCA_OBJECT("parent", HcaKey, parent, REGION),
    HCA_OBJECT("qp", HcaKey, qp, QP),
    HCA_REBUILT(HcaKey, qp_link),
    { 0 },
};

static const HcaStateField segment_fields[] = {
    HCA_INCLUDE(HcaKeySegment, part, hca_sge_fields),
    HCA_NUMBER("stride", HcaKeySegment, stride),
    HCA_REBUILT(HcaKeySegment, start),
    { 0 },
};

/* A record for each segment would take too long. */
static bool is_long(const HcaKey *key)
{
    return key->indirect && key->capacity > HCA_MAX_KEY_SEGMENTS;
}

enum {
    ADDRESS_WORD,
    KEY_WORD, /* with the length above it */
    WORDS,
};

static void save_long_list(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;
    size_t count = is_long(key) ? key->capacity : 0;
    g_autofree uint64_t *words = g_new(uint64_t, count *WORDS);

    for (size_t i = 0; i < count; i++) {
        const HcaSge *part = &key->segments[i].part;

        words[i * WORDS + ADDRESS_WORD] = part->address;
        words[i * WORDS + KEY_WORD] = (uint64_t)part->length << 32 | part->key;
    }
    hca_save_array(saver, "long_list", words, count * WORDS, sizeof(*words));
}

static bool load_long_list(HcaLoader *loader, void *owner)
{
    HcaKey *key = owner;
    size_t count = is_long(key) ? key->capacity : 0;
    g_autofree uint64_t *words = g_new0(uint64_t, count *WORDS);

    if (!hca_load_array(loader, "long_list", words, count * WORDS,
                        sizeof(*words))) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        key->segments[i].part = (HcaSge){
            .address = words[i * WORDS + ADDRESS_WORD],
            .length = (uint32_t)(words[i * WORDS + KEY_WORD] >> 32),
            .key = (uint32_t)words[i * WORDS + KEY_WORD],
        };
    }
    return true;
}

static void save_segments(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    for (uint32_t i = 0; key->segments && !is_long(key) && i < key->capacity;
         i++) {
        hca_save_next(saver);
        hca_save_fields(saver, segment_fields, &key->segments[i]);
    }
}

static bool load_segment(HcaLoader *loader, void *owner)
{
    HcaKey *key = owner;
    unsigned index = hca_load_index(loader);

    return key->segments && index < key->capacity &&
           hca_load_fields(loader, segment_fields, &key->segments[index]);
}

static const HcaStateField mapping_fields[] = {
    HCA_NUMBER("valid", HcaKey, valid),
    HCA_NUMBER("log_page_size", HcaKey, log_page_size),
    HCA_NUMBER("access", HcaKey, access),
    HCA_NUMBER("iova", HcaKey, iova),
    HCA_NUMBER("length", HcaKey, length),
    HCA_NUMBER("first_byte", HcaKey, first_byte),
    HCA_CUSTOM("pages", HcaKey, pages, save_pages, load_pages),
    HCA_LIST("segments", HcaKey, segments, HCA_MAX_KEY_SEGMENTS, save_segments,
             load_segment),
    HCA_ON_SAVE(save_long_list),
    HCA_POST_LOAD(load_long_list),
    HCA_NUMBER("equal_segments", HcaKey, equal_segments),
    HCA_NUMBER("block_segments", HcaKey, block_segments),
    HCA_NUMBER("repeats", HcaKey, repeats),
    HCA_NUMBER("is_signed", HcaKey, is_signed),
    HCA_REBUILT(HcaKey, wire_length),
    HCA_NUMBER("invalidable", HcaKey, invalidable),
    HCA_CUSTOM("integrity", HcaKey, integrity, save_integrity, load_integrity),
    { 0 },
};

static void save_key(HcaSaver *saver, void *owner)
{
    HcaKey *key = owner;

    hca_save_number(saver, "type",
                    key->indirect ? SAVED_AS_INDIRECT : key->type);
    hca_save_fields(saver, creation_fields, key);
    hca_save_number(saver, "capacity",
                    key->type == HCA_INTEGRITY_REGION ? key->integrity->capacity
                                                      : key->capacity);
    if (key->type == HCA_LIST_KEY) {
        hca_save_number(saver, "frozen", !key->is_mutable);
        hca_save_number(saver, "on_demand", key->on_demand);
        hca_save_number(saver, "may_be_signed", key->integrity != NULL);
    }
    hca_save_fields(saver, binding_fields, key);
    hca_save_fields(saver, mapping_fields, key);
}

/* With a mapping that stands in until its own is loaded. */
static HcaKey *create(HcaLoader *loader, const HcaKey *plan)
{
    static const uint64_t root = HCA_PAGE_ENTRY_PRESENT;
    uint64_t type = hca_load_number(loader, "type", SAVED_AS_INDIRECT);
    HcaKeyParams params = {
        .type = (HcaKeyType)MIN(type, HCA_LIST_KEY),
        .indirect = type == SAVED_AS_INDIRECT,
        .pd = plan->pd,
        .key_byte = plan->key_byte,
        .capacity = (uint32_t)hca_load_number(loader, "capacity", UINT32_MAX),
        .mapping = { .log_page_size = LOG_SMALLEST_PAGE,
                     .page_count = type == HCA_TABLE_REGION,
                     .pages = &root },
    };
    HcaKey *key = NULL;

    if (params.type == HCA_LIST_KEY) {
        params.is_mutable = !hca_load_number(loader, "frozen", 1);
        params.on_demand = hca_load_number(loader, "on_demand", 1);
        params.may_be_signed = hca_load_number(loader, "may_be_signed", 1);
    }
    if (hca_load_handle(loader, HCA_KIND_REGION)) {
        hca_load_result(loader,
                        hca_key_create(hca_load_scope(loader), &params, &key));
    }
    return key;
}

static bool load_key(HcaLoader *loader, void *function)
{
    HcaKey plan = { 0 };
    HcaKey *key = hca_load_fields(loader, creation_fields, &plan) &&
                          hca_load_fields(loader, binding_fields, &plan)
                      ? create(loader, &plan)
                      : NULL;

    return key && hca_load_fields(loader, mapping_fields, key) &&
           hca_key_restore(key, plan.parent, plan.qp);
}

static const HcaStateField key_fields[] = { HCA_ON_SAVE(save_key), { 0 } };

static void save_keys(HcaSaver *saver, void *function)
{
    hca_save_objects(saver, HCA_KIND_REGION, key_fields);
    hca_save_objects(saver, HCA_KIND_WINDOW, key_fields);
}

const HcaStateField hca_keys_fields[] = {
    HCA_COMPUTED_LIST("keys", HCA_MAX_SAVED_OBJECTS, save_keys, load_key),
    { 0 },
};
