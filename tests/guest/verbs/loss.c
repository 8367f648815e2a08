/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a program sees when someone else resets or removes its adapter. */
#include <errno.h>
#include <stdio.h>

#include "fixture.h"

#define RECEIVES 3
#define SENDS 2

static void work_is_flushed(void)
{
    struct ibv_comp_channel *channel =
        NEED(ibv_create_comp_channel(adapter.context));
    struct ibv_cq *cq =
        NEED(ibv_create_cq(adapter.context, QUEUE_DEPTH, NULL, channel, 0));
    Pair pair = pair_create((Setup){ .cq = cq }, (Setup){ 0 });
    /* It finds no receive, and so is tried again without end. */
    Request send = request(&pair.a, &pair.b, IBV_WR_SEND, SHORT);
    unsigned flushed = 0;
    struct ibv_wc wc;
    double start;

    pair_connect(&pair);
    for (unsigned id = 0; id < RECEIVES; id++) {
        post_receive(&pair.a, id);
    }
    for (send.wr_id = RECEIVES; send.wr_id < RECEIVES + SENDS; send.wr_id++) {
        post(send);
        send.flags = 0;
    }
    MUST(ibv_req_notify_cq(cq, 0));
    expect_no_completion(cq);
    puts("waiting for the adapter to fail");
    fflush(stdout);

    skip_to_event(IBV_EVENT_DEVICE_FATAL);
    EXPECT(readable(channel->fd, patience_seconds));
    for (unsigned i = 0; i < RECEIVES + SENDS; i++) {
        flushed |= 1u << expect_completion(cq, IBV_WC_WR_FLUSH_ERR).wr_id;
    }
    EXPECT_EQ(flushed, (1u << (RECEIVES + SENDS)) - 1);
    for (start = now_seconds(); !ibv_poll_cq(cq, 1, &wc);) {
        keep_waiting(start, "polling to fail");
    }
    EXPECT_EQ(ibv_poll_cq(cq, 1, &wc), -EIO);
    EXPECT(!ibv_alloc_pd(adapter.context));
    expect_untouched(&pair.b);
}

const Scenario loss_scenarios[] = {
    { "work-is-flushed", work_is_flushed },
    { 0 },
};
