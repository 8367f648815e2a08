/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "region.h"
#include "command.h"

#define IOVA_BASE 0x7f1200000000ULL
#define FIRST_BYTE 72
#define KEY_BYTE 0x5a

static void check_region(void *region)
{
    assert_unchanged(region);
}

static void fill(uint8_t *pages, size_t size)
{
    static uint64_t state = 1;

    for (size_t i = 0; i < size; i += sizeof(state)) {
        state = state * 6364136223846793005ULL + 1442695040888963407ULL;
        stq_le_p(pages + i, state ^ state >> 32);
    }
}

size_t key_input_length(const struct hca_key_context *input)
{
    return sizeof(*input) + input->pages * sizeof(__le64);
}

Region *region_prepare_paged(Card *card, size_t length, uint32_t access,
                             unsigned log_page_size, uint32_t first_byte)
{
    size_t page_size = (size_t)1 << log_page_size;
    size_t count = DIV_ROUND_UP(first_byte + length, page_size);
    Region *region = test_alloc(sizeof(*region));
    struct hca_key_context context = {
        .pd = card->pd,
        .type = HCA_KEY_PAGED,
        .key_byte = KEY_BYTE,
        .log_page_size = log_page_size,
        .access = access,
        .length = length,
        .first_byte = first_byte,
        .capacity = count,
        .pages = count,
    };

    region->card = card;
    region->pages_size = count * page_size;
    region->pages = vm_alloc(card->vm, region->pages_size, page_size);
    region->expected = test_alloc(region->pages_size);
    fill(region->pages, region->pages_size);
    memcpy(region->expected, region->pages, region->pages_size);
    region->data = region->pages + first_byte;
    region->iova = IOVA_BASE + vm_address(card->vm, region->data);

    region->input = test_alloc(key_input_length(&context));
    *region->input = context;
    region->input->iova = region->iova;
    for (size_t i = 0; i < count; i++) {
        region->input->entries[i] =
            vm_address(card->vm, region->pages + i * page_size) |
            HCA_PAGE_PRESENT;
    }
    test_defer(check_region, region);
    return region;
}

Region *region_prepare(Card *card, size_t length, uint32_t access)
{
    return region_prepare_paged(card, length, access, HCA_LOG_PAGE_SIZE,
                                FIRST_BYTE);
}

uint8_t key_create(Card *card, const struct hca_key_context *input,
                   uint32_t *key)
{
    uint32_t handle = 0;
    uint8_t status = command_create(card, HCA_CMD_CREATE_KEY, input,
                                    key_input_length(input), &handle);

    *key = handle << HCA_KEY_HANDLE_SHIFT | input->key_byte;
    return status;
}

uint8_t region_create(Region *region)
{
    uint8_t status = key_create(region->card, region->input, &region->key);

    region->handle = region->key >> HCA_KEY_HANDLE_SHIFT;
    return status;
}

Region *region_new(Card *card, size_t length, uint32_t access)
{
    Region *region = region_prepare(card, length, access);

    assert_status(region_create(region), OK);
    return region;
}

struct hca_sge sge(const Region *region, size_t offset, uint32_t length)
{
    return (struct hca_sge){ region->iova + offset, length, region->key };
}

struct hca_wqe_remote remote(const Region *region, size_t offset)
{
    return (struct hca_wqe_remote){
        .address = region->iova + offset,
        .key = region->key,
    };
}

static void assert_same(const uint8_t *actual, const uint8_t *expected,
                        size_t length, ptrdiff_t offset)
{
    size_t i = 0;

    if (memcmp(actual, expected, length) == 0) {
        return;
    }
    while (actual[i] == expected[i]) {
        i++;
    }
    g_error("byte %td of a region is 0x%02x instead of 0x%02x",
            offset + (ptrdiff_t)i, actual[i], expected[i]);
}

void region_ignore(Region *region, size_t offset, size_t length)
{
    memcpy(region->expected + (region->data - region->pages) + offset,
           region->data + offset, length);
}

void region_write(Region *region, size_t offset, const void *bytes,
                  size_t length)
{
    memcpy(region->data + offset, bytes, length);
    region_ignore(region, offset, length);
}

void assert_holds(Region *region, size_t offset, const void *bytes,
                  size_t length)
{
    assert_same(region->data + offset, bytes, length, (ptrdiff_t)offset);
    region_ignore(region, offset, length);
}

void assert_unchanged(Region *region)
{
    assert_same(region->pages, region->expected, region->pages_size,
                region->pages - region->data);
}
