/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: its Ethernet port, and the way of frames through it. */
#include "driver/control.h"
#include "driver/cx4_devx.h"
#include "driver/cx4_nic.h"
#include "driver/migration.h"

static void expect_in_use(Cx4 *cx, uint16_t opcode, Field object)
{
    g_assert_cmphex(cx4_call(cx, opcode, FIELDS(object)), ==, CX4_BUSY);
    expect_broken(cx->card, "destroy-order");
}

TEST(cx4, nic_vport)
{
    Cx4 *cx = nic_new().cx;

    must(cx, MODIFY_NIC_VPORT_CONTEXT, { 0x60, 32, 1 << 6 | 1 << 1 },
         { 0x800 + 0x130, 16, 9022 }, { 0x800 + 0x1f, 1, 1 });
    refused(cx, BAD_PARAMETER, MODIFY_NIC_VPORT_CONTEXT, { 0x60, 32, 1 << 6 },
            { 0x800 + 0x130, 16, 1 });
    must(cx, QUERY_NIC_VPORT_CONTEXT);
    assert_field(cx->output, BODY(0x130, 16), 9022);
    assert_field(cx->output, BODY(0x1f, 1), 1);
    assert_field(cx->output, BODY(0x7b0, 48), 0x0200000000c4);

    must(cx, SET_ROCE_ADDRESS, { 0x40, 16, 3 },
         { BODY(64, 64), 0xffff0a000001 }, { BODY(0x90, 48), 0x0200000000c4 },
         { BODY(0xd8, 8), 2 });
    refused(cx, BAD_PARAMETER, SET_ROCE_ADDRESS, { 0x40, 16, 1000 });
    must(cx, QUERY_ROCE_ADDRESS, { 0x40, 16, 3 });
    assert_field(cx->output, BODY(64, 64), 0xffff0a000001);
    assert_field(cx->output, BODY(0xd8, 8), 2);
    refused(cx, BAD_OPCODE, CREATE_DCT);
    expect_broken(cx->card, "command-opcode");
}

TEST(cx4, frames_are_sent)
{
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    uint32_t tis = must(cx, CREATE_TIS, { DOMAIN_NUMBER, nic.domain });
    Cx4Qp *sq = nic_queue_new(cx, tis);
    uint8_t *frame =
        memcpy(cx4_buffer(cx, FRAME), nic_frame_to(7)->bytes, FRAME);
    const WireFrame *sent;

    must(cx, MODIFY_TIS, { NUMBER, tis }, { CHANGES, 1 });
    /* The first two bytes are inline. */
    submit(sq, SEND, 3, { SEGMENT(1, 96, 32), 2 << 16 | 0x0200 },
           DATA(2, cx, frame + 2, FRAME - 2));
    cx4_expect_done(sq);
    sent = wire_next(nic.wire);
    g_assert_cmpmem(sent->bytes, sent->length, frame, FRAME);
    must(cx, ACCESS_REG, { MODIFIER, 1 }, { REGISTER_ID, 0x5008 });
    assert_field(cx->output, BODY(64, 64), 1);

    submit(sq, SEND, 3, DATA(2, cx, frame, FRAME),
           { SEGMENT(2, 32, 32), 0x7777 });
    cx4_expect_error(sq, CX4_LOCAL_PROTECTION);
    must(cx, QUERY_SQ, { NUMBER, sq->number });
    assert_field(cx->output, QUEUE_STATE, 3);
    expect_in_use(cx, CX4_DESTROY_TIS, (Field){ NUMBER, tis });
    must(cx, DESTROY_SQ, { NUMBER, sq->number });
    must(cx, DESTROY_TIS, { NUMBER, tis });
    must(cx, DEALLOC_TRANSPORT_DOMAIN, { NUMBER, nic.domain });
}

TEST(cx4, udp_is_segmented)
{
    const size_t headers = 42, mss = 30;
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *sq =
        nic_queue_new(cx, must(cx, CREATE_TIS, { DOMAIN_NUMBER, nic.domain }));
    uint8_t *payload = cx4_buffer(cx, 2 * mss);
    uint8_t *wqe = cx4_enqueue(
        sq, 0x0e, 6,
        FIELDS({ SEGMENT(1, 32, 2), 3 }, { SEGMENT(1, 48, 16), mss },
               { SEGMENT(1, 96, 16), headers }, DATA(5, cx, payload, 2 * mss)));

    memcpy(wqe + 30, nic_frame_to(7)->bytes, headers);
    wqe[30 + 23] = 17;
    cx4_ring_doorbell(sq);
    cx4_expect_done(sq);
    for (size_t i = 0; i < 2; i++) {
        const WireFrame *sent = wire_next(nic.wire);

        g_assert_cmpmem(sent->bytes + headers, sent->length - headers,
                        payload + i * mss, mss);
        g_assert_cmpuint(lduw_be_p(sent->bytes + 16), ==, 28 + mss);
        g_assert_cmpuint(lduw_be_p(sent->bytes + 38), ==, 8 + mss);
    }
}

