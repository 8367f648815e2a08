/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts the pages that the driver has lent, and asks for more or fewer. */
#include "model/common/firmware/pages.h"

#include "model/common/firmware/firmware.h"
#include "model/common/snapshot.h"

/* 4 GiB, which bounds the set of their addresses. */
#define MAX_PAGES (1U << 20)
/* Pages are asked for in chunks. Above two spare ones, all but one go back. */
#define CHUNK 256

static uint32_t held(const HcaHost *host)
{
    return g_hash_table_size(hca_firmware(host)->pages.held);
}

static uint64_t pages_for(uint64_t bytes)
{
    return (bytes + HCA_PAGE_SIZE - 1) / HCA_PAGE_SIZE;
}

void hca_pages_update_budget(HcaHost *host)
{
    host->function.budget =
        (uint64_t)(MAX(held(host), HCA_BOOT_PAGES) - HCA_BOOT_PAGES) *
        HCA_PAGE_SIZE;
}

/* What TAKE_PAGES may return. */
static uint32_t spare_pages(const HcaHost *host)
{
    uint64_t in_use = HCA_BOOT_PAGES + pages_for(host->function.charged);

    if (host->state != HCA_FUNCTION_RUNNING) {
        return held(host);
    }
    if (hca_firmware(host)->pages.shortfall) {
        return 0;
    }
    /* Loading lets objects exceed the pages, so that their structs can grow. */
    return held(host) -
           (uint32_t)MIN(MAX(in_use, hca_firmware(host)->pages.floor),
                         held(host));
}

int32_t hca_pages_wanted(const HcaHost *host)
{
    const HcaPages *pages = &hca_firmware(host)->pages;
    uint64_t chunks = (pages_for(pages->shortfall) + CHUNK - 1) / CHUNK;

    if (host->state != HCA_FUNCTION_RUNNING) {
        return (int32_t)pages->floor - (int32_t)held(host);
    }
    if (chunks) {
        return (int32_t)MIN(chunks * CHUNK, MAX_PAGES - held(host));
    }
    return spare_pages(host) > 2 * CHUNK ? CHUNK - (int32_t)spare_pages(host)
                                         : 0;
}

bool hca_pages_await(HcaHost *host, uint64_t shortfall)
{
    HcaPages *pages = &hca_firmware(host)->pages;

    if (pages->refused || !hca_eq_of_class(host, HCA_EQ_CLASS_PAGES) ||
        pages_for(shortfall) > MAX_PAGES - held(host)) {
        return false;
    }
    pages->shortfall = MAX(pages->shortfall, shortfall);
    return true;
}

void hca_pages_begin_retry(HcaHost *host)
{
    hca_firmware(host)->pages.shortfall = 0;
}

void hca_pages_end_retry(HcaHost *host)
{
    HcaPages *pages = &hca_firmware(host)->pages;
    int32_t count =
        hca_eq_of_class(host, HCA_EQ_CLASS_PAGES) ? hca_pages_wanted(host) : 0;
    int sign = (count > 0) - (count < 0);

    if (sign && sign != pages->announced) {
        hca_raise_event(host, HCA_EQE_PAGES, 0, (uint32_t)count);
    }
    pages->announced = sign;
    pages->refused = false;
}

/* Made-up addresses would buy host memory for nothing. */
static bool is_ram(HcaHost *host, uint64_t address)
{
    uint8_t byte;

    return hca_host_read(host, address, &byte, sizeof(byte));
}

/*
 * A guest could lend one page many times, through several functions or an
 * IOMMU. So the total is held to the size of its RAM.
 */
static bool guest_can_spare(const HcaHost *host, uint32_t count)
{
    const HcaAdapter *adapter = host->function.adapter;
    uint64_t lent = (uint64_t)count * HCA_PAGE_SIZE;

    for (unsigned i = 0; i < HCA_MAX_FUNCTIONS; i++) {
        lent += adapter->functions[i] ? adapter->functions[i]->budget : 0;
    }
    return !adapter->machine->guest_memory ||
           lent <= adapter->machine->guest_memory;
}

/* Adds all of them or none. */
static bool add_pages(HcaHost *host, const uint64_t *addresses, uint32_t count)
{
    GHashTable *set = hca_firmware(host)->pages.held;
    uint32_t added = 0;

    for (; added < count; added++) {
        uint64_t address = addresses[added];

        if (address % HCA_PAGE_SIZE || g_hash_table_contains(set, &address) ||
            !is_ram(host, address)) {
            break;
        }
        g_hash_table_add(set, g_memdup2(&address, sizeof(address)));
    }
    for (uint32_t i = 0; added < count && i < added; i++) {
        g_hash_table_remove(set, &addresses[i]);
    }
    return added == count;
}

void hca_pages_give(HcaCommand *command, const uint64_t *addresses,
                    uint32_t count)
{
    HcaHost *host = command->host;

    if (hca_command_check(command,
                          count <= MAX_PAGES - held(host) &&
                              guest_can_spare(host, count),
                          HCA_CMD_STAT_LIMIT) &&
        hca_command_require(
            command, add_pages(host, addresses, count),
            HCA_CMD_STAT_BAD_PARAMETER, HCA_RULE_PAGE_ADDRESS,
            "a page is misaligned, out of reach or held already")) {
        hca_pages_update_budget(host);
        hca_firmware(host)->pages.refused = !count;
        hca_firmware(host)->pages.announced = 0;
    }
}

uint32_t hca_pages_take(HcaHost *host, uint64_t *addresses, uint32_t most)
{
    uint32_t count = MIN(most, spare_pages(host));
    GHashTableIter iterator;
    void *address;

    g_hash_table_iter_init(&iterator, hca_firmware(host)->pages.held);
    for (uint32_t i = 0;
         i < count && g_hash_table_iter_next(&iterator, &address, NULL); i++) {
        addresses[i] = *(uint64_t *)address;
        g_hash_table_iter_remove(&iterator);
    }
    hca_pages_update_budget(host);
    if (count) {
        hca_firmware(host)->pages.announced = 0;
    }
    return count;
}

void hca_pages_init(HcaHost *host)
{
    hca_firmware(host)->pages.held =
        g_hash_table_new_full(hca_int64_hash, g_int64_equal, g_free, NULL);
}

void hca_pages_fini(HcaHost *host)
{
    g_hash_table_destroy(hca_firmware(host)->pages.held);
}

void hca_pages_reset(HcaHost *host)
{
    g_hash_table_remove_all(hca_firmware(host)->pages.held);
    hca_firmware(host)->pages =
        (HcaPages){ .held = hca_firmware(host)->pages.held };
    hca_pages_update_budget(host);
}

uint64_t hca_pages_held(const HcaHost *host)
{
    return held(host);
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

const HcaStateField hca_pages_fields[] = {
    HCA_CUSTOM("held", HcaPages, held, save_held, load_held),
    HCA_UP_TO("floor", HcaPages, floor, HCA_INIT_PAGES),
    HCA_UP_TO("shortfall", HcaPages, shortfall,
              (uint64_t)MAX_PAGES *HCA_PAGE_SIZE),
    HCA_CUSTOM("announced", HcaPages, announced, save_announced,
               load_announced),
    HCA_NUMBER("refused", HcaPages, refused),
    { 0 },
};
