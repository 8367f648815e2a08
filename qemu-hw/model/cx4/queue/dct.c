/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for DC targets. */
#include "model/cx4/queue/qp.h"

#include "model/cx4/port/counters.h"
#include "model/cx4/shared/owner.h"
#include "transport/ib/qp.h"

#define COMMAND_SIZE 0x50

/* In the commands, behind their header. */
enum {
    STATE = CX4_FIELD(0x084, 4),
    USER_INDEX = CX4_FIELD(0x0a8, 24),
    CQ = CX4_FIELD(0x0c8, 24),
    COUNTER_SET = CX4_FIELD(0x0e0, 8),
    ATOMIC_MODE = CX4_FIELD(0x0e8, 4),
    MAY_READ = CX4_FIELD(0x0ec, 1),
    MAY_WRITE = CX4_FIELD(0x0ed, 1),
    MAY_ATOMIC = CX4_FIELD(0x0ee, 1),
    RECEIVES_IN_CQE = CX4_FIELD(0x108, 8),
    RNR_TIMER = CX4_FIELD(0x113, 5),
    SRQ = CX4_FIELD(0x128, 24),
    PD = CX4_FIELD(0x148, 24),
    KEY = CX4_FIELD(0x180, 64),
    MTU = CX4_FIELD(0x1c5, 3),
    PORT = CX4_FIELD(0x1c8, 8),
    PKEY_INDEX = CX4_FIELD(0x1d0, 16),
};

#define STATE_DRAINED 2

static void create_dct(HcaCommand *command)
{
    const uint8_t *input = command->input;
    HcaCx4Qp *qp = g_new0(HcaCx4Qp, 1);
    HcaQpParams params = {
        .type = HCA_QPT_DC_TARGET,
        .pd = hca_command_find(command, HCA_KIND_PD, cx4_get(input, PD)),
        .recv_cq = hca_command_find(command, HCA_KIND_CQ, cx4_get(input, CQ)),
        .srq = (HcaSrq *)hca_command_find(command, HCA_KIND_SRQ,
                                          cx4_get(input, SRQ)),
    };
    HcaQpAttributes attr = {
        .port = hca_cx4_decode_port(command->host, cx4_get(input, PORT)),
        .mtu = (uint8_t)cx4_get(input, MTU),
        .rnr_timer = (uint8_t)cx4_get(input, RNR_TIMER),
        .responder_depth = HCA_MAX_READS,
        .access = (cx4_get(input, MAY_READ) ? HCA_MAY_READ : 0) |
                  (cx4_get(input, MAY_WRITE) ? HCA_MAY_WRITE : 0) |
                  (cx4_get(input, MAY_ATOMIC) ? HCA_MAY_ATOMIC : 0),
        .path.pkey_index = (uint16_t)cx4_get(input, PKEY_INDEX),
    };

    qp->role = CX4_ROLE_DCT;
    qp->base.user_index = cx4_get(input, USER_INDEX);
    qp->received_in_cqe = hca_cx4_decode_received_in_cqe(
        command, cx4_get(input, RECEIVES_IN_CQE));
    qp->base.core.largest_atomic =
        hca_cx4_decode_atomic_mode(command, cx4_get(input, ATOMIC_MODE));
    hca_cx4_counter_set_exists(command, cx4_get(input, COUNTER_SET));
    if (!hca_cx4_qp_add(command, qp, &params, NULL)) {
        return;
    }
    hca_ib_qp(&qp->base.core)->dc.key = cx4_get64(input, KEY);
    qp->base.core.statistic_set = (uint8_t)cx4_get(input, COUNTER_SET);
    if (!hca_cx4_qp_move(command, qp, HCA_QPS_INIT, 0, &attr) ||
        !hca_cx4_qp_move(command, qp, HCA_QPS_RTR, 0, &attr)) {
        hca_cx4_release_references(&qp->base.core.object);
        hca_host_qp_destroy(&qp->base.core.object);
    }
}

static HcaCx4Qp *find_dct(HcaCommand *command)
{
    return hca_cx4_command_qp(command, CX4_ROLE_DCT, hca_cx4_number(command));
}

static void drain_dct(HcaCommand *command)
{
    HcaCx4Qp *qp = find_dct(command);

    if (qp && hca_cx4_qp_move(command, qp, HCA_QPS_ERROR, 0,
                              &(HcaQpAttributes){ 0 })) {
        hca_raise_event(command->host, HCA_EQE_QP_DRAINED, qp->base.core.qpn,
                        CX4_ROLE_DCT);
    }
}

static void destroy_dct(HcaCommand *command)
{
    hca_cx4_qp_destroy(command, find_dct(command));
}

static void query_dct(HcaCommand *command)
{
    const HcaCx4Qp *qp = find_dct(command);
    uint8_t *output = command->output;
    const HcaQpAttributes *attr;

    if (!qp) {
        return;
    }
    attr = &qp->base.core.attr;
    cx4_put(output, STATE, attr->state == HCA_QPS_ERROR ? STATE_DRAINED : 0);
    cx4_put(output, USER_INDEX, qp->base.user_index);
    cx4_put(output, MAY_READ, !!(attr->access & HCA_MAY_READ));
    cx4_put(output, MAY_WRITE, !!(attr->access & HCA_MAY_WRITE));
    cx4_put(output, MAY_ATOMIC, !!(attr->access & HCA_MAY_ATOMIC));
    cx4_put(output, RNR_TIMER, attr->rnr_timer);
    cx4_put64(output, KEY, hca_ib_qp(&qp->base.core)->dc.key);
    cx4_put(output, MTU, attr->mtu);
    cx4_put(output, PORT, !!attr->port);
    cx4_put(output, PKEY_INDEX, attr->path.pkey_index);
}

const HcaCx4Command hca_cx4_dct_commands[] = {
    { CX4_USER_RUNS(CREATE_DCT, create_dct), .only = CX4_ONLY_INFINIBAND,
      .input = COMMAND_SIZE, CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(DRAIN_DCT, drain_dct), .only = CX4_ONLY_INFINIBAND,
      CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(DESTROY_DCT, destroy_dct), .only = CX4_ONLY_INFINIBAND,
      CX4_TAKES_NUMBER },
    { CX4_USER_RUNS(QUERY_DCT, query_dct), .only = CX4_ONLY_INFINIBAND,
      CX4_TAKES_NUMBER, .output = COMMAND_SIZE },
    { 0 },
};
