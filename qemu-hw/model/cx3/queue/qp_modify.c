/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that move a QP between its states, and that query it. */
#include "model/cx3/queue/address.h"
#include "model/cx3/queue/qp.h"

#define WANTS_DRAIN_EVENT 0x80000000
#define STATE_DRAINING 7
#define SPECIAL_QP_ALIGNMENT 8

enum {
    STATE = CX3_BITS(0x00, 28, 4),
    MIGRATION = CX3_BITS(0x00, 11, 2),
    DEST_QPN = CX3_NUMBER(0x14),
    ALTERNATE = 0x44,
    LOG_INITIATOR_DEPTH = CX3_BITS(0x70, 21, 3),
    RETRIES = CX3_BITS(0x70, 16, 3),
    RNR_RETRIES = CX3_BITS(0x70, 13, 3),
    SEND_PSN = CX3_NUMBER(0x78),
    LOG_RESPONDER_DEPTH = CX3_BITS(0x90, 21, 3),
    RNR_TIMER = CX3_BITS(0x94, 24, 5),
    RECV_PSN = CX3_NUMBER(0x94),
    QKEY = CX3_WORD(0xa8),
};

/* The bits of the options that stand for each. Rights have one bit each. */
static const struct {
    uint8_t bit;
    unsigned attribute;
} options[] = {
    { 0, HCA_SET_ALTERNATE },       { 1, HCA_SET_ACCESS },
    { 2, HCA_SET_ACCESS },          { 3, HCA_SET_ACCESS },
    { 4, HCA_SET_PKEY_INDEX },      { 5, HCA_SET_QKEY },
    { 6, HCA_SET_RNR_TIMER },       { 7, HCA_SET_ADDRESS },
    { 8, HCA_SET_INITIATOR_DEPTH }, { 9, HCA_SET_RESPONDER_DEPTH },
    { 10, HCA_SET_MIGRATION },      { 12, HCA_SET_RETRIES },
    { 13, HCA_SET_RNR_RETRIES },    { 14, HCA_SET_TIMEOUT },
    { 16, HCA_SET_PORT },
};

static const struct {
    uint8_t option;
    unsigned flag;
    unsigned right;
} rights[] = {
    { 1, CX3_BITS(0x90, 15, 1), HCA_MAY_READ },
    { 2, CX3_BITS(0x90, 13, 1), HCA_MAY_ATOMIC },
    { 3, CX3_BITS(0x90, 14, 1), HCA_MAY_WRITE },
};

static const struct {
    uint16_t opcode;
    HcaQpState from;
    HcaQpState to;
} transitions[] = {
    { CX3_INIT2INIT_QP, HCA_QPS_INIT, HCA_QPS_INIT },
    { CX3_INIT2RTR_QP, HCA_QPS_INIT, HCA_QPS_RTR },
    { CX3_RTR2RTS_QP, HCA_QPS_RTR, HCA_QPS_RTS },
    { CX3_RTS2RTS_QP, HCA_QPS_RTS, HCA_QPS_RTS },
    { CX3_RTS2SQD_QP, HCA_QPS_RTS, HCA_QPS_SQD },
    { CX3_SQD2SQD_QP, HCA_QPS_SQD, HCA_QPS_SQD },
    { CX3_SQD2RTS_QP, HCA_QPS_SQD, HCA_QPS_RTS },
    { CX3_SQERR2RTS_QP, HCA_QPS_SQE, HCA_QPS_RTS },
};

/* By the card's code. It has none for the second. */
static const HcaMigration migrations[] = { HCA_PATH_ARMED, HCA_PATH_REARM,
                                           HCA_PATH_ARMED + 1,
                                           HCA_PATH_MIGRATED };

