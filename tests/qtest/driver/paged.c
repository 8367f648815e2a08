/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "paged.h"
#include "command.h"

static uint64_t table_new(Vm *vm)
{
    return vm_address(vm, vm_alloc(vm, HCA_PAGE_SIZE, HCA_PAGE_SIZE)) |
           HCA_PAGE_PRESENT;
}

Region *paged_from(Region *region)
{
    region->input->type = HCA_KEY_ON_DEMAND;
    region->input->capacity = 1;
    region->input->pages = 1;
    region->input->entries[0] = table_new(region->card->vm);
    return region;
}

Region *paged_new(Card *card, size_t pages)
{
    Region *region = paged_from(region_prepare_paged(
        card, pages * HCA_PAGE_SIZE, ACCESS_ALL, HCA_LOG_PAGE_SIZE, 0));

    assert_status(region_create(region), OK);
    return region;
}

uint64_t *paged_entry(Region *region, uint64_t page)
{
    const struct hca_key_context *input = region->input;
    uint64_t last =
        (input->first_byte + input->length - 1) >> input->log_page_size;
    int levels = DIV_ROUND_UP(64 - clz64(last | 1), HCA_LOG_TABLE_ENTRIES);
    Vm *vm = region->card->vm;
    uint64_t *entry = (uint64_t *)region->input->entries;

    while (levels--) {
        if (!*entry) {
            *entry = table_new(vm);
        }
        entry = (uint64_t *)vm_pointer(vm, *entry - HCA_PAGE_PRESENT) +
                (page >> levels * HCA_LOG_TABLE_ENTRIES) % HCA_TABLE_ENTRIES;
    }
    return entry;
}

void paged_map(Region *region, uint64_t first, uint64_t count, unsigned flags)
{
    for (uint64_t page = first; page < first + count; page++) {
        uint8_t *memory =
            region->pages + (page << region->input->log_page_size);

        qatomic_set(paged_entry(region, page),
                    vm_address(region->card->vm, memory) | flags);
    }
    if (flags != WRITABLE) {
        assert_status(command_plain(region->card, HCA_CMD_SYNC_TABLES), OK);
    }
}

struct hca_page_fault fault_query(Qp *qp, enum hca_fault_side side)
{
    struct hca_query_page_fault query = { qp->handle, side };
    struct hca_page_fault fault;

    assert_status(command(qp->card, HCA_CMD_QUERY_PAGE_FAULT, &query,
                          sizeof(query), &fault, sizeof(fault)),
                  OK);
    return fault;
}

uint32_t fault_expect(Qp *qp, enum hca_fault_side side, const Region *region,
                      uint64_t page, uint32_t pages, bool write)
{
    struct hca_page_fault fault;

    g_assert_cmpuint(expect_event(qp->card, PAGE_FAULT, qp->handle), ==, side);
    fault = fault_query(qp, side);
    g_assert_cmpuint(fault.token, !=, 0);
    g_assert_cmphex(fault.key, ==, region->key);
    g_assert_cmpuint(fault.page, ==, page);
    g_assert_cmpuint(fault.pages, ==, pages);
    g_assert_cmphex(fault.flags, ==, write ? HCA_PAGE_FAULT_WRITE : 0);
    return fault.token;
}

void qp_resume(Qp *qp, uint32_t token, uint32_t flags)
{
    struct hca_resume_qp input = { qp->handle, token, flags, 0 };

    assert_status(command_in(qp->card, HCA_CMD_RESUME_QP, &input), OK);
}
