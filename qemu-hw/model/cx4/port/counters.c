/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for the counters of vports, of queues and of congestion. */
#include "model/cx4/port/counters.h"

#include "model/cx4/queue/qp.h"

#define CLEAR CX4_FIELD(0xc0, 1)
#define QUERY_SIZE 0x20

/* Each of these is a count of packets, then one of bytes. */
enum {
    SEND_ERRORS = 0x20,
    RDMA_RECEIVED = 0x30,
    RDMA_SENT = 0x40,
    RDMA_MULTICAST_RECEIVED = 0x50,
    RDMA_MULTICAST_SENT = 0x60,
    BROADCAST_RECEIVED = 0x70,
    BROADCAST_SENT = 0x80,
    PLAIN_RECEIVED = 0x90,
    PLAIN_SENT = 0xa0,
    PLAIN_MULTICAST_RECEIVED = 0xb0,
    PLAIN_MULTICAST_SENT = 0xc0,
    VPORT_COUNTERS_END = 0xd0,
};

static HcaFlowCount without(HcaFlowCount whole, HcaFlowCount part)
{
    return (HcaFlowCount){ whole.frames - part.frames,
                           whole.bytes - part.bytes };
}

static HcaFlowCount sent(const HcaTraffic *traffic)
{
    return (HcaFlowCount){ traffic->sent_packets, traffic->sent_bytes };
}

static HcaFlowCount received(const HcaTraffic *traffic)
{
    return (HcaFlowCount){ traffic->received_packets, traffic->received_bytes };
}

static void put_traffic(HcaCommand *command, const HcaVport *vport)
{
    const HcaTraffic *all = &vport->traffic;
    const HcaTraffic *plain = &vport->plain_traffic;
    const HcaFlowCount *groups = vport->groups;
    const struct {
        size_t offset;
        HcaFlowCount count;
    } pairs[] = {
        { SEND_ERRORS, { all->refused, 0 } },
        { RDMA_RECEIVED, without(without(received(all), received(plain)),
                                 groups[HCA_RDMA_MULTICASTS_RECEIVED]) },
        { RDMA_SENT, without(without(sent(all), sent(plain)),
                             groups[HCA_RDMA_MULTICASTS_SENT]) },
        { RDMA_MULTICAST_RECEIVED, groups[HCA_RDMA_MULTICASTS_RECEIVED] },
        { RDMA_MULTICAST_SENT, groups[HCA_RDMA_MULTICASTS_SENT] },
        { BROADCAST_RECEIVED, groups[HCA_BROADCASTS_RECEIVED] },
        { BROADCAST_SENT, groups[HCA_BROADCASTS_SENT] },
        { PLAIN_RECEIVED,
          without(received(plain), groups[HCA_PLAIN_MULTICASTS_RECEIVED]) },
        { PLAIN_SENT, without(sent(plain), groups[HCA_PLAIN_MULTICASTS_SENT]) },
        { PLAIN_MULTICAST_RECEIVED,
          without(groups[HCA_PLAIN_MULTICASTS_RECEIVED],
                  groups[HCA_BROADCASTS_RECEIVED]) },
        { PLAIN_MULTICAST_SENT, without(groups[HCA_PLAIN_MULTICASTS_SENT],
                                        groups[HCA_BROADCASTS_SENT]) },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        uint8_t *pair = hca_cx4_output(command, pairs[i].offset);

        hca_put64(pair, pairs[i].count.frames);
        hca_put64(pair + sizeof(uint64_t), pairs[i].count.bytes);
    }
}

static void query_vport_counter(HcaCommand *command)
{
    const HcaVport *vport = hca_cx4_command_vport(command);

    if (vport &&
        hca_cx4_supported(command, !cx4_get(command->input, CLEAR), "clear")) {
        put_traffic(command, vport);
    }
}

static void query_congestion(HcaCommand *command)
{
    enum {
        CLEARS = CX4_FIELD(0x040, 1),
        CNPS_IGNORED = CX4_FIELD(0x0c0, 64),
        CNPS_HANDLED = CX4_FIELD(0x100, 64),
        MARKED = CX4_FIELD(0x2a0, 64),
        CNPS_SENT = CX4_FIELD(0x2e0, 64),
    };
    const HcaVport *vport = hca_cx4_vport(command->host);

    hca_cx4_supported(command, !cx4_get(command->input, CLEARS), "clear");
    cx4_put64(command->output, CNPS_IGNORED,
              hca_vport_total(vport, HCA_STAT_CNPS_RECEIVED));
    cx4_put64(command->output, CNPS_HANDLED,
              hca_vport_total(vport, HCA_STAT_CNPS_HANDLED));
    cx4_put64(command->output, MARKED,
              hca_vport_total(vport, HCA_STAT_ECN_MARKED));
    cx4_put64(command->output, CNPS_SENT,
              hca_vport_total(vport, HCA_STAT_CNPS_SENT));
}

static void clear_set(HcaCommand *command, unsigned set)
{
    HcaVport *vport = hca_cx4_vport(command->host);

    memset(vport->statistics[set], 0, sizeof(vport->statistics[set]));
}

static uint16_t *owner_of(HcaCommand *command, uint32_t set)
{
    return &hca_cx4(command->host)->setup.counter_set_owners[set];
}