TEST(cx4, table_outlives_its_groups)
{
    Cx4 *cx = nic_new().cx;
    uint32_t table = nic_table_new(cx, 1), group = nic_group_new(cx, table, 0);

    refused(cx, BUSY, DESTROY_FLOW_TABLE, { TABLE, table });
    expect_broken(cx->card, "destroy-order");
    must(cx, DESTROY_FLOW_GROUP, { TABLE, table }, { 0xc0, 32, group });
    must(cx, DESTROY_FLOW_TABLE, { TABLE, table });
}

TEST(cx4, last_held_port_event_tells_the_state)
{
    const unsigned port_change = 0x09, down = 1;
    Cx4 *cx = nic_new().cx;
    const uint8_t *event = NULL;
    Cx4Ring eq;

    must(cx, DESTROY_EQ, { NUMBER, cx->eq.number });
    eq = cx4_eq_new(cx, 1 << port_change);
    /* Down and up again, more often than the EQ has room for. */
    for (unsigned i = 0; i < 2U << CX4_LOG_RING; i++) {
        inject(cx->card, "link down");
        vm_step(cx->card->vm, SECOND);
        inject(cx->card, "link up");
        vm_step(cx->card->vm, SECOND);
    }
    inject(cx->card, "link down");
    while (cx4_ring_has_entry(cx, &eq)) {
        event = cx4_ring_next(cx, &eq);
        cx4_write(cx, cx->uar * 4 * KiB + 0x48, eq.number << 24 | eq.count);
    }
    g_assert_nonnull(event);
    g_assert_cmpuint(field_of(event, 0x18, 8), ==, down);
}

TEST(cx4, flow_tables)
{
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *chosen = nic_queue_new(cx, 0), *rest = nic_queue_new(cx, 0);
    uint32_t root = nic_table_new(cx, 1), last = nic_table_new(cx, 2);
    uint32_t by_mac = nic_group_new(cx, root, 0xff),
             any = nic_group_new(cx, last, 0);
    uint32_t tir = nic_tir_to(&nic, chosen);

    g_assert_cmphex(nic_set_entry(cx, root, by_mac, 1, 2 << 24 | tir), ==, 0);
    g_assert_cmphex(nic_set_entry(cx, root, by_mac, 1, 2 << 24 | tir), ==,
                    CX4_BAD_RESOURCE_STATE);
    g_assert_cmphex(nic_set_entry(cx, root, by_mac, 4, 2 << 24 | tir), ==,
                    CX4_BAD_PARAMETER);
    g_assert_cmphex(nic_set_entry(cx, last, any, 1, 1 << 24 | root), ==,
                    CX4_BAD_PARAMETER); /* a loop */
    g_assert_cmphex(
        nic_set_entry(cx, last, any, 0, 2 << 24 | nic_tir_to(&nic, rest)), ==,
        0);
    must(cx, MODIFY_FLOW_TABLE, { TABLE, root }, { 0x70, 16, 1 },
         { TABLE_FORWARDS_MISSES, 1 }, { TABLE_MISS, last });
    must(cx, SET_FLOW_TABLE_ROOT, { TABLE, root });
    g_assert_true(vm_reload(cx->card->vm));
    nic_expect_arrival(&nic, chosen, 1);
    nic_expect_arrival(&nic, rest, 2);

    refused(cx, BUSY, DESTROY_FLOW_GROUP, { TABLE, root },
            { 0xc0, 32, by_mac });
    expect_broken(cx->card, "destroy-order");
    expect_in_use(cx, CX4_DESTROY_RQ, (Field){ NUMBER, chosen->number });
    expect_in_use(cx, CX4_DESTROY_TIR, (Field){ NUMBER, tir });
    expect_in_use(cx, CX4_DESTROY_FLOW_TABLE, (Field){ TABLE, last });
    expect_in_use(cx, CX4_DEALLOC_TRANSPORT_DOMAIN,
                  (Field){ NUMBER, nic.domain });
    must(cx, DELETE_FLOW_TABLE_ENTRY, { TABLE, root }, { ENTRY_INDEX, 1 });
    must(cx, DESTROY_TIR, { NUMBER, tir });
    must(cx, DESTROY_RQ, { NUMBER, chosen->number });
    nic_expect_arrival(&nic, rest, 1);
    must(cx, DESTROY_FLOW_GROUP, { TABLE, root }, { 0xc0, 32, by_mac });
    must(cx, DESTROY_FLOW_TABLE, { TABLE, root });
    must(cx, QUERY_RQ, { NUMBER, rest->number });
    assert_field(cx->output, QUEUE_STATE, 1);
}

