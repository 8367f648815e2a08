/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for memory keys, and the decoding of their contexts. */
#include "model/cx4/memory/key.h"

#include "queue/qp.h"
#include "model/cx4/memory/device_memory.h"
#include "model/cx4/memory/umem.h"
#include "model/cx4/shared/owner.h"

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
    ENCRYPTED = CX4_FIELD(0x1e3, 2),
};

enum {
    MODE_PHYSICAL = 0,
    MODE_PAGES = 1,
    MODE_INDIRECT = 2,
    MODE_EQUAL_SEGMENTS = 3,
    MODE_DEVICE_MEMORY = 5,
};

/* A list may be a repeated block: a header, and entries with strides. */
enum {
    BLOCK_LENGTH = CX4_FIELD(0x00, 32),
    BLOCK_MARK = CX4_FIELD(0x20, 32), /* where other entries have their key */
    BLOCK_REPEATS = CX4_FIELD(0x40, 32),
    BLOCK_ENTRIES = CX4_FIELD(0x70, 16),
    ENTRY_STRIDE = CX4_FIELD(0x00, 16),
    ENTRY_LENGTH = CX4_FIELD(0x10, 16),
};

#define REPEATED_BLOCK 0x400

/* In CREATE_MKEY. */
enum {
    ON_DEMAND = CX4_FIELD(0x060, 1),
    IN_UMEM = CX4_FIELD(0x061, 1),
    GIVEN_SEGMENTS = CX4_FIELD(0x300, 32),
    UMEM = CX4_FIELD(0x320, 32),
    UMEM_OFFSET = CX4_FIELD(0x340, 64),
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
    { 9, HCA_UPDATE_REARM, 0, 0 },
    { 12, HCA_UPDATE_SIGNED, 0, 0 },
    { 13, HCA_UPDATE_KEY_BYTE, 0, 0 },
    { 14, HCA_UPDATE_BOUND, 0, 0 },
    { 17, 0, 0, 0 }, /* local reading, which is always allowed */
    { 18, 0, HCA_MAY_WRITE_LOCALLY, CX4_FIELD(0x14, 1) },
    { 19, 0, HCA_MAY_READ, CX4_FIELD(0x13, 1) },
    { 20, 0, HCA_MAY_WRITE, CX4_FIELD(0x12, 1) },
    { 21, 0, HCA_MAY_ATOMIC, CX4_FIELD(0x11, 1) },
    { 23, 0, 0, 0 }, /* a fence that is always there */
    { 25, 0, HCA_MAY_RELAX, CX4_FIELD(0x0d, 1) },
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
        .endless = cx4_get(context, ENDLESS),
        .log_page_size = (uint8_t)cx4_get(context, LOG_PAGE_SIZE),
        .bound = cx4_get(context, CX4_KEY_QPN) != NO_QP,
        .invalidable = cx4_get(context, INVALIDABLE),
        .is_signed = cx4_get(context, HAS_SIGNATURE),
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

static unsigned entries_per_segment(bool indirect)
{
    return indirect ? 1 : CX4_SEGMENT / sizeof(uint64_t);
}

unsigned hca_cx4_entries_per_segment(const HcaKey *key)
{
    return entries_per_segment(key->indirect);
}

/*
 * An entry of zeroes is absent. The low bits of others allow reading and
 * writing, and lists that come with CREATE_MKEY may leave both out.
 */
static uint64_t decode_page(const HcaKey *key, const uint8_t *entry)
{
    enum {
        READ_ONLY = 1,
        RIGHTS = 3,
    };
    uint64_t value = hca_get64(entry);
    bool writable = key->on_demand && (value & RIGHTS) != READ_ONLY;

    return value ? (value & ~(HCA_PAGE_SIZE - 1ULL)) | HCA_PAGE_ENTRY_PRESENT |
                       (writable ? HCA_PAGE_ENTRY_WRITABLE : 0)
                 : 0;
}

static bool decode_block(const uint8_t *list, uint32_t segments,
                         HcaKeyUpdate *update, HcaSge *parts)
{
    uint32_t count = MIN(cx4_get(list, BLOCK_ENTRIES), segments - 1);
    uint16_t *strides = (uint16_t *)(parts + count);
    uint64_t length = 0;

    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *entry = list + (i + 1) * CX4_SEGMENT;

        parts[i] = hca_connectx_decode_sge(entry);
        parts[i].length = cx4_get(entry, ENTRY_LENGTH);
        strides[i] = (uint16_t)cx4_get(entry, ENTRY_STRIDE);
        length += parts[i].length;
    }
    update->count = count;
    update->strides = strides;
    update->repeats = cx4_get(list, BLOCK_REPEATS);
    return count && count == cx4_get(list, BLOCK_ENTRIES) &&
           length == cx4_get(list, BLOCK_LENGTH);
}

