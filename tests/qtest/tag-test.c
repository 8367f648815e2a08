/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tag matching, on the native device. */
#include "driver/migration.h"
#include "driver/strict.h"

#define ENTRIES 4
#define HEADER sizeof(struct hca_tag_header)
#define HEADERS (HEADER + sizeof(struct hca_rendezvous_header))
#define SHORT 100
#define LONG 5000
#define SLOT (8 * KiB)
#define SRQ_INDEX 0x5109
#define CONTEXT 0x600d
#define WHOLE (HCA_CQE_TAG_MATCHED | HCA_CQE_TAG_DELIVERED)

/* a sends. Buffer N is slot N of b's region, and receives use the next. */
typedef struct Tagged {
    Card *card;
    Pair p;
    Srq *srq;
    Cq *cq;
    Qp *list;
} Tagged;

static Srq *tag_srq_prepare(Card *card, const Cq *cq)
{
    Srq *srq = srq_prepare(card, 3);

    srq->input->cq = cq->handle;
    srq->input->user_index = SRQ_INDEX;
    srq->input->tag_entries = ENTRIES;
    return srq;
}

static Tagged tagged_on(Card *card)
{
    Tagged t = { card, .cq = cq_new(card, 5) };
    Qp *b = qp_prepare(card, HCA_QP_RC);

    t.srq = tag_srq_prepare(card, t.cq);
    assert_status(srq_create(t.srq), OK);
    qp_use_srq(b, t.srq);
    b->send_ring = (Ring){ 0 };
    b->send_cq = NULL;
    t.p = pair_of(qp_prepare(card, HCA_QP_RC), b);
    qp_connect(t.p.a, t.p.b);
    t.list = qp_new_datagram(card, HCA_QP_UD);
    return t;
}

static struct hca_cqe expect(Tagged *t, uint8_t opcode, uint8_t status,
                             uint16_t flags)
{
    struct hca_cqe cqe;

    STEP_UNTIL(t->card, cq_pending(t->cq));
    cqe = cq_next(t->cq);
    g_assert_cmphex(cqe.opcode, ==, opcode);
    g_assert_cmphex(cqe.status, ==, status);
    g_assert_cmphex(cqe.flags, ==, flags);
    g_assert_cmphex(cqe.user_index, ==,
                    opcode < HCA_CQE_RECV ? t->list->input->user_index
                                          : SRQ_INDEX);
    return cqe;
}

static struct hca_tag_cqe as_tagged(struct hca_cqe cqe)
{
    struct hca_tag_cqe tagged;

    memcpy(&tagged, &cqe, sizeof(tagged));
    return tagged;
}

static void post_add(Tagged *t, uint16_t index, uint64_t tag, uint64_t mask,
                     uint32_t length)
{
    post(t->list, TAG_ADD,
         .tag = { t->srq->handle, index, .tag = tag, .mask = mask,
                  .buffer = sge(t->p.at_b, index * SLOT, length) });
}

/* Returns the unexpected messages that software has yet to see. */
static unsigned add(Tagged *t, uint16_t index, uint64_t tag, uint64_t mask,
                    uint32_t length)
{
    post_add(t, index, tag, mask, length);
    return as_tagged(expect(t, HCA_WQE_TAG_ADD, HCA_CQE_SUCCESS, 0)).unhandled;
}

/* Of a's region, the headers take the start, and a rendezvous names slot 1. */
static void send_tagged(Tagged *t, uint8_t opcode, uint64_t tag,
                        uint32_t length)
{
    struct hca_wqe_remote data = remote(t->p.at_a, SLOT);
    struct {
        struct hca_tag_header tag;
        struct hca_rendezvous_header rendezvous;
    } headers = {
        { opcode, { 0 }, cpu_to_be32(CONTEXT), cpu_to_be64(tag) },
        { cpu_to_be64(data.address), cpu_to_be32(data.key), cpu_to_be32(LONG) },
    };

    region_write(t->p.at_a, 0, &headers, sizeof(headers));
    post(t->p.a, SEND, .sge = { sge(t->p.at_a, 0, length) });
    await_done(t->p.a, SEND);
}