bool hca_cx4_counter_set_exists(HcaCommand *command, uint32_t set)
{
    uint32_t sets = hca_cx4(command->host)->setup.counter_sets | 1;
    bool exists = set < HCA_STAT_SETS && sets >> set & 1;

    return hca_command_exists(command, exists) && exists &&
           (!set || *owner_of(command, set) == CX4_SHARED_CONTEXT ||
            hca_command_owns(command, *owner_of(command, set)));
}

/* Any context may count in a shared set, but none may read or free it. */
static bool owns_set(HcaCommand *command, uint32_t set)
{
    return hca_cx4_counter_set_exists(command, set) &&
           hca_command_owns(command, *owner_of(command, set));
}

static uint32_t count_users(HcaFunction *function, uint32_t set)
{
    g_autoptr(GList) qps = hca_object_list(function, HCA_KIND_QP);
    uint32_t users = 0;

    for (GList *link = qps; link; link = link->next) {
        users += ((HcaQp *)link->data)->statistic_set == set;
    }
    return users;
}

static void move_users_to_default_set(HcaFunction *function, uint32_t set)
{
    g_autoptr(GList) qps = hca_object_list(function, HCA_KIND_QP);

    for (GList *link = qps; link; link = link->next) {
        HcaQp *qp = link->data;

        if (qp->statistic_set == set) {
            qp->statistic_set = 0;
        }
    }
}

static void alloc_q_counter(HcaCommand *command)
{
    uint32_t *sets = &hca_cx4(command->host)->setup.counter_sets;
    int set = g_bit_nth_lsf(~*sets, 0);

    if (hca_command_check(command, set > 0, HCA_CMD_STAT_LIMIT)) {
        *sets |= 1U << set;
        *owner_of(command, (uint32_t)set) =
            (uint16_t)cx4_get(command->input, CX4_USER_CONTEXT);
        clear_set(command, (unsigned)set);
        hca_cx4_return_number(command, (uint32_t)set);
    }
}

static void dealloc_q_counter(HcaCommand *command)
{
    uint32_t set = hca_cx4_number(command);

    /*
     * Its next owner must not see this one's traffic. The driver is never
     * refused: it cannot know which QPs a process has put into a shared set.
     */
    if (hca_command_exists(command, set) && owns_set(command, set) &&
        (!command->user ||
         hca_command_unused(command,
                            count_users(&command->host->function, set)))) {
        move_users_to_default_set(&command->host->function, set);
        *owner_of(command, set) = 0;
        hca_cx4(command->host)->setup.counter_sets &= ~(1U << set);
    }
}

static void query_q_counter(HcaCommand *command)
{
    /* Of 32-bit counters. Those of congestion are not among these. */
    static const uint8_t offsets[HCA_STATS] = {
        [HCA_STAT_WRITES_RECEIVED] = 0x10,
        [HCA_STAT_READS_RECEIVED] = 0x18,
        [HCA_STAT_ATOMICS_RECEIVED] = 0x20,
        [HCA_STAT_DC_CONNECTS] = 0x28,
        [HCA_STAT_NO_RECEIVE] = 0x30,
        [HCA_STAT_OUT_OF_SEQUENCE] = 0x38,
        [HCA_STAT_DUPLICATE_REQUESTS] = 0x40,
        [HCA_STAT_RNR_NAKS] = 0x48,
        [HCA_STAT_SEQUENCE_ERRORS] = 0x50,
        [HCA_STAT_TIMEOUTS] = 0x60,
        [HCA_STAT_RNR_RETRIES_EXCEEDED] = 0x70,
        [HCA_STAT_RECV_TOO_SHORT] = 0x78,
        [HCA_STAT_RECV_ERRORS] = 0x90,
        [HCA_STAT_SEND_ERRORS] = 0x94,
        [HCA_STAT_REMOTE_INVALID] = 0xa0,
        [HCA_STAT_REMOTE_ACCESS] = 0xa8,
        [HCA_STAT_ACCESS_REFUSED] = 0xac,
        [HCA_STAT_RETRIES_EXCEEDED] = 0xb4,
        [HCA_STAT_RECV_FLUSHED] = 0xbc,
        [HCA_STAT_SEND_FLUSHED] = 0xc0,
    };
    uint32_t set = cx4_get(command->input, CX4_FIELD(0xf8, 8));
    const HcaVport *vport = hca_cx4_vport(command->host);

    if (!hca_cx4_supported(command, hca_cx4_command_vport(command) == vport,
                           "other_vport") ||
        !owns_set(command, set)) {
        return;
    }
    for (unsigned i = 0; i < HCA_STATS; i++) {
        if (offsets[i]) {
            hca_put32(hca_cx4_output(command, offsets[i]),
                      (uint32_t)vport->statistics[set][i]);
        }
    }
    if (cx4_get(command->input, CLEAR)) {
        clear_set(command, set);
    }
}

const HcaCx4Command hca_cx4_counter_commands[] = {
    { CX4_USER_RUNS(QUERY_VPORT_COUNTER, query_vport_counter),
      .input = QUERY_SIZE, .output = VPORT_COUNTERS_END },
    { CX4_USER_ETHERNET_RUNS(QUERY_CONG_STATISTICS, query_congestion),
      .input = CX4_HEADER, .output = 0x70 },
    { CX4_RUNS(ALLOC_Q_COUNTER, alloc_q_counter),
      .callers = CX4_BY_USERS | CX4_BY_SHARED, CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DEALLOC_Q_COUNTER, dealloc_q_counter), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(QUERY_Q_COUNTER, query_q_counter), .input = QUERY_SIZE,
      .output = 0x100 },
    { 0 },
};