static bool is_repeated_block(const HcaKey *key, const uint8_t *list,
                              uint32_t segments)
{
    return key->indirect && segments &&
           cx4_get(list, BLOCK_MARK) == REPEATED_BLOCK &&
           !hca_cx4(hca_host_of(&key->object))->setup.predates_devx;
}

bool hca_cx4_decode_key_entries(const HcaKey *key, const uint8_t *list,
                                uint32_t segments, HcaKeyUpdate *update,
                                void **entries)
{
    G_STATIC_ASSERT(sizeof(HcaSge) == CX4_SEGMENT);
    *entries = g_malloc_n(segments, sizeof(HcaSge) + sizeof(*update->strides));
    update->pages = *entries;
    update->segments = *entries;
    if (is_repeated_block(key, list, segments)) {
        return decode_block(list, segments, update, *entries);
    }
    update->count = segments * hca_cx4_entries_per_segment(key);
    for (uint32_t i = 0; i < update->count; i++) {
        if (key->indirect) {
            HcaSge *segment = (HcaSge *)*entries + i;

            *segment = hca_connectx_decode_sge(list + i * CX4_SEGMENT);
            segment->length = hca_get32(list + i * CX4_SEGMENT);
        } else {
            ((uint64_t *)*entries)[i] =
                decode_page(key, list + i * sizeof(uint64_t));
        }
    }
    return true;
}

static unsigned mode_of(const uint8_t *context)
{
    return cx4_get(context, HIGH_MODE) << CX4_WIDTH(MODE) |
           cx4_get(context, MODE);
}

/*
 * The driver sets the umem flag on each key of a process, except indirect ones.
 */
static bool is_in_umem(const HcaCommand *command)
{
    return cx4_get(command->input, IN_UMEM) &&
           mode_of(hca_cx4_input(command, CX4_HEADER)) == MODE_PAGES;
}

/* Requests address it from 0, and its start_addr is an offset in the BAR. */
static void decode_device_region(HcaCommand *command,
                                 const HcaKeyUpdate *update,
                                 HcaKeyParams *params)
{
    params->type = HCA_DEVICE_REGION;
    params->mapping.first_byte = (uint32_t)(update->iova - CX4_MEMIC);
    params->mapping.length = update->length;
    hca_cx4_in_range(command,
                     hca_cx4_memic_is_allocated(command->host, update->iova,
                                                MAX(update->length, 1)),
                     "start_addr or len");
}

/*
 * The driver does not say which of its keys it will use on demand: they may
 * come from a cache. Only those that it does have absent entries.
 */
static void decode_list_key(HcaCommand *command, const uint8_t *context,
                            HcaKeyParams *params)
{
    uint64_t segments = cx4_get(context, CAPACITY);

    params->type = HCA_LIST_KEY;
    params->is_mutable = cx4_get(context, UPDATABLE) && !is_in_umem(command);
    params->indirect = mode_of(context) != MODE_PAGES;
    params->on_demand = !command->user && !is_in_umem(command) &&
                        mode_of(context) != MODE_INDIRECT &&
                        hca_cx4_offers(command->host, HCA_FEATURE_PAGING);
    params->may_be_signed = cx4_get(context, HAS_SIGNATURE);
    segments = (segments + LIST_PADDING - 1) / LIST_PADDING * LIST_PADDING;
    params->capacity = (uint32_t)MIN(
        segments * entries_per_segment(params->indirect), UINT32_MAX);
}

