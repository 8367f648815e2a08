/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory windows. */
#include "driver/driver.h"

#define BINDABLE (HCA_ACCESS_LOCAL_WRITE | HCA_ACCESS_BIND)
#define OFFSET 4000
#define LENGTH 300

static struct hca_wqe_bind binding(uint32_t window, const Region *region)
{
    return (struct hca_wqe_bind){
        .key = window + 1,
        .access = HCA_ACCESS_REMOTE_WRITE,
        .address = region->iova + OFFSET,
        .length = LENGTH,
        .region_key = region->key,
    };
}

/* Returns how a peer names the window's first byte. */
static struct hca_wqe_remote bind_window(Qp *qp, struct hca_wqe_bind request)
{
    post(qp, BIND, .bind = request);
    expect_done(qp, BIND);
    return (struct hca_wqe_remote){
        .address = request.access & HCA_ACCESS_ZERO_BASED ? 0 : request.address,
        .key = request.key,
    };
}

static Region *bindable(Card *card)
{
    return region_new(card, OFFSET + 2 * LENGTH, BINDABLE);
}

static Pair second_connection(const Pair *first)
{
    Pair p = pair_between(first->a->card, first->b->card, HCA_QP_RC);

    qp_connect(p.a, p.b);
    return p;
}

static void assert_bind_refused(Pair *p, struct hca_wqe_bind request)
{
    post(p->a, BIND, .bind = request);
    pair_expect_failure(p, HCA_CQE_KEY_OPERATION);
}

TEST(window, grants_its_range_and_rights_only)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *region = bindable(p.b->card);
    uint32_t key = key_new_bare(p.b->card, HCA_KEY_WINDOW_1, 0);
    struct hca_wqe_remote window = bind_window(p.b, binding(key, region));
    struct hca_wqe_remote before = window;

    cites("window-bind");
    assert_reaches(&p, window, LENGTH, region, OFFSET);
    assert_denied(&p, window, LENGTH + 1);
    before.address--;
    assert_denied(&p, before, 1);
    assert_denied(&p, remote(region, OFFSET), 1);
    post(p.a, READ, .sge = { sge(p.at_a, 0, 1) }, .remote = window);
    pair_expect_denied(&p);

    post(p.b, SEND, .sge = { { window.address, 1, window.key } });
    expect_send_error(p.b, LOCAL_PROTECTION);
}

TEST(window, holds_its_region)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.b->card;
    Region *region = bindable(card);
    uint32_t key = key_new_bare(card, HCA_KEY_WINDOW_1, 0);
    struct hca_wqe_remote window = bind_window(p.b, binding(key, region));

    cites("window-bind");
    assert_status(key_destroy(card, region->key), BUSY);
    assert_status(key_modify(region->handle, region), BUSY);
    assert_status(key_destroy(card, key), OK);
    assert_denied(&p, window, 1);
    assert_status(key_destroy(card, region->key), OK);
}

TEST(window, bind_refused)
{
    Pair p = pair_new(HCA_QP_RC);
    Card *card = p.a->card;
    uint32_t key = key_new_bare(card, HCA_KEY_WINDOW_1, 0);
    Region *foreign = region_prepare(card, OFFSET + LENGTH, BINDABLE);
    struct hca_wqe_bind good = binding(key, bindable(card));
    struct hca_wqe_bind bad[] = {
        good,
        good,
        good,
        good,
        binding(key, p.at_a),
        binding(key, region_new(card, OFFSET + LENGTH, HCA_ACCESS_BIND)),
    };

    cites("window-bind");
    bad[0].length += LENGTH + 1;
    bad[1].region_key++;
    bad[2].key = p.at_a->key;
    bad[3].access |= HCA_ACCESS_ZERO_BASED;
    for (unsigned i = 0; i < ARRAY_SIZE(bad); i++) {
        assert_bind_refused(&p, bad[i]);
    }
    foreign->input->pd = command_alloc(card, HCA_CMD_ALLOC_PD);
    assert_status(region_create(foreign), OK);
    assert_bind_refused(&p, binding(key, foreign));
    bind_window(p.a, good);
}

TEST(window, type_1)
{
    Pair p = pair_new(HCA_QP_RC);
    Pair other = second_connection(&p);
    Card *card = p.b->card;
    Region *first = bindable(card);
    Region *second = bindable(card);
    struct hca_wqe_remote old = bind_window(
        p.b, binding(key_new_bare(card, HCA_KEY_WINDOW_1, 0), first));
    struct hca_wqe_remote window;

    cites("window-type-1");
    assert_reaches(&other, old, LENGTH, first, OFFSET);
    window = bind_window(p.b, binding(old.key, second));
    assert_denied(&p, old, 1);
    assert_status(key_destroy(card, first->key), OK);

    post(other.b, INVALIDATE, .invalidate_key = window.key);
    expect_send_error(other.b, KEY_OPERATION);
    assert_reaches(&p, window, LENGTH, second, OFFSET);
    bind_window(p.b, (struct hca_wqe_bind){ .key = window.key });
    assert_denied(&p, window, 1);
    assert_status(key_destroy(card, second->key), OK);
}

TEST(window, type_2)
{
    Pair p = pair_new(HCA_QP_RC);
    Pair other = second_connection(&p);
    Card *card = p.b->card;
    Region *region = bindable(card);
    struct hca_wqe_bind request =
        binding(key_new_bare(card, HCA_KEY_WINDOW_2, 0), region);
    struct hca_wqe_remote window;

    cites("window-type-2");
    request.access |= HCA_ACCESS_ZERO_BASED;
    window = bind_window(p.b, request);
    assert_denied(&other, window, 1);
    post(other.b, BIND, .bind = request);
    expect_send_error(other.b, KEY_OPERATION);
    assert_reaches(&p, window, LENGTH, region, OFFSET);

    post(p.b, INVALIDATE, .invalidate_key = window.key);
    expect_done(p.b, INVALIDATE);
    assert_denied(&p, window, 1);

    bind_window(p.b, request);
    assert_status(key_destroy(card, region->key), BUSY);
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, p.b->handle), OK);
    assert_status(key_destroy(card, region->key), OK);
}

TEST(window, invalidated_by_its_own_peer_only)
{
    Pair p = pair_new(HCA_QP_RC);
    Pair other = second_connection(&p);
    uint32_t key = key_new_bare(p.b->card, HCA_KEY_WINDOW_2, 0);
    struct hca_wqe_remote window =
        bind_window(p.b, binding(key, bindable(p.b->card)));

    cites("remote-invalidate");
    post_recv(other.b, sge(other.at_b, 0, 0));
    post(other.a, SEND_INVALIDATE, .invalidate_key = window.key);
    expect_send_error(other.a, REMOTE_ACCESS);

    post_recv(p.b, sge(p.at_b, 0, 0));
    post(p.a, SEND_INVALIDATE, .invalidate_key = window.key);
    expect_done(p.a, SEND_INVALIDATE);
    g_assert_cmphex(expect_received(p.b, 0).invalidated_key, ==, window.key);
    assert_denied(&p, window, 1);
}