/* Returns the HCA_SET_ bits of the options that are `given`. */
static unsigned decode_attributes(const HcaQp *qp, const uint8_t *context,
                                  uint32_t given, HcaQpAttributes *attr)
{
    unsigned wanted = 0;

    *attr = (HcaQpAttributes){
        .migration = migrations[cx3_get(context, MIGRATION)],
        .mtu = (uint8_t)cx3_get(context, CX3_QP_MTU),
        .retries = (uint8_t)cx3_get(context, RETRIES),
        .rnr_retries = (uint8_t)cx3_get(context, RNR_RETRIES),
        .rnr_timer = (uint8_t)cx3_get(context, RNR_TIMER),
        .initiator_depth =
            (uint8_t)(1U << cx3_get(context, LOG_INITIATOR_DEPTH)),
        .responder_depth =
            (uint8_t)(1U << cx3_get(context, LOG_RESPONDER_DEPTH)),
        .access = qp->attr.access,
        .qkey = cx3_get(context, QKEY),
        .dest_qpn = cx3_get(context, DEST_QPN),
        .send_psn = cx3_get(context, SEND_PSN),
        .recv_psn = cx3_get(context, RECV_PSN),
    };
    hca_cx3_decode_path(hca_host_of(&qp->object), context + CX3_QP_PATH,
                        &attr->path);
    hca_cx3_decode_path(hca_host_of(&qp->object), context + ALTERNATE,
                        &attr->alternate);
    attr->port = attr->path.address.port;
    for (size_t i = 0; i < G_N_ELEMENTS(rights); i++) {
        if (given >> rights[i].option & 1) {
            attr->access &= ~rights[i].right;
            attr->access |=
                cx3_get(context, rights[i].flag) ? rights[i].right : 0;
        }
    }
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        wanted |= given >> options[i].bit & 1 ? options[i].attribute : 0;
    }
    return wanted;
}

static bool move(HcaCx3Command *command, HcaCx3Qp *qp, HcaQpState to,
                 unsigned wanted, HcaQpAttributes *attr)
{
    HcaResult result = hca_host_qp_move(&qp->base, to, wanted, attr);

    return hca_cx3_check(command, result != HCA_BAD_STATE, CX3_BAD_QP_STATE) &&
           hca_command_result(&command->base, result);
}

static HcaCx3Qp *find_qp(HcaCx3Command *command)
{
    return hca_cx3_qp(
        hca_cx3_find(command->base.host, HCA_KIND_QP, hca_cx3_number(command)));
}

static void rst2init_qp(HcaCx3Command *command)
{
    const uint8_t *context = command->input + CX3_QP_CONTEXT;
    HcaCx3Qp *qp = hca_cx3_check(command, !find_qp(command), CX3_BAD_QP_STATE)
                       ? hca_cx3_qp_create(command)
                       : NULL;
    HcaQpAttributes attr;

    if (!qp) {
        return;
    }
    decode_attributes(&qp->base.core, context, UINT32_MAX, &attr);
    /* Any Ethernet port stands in for the one that comes with INIT2RTR_QP. */
    if (hca_qp_is_raw(&qp->base.core)) {
        attr.port =
            hca_port_is_ethernet(command->base.host->function.adapter->ports)
                ? 1
                : HCA_MAX_PORTS;
    }
    qp->base.core.ignores_pkey =
        cx3_get(context + CX3_QP_PATH, CX3_PATH_IGNORES_PKEY);
    if (!move(command, qp, HCA_QPS_INIT, 0, &attr)) {
        hca_cx3_qp_destroy(qp);
    }
}

/* Only now does the driver say which port the QP is on. */
static void enter_rtr(HcaCx3Command *command, HcaCx3Qp *qp, unsigned wanted,
                      HcaQpAttributes *attr)
{
    const uint8_t *path = command->input + CX3_QP_CONTEXT + CX3_QP_PATH;

    if (move(command, qp, HCA_QPS_INIT, HCA_SET_PORT, attr) &&
        move(command, qp, HCA_QPS_RTR, wanted, attr)) {
        qp->has_own_gid = cx3_get(path, CX3_PATH_FORCES_GID);
        qp->gid_index = attr->path.address.sgid_index;
        qp->mac_index = attr->path.address.source_path_bits;
        hca_cx3_qp_set_counter(qp, cx3_get(path, CX3_PATH_COUNTER));
    }
}

