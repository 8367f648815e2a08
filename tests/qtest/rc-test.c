/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations of a reliable connection. */
#include "driver/driver.h"

#define IMMEDIATE 0x01020304

/* Around the edges of a packet of 1024 bytes, and of a page. */
static const uint32_t lengths[] = {
    0, 1, 3, 1023, 1024, 1025, 4096, 4099, 60001
};

TEST(rc, send)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("send-delivery");
    for (unsigned i = 0; i < ARRAY_SIZE(lengths); i++) {
        pair_exchange(&p, lengths[i]);
    }
}

TEST(rc, write)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("write-delivery");
    for (unsigned i = 0; i < ARRAY_SIZE(lengths); i++) {
        post(p.a, WRITE, .sge = { sge(p.at_a, i, lengths[i]) },
             .remote = remote(p.at_b, 3 * i + 1));
        expect_done(p.a, WRITE);
        assert_holds(p.at_b, 3 * i + 1, p.at_a->data + i, lengths[i]);
        assert_unchanged(p.at_b);
    }
    cq_expect_none(p.b->recv_cq);
}

TEST(rc, read)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("read-delivery");
    for (unsigned i = 0; i < ARRAY_SIZE(lengths); i++) {
        post(p.a, READ, .sge = { sge(p.at_a, i, lengths[i]) },
             .remote = remote(p.at_b, 3 * i + 1));
        g_assert_cmpuint(expect_done(p.a, READ).length, ==, lengths[i]);
        assert_holds(p.at_a, i, p.at_b->data + 3 * i + 1, lengths[i]);
        assert_unchanged(p.at_a);
    }
}

TEST(rc, every_mtu)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("mtu-segmentation");
    for (uint8_t mtu = 1; mtu <= 5; mtu++) {
        p.a->attributes.mtu = mtu;
        p.b->attributes.mtu = mtu;
        p.a->attributes.send_psn = 0;
        p.b->attributes.recv_psn = 0;
        pair_reconnect(&p);
        pair_exchange(&p, 16 * KiB + 1);
        g_assert_cmpuint(qp_query(p.b).recv_psn, ==, (128 >> mtu) + 1);
    }
}

static void move_megabytes(Pair p)
{
    const uint32_t length = 12 * MiB + 5;
    Region *source = region_new(p.a->card, length, 0);
    Region *target = region_new(p.b->card, length, ACCESS_ALL);
    Region *copy = region_new(p.a->card, length, ACCESS_ALL);

    qp_connect(p.a, p.b);
    post(p.a, WRITE, .sge = { sge(source, 0, length) },
         .remote = remote(target, 0));
    post(p.a, READ, .sge = { sge(copy, 0, length) },
         .remote = remote(target, 0));
    expect_done(p.a, WRITE);
    expect_done(p.a, READ);
    assert_holds(target, 0, source->data, length);
    assert_holds(copy, 0, source->data, length);
}

TEST(rc, more_than_the_cable_holds)
{
    move_megabytes(pair_unconnected(HCA_QP_RC));
}

TEST(rc, loopback)
{
    Card *card = card_new(NULL);

    cites("loopback");
    move_megabytes(pair_between(card, card, HCA_QP_RC));
}

TEST(rc, immediate_data)
{
    Pair p = pair_new(HCA_QP_RC);
    struct hca_cqe cqe;

    cites("immediate-data");
    post_recv(p.b, sge(p.at_b, 0, 3000));
    post(p.a, SEND_IMMEDIATE, .sge = { sge(p.at_a, 0, 3000) },
         .immediate = IMMEDIATE);
    expect_done(p.a, SEND_IMMEDIATE);
    cqe = expect_received(p.b, 3000);
    g_assert_cmphex(cqe.flags, ==, HCA_CQE_IMMEDIATE);
    g_assert_cmphex(cqe.immediate, ==, IMMEDIATE);
    assert_holds(p.at_b, 0, p.at_a->data, 3000);

    /* A write takes a receive, and leaves its buffer alone. */
    post_recv(p.b, sge(p.at_b, 4000, 10));
    post(p.a, WRITE_IMMEDIATE, .sge = { sge(p.at_a, 0, 3000) },
         .remote = remote(p.at_b, 8000), .immediate = IMMEDIATE + 1);
    expect_done(p.a, WRITE_IMMEDIATE);
    cqe = expect_success(p.b, p.b->recv_cq, HCA_CQE_RECV_WRITE);
    g_assert_cmphex(cqe.wqe, ==, RECV_TAG(1));
    g_assert_cmpuint(cqe.length, ==, 3000);
    g_assert_cmphex(cqe.flags, ==, HCA_CQE_IMMEDIATE);
    g_assert_cmphex(cqe.immediate, ==, IMMEDIATE + 1);
    assert_holds(p.at_b, 8000, p.at_a->data, 3000);
}

