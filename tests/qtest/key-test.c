/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory regions, and the checks on each access. */
#include "driver/driver.h"

static void assert_writes(Pair *p, Region *to, size_t offset, uint32_t length)
{
    post(p->a, WRITE, .sge = { sge(p->at_a, 0, length) },
         .remote = remote(to, offset));
    expect_done(p->a, WRITE);
    assert_holds(to, offset, p->at_a->data, length);
}

static void expect_remote_refusal(Pair *p)
{
    cites("key-remote-check");
    expect_send_error(p->a, REMOTE_ACCESS);
    expect_event(p->b->card, QP_ACCESS_ERROR, p->b->handle);
    assert_qp_state(p->a, ERROR);
    assert_qp_state(p->b, ERROR);
    pair_reconnect(p);
}

static void assert_refuses(Pair *p, uint8_t opcode,
                           struct hca_wqe_remote target, uint32_t length)
{
    qp_post(p->a, &(Request){ .opcode = opcode,
                              .sge = { sge(p->at_a, 0, length) },
                              .remote = target });
    expect_remote_refusal(p);
}

static void assert_refuses_locally(Pair *p, uint8_t opcode,
                                   struct hca_sge local)
{
    cites("key-local-check");
    qp_post(p->a, &(Request){ .opcode = opcode,
                              .sge = { local },
                              .remote = remote(p->at_b, 0) });
    expect_send_error(p->a, LOCAL_PROTECTION);
    assert_qp_state(p->a, ERROR);
    assert_qp_state(p->b, RTS);
    pair_reconnect(p);
}

static Region *region_in_another_pd(Card *card)
{
    Region *region = region_prepare(card, 100, ACCESS_ALL);

    region->input->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
    assert_status(region_create(region), OK);
    return region;
}

TEST(key, pages_in_any_order)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *region = region_prepare_paged(p.b->card, 8 * KiB, ACCESS_ALL,
                                          HCA_LOG_PAGE_SIZE, 0);
    uint64_t first = region->input->entries[0];

    cites("key-translation");
    region->input->entries[0] = region->input->entries[1];
    region->input->entries[1] = first;
    assert_status(region_create(region), OK);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 300) },
         .remote = remote(region, 4 * KiB - 100));
    expect_done(p.a, WRITE);
    assert_holds(region, 8 * KiB - 100, p.at_a->data, 100);
    assert_holds(region, 0, p.at_a->data + 100, 200);
}

TEST(key, large_pages)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *region =
        region_prepare_paged(p.b->card, 2 * MiB, ACCESS_ALL, 21, 1 * MiB + 3);

    cites("key-translation");
    g_assert_cmpuint(region->input->pages, ==, 2);
    assert_status(region_create(region), OK);
    assert_writes(&p, region, 1 * MiB - 5000, 10000);
    assert_writes(&p, region, 2 * MiB - 10, 10);
}

TEST(key, physical)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;
    struct hca_key_context context = {
        .pd = card->pd,
        .type = HCA_KEY_PHYSICAL,
        .access = HCA_ACCESS_LOCAL_WRITE,
    };
    struct hca_sge local = { vm_address(card->vm, p.at_a->data), 5000, 0 };

    cites("key-translation");
    assert_status(key_create(card, &context, &local.key), OK);
    post(p.a, READ, .sge = { local }, .remote = remote(p.at_b, 0));
    expect_done(p.a, READ);
    assert_holds(p.at_a, 0, p.at_b->data, 5000);

    cites("key-reach");
    local.address = NOWHERE;
    assert_refuses_locally(&p, HCA_WQE_WRITE, local);
    local.address = card->control.addr;
    assert_refuses_locally(&p, HCA_WQE_WRITE, local);
    local.address = UINT64_MAX - 10;
    assert_refuses_locally(&p, HCA_WQE_WRITE, local);
}

static uint8_t write_entry(Region *region, uint32_t index, uint64_t entry)
{
    size_t length = sizeof(struct hca_key_pages) + sizeof(entry);
    struct hca_key_pages *input = test_alloc(length);

    input->handle = region->handle;
    input->first = index;
    input->pages = 1;
    input->entries[0] = entry;
    return command(region->card, HCA_CMD_WRITE_KEY_PAGES, input, length, NULL,
                   0);
}

TEST(key, pages_written_later)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *region = region_prepare(p.b->card, 6 * KiB, ACCESS_ALL);
    uint64_t second = region->input->entries[1];

    cites("key-reach");
    region->input->pages = 1;
    assert_status(region_create(region), OK);
    assert_writes(&p, region, 0, 100);
    assert_refuses(&p, HCA_WQE_WRITE, remote(region, 5 * KiB), 100);
    assert_refuses(&p, HCA_WQE_READ, remote(region, 5 * KiB), 100);
    assert_refuses(&p, HCA_WQE_FETCH_ADD, remote(region, 5 * KiB), 8);

    assert_status(write_entry(region, 2, second), BAD_PARAMETER);
    assert_status(write_entry(region, UINT32_MAX, second), BAD_PARAMETER);
    assert_status(write_entry(region, 1, second + 64), BAD_PARAMETER);
    assert_status(write_entry(region, 1, second), OK);
    assert_writes(&p, region, 1 * KiB, 5 * KiB);
}