/*
 * On Ethernet, the PF's driver chooses a VF's GIDs: in an address that the
 * options name, and for a datagram QP on its way to RTR.
 */
static bool has_checked_gid(const HcaQp *qp, unsigned wanted,
                            const HcaQpAttributes *attr)
{
    bool connected = qp->info->attributes & HCA_SET_ADDRESS;

    if (!hca_has_ethernet(hca_qp_adapter(qp)) || attr->state == HCA_QPS_INIT ||
        (connected && wanted & HCA_SET_ADDRESS)) {
        return true;
    }
    return attr->state == HCA_QPS_RTR
               ? !connected
               : !(wanted & HCA_SET_PORT) || attr->port == qp->attr.port;
}

/*
 * The PF's driver checks a VF's paths by the type that the context claims, and
 * maps only the primary path's P_Key.
 */
static bool confine_vf(HcaCx3Command *command, const HcaCx3Qp *qp,
                       unsigned wanted, HcaQpAttributes *attr)
{
    const HcaQp *core = &qp->base.core;
    unsigned required, optional;

    hca_qp_transition_masks(core, attr->state, &required, &optional);
    attr->alternate.pkey_index = wanted & optional & HCA_SET_PKEY_INDEX
                                     ? attr->path.pkey_index
                                     : core->attr.path.pkey_index;
    return hca_cx3_valid(command, cx3_get(command->input + CX3_QP_CONTEXT,
                                          CX3_QP_SERVICE_TYPE) ==
                                          hca_cx3_service_type(qp) &&
                                      has_checked_gid(core, wanted, attr));
}

static void modify_qp(HcaCx3Command *command)
{
    HcaCx3Qp *qp = find_qp(command);
    HcaQpAttributes attr;
    unsigned wanted;
    size_t row = 0;

    while (transitions[row].opcode != command->base.opcode) {
        row++;
    }
    if (!hca_cx3_check(command,
                       qp && qp->base.core.attr.state == transitions[row].from,
                       CX3_BAD_QP_STATE) ||
        !qp) {
        return;
    }
    wanted = decode_attributes(&qp->base.core, command->input + CX3_QP_CONTEXT,
                               hca_get32(command->input), &attr);
    wanted |= command->modifier & WANTS_DRAIN_EVENT ? HCA_SET_DRAIN_EVENT : 0;
    attr.state = transitions[row].to;
    if (hca_is_vf(qp->base.core.object.function) &&
        command->base.opcode != CX3_RTS2SQD_QP &&
        !confine_vf(command, qp, wanted, &attr)) {
        return;
    }
    if (transitions[row].to == HCA_QPS_RTR) {
        enter_rtr(command, qp, wanted, &attr);
    } else {
        move(command, qp, transitions[row].to, wanted, &attr);
    }
}

static void fail_qp(HcaCx3Command *command)
{
    HcaCx3Qp *qp = find_qp(command);

    if (hca_cx3_check(command, qp, CX3_BAD_QP_STATE) && qp) {
        move(command, qp, HCA_QPS_ERROR, 0, &(HcaQpAttributes){ 0 });
    }
}

static void reset_qp(HcaCx3Command *command)
{
    HcaCx3Qp *qp = find_qp(command);

    if (qp) {
        hca_cx3_qp_destroy(qp);
    }
}