static void assert_goes_to_srq(Tagged *t, uint8_t opcode, uint64_t tag,
                               uint8_t completion)
{
    uint32_t count = t->srq->ring.count;

    post_srq_recv(t->srq, sge(t->p.at_b, ENTRIES * SLOT, SHORT));
    send_tagged(t, opcode, tag, SHORT);
    g_assert_cmphex(expect(t, completion, HCA_CQE_SUCCESS, 0).wqe, ==,
                    RECV_TAG(count));
    assert_holds(t->p.at_b, ENTRIES * SLOT, t->p.at_a->data, SHORT);
}

static struct hca_cqe expect_tagged(Tagged *t, uint16_t index, uint16_t flags)
{
    struct hca_cqe cqe = expect(t, HCA_CQE_RECV_TAGGED, HCA_CQE_SUCCESS, flags);

    g_assert_cmpuint(cqe.wqe, ==, index);
    return cqe;
}

static void assert_matches(Tagged *t, uint64_t tag, uint16_t index)
{
    struct hca_cqe cqe;

    send_tagged(t, HCA_TAG_HEADER_EAGER, tag, HEADER + SHORT);
    cqe = expect_tagged(t, index, WHOLE);
    g_assert_cmpuint(cqe.length, ==, SHORT);
    g_assert_cmphex(be64_to_cpu(as_tagged(cqe).tag), ==, tag);
    g_assert_cmphex(be32_to_cpu(as_tagged(cqe).context), ==, CONTEXT);
    assert_holds(t->p.at_b, index * SLOT, t->p.at_a->data + HEADER, SHORT);
}

static void check_matches(Tagged t)
{
    add(&t, 2, 0x110, UINT64_MAX, LONG);
    add(&t, 0, 0x100, 0xf00, LONG);
    add(&t, 1, 0x123, UINT64_MAX, LONG);
    assert_goes_to_srq(&t, HCA_TAG_HEADER_NONE, 0x123, HCA_CQE_RECV_UNTAGGED);
    g_assert_true(vm_reload(t.card->vm));
    assert_matches(&t, 0x123, 0);

    send_tagged(&t, HCA_TAG_HEADER_EAGER, 0x123, HEADER + LONG);
    expect_tagged(&t, 1, HCA_CQE_TAG_MATCHED);
    g_assert_cmpuint(expect_tagged(&t, 1, HCA_CQE_TAG_DELIVERED).length, ==,
                     LONG);
    assert_holds(t.p.at_b, SLOT, t.p.at_a->data + HEADER, LONG);
    assert_goes_to_srq(&t, HCA_TAG_HEADER_EAGER, 0x123,
                       HCA_CQE_RECV_UNEXPECTED);
}

TEST(tags, oldest_match_wins)
{
    cites("tag-match");
    cites("tag-untagged");
    cites("tag-unexpected");
    check_matches(tagged_on(card_new("")));
}

TEST(tags, new_buffers_wait_for_software)
{
    Tagged t = tagged_on(card_new(""));

    cites("tag-sync");
    g_assert_cmpuint(add(&t, 0, 1, UINT64_MAX, LONG), ==, 0);
    assert_goes_to_srq(&t, HCA_TAG_HEADER_EAGER, 2, HCA_CQE_RECV_UNEXPECTED);
    g_assert_cmpuint(add(&t, 1, 2, UINT64_MAX, LONG), ==, 1);
    assert_goes_to_srq(&t, HCA_TAG_HEADER_EAGER, 2, HCA_CQE_RECV_UNEXPECTED);
    assert_matches(&t, 1, 0);
    post(t.list, TAG_SYNC, .unsignaled = true,
         .tag = { t.srq->handle, .handled = 2, .flags = HCA_TAG_HAS_COUNT });
    vm_settle(t.list->card->vm);
    assert_matches(&t, 2, 1);
}