TEST(cx4, rss)
{
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *even = nic_queue_new(cx, 0), *odd = nic_queue_new(cx, 0);
    uint32_t rqt = must(cx, CREATE_RQT, { 0x1b0, 16, 2 }, { 0x1d0, 16, 1 },
                        { 0x880, 32, odd->number });
    uint32_t tir = must(cx, CREATE_TIR, { DOMAIN_NUMBER, nic.domain },
                        { 0x120, 4, 1 }, { 0x208, 24, rqt });
    uint32_t table = nic_table_new(cx, 1);

    g_assert_cmphex(
        nic_set_entry(cx, table, nic_group_new(cx, table, 0), 0, 2 << 24 | tir),
        ==, 0);
    must(cx, SET_FLOW_TABLE_ROOT, { TABLE, table });
    nic_expect_arrival(&nic, odd, 1);
    refused(cx, BAD_PARAMETER, MODIFY_RQT, { NUMBER, rqt }, { CHANGES, 1 },
            { 0x1d0, 16, 3 });
    must(cx, MODIFY_RQT, { NUMBER, rqt }, { CHANGES, 1 }, { 0x1d0, 16, 2 },
         { 0x880, 32, even->number }, { 0x8a0, 32, odd->number });
    must(cx, MODIFY_TIR, { NUMBER, tir }, { CHANGES, 4 }, { 0x220, 4, 2 },
         { 0x39c, 4, 0xf }, { 0x240, 64, 0x6d5a56da255b0ec2 },
         { 0x280, 64, 0x4167253d43a38fb0 });
    assert_field(nic_expect_arrival(&nic, even, 1), CQE_HASH, 0x51ccc178);
    must(cx, QUERY_RQT, { NUMBER, rqt });
    g_assert_cmpuint(field_of(cx->output, 0x8a0, 32), ==, odd->number);
    must(cx, QUERY_TIR, { NUMBER, tir });
    g_assert_cmpuint(field_of(cx->output, 0x208, 24), ==, rqt);
    expect_in_use(cx, CX4_DESTROY_RQT, (Field){ NUMBER, rqt });
    expect_in_use(cx, CX4_DESTROY_RQ, (Field){ NUMBER, odd->number });
    must(cx, MODIFY_RQT, { NUMBER, rqt }, { CHANGES, 1 }, { 0x1d0, 16, 1 },
         { 0x880, 32, even->number });
    must(cx, DESTROY_RQ, { NUMBER, odd->number });
    must(cx, DELETE_FLOW_TABLE_ENTRY, { TABLE, table });
    must(cx, DESTROY_TIR, { NUMBER, tir });
    must(cx, DESTROY_RQT, { NUMBER, rqt });
    must(cx, DESTROY_RQ, { NUMBER, even->number });
}

static void steer_all_to(const Nic *nic, const Cx4Qp *rq)
{
    Cx4 *cx = nic->cx;
    uint32_t table = nic_table_new(cx, 1);

    must(cx, MODIFY_RQ, { NUMBER, rq->number }, { QUEUE_STATE, 1 });
    g_assert_cmphex(nic_set_entry(cx, table, nic_group_new(cx, table, 0), 0,
                                  2 << 24 | nic_tir_to(nic, rq)),
                    ==, 0);
    must(cx, SET_FLOW_TABLE_ROOT, { TABLE, table });
}

#define WQ_LOG_STRIDES 0x3b4, 4 /* above 9, modulo 16 */
#define WQ_SHIFTED 0x3b8, 1
#define STRIDE ((size_t)64)
#define STRIDES 8
#define FILLER 0x8000

