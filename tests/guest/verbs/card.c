/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What raw packet QPs have only on hca-cx4: flow counters and packet pacing. */
#include <net/ethernet.h>
#include <string.h>

#include "fixture.h"

#define FRAME 1000
#define FRAMES 50
#define RATE_KBIT 800 /* a frame takes 10 ms */

static const uint8_t group[ETH_ALEN] = { 1, 0, 0, 0, 0, 7 };

static End raw_end(void)
{
    End end = end_create((Setup){ .type = IBV_QPT_RAW_PACKET });
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
                                .port_num = adapter.port_num };

    MUST(ibv_modify_qp(end.qp, &attr, IBV_QP_STATE | IBV_QP_PORT));
    set_state(&end, IBV_QPS_RTR);
    set_state(&end, IBV_QPS_RTS);
    memcpy(end.data, group, sizeof(group));
    return end;
}

static void send_frames(const End *from, int count)
{
    for (int i = 0; i < count; i++) {
        post(request(from, from, IBV_WR_SEND, FRAME));
    }
    for (int i = 0; i < count; i++) {
        expect_completion(from->cq, IBV_WC_SUCCESS);
    }
}

static struct ibv_counters *counters_create(void)
{
    struct ibv_counters_init_attr init = { 0 };
    struct ibv_counters *counters =
        NEED(ibv_create_counters(adapter.context, &init));

    for (uint32_t index = 0; index < 2; index++) {
        struct ibv_counter_attach_attr attach = {
            .counter_desc = index ? IBV_COUNTER_BYTES : IBV_COUNTER_PACKETS,
            .index = index,
        };

        MUST(ibv_attach_counters_point_flow(counters, &attach, NULL));
    }
    return counters;
}

/* A card does not loop a frame back into the context that sent it. */
static End raw_end_in_new_context(void)
{
    adapter_open(&adapter,
                 &(PortChoice){ ibv_get_device_name(adapter.context->device),
                                adapter.port_num, adapter.gid_index });
    return raw_end();
}

static void flow_counters(void)
{
    End from = raw_end(), to = raw_end_in_new_context();
    struct __attribute__((packed, aligned(8))) {
        struct ibv_flow_attr attr;
        struct ibv_flow_spec_eth ethernet;
        struct ibv_flow_spec_counter_action count;
    } rule = {
        { .size = sizeof(rule), .num_of_specs = 2, .port = adapter.port_num },
        { .type = IBV_FLOW_SPEC_ETH, .size = sizeof(rule.ethernet) },
        { IBV_FLOW_SPEC_ACTION_COUNT, sizeof(rule.count), counters_create() },
    };
    uint64_t values[2];

    memcpy(rule.ethernet.val.dst_mac, group, ETH_ALEN);
    memset(rule.ethernet.mask.dst_mac, UINT8_MAX, ETH_ALEN);
    NEED(ibv_create_flow(to.qp, &rule.attr));
    post_receive(&to, 0);
    send_frames(&from, FRAMES);
    expect_completion(to.cq, IBV_WC_SUCCESS);
    EXPECT(!memcmp(to.data, from.data, FRAME));
    from.data[ETH_ALEN - 1]++;
    send_frames(&from, 1);
    MUST(ibv_read_counters(rule.count.counters, values, ARRAY_SIZE(values), 0));
    EXPECT_EQ(values[0], FRAMES);
    EXPECT_EQ(values[1], FRAMES * FRAME);
}

/* A busy host can only make it slower. */
static void packet_pacing(void)
{
    End from = raw_end();
    struct ibv_qp_rate_limit_attr limit = { .rate_limit = RATE_KBIT };
    double start = now_seconds();

    MUST(ibv_modify_qp_rate_limit(from.qp, &limit));
    send_frames(&from, FRAMES);
    EXPECT(now_seconds() - start >
           (FRAMES - 2) * 8.0 * FRAME / RATE_KBIT / 1000);
}

const Scenario card_scenarios[] = {
    { "flow-counters", flow_counters },
    { "packet-pacing", packet_pacing },
    { 0 },
};
