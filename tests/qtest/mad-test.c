/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Management datagrams: PROCESS_MAD, QP0 and QP1. */
#include "driver/driver.h"

#define PERMISSIVE_LID 0xffff
#define SMP_SM_INFO 0x20
#define MAD_CLASS_CM 0x07
#define MAD_TRAP 0x05
#define PORT_COUNTERS 0x12
#define STATUS_UNSUPPORTED_ATTRIBUTE 0x0c

TEST(mad, dispositions)
{
    Card *card = card_new(NULL);
    struct hca_process_mad no_port = { .port = 2 };
    Mad mad = mad_new(MAD_CLASS_CM, MAD_GET, 1, 0);

    cites("process-mad");
    g_assert_cmpuint(mad_process(card, 1, 0, &mad), ==, HCA_MAD_NOT_MINE);
    mad = mad_new(MAD_CLASS_SMP, MAD_GET, SMP_SM_INFO, 0);
    g_assert_cmpuint(mad_process(card, 1, 0, &mad), ==, HCA_MAD_NOT_MINE);

    mad = mad_new(MAD_CLASS_DIRECTED_SMP, MAD_GET, 0x19, 0);
    g_assert_cmpuint(mad_process(card, 1, 0, &mad), ==, HCA_MAD_REPLY);
    g_assert_cmphex(be16_to_cpu(mad.status), ==,
                    0x8000 | STATUS_UNSUPPORTED_ATTRIBUTE);

    assert_status(command(card, HCA_CMD_PROCESS_MAD, &no_port, sizeof(no_port),
                          NULL, sizeof(struct hca_mad_result)),
                  BAD_PARAMETER);
}

TEST(mad, management_key)
{
    const uint64_t mkey = 0x1234;
    Card *card = card_new(NULL);
    Mad mad = port_info(card, 1);

    cites("mkey-check");
    stq_be_p(&mad.data[PORT_INFO_MKEY], mkey);
    mad.data[PORT_INFO_PROTECTION_AND_LMC] = 2 << 6;
    smp_set(card, 1, mad);

    mad = mad_new(MAD_CLASS_SMP, MAD_GET, SMP_NODE_INFO, 0);
    g_assert_cmpuint(mad_process(card, 1, 0, &mad), ==, HCA_MAD_CONSUMED);
    mad.mkey = cpu_to_be64(mkey);
    g_assert_cmpuint(mad_process(card, 1, 0, &mad), ==, HCA_MAD_REPLY);
    smp_get(card, 1, SMP_NODE_INFO, 0);
}

TEST(mad, port_counters)
{
    Pair p = pair_new(HCA_QP_UD);
    Mad sent = mad_new(MAD_CLASS_PERFORMANCE, MAD_GET, PORT_COUNTERS, 0);
    Mad received;

    cites("port-counters");
    sent.data[1] = 1;
    received = sent;
    for (int i = 0; i < 3; i++) {
        pair_exchange(&p, 100);
    }
    g_assert_cmpuint(mad_process(p.a->card, 1, 0, &sent), ==, HCA_MAD_REPLY);
    g_assert_cmpuint(mad_process(p.b->card, 1, 0, &received), ==,
                     HCA_MAD_REPLY);
    /* Words from the LRH to the ICRC, then packets. */
    g_assert_cmpuint(ldl_be_p(&sent.data[24]), ==, 3 * (28 + 100 + 4) / 4);
    g_assert_cmpuint(ldl_be_p(&received.data[28]), ==, 3 * (28 + 100 + 4) / 4);
    g_assert_cmpuint(ldl_be_p(&sent.data[32]), ==, 3);
    g_assert_cmpuint(ldl_be_p(&received.data[36]), ==, 3);
}

TEST(mad, one_of_each_special_qp)
{
    Card *card = card_new(NULL);
    Qp *smi = qp_new(card, HCA_QP_SMI);
    Qp *another = qp_prepare(card, HCA_QP_SMI);

    cites("special-qps");
    g_assert_cmpuint(smi->qpn, ==, 0);
    g_assert_cmpuint(qp_new(card, HCA_QP_GSI)->qpn, ==, 1);
    assert_status(qp_create(another), BUSY);
    assert_status(command_on(card, HCA_CMD_DESTROY_QP, smi->handle), OK);
    another->input->port = 2;
    assert_status(qp_create(another), BAD_PARAMETER);
    another->input->port = 1;
    assert_status(qp_create(another), OK);
}

/* QP0 or QP1, with a receive posted. */
typedef struct Agent {
    Qp *qp;
    Region *inbox;
} Agent;

static void listen_once(Agent *agent)
{
    post_recv(agent->qp, sge(agent->inbox, 0, GRH_SIZE + sizeof(Mad)));
}

static Agent agent_new(Card *card, enum hca_qp_type type)
{
    Agent agent = {
        qp_new_datagram(card, type),
        region_new(card, GRH_SIZE + sizeof(Mad), HCA_ACCESS_LOCAL_WRITE),
    };

    listen_once(&agent);
    return agent;
}