static Cx4Qp *striding_rq_new(const Nic *nic, uint8_t type, bool shifted)
{
    Cx4Qp *rq = cx4_queues_new(nic->cx);

    cx4_describe_wq(rq, 5);
    rq->number =
        must(nic->cx, CREATE_RQ, { QUEUE_CQ, rq->cq.number }, { WQ_TYPE, type },
             { WQ_LOG_STRIDES, 10 }, { WQ_SHIFTED, shifted });
    steer_all_to(nic, rq);
    return rq;
}

static uint8_t *post_strides(Cx4Qp *rq, size_t index, uint16_t next)
{
    uint8_t *buffer = cx4_buffer(rq->cx, STRIDES * STRIDE);

    fields_put(
        rq->receives + 32 * index,
        FIELDS({ 16, 16, next }, DATA(1, rq->cx, buffer, STRIDES * STRIDE)));
    qatomic_store_release(&rq->record[0], cpu_to_be32(++rq->receive_count));
    return buffer;
}

static const uint8_t *send_frame_of(const Nic *nic, uint32_t length)
{
    WireFrame *frame = wire_frame_new(length);

    memcpy(frame->bytes, cx4_buffer(nic->cx, length), length);
    memcpy(frame->bytes, nic_frame_to(1)->bytes, FRAME);
    wire_send(nic->wire, frame);
    return frame->bytes;
}

static void expect_strides(Cx4Qp *rq, uint16_t request, uint16_t first,
                           uint32_t count, uint32_t length)
{
    const uint8_t *cqe = cx4_expect_received(rq, count << 16 | length);

    assert_bits(cqe, 16, 16, request);
    assert_field(cqe, CQE_COUNTER, first);
}

TEST(cx4, frames_share_a_striding_request)
{
    Nic nic = nic_new();
    Cx4Qp *rq = striding_rq_new(&nic, 2, false);
    uint8_t *first = post_strides(rq, 0, 5), *second = post_strides(rq, 5, 1);
    const uint8_t *frame = send_frame_of(&nic, 64);

    expect_strides(rq, 0, 0, 1, 64);
    g_assert_cmpmem(first, 64, frame, 64);
    frame = send_frame_of(&nic, 257);
    expect_strides(rq, 0, 1, 5, 257);
    g_assert_cmpmem(first + STRIDE, 257, frame, 257);
    g_assert_true(vm_reload(nic.cx->card->vm));
    frame = send_frame_of(&nic, 129);
    expect_strides(rq, 0, 6, FILLER | 2, 0);
    expect_strides(rq, 5, 0, 3, 129);
    g_assert_cmpmem(second, 129, frame, 129);

    /* What is left is flushed once, and a reset goes back to request 0. */
    must(nic.cx, MODIFY_RQ, { NUMBER, rq->number }, { 0x40, 4, 1 },
         { QUEUE_STATE, 3 });
    assert_field(cx4_expect_error(rq, CX4_FLUSHED), CQE_LENGTH, 5 << 16);
    must(nic.cx, MODIFY_RQ, { NUMBER, rq->number }, { 0x40, 4, 3 });
    rq->receive_count = 0;
    post_strides(rq, 0, 1);
    must(nic.cx, MODIFY_RQ, { NUMBER, rq->number }, { QUEUE_STATE, 1 });
    send_frame_of(&nic, STRIDES * STRIDE);
    expect_strides(rq, 0, 0, STRIDES, STRIDES * STRIDE);
}

TEST(cx4, cyclic_strides_with_padding)
{
    Nic nic = nic_new();
    Cx4Qp *rq = striding_rq_new(&nic, 3, true);
    uint8_t *buffer = post_strides(rq, 0, 9);
    const uint8_t *frame = send_frame_of(&nic, 63);

    expect_strides(rq, 0, 0, 2, 63);
    g_assert_cmphex(lduw_be_p(buffer), ==, 0);
    g_assert_cmpmem(buffer + 2, 63, frame, 63);
    post_strides(rq, 1, 9);
    send_frame_of(&nic, STRIDES * STRIDE - 1);
    expect_strides(rq, 0, 2, FILLER | 6, 0);
    assert_bits(cx4_expect_error(rq, CX4_LOCAL_LENGTH), 16, 16, 1);
}

TEST(cx4, process_gets_no_queue_that_updates_keys)
{
    Cx4 *cx = cx4_process_new(nic_new().cx, 1);
    Cx4Qp *sq = cx4_devx_queues_new(cx);

    cx4_describe_wq(sq, 6);
    refused(cx, BAD_PARAMETER, CREATE_SQ, { QUEUE_CQ, sq->cq.number },
            { 0x10c, 1, 1 });
    cx4_expect_logged(cx, "reg_umr");
}

