/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: the commands on its InfiniBand port, and on RDMA's objects. */
#include "driver/cx4_work.h"
#include "driver/migration.h"
#include "driver/port.h"

TEST(cx4, port)
{
    Cx4 *cx = cx4_new();
    const uint32_t is_sm = 2;

    must(cx, MODIFY_HCA_VPORT_CONTEXT, { BODY(0x200, 32), is_sm },
         { BODY(0x220, 32), is_sm });
    refused(cx, BAD_PARAMETER, MODIFY_HCA_VPORT_CONTEXT,
            { BODY(0x220, 32), 1 << 3 });
    must(cx, QUERY_HCA_VPORT_CONTEXT);
    assert_field(cx->output, BODY(0x11c, 4), PORT_ACTIVE);
    assert_field(cx->output, BODY(0x300, 16), 1);
    assert_field(cx->output, BODY(0x21e, 1), 1);
    must(cx, QUERY_HCA_VPORT_GID);
    assert_field(cx->output, BODY(64, 64), 0x52c4000000000001);
    refused(cx, BAD_PARAMETER, QUERY_HCA_VPORT_GID, { 0x70, 16, 8 });
    must(cx, QUERY_HCA_VPORT_PKEY, { 0x70, 16, 0xffff });
    assert_field(cx->output, BODY(0, 32), 0xffff);
    must(cx, QUERY_VPORT_STATE);
    g_assert_cmpuint(field_of(cx->output, 0x7c, 4), ==, 1);
}

TEST(cx4, port_registers)
{
    Cx4 *cx = cx4_new();
    Cx4Ring eq;

    must(cx, ACCESS_REG, { REGISTER_ID, 0x6001 }, { BODY(0, 32), 0x63783400 });
    must(cx, ACCESS_REG, { MODIFIER, 1 }, { REGISTER_ID, 0x6001 });
    g_assert_cmpstr((char *)cx->output + 16, ==, "cx4");
    must(cx, ACCESS_REG, { REGISTER_ID, 0x5004 }, { BODY(0xf0, 16), 1 });
    refused(cx, BAD_PARAMETER, ACCESS_REG, { REGISTER_ID, 0x5004 });
    must(cx, ACCESS_REG, { MODIFIER, 1 }, { REGISTER_ID, 0x5004 });
    assert_field(cx->output, BODY(0xf0, 16), 1);
    assert_field(cx->output, BODY(0x150, 16), 0x20); /* still EDR */
    refused(cx, BAD_PARAMETER, ACCESS_REG, { MODIFIER, 1 },
            { REGISTER_ID, 0x9999 });
    refused(cx, BAD_PARAMETER, ACCESS_REG, { MODIFIER, 1 },
            { REGISTER_ID, 0x5003 }, { BODY(8, 8), 2 });

    must(cx, DESTROY_EQ, { EQ_NUMBER, cx->eq.number });
    eq = cx4_eq_new(cx, 1 << 9);
    must(cx, ACCESS_REG, { REGISTER_ID, 0x5006 }, { BODY(0x14, 4), 2 },
         { BODY(0x20, 1), 1 });
    g_assert_cmphex(field_of(cx4_ring_next(cx, &eq), 0, 32), ==, 0x090001);
    must(cx, ACCESS_REG, { MODIFIER, 1 }, { REGISTER_ID, 0x5006 });
    assert_field(cx->output, BODY(0x1c, 4), 2);
}

TEST(cx4, states_of_a_qp)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS());
    Field number = { NUMBER, qp->number };

    refused(cx, BAD_RESOURCE_STATE, RTR2RTS_QP, number);
    refused(cx, BAD_PARAMETER, RST2INIT_QP, number, { QP_PORT, 2 });
    must(cx, RST2INIT_QP, number, { QP_PORT, 1 });
    must(cx, INIT2INIT_QP, number, { QP_OPTIONS, 1 << 3 }, { QP_RIGHTS, 7 });
    must(cx, QUERY_QP, number);
    assert_field(cx->output, QP_RIGHTS, 2);
    must(cx, 2RST_QP, number);
    cx4_qp_connect(qp, 77);
    must(cx, RTS2RTS_QP, number, { QP_OPTIONS, 1 << 1 });
    refused(cx, BAD_PARAMETER, RTS2RTS_QP, number, { QP_OPTIONS, 1U << 31 });
    must(cx, QUERY_QP, number);
    assert_field(cx->output, QP_STATE, 3);
    assert_field(cx->output, QP_PEER, 77);
    assert_field(cx->output, QP_RIGHTS, 3);

    cx4_post_recv(qp, cx4_buffer(cx, 8), 8);
    must(cx, 2ERR_QP, number);
    cx4_expect_error(qp, CX4_FLUSHED);
    refused(cx, BUSY, DESTROY_CQ, { NUMBER, qp->cq.number });
    expect_broken(cx->card, "destroy-order");
    must(cx, DESTROY_QP, number);
    must(cx, DESTROY_CQ, { NUMBER, qp->cq.number });
}

