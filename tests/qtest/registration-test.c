/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fast registration, invalidation, re-registration and device memory. */
#include "driver/driver.h"

#define LENGTH 10000
#define CAPACITY 3

/* Describes a prepared region, which takes the key with a new key byte. */
static struct hca_wqe_register registration(Region *region, uint32_t key)
{
    const struct hca_key_context *input = region->input;
    size_t size = input->pages * sizeof(__le64);
    void *list = vm_alloc(region->card->vm, size, sizeof(__le64));

    memcpy(list, input->entries, size);
    region->key = key + 1;
    return (struct hca_wqe_register){
        .key = region->key,
        .access = input->access,
        .iova = input->iova,
        .length = input->length,
        .page_list = vm_address(region->card->vm, list),
        .pages = input->pages,
        .first_byte = input->first_byte,
        .log_page_size = input->log_page_size,
    };
}

static Region *register_as(Qp *qp, uint32_t key, uint32_t access)
{
    Region *region = region_prepare(qp->card, LENGTH, access);

    post(qp, REGISTER, .registration = registration(region, key));
    expect_done(qp, REGISTER);
    return region;
}

static Region *register_new(Qp *qp, uint32_t access)
{
    return register_as(qp, key_new_bare(qp->card, HCA_KEY_FAST, CAPACITY),
                       access);
}

TEST(registration, serves_a_peer_until_it_is_replaced)
{
    Pair p = pair_privileged();
    uint32_t key = key_new_bare(p.b->card, HCA_KEY_FAST, CAPACITY);
    Region *first;
    Region *second;

    cites("fast-registration");
    assert_denied(&p, (struct hca_wqe_remote){ .key = key }, 1);
    first = register_as(p.b, key, ACCESS_ALL);
    assert_reaches(&p, remote(first, 0), LENGTH, first, 0);
    assert_denied(&p, remote(first, 1), LENGTH);

    second = register_as(p.b, first->key, ACCESS_ALL);
    assert_reaches(&p, remote(second, 5), 9000, second, 5);
    assert_denied(&p, remote(first, 0), 1);
}

TEST(registration, between_requests_of_one_doorbell)
{
    Pair p = pair_privileged();
    Region *from = region_prepare(p.a->card, LENGTH, 0);
    uint32_t key = key_new_bare(p.a->card, HCA_KEY_FAST, CAPACITY);
    Request use = { .opcode = HCA_WQE_WRITE, .remote = remote(p.at_b, 0) };

    cites("fast-registration");
    qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_REGISTER,
                                      .registration = registration(from, key),
                                      .unsignaled = true });
    use.sge[0] = sge(from, 0, LENGTH);
    qp_write_request(p.a, &use);
    cites("local-invalidate");
    qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_INVALIDATE,
                                      .invalidate_key = from->key });
    qp_post(p.a, &use);
    expect_done(p.a, WRITE);
    expect_done(p.a, INVALIDATE);
    expect_send_error(p.a, LOCAL_PROTECTION);
    assert_holds(p.at_b, 0, from->data, LENGTH);
}

TEST(registration, refused)
{
    Pair p = pair_privileged();
    Card *card = p.a->card;
    Region *region = region_prepare(card, LENGTH, ACCESS_ALL);
    struct hca_wqe_register good =
        registration(region, key_new_bare(card, HCA_KEY_FAST, CAPACITY));
    struct hca_wqe_register bad[8];
    Pair plain = pair_looped(card, HCA_QP_RC);
    uint32_t key;

    cites("fast-registration");
    for (unsigned i = 0; i < ARRAY_SIZE(bad); i++) {
        bad[i] = good;
    }
    bad[0].key = p.at_a->key;
    bad[1].key = key_new_bare(card, HCA_KEY_FAST, CAPACITY - 1);
    bad[2].pages--;
    bad[3].pages = UINT32_MAX;
    bad[4].page_list = NOWHERE;
    bad[5].log_page_size = HCA_MAX_LOG_PAGE_SIZE + 1;
    bad[6].access = HCA_ACCESS_REMOTE_WRITE;
    bad[7].first_byte = HCA_PAGE_SIZE;
    for (unsigned i = 0; i < ARRAY_SIZE(bad); i++) {
        post(p.a, REGISTER, .registration = bad[i]);
        pair_expect_failure(&p, HCA_CQE_KEY_OPERATION);
    }
    post(plain.a, REGISTER, .registration = good);
    expect_send_error(plain.a, LOCAL_OPERATION);
    post(p.a, REGISTER, .registration = good);
    expect_done(p.a, REGISTER);

    assert_status(key_create_bare(card, HCA_KEY_FAST, 0, &key), BAD_PARAMETER);
    assert_status(key_create_bare(card, HCA_KEY_FAST,
                                  card->caps.max_fast_pages + 1, &key),
                  BAD_PARAMETER);
}