/* An RQ that gets all frames. Its CQ compresses, and keeps their sums. */
static Cx4Qp *compressing_rq_new(const Nic *nic)
{
    Cx4 *cx = nic->cx;
    Cx4Qp *rq = cx4_queues_new(cx);

    rq->cq.number = must(cx, CREATE_CQ, { RING_LOG_ENTRIES, CX4_LOG_RING },
                         { RING_UAR, cx->uar }, { CQ_EQ, cx->eq.number },
                         { CQ_RECORD, cx4_address(cx, rq->cq.record) },
                         { PAGE_LIST, cx4_address(cx, rq->cq.entries) },
                         { CQ_COMPRESSION, 4 | 3 });
    cx4_describe_wq(rq, 4);
    rq->number = must(cx, CREATE_RQ, { QUEUE_CQ, rq->cq.number });
    steer_all_to(nic, rq);
    vm_step(cx->card->vm, SECOND);
    return rq;
}

/* Waits until it is in memory, whether or not it has a CQE. */
static void deliver(const Nic *nic, Cx4Qp *rq, uint8_t protocol)
{
    uint8_t *buffer = vm_alloc(nic->cx->card->vm, FRAME, 8);
    WireFrame *frame = nic_frame_to(1);

    frame->bytes[23] = protocol;
    frame->bytes[FRAME - 1] = 1 + rq->receive_count;
    cx4_post_recv(rq, buffer, FRAME);
    wire_send(nic->wire, frame);
    WAIT_UNTIL(qatomic_load_acquire(&buffer[FRAME - 1]));
}

TEST(cx4, close_frames_share_a_cqe)
{
    const uint8_t tcp = 6, udp = 17;
    const unsigned burst = 10;
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *rq = compressing_rq_new(&nic);
    const uint8_t *cqe;
    uint64_t sum;

    deliver(&nic, rq, tcp);
    cqe = cx4_expect_received(rq, FRAME);
    assert_field(cqe, CQE_FORMAT, 0);
    sum = field_of(cqe, CQE_FRAME_SUM);
    for (unsigned i = 0; i < burst; i++) {
        deliver(&nic, rq, tcp);
    }
    g_assert_true(vm_reload(cx->card->vm));
    g_assert_false(cx4_ring_has_entry(cx, &rq->cq));

    /* One of another kind ends the session, and begins the next. */
    deliver(&nic, rq, udp);
    assert_field(cx4_expect_received(rq, burst), CQE_FORMAT, 3);
    for (size_t i = 0; i < burst; i++) {
        const uint8_t *mini =
            rq->cq.entries + (size_t)(i < 8 ? 2 : 9) * CX4_ENTRY + i % 8 * 8;

        g_assert_cmphex(ldq_be_p(mini), ==,
                        (sum + i + 1) << 48 | (i + 1) << 32 | FRAME);
    }
    rq->cq.count += burst - 1;
    g_assert_false(cx4_ring_has_entry(cx, &rq->cq));
    vm_step(cx->card->vm, MILLISECOND);
    assert_field(cx4_expect_received(rq, FRAME), CQE_FORMAT, 0);
}

TEST(cx4, compressed_session_ends_with_the_ring)
{
    const unsigned entries = 1 << CX4_LOG_RING;
    Nic nic = nic_new();
    Cx4Qp *rq = compressing_rq_new(&nic);

    deliver(&nic, rq, 6);
    cx4_expect_received(rq, FRAME);
    for (unsigned i = 0; i < entries; i++) {
        deliver(&nic, rq, 6);
    }
    assert_field(cx4_expect_received(rq, entries - 1), CQE_FORMAT, 3);
}

TEST(cx4, arming_ends_a_compressed_session)
{
    Nic nic = nic_new();
    Cx4 *cx = nic.cx;
    Cx4Qp *rq = compressing_rq_new(&nic);

    for (unsigned i = 0; i < 3; i++) {
        deliver(&nic, rq, 6);
    }
    cx4_expect_received(rq, FRAME);
    stl_be_p(&rq->cq.record[1], 1);
    cx4_write(cx, cx->uar * 4 * KiB + 0x24, rq->cq.number);
    cx4_expect_event(cx, 0, rq->cq.number);
    assert_field(cx4_expect_received(rq, 2), CQE_FORMAT, 3);
}

