/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: user contexts, and the queues that processes make in umems. */
#include "driver/cx4_devx.h"
#include "driver/migration.h"
#include "qemu/cutils.h"

#define PAGE ((size_t)4096)
#define LONG 5000
#define SHARED_CONTEXT 0xffff
#define COUNTER_SET 0xf8, 8

#define foreign(cx, name, ...)                                     \
    (cx4_prepare(cx, CX4_##name, FIELDS(__VA_ARGS__), CX4_MESSAGE, \
                 CX4_MESSAGE),                                     \
     expect_foreign(cx))

static void expect_foreign(Cx4 *cx)
{
    g_assert_cmphex(cx4_execute(cx), ==, CX4_BAD_RESOURCE);
    cx4_expect_logged(cx, "not its user context's");
}

TEST(cx4, user_contexts)
{
    Cx4 *cx = cx4_new();
    Field first = { CONTEXT_ID, 1 };
    uint32_t pd, uar, set;

    refused(cx, BAD_RESOURCE, QUERY_HCA_CAP, first);
    cx4_expect_logged(cx, "uid names no user context");
    g_assert_cmpuint(must(cx, CREATE_UCTX), ==, 1);
    g_assert_cmpuint(must(cx, CREATE_UCTX), ==, 2);
    refused(cx, BAD_PARAMETER, CREATE_UCTX, { UCTX_RIGHTS, 2 });
    refused(cx, BAD_RESOURCE, NOP, { CONTEXT_ID, 0xfffe });
    must(cx, QUERY_LAG, first);
    assert_field(cx->output, NUMBER, 0);

    /* Each kind of possession keeps it alive. */
    pd = must(cx, ALLOC_PD, first);
    g_assert_true(vm_reload(cx->card->vm));
    refused(cx, BUSY, DESTROY_UCTX, { NUMBER, 1 });
    must(cx, DEALLOC_PD, first, { NUMBER, pd });
    uar = must(cx, ALLOC_UAR, first);
    refused(cx, BUSY, DESTROY_UCTX, { NUMBER, 1 });
    must(cx, DEALLOC_UAR, first, { NUMBER, uar });
    set = must(cx, ALLOC_Q_COUNTER, first);
    refused(cx, BUSY, DESTROY_UCTX, { NUMBER, 1 });
    must(cx, DEALLOC_Q_COUNTER, first, { NUMBER, set });
    must(cx, DESTROY_UCTX, { NUMBER, 1 });
    refused(cx, BAD_RESOURCE, ALLOC_PD, first);
    vm_forgive_rules(cx->card->vm);
}

TEST(cx4, process_may_not_give_the_drivers_commands)
{
    static const uint16_t opcodes[] = {
        CX4_TEARDOWN_HCA, CX4_DISABLE_HCA,
        CX4_MANAGE_PAGES, CX4_CREATE_EQ,
        CX4_DESTROY_EQ,   CX4_ACCESS_REG,
        CX4_MAD_IFC,      CX4_MODIFY_HCA_VPORT_CONTEXT,
        CX4_CREATE_UCTX,  CX4_DESTROY_UCTX,
    };
    Cx4 *cx = cx4_process_new(cx4_new(), 0);

    for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++) {
        g_assert_cmphex(cx4_call(cx, opcodes[i], FIELDS()), ==, CX4_BAD_OPCODE);
        expect_broken(cx->card, "privilege");
    }
    refused(cx, BAD_PARAMETER, QUERY_HCA_VPORT_CONTEXT, { OTHER_VPORT, 1 });
    expect_broken(cx->card, "privilege");
}

