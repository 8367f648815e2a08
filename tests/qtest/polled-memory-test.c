/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a guest sees that polls memory while the device accesses it. */
#include "driver/cx4_work.h"
#include "driver/driver.h"
#include "driver/iommu.h"
#include "driver/paged.h"
#include "driver/raw.h"
#include "driver/watch.h"

#define PAGE ((size_t)HCA_PAGE_SIZE)
#define AREA (4 * PAGE)

/* Of each size class of memcpy(), aligned or not. One crosses a page. */
static const struct {
    uint32_t offset;
    uint32_t length;
} messages[] = {
    { 0, 2 },       { 8, 4 },       { 16, 8 },      { 32, 12 },   { 64, 16 },
    { 96, 24 },     { 131, 30 },    { 192, 64 },    { 264, 100 }, { 389, 300 },
    { 1024, 1000 }, { 3003, 2500 }, { 8200, 4104 },
};

static Region *area_new(Card *card)
{
    Region *region = region_prepare_paged(card, AREA, ACCESS_ALL, 12, 0);

    assert_status(region_create(region), OK);
    return region;
}

/* Each goes from 3 bytes further on in `from`, to its offset in `to`. */
static void write_messages(Pair *p, uint8_t opcode, Region *from, Region *to)
{
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
        uint32_t at = messages[i].offset, length = messages[i].length;
        bool reads = opcode == HCA_WQE_READ;

        if (opcode == HCA_WQE_SEND) {
            post_recv(p->b, sge(to, at, length));
        }
        qp_write_request(
            p->a, &(Request){
                      .opcode = opcode,
                      .unsignaled = i + 1 < ARRAY_SIZE(messages),
                      .sge = { reads ? sge(to, at, length)
                                     : sge(from, at + 3, length) },
                      .remote = reads ? remote(from, at + 3) : remote(to, at),
                  });
    }
}

static void check_stores(Card *card, uint8_t opcode)
{
    Pair p = pair_looped(card, HCA_QP_RC);
    Region *from = area_new(card), *to = area_new(card);
    Watch *watch;

    cites("dma-stores");
    write_messages(&p, opcode, from, to);
    watch = watch_stores(card->vm, to->data, AREA);
    qp_submit(p.a);
    expect_completion(p.a, p.a->send_cq, HCA_CQE_SUCCESS);
    watch_end(watch);
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
        uint32_t at = messages[i].offset, length = messages[i].length;

        assert_holds(to, at, from->data + at + 3, length);
        assert_stored_once(watch, at, length);
    }
}

static void check_loads(Card *card)
{
    Pair p = pair_looped(card, HCA_QP_RC);
    Region *from = area_new(card), *to = area_new(card);
    Watch *watch;

    cites("dma-words");
    write_messages(&p, HCA_WQE_READ, from, to);
    watch = watch_and_change(card->vm, from->data, AREA);
    qp_submit(p.a);
    expect_completion(p.a, p.a->send_cq, HCA_CQE_SUCCESS);
    watch_end(watch);
    for (size_t i = 0; i < ARRAY_SIZE(messages); i++) {
        uint32_t at = messages[i].offset;

        assert_loaded_singly(from->data + at + 3, to->data + at,
                             messages[i].length);
    }
    region_ignore(from, 0, AREA);
    region_ignore(to, 0, AREA);
}

TEST(polled, writes)
{
    check_stores(card_new(NULL), HCA_WQE_WRITE);
}

TEST(polled, sends)
{
    check_stores(card_new(NULL), HCA_WQE_SEND);
}

TEST(polled, read_responses)
{
    check_stores(card_new(NULL), HCA_WQE_READ);
}

TEST(polled, sources)
{
    check_loads(card_new(NULL));
}

TEST(polled, behind_vt_d)
{
    Card *card = iommu_new("")->card;

    check_stores(card, HCA_WQE_WRITE);
    check_loads(card);
}

TEST(polled, atomics)
{
    Card *card = card_new(NULL);
    Pair p = pair_looped(card, HCA_QP_RC);
    Region *area = area_new(card);
    uint64_t *words = (uint64_t *)area->data;
    const uint64_t operand = 0x0102030405060708;
    const uint64_t expected[] = { words[0] + operand, words[0], operand };
    Watch *watch = watch_stores(card->vm, words, sizeof(expected));

    post(p.a, FETCH_ADD, .sge = { sge(area, 8, 8) }, .remote = remote(area, 0),
         .atomic.swap_or_add = operand);
    post(p.a, ATOMIC_WRITE, .inline_data = &operand, .inline_length = 8,
         .remote = remote(area, 16));
    expect_done(p.a, FETCH_ADD);
    expect_done(p.a, ATOMIC_WRITE);
    watch_end(watch);
    assert_holds(area, 0, expected, sizeof(expected));
    for (size_t at = 0; at < sizeof(expected); at += sizeof(*words)) {
        assert_stored_once(watch, at, sizeof(*words));
    }
}

