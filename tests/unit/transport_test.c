/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transports against a peer that is dead, slow or wrong. */
#include "transport/ib/ingress.h"
#include "support/connection.h"
#include "transport/ib/qp.h"

#include <string.h>

#define MTU_1024 3
#define MTU 1024
#define MIB (1 << 20)

static void post_to_peer(Connection *c, HcaWorkOpcode opcode, uint32_t length)
{
    side_post(&c->sides[0],
              (HcaSendWork){
                  .opcode = opcode,
                  .signaled = true,
                  .remote = { .address = SIDE_IOVA, .key = c->sides[1].key },
                  .data = side_scatter(&c->sides[0], 0, length, 1),
              });
}

static void assert_only_completion(GArray *completions, HcaWorkStatus status)
{
    g_assert_cmpuint(completions->len, ==, 1);
    g_assert_cmpint(COMPLETION(completions, 0)->status, ==, status);
}

/* The next packet that side `to` awaits, request or response. */
static HcaPacket forged(Connection *c, unsigned to, HcaOperation operation,
                        uint32_t length)
{
    static const uint8_t payload[HCA_MAX_BURST] = { 1 };
    const HcaQp *qp = &c->sides[to].qp;
    HcaPacket packet = {
        .dlid = to + 1,
        .slid = 2 - to,
        .opcode = { .transport = hca_qp_transport(qp),
                    .operation = operation,
                    .first = true,
                    .last = true },
        .pkey = HCA_DEFAULT_PKEY,
        .dest_qpn = qp->qpn,
        .psn = hca_operation_is_response(operation) ? qp->sq.unacked_psn
                                                    : qp->attr.recv_psn,
        .address = SIDE_IOVA,
        .rkey = c->sides[to].key,
        .dma_length = length,
        .payload = payload,
    };

    hca_packet_set_length(&packet, length, MTU);
    return packet;
}

static void test_window_is_bounded(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);

    bad_cable_faults(c->cable)->loss = 100;
    post_to_peer(c, HCA_WORK_WRITE, 10 * MIB);
    connection_run(c, 0);
    g_assert_cmpuint(bad_cable_sent(c->cable, 0), ==, 4ULL * MIB);
    connection_free(c);
}

static void test_dead_peer(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);

    bad_cable_faults(c->cable)->loss = 100;
    post_to_peer(c, HCA_WORK_WRITE, 10);
    connection_run(c, HCA_SECOND);
    assert_only_completion(c->sides[0].sent, HCA_WC_RETRIES_EXCEEDED);
    g_assert_cmpuint(bad_cable_sent(c->cable, 0), ==, (1 + 7) * 10ULL);
    connection_free(c);
}

static void test_slow_peer_costs_no_retry(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);

    bad_cable_faults(c->cable)->stalled = true;
    post_to_peer(c, HCA_WORK_WRITE, 10);
    connection_run(c, 9 * HCA_SECOND);
    bad_cable_faults(c->cable)->stalled = false;
    connection_run(c, 0);
    assert_only_completion(c->sides[0].sent, HCA_WC_SUCCESS);
    g_assert_cmpuint(bad_cable_sent(c->cable, 0), ==, 10);
    connection_free(c);
}

static void test_patience_ends(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);

    bad_cable_faults(c->cable)->stalled = true;
    post_to_peer(c, HCA_WORK_WRITE, MIB);
    connection_run(c, 11 * HCA_SECOND);
    assert_only_completion(c->sides[0].sent, HCA_WC_RETRIES_EXCEEDED);
    connection_free(c);
}

/* Each acknowledgement wakes the first QP, and nothing wakes the second. */
static void test_full_cable_is_shared(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    Side *side = &c->sides[0];
    HcaQp second = { 0 };

    post_to_peer(c, HCA_WORK_WRITE, 10 * MIB);
    side_add_twin(side, &second, HCA_QPT_UC);
    while (!side->sent->len) {
        g_assert_true(fake_machine_step(c->m));
    }
    g_assert_cmpuint(bad_cable_sent(c->cable, 0), >, 18ULL * MIB);
    hca_qp_fini(&second);
    connection_free(c);
}