static void encode_attributes(const HcaHost *host, const HcaQpAttributes *attr,
                              uint8_t *context)
{
    for (uint32_t code = 0; code < G_N_ELEMENTS(migrations); code++) {
        cx3_put(context, MIGRATION,
                migrations[code] == attr->migration ? code : 0);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(rights); i++) {
        cx3_put(context, rights[i].flag, !!(attr->access & rights[i].right));
    }
    cx3_put(context, CX3_QP_MTU, attr->mtu);
    cx3_put(context, DEST_QPN, attr->dest_qpn);
    cx3_put(context, RETRIES, attr->retries);
    cx3_put(context, RNR_RETRIES, attr->rnr_retries);
    cx3_put(context, LOG_INITIATOR_DEPTH,
            g_bit_storage(attr->initiator_depth) - 1);
    cx3_put(context, SEND_PSN, attr->send_psn);
    cx3_put(context, LOG_RESPONDER_DEPTH,
            g_bit_storage(attr->responder_depth) - 1);
    cx3_put(context, RNR_TIMER, attr->rnr_timer);
    cx3_put(context, RECV_PSN, attr->recv_psn);
    cx3_put(context, QKEY, attr->qkey);
    hca_cx3_encode_path(host, context + CX3_QP_PATH, &attr->path, attr->port);
    hca_cx3_encode_path(host, context + ALTERNATE, &attr->alternate,
                        attr->alternate.address.port);
}

/* Any number that no QP has is that of one in RESET. */
static void query_qp(HcaCx3Command *command)
{
    static const uint8_t states[HCA_QP_STATES] = {
        [HCA_QPS_INIT] = 1, [HCA_QPS_RTR] = 2, [HCA_QPS_RTS] = 3,
        [HCA_QPS_SQE] = 4,  [HCA_QPS_SQD] = 5, [HCA_QPS_ERROR] = 6,
    };
    uint8_t *context = command->output + CX3_QP_CONTEXT;
    const HcaCx3Qp *qp = find_qp(command);

    if (qp) {
        const HcaQp *core = &qp->base.core;

        cx3_put(context, STATE,
                core->draining ? STATE_DRAINING : states[core->attr.state]);
        hca_cx3_qp_describe(qp, context);
        encode_attributes(command->base.host, &core->attr, context);
    }
}

static void conf_special_qp(HcaCx3Command *command)
{
    /* The PF's driver has set them by then, and passes a VF's command on. */
    if (hca_cx3_card(command->base.host)->channel.is_open &&
        hca_cx3_setup(command->base.host)->special_qps) {
        return;
    }
    if (hca_cx3_valid(command,
                      hca_cx3_number(command) % SPECIAL_QP_ALIGNMENT == 0)) {
        hca_cx3_setup(command->base.host)->special_qps =
            hca_cx3_number(command);
    }
}

const HcaCx3CommandType hca_cx3_qp_commands[] = {
    { CX3_RUNS(RST2INIT_QP, rst2init_qp), .input = CX3_QP_MAILBOX,
      .names_owner = true },
    { CX3_RUNS(INIT2INIT_QP, modify_qp), .input = CX3_QP_MAILBOX },
    { CX3_RUNS(INIT2RTR_QP, modify_qp), .input = CX3_QP_MAILBOX },
    { CX3_RUNS(RTR2RTS_QP, modify_qp), .input = CX3_QP_MAILBOX },
    { CX3_RUNS(RTS2RTS_QP, modify_qp), .input = CX3_QP_MAILBOX },
    /* It needs no mailbox, and the PF's driver does not fetch a VF's. */
    { CX3_RUNS(RTS2SQD_QP, modify_qp) },
    { CX3_RUNS(SQD2SQD_QP, modify_qp), .input = CX3_QP_MAILBOX },
    { CX3_RUNS(SQD2RTS_QP, modify_qp), .input = CX3_QP_MAILBOX },
    { CX3_RUNS(SQERR2RTS_QP, modify_qp), .input = CX3_QP_MAILBOX },
    { CX3_RUNS(2ERR_QP, fail_qp) },
    { CX3_RUNS(2RST_QP, reset_qp) },
    { CX3_RUNS(QUERY_QP, query_qp), .output = CX3_QP_MAILBOX },
    { CX3_RUNS(CONF_SPECIAL_QP, conf_special_qp) },
    { 0 },
};