TEST(rc, scatter_and_gather)
{
    Pair p = pair_new(HCA_QP_RC);
    const size_t count = p.a->card->caps.max_sges;
    Request send = { .opcode = HCA_WQE_SEND };
    Scatter scatter = { 0 };
    g_autoptr(GByteArray) message = g_byte_array_new();
    size_t offset = 0;

    /* The pieces grow on one side and shrink on the other. */
    cites("scatter-gather");
    for (size_t i = 0; i < count; i++) {
        send.sge[i] = sge(p.at_a, 2000 * (count - i), 41 * i + 1);
        scatter.sge[i] = sge(p.at_b, 2001 * i, 41 * (count - 1 - i) + 1);
        g_byte_array_append(message, p.at_a->data + 2000 * (count - i),
                            send.sge[i].length);
    }
    ring_post_recv(&p.b->recv_ring, p.b->record, &scatter);
    qp_post(p.a, &send);
    expect_done(p.a, SEND);
    expect_received(p.b, message->len);
    for (size_t i = 0; i < count; i++) {
        assert_holds(p.at_b, 2001 * i, message->data + offset,
                     scatter.sge[i].length);
        offset += scatter.sge[i].length;
    }

    post(p.a, READ, .sge = { sge(p.at_a, 5000, 1500), sge(p.at_a, 1, 700) },
         .remote = remote(p.at_b, 0));
    expect_done(p.a, READ);
    assert_holds(p.at_a, 5000, p.at_b->data, 1500);
    assert_holds(p.at_a, 1, p.at_b->data + 1500, 700);
}

TEST(rc, inline_data)
{
    Pair p = pair_unconnected(HCA_QP_RC);
    const uint16_t most = p.a->card->caps.max_inline;

    cites("inline-data");
    p.a->attributes.mtu = 1;
    p.b->attributes.mtu = 1;
    qp_connect(p.a, p.b);
    post_recv(p.b, sge(p.at_b, 0, most));
    post(p.a, SEND, .inline_data = p.at_a->data, .inline_length = most);
    post(p.a, WRITE, .inline_data = "hello", .inline_length = 5,
         .remote = remote(p.at_b, 2000));
    expect_done(p.a, SEND);
    expect_done(p.a, WRITE);
    expect_received(p.b, most);
    assert_holds(p.at_b, 0, p.at_a->data, most);
    assert_holds(p.at_b, 2000, "hello", 5);
}

TEST(rc, nothing_is_checked_of_nothing)
{
    Pair p = pair_new(HCA_QP_RC);
    const struct hca_sge empty = { .address = NOWHERE, .key = 0xbad };
    const struct hca_wqe_remote nowhere = { .address = NOWHERE, .key = 0xbad };

    cites("zero-length");
    post(p.a, WRITE, .remote = nowhere);
    post(p.a, READ, .sge = { empty }, .remote = nowhere);
    expect_done(p.a, WRITE);
    expect_done(p.a, READ);

    post_recv(p.b, empty, sge(p.at_b, 0, 10));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 4), empty, sge(p.at_a, 4, 6) });
    expect_received(p.b, 10);
    assert_holds(p.at_b, 0, p.at_a->data, 10);
}

static void assert_atomic(Pair *p, uint8_t opcode, struct hca_wqe_atomic atomic,
                          uint64_t before, uint64_t after)
{
    region_write(p->at_b, 16, &before, sizeof(before));
    qp_post(p->a, &(Request){ .opcode = opcode,
                              .sge = { sge(p->at_a, 3, 8) },
                              .remote = remote(p->at_b, 16),
                              .atomic = atomic });
    g_assert_cmpuint(expect_success(p->a, p->a->send_cq, opcode).length, ==, 8);
    assert_holds(p->at_a, 3, &before, sizeof(before));
    assert_holds(p->at_b, 16, &after, sizeof(after));
}

TEST(rc, atomics)
{
    const uint64_t value = 0x1122334455667788;
    Pair p = pair_new(HCA_QP_RC);

    cites("atomic-operations");
    assert_atomic(&p, HCA_WQE_FETCH_ADD, (struct hca_wqe_atomic){ 0x100, 0 },
                  value, value + 0x100);
    assert_atomic(&p, HCA_WQE_FETCH_ADD, (struct hca_wqe_atomic){ 3, 0 },
                  UINT64_MAX, 2);
    assert_atomic(&p, HCA_WQE_COMPARE_SWAP, (struct hca_wqe_atomic){ 7, value },
                  value, 7);
    assert_atomic(&p, HCA_WQE_COMPARE_SWAP, (struct hca_wqe_atomic){ 7, value },
                  value ^ 1ULL << 63, value ^ 1ULL << 63);
}