static bool decode_params(HcaCommand *command, const uint8_t *context,
                          const HcaKeyUpdate *update, HcaKeyParams *params)
{
    HcaHost *host = command->host;
    unsigned mode = mode_of(context);
    bool physical = mode == MODE_PHYSICAL;

    *params = (HcaKeyParams){
        .type = HCA_PHYSICAL_REGION,
        .pd = hca_command_find(command, HCA_KIND_PD, update->pd),
        .key_byte = update->key_byte,
        .mapping.access = update->access,
    };
    hca_cx4_driver_only(command,
                        mode != MODE_INDIRECT && mode != MODE_EQUAL_SEGMENTS &&
                            !is_in_umem(command),
                        "access_mode without a umem");
    if (mode == MODE_DEVICE_MEMORY &&
        hca_cx4_offers(host, HCA_FEATURE_DEVICE_MEMORY)) {
        decode_device_region(command, update, params);
    } else if (hca_cx4_supported(command, mode <= MODE_EQUAL_SEGMENTS,
                                 "access_mode") &&
               !physical) {
        decode_list_key(command, context, params);
    }
    hca_cx4_supported(
        command,
        !update->is_signed ||
            (params->indirect && hca_cx4_offers(host, HCA_FEATURE_INTEGRITY)),
        "bsf_en");
    hca_cx4_supported(command, !cx4_get(context, ENCRYPTED), "crypto_en");
    hca_cx4_supported(command,
                      !cx4_get(command->input, ON_DEMAND) ||
                          hca_cx4_offers(host, HCA_FEATURE_PAGING),
                      "pg_access");
    hca_cx4_supported(command, !update->bound, "qpn");
    hca_cx4_supported(command, update->endless == physical || params->on_demand,
                      "length64");
    return hca_cx4_supported(
        command, params->type == HCA_LIST_KEY || update->valid, "free");
}

/*
 * A region's pages follow from its umem, whatever page size and capacity the
 * process gives. Returns them, for the caller to free.
 */
static uint64_t *map_umem(HcaCommand *command, HcaKeyUpdate *update,
                          HcaKeyParams *params)
{
    HcaCx4UmemRange range = {
        .umem = cx4_get(command->input, UMEM),
        .offset = cx4_get64(command->input, UMEM_OFFSET),
        .length = update->length,
        .written = update->access &
                   (HCA_MAY_WRITE_LOCALLY | HCA_MAY_WRITE | HCA_MAY_ATOMIC),
    };
    const HcaCx4Umem *umem = hca_cx4_command_umem(command, &range);
    uint64_t first_byte = update->iova % HCA_PAGE_SIZE;
    uint64_t count =
        (first_byte + range.length + HCA_PAGE_SIZE - 1) / HCA_PAGE_SIZE;
    uint64_t *pages;

    if (!umem ||
        !hca_cx4_in_range(command,
                          (umem->first_byte + range.offset) % HCA_PAGE_SIZE ==
                              first_byte,
                          "start_addr's offset in its page") ||
        !hca_cx4_in_range(command, count <= HCA_MAX_KEY_PAGES, "len")) {
        return NULL;
    }
    pages = hca_cx4_umem_pages(umem, range.offset, HCA_LOG_PAGE_SIZE,
                               (uint32_t)count);
    for (uint64_t i = 0; i < count; i++) {
        pages[i] |= HCA_PAGE_ENTRY_PRESENT;
    }
    update->log_page_size = HCA_LOG_PAGE_SIZE;
    update->pages = pages;
    params->capacity = update->count = (uint32_t)count;
    return pages;
}

/* No key may look like the mark of a repeated block. */
static HcaKey *create_key(HcaCommand *command, const HcaKeyParams *params)
{
    HcaKey *key = NULL;
    HcaResult result = hca_key_create(&command->host->function, params, &key);

    if (key && key->object.handle == REPEATED_BLOCK >> HCA_KEY_HANDLE_SHIFT) {
        hca_key_destroy(g_steal_pointer(&key));
        result = hca_key_create(&command->host->function, params, &key);
    }
    hca_cx4_in_range(command, result != HCA_BAD_PARAMETER,
                     "translations_octword_size or an access right");
    hca_command_result(command, result);
    return key;
}