TEST(cx4, queues_in_umems_carry_data_and_migrate)
{
    Cx4 *driver = cx4_new(), *cx = cx4_process_new(driver, 0);
    Cx4Qp *qp = cx4_devx_loop_new(cx, FIELDS());
    uint8_t *from = cx4_buffer(cx, LONG), *to = cx4_buffer(cx, LONG);

    cx4_post_recv(qp, to, LONG);
    cx4_write(cx, cx->uar * PAGE + 0x24, qp->cq.number);
    cx4_enqueue(qp, WQE_SEND, 2, FIELDS(DATA(1, cx, from, LONG)));
    vm_migrate(cx->card->vm);
    cx4_ring_doorbell(qp);
    cx4_expect_received(qp, LONG);
    cx4_expect_done(qp);
    g_assert_cmpmem(to, LONG, from, LONG);
    cx4_expect_event(cx, 0, qp->cq.number);
    must(cx, QUERY_CQ, { NUMBER, qp->cq.number });
    assert_field(cx->output, CQ_RECORD, 0);
}

/* Its two pages lie apart, and in the other order. */
TEST(cx4, ring_starts_within_its_umem)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    uint8_t *pages = vm_alloc(cx->card->vm, 2 * PAGE, PAGE);
    uint64_t address = cx4_address(cx, pages);
    uint32_t umem =
        must(cx, CREATE_UMEM, { UMEM_PAGE_COUNT, 2 }, { UMEM_FIRST_BYTE, 64 },
             { UMEM_PAGE(0), (address + PAGE) | UMEM_WRITABLE },
             { UMEM_PAGE(1), address | UMEM_WRITABLE });
    Cx4Qp *qp = cx4_queues_new(cx);

    cx4_describe_cq(cx, &qp->cq);
    qp->cq.number =
        must(cx, CREATE_CQ, { CQ_UMEM, umem }, { CQ_UMEM_OFFSET, PAGE - 128 });
    cx4_describe_qp(qp);
    qp->number = must(cx, CREATE_QP);
    cx4_qp_connect(qp, qp->number);
    submit(qp, NOP, 1);
    submit(qp, NOP, 1);
    vm_settle(cx->card->vm);
    assert_field(pages + 2 * PAGE - CX4_ENTRY, CQE_QPN, qp->number);
    assert_field(pages, CQE_COUNTER, 1);
}

TEST(cx4, unfit_umems)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Ring cq = cx4_ring_new(cx, CX4_LOG_RING);
    const struct {
        Field flaw;
        uint8_t status;
        const char *logged;
    } cases[] = {
        { { CQ_UMEM, 0x7777 }, CX4_BAD_RESOURCE, "umem that does not exist" },
        { { CQ_RECORD_UMEM, 0 }, CX4_BAD_RESOURCE, "umem that does not exist" },
        { { CQ_UMEM_OFFSET, 64 }, CX4_BAD_PARAMETER, "beyond its umem" },
        { { CQ_UMEM_OFFSET, UINT64_MAX - 63 },
          CX4_BAD_PARAMETER,
          "beyond its umem" },
        { { RING_LOG_ENTRIES, CX4_LOG_RING + 1 },
          CX4_BAD_PARAMETER,
          "beyond its umem" },
        { { CQ_RECORD, PAGE }, CX4_BAD_PARAMETER, "beyond its umem" },
        { { CQ_UMEM, cx4_umem_new(cx, cq.entries, PAGE, UMEM_READ_ONLY) },
          CX4_BAD_PARAMETER,
          "read-only" },
        { { CQ_UMEM, cx4_umem_new(cx, cq.entries + 8, PAGE, UMEM_WRITABLE) },
          CX4_BAD_PARAMETER,
          "misaligned" },
        { { 0x8b, 1, 1 },
          CX4_BAD_PARAMETER,
          "create-cq of uid 1: cc is not supported" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        cx4_describe_cq(cx, &cq);
        g_assert_cmphex(cx4_call(cx, CX4_CREATE_CQ, FIELDS(cases[i].flaw)), ==,
                        cases[i].status);
        cx4_expect_logged(cx, cases[i].logged);
    }
    refused(cx, BAD_PARAMETER, CREATE_UMEM);
    cx4_expect_logged(cx, "num_of_mtt is out of range");
    refused(cx, BAD_PARAMETER, CREATE_UMEM, { UMEM_PAGE_COUNT, 1 },
            { UMEM_FIRST_BYTE, PAGE });
    refused(cx, BAD_PARAMETER, CREATE_UMEM, { UMEM_PAGE_COUNT, 1 },
            { UMEM_LOG_PAGE, 1 }, { UMEM_PAGE(0), PAGE });
    refused(cx, BAD_INPUT_LENGTH, CREATE_UMEM, { UMEM_PAGE_COUNT, 1000 });
    expect_broken(cx->card, "command-length");
}

