/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for SQs and RQs, the two halves of a raw packet QP. */
#include "model/cx4/port/counters.h"
#include "model/cx4/queue/qp.h"
#include "model/cx4/steering/object.h"
#include "model/cx4/steering/rate_limit.h"
#include "transport/raw/raw.h"

#define CYCLIC 1

/* In the commands for both. */
enum {
    PRESENT_STATE = CX4_FIELD(0x040, 4),
    CHANGES = CX4_FIELD(0x080, 64),
    STATE = CX4_FIELD(0x108, 4),
    HAIRPIN = CX4_FIELD(0x10e, 1),
    USER_INDEX = CX4_FIELD(0x128, 24),
    CQ = CX4_FIELD(0x148, 24),
    /* Of an RQ */
    KEEPS_FCS = CX4_FIELD(0x102, 1),
    KEEPS_VLAN = CX4_FIELD(0x103, 1),
    MEMORY_TYPE = CX4_FIELD(0x104, 4),
    COUNTER_SET = CX4_FIELD(0x160, 8),
    /* Of an SQ */
    UPDATES_KEYS = CX4_FIELD(0x10c, 1),
    RATE_LIMIT = CX4_FIELD(0x1f0, 16),
    TIS_COUNT = CX4_FIELD(0x200, 16),
    TIS = CX4_FIELD(0x268, 24),
};

enum {
    CHANGE_RATE_LIMIT = 1 << 0,
    CHANGE_VLAN = 1 << 1,
    CHANGE_COUNTER_SET = 1 << 3,
};

enum {
    RESET = 0,
    READY = 1,
    ERROR = 3,
};

static HcaCx4Qp *new_queue(HcaCommand *command, HcaCx4Role role,
                           HcaQpParams *params)
{
    const uint8_t *queue = hca_cx4_input(command, CX4_WQ);
    HcaCx4Qp *qp = g_new0(HcaCx4Qp, 1);

    hca_cx4_in_range(command, cx4_get(command->input, STATE) == RESET, "state");
    if (role == CX4_ROLE_RQ) {
        hca_cx4_strides_init(&qp->strides, command);
    }
    hca_cx4_supported(
        command, cx4_get(queue, CX4_WQ_TYPE) == CYCLIC || qp->strides.log_size,
        "wq_type");
    hca_cx4_supported(command, !cx4_get(queue, CX4_WQ_SIGNATURE),
                      "wq_signature");
    hca_cx4_supported(command, !cx4_get(command->input, HAIRPIN), "hairpin");
    qp->role = role;
    qp->base.user_index = cx4_get(command->input, USER_INDEX);
    *(role == CX4_ROLE_SQ ? &params->send_cq : &params->recv_cq) =
        hca_command_find(command, HCA_KIND_CQ, cx4_get(command->input, CQ));
    if (params->type == HCA_QPT_RAW) {
        params->pd =
            hca_command_find(command, HCA_KIND_PD, cx4_get(queue, CX4_WQ_PD));
    }
    return qp;
}

/* One without a TIS sends nothing. Drivers post NOPs and UMRs to it. */
static void create_sq(HcaCommand *command)
{
    const uint8_t *queue = hca_cx4_input(command, CX4_WQ);
    uint32_t tis_count = cx4_get(command->input, TIS_COUNT);
    HcaQpParams params = {
        .type = tis_count ? HCA_QPT_RAW : HCA_QPT_LOCAL,
        .privileged = cx4_get(command->input, UPDATES_KEYS),
    };
    HcaCx4Qp *qp = new_queue(command, CX4_ROLE_SQ, &params);
    HcaCx4Buffer buffer = hca_cx4_wq_buffer(command);

    hca_cx4_in_range(command, tis_count <= 1, "tis_lst_sz");
    /* Such a queue can give any key any pages. */
    hca_cx4_driver_only(command, params.privileged, "reg_umr");
    hca_cx4_supported(command, !params.privileged || !tis_count,
                      "reg_umr with a TIS");
    hca_cx4_in_range(command,
                     1U << cx4_get(queue, CX4_WQ_LOG_STRIDE) == CX4_BLOCK,
                     "log_wq_stride");
    if (tis_count) {
        const HcaCx4Tis *tis = hca_cx4_command_object(
            command, CX4_TIS, cx4_get(command->input, TIS));

        hca_cx4_driver_only(
            command,
            !(hca_cx4(command->host)->setup.contexts[command->user] &
              CX4_CONTEXT_SENDS_FRAMES),
            "tis_num without CAP_NET_RAW");
        qp->tis = cx4_get(command->input, TIS);
        qp->transport_domain = tis ? tis->domain : 0;
    }
    hca_cx4_init_send_queue(qp, command, &buffer, 0,
                            cx4_get(queue, CX4_WQ_LOG_ENTRIES),
                            cx4_get(queue, CX4_WQ_DOORBELL_PAGE));
    hca_cx4_check_rate_limit(command, cx4_get(command->input, RATE_LIMIT));
    if (hca_cx4_qp_add(command, qp, &params, buffer.umems)) {
        hca_cx4_set_rate_limit(qp, cx4_get(command->input, RATE_LIMIT));
    }
}

static void configure_queue(HcaCommand *command, HcaCx4Qp *qp, uint64_t changes)
{
    if (changes & CHANGE_RATE_LIMIT) {
        hca_cx4_set_rate_limit(qp, cx4_get(command->input, RATE_LIMIT));
    }
    if (changes & CHANGE_VLAN && hca_qp_is_raw(&qp->base.core)) {
        hca_raw_set_strip_vlan(&qp->base.core,
                               !cx4_get(command->input, KEEPS_VLAN));
    }
    if (changes & CHANGE_COUNTER_SET) {
        qp->base.core.statistic_set =
            (uint8_t)cx4_get(command->input, COUNTER_SET);
    }
}

