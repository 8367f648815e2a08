/* SPDX-License-Identifier: GPL-2.0-or-later */
/* CQs: overrun, resizing, notification and timestamps. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

#include "fixture.h"

static Pair pair_with(struct ibv_cq *requester_cq, struct ibv_cq *responder_cq)
{
    Pair pair = pair_create((Setup){ .cq = requester_cq },
                            (Setup){ .cq = responder_cq });

    pair_connect(&pair);
    return pair;
}

static void post_writes(const Pair *pair, uint64_t first, uint64_t count)
{
    Request write = request(&pair->a, &pair->b, IBV_WR_RDMA_WRITE, SHORT);

    for (write.wr_id = first; write.wr_id < first + count; write.wr_id++) {
        post(write);
    }
}

static void expect_writes(struct ibv_cq *cq, uint64_t first, uint64_t count)
{
    for (uint64_t id = first; id < first + count; id++) {
        EXPECT_EQ(expect_completion(cq, IBV_WC_SUCCESS).wr_id, id);
    }
}

static void overrun(void)
{
    struct ibv_cq *cq = cq_create(4);
    Pair pair = pair_with(cq, NULL);

    post_writes(&pair, 0, cq->cqe);
    expect_no_event();
    expect_writes(cq, 0, cq->cqe);

    post_writes(&pair, 0, cq->cqe + 2);
    expect_event(IBV_EVENT_CQ_ERR, cq);
    expect_event(IBV_EVENT_QP_FATAL, pair.a.qp);
    EXPECT_EQ(query(&pair.a).qp_state, IBV_QPS_ERR);
    MUST(ibv_destroy_qp(pair.a.qp));
    MUST(ibv_destroy_cq(cq));
    expect_no_event();
}

static void resize_keeps_entries(void)
{
    struct ibv_cq *cq = cq_create(16);
    Pair pair = pair_with(cq, NULL);

    post_writes(&pair, 0, 11);
    expect_writes(cq, 0, 11);
    post_writes(&pair, 0, 14);
    /* Once this has arrived, the writes before it have been acknowledged. */
    post_receive(&pair.b, 0);
    post(request(&pair.a, &pair.b, IBV_WR_SEND, 0));
    expect_completion(pair.b.cq, IBV_WC_SUCCESS);
    settle();

    EXPECT_EQ(ibv_resize_cq(cq, 2), EINVAL);
    MUST(ibv_resize_cq(cq, 60));
    EXPECT(cq->cqe >= 60);
    post_writes(&pair, 14, 45);
    expect_writes(cq, 0, 14);
    EXPECT_EQ(expect_completion(cq, IBV_WC_SUCCESS).opcode, IBV_WC_SEND);
    expect_writes(cq, 14, 45);
    expect_no_event();
}

#define RESIZES 40

static atomic_int resizes;

static void *keep_resizing(void *cq)
{
    for (; resizes < RESIZES; resizes++) {
        MUST(ibv_resize_cq(cq, resizes % 2 ? QUEUE_DEPTH : 9 * QUEUE_DEPTH));
    }
    return NULL;
}

static void resize_under_traffic(void)
{
    const uint64_t batch = QUEUE_DEPTH / 2;
    Pair pair = connected_pair(IBV_QPT_RC);
    uint64_t done = 0;
    pthread_t thread;

    post_writes(&pair, 0, batch);
    MUST(pthread_create(&thread, NULL, keep_resizing, pair.a.cq));
    for (; resizes < RESIZES; done += batch) {
        post_writes(&pair, done + batch, batch);
        expect_writes(pair.a.cq, done, batch);
    }
    MUST(pthread_join(thread, NULL));
    expect_writes(pair.a.cq, done, batch);
    expect_no_completion(pair.a.cq);
    expect_no_event();
}

static struct ibv_cq *cq_with_channel(int vector)
{
    struct ibv_comp_channel *channel =
        NEED(ibv_create_comp_channel(adapter.context));

    return NEED(
        ibv_create_cq(adapter.context, QUEUE_DEPTH, NULL, channel, vector));
}

static void expect_notification(struct ibv_cq *cq)
{
    struct ibv_cq *notified = NULL;
    void *context;

    EXPECT(readable(cq->channel->fd, patience_seconds));
    MUST(ibv_get_cq_event(cq->channel, &notified, &context));
    EXPECT(notified == cq);
    ibv_ack_cq_events(cq, 1);
}

static void expect_no_notification(struct ibv_cq *cq)
{
    settle();
    EXPECT(!readable(cq->channel->fd, 0));
}