static void expect_in_use(Cx4 *cx, uint32_t umem)
{
    refused(cx, BUSY, DESTROY_UMEM, { NUMBER, umem });
    expect_broken(cx->card, "destroy-order");
}

TEST(cx4, umem_outlives_what_lies_in_it)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Ring cq = cx4_ring_new(cx, CX4_LOG_RING);
    uint32_t larger =
        cx4_umem_new(cx, cx4_buffer(cx, 2 * PAGE), 2 * PAGE, UMEM_WRITABLE);
    uint32_t entries, record;

    cx4_describe_cq(cx, &cq);
    entries = field_of(cx->input, CQ_UMEM);
    record = field_of(cx->input, CQ_RECORD_UMEM);
    cq.number = must(cx, CREATE_CQ);
    g_assert_true(vm_reload(cx->card->vm));
    expect_in_use(cx, entries);
    must(cx, MODIFY_CQ, { NUMBER, cq.number }, { MODIFIER, 1 },
         { RING_LOG_ENTRIES, CX4_LOG_RING + 1 }, { CQ_IN_UMEM, 1 },
         { CQ_UMEM, larger });
    must(cx, DESTROY_UMEM, { NUMBER, entries });
    expect_in_use(cx, larger);
    expect_in_use(cx, record);
    must(cx, DESTROY_CQ, { NUMBER, cq.number });
    must(cx, DESTROY_UMEM, { NUMBER, larger });
    must(cx, DESTROY_UMEM, { NUMBER, record });
}

TEST(cx4, process_reaches_no_object_of_another)
{
    Cx4 *driver = cx4_new(), *owner = cx4_process_new(driver, 0),
        *cx = cx4_process_new(driver, 0);
    Cx4Qp *qp = cx4_devx_loop_new(owner, FIELDS()), *srq = cx4_srq_new(owner);
    Cx4Qp *own = cx4_devx_queues_new(cx);
    uint32_t dct = cx4_dct_new(owner, srq), set = must(owner, ALLOC_Q_COUNTER);
    uint32_t umem = cx4_umem_new(owner, qp->receives, PAGE, UMEM_WRITABLE);
    const Field uses[] = {
        { QP_PD, owner->pd },          { QP_PD, driver->pd },
        { QP_UAR, owner->uar },        { QP_SEND_CQ, qp->cq.number },
        { QP_RECV_CQ, qp->cq.number }, { QP_UMEM, umem },
        { QP_RECORD_UMEM, umem },
    };
    const struct {
        uint16_t opcode;
        uint32_t number;
    } commands[] = {
        { CX4_QUERY_QP, qp->number },
        { CX4_2ERR_QP, qp->number },
        { CX4_RTS2RTS_QP, qp->number },
        { CX4_DESTROY_QP, qp->number },
        { CX4_ATTACH_TO_MCG, qp->number },
        { CX4_QUERY_CQ, qp->cq.number },
        { CX4_MODIFY_CQ, qp->cq.number },
        { CX4_DESTROY_CQ, qp->cq.number },
        { CX4_QUERY_RMP, srq->number },
        { CX4_DESTROY_RMP, srq->number },
        { CX4_QUERY_DCT, dct },
        { CX4_DRAIN_DCT, dct },
        { CX4_DESTROY_DCT, dct },
        { CX4_QUERY_MKEY, owner->key >> 8 },
        { CX4_DESTROY_MKEY, owner->key >> 8 },
        { CX4_DESTROY_UMEM, umem },
        { CX4_DEALLOC_PD, owner->pd },
        { CX4_DEALLOC_UAR, owner->uar },
        { CX4_DEALLOC_UAR, driver->uar },
        { CX4_DEALLOC_Q_COUNTER, set },
    };

    g_assert_true(vm_reload(cx->card->vm));
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        cx4_prepare(cx, commands[i].opcode,
                    FIELDS({ NUMBER, commands[i].number }), CX4_MESSAGE,
                    CX4_MESSAGE);
        expect_foreign(cx);
    }
    for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
        cx4_describe_qp(own);
        foreign(cx, CREATE_QP, uses[i]);
    }
    cx4_describe_qp(own);
    foreign(cx, CREATE_QP, { QP_RECV_TYPE, 1 }, { QP_SRQ, srq->number });
    foreign(cx, QUERY_Q_COUNTER, { COUNTER_SET, set });
    cx4_describe_qp(own);
    own->number = must(cx, CREATE_QP);
    foreign(cx, RST2INIT_QP, { NUMBER, own->number }, { QP_PORT, 1 },
            { QP_COUNTER_SET, set });
    submit(qp, NOP, 1);
    cx4_expect_done(qp);
}

