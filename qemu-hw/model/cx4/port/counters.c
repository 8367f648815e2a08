/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for vport and queue counters, and the register PPCNT. */
#include "model/cx4/port/counters.h"

#include "mad/mad.h"
#include "model/cx4/queue/qp.h"

#define CLEAR CX4_FIELD(0xc0, 1)
#define QUERY_SIZE 0x20

/* In PPCNT. */
enum {
    GROUP = CX4_FIELD(0x1a, 6),
    GROUP_DATA = 8,
    GROUP_IEEE_802_3 = 0x00,
    GROUP_RFC_2863 = 0x01,
    GROUP_INFINIBAND = 0x20,
};

/* Both groups for Ethernet are arrays of 64-bit counters. */
static void put_counters(uint8_t *data, const uint64_t *counters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hca_put64(data + i * sizeof(uint64_t), counters[i]);
    }
}

static void read_ieee_802_3(const HcaVport *vport, uint8_t *data)
{
    const uint64_t *port = vport->port->ib->counters;
    const uint64_t counters[] = {
        [0] = port[HCA_COUNT_UNICAST_XMIT] + port[HCA_COUNT_MULTICAST_XMIT],
        [1] = port[HCA_COUNT_UNICAST_RCV] + port[HCA_COUNT_MULTICAST_RCV],
        [4] = port[HCA_COUNT_XMIT_BYTES],
        [5] = port[HCA_COUNT_RCV_BYTES],
        [6] = port[HCA_COUNT_MULTICAST_XMIT],
        [8] = port[HCA_COUNT_MULTICAST_RCV],
        [10] = vport->ethernet.counters[HCA_ETH_TOO_SHORT],
        [12] = vport->ethernet.counters[HCA_ETH_TOO_LONG],
    };

    put_counters(data, counters, G_N_ELEMENTS(counters));
}

static void read_rfc_2863(const HcaVport *vport, uint8_t *data)
{
    const uint64_t *port = vport->port->ib->counters;
    const uint64_t counters[] = {
        [0] = port[HCA_COUNT_RCV_BYTES],
        [1] = port[HCA_COUNT_UNICAST_RCV],
        [3] = port[HCA_COUNT_RCV_ERRORS],
        [5] = port[HCA_COUNT_XMIT_BYTES],
        [6] = port[HCA_COUNT_UNICAST_XMIT],
        [7] = vport->ethernet.counters[HCA_ETH_SEND_DISCARDS],
        [9] = port[HCA_COUNT_MULTICAST_RCV],
        [11] = port[HCA_COUNT_MULTICAST_XMIT],
    };

    put_counters(data, counters, G_N_ELEMENTS(counters));
}

/* The group is the agent's PortCounters, without its first word. */
static void read_infiniband(const HcaVport *vport, uint8_t *data)
{
    enum {
        PORT_SELECT = 1,
        FIRST_COUNTER = 4,
        COUNTERS_SIZE = 0x28
    };
    uint8_t mad[HCA_MAD_BYTES] = {
        [HCA_MAD_BASE_VERSION] = HCA_MAD_VERSION,
        [HCA_MAD_CLASS] = HCA_CLASS_PERFORMANCE,
        [HCA_MAD_CLASS_VERSION] = HCA_MAD_VERSION,
        [HCA_MAD_METHOD] = HCA_METHOD_GET,
        [HCA_MAD_DATA + PORT_SELECT] = 1,
    };

    hca_put16(mad + HCA_MAD_ATTRIBUTE, HCA_ATTR_PORT_COUNTERS);
    hca_port_process_mad(vport->port->ib, mad, 0, true);
    memcpy(data, mad + HCA_MAD_DATA + FIRST_COUNTER, COUNTERS_SIZE);
}

/* The other groups count what an emulated port does not have, and stay zero. */
void hca_cx4_read_port_counters(HcaVport *vport, uint8_t *value)
{
    switch (cx4_get(value, GROUP)) {
    case GROUP_IEEE_802_3:
        read_ieee_802_3(vport, value + GROUP_DATA);
        break;
    case GROUP_RFC_2863:
        read_rfc_2863(vport, value + GROUP_DATA);
        break;
    case GROUP_INFINIBAND:
        read_infiniband(vport, value + GROUP_DATA);
        break;
    }
}

/* Each of these is a count of packets, then one of bytes. */
enum {
    SEND_ERRORS = 0x20,
    RDMA_RECEIVED = 0x30,
    RDMA_SENT = 0x40,
    RDMA_MULTICAST_RECEIVED = 0x50,
    PLAIN_RECEIVED = 0x90,
    PLAIN_SENT = 0xa0,
    PLAIN_MULTICAST_RECEIVED = 0xb0,
    VPORT_COUNTERS_END = 0xd0,
};

static void put_pair(HcaCommand *command, size_t offset, uint64_t packets,
                     uint64_t bytes)
{
    put_counters(hca_cx4_output(command, offset),
                 (const uint64_t[]){ packets, bytes }, 2);
}

/* Of multicasts, only the packets that were received are told apart. */
static void query_vport_counter(HcaCommand *command)
{
    const HcaVport *vport = hca_cx4_command_vport(command);
    const HcaTraffic *all, *plain;
    uint64_t multicasts;

    if (!vport ||
        !hca_cx4_supported(command, !cx4_get(command->input, CLEAR), "clear")) {
        return;
    }
    all = &vport->traffic;
    plain = &vport->plain_traffic;
    multicasts = all->received_multicasts - plain->received_multicasts;
    put_pair(command, SEND_ERRORS, all->refused, 0);
    put_pair(command, RDMA_RECEIVED,
             all->received_packets - plain->received_packets - multicasts,
             all->received_bytes - plain->received_bytes);
    put_pair(command, RDMA_SENT, all->sent_packets - plain->sent_packets,
             all->sent_bytes - plain->sent_bytes);
    put_pair(command, RDMA_MULTICAST_RECEIVED, multicasts, 0);
    put_pair(command, PLAIN_RECEIVED,
             plain->received_packets - plain->received_multicasts,
             plain->received_bytes);
    put_pair(command, PLAIN_SENT, plain->sent_packets, plain->sent_bytes);
    put_pair(command, PLAIN_MULTICAST_RECEIVED, plain->received_multicasts, 0);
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
    { CX4_RUNS(ALLOC_Q_COUNTER, alloc_q_counter),
      .callers = CX4_BY_USERS | CX4_BY_SHARED, CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DEALLOC_Q_COUNTER, dealloc_q_counter), CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(QUERY_Q_COUNTER, query_q_counter), .input = QUERY_SIZE,
      .output = 0x100 },
    { 0 },
};