static void every_vector(void)
{
    int vectors = adapter.context->num_comp_vectors;

    for (int vector = 0; vector < vectors; vector++) {
        struct ibv_cq *cq = cq_with_channel(vector);
        Pair pair = pair_with(cq, NULL);

        in_case("vector %d", vector);
        MUST(ibv_req_notify_cq(cq, 0));
        post_writes(&pair, 0, 1);
        expect_notification(cq);
        post_writes(&pair, 1, 1);
        expect_writes(cq, 0, 2);
        expect_no_notification(cq);
    }
    EXPECT(!ibv_create_cq(adapter.context, 1, NULL, NULL, vectors));
}

static void solicited_only(void)
{
    struct ibv_cq *cq = cq_with_channel(0);
    Pair pair = pair_with(NULL, cq);
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, LONG);

    MUST(ibv_req_notify_cq(cq, 1));
    exchange(&pair.a, &pair.b);
    expect_no_notification(cq);

    send.flags |= IBV_SEND_SOLICITED;
    post_receive(&pair.b, 0);
    post(send);
    expect_notification(cq);
    expect_completion(cq, IBV_WC_SUCCESS);

    in_case("errors count as solicited");
    MUST(ibv_req_notify_cq(cq, 1));
    post_receive(&pair.b, 0);
    set_state(&pair.b, IBV_QPS_ERR);
    expect_notification(cq);
}

static double seconds_until_notified(const Pair *pair, uint64_t writes)
{
    double start = now_seconds();
    double seconds;

    MUST(ibv_req_notify_cq(pair->a.cq, 0));
    post_writes(pair, 0, writes);
    expect_notification(pair->a.cq);
    seconds = now_seconds() - start;
    expect_writes(pair->a.cq, 0, writes);
    return seconds;
}

static void moderation(void)
{
    struct ibv_modify_cq_attr attr = {
        .attr_mask = IBV_CQ_ATTR_MODERATE,
        .moderate = { 8, adapter.device.cq_mod_caps.max_cq_period },
    };
    double almost_period = 0.9e-6 * attr.moderate.cq_period;
    Pair pair = pair_with(cq_with_channel(0), NULL);
    double start;

    MUST(ibv_modify_cq(pair.a.cq, &attr));
    for (int i = 0; i < 3; i++) {
        EXPECT(seconds_until_notified(&pair, attr.moderate.cq_count - 1) >
               almost_period);
    }
    /* A loaded host may delay any one attempt. */
    start = now_seconds();
    while (seconds_until_notified(&pair, attr.moderate.cq_count) >
           almost_period) {
        keep_waiting(start, "an event before the end of the period");
    }
}

static uint64_t stamp_of_write(const Pair *pair, struct ibv_cq_ex *cq)
{
    struct ibv_poll_cq_attr attr = { 0 };
    double start = now_seconds();
    uint64_t stamp;

    post_writes(pair, 0, 1);
    while (ibv_start_poll(cq, &attr)) {
        keep_waiting(start, "a completion");
    }
    EXPECT_EQ(cq->status, IBV_WC_SUCCESS);
    stamp = ibv_wc_read_completion_ts(cq);
    ibv_end_poll(cq);
    return stamp;
}

static uint64_t device_clock(void)
{
    struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

    MUST(ibv_query_rt_values_ex(adapter.context, &values));
    return (uint64_t)values.raw_clock.tv_sec * 1000000000 +
           values.raw_clock.tv_nsec;
}

static void timestamps(void)
{
    struct ibv_cq_init_attr_ex init = {
        .cqe = QUEUE_DEPTH,
        .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
    };
    struct ibv_cq_ex *cq = NEED(ibv_create_cq_ex(adapter.context, &init));
    Pair pair = pair_with(ibv_cq_ex_to_cq(cq), NULL);
    double outer = now_seconds();
    uint64_t before = device_clock();
    uint64_t first = stamp_of_write(&pair, cq);
    double inner = now_seconds();
    uint64_t second;
    double stamped;

    EXPECT(before <= first && first <= device_clock());
    while (now_seconds() < inner + 0.1) {
        settle();
    }
    inner = now_seconds() - inner;
    second = stamp_of_write(&pair, cq);
    outer = now_seconds() - outer;
    stamped =
        (double)((second - first) & adapter.device.completion_timestamp_mask) /
        (1e3 * (double)adapter.device.hca_core_clock);
    /* The guest's clock is calibrated only roughly under emulation. */
    EXPECT(stamped > 0.5 * inner && stamped < 2 * outer);
}

const Scenario cq_scenarios[] = {
    { "overrun", overrun },
    { "resize-keeps-entries", resize_keeps_entries },
    { "resize-under-traffic", resize_under_traffic },
    { "every-vector", every_vector },
    { "solicited-only", solicited_only },
    { "moderation", moderation },
    { "timestamps", timestamps },
    { 0 },
};