TEST(cx4, process_gets_none_of_the_drivers_powers)
{
    static const Field powers[] = { { QP_PRIVILEGED, 1 },
                                    { QP_TYPE, 0x7 },
                                    { QP_TYPE, 0x8 },
                                    { QP_TYPE, 0xc } };
    Cx4 *driver = cx4_new(), *cx = cx4_process_new(driver, 0);
    Cx4Qp *qp = cx4_devx_queues_new(cx);
    uint32_t of_page_faults;

    for (size_t i = 0; i < ARRAY_SIZE(powers); i++) {
        cx4_describe_qp(qp);
        refused(cx, BAD_PARAMETER, CREATE_QP, powers[i]);
        expect_broken(cx->card, "privilege");
    }
    cx4_describe_cq(cx, &qp->cq);
    refused(cx, BAD_PARAMETER, CREATE_CQ, { CQ_EQ, driver->eq.number });
    expect_broken(cx->card, "privilege");
    of_page_faults = cx4_eq_new(driver, 1 << 0x0c).number;
    cx4_describe_cq(cx, &qp->cq);
    refused(cx, BAD_PARAMETER, CREATE_CQ, { CQ_EQ, of_page_faults });
    expect_broken(cx->card, "privilege");
}

TEST(cx4, counter_sets_of_processes)
{
    Cx4 *driver = cx4_new(), *cx = cx4_process_new(driver, 0);
    uint32_t shared =
                 must(driver, ALLOC_Q_COUNTER, { CONTEXT_ID, SHARED_CONTEXT }),
             own = must(cx, ALLOC_Q_COUNTER);
    Field qp = { NUMBER, cx4_devx_loop_new(cx, FIELDS())->number },
          counts = { QP_OPTIONS, 1 << 25 };

    must(cx, RTS2RTS_QP, qp, counts, { QP_COUNTER_SET, own });
    must(cx, QUERY_Q_COUNTER, { COUNTER_SET, own });
    refused(cx, BUSY, DEALLOC_Q_COUNTER, { NUMBER, own });
    expect_broken(cx->card, "destroy-order");
    must(cx, RTS2RTS_QP, qp, counts, { QP_COUNTER_SET, shared });
    must(cx, DEALLOC_Q_COUNTER, { NUMBER, own });
    foreign(cx, QUERY_Q_COUNTER, { COUNTER_SET, shared });
}

TEST(cx4, qp_leaves_a_counter_set_that_the_driver_frees)
{
    Cx4 *driver = cx4_new(), *cx = cx4_process_new(driver, 0);
    uint32_t shared =
        must(driver, ALLOC_Q_COUNTER, { CONTEXT_ID, SHARED_CONTEXT });
    Field qp = { NUMBER, cx4_devx_loop_new(cx, FIELDS())->number };

    must(cx, RTS2RTS_QP, qp, { QP_OPTIONS, 1 << 25 },
         { QP_COUNTER_SET, shared });
    must(driver, DEALLOC_Q_COUNTER, { NUMBER, shared });
    g_assert_cmpuint(must(cx4_process_new(driver, 0), ALLOC_Q_COUNTER), ==,
                     shared);
    must(cx, QUERY_QP, qp);
    assert_field(cx->output, QP_COUNTER_SET, 0);
}