TEST(tags, removal)
{
    Tagged t = tagged_on(card_new(""));

    cites("tag-list");
    add(&t, 3, 0, 0, LONG);
    post(t.list, TAG_REMOVE, .unsignaled = true, .tag = { t.srq->handle, 3 });
    g_assert_cmpuint(expect(&t, HCA_WQE_TAG_REMOVE, HCA_CQE_SUCCESS, 0).wqe, ==,
                     1);
    add(&t, 2, 0, 0, LONG);
    assert_matches(&t, 9, 2);
    post(t.list, TAG_REMOVE, .tag = { t.srq->handle, 2 });
    expect(&t, HCA_WQE_TAG_REMOVE, HCA_CQE_TAG_GONE, 0);
    assert_qp_state(t.list, RTS);
    cq_expect_none(t.list->send_cq);
}

static void check_rendezvous(Tagged t)
{
    uint8_t answer[HEADERS];

    add(&t, 0, 7, UINT64_MAX, LONG);
    post_recv(t.p.a, sge(t.p.at_a, 2 * SLOT, HEADERS));
    send_tagged(&t, HCA_TAG_HEADER_RENDEZVOUS, 7, HCA_MAX_RENDEZVOUS_REQUEST);
    expect_tagged(&t, 0, HCA_CQE_TAG_MATCHED);
    g_assert_cmpuint(expect_tagged(&t, 0, HCA_CQE_TAG_DELIVERED).length, ==,
                     LONG);
    assert_holds(t.p.at_b, 0, t.p.at_a->data + SLOT, LONG);
    await_received(t.p.a, HEADERS);
    memcpy(answer, t.p.at_a->data, HEADERS);
    answer[0] = HCA_TAG_HEADER_FINISHED;
    assert_holds(t.p.at_a, 2 * SLOT, answer, HEADERS);

    add(&t, 1, 7, UINT64_MAX, LONG - 1);
    send_tagged(&t, HCA_TAG_HEADER_RENDEZVOUS, 7, HEADERS);
    expect(&t, HCA_CQE_RECV_TAGGED, HCA_CQE_RENDEZVOUS_INCOMPLETE, WHOLE);
    assert_holds(t.p.at_b, SLOT, t.p.at_a->data, HEADERS);
}

TEST(tags, rendezvous)
{
    cites("tag-rendezvous");
    cites("tag-rendezvous-incomplete");
    check_rendezvous(tagged_on(card_new("")));
}

TEST(tags, strict_mode_keeps_their_order_and_finds_nothing)
{
    Card *card = strict_card("");
    Tagged t = tagged_on(card);

    for (unsigned i = 0; i < 1U << QP_LOG_ENTRIES; i++) {
        post(t.list, TAG_SYNC, .unsignaled = true, .tag = { t.srq->handle });
    }
    vm_run_for(card->vm, SECOND / 2);
    check_rendezvous(t);
    check_matches(tagged_on(card));
    assert_findings(card, 0);
}

static void assert_refused(Tagged *t, uint32_t srq, uint16_t index)
{
    Qp *list = qp_new_datagram(t->card, HCA_QP_UD);

    post(list, TAG_ADD, .tag = { srq, index });
    expect_send_error(list, LOCAL_OPERATION);
}

TEST(tags, bad_input)
{
    Tagged t = tagged_on(card_new(""));
    Srq *srq = tag_srq_prepare(t.card, t.cq);
    Qp *qp = qp_prepare(t.card, HCA_QP_UD);

    cites("tag-errors");
    add(&t, 0, 0, 0, SHORT);
    assert_refused(&t, t.srq->handle, 0);
    assert_refused(&t, t.srq->handle, ENTRIES);
    assert_refused(&t, srq_new(t.card, 2)->handle, 1);
    post(t.p.a, TAG_SYNC, .tag = { t.srq->handle });
    expect_send_error(t.p.a, LOCAL_OPERATION);
    expect_broken(t.card, "wqe-layout");

    qp_use_srq(qp, t.srq);
    assert_status(qp_create(qp), BAD_PARAMETER);
    srq->input->tag_entries = t.card->caps.max_tags + 1;
    assert_status(srq_create(srq), BAD_PARAMETER);
    srq->input->tag_entries = 1;
    srq->input->cq = 0;
    assert_status(srq_create(srq), BAD_PARAMETER);
}