/* On a busy adapter, software can be quicker than the QP's next turn. */
static void test_acknowledged_before_reset(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    Side *to = &c->sides[1];
    HcaPacket send = forged(c, 1, HCA_OP_SEND, 10);
    HcaQpAttributes reset = { .state = HCA_QPS_RESET };

    bad_cable_faults(c->cable)->loss = 100;
    post_to_peer(c, HCA_WORK_SEND, 10);
    bad_cable_faults(c->cable)->loss = 0;
    side_post_recv(to, side_scatter(to, 0, 10, 1));
    send.ack_request = true;
    hca_ib_receive_packet(&to->adapter->ports[0], NULL, &send, false);
    assert_only_completion(to->received, HCA_WC_SUCCESS);

    g_assert_cmpint(hca_qp_modify(&to->qp, HCA_SET_STATE, &reset), ==, HCA_OK);
    connection_run(c, HCA_SECOND);
    assert_only_completion(c->sides[0].sent, HCA_WC_SUCCESS);
    connection_free(c);
}

static void test_answer_too_long(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    HcaPacket answer;

    bad_cable_faults(c->cable)->loss = 100;
    post_to_peer(c, HCA_WORK_READ, 100);
    answer = forged(c, 0, HCA_OP_READ_RESPONSE, 101);
    bad_cable_inject(c->cable, 1, &answer);
    connection_run(c, 0);
    assert_only_completion(c->sides[0].sent, HCA_WC_BAD_RESPONSE);
    g_assert_cmpuint(c->sides[0].bytes_written, ==, 0);
    connection_free(c);
}

static void test_write_longer_than_announced(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    HcaPacket write = forged(c, 1, HCA_OP_WRITE, 100);

    write.dma_length = 99;
    bad_cable_inject(c->cable, 0, &write);
    connection_run(c, 0);
    g_assert_cmphex(c->sides[1].events, ==, 1U << HCA_ASYNC_QP_REQUEST_ERROR);
    g_assert_cmpuint(c->sides[1].bytes_written, ==, 0);
    connection_free(c);
}

/* A message is whole or absent, and those that arrive are in order. */
static void test_unreliable_loses_whole_messages(void)
{
    enum {
        MESSAGES = 200,
        LENGTH = 5 * MTU + 3
    };
    Connection *c = connection_new(HCA_QPT_UC, MTU_1024, 1);
    Side *from = &c->sides[0];
    Side *to = &c->sides[1];
    int previous = -1;

    bad_cable_faults(c->cable)->loss = 10;
    for (uint32_t i = 0; i < MESSAGES; i++) {
        memset(from->ram + (size_t)i * LENGTH, (int)i, LENGTH);
        side_post_recv(to, side_scatter(to, i * LENGTH, LENGTH, 2));
        side_post(from, (HcaSendWork){ .opcode = HCA_WORK_SEND_IMMEDIATE,
                                       .immediate = i,
                                       .data = side_scatter(from, i * LENGTH,
                                                            LENGTH, 3) });
    }
    connection_run(c, 0);
    g_assert_cmpuint(to->received->len, >, MESSAGES / 2);
    g_assert_cmpuint(to->received->len, <, MESSAGES);
    for (size_t i = 0; i < to->received->len; i++) {
        const HcaCompletion *got = COMPLETION(to->received, i);

        g_assert_cmpint(got->status, ==, HCA_WC_SUCCESS);
        g_assert_cmpint(got->immediate, >, previous);
        g_assert_cmpmem(to->ram + i * LENGTH, got->length,
                        from->ram + (size_t)got->immediate * LENGTH, LENGTH);
        previous = (int)got->immediate;
    }
    connection_free(c);
}