TEST(key, remote_range)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *region = region_new(p.b->card, 5000, ACCESS_ALL);
    struct hca_wqe_remote wrapping = { UINT64_MAX - 3, region->key, 0 };

    assert_writes(&p, region, 0, 5000);
    assert_refuses(&p, HCA_WQE_WRITE, remote(region, 1), 5000);
    assert_refuses(&p, HCA_WQE_WRITE, remote(region, -1), 2);
    assert_refuses(&p, HCA_WQE_READ, remote(region, 1), 5000);
    assert_refuses(&p, HCA_WQE_FETCH_ADD, remote(region, 5000), 8);
    assert_refuses(&p, HCA_WQE_WRITE, wrapping, 8);
}

TEST(key, remote_rights)
{
    static const struct {
        uint8_t opcode;
        uint32_t right;
    } needs[] = {
        { HCA_WQE_WRITE, HCA_ACCESS_REMOTE_WRITE },
        { HCA_WQE_READ, HCA_ACCESS_REMOTE_READ },
        { HCA_WQE_FETCH_ADD, HCA_ACCESS_REMOTE_ATOMIC },
        { HCA_WQE_COMPARE_SWAP, HCA_ACCESS_REMOTE_ATOMIC },
    };
    Pair p = pair_new(HCA_QP_RC);

    for (unsigned i = 0; i < ARRAY_SIZE(needs); i++) {
        Region *region = region_new(p.b->card, 8, ACCESS_ALL & ~needs[i].right);

        assert_refuses(&p, needs[i].opcode, remote(region, 0), 8);
    }
}

TEST(key, remote_identity)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *destroyed = region_new(p.b->card, 100, ACCESS_ALL);
    struct hca_wqe_remote wrong_byte = remote(p.at_b, 0);

    wrong_byte.key ^= 1;
    assert_refuses(&p, HCA_WQE_WRITE, wrong_byte, 8);
    assert_refuses(&p, HCA_WQE_WRITE,
                   remote(region_in_another_pd(p.b->card), 0), 8);

    cites("key-destroyed");
    assert_writes(&p, destroyed, 0, 8);
    assert_status(command_on(p.b->card, HCA_CMD_DESTROY_KEY, destroyed->handle),
                  OK);
    assert_refuses(&p, HCA_WQE_WRITE, remote(destroyed, 8), 8);
}

TEST(key, local_checks)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;
    Region *read_only = region_new(card, 100, 0);
    struct hca_sge wrong_byte = sge(p.at_a, 0, 8);

    wrong_byte.key ^= 1;
    assert_refuses_locally(&p, HCA_WQE_WRITE, wrong_byte);
    assert_refuses_locally(&p, HCA_WQE_WRITE, sge(read_only, 1, 100));
    assert_refuses_locally(&p, HCA_WQE_WRITE, sge(read_only, -1, 8));
    assert_refuses_locally(&p, HCA_WQE_WRITE,
                           sge(region_in_another_pd(card), 0, 8));
    assert_refuses_locally(&p, HCA_WQE_READ, sge(read_only, 0, 8));

    post(p.a, WRITE, .sge = { sge(read_only, 0, 100) },
         .remote = remote(p.at_b, 0));
    expect_done(p.a, WRITE);
    assert_holds(p.at_b, 0, read_only->data, 100);
}

/* Refuses the input as it is, and restores it. */
static void assert_bad_region(Region *region,
                              const struct hca_key_context *good)
{
    assert_status(region_create(region), BAD_PARAMETER);
    memcpy(region->input, good, key_input_length(good));
}

TEST(key, bad_parameters)
{
    Card *card = card_new(NULL);
    Region *region = region_prepare(card, 6 * KiB, ACCESS_ALL);
    g_autofree struct hca_key_context *good =
        g_memdup2(region->input, key_input_length(region->input));

    region->input->type = UINT8_MAX;
    assert_bad_region(region, good);
    region->input->access = HCA_ACCESS_REMOTE_WRITE;
    assert_bad_region(region, good);
    region->input->access = HCA_ACCESS_REMOTE_ATOMIC;
    assert_bad_region(region, good);
    region->input->log_page_size = HCA_LOG_PAGE_SIZE - 1;
    assert_bad_region(region, good);
    region->input->log_page_size = HCA_MAX_LOG_PAGE_SIZE + 1;
    assert_bad_region(region, good);
    region->input->first_byte = HCA_PAGE_SIZE;
    assert_bad_region(region, good);
    region->input->length = 8 * KiB;
    assert_bad_region(region, good);
    region->input->iova = UINT64_MAX - 100;
    assert_bad_region(region, good);
    region->input->capacity = 1;
    assert_bad_region(region, good);
    region->input->capacity = card->caps.max_key_pages + 1;
    assert_bad_region(region, good);
    region->input->entries[1] += 64;
    assert_bad_region(region, good);

    region->input->pd++;
    assert_status(region_create(region), BAD_HANDLE);
    expect_broken(card, "live-handle");
    region->input->pd--;
    assert_status(region_create(region), OK);
}
