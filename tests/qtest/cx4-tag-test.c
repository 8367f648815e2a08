/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-cx4: tag matching. hca-verbs has the cases that a program can make. */
#include "driver/control.h"
#include "driver/cx4_work.h"
#include "driver/migration.h"

#define HEADER 16
#define LONG 5000
#define XRQ_WQ(bit, width) 0x480 + (bit), width
#define XRQ_LOG_TAGS 0x180, 4
#define XRQ_LIMIT XRQ_WQ(0x30, 16)
#define ARM_LIMIT 0x70, 16
#define CQE_EVENT 0x148, 8
#define CQE_BUFFER 0x150, 16

enum {
    ADD = 1,
    REMOVE = 2
};
enum {
    RENDEZVOUS = 1,
    FINISHED = 2,
    EAGER = 3
};
enum {
    MATCHED = 1,
    DELIVERED = 2,
    UNEXPECTED = 3,
    ADDED = 5,
    CANCELLED = 0xc,
};

typedef struct Tagged {
    Cx4 *cx;
    Cx4Qp *srq;
    Cx4Qp *list; /* changes the SRQ's list */
    Cx4Qp *sender;
    uint32_t receiver;
    uint8_t *message;
    uint8_t *buffer;
} Tagged;

static void describe_xrq(Cx4Qp *srq)
{
    Cx4 *cx = srq->cx;

    fields_put(cx->input,
               FIELDS({ 0x94, 4, 1 }, { 0xc8, 24, srq->cq.number },
                      { XRQ_LOG_TAGS, 2 }, { XRQ_WQ(0x48, 24), cx->pd },
                      { XRQ_WQ(0x80, 64), cx4_address(cx, srq->record) },
                      { XRQ_WQ(0x10c, 4), 5 },
                      { XRQ_WQ(0x11b, 5), CX4_LOG_WORK },
                      { 0xa80, 64, cx4_address(cx, srq->receives) }));
}

static Cx4Qp *list_qp_new(const Tagged *t)
{
    Cx4Qp *qp = cx4_qp_new(
        t->cx, CX4_RC, FIELDS({ QP_RECV_TYPE, 1 }, { QP_SRQ, t->srq->number }));

    qp->requests = qp->receives;
    cx4_qp_connect(qp, qp->number);
    return qp;
}

static Tagged tagged_new(void)
{
    Tagged t = { .cx = cx4_new() };
    Cx4Qp *receiver;

    t.srq = cx4_queues_new(t.cx);
    describe_xrq(t.srq);
    t.srq->number = must(t.cx, CREATE_XRQ);
    t.list = list_qp_new(&t);
    t.sender = cx4_qp_new(t.cx, CX4_RC, FIELDS());
    receiver = cx4_qp_new(t.cx, CX4_RC,
                          FIELDS({ QP_RECV_TYPE, 1 }, { QP_SRQ, t.srq->number },
                                 { QPC(0x50, 1), 1 }, { QPC(0x18, 4), 1 }));
    receiver->waits_for_rnr = true;
    cx4_qp_connect(receiver, t.sender->number);
    cx4_qp_connect(t.sender, receiver->number);
    t.receiver = receiver->number;
    t.message = cx4_buffer(t.cx, HEADER + LONG);
    t.buffer = cx4_buffer(t.cx, LONG);
    return t;
}

static const uint8_t *expect_tag(Tagged *t, unsigned event, unsigned index)
{
    const uint8_t *cqe = cx4_ring_next(t->cx, &t->srq->cq);

    assert_field(cqe, CQE_EVENT, event);
    assert_field(cqe, CQE_BUFFER, index);
    return cqe;
}

/* It asks for a completion in the SRQ's CQ alone, and gives the count. */
#define CHANGE(operation, index, handled)                        \
    { SEGMENT(0, 0x5c, 2), 0 }, { SEGMENT(1, 0, 4), operation }, \
        { SEGMENT(1, 8, 2), 3 }, { SEGMENT(1, 16, 16), index },  \
    {                                                            \
        SEGMENT(1, 48, 16), handled                              \
    }

static void add(Tagged *t, uint64_t tag, unsigned next, unsigned handled)
{
    submit(t->list, TAGS, 4, CHANGE(ADD, next, handled),
           { SEGMENT(2, 0, 64), tag }, { SEGMENT(2, 64, 64), UINT64_MAX },
           DATA(3, t->cx, t->buffer, LONG));
}

static void send_tagged(Tagged *t, uint8_t opcode, uint64_t tag,
                        uint32_t length)
{
    t->message[0] = opcode;
    stq_be_p(t->message + 8, tag);
    submit(t->sender, SEND, 2, DATA(1, t->cx, t->message, length));
}

static uint8_t *offer(Tagged *t, uint32_t key)
{
    uint8_t *data = cx4_buffer(t->cx, LONG);

    stq_be_p(t->message + 16, cx4_address(t->cx, data));
    stl_be_p(t->message + 24, key);
    stl_be_p(t->message + 28, LONG);
    return data;
}