TEST(polled, completions)
{
    Card *card = card_new(NULL);
    Pair p = pair_looped(card, HCA_QP_RC);
    Watch *watch = watch_stores(card->vm, ring_entry(&p.b->recv_cq->ring, 0),
                                sizeof(struct hca_cqe));

    post_recv(p.b, sge(p.at_b, 0, 0));
    post(p.a, SEND);
    expect_done(p.a, SEND);
    watch_end(watch);
    expect_received(p.b, 0);
    assert_stored_once(watch, 0, sizeof(struct hca_cqe));
}

TEST(polled, cx4_completions_and_payloads)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint8_t *from = cx4_buffer(cx, 24), *to = cx4_buffer(cx, 24);
    Watch *watch = watch_stores(cx->card->vm, qp->cq.entries, CX4_ENTRY);

    submit(qp, NOP, 1);
    watch_await(watch, CX4_ENTRY - 1);
    watch_end(watch);
    cx4_expect_done(qp);
    assert_stored_once(watch, 0, CX4_ENTRY);

    watch = watch_stores(cx->card->vm, to, 24);
    submit(qp, WRITE, 3, REMOTE(1, cx, to), DATA(2, cx, from, 24));
    cx4_expect_done(qp);
    watch_end(watch);
    g_assert_cmpmem(to, 24, from, 24);
    assert_stored_once(watch, 0, 24);
}

/* A write-back of what the device had read would undo the changes. */
TEST(polled, mailbox_of_a_failed_command)
{
    Card *card = card_new(NULL);
    const struct hca_handle none = { .handle = 0xabcdef };
    Command command = command_prepare(card, 0, HCA_CMD_QUERY_QP, &none,
                                      sizeof(none), HCA_MAILBOX_DATA);
    Watch *watch = watch_and_change(card->vm, command.outputs->reserved, 8);

    command_submit(&command);
    g_assert_cmpuint(command_wait(&command), !=, HCA_STATUS_OK);
    watch_end(watch);
    expect_broken(card, "live-handle");
    assert_never_stored(watch);
}

TEST(polled, datagram_ends_last)
{
    Card *card = card_new(NULL);
    Pair p = pair_looped(card, HCA_QP_UD);
    struct hca_wqe_datagram to = datagram_to(p.b);
    Watch *watch;

    to.av.flags = HCA_AV_GRH;
    memcpy(to.av.dgid, port_gid(card, 1, 0).gid, sizeof(to.av.dgid));
    post_recv(p.b, sge(p.at_b, 0, GRH_SIZE + 64));
    watch = watch_stores(card->vm, p.at_b->data, GRH_SIZE + 64);
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 64) }, .datagram = to);
    expect_received(p.b, GRH_SIZE + 64);
    watch_end(watch);
    region_ignore(p.at_b, 0, GRH_SIZE);
    assert_holds(p.at_b, GRH_SIZE, p.at_a->data, 64);
    assert_stored_once(watch, 0, GRH_SIZE + 64);
}

TEST(polled, stripped_frame_ends_last)
{
    Card *card = raw_card_new("");
    Raw *from = raw_new(card), *to = raw_new_listener(card);
    RawFrame *plain = frame_with(.length = 100);
    Watch *watch;

    assert_status(raw_set_options(to, HCA_RAW_STRIP_VLAN), OK);
    post_recv(to->qp, sge(to->buffer, 0, RAW_BUFFER));
    watch = watch_stores(card->vm, to->buffer->data, plain->length);
    raw_post(from, frame_with(.length = 100, .tags = { 5 }), (Request){ 0 });
    expect_received(to->qp, plain->length);
    watch_end(watch);
    assert_holds(to->buffer, 0, plain->bytes, plain->length);
    assert_stored_once(watch, 0, plain->length);
}

/* The packet comes again when the page is there, so none of it may land now. */
TEST(polled, packet_that_lacks_a_page)
{
    Pair p = pair_unconnected(HCA_QP_RC);
    Region *absent = paged_new(p.b->card, 1);
    uint32_t token;

    cites("dma-stores");
    p.a->attributes.rnr_retries = 7;
    qp_connect(p.a, p.b);
    post_recv(p.b, sge(p.at_b, 0, 64), sge(absent, 0, 64));
    post(p.a, SEND, .sge = { sge(p.at_a, 0, 128) });
    token = fault_expect(p.b, HCA_FAULT_RESPONDER, absent, 0, 1, true);
    assert_unchanged(p.at_b);
    paged_map(absent, 0, 1, WRITABLE);
    qp_resume(p.b, token, 0);
    vm_step(p.a->card->vm, MILLISECOND);
    expect_received(p.b, 128);
    assert_holds(p.at_b, 0, p.at_a->data, 64);
    assert_holds(absent, 0, p.at_a->data + 64, 64);
}