/* One without a PD receives nothing. Drivers lead frames there to drop them. */
static void create_rq(HcaCommand *command)
{
    const uint8_t *queue = hca_cx4_input(command, CX4_WQ);
    bool receives = cx4_get(queue, CX4_WQ_PD);
    HcaQpParams params = { .type = receives ? HCA_QPT_RAW : HCA_QPT_LOCAL };
    HcaCx4Qp *qp = new_queue(command, CX4_ROLE_RQ, &params);
    HcaCx4Buffer buffer = hca_cx4_wq_buffer(command);

    hca_cx4_supported(command, !cx4_get(command->input, KEEPS_FCS),
                      "scatter_fcs");
    hca_cx4_supported(command, !cx4_get(command->input, MEMORY_TYPE),
                      "mem_rq_type");
    hca_cx4_counter_set_exists(command, cx4_get(command->input, COUNTER_SET));
    if (receives) {
        hca_cx4_init_recv_queue(qp, command, &buffer,
                                cx4_get(queue, CX4_WQ_LOG_ENTRIES),
                                cx4_get(queue, CX4_WQ_LOG_STRIDE));
    }
    if (hca_cx4_qp_add(command, qp, &params, buffer.umems)) {
        configure_queue(command, qp, CHANGE_VLAN | CHANGE_COUNTER_SET);
    }
}

static HcaCx4Qp *find_queue(HcaCommand *command)
{
    return hca_cx4_command_qp(
        command, command->opcode < CX4_CREATE_RQ ? CX4_ROLE_SQ : CX4_ROLE_RQ,
        hca_cx4_number(command));
}

static unsigned state_of(const HcaCx4Qp *qp)
{
    if (qp->base.core.attr.state == HCA_QPS_RESET) {
        return RESET;
    }
    return qp->base.core.attr.state >= HCA_QPS_SQE ? ERROR : READY;
}

static bool set_queue_state(HcaCommand *command, HcaCx4Qp *qp, unsigned to)
{
    HcaQpAttributes attr = { .port = hca_cx4_decode_port(command->host, 1) };

    if (to == RESET) {
        hca_cx4_strides_restart(&qp->strides);
    }
    if (to != READY) {
        return hca_cx4_qp_move(
            command, qp, to == RESET ? HCA_QPS_RESET : HCA_QPS_ERROR, 0, &attr);
    }
    return state_of(qp) == READY ||
           (hca_cx4_qp_move(command, qp, HCA_QPS_INIT, 0, &attr) &&
            hca_cx4_qp_move(command, qp, HCA_QPS_RTR, 0, &attr) &&
            hca_cx4_qp_move(command, qp, HCA_QPS_RTS, 0, &attr));
}

static void modify_queue(HcaCommand *command)
{
    uint64_t changes = cx4_get64(command->input, CHANGES);
    unsigned from = cx4_get(command->input, PRESENT_STATE);
    unsigned to = cx4_get(command->input, STATE);
    HcaCx4Qp *qp = find_queue(command);

    if (!qp) {
        return;
    }
    hca_cx4_in_range(command, to <= READY || to == ERROR, "state");
    hca_cx4_supported(command,
                      qp->role == CX4_ROLE_RQ
                          ? !(changes & ~(CHANGE_VLAN | CHANGE_COUNTER_SET))
                          : !(changes & ~CHANGE_RATE_LIMIT),
                      "modify_bitmask");
    if (changes & CHANGE_RATE_LIMIT) {
        hca_cx4_check_rate_limit(command, cx4_get(command->input, RATE_LIMIT));
    }
    if (changes & CHANGE_COUNTER_SET) {
        hca_cx4_counter_set_exists(command,
                                   cx4_get(command->input, COUNTER_SET));
    }
    /* A driver that stops a queue may not have heard yet that it has failed. */
    if (hca_command_check(
            command, from == state_of(qp) || (from == READY && to != READY),
            HCA_CMD_STAT_BAD_OBJECT_STATE) &&
        set_queue_state(command, qp, to)) {
        configure_queue(command, qp, changes);
    }
}

static void query_queue(HcaCommand *command)
{
    const HcaCx4Qp *qp = find_queue(command);

    if (qp) {
        cx4_put(command->output, STATE, state_of(qp));
        cx4_put(command->output, USER_INDEX, qp->base.user_index);
        cx4_put(command->output, COUNTER_SET, qp->base.core.statistic_set);
        cx4_put(command->output, RATE_LIMIT, qp->rate_limit);
    }
}

static void destroy_queue(HcaCommand *command)
{
    hca_cx4_qp_destroy(command, find_queue(command));
}

const HcaCx4Command hca_cx4_queue_commands[] = {
    { CX4_USER_RUNS(CREATE_SQ, create_sq), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_RUNS(MODIFY_SQ, modify_queue), .input = CX4_PAGE_LIST },
    { CX4_USER_RUNS(QUERY_SQ, query_queue), CX4_TAKES_NUMBER,
      .output = CX4_PAGE_LIST },
    { CX4_USER_RUNS(DESTROY_SQ, destroy_queue), CX4_TAKES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(CREATE_RQ, create_rq), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(MODIFY_RQ, modify_queue), .input = CX4_PAGE_LIST },
    { CX4_USER_ETHERNET_RUNS(QUERY_RQ, query_queue), CX4_TAKES_NUMBER,
      .output = CX4_PAGE_LIST },
    { CX4_USER_ETHERNET_RUNS(DESTROY_RQ, destroy_queue), CX4_TAKES_NUMBER },
    { 0 },
};