TEST(cx4, resetting_a_qp_needs_no_mailbox)
{
    Cx4 *cx = cx4_new();
    Field number = { NUMBER, cx4_qp_new(cx, CX4_RC, FIELDS())->number };

    must(cx, RST2INIT_QP, number, { QP_PORT, 1 });
    cx4_prepare(cx, CX4_2RST_QP, FIELDS(number), CX4_MESSAGE, 16);
    stq_be_p(cx->slot + 0x08, 0); /* the input's first mailbox */
    g_assert_cmphex(cx4_execute(cx), ==, 0);
    must(cx, QUERY_QP, number);
    assert_field(cx->output, QP_STATE, 0);
}

TEST(cx4, unfit_rings)
{
    static const Field flaws[] = {
        { RING_LOG_ENTRIES, 31 }, { RING_LOG_PAGE, 31 }, { PAGE_LIST, 0x1008 },
        { CQ_RECORD, 0x1004 },    { 0x88, 3, 3 }, /* the entries' size */
    };
    Cx4 *cx = cx4_new();

    for (size_t i = 0; i < ARRAY_SIZE(flaws); i++) {
        refused(cx, BAD_PARAMETER, CREATE_CQ, { RING_UAR, cx->uar },
                { CQ_EQ, cx->eq.number }, flaws[i]);
    }
    refused(cx, BAD_INPUT_LENGTH, CREATE_CQ, { RING_UAR, cx->uar },
            { CQ_EQ, cx->eq.number }, { RING_LOG_ENTRIES, 16 });
    refused(cx, BAD_PARAMETER, CREATE_EQ, { RING_UAR, cx->uar },
            { EQ_VECTOR, 4000 });
    vm_forgive_rules(cx->card->vm);
}

TEST(cx4, cq_is_armed_moderated_and_resized)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    Cx4Ring smaller = cx4_ring_new(cx, 2);
    Field number = { NUMBER, qp->cq.number };

    cx4_write(cx, cx->uar * 4 * KiB + 0x24, qp->cq.number);
    submit(qp, NOP, 1);
    cx4_expect_event(cx, 0, qp->cq.number);
    submit(qp, NOP, 1);
    g_assert_false(cx4_ring_has_entry(cx, &cx->eq));

    must(cx, MODIFY_CQ, number, { 0x60, 32, 1 }, { CQ_PERIOD, 99 });
    refused(cx, BAD_PARAMETER, MODIFY_CQ, number, { MODIFIER, 1 },
            { RING_LOG_ENTRIES, 1 });
    must(cx, MODIFY_CQ, number, { MODIFIER, 1 }, { RING_LOG_ENTRIES, 2 },
         { PAGE_LIST, cx4_address(cx, smaller.entries) });
    must(cx, QUERY_CQ, number);
    assert_field(cx->output, RING_LOG_ENTRIES, 2);
    assert_field(cx->output, CQ_PERIOD, 99);
    cx4_expect_done(qp);
    cx4_expect_done(qp);
    assert_field(cx4_ring_next(cx, &qp->cq), CQE_KIND, 5);
    qp->cq.entries = smaller.entries;
    qp->cq.log_entries = 2;
    submit(qp, NOP, 1);
    assert_field(cx4_expect_done(qp), CQE_COUNTER, 2);

    for (int i = 0; i < 5; i++) {
        submit(qp, NOP, 1);
    }
    assert_field(cx4_ring_next(cx, &cx->eq), EQE_TYPE, 0x04);
}

TEST(cx4, shared_receives_follow_their_links)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *srq = cx4_srq_new(cx);
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC,
                           FIELDS({ QP_RECV_TYPE, 1 }, { QP_SRQ, srq->number },
                                  { QP_RECV_CQ, srq->cq.number }));
    uint8_t *from = cx4_buffer(cx, 24), *to = cx4_buffer(cx, 24);
    Field number = { NUMBER, srq->number };

    qp->requests = qp->receives;
    cx4_qp_connect(qp, qp->number);
    for (size_t i = 0; i < 3; i++) {
        cx4_post_shared(srq, to + 8 * i, 8);
    }
    must(cx, MODIFY_RMP, number, { CHANGES, 1 }, { QUEUE_STATE, 1 },
         { WQ_LIMIT, 2 });
    must(cx, QUERY_RMP, number);
    assert_field(cx->output, WQ_LIMIT, 2);
    for (size_t i = 0; i < 3; i++) {
        submit(qp, SEND, 2, DATA(1, cx, from + 8 * i, 8));
        assert_field(cx4_expect_received(srq, 8), CQE_COUNTER, 3 * i);
    }
    g_assert_cmpmem(to, 24, from, 24);
    cx4_expect_event(cx, 0x14, srq->number);
    must(cx, DESTROY_QP, { NUMBER, qp->number });
    must(cx, DESTROY_RMP, number);
}