TEST(rc, a_full_queue_keeps_its_order)
{
    Pair p = pair_new(HCA_QP_RC);
    const uint32_t entries = 1 << QP_LOG_ENTRIES;

    /* Each read sees the write before it, and each receive its own send. */
    cites("request-order");
    for (uint32_t i = 0; i < entries / 4; i++) {
        post_recv(p.b, sge(p.at_b, 2000 + 100 * i, 100));
        qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_WRITE,
                                          .flags = HCA_WQE_FENCE,
                                          .sge = { sge(p.at_a, i, 1500) },
                                          .remote = remote(p.at_b, 0) });
        qp_write_request(
            p.a, &(Request){ .opcode = HCA_WQE_READ,
                             .sge = { sge(p.at_a, 2000 * (i + 1), 1500) },
                             .remote = remote(p.at_b, 0) });
        qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_SEND,
                                          .sge = { sge(p.at_a, i, 100) } });
        qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_WRITE });
    }
    qp_submit(p.a);
    for (uint32_t i = 0; i < entries; i++) {
        g_assert_cmpuint(expect_send_error(p.a, SUCCESS).wqe, ==, i);
    }
    for (uint32_t i = 0; i < entries / 4; i++) {
        g_assert_cmphex(expect_received(p.b, 100).wqe, ==, RECV_TAG(i));
        assert_holds(p.at_a, 2000 * (i + 1), p.at_a->data + i, 1500);
        assert_holds(p.at_b, 2000 + 100 * i, p.at_a->data + i, 100);
    }
    assert_holds(p.at_b, 0, p.at_a->data + entries / 4 - 1, 1500);
}

TEST(rc, fence)
{
    Pair p = pair_new(HCA_QP_RC);

    /* The write sends on what the read brings. */
    cites("fence");
    qp_write_request(p.a, &(Request){ .opcode = HCA_WQE_READ,
                                      .sge = { sge(p.at_a, 0, 20000) },
                                      .remote = remote(p.at_b, 0) });
    post(p.a, WRITE, .flags = HCA_WQE_FENCE, .sge = { sge(p.at_a, 0, 20000) },
         .remote = remote(p.at_b, 30000));
    expect_done(p.a, READ);
    expect_done(p.a, WRITE);
    assert_holds(p.at_a, 0, p.at_b->data, 20000);
    assert_holds(p.at_b, 30000, p.at_b->data, 20000);
}

TEST(rc, selective_signalling)
{
    Pair p = pair_new(HCA_QP_RC);

    cites("signalling");
    for (uint32_t i = 0; i < 200; i++) {
        post(p.a, WRITE, .unsignaled = i % 50 != 49,
             .sge = { sge(p.at_a, i, 1) }, .remote = remote(p.at_b, i));
        if (i % 50 == 49) {
            g_assert_cmpuint(expect_done(p.a, WRITE).wqe, ==, i);
            assert_holds(p.at_b, 0, p.at_a->data, i + 1);
        }
    }
    cq_expect_none(p.a->send_cq);

    p.a = qp_prepare(p.a->card, HCA_QP_RC);
    p.a->input->flags = HCA_QP_SIGNAL_ALL;
    assert_status(qp_create(p.a), OK);
    pair_reconnect(&p);
    post(p.a, WRITE, .unsignaled = true);
    expect_done(p.a, WRITE);
}

TEST(rc, doorbell_skipped_while_polled)
{
    /* A thread that polls would ask for doorbells again whenever it rests. */
    Card *card = card_new("poll=off");
    Pair p = pair_between(card, card, HCA_QP_RC);

    /* Behind a send that waits for a receive, others have to wait too. */
    cites("doorbell-skip");
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 0) });
    vm_settle(p.a->card->vm);
    post(p.a, WRITE, .remote = remote(p.at_b, 0));
    WAIT_UNTIL(qatomic_read(&p.a->record->send_polled));
    post(p.a, READ, .remote = remote(p.at_b, 0));

    post_recv(p.b, sge(p.at_b, 0, 0));
    vm_step(p.a->card->vm, MILLISECOND);
    expect_done(p.a, SEND);
    expect_done(p.a, WRITE);
    expect_done(p.a, READ);
    WAIT_UNTIL(!qatomic_read(&p.a->record->send_polled));
}
