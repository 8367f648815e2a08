/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tag matching: the order of matches, the list's changes, and rendezvous. */
#include <endian.h>
#include <errno.h>
#include <infiniband/tm_types.h>
#include <string.h>

#include "fixture.h"

#define TAGS 63
#define ANY_TAG 0
#define ALL_BITS UINT64_MAX
#define CONTEXT 0x600d
#define HEADER sizeof(struct ibv_tmh)
#define WHOLE (IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID)
#define SRQ_RECEIVE 999

/* Its `b` receives, and has no send queue, so the adapter can use that. */
typedef struct Tagged {
    Pair pair;
    struct ibv_cq_ex *cq;
    struct ibv_srq *srq;
    End headers; /* for what the SRQ and the sender receive */
    uint32_t handled;
} Tagged;

typedef struct Seen {
    enum ibv_wc_status status;
    enum ibv_wc_opcode opcode;
    uint64_t wr_id;
    unsigned flags;
    uint32_t length;
    struct ibv_wc_tm_info info;
} Seen;

static Tagged tagged_create(void)
{
    struct ibv_cq_init_attr_ex cq = {
        .cqe = 4 * TAGS,
        .wc_flags = IBV_WC_EX_WITH_TM_INFO | IBV_WC_EX_WITH_BYTE_LEN,
    };
    Tagged t = { .cq = NEED(ibv_create_cq_ex(adapter.context, &cq)) };
    struct ibv_srq_init_attr_ex srq = {
        .attr = { .max_wr = QUEUE_DEPTH, .max_sge = 1 },
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                     IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
        .srq_type = IBV_SRQT_TM,
        .pd = adapter.pd,
        .cq = ibv_cq_ex_to_cq(t.cq),
        .tm_cap = { .max_num_tags = TAGS, .max_ops = TAGS },
    };
    struct ibv_qp_init_attr qp = {
        .qp_type = IBV_QPT_RC,
        .send_cq = srq.cq,
        .recv_cq = srq.cq,
    };

    t.srq = qp.srq = NEED(ibv_create_srq_ex(adapter.context, &srq));
    t.pair.a = end_create((Setup){ 0 });
    t.pair.b = end_without_qp((Setup){ .cq = srq.cq });
    t.pair.b.qp = NEED(ibv_create_qp(adapter.pd, &qp));
    t.headers = end_without_qp((Setup){ .cq = srq.cq });
    pair_connect(&t.pair);
    return t;
}

static Seen next_seen(const Tagged *t)
{
    struct ibv_poll_cq_attr attr = { 0 };
    double start = now_seconds();
    Seen seen = { 0 };

    while (ibv_start_poll(t->cq, &attr) == ENOENT) {
        keep_waiting(start, "a completion of the SRQ");
    }
    seen.status = t->cq->status;
    seen.wr_id = t->cq->wr_id;
    if (seen.status == IBV_WC_SUCCESS) {
        seen.opcode = ibv_wc_read_opcode(t->cq);
        seen.flags = ibv_wc_read_wc_flags(t->cq);
        seen.length = ibv_wc_read_byte_len(t->cq);
        ibv_wc_read_tm_info(t->cq, &seen.info);
    }
    ibv_end_poll(t->cq);
    return seen;
}

static Seen expect_seen(const Tagged *t, enum ibv_wc_opcode opcode,
                        uint64_t wr_id, unsigned flags)
{
    Seen seen = next_seen(t);

    EXPECT_EQ(seen.status, IBV_WC_SUCCESS);
    EXPECT_EQ(seen.opcode, opcode);
    EXPECT_EQ(seen.wr_id, wr_id);
    EXPECT_EQ(seen.flags, flags);
    return seen;
}

static uint32_t operate(const Tagged *t, struct ibv_ops_wr wr)
{
    struct ibv_ops_wr *refused;

    wr.flags = IBV_OPS_SIGNALED | IBV_OPS_TM_SYNC;
    wr.tm.unexpected_cnt = t->handled;
    MUST(ibv_post_srq_ops(t->srq, &wr, &refused));
    return wr.tm.handle;
}

