/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "native/pages.h"

#include "native/command.h"
#include "native/state.h"
#include "native/snapshot.h"

#define MAX_PAGES (1U << 20)
/* Pages are asked for in chunks. Above two spare ones, all but one go back. */
#define CHUNK 256

static uint32_t held(const HcaNative *native)
{
    return g_hash_table_size(native->pages.held);
}

static uint64_t pages_for(uint64_t bytes)
{
    return (bytes + HCA_PAGE_SIZE - 1) / HCA_PAGE_SIZE;
}

void hca_pages_update_budget(HcaNative *native)
{
    native->function.budget =
        (uint64_t)(MAX(held(native), HCA_BOOT_PAGES) - HCA_BOOT_PAGES) *
        HCA_PAGE_SIZE;
}

/* What TAKE_PAGES may return. */
static uint32_t spare(const HcaNative *native)
{
    uint64_t in_use = HCA_BOOT_PAGES + pages_for(native->function.charged);

    if (native->state != HCA_STATE_RUNNING) {
        return held(native);
    }
    if (native->pages.shortfall) {
        return 0;
    }
    /* What an earlier release saved may cost more than was given for it. */
    return held(native) -
           (uint32_t)MIN(MAX(in_use, native->pages.floor), held(native));
}

static int32_t wanted(const HcaNative *native)
{
    const HcaPages *pages = &native->pages;
    uint64_t chunks = (pages_for(pages->shortfall) + CHUNK - 1) / CHUNK;

    if (native->state != HCA_STATE_RUNNING) {
        return (int32_t)pages->floor - (int32_t)held(native);
    }
    if (chunks) {
        return (int32_t)MIN(chunks * CHUNK, MAX_PAGES - held(native));
    }
    return spare(native) > 2 * CHUNK ? CHUNK - (int32_t)spare(native) : 0;
}

bool hca_pages_await(HcaNative *native, uint64_t shortfall)
{
    HcaPages *pages = &native->pages;

    if (pages->refused || !hca_eq_of_class(native, HCA_EVENTS_PAGES) ||
        pages_for(shortfall) > MAX_PAGES - held(native)) {
        return false;
    }
    pages->shortfall = MAX(pages->shortfall, shortfall);
    return true;
}

void hca_pages_begin_retry(HcaNative *native)
{
    native->pages.shortfall = 0;
}

void hca_pages_end_retry(HcaNative *native)
{
    HcaPages *pages = &native->pages;
    int32_t count =
        hca_eq_of_class(native, HCA_EVENTS_PAGES) ? wanted(native) : 0;
    int sign = (count > 0) - (count < 0);

    if (sign && sign != pages->announced) {
        hca_raise_event(native, HCA_EVENT_PAGES, 0, (uint32_t)count);
    }
    pages->announced = sign;
    pages->refused = false;
}

static void query_pages(HcaCommand *command)
{
    struct hca_page_status *status = command->output;

    status->wanted = hca_le32((uint32_t)wanted(command->native));
    status->held = hca_le32(held(command->native));
}

static uint64_t list_length(uint32_t count)
{
    return sizeof(struct hca_page_list) + (uint64_t)count * sizeof(__le64);
}

/* Made-up addresses would buy host memory for nothing. */
static bool is_ram(HcaNative *native, uint64_t address)
{
    uint8_t byte;

    return hca_native_read(native, address, &byte, sizeof(byte));
}

/* Adds all of them or none. */
static bool add_pages(HcaNative *native, const __le64 *addresses,
                      uint32_t count)
{
    GHashTable *set = native->pages.held;
    uint32_t added = 0;

    for (; added < count; added++) {
        uint64_t address = hca_le64(addresses[added]);

        if (address % HCA_PAGE_SIZE || g_hash_table_contains(set, &address) ||
            !is_ram(native, address)) {
            break;
        }
        g_hash_table_add(set, g_memdup2(&address, sizeof(address)));
    }
    for (uint32_t i = 0; added < count && i < added; i++) {
        uint64_t address = hca_le64(addresses[i]);

        g_hash_table_remove(set, &address);
    }
    return added == count;
}

static void give_pages(HcaCommand *command)
{
    const struct hca_page_list *list = command->input;
    HcaNative *native = command->native;
    HcaPages *pages = &native->pages;
    uint32_t count = hca_le32(list->count);

    if (hca_command_input_ends(command, list_length(count)) &&
        hca_command_check(command, count <= HCA_MAX_PAGES_PER_COMMAND,
                          HCA_STATUS_BAD_PARAMETER) &&
        hca_command_check(command, count <= MAX_PAGES - held(native),
                          HCA_STATUS_LIMIT) &&
        hca_command_demand(
            command, add_pages(native, list->addresses, count),
            HCA_STATUS_BAD_PARAMETER, HCA_RULE_PAGE_ADDRESS,
            "a page is misaligned, out of reach or held already")) {
        hca_pages_update_budget(native);
        pages->refused = !count;
        pages->announced = 0;
    }
}

