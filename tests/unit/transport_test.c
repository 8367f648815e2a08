/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The transports against a peer that is dead, slow or wrong. */
#include "transport/ib/ingress.h"
#include "fault/refusals.h"
#include "model/common/host.h"
#include "sched/scheduler.h"
#include "strict/finding.h"
#include "strict/strict.h"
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

/* Its answer would come before the ACKs of the sends that are repeated next. */
static void test_retry_abandons_later_read(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    HcaPacket first = forged(c, 1, HCA_OP_READ, 0);
    HcaPacket second = first;

    first.dma_length = 10;
    second.dma_length = 100;
    second.psn = hca_psn_add(first.psn, 1);
    bad_cable_inject(c->cable, 0, &first);
    connection_run(c, 0);
    bad_cable_inject(c->cable, 0, &second);
    bad_cable_inject(c->cable, 0, &first);
    connection_run(c, 0);
    g_assert_cmpuint(bad_cable_sent(c->cable, 1), ==, 10 + 10);
    bad_cable_inject(c->cable, 0, &second);
    connection_run(c, 0);
    g_assert_cmpuint(bad_cable_sent(c->cable, 1), ==, 10 + 10 + 100);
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

static void test_recovery_finds_queue_broken(void)
{
    Connection *c = connection_new(HCA_QPT_UC, MTU_1024, 1);
    Side *side = &c->sides[0];
    HcaQpAttributes ready = { .state = HCA_QPS_RTS };

    post_to_peer(c, HCA_WORK_READ, 10);
    g_assert_cmpint(side->qp.attr.state, ==, HCA_QPS_SQE);
    side->sends_are_broken = true;
    g_assert_cmpint(hca_qp_modify(&side->qp, HCA_SET_STATE, &ready), ==,
                    HCA_OK);
    g_assert_cmpint(side->qp.attr.state, ==, HCA_QPS_ERROR);
    g_assert_cmphex(side->events, ==, 1U << HCA_ASYNC_QP_FATAL);
    /* The failed request, and one event: the QP has failed only once. */
    g_assert_cmpuint(side->adapter->errors->latest.length, ==, 2);
    connection_free(c);
}

static void test_periodic_entry_is_listed_once(void)
{
    Connection *c = connection_new(HCA_QPT_UC, MTU_1024, 1);
    HcaSchedEntry *entry = &c->sides[0].qp.sched;

    hca_sched_wake_periodically(entry);
    hca_sched_wake_periodically(entry);
    hca_sched_remove(entry);
    g_assert_cmpuint(entry->scheduler->periodic.length, ==, 0);
    connection_free(c);
}

static void test_page_rings_only_ready_qps(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    g_autofree HcaHost *host = g_new0(HcaHost, 1);
    HcaDoorbellPage *page = &host->doorbells.pages[1];
    Side *side = &c->sides[0];
    HcaSendWork work = { .opcode = HCA_WORK_WRITE, .signaled = true };
    HcaQp idle = { 0 };

    g_assert_cmpint(hca_qp_init(&side->function, &idle, &side->qp.params, 0),
                    ==, HCA_OK);
    host->doorbells.log_page_size = 12;
    page->allocated = true;
    hca_doorbell_page_add_qp(page, &side->qp);
    hca_doorbell_page_add_qp(page, &idle);
    hca_strict_configure(side->adapter, &(HcaStrictSettings){ .on = true });
    connection_run(c, 0);

    g_array_append_val(side->sends, work);
    hca_doorbell_ring_page(host, 1 << 12);
    connection_run(c, HCA_SECOND);
    assert_only_completion(side->sent, HCA_WC_SUCCESS);
    g_assert_cmpuint(hca_findings(side->adapter)->length, ==, 0);
    g_slist_free(page->qps);
    hca_qp_fini(&idle);
    connection_free(c);
}

static void test_dc_needs_infiniband(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    Side *side = &c->sides[0];
    HcaPort *port = &side->adapter->ports[0];
    HcaQpParams params = { HCA_QPT_DC_INITIATOR, .pd = &side->pd };
    HcaQpAttributes init = { .state = HCA_QPS_INIT, .port = 1 };
    unsigned mask = HCA_SET_STATE | HCA_SET_PORT | HCA_SET_PKEY_INDEX;
    HcaQp qp = { 0 };

    side->adapter->config.features |= 1ULL << HCA_FEATURE_DC;
    g_assert_cmpint(hca_qp_init(&side->function, &qp, &params, 0), ==, HCA_OK);
    port->type = HCA_PORT_ROCE;
    g_assert_cmpint(hca_qp_modify(&qp, mask, &init), ==, HCA_BAD_PARAMETER);
    port->type = HCA_PORT_INFINIBAND;
    g_assert_cmpint(hca_qp_modify(&qp, mask, &init), ==, HCA_OK);
    g_assert_true(hca_qp_attributes_are_sound(&qp));
    port->type = HCA_PORT_ROCE;
    g_assert_false(hca_qp_attributes_are_sound(&qp));
    port->type = HCA_PORT_INFINIBAND;
    hca_qp_fini(&qp);
    connection_free(c);
}

static void expect_drop(Side *side, HcaPacket packet, const char *reason)
{
    const HcaRefusal *refusal;

    hca_ib_receive_packet(&side->adapter->ports[0], NULL, &packet, false);
    refusal = g_queue_peek_tail(&side->adapter->errors->refusals);
    g_assert_nonnull(strstr(refusal->why, reason));
    g_assert_cmpuint(side->bytes_written, ==, 0);
}

static void test_drop_names_its_check(void)
{
    Connection *c = connection_new(HCA_QPT_RC, MTU_1024, 1);
    Side *to = &c->sides[1];
    HcaPacket write = forged(c, 1, HCA_OP_WRITE, 10);

    /* Each flaw is one that is checked before those that are there already. */
    write.slid = 9;
    expect_drop(to, write, "to LID 1, and the sender has LID 9");
    write.pkey = 0x8005;
    expect_drop(to, write, "and the request had 0x8005");
    to->qp.attr.migration = HCA_PATH_ARMED;
    write.migrated = true;
    expect_drop(to, write, "another alternate path");
    to->function.pf = 1;
    expect_drop(to, write, "the PF of another port");
    to->function.pf = 0;
    write.vl = HCA_MANAGEMENT_VL;
    expect_drop(to, write, "VL 15");
    to->qp.cq_failed = true;
    expect_drop(to, write, "has a CQ that has failed");
    write.opcode.transport = HCA_TRANSPORT_UC;
    expect_drop(to, write, "is of another type");
    write.dest_qpn++;
    expect_drop(to, write, "does not exist");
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
    g_test_add_func("/transport/retry-abandons-later-read",
                    test_retry_abandons_later_read);
    g_test_add_func("/transport/acknowledged-before-reset",
                    test_acknowledged_before_reset);
    g_test_add_func("/transport/answer-too-long", test_answer_too_long);
    g_test_add_func("/transport/write-too-long",
                    test_write_longer_than_announced);
    g_test_add_func("/transport/unreliable",
                    test_unreliable_loses_whole_messages);
    g_test_add_func("/transport/recovery", test_recovery_sends_nothing_old);
    g_test_add_func("/transport/recovery-finds-queue-broken",
                    test_recovery_finds_queue_broken);
    g_test_add_func("/transport/periodic-entry",
                    test_periodic_entry_is_listed_once);
    g_test_add_func("/transport/page-rings-only-ready-qps",
                    test_page_rings_only_ready_qps);
    g_test_add_func("/transport/dc-needs-infiniband", test_dc_needs_infiniband);
    g_test_add_func("/transport/drop-names-its-check",
                    test_drop_names_its_check);
    g_test_add_func("/transport/nonsense",
                    test_nonsense_ends_every_request_once);
    return g_test_run();
}