TEST(registration, local_invalidate)
{
    Pair p = pair_privileged();
    Region *region = register_new(p.b, ACCESS_ALL);

    cites("local-invalidate");
    for (int i = 0; i < 2; i++) {
        post(p.b, INVALIDATE, .invalidate_key = region->key + 1);
        expect_done(p.b, INVALIDATE);
    }
    assert_denied(&p, remote(region, 0), 1);

    post(p.a, INVALIDATE, .invalidate_key = p.at_a->key);
    pair_expect_failure(&p, HCA_CQE_KEY_OPERATION);
    pair_exchange(&p, 100);
}

static void send_invalidating(Pair *p, uint32_t key)
{
    post_recv(p->b, sge(p->at_b, 0, 3000));
    post(p->a, SEND_INVALIDATE, .sge = { sge(p->at_a, 0, 3000) },
         .invalidate_key = key);
}

TEST(registration, remote_invalidate)
{
    Pair p = pair_privileged();
    Region *region = register_new(p.b, ACCESS_ALL);
    const uint32_t refused[] = {
        region->key + 1,
        p.at_b->key,
        register_new(p.b, HCA_ACCESS_LOCAL_WRITE)->key,
    };
    struct hca_cqe cqe;

    cites("remote-invalidate");
    for (unsigned i = 0; i < ARRAY_SIZE(refused); i++) {
        send_invalidating(&p, refused[i]);
        expect_recv_error(p.b, KEY_OPERATION);
        pair_expect_failure(&p, HCA_CQE_REMOTE_ACCESS);
    }
    assert_reaches(&p, remote(region, 0), 10, region, 0);

    send_invalidating(&p, region->key);
    expect_done(p.a, SEND_INVALIDATE);
    cqe = expect_received(p.b, 3000);
    g_assert_cmphex(cqe.flags, ==, HCA_CQE_INVALIDATED);
    g_assert_cmphex(cqe.invalidated_key, ==, region->key);
    assert_holds(p.at_b, 0, p.at_a->data, 3000);
    assert_denied(&p, remote(region, 0), 1);
}

TEST(registration, modified_whole)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.b->card;
    Region *small = region_new(card, 100, ACCESS_ALL);
    Region *large = region_prepare(card, 50000, ACCESS_ALL);

    cites("key-modify");
    large->input->length += HCA_PAGE_SIZE;
    assert_status(key_modify(small->handle, large), BAD_PARAMETER);
    assert_reaches(&p, remote(small, 0), 100, small, 0);

    large->input->length -= HCA_PAGE_SIZE;
    assert_status(key_modify(small->handle, large), OK);
    assert_reaches(&p, remote(large, 0), 50000, large, 0);
    assert_denied(&p, remote(small, 0), 1);

    assert_status(
        key_modify(key_new_bare(card, HCA_KEY_FAST, 1) >> HCA_KEY_HANDLE_SHIFT,
                   large),
        BAD_PARAMETER);
}

TEST(registration, modified_without_its_pages)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.b->card;
    Region *region = region_new(card, LENGTH, 0);
    struct hca_key_context *input = region->input;

    cites("key-modify");
    assert_denied(&p, remote(region, 0), 1);
    *input = (struct hca_key_context){
        .pd = card->pd,
        .type = HCA_KEY_PAGED,
        .key_byte = 1,
        .access = ACCESS_ALL,
    };
    assert_status(key_modify(region->handle, region), OK);
    assert_reaches(&p, remote(region, 0), LENGTH, region, 0);

    input->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
    assert_status(key_modify(region->handle, region), OK);
    assert_denied(&p, remote(region, 0), 1);
    assert_status(command_on(card, HCA_CMD_FREE_PD, input->pd), BUSY);
    expect_broken(card, "destroy-order");
}

TEST(registration, device_memory)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.b->card;
    QPCIBar bar = qpci_iomap(card->pci, HCA_BAR_MEMORY, NULL);
    struct hca_key_context input = {
        .pd = card->pd,
        .type = HCA_KEY_DEVICE_MEMORY,
        .access = ACCESS_ALL | HCA_ACCESS_ZERO_BASED,
        .length = 101,
        .first_byte = card->caps.device_memory - 100,
    };
    struct hca_wqe_remote target = { .address = 1 };
    uint8_t expected[100] = { 0 };
    uint8_t seen[100];

    cites("device-memory");
    assert_status(key_create(card, &input, &target.key), BAD_PARAMETER);
    input.length = 100;
    assert_status(key_create(card, &input, &target.key), OK);
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 98) }, .remote = target);
    expect_done(p.a, WRITE);
    assert_denied(&p, target, 100);
    memcpy(expected + 1, p.at_a->data, 98);
    qpci_memread(card->pci, bar, input.first_byte, seen, sizeof(seen));
    g_assert_cmpmem(seen, sizeof(seen), expected, sizeof(expected));

    qpci_memwrite(card->pci, bar, input.first_byte + 7, "hello", 5);
    post_recv(p.a, sge(p.at_a, 0, 5));
    post(p.b, SEND, .sge = { { 7, 5, target.key } });
    expect_received(p.a, 5);
    assert_holds(p.at_a, 0, "hello", 5);
}