static void take_pages(HcaCommand *command)
{
    const struct hca_page_list *request = command->input;
    struct hca_page_list *list = command->output;
    HcaNative *native = command->native;
    uint32_t count = hca_le32(request->count);
    GHashTableIter iterator;
    void *address;

    if (!hca_command_check(command, count <= HCA_MAX_PAGES_PER_COMMAND,
                           HCA_STATUS_BAD_PARAMETER) ||
        !hca_command_output_holds(command, list_length(count))) {
        return;
    }
    count = MIN(count, spare(native));
    list->count = hca_le32(count);
    g_hash_table_iter_init(&iterator, native->pages.held);
    for (uint32_t i = 0;
         i < count && g_hash_table_iter_next(&iterator, &address, NULL); i++) {
        list->addresses[i] = hca_le64(*(uint64_t *)address);
        g_hash_table_iter_remove(&iterator);
    }
    hca_pages_update_budget(native);
    if (count) {
        native->pages.announced = 0;
    }
}

const HcaCommandType hca_page_commands[] = {
    {
        .opcode = HCA_CMD_QUERY_PAGES,
        .run = query_pages,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .output = sizeof(struct hca_page_status),
    },
    {
        .opcode = HCA_CMD_GIVE_PAGES,
        .run = give_pages,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .input = sizeof(struct hca_page_list),
        .has_tail = true,
        .reserved = { HCA_FIELD(hca_page_list, reserved) },
    },
    {
        .opcode = HCA_CMD_TAKE_PAGES,
        .run = take_pages,
        .states = HCA_IN_ENABLED | HCA_IN_RUNNING,
        .input = sizeof(struct hca_page_list),
        .reserved = { HCA_FIELD(hca_page_list, reserved) },
    },
    { 0 },
};

static guint hash_address(const void *address)
{
    return hca_hash(0, *(const uint64_t *)address);
}

void hca_pages_init(HcaNative *native)
{
    native->pages.held =
        g_hash_table_new_full(hash_address, g_int64_equal, g_free, NULL);
}

void hca_pages_fini(HcaNative *native)
{
    g_hash_table_destroy(native->pages.held);
}

void hca_pages_reset(HcaNative *native)
{
    g_hash_table_remove_all(native->pages.held);
    native->pages = (HcaPages){ .held = native->pages.held };
    hca_pages_update_budget(native);
}

uint64_t hca_native_firmware_pages(const HcaNative *native)
{
    return held(native);
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static void save_held(HcaSaver *saver, void *owner)
{
    g_autoptr(GList) pages = g_hash_table_get_keys(((HcaPages *)owner)->held);
    g_autoptr(GArray) sorted = g_array_new(false, false, sizeof(uint64_t));

    for (GList *entry = pages; entry; entry = entry->next) {
        g_array_append_vals(sorted, entry->data, 1);
    }
    g_array_sort(sorted, compare_addresses);
    hca_save_number(saver, "count", sorted->len);
    hca_save_array(saver, "addresses", sorted->data, sorted->len,
                   sizeof(uint64_t));
}

static bool load_held(HcaLoader *loader, void *owner)
{
    GHashTable *set = ((HcaPages *)owner)->held;
    size_t count = hca_load_number(loader, "count", MAX_PAGES);
    g_autofree uint64_t *addresses = g_new0(uint64_t, count);
    bool sound =
        hca_load_array(loader, "addresses", addresses, count, sizeof(uint64_t));

    for (size_t i = 0; sound && i < count; i++) {
        sound =
            addresses[i] % HCA_PAGE_SIZE == 0 &&
            g_hash_table_add(set, g_memdup2(&addresses[i], sizeof(uint64_t)));
    }
    return sound;
}

static void save_announced(HcaSaver *saver, void *owner)
{
    int sign = ((HcaPages *)owner)->announced;

    hca_save_number(saver, "want", sign > 0);
    hca_save_number(saver, "surplus", sign < 0);
}

static bool load_announced(HcaLoader *loader, void *owner)
{
    ((HcaPages *)owner)->announced = (int)hca_load_number(loader, "want", 1) -
                                     (int)hca_load_number(loader, "surplus", 1);
    return true;
}

const HcaRow hca_pages_rows[] = {
    HCA_CUSTOM(HcaPages, held, save_held, load_held),
    HCA_UP_TO(HcaPages, floor, HCA_INIT_PAGES),
    HCA_UP_TO(HcaPages, shortfall, (uint64_t)MAX_PAGES *HCA_PAGE_SIZE),
    HCA_CUSTOM(HcaPages, announced, save_announced, load_announced),
    HCA_NUMBER(HcaPages, refused),
    { 0 },
};