/* The buffer is the start of `b`'s data. Returns the handle. */
static uint32_t add(const Tagged *t, uint64_t wr_id, uint64_t tag,
                    uint64_t mask, uint32_t length, unsigned flags)
{
    struct ibv_sge sge = sge_of(&t->pair.b, length);
    uint32_t handle = operate(
        t, (struct ibv_ops_wr){ .wr_id = ~wr_id,
                                .opcode = IBV_WR_TAG_ADD,
                                .tm.add = { wr_id, &sge, 1, tag, mask } });

    expect_seen(t, IBV_WC_TM_ADD, ~wr_id, flags);
    return handle;
}

/* Its payload is `a`'s data, which a rendezvous only names. */
static void send_tagged(const Tagged *t, enum ibv_tmh_op opcode, uint64_t tag,
                        uint32_t length)
{
    const End *from = &t->pair.a;
    End message = end_without_qp((Setup){ .cq = from->cq });
    struct ibv_tmh tmh = { opcode, { 0 }, htobe32(CONTEXT), htobe64(tag) };
    struct ibv_rvh rvh = { htobe64((uintptr_t)from->data),
                           htobe32(from->mr->rkey), htobe32(length) };
    bool eager = opcode != IBV_TMH_RNDV;
    Request send = request(from, from, IBV_WR_SEND, 0);

    memcpy(message.data, &tmh, HEADER);
    memcpy(message.data + HEADER, eager ? from->data : (void *)&rvh,
           eager ? length : sizeof(rvh));
    send.sge = sge_of(&message, HEADER + (eager ? length : sizeof(rvh)));
    send.flags = 0;
    post(send);
}

static void post_untagged(const Tagged *t)
{
    post_receive_into(&t->pair.b, SRQ_RECEIVE, sge_of(&t->headers, DATA_BYTES));
}

static void expect_unexpected(Tagged *t, uint64_t tag)
{
    post_untagged(t);
    send_tagged(t, IBV_TMH_EAGER, tag, SHORT);
    EXPECT_EQ(expect_seen(t, IBV_WC_TM_RECV, SRQ_RECEIVE, 0).length,
              HEADER + SHORT);
    EXPECT_EQ(be64toh(((struct ibv_tmh *)t->headers.data)->tag), tag);
    EXPECT(!memcmp(t->headers.data + HEADER, t->pair.a.data, SHORT));
}

static void first_match_wins(void)
{
    Tagged t = tagged_create();
    Seen seen;

    add(&t, 1, 0x110, ALL_BITS, LONG, 0);
    add(&t, 2, 0x100, 0xf00, LONG, 0);
    add(&t, 3, 0x123, ALL_BITS, LONG, 0);
    send_tagged(&t, IBV_TMH_EAGER, 0x123, SHORT);
    seen = expect_seen(&t, IBV_WC_TM_RECV, 2, WHOLE);
    EXPECT_EQ(seen.info.tag, 0x123);
    EXPECT_EQ(seen.info.priv, CONTEXT);
    EXPECT_EQ(seen.length, SHORT);
    expect_copied(&t.pair.b, 0, &t.pair.a, SHORT);

    send_tagged(&t, IBV_TMH_EAGER, 0x123, LONG);
    EXPECT_EQ(expect_seen(&t, IBV_WC_TM_RECV, 3, IBV_WC_TM_MATCH).info.tag,
              0x123);
    EXPECT_EQ(expect_seen(&t, IBV_WC_TM_RECV, 3, IBV_WC_TM_DATA_VALID).length,
              LONG);
    expect_copied(&t.pair.b, 0, &t.pair.a, LONG);
    expect_unexpected(&t, 0x123);
}

/* The second message must not overtake the first, which software has yet to
 * see. */
static void new_tags_wait_for_software(void)
{
    Tagged t = tagged_create();

    add(&t, 1, 1, ALL_BITS, LONG, 0);
    expect_unexpected(&t, 2);
    add(&t, 2, 2, ALL_BITS, LONG, IBV_WC_TM_SYNC_REQ);
    expect_unexpected(&t, 2);
    send_tagged(&t, IBV_TMH_EAGER, 1, 0);
    expect_seen(&t, IBV_WC_TM_RECV, 1, WHOLE);
    t.handled = 2;
    operate(&t, (struct ibv_ops_wr){ .wr_id = 7, .opcode = IBV_WR_TAG_SYNC });
    expect_seen(&t, IBV_WC_TM_SYNC, 7, 0);
    send_tagged(&t, IBV_TMH_EAGER, 2, SHORT);
    expect_seen(&t, IBV_WC_TM_RECV, 2, WHOLE);
}