static void send_mad(Agent *agent, struct hca_wqe_datagram target,
                     const Mad *mad)
{
    post(agent->qp, SEND, .inline_data = mad, .inline_length = sizeof(*mad),
         .datagram = target);
    expect_done(agent->qp, SEND);
}

static struct hca_cqe receive_mad(Agent *agent, Mad *mad)
{
    struct hca_cqe cqe = expect_received(agent->qp, GRH_SIZE + sizeof(*mad));

    memcpy(mad, agent->inbox->data + GRH_SIZE, sizeof(*mad));
    region_ignore(agent->inbox, GRH_SIZE, sizeof(*mad));
    listen_once(agent);
    return cqe;
}

/* Asks the node at the other end of port 1's cable for its GUID. */
static uint64_t discover_neighbour(Card *card)
{
    Agent agent = agent_new(card, HCA_QP_SMI);
    Mad query = mad_new(MAD_CLASS_DIRECTED_SMP, MAD_GET, SMP_NODE_INFO, 0);
    Mad reply;

    query.hop_pointer = 1;
    query.hop_count = 1;
    query.directed_slid = PERMISSIVE_LID;
    query.directed_dlid = PERMISSIVE_LID;
    query.initial_path[1] = 1;
    port_await(card, 1, PORT_INIT);
    send_mad(&agent,
             (struct hca_wqe_datagram){
                 .av = { .port = 1, .dlid = PERMISSIVE_LID } },
             &query);
    receive_mad(&agent, &reply);
    g_assert_cmphex(reply.method, ==, MAD_GET_RESPONSE);
    g_assert_cmphex(reply.transaction, ==, query.transaction);
    return ldq_be_p(&reply.data[12]);
}

TEST(mad, built_in_neighbour)
{
    Card *card = card_bring_up(card_probe(NULL));
    uint64_t guid = discover_neighbour(card);

    cites("built-in-neighbour");
    g_assert_cmphex(guid, !=, 0);
    g_assert_cmphex(guid, !=, card->caps.node_guid);
}

TEST(mad, peer_answers_without_a_qp0)
{
    Card *a = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_A));
    Card *b = card_bring_up(card_probe_slot(vm_shared(), VM_SLOT_CABLE_B));

    cites("smp-agent");
    g_assert_cmphex(discover_neighbour(a), ==, b->caps.node_guid);
}

static void agents_new(enum hca_qp_type type, Agent *a, Agent *b)
{
    Card *first;
    Card *second;

    cards_new_cabled(&first, &second);
    *a = agent_new(first, type);
    *b = agent_new(second, type);
}

TEST(mad, qp0_gets_what_the_agent_leaves)
{
    Mad query = mad_new(MAD_CLASS_SMP, MAD_GET, SMP_PORT_INFO, 1);
    Mad received;
    Agent a;
    Agent b;

    cites("smp-agent");
    agents_new(HCA_QP_SMI, &a, &b);
    send_mad(&a, datagram_to(b.qp), &query);
    g_assert_cmpuint(receive_mad(&a, &received).slid, ==, 2);
    g_assert_cmpuint(lduw_be_p(&received.data[PORT_INFO_LID]), ==, 2);

    query = mad_new(MAD_CLASS_SMP, MAD_GET, SMP_SM_INFO, 0);
    send_mad(&a, datagram_to(b.qp), &query);
    g_assert_cmpuint(receive_mad(&b, &received).source_qpn, ==, 0);
    g_assert_cmpmem(&received, sizeof(received), &query, sizeof(query));
}

TEST(mad, capability_change_is_trapped)
{
    struct hca_reg_port_capabilities is_sm = { .set = 1 << 1 };
    Mad trap;
    Agent a;
    Agent b;

    cites("capability-trap");
    agents_new(HCA_QP_SMI, &a, &b);
    assert_status(register_write(b.qp->card, HCA_REG_PORT_CAPABILITIES, 1,
                                 &is_sm, sizeof(is_sm)),
                  OK);
    g_assert_cmpuint(receive_mad(&a, &trap).slid, ==, 2);
    g_assert_cmphex(trap.method, ==, MAD_TRAP);
    g_assert_cmpuint(lduw_be_p(&trap.data[4]), ==, 144);
}

TEST(mad, qp1_serves_every_partition)
{
    Mad mad = mad_new(MAD_CLASS_CM, 0x03, 0x10, 0);
    struct hca_wqe_datagram target;
    struct hca_cqe cqe;
    Mad received;
    Agent a;
    Agent b;

    cites("gsi-partitions");
    agents_new(HCA_QP_GSI, &a, &b);
    port_set_pkey(a.qp->card, 1, 2, 0x8077);
    port_set_pkey(b.qp->card, 1, 9, 0x8077);
    target = datagram_to(b.qp);
    target.pkey_index = 2;
    send_mad(&a, target, &mad);
    cqe = receive_mad(&b, &received);
    g_assert_cmpuint(cqe.source_qpn, ==, 1);
    g_assert_cmpuint(cqe.pkey_index, ==, 9);
    g_assert_cmpmem(&received, sizeof(received), &mad, sizeof(mad));
}