static bool fill_key(HcaCommand *command, HcaKey *key, HcaKeyUpdate *update)
{
    const uint8_t *context = hca_cx4_input(command, CX4_HEADER);
    uint32_t given = cx4_get(command->input, GIVEN_SEGMENTS);
    g_autofree void *entries = NULL;

    /* A signature comes only with a UMR. */
    update->is_signed = false;
    key->equal_segments = cx4_get(context, MODE) == MODE_EQUAL_SEGMENTS;
    if (!is_in_umem(command) &&
        hca_command_check_input_length(
            command, CX4_PAGE_LIST + (uint64_t)given * CX4_SEGMENT)) {
        hca_cx4_in_range(command,
                         hca_cx4_decode_key_entries(
                             key, hca_cx4_input(command, CX4_PAGE_LIST), given,
                             update, &entries),
                         "the repeated block");
    }
    return hca_command_ok(command) &&
           hca_cx4_in_range(
               command, hca_key_update(key, update),
               "len, log_page_size or translations_octword_actual_size");
}

static void create_mkey(HcaCommand *command)
{
    const uint8_t *context = hca_cx4_input(command, CX4_HEADER);
    uint64_t *pages = NULL;
    uint32_t umems[2] = { 0 };
    HcaKeyUpdate update;
    HcaKeyParams params;
    HcaKey *key;

    hca_cx4_decode_key(context, UINT64_MAX, &update);
    if (decode_params(command, context, &update, &params) &&
        is_in_umem(command)) {
        pages = map_umem(command, &update, &params);
        umems[0] = cx4_get(command->input, UMEM);
    }
    key = hca_command_ok(command) ? create_key(command, &params) : NULL;
    if (key && (key->type != HCA_LIST_KEY || fill_key(command, key, &update))) {
        hca_cx4_set_owner(command, &key->object, umems);
    } else if (key) {
        hca_key_destroy(key);
    }
    g_free(pages);
}

static HcaKey *find_key(HcaCommand *command)
{
    return (HcaKey *)hca_command_find(command, HCA_KIND_REGION,
                                      hca_cx4_number(command));
}

static void destroy_mkey(HcaCommand *command)
{
    HcaKey *key = find_key(command);

    if (key && hca_cx4_release_owner(command, &key->object)) {
        hca_key_destroy(key);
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
    if (key->type == HCA_DEVICE_REGION) {
        cx4_put(context, HIGH_MODE, MODE_DEVICE_MEMORY >> CX4_WIDTH(MODE));
        cx4_put(context, MODE, MODE_DEVICE_MEMORY);
        cx4_put64(context, IOVA, CX4_MEMIC + key->first_byte);
        cx4_put64(context, LENGTH, key->length);
    } else if (!physical) {
        cx4_put(context, UPDATABLE, key->is_mutable);
        cx4_put(context, HAS_SIGNATURE, key->is_signed);
        cx4_put(context, MODE,
                !key->indirect        ? MODE_PAGES
                : key->equal_segments ? MODE_EQUAL_SEGMENTS
                                      : MODE_INDIRECT);
        cx4_put(context, INVALIDABLE, key->invalidable);
        cx4_put64(context, IOVA, key->iova);
        cx4_put64(context, LENGTH, key->length);
        cx4_put(context, CAPACITY,
                key->capacity / hca_cx4_entries_per_segment(key));
        cx4_put(context, LOG_PAGE_SIZE, key->log_page_size);
    }
}

const HcaCx4Command hca_cx4_key_commands[] = {
    { CX4_USER_RUNS(CREATE_MKEY, create_mkey), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DESTROY_MKEY, destroy_mkey), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(QUERY_MKEY, query_mkey), CX4_TAKES_NUMBER,
      .output = CX4_PAGE_LIST },
    { 0 },
};