TEST(cx4, refused_multicast_group_is_logged)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Field qp = { NUMBER, cx4_devx_loop_new(cx, FIELDS())->number };

    refused(cx, BAD_PARAMETER, ATTACH_TO_MCG, qp);
    cx4_expect_logged(cx, "of uid 1: multicast_gid");
}

/* Its links all lead to entry 0. */
TEST(cx4, cyclic_rmp)
{
    const size_t entries = 1 << CX4_LOG_WORK;
    Cx4 *driver = cx4_new(), *cx = cx4_process_new(driver, 0);
    Cx4Qp *rmp = cx4_devx_queues_new(cx), *qp;
    uint8_t *from = cx4_buffer(cx, 2 * entries),
            *to = cx4_buffer(cx, 2 * entries);
    const uint8_t *event;

    cx4_describe_wq(rmp, 5);
    rmp->number = must(cx, CREATE_RMP, { QUEUE_STATE, 1 }, { WQ_LIMIT, 1 });
    qp = cx4_devx_loop_new(cx,
                           FIELDS({ QP_RECV_TYPE, 1 }, { QP_SRQ, rmp->number },
                                  { QP_RECV_CQ, rmp->cq.number }));
    qp->requests = qp->receives;
    for (size_t i = 0; i < 2 * entries; i++) {
        fields_put(rmp->receives,
                   FIELDS(DATA(2 * (i % entries) + 1, cx, to + i, 1)));
        stl_be_p(rmp->record, i + 1);
        submit(qp, SEND, 2, DATA(1, cx, from + i, 1));
        assert_field(cx4_expect_received(rmp, 1), CQE_COUNTER, i);
        cx4_expect_done(qp);
        g_assert_true(i != entries || vm_reload(cx->card->vm));
    }
    g_assert_cmpmem(to, 2 * entries, from, 2 * entries);
    event = cx4_ring_next(driver, &driver->eq);
    assert_field(event, EQE_TYPE, 0x14);
    assert_field(event, EQE_ROLE, 1);
    must(cx, 2ERR_QP, { NUMBER, qp->number });
    cx4_expect_event(driver, 0x13, qp->number);
}

static void assert_untouched(const uint8_t *buffer)
{
    g_assert_true(buffer_is_zero(buffer, PAGE));
}

TEST(cx4, short_data_comes_in_the_cqe)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Qp *qp = cx4_devx_loop_new(
        cx, FIELDS({ QP_RECEIVES_IN_CQE, 2 }, { QP_ANSWERS_IN_CQE, 0x22 }));
    uint8_t *from = cx4_buffer(cx, 33),
            *to = vm_alloc(cx->card->vm, PAGE, PAGE);
    uint64_t before = ldq_le_p(from);
    const uint8_t *cqe;

    g_assert_true(vm_reload(cx->card->vm));
    cx4_post_recv(qp, to, 33);
    submit(qp, SEND, 2, DATA(1, cx, from, 32));
    cqe = cx4_expect_received(qp, 32);
    assert_field(cqe, CQE_FORMAT, 1);
    g_assert_cmpmem(cqe, 32, from, 32);
    assert_field(cx4_expect_done(qp), CQE_FORMAT, 0);
    submit(qp, READ, 3, REMOTE(1, cx, from), DATA(2, cx, to, 32));
    cqe = cx4_expect_done(qp);
    assert_field(cqe, CQE_FORMAT, 1);
    g_assert_cmpmem(cqe, 32, from, 32);
    submit(qp, FETCH_ADD, 4, REMOTE(1, cx, from), { SEGMENT(2, 0, 64), 1 },
           DATA(3, cx, to, 8));
    cqe = cx4_expect_done(qp);
    g_assert_cmphex(ldq_be_p(cqe), ==, before);
    assert_untouched(to);

    /* Too long for entries of 64 bytes, and without a completion */
    cx4_post_recv(qp, to, 33);
    submit(qp, SEND, 2, DATA(1, cx, from, 33));
    assert_field(cx4_expect_received(qp, 33), CQE_FORMAT, 0);
    cx4_expect_done(qp);
    g_assert_cmpmem(to, 33, from, 33);
    submit(qp, READ, 3, { SEGMENT(0, 0x5c, 2), 0 }, REMOTE(1, cx, from),
           DATA(2, cx, to + 64, 8));
    submit(qp, NOP, 1);
    assert_field(cx4_expect_done(qp), CQE_FORMAT, 0);
    g_assert_cmpmem(to + 64, 8, from, 8);

    /* The receive is still checked. */
    cx4_post_recv(qp, to, 7);
    submit(qp, SEND, 2, DATA(1, cx, from, 8));
    cx4_expect_error(qp, 0x01);
}

