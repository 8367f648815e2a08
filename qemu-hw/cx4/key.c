/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cx4/key.h"

#include "core/qp.h"
#include "cx4/ring.h"

#define NO_QP 0xffffff
/* Drivers pad their lists to so many segments. */
#define LIST_PADDING 4

/* In a key's context. */
enum {
    FREE = CX4_FIELD(0x001, 1),
    HIGH_MODE = CX4_FIELD(0x003, 3),
    UPDATABLE = CX4_FIELD(0x010, 1),
    MODE = CX4_FIELD(0x016, 2),
    KEY_BYTE = CX4_FIELD(0x038, 8),
    ENDLESS = CX4_FIELD(0x060, 1),
    HAS_SIGNATURE = CX4_FIELD(0x061, 1),
    INVALIDABLE = CX4_FIELD(0x067, 1),
    PD = CX4_FIELD(0x068, 24),
    IOVA = CX4_FIELD(0x080, 64),
    LENGTH = CX4_FIELD(0x0c0, 64),
    CAPACITY = CX4_FIELD(0x1a0, 32), /* in segments */
    LOG_PAGE_SIZE = CX4_FIELD(0x1da, 6),
};

enum {
    MODE_PHYSICAL = 0,
    MODE_PAGES = 1,
    MODE_INDIRECT = 2,
};

/* In CREATE_MKEY. */
enum {
    ON_DEMAND = CX4_FIELD(0x060, 1),
    GIVEN_SEGMENTS = CX4_FIELD(0x300, 32),
};

/* By their bits in a UMR's mask. */
static const struct {
    uint8_t bit;
    unsigned field; /* an HCA_UPDATE_ bit, if it is not a right */
    unsigned right;
    unsigned flag; /* of that right, in the context */
} parts[] = {
    { 0, HCA_UPDATE_LENGTH, 0, 0 },
    { 1, HCA_UPDATE_PAGE_SIZE, 0, 0 },
    { 6, HCA_UPDATE_IOVA, 0, 0 },
    { 7, HCA_UPDATE_PD, 0, 0 },
    { 8, HCA_UPDATE_INVALIDABLE, 0, 0 },
    { 13, HCA_UPDATE_KEY_BYTE, 0, 0 },
    { 14, HCA_UPDATE_BOUND, 0, 0 },
    { 17, 0, 0, 0 }, /* local reading, which is always allowed */
    { 18, 0, HCA_MAY_WRITE_LOCALLY, CX4_FIELD(0x14, 1) },
    { 19, 0, HCA_MAY_READ, CX4_FIELD(0x13, 1) },
    { 20, 0, HCA_MAY_WRITE, CX4_FIELD(0x12, 1) },
    { 21, 0, HCA_MAY_ATOMIC, CX4_FIELD(0x11, 1) },
    { 23, 0, 0, 0 }, /* a fence that is always there */
    { 29, HCA_UPDATE_VALID, 0, 0 },
};

uint64_t hca_cx4_decode_key(const uint8_t *context, uint64_t mask,
                            HcaKeyUpdate *update)
{
    *update = (HcaKeyUpdate){
        .valid = !cx4_get(context, FREE),
        .key_byte = (uint8_t)cx4_get(context, KEY_BYTE),
        .pd = cx4_get(context, PD),
        .iova = cx4_get64(context, IOVA),
        .length = cx4_get64(context, LENGTH),
        .log_page_size = (uint8_t)cx4_get(context, LOG_PAGE_SIZE),
        .bound = cx4_get(context, CX4_KEY_QPN) != NO_QP,
        .invalidable = cx4_get(context, INVALIDABLE),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (mask >> parts[i].bit & 1) {
            update->fields |= parts[i].field;
            update->access_mask |= parts[i].right;
        }
        if (parts[i].right && cx4_get(context, parts[i].flag)) {
            update->access |= parts[i].right;
        }
        mask &= ~(1ULL << parts[i].bit);
    }
    return mask;
}

unsigned hca_cx4_entries_per_segment(HcaKeyType type)
{
    return type == HCA_INDIRECT_KEY ? 1 : CX4_SEGMENT / sizeof(uint64_t);
}

/* The low bits of an entry are flags, and one of zeroes is padding. */
static uint64_t decode_page(const uint8_t *entry)
{
    uint64_t value = hca_get64(entry);

    return value ? (value & ~(HCA_PAGE_SIZE - 1ULL)) | HCA_PAGE_ENTRY_PRESENT
                 : 0;
}

void *hca_cx4_decode_key_entries(HcaKeyType type, const uint8_t *list,
                                 uint32_t segments, HcaKeyUpdate *update)
{
    void *entries = g_malloc_n(segments, CX4_SEGMENT);

    G_STATIC_ASSERT(sizeof(HcaSge) == CX4_SEGMENT);
    update->count = segments * hca_cx4_entries_per_segment(type);
    update->pages = entries;
    update->segments = entries;
    for (uint32_t i = 0; i < update->count; i++) {
        if (type == HCA_INDIRECT_KEY) {
            HcaSge *segment = (HcaSge *)entries + i;

            *segment = hca_cx4_decode_sge(list + i * CX4_SEGMENT);
            segment->length = hca_get32(list + i * CX4_SEGMENT);
        } else {
            ((uint64_t *)entries)[i] = decode_page(list + i * sizeof(uint64_t));
        }
    }
    return entries;
}

