/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Atomic writes, flushes, and how many answered requests may be in flight. */
#include "driver/driver.h"

static void write_atomically(Pair *p, const Region *to, size_t offset,
                             uint32_t length)
{
    post(p->a, ATOMIC_WRITE, .sge = { sge(p->at_a, 3, length) },
         .remote = remote(to, offset));
}

TEST(answered, atomic_write)
{
    Pair p = pair_new(HCA_QP_RC);
    Region *unwritable =
        region_new(p.b->card, 64, ACCESS_ALL & ~HCA_ACCESS_REMOTE_WRITE);

    cites("atomic-write");
    write_atomically(&p, p.at_b, 8, 8);
    post(p.a, ATOMIC_WRITE, .inline_data = "12345678", .inline_length = 8,
         .remote = remote(p.at_b, 24));
    expect_done(p.a, ATOMIC_WRITE);
    expect_done(p.a, ATOMIC_WRITE);
    assert_holds(p.at_b, 8, p.at_a->data + 3, 8);
    assert_holds(p.at_b, 24, "12345678", 8);

    write_atomically(&p, p.at_b, 44, 8);
    pair_expect_invalid(&p);
    write_atomically(&p, p.at_b, 48, 4);
    pair_expect_failure(&p, HCA_CQE_LOCAL_LENGTH);
    write_atomically(&p, unwritable, 0, 8);
    pair_expect_denied(&p);
}

static void flush(Pair *p, const Region *region, size_t offset,
                  struct hca_wqe_flush what)
{
    post(p->a, FLUSH, .remote = remote(region, offset), .flush = what);
}

TEST(answered, flush)
{
    const struct hca_wqe_flush global = { .length = 5000,
                                          .placement = HCA_FLUSH_GLOBAL };
    const struct hca_wqe_flush both = {
        .placement = HCA_FLUSH_GLOBAL | HCA_FLUSH_PERSISTENT,
        .whole_region = 1,
    };
    Pair p = pair_new(HCA_QP_RC);
    Region *visible =
        region_new(p.b->card, 5000, ACCESS_ALL | HCA_ACCESS_FLUSH_GLOBAL);
    Region *durable = region_new(
        p.b->card, 10, HCA_ACCESS_FLUSH_GLOBAL | HCA_ACCESS_FLUSH_PERSISTENT);

    cites("flush-operation");
    post(p.a, WRITE, .sge = { sge(p.at_a, 0, 5000) },
         .remote = remote(visible, 0), .unsignaled = true);
    flush(&p, visible, 0, global);
    expect_done(p.a, FLUSH);
    assert_holds(visible, 0, p.at_a->data, 5000);
    flush(&p, durable, 99999, both);
    expect_done(p.a, FLUSH);

    flush(&p, visible, 1, global);
    pair_expect_denied(&p);
    flush(&p, visible, 0, both);
    pair_expect_denied(&p);
    flush(&p, p.at_b, 0, global);
    pair_expect_denied(&p);
    flush(&p, visible, 0, (struct hca_wqe_flush){ .length = 1 });
    pair_expect_failure(&p, HCA_CQE_LOCAL_OPERATION);
}

TEST(answered, flush_needs_the_right_of_the_qp)
{
    const struct hca_wqe_flush global = { .placement = HCA_FLUSH_GLOBAL };
    const struct hca_wqe_flush lasting = { .placement = HCA_FLUSH_PERSISTENT };
    Pair p = pair_unconnected(HCA_QP_RC);
    Region *region = region_new(p.b->card, 10, ACCESS_FLUSH);

    cites("qp-access");
    p.b->attributes.access = ACCESS_REMOTE;
    qp_connect(p.a, p.b);
    flush(&p, region, 0, global);
    p.b->attributes.access = HCA_ACCESS_FLUSH_GLOBAL;
    pair_expect_invalid(&p);
    g_assert_cmphex(qp_query(p.b).access, ==, HCA_ACCESS_FLUSH_GLOBAL);
    flush(&p, region, 0, global);
    expect_done(p.a, FLUSH);
    flush(&p, region, 0, lasting);
    pair_expect_invalid(&p);
}

/* Posts a read that b answers only as time passes, and a short one behind it.
 */
static Pair two_reads(uint8_t initiator_depth, uint8_t responder_depth)
{
    Pair p = pair_unconnected(HCA_QP_RC);

    pair_enlarge(&p);
    p.a->attributes.initiator_depth = initiator_depth;
    p.b->attributes.responder_depth = responder_depth;
    p.b->attributes.path.av.static_rate = SLOW_RATE;
    qp_connect(p.a, p.b);
    post(p.a, READ, .sge = { sge(p.at_a, 0, SLOW_LENGTH) },
         .remote = remote(p.at_b, 0));
    post(p.a, READ, .remote = remote(p.at_b, 0));
    return p;
}

static void expect_slow_read(Pair *p)
{
    vm_run_for(p->a->card->vm, 5 * MILLISECOND);
    expect_done(p->a, READ);
    assert_holds(p->at_a, 0, p->at_b->data, SLOW_LENGTH);
}

/* Whether a send behind the reads arrives before the first has ended. */
static bool send_overtakes(Pair *p)
{
    struct hca_cqe cqe;
    bool arrived;

    post_recv(p->b, sge(p->at_b, 0, 0));
    post(p->a, SEND);
    cq_expect_none(p->a->send_cq);
    arrived = cq_poll(p->b->recv_cq, &cqe);
    expect_slow_read(p);
    expect_done(p->a, READ);
    expect_done(p->a, SEND);
    return arrived;
}

TEST(answered, within_the_initiator_depth)
{
    Pair p = two_reads(2, 2);

    cites("read-depth");
    g_assert_true(send_overtakes(&p));
}

TEST(answered, beyond_the_initiator_depth)
{
    Pair p = two_reads(1, 1);

    cites("read-depth");
    g_assert_false(send_overtakes(&p));
}

TEST(answered, beyond_the_responder_depth)
{
    Pair p = two_reads(2, 1);

    cites("read-depth");
    expect_slow_read(&p);
    p.b->attributes.responder_depth = 0;
    pair_expect_invalid(&p);
    post(p.a, READ, .remote = remote(p.at_b, 0));
    pair_expect_invalid(&p);
}