static void test_recovery_sends_nothing_old(void)
{
    enum {
        REQUESTS = 1000
    };
    Connection *c = connection_new(HCA_QPT_UC, MTU_1024, 1);
    Side *side = &c->sides[0];
    HcaQpAttributes ready = { .state = HCA_QPS_RTS };
    HcaSendWork behind = { .data = side_scatter(side, 0, 10, 1) };

    post_to_peer(c, HCA_WORK_READ, 10);
    for (int i = 0; i < REQUESTS; i++) {
        g_array_append_val(side->sends, behind);
    }
    g_assert_cmpint(side->qp.attr.state, ==, HCA_QPS_SQE);
    g_assert_cmpint(hca_qp_modify(&side->qp, HCA_SET_STATE, &ready), ==,
                    HCA_OK);
    connection_run(c, 0);
    g_assert_cmpuint(side->sent->len, ==, 1 + REQUESTS);
    g_assert_cmpint(COMPLETION(side->sent, REQUESTS)->status, ==,
                    HCA_WC_FLUSHED);
    g_assert_cmpuint(bad_cable_sent(c->cable, 0), ==, 0);
    connection_free(c);
}

static void inject_nonsense(Connection *c, GRand *dice)
{
    static const uint32_t lengths[] = { 0, 8, 100, MTU, 2 * MTU, 3 * MTU + 1 };
    uint32_t length = lengths[g_rand_int_range(dice, 0, G_N_ELEMENTS(lengths))];
    HcaOpcode opcode;
    HcaPacket packet;
    uint8_t byte;

    do {
        byte = g_rand_int_range(dice, 0, 32);
    } while (!hca_opcode_decode(byte, &opcode));
    packet = forged(c, 0, opcode.operation, length);
    if (!(hca_opcode_parts(byte) & HCA_HAS_PAYLOAD)) {
        hca_packet_set_length(&packet, 0, MTU);
    }
    packet.opcode = opcode;
    packet.syndrome = g_rand_boolean(dice) ? 0 : g_rand_int(dice);
    packet.psn = hca_psn_add(packet.psn, g_rand_int_range(dice, -3, 3));
    packet.address += g_rand_boolean(dice) ? 0 : SIDE_REGION - 104;
    bad_cable_inject(c->cable, 1, &packet);
}

/* The fake bus and the sanitizers judge the accesses. */
static void test_nonsense_ends_every_request_once(void)
{
    enum {
        ROUNDS = 400,
        REQUESTS = 8
    };
    g_autoptr(GRand) dice = g_rand_new_with_seed(1);

    for (int round = 0; round < ROUNDS; round++) {
        Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
        Side *side = &c->sides[0];

        bad_cable_faults(c->cable)->loss = 100;
        for (int i = 0; i < REQUESTS; i++) {
            side_post_recv(side, side_scatter(side, 0, 2 * MTU, 2));
            post_to_peer(c,
                         g_rand_boolean(dice) ? HCA_WORK_READ : HCA_WORK_WRITE,
                         g_rand_int_range(dice, 1, 4) * MTU);
        }
        for (int i = 0; i < 40; i++) {
            inject_nonsense(c, dice);
            connection_run(c, HCA_MS);
        }
        connection_run(c, 2 * HCA_SECOND);
        g_assert_cmpuint(side->sent->len, ==, REQUESTS);
        for (guint i = 0; i < REQUESTS; i++) {
            g_assert_cmpuint(COMPLETION(side->sent, i)->cookie, ==, i);
        }
        connection_free(c);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/transport/window-is-bounded", test_window_is_bounded);
    g_test_add_func("/transport/dead-peer", test_dead_peer);
    g_test_add_func("/transport/slow-peer", test_slow_peer_costs_no_retry);
    g_test_add_func("/transport/patience-ends", test_patience_ends);
    g_test_add_func("/transport/full-cable", test_full_cable_is_shared);
    g_test_add_func("/transport/acknowledged-before-reset",
                    test_acknowledged_before_reset);
    g_test_add_func("/transport/answer-too-long", test_answer_too_long);
    g_test_add_func("/transport/write-too-long",
                    test_write_longer_than_announced);
    g_test_add_func("/transport/unreliable",
                    test_unreliable_loses_whole_messages);
    g_test_add_func("/transport/recovery", test_recovery_sends_nothing_old);
    g_test_add_func("/transport/nonsense",
                    test_nonsense_ends_every_request_once);
    return g_test_run();
}