/* libmlx5 would hand its bytes to the program in the wire's order. */
TEST(cx4, atomic_of_a_verbs_qp_is_answered_in_memory)
{
    Cx4 *cx = cx4_new();
    Cx4Qp *qp = cx4_qp_new(cx, CX4_RC, FIELDS({ QP_ANSWERS_IN_CQE, 0x11 }));
    uint8_t *word = cx4_buffer(cx, 8), *old = cx4_buffer(cx, 8);

    cx4_qp_connect(qp, qp->number);
    submit(qp, FETCH_ADD, 4, REMOTE(1, cx, word), DATA(3, cx, old, 8));
    assert_field(cx4_expect_done(qp), CQE_FORMAT, 0);
    g_assert_cmpmem(old, 8, word, 8);
    submit(qp, READ, 3, REMOTE(1, cx, word), DATA(2, cx, old, 8));
    assert_field(cx4_expect_done(qp), CQE_FORMAT, 1);
}

TEST(cx4, wide_cqe_holds_64_bytes)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Qp *qp = cx4_queues_new(cx);
    uint8_t *from = cx4_buffer(cx, 64),
            *to = vm_alloc(cx->card->vm, PAGE, PAGE);
    const uint8_t *entries = qp->cq.entries;

    cx4_describe_cq(cx, &qp->cq);
    qp->cq.number =
        must(cx, CREATE_CQ, { CQ_WIDE, 1 }, { RING_LOG_ENTRIES, 5 });
    cx4_describe_qp(qp);
    qp->number = must(cx, CREATE_QP, { QP_RECEIVES_IN_CQE, 2 },
                      { QP_ANSWERS_IN_CQE, 0x22 });
    cx4_qp_connect(qp, qp->number);
    cx4_post_recv(qp, to, 64);
    submit(qp, SEND, 2, DATA(1, cx, from, 64));
    submit(qp, READ, 3, REMOTE(1, cx, from), DATA(2, cx, to, 64));
    WAIT_UNTIL(!(qatomic_load_acquire(&entries[6 * CX4_ENTRY - 1]) & 1));
    for (size_t i = 0; i <= 4; i += 4) {
        g_assert_cmpmem(entries + i * CX4_ENTRY, 64, from, 64);
        assert_field(entries + (i + 1) * CX4_ENTRY, CQE_FORMAT, 2);
    }
    assert_untouched(to);
}

TEST(cx4, xrc_srq_in_umems)
{
    Cx4 *cx = cx4_process_new(cx4_new(), 0);
    Cx4Qp *srq = cx4_devx_queues_new(cx);
    uint32_t umem = cx4_umem_new(cx, srq->receives, PAGE, UMEM_READ_ONLY);
    uint32_t xrcd = must(cx, ALLOC_XRCD);
    uint32_t number = must(
        cx, CREATE_XRC_SRQ, { BODY(0x04, 4), CX4_LOG_WORK },
        { BODY(0x25, 3), 1 }, { BODY(0x28, 24), xrcd }, { BODY(0x47, 1), 1 },
        { BODY(0x48, 24), srq->cq.number }, { BODY(0x60, 32), umem },
        { BODY(0xc8, 24), cx->pd }, { BODY(0x140, 64), PAGE - 8 },
        { CQ_IN_UMEM, 1 }, { CQ_UMEM, umem });

    expect_in_use(cx, umem);
    must(cx, DESTROY_XRC_SRQ, { NUMBER, number });
    must(cx, DESTROY_UMEM, { NUMBER, umem });
}
