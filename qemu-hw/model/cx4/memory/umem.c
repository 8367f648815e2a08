/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for umems, and the lookup of their pages. */
#include "model/cx4/memory/umem.h"

#include "adapter/snapshot.h"
#include "model/cx4/shared/owner.h"

#define MAX_LOG_PAGE_SIZE (HCA_LOG_PAGE_SIZE + 31)
#define MAX_PAGES (1U << 17) /* more than the longest command lists */
#define PAGE_IS_WRITABLE 2

/* In CREATE_UMEM. */
enum {
    TRANSLATED = CX4_FIELD(0x100, 1),
    LOG_PAGE_SIZE = CX4_FIELD(0x11b, 5),
    FIRST_BYTE = CX4_FIELD(0x120, 32),
    PAGE_COUNT = CX4_FIELD(0x140, 64),
    PAGES = 0x30,
};

static uint64_t page_size_of(const HcaCx4Umem *umem)
{
    return 1ULL << umem->log_page_size;
}

static bool umem_covers(const HcaCx4Umem *umem, const HcaCx4UmemRange *range)
{
    uint64_t size = umem->page_count * page_size_of(umem) - umem->first_byte;

    return range->offset < size && range->length <= size - range->offset;
}

const HcaCx4Umem *hca_cx4_command_umem(HcaCommand *command,
                                       const HcaCx4UmemRange *range)
{
    const HcaCx4Umem *umem = (HcaCx4Umem *)hca_object_find(
        &command->host->function, HCA_KIND_USER_MEMORY, range->umem);

    return hca_command_require(command, umem, HCA_CMD_STAT_BAD_HANDLE,
                               HCA_RULE_LIVE_HANDLE,
                               "it names a umem that does not exist") &&
                   umem && hca_command_owns(command, umem->object.owner) &&
                   hca_ring_require(
                       command, umem_covers(umem, range),
                       "an offset or size reaches beyond its umem") &&
                   hca_ring_require(
                       command, umem->writable || !range->written,
                       "the device would write to a umem that is read-only")
               ? umem
               : NULL;
}

uint64_t hca_cx4_umem_address(const HcaCx4Umem *umem, uint64_t offset)
{
    offset += umem->first_byte;
    return umem->pages[offset >> umem->log_page_size] +
           offset % page_size_of(umem);
}

uint64_t *hca_cx4_umem_pages(const HcaCx4Umem *umem, uint64_t offset,
                             unsigned log_page_size, uint32_t count)
{
    uint64_t size = 1ULL << log_page_size;
    uint64_t *pages = g_new(uint64_t, count);

    offset -= (umem->first_byte + offset) % size;
    for (uint32_t i = 0; i < count; i++) {
        pages[i] = hca_cx4_umem_address(umem, offset + i * size);
    }
    return pages;
}

static void free_umem(HcaCx4Umem *umem)
{
    g_free(umem->pages);
    g_free(umem);
}

static bool is_aligned(const HcaCx4Umem *umem)
{
    for (uint32_t i = 0; i < umem->page_count; i++) {
        if (umem->pages[i] % page_size_of(umem)) {
            return false;
        }
    }
    return umem->first_byte < page_size_of(umem);
}

static HcaResult add_umem(HcaFunction *function, HcaCx4Umem *umem)
{
    return hca_object_add(function, &umem->object, HCA_KIND_USER_MEMORY,
                          sizeof(*umem) +
                              umem->page_count * sizeof(*umem->pages));
}