TEST(cx4_tags, list_and_counts_are_saved)
{
    Tagged t = tagged_new();

    cx4_post_shared(t.srq, cx4_buffer(t.cx, 64), 64);
    add(&t, 7, 3, 0);
    expect_tag(&t, ADDED, 0);
    send_tagged(&t, EAGER, 8, 20);
    expect_tag(&t, UNEXPECTED, 0);
    add(&t, 8, 1, 0);
    assert_bits(expect_tag(&t, ADDED, 3), 32, 16, 1);
    g_assert_true(vm_reload(t.cx->card->vm));
    must(t.cx, QUERY_XRQ, { NUMBER, t.srq->number });
    assert_bits(t.cx->output, 0x190, 48, 0x000100000001);
    assert_number(shown_row(t.cx->card, "srqs", NULL, NULL), "tags", 2);

    send_tagged(&t, EAGER, 7, HEADER + LONG);
    g_assert_cmpmem(expect_tag(&t, MATCHED, 0), HEADER, t.message, HEADER);
    assert_field(expect_tag(&t, DELIVERED, 0), CQE_LENGTH, LONG);
    g_assert_cmpmem(t.buffer, LONG, t.message + HEADER, LONG);
}

/* The peer has no receive at first, so the last step waits. */
TEST(cx4_tags, rendezvous_is_saved)
{
    Tagged t = tagged_new();
    uint8_t *data = offer(&t, t.cx->key), *answer = cx4_buffer(t.cx, 32);

    add(&t, 7, 1, 0);
    send_tagged(&t, RENDEZVOUS, 7, 40);
    cx4_expect_done(t.sender);
    expect_tag(&t, ADDED, 0);
    expect_tag(&t, MATCHED, 0);
    assert_field(expect_tag(&t, DELIVERED, 0), CQE_LENGTH, LONG);
    g_assert_cmpmem(t.buffer, LONG, data, LONG);
    g_assert_true(vm_reload(t.cx->card->vm));
    cx4_post_recv(t.sender, answer, 32);
    vm_step(t.cx->card->vm, MILLISECOND / 10);
    cx4_expect_received(t.sender, 32);
    t.message[0] = FINISHED;
    g_assert_cmpmem(answer, 32, t.message, 32);
}

TEST(cx4_tags, failed_rendezvous_gives_the_buffer_back)
{
    Tagged t = tagged_new();

    offer(&t, t.cx->key + 1);
    add(&t, 7, 1, 0);
    send_tagged(&t, RENDEZVOUS, 7, 32);
    expect_tag(&t, ADDED, 0);
    expect_tag(&t, MATCHED, 0);
    expect_tag(&t, CANCELLED, 0);
    must(t.cx, QUERY_QP, { NUMBER, t.receiver });
    assert_field(t.cx->output, QP_STATE, 6);
}

TEST(cx4_tags, xrq_is_armed_and_destroyed)
{
    Tagged t = tagged_new();
    Field number = { NUMBER, t.srq->number };

    must(t.cx, ARM_XRQ, number, { ARM_LIMIT, 1 });
    must(t.cx, QUERY_XRQ, number);
    assert_field(t.cx->output, XRQ_LIMIT, 1);
    must(t.cx, ARM_RQ, number, { 0x30, 16, 2 }, { ARM_LIMIT, 2 });
    cx4_post_shared(t.srq, t.buffer, 64);
    cx4_post_shared(t.srq, t.buffer, 64);
    send_tagged(&t, EAGER, 8, 20);
    cx4_expect_event(t.cx, 0x14, t.srq->number);

    must(t.cx, DESTROY_QP, { NUMBER, t.list->number });
    must(t.cx, DESTROY_QP, { NUMBER, t.receiver });
    must(t.cx, DESTROY_XRQ, number);
    refused(t.cx, BAD_RESOURCE, QUERY_XRQ, number);
    expect_broken(t.cx->card, "live-handle");
}

TEST(cx4_tags, bad_input)
{
    Tagged t = tagged_new();
    Cx4Qp *plain = cx4_loop_new(t.cx);

    add(&t, 7, 0, 0);
    add(&t, 8, 0, 0); /* into the same entry */
    cx4_expect_error(t.list, CX4_LOCAL_OPERATION);
    t.list = list_qp_new(&t);
    submit(t.list, TAGS, 3, CHANGE(REMOVE, 4, 0));
    cx4_expect_error(t.list, CX4_LOCAL_OPERATION);
    submit(plain, TAGS, 3, CHANGE(REMOVE, 0, 0));
    cx4_expect_error(plain, CX4_LOCAL_OPERATION);
    expect_broken(t.cx->card, "wqe-layout");
    send_tagged(&t, RENDEZVOUS, 7, 65);
    cx4_expect_error(t.sender, CX4_REMOTE_INVALID);

    describe_xrq(t.srq);
    refused(t.cx, BAD_PARAMETER, CREATE_XRQ, { XRQ_LOG_TAGS, 11 });
    refused(t.cx, BUSY, DESTROY_XRQ, { NUMBER, t.srq->number });
    expect_broken(t.cx->card, "destroy-order");
    refused(t.cx, BAD_RESOURCE, QUERY_RMP, { NUMBER, t.srq->number });
    expect_broken(t.cx->card, "live-handle");
}
