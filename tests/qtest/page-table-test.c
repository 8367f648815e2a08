/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand paging: the page tables, and bad commands. */
#include "driver/driver.h"
#include "driver/paged.h"

/* Two pages of memory behind a key of any length, at address 0. */
static Region *sparse(Card *card, uint64_t length, unsigned log_page_size)
{
    Region *region = paged_from(region_prepare_paged(
        card, 2ULL << log_page_size, ACCESS_ALL, log_page_size, 0));

    region->input->iova = 0;
    region->input->length = length;
    assert_status(region_create(region), OK);
    return region;
}

TEST(page_table, every_depth)
{
    static const struct {
        uint64_t length;
        unsigned log_page_size;
        uint64_t page;
    } cases[] = {
        { 2 * MiB, 12, 510 },
        { 2 * MiB + 1, 12, 510 },
        { 1 * GiB, 12, 1023 },
        { 1 * TiB, 12, (1 << 27) - 1 },
        { 1 * TiB, 21, 511 },
        { UINT64_MAX, 12, (1ULL << 45) - 1 },
        { UINT64_MAX, 12, (1ULL << 52) - 2 },
    };
    Pair p = pair_new(HCA_QP_RC);
    Vm *vm = p.b->card->vm;

    cites("page-tables");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        Region *to = sparse(p.b->card, cases[i].length, cases[i].log_page_size);
        uint64_t size = 1ULL << cases[i].log_page_size;

        for (unsigned n = 0; n < 2; n++) {
            *paged_entry(to, cases[i].page + n) =
                vm_address(vm, to->pages + n * size) | WRITABLE;
        }
        assert_reaches(
            &p,
            (struct hca_wqe_remote){
                .address = (cases[i].page + 1) * size - 100, .key = to->key },
            300, to, size - 100);
    }
}

TEST(page_table, sync_ends_the_use_of_a_page)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *to = paged_new(p.b->card, 1);

    cites("sync-tables");
    for (unsigned flags = 0; flags <= READABLE; flags++) {
        paged_map(to, 0, 1, WRITABLE);
        assert_reaches(&p, remote(to, 0), 100, to, 0);
        paged_map(to, 0, 1, flags);
        post(p.a, WRITE, .sge = { sge(p.at_a, 1000, 100) },
             .remote = remote(to, 0));
        fault_expect(p.b, HCA_FAULT_RESPONDER, to, 0, 1, true);
        pair_expect_failure(&p, HCA_CQE_RNR_RETRIES_EXCEEDED);
        assert_unchanged(to);
    }
}

TEST(page_table, bad_access_raises_no_fault)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *to = paged_new(p.b->card, 1);
    Region *lost = paged_from(region_prepare(p.b->card, 100, ACCESS_ALL));
    Region *closed = paged_from(region_prepare(p.b->card, 100, 0));

    cites("page-tables");
    lost->input->entries[0] = NOWHERE | HCA_PAGE_PRESENT;
    assert_status(region_create(lost), OK);
    assert_status(region_create(closed), OK);
    assert_denied(&p, remote(lost, 0), 10);
    assert_denied(&p, remote(closed, 0), 10);
    assert_denied(&p, remote(to, HCA_PAGE_SIZE - 5), 10);
    *paged_entry(to, 0) = NOWHERE | WRITABLE;
    assert_denied(&p, remote(to, 0), 10);
}

#define assert_key_refused(region, change)                   \
    do {                                                     \
        struct hca_key_context *input = (region)->input;     \
        struct hca_key_context saved = *input;               \
        uint64_t root = input->entries[0];                   \
                                                             \
        input->change;                                       \
        assert_status(region_create(region), BAD_PARAMETER); \
        *input = saved;                                      \
        input->entries[0] = root;                            \
    } while (0)

TEST(page_table, bad_commands)
{
    Card *card = card_new(NULL);
    Region *region = paged_from(region_prepare(card, 100, ACCESS_ALL));
    Qp *qp = qp_new(card, HCA_QP_RC);
    struct hca_query_page_fault query = { qp->handle, HCA_FAULT_RESPONDER + 1 };
    struct hca_resume_qp resume = { .qp = qp->handle,
                                    .flags = HCA_RESUME_FAILED << 1 };
    struct hca_page_fault fault;

    assert_key_refused(region, pages = 0);
    assert_key_refused(region, capacity = 2);
    assert_key_refused(region, length = UINT64_MAX);
    assert_key_refused(region, log_page_size = 11);
    assert_key_refused(region, first_byte = HCA_PAGE_SIZE);
    assert_key_refused(region, entries[0] += 8);
    assert_key_refused(region, entries[0] -= HCA_PAGE_PRESENT);
    assert_status(region_create(region), OK);
    assert_status(key_modify(region->handle, region), BAD_PARAMETER);

    assert_status(command(card, HCA_CMD_QUERY_PAGE_FAULT, &query, sizeof(query),
                          &fault, sizeof(fault)),
                  BAD_PARAMETER);
    assert_status(command_in(card, HCA_CMD_RESUME_QP, &resume), BAD_PARAMETER);
    expect_broken(card, "reserved-zero");
    resume = (struct hca_resume_qp){ .qp = qp->handle + 1 };
    assert_status(command_in(card, HCA_CMD_RESUME_QP, &resume), BAD_HANDLE);
    expect_broken(card, "live-handle");
}