/* Returns the status. */
static uint8_t create_sq_in_umems(Cx4Qp *sq)
{
    Cx4 *cx = sq->cx;
    uint32_t domain = must(cx, ALLOC_TRANSPORT_DOMAIN);
    uint32_t tis = must(cx, CREATE_TIS, { DOMAIN_NUMBER, domain });

    must(cx, QUERY_TIS, { NUMBER, tis });
    assert_field(cx->output, BODY(0x128, 24), domain);
    sq->requests = sq->receives;
    cx4_describe_wq(sq, 6);
    return cx4_call(cx, CX4_CREATE_SQ,
                    FIELDS({ QUEUE_CQ, sq->cq.number }, { 0x200, 16, 1 },
                           { 0x268, 24, tis }));
}

TEST(cx4, process_needs_the_right_to_send_frames)
{
    Nic nic = nic_new();
    Cx4 *cx = cx4_process_new(nic.cx, 1);
    Cx4Qp *sq = cx4_devx_queues_new(cx);
    uint8_t *frame =
        memcpy(cx4_buffer(cx, FRAME), nic_frame_to(7)->bytes, FRAME);
    const WireFrame *sent;

    g_assert_cmphex(
        create_sq_in_umems(cx4_devx_queues_new(cx4_process_new(nic.cx, 0))), ==,
        CX4_BAD_PARAMETER);
    cx4_expect_logged(cx, "CAP_NET_RAW");
    g_assert_cmphex(create_sq_in_umems(sq), ==, 0);
    sq->number = field_of(cx->output, NUMBER);
    must(cx, MODIFY_SQ, { NUMBER, sq->number }, { QUEUE_STATE, 1 });
    submit(sq, SEND, 3, DATA(2, cx, frame, FRAME));
    cx4_expect_done(sq);
    sent = wire_next(nic.wire);
    g_assert_cmpmem(sent->bytes, sent->length, frame, FRAME);
}

TEST(cx4, process_receives_only_what_the_driver_steers_to_it)
{
    Nic nic = nic_new(), own = nic;
    Cx4 *cx = own.cx = cx4_process_new(nic.cx, 1);
    Cx4Qp *rq = cx4_devx_queues_new(cx), *other = nic_queue_new(nic.cx, 0);
    uint32_t root = nic_table_new(nic.cx, 1),
             group = nic_group_new(nic.cx, root, 0);
    uint32_t table = nic_table_new(cx, 2), any = nic_group_new(cx, table, 0),
             tir;

    own.domain = must(cx, ALLOC_TRANSPORT_DOMAIN);
    cx4_describe_wq(rq, 4);
    rq->number = must(cx, CREATE_RQ, { QUEUE_CQ, rq->cq.number });
    must(cx, MODIFY_RQ, { NUMBER, rq->number }, { QUEUE_STATE, 1 });
    tir = must(cx, CREATE_TIR, { 0x1e8, 24, rq->number }); /* in no domain */
    g_assert_true(vm_reload(cx->card->vm));

    refused(cx, BAD_OPCODE, SET_FLOW_TABLE_ROOT, { TABLE, table });
    refused(cx, BAD_RESOURCE, CREATE_TIS, { DOMAIN_NUMBER, nic.domain });
    refused(cx, BAD_RESOURCE, CREATE_TIR, { DOMAIN_NUMBER, own.domain },
            { 0x1e8, 24, other->number });
    refused(cx, BAD_RESOURCE, CREATE_RQT, { 0x1b0, 16, 1 }, { 0x1d0, 16, 1 },
            { 0x880, 32, other->number });
    g_assert_cmphex(nic_set_entry(cx, root, group, 0, 2 << 24 | tir), ==,
                    CX4_BAD_RESOURCE);
    g_assert_cmphex(
        nic_set_entry(cx, table, any, 0, 2 << 24 | nic_tir_to(&nic, other)), ==,
        CX4_BAD_RESOURCE);
    vm_forgive_rules(cx->card->vm);

    g_assert_cmphex(nic_set_entry(cx, table, any, 0, 2 << 24 | tir), ==, 0);
    g_assert_cmphex(nic_set_entry(nic.cx, root, group, 0, 1 << 24 | table), ==,
                    0);
    must(nic.cx, SET_FLOW_TABLE_ROOT, { TABLE, root });
    nic_expect_arrival(&own, rq, 1);
}