TEST(cx4, xrc_srq)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *srq = cx4_queues_new(cx);
    uint32_t xrcd = must(cx, ALLOC_XRCD);
    Field number = { NUMBER,
                     must(cx, CREATE_XRC_SRQ, { BODY(0x04, 4), CX4_LOG_WORK },
                          { BODY(0x25, 3), 1 }, { BODY(0x28, 24), xrcd },
                          { BODY(0x48, 24), srq->cq.number },
                          { BODY(0xc8, 24), cx->pd },
                          { BODY(0x140, 64), cx4_address(cx, srq->record) },
                          { PAGE_LIST, cx4_address(cx, srq->receives) }) };

    cx4_post_shared(srq, srq->record, 0);
    must(cx, ARM_XRC_SRQ, number, { 0x70, 16, 1 });
    must(cx, QUERY_XRC_SRQ, number);
    assert_field(cx->output, BODY(0xe0, 16), 1);
    assert_field(cx->output, BODY(0x28, 24), xrcd);
    refused(cx, BAD_RESOURCE, DESTROY_RMP, number);
    expect_broken(cx->card, "live-handle");
    must(cx, DESTROY_XRC_SRQ, number);
    must(cx, DEALLOC_XRCD, { NUMBER, xrcd });
}

TEST(cx4, srq_limit_fits_its_ring)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *srq = cx4_queues_new(cx);

    refused(cx, BAD_PARAMETER, CREATE_RMP, { QUEUE_STATE, 1 },
            { WQ_PD, cx->pd }, { WQ_RECORD, cx4_address(cx, srq->record) },
            { WQ_LOG_STRIDE, 5 }, { WQ_LOG_ENTRIES, CX4_LOG_WORK },
            { WQ_LIMIT, (1 << CX4_LOG_WORK) + 1 },
            { PAGE_LIST, cx4_address(cx, srq->receives) });
}

TEST(cx4, only_its_own_page_rings_an_eq)
{
    const unsigned arm = 0x40, update = 0x48;
    Cx4 *cx = cx4_new();
    uint32_t other = must(cx, ALLOC_UAR);

    g_assert_true(vm_reload(cx->card->vm));
    cx4_write(cx, other * 4 * KiB + update, cx->eq.number << 24);
    expect_broken(cx->card, "doorbell-owner");
    cx4_write(cx, other * 4 * KiB + arm, cx->eq.number << 24);
    expect_broken(cx->card, "doorbell-owner");
    cx4_write(cx, cx->uar * 4 * KiB + arm, cx->eq.number << 24);
    refused(cx, BUSY, DEALLOC_UAR, { NUMBER, cx->uar });
    expect_broken(cx->card, "destroy-order");
}

TEST(cx4, counters)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    uint32_t set = must(cx, ALLOC_Q_COUNTER);
    uint8_t *buffer = cx4_buffer(cx, 8);

    must(cx, RTS2RTS_QP, { NUMBER, qp->number }, { QP_OPTIONS, 1 << 25 },
         { QP_COUNTER_SET, set });
    submit(qp, WRITE, 3, REMOTE(1, cx, buffer), DATA(2, cx, buffer, 8));
    cx4_expect_done(qp);
    for (int writes = 1; writes >= 0; writes--) {
        must(cx, QUERY_Q_COUNTER, { 0xf8, 8, set }, { 0xc0, 1, 1 });
        assert_field(cx->output, BODY(0, 32), writes);
    }
    must(cx, QUERY_VPORT_COUNTER);
    assert_field(cx->output, BODY(0x100, 64), 2); /* the write and its ACK */
    must(cx, DEALLOC_Q_COUNTER, { NUMBER, set });
}

TEST(cx4, solicited_completion_outlasts_a_resize)
{
    const uint32_t solicited_only = 1 << 24;
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_loop_new(cx);
    Cx4Ring smaller = cx4_ring_new(cx, 2);

    cx4_post_recv(qp, cx4_buffer(cx, 1), 1);
    submit(qp, SEND, 1, { SEGMENT(0, 0x5e, 1), 1 });
    vm_settle(cx->card->vm);
    must(cx, MODIFY_CQ, { NUMBER, qp->cq.number }, { MODIFIER, 1 },
         { RING_LOG_ENTRIES, 2 },
         { PAGE_LIST, cx4_address(cx, smaller.entries) });
    /* The driver's count has moved by one too. */
    stl_be_p(qp->cq.record + 1, solicited_only | 1);
    cx4_write(cx, cx->uar * 4 * KiB + 0x24, qp->cq.number);
    cx4_expect_event(cx, 0, qp->cq.number);
}