static void create_umem(HcaCommand *command)
{
    const uint8_t *input = command->input;
    uint64_t count = cx4_get64(input, PAGE_COUNT);
    HcaCx4Umem *umem;

    if (!hca_cx4_supported(command, !cx4_get(input, TRANSLATED), "ats") ||
        !hca_cx4_in_range(command, count && count <= MAX_PAGES, "num_of_mtt") ||
        !hca_command_check_input_length(command,
                                        PAGES + count * sizeof(uint64_t))) {
        return;
    }
    umem = g_new(HcaCx4Umem, 1);
    *umem = (HcaCx4Umem){
        .log_page_size =
            (uint8_t)(HCA_LOG_PAGE_SIZE + cx4_get(input, LOG_PAGE_SIZE)),
        .writable = true,
        .first_byte = cx4_get(input, FIRST_BYTE),
        .page_count = (uint32_t)count,
        .pages = hca_cx4_decode_addresses(input + PAGES, (uint32_t)count),
    };
    for (uint32_t i = 0; i < count; i++) {
        umem->writable &= !!(umem->pages[i] & PAGE_IS_WRITABLE);
        umem->pages[i] &= ~(HCA_PAGE_SIZE - 1ULL);
    }
    if (hca_cx4_in_range(command, is_aligned(umem), "page_offset or mtt") &&
        hca_command_result(command, add_umem(&command->host->function, umem))) {
        hca_cx4_set_owner(command, &umem->object, NULL);
    } else {
        free_umem(umem);
    }
}

HcaResult hca_cx4_umem_destroy(HcaObject *object)
{
    hca_object_remove(object);
    free_umem((HcaCx4Umem *)object);
    return HCA_OK;
}

static void destroy_umem(HcaCommand *command)
{
    HcaObject *object = hca_command_find(command, HCA_KIND_USER_MEMORY,
                                         hca_cx4_number(command));

    if (hca_cx4_release_owner(command, object)) {
        hca_cx4_umem_destroy(object);
    }
}

const HcaCx4Command hca_cx4_umem_commands[] = {
    { CX4_USER_RUNS(CREATE_UMEM, create_umem), .input = PAGES,
      CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DESTROY_UMEM, destroy_umem), CX4_TAKES_NUMBER },
    { 0 },
};

static void save_pages(HcaSaver *saver, void *owner)
{
    const HcaCx4Umem *umem = owner;

    hca_save_array(saver, "addresses", umem->pages, umem->page_count,
                   sizeof(*umem->pages));
}

static bool load_pages(HcaLoader *loader, void *owner)
{
    HcaCx4Umem *umem = owner;

    umem->pages = g_new0(uint64_t, umem->page_count);
    return hca_load_array(loader, "addresses", umem->pages, umem->page_count,
                          sizeof(*umem->pages)) &&
           is_aligned(umem);
}

static const HcaStateField umem_fields[] = {
    HCA_BY_HOOK(HcaCx4Umem, object),
    HCA_BETWEEN("log_page_size", HcaCx4Umem, log_page_size, HCA_LOG_PAGE_SIZE,
                MAX_LOG_PAGE_SIZE),
    HCA_NUMBER("writable", HcaCx4Umem, writable),
    HCA_NUMBER("first_byte", HcaCx4Umem, first_byte),
    HCA_BETWEEN("page_count", HcaCx4Umem, page_count, 1, MAX_PAGES),
    HCA_CUSTOM("pages", HcaCx4Umem, pages, save_pages, load_pages),
    { 0 },
};

static void save_umems(HcaSaver *saver, void *owner)
{
    hca_save_objects(saver, HCA_KIND_USER_MEMORY, umem_fields);
}

static bool load_umem(HcaLoader *loader, void *owner)
{
    HcaCx4Umem *umem = g_new0(HcaCx4Umem, 1);
    bool added =
        hca_load_fields(loader, umem_fields, umem) &&
        hca_load_handle(loader, HCA_KIND_USER_MEMORY) &&
        hca_load_result(loader, add_umem(hca_load_scope(loader), umem));

    if (!added) {
        free_umem(umem);
    }
    return added;
}

const HcaStateField hca_cx4_umems_fields[] = {
    HCA_COMPUTED_LIST("umems", HCA_MAX_SAVED_OBJECTS, save_umems, load_umem),
    { 0 },
};