static bool decode_params(HcaCommand *command, const uint8_t *context,
                          const HcaKeyUpdate *update, HcaKeyParams *params)
{
    unsigned mode = cx4_get(context, MODE);
    bool physical = mode == MODE_PHYSICAL;
    uint64_t segments = physical ? 0 : cx4_get(context, CAPACITY);

    *params = (HcaKeyParams){
        .type = physical             ? HCA_PHYSICAL_REGION
                : mode == MODE_PAGES ? HCA_MUTABLE_REGION
                                     : HCA_INDIRECT_KEY,
        .pd = hca_command_find(command, HCA_KIND_PD, update->pd),
        .key_byte = update->key_byte,
        .mapping.access = update->access,
    };
    segments = (segments + LIST_PADDING - 1) / LIST_PADDING * LIST_PADDING;
    params->capacity = (uint32_t)MIN(
        segments * hca_cx4_entries_per_segment(params->type), UINT32_MAX);
    return hca_cx4_offered(
        command, mode <= MODE_INDIRECT && !cx4_get(context, HIGH_MODE) &&
                     !cx4_get(context, HAS_SIGNATURE) &&
                     !cx4_get(command->input, ON_DEMAND) && !update->bound &&
                     cx4_get(context, ENDLESS) == physical &&
                     (!physical || update->valid));
}

static void create_mkey(HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, CX4_HEADER);
    uint32_t given = cx4_get(command->input, GIVEN_SEGMENTS);
    HcaKeyUpdate update;
    HcaKeyParams params;
    HcaKey *key = NULL;

    hca_cx4_decode_key(context, UINT64_MAX, &update);
    if (!decode_params(command, context, &update, &params) ||
        !hca_command_input_holds(command, CX4_PAGE_LIST +
                                              (uint64_t)given * CX4_SEGMENT) ||
        !hca_command_result(
            command, hca_key_create(&command->host->function, &params, &key))) {
        return;
    }
    if (hca_key_type_is_mutable(key->type)) {
        void *entries = hca_cx4_decode_key_entries(
            key->type, hca_cx4_input(command, CX4_PAGE_LIST), given, &update);

        key->frozen = !cx4_get(context, UPDATABLE);
        hca_cx4_in_range(command, hca_key_update(key, &update));
        g_free(entries);
        if (!hca_command_ok(command)) {
            hca_key_destroy(key);
            return;
        }
    }
    hca_cx4_return_number(command, key->object.handle);
}

static HcaKey *find_key(HcaCommand *command)
{
    return (HcaKey *)hca_command_find(command, HCA_KIND_REGION,
                                      hca_cx4_number(command));
}

static void destroy_mkey(HcaCommand *command)
{
    HcaKey *key = find_key(command);

    if (key) {
        hca_command_result(command, hca_key_destroy(key));
    }
}

static void query_mkey(HcaCommand *command)
{
    uint8_t *context = hca_cx4_output(command, CX4_HEADER);
    const HcaKey *key = find_key(command);
    bool physical = key && key->type == HCA_PHYSICAL_REGION;

    if (!key) {
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (key->access & parts[i].right) {
            cx4_put(context, parts[i].flag, 1);
        }
    }
    cx4_put(context, FREE, !key->valid);
    cx4_put(context, CX4_KEY_QPN, key->qp ? key->qp->qpn : NO_QP);
    cx4_put(context, KEY_BYTE, key->key_byte);
    cx4_put(context, PD, key->pd->handle);
    cx4_put(context, ENDLESS, physical);
    if (!physical) {
        cx4_put(context, UPDATABLE, !key->frozen);
        cx4_put(context, MODE,
                key->type == HCA_INDIRECT_KEY ? MODE_INDIRECT : MODE_PAGES);
        cx4_put(context, INVALIDABLE, key->invalidable);
        cx4_put64(context, IOVA, key->iova);
        cx4_put64(context, LENGTH, key->length);
        cx4_put(context, CAPACITY,
                key->capacity / hca_cx4_entries_per_segment(key->type));
        cx4_put(context, LOG_PAGE_SIZE, key->log_page_size);
    }
}

const HcaCx4Command hca_cx4_key_commands[] = {
    { CX4_RUNS(CREATE_MKEY, create_mkey), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_RUNS(DESTROY_MKEY, destroy_mkey), CX4_TAKES_NUMBER },
    { CX4_RUNS(QUERY_MKEY, query_mkey), CX4_TAKES_NUMBER,
      .output = CX4_PAGE_LIST },
    { 0 },
};