/* More rounds than the list has entries, so each is used again. */
static void removal(void)
{
    Tagged t = tagged_create();
    struct ibv_ops_wr del = { .wr_id = 5, .opcode = IBV_WR_TAG_DEL };

    for (int round = 0; round < 2 * TAGS; round++) {
        del.tm.handle = add(&t, 1, ANY_TAG, 0, LONG, 0);
        operate(&t, del);
        expect_seen(&t, IBV_WC_TM_DEL, 5, 0);
    }
    del.tm.handle = add(&t, 1, ANY_TAG, 0, LONG, 0);
    send_tagged(&t, IBV_TMH_EAGER, 9, SHORT);
    settle();
    operate(&t, del);
    expect_seen(&t, IBV_WC_TM_RECV, 1, WHOLE);
    EXPECT_EQ(next_seen(&t).status, IBV_WC_TM_ERR);
    expect_unexpected(&t, 9);
}

/* The sender has no receives at first, so more wait than the QP has room for.
 */
static void rendezvous(void)
{
    Tagged t = tagged_create();
    const struct ibv_tmh *answer = (struct ibv_tmh *)t.headers.data;
    unsigned matched = 0, delivered = 0;

    for (uint64_t tag = 0; tag < TAGS; tag++) {
        add(&t, tag, tag, ALL_BITS, DATA_BYTES, 0);
    }
    for (uint64_t tag = 0; tag < TAGS; tag++) {
        send_tagged(&t, IBV_TMH_RNDV, tag, LONG);
    }
    for (uint64_t tag = 0; tag < TAGS; tag++) {
        post_receive_into(&t.pair.a, tag, sge_of(&t.headers, DATA_BYTES));
        EXPECT_EQ(expect_completion(t.pair.a.cq, IBV_WC_SUCCESS).byte_len,
                  HEADER + sizeof(struct ibv_rvh));
        EXPECT_EQ(answer->opcode, IBV_TMH_FIN);
        EXPECT_EQ(be64toh(answer->tag), tag);
    }
    while (delivered < TAGS) {
        Seen seen = next_seen(&t);

        EXPECT_EQ(seen.status, IBV_WC_SUCCESS);
        EXPECT_EQ(seen.wr_id,
                  seen.flags == IBV_WC_TM_MATCH ? matched++ : delivered++);
        EXPECT(delivered <= matched);
    }
    expect_copied(&t.pair.b, 0, &t.pair.a, LONG);
}

static void short_buffers(void)
{
    Tagged t = tagged_create();
    const struct ibv_rvh *rvh = (struct ibv_rvh *)(t.pair.b.data + HEADER);
    Seen seen;

    add(&t, 1, ANY_TAG, 0, SHORT, 0);
    add(&t, 2, ANY_TAG, 0, SHORT, 0);
    send_tagged(&t, IBV_TMH_RNDV, 1, LONG);
    EXPECT_EQ(next_seen(&t).status, IBV_WC_TM_RNDV_INCOMPLETE);
    EXPECT_EQ(be32toh(rvh->len), LONG);

    send_tagged(&t, IBV_TMH_EAGER, 2, SHORT + 1);
    expect_completion(t.pair.a.cq, IBV_WC_REM_INV_REQ_ERR);
    seen = next_seen(&t);
    EXPECT(seen.status != IBV_WC_SUCCESS);
    EXPECT_EQ(seen.wr_id, 2);
}

const Scenario tag_scenarios[] = {
    { "first-match-wins", first_match_wins },
    { "new-tags-wait-for-software", new_tags_wait_for_software },
    { "removal", removal },
    { "rendezvous", rendezvous },
    { "short-buffers", short_buffers },
    { 0 },
};
