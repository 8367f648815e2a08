/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "qp.h"
#include "command.h"

#define FIRST_PSN 0xfffffd
#define LOG_RECV_STRIDE 9
#define MOST_RING_PAGES 4096

Srq *srq_prepare(Card *card, unsigned log_entries)
{
    Srq *srq = test_alloc(sizeof(*srq));

    srq->card = card;
    srq->ring = ring_new(card, log_entries, LOG_RECV_STRIDE);
    srq->input = ring_input_new(card, &srq->ring, sizeof(*srq->input));
    srq->input->pd = card->pd;
    srq->record = record_new(card, &srq->input->record);
    return srq;
}

uint8_t srq_create(Srq *srq)
{
    return command_create(
        srq->card, HCA_CMD_CREATE_SRQ, srq->input,
        ring_input_length(&srq->ring.shape, sizeof(*srq->input)), &srq->handle);
}

Srq *srq_new(Card *card, unsigned log_entries)
{
    Srq *srq = srq_prepare(card, log_entries);

    assert_status(srq_create(srq), OK);
    return srq;
}

static struct hca_qp_attributes default_attributes(enum hca_qp_type type)
{
    return (struct hca_qp_attributes){
        .port = 1,
        .mtu = 3,
        .retries = 7,
        .rnr_timer = 1,
        .initiator_depth = 4,
        .responder_depth = 4,
        .access = ACCESS_REMOTE | ACCESS_FLUSH,
        .qkey = type == HCA_QP_GSI   ? GSI_QKEY
                : type == HCA_QP_SMI ? 0
                                     : QP_QKEY,
        .send_psn = FIRST_PSN,
        .recv_psn = FIRST_PSN,
        .path.av.port = 1,
    };
}

Qp *qp_prepare(Card *card, enum hca_qp_type type)
{
    static uint32_t last_user_index = 0xabc00000;
    Qp *qp = test_alloc(sizeof(*qp));

    qp->card = card;
    qp->attributes = default_attributes(type);
    qp->input =
        test_alloc(sizeof(*qp->input) + MOST_RING_PAGES * sizeof(__le64));
    qp->input->type = type;
    qp->input->port = type == HCA_QP_SMI || type == HCA_QP_GSI;
    if (type == HCA_QP_XRC_TARGET) {
        return qp;
    }
    qp->input->user_index = ++last_user_index;
    qp->input->pd = card->pd;
    qp->input->doorbell_page = card->doorbell_page;
    qp->record = record_new(card, &qp->input->record);
    qp->send_ring = ring_new(card, QP_LOG_ENTRIES, HCA_MAX_LOG_STRIDE);
    qp->send_cq = cq_new(card, QP_LOG_ENTRIES + 1);
    if (type != HCA_QP_XRC_INITIATOR) {
        qp->recv_ring = ring_new(card, QP_LOG_ENTRIES, LOG_RECV_STRIDE);
        qp->recv_cq = cq_new(card, QP_LOG_ENTRIES + 1);
    }
    return qp;
}

void qp_use_srq(Qp *qp, Srq *srq)
{
    qp->srq = srq;
    qp->recv_ring = (Ring){ 0 };
}

size_t qp_input_length(const struct hca_create_qp *input)
{
    return ring_input_length(
        &input->recv_ring,
        ring_input_length(&input->send_ring, sizeof(*input)));
}

uint8_t qp_create(Qp *qp)
{
    struct hca_create_qp *input = qp->input;
    size_t pages = qp->send_ring.shape.pages + qp->recv_ring.shape.pages;
    struct hca_created_qp output = { 0 };
    uint8_t status;

    g_assert_cmpuint(pages, <=, MOST_RING_PAGES);
    input->send_ring = qp->send_ring.shape;
    input->recv_ring = qp->recv_ring.shape;
    input->send_cq = qp->send_cq ? qp->send_cq->handle : 0;
    input->recv_cq = qp->recv_cq ? qp->recv_cq->handle : 0;
    input->srq = qp->srq ? qp->srq->handle : 0;
    ring_list_pages(qp->card, &qp->send_ring, input->addresses);
    ring_list_pages(qp->card, &qp->recv_ring,
                    input->addresses + input->send_ring.pages);
    status = command(qp->card, HCA_CMD_CREATE_QP, input, qp_input_length(input),
                     &output, sizeof(output));
    qp->handle = output.handle;
    qp->qpn = output.qpn;
    return status;
}

Qp *qp_new(Card *card, enum hca_qp_type type)
{
    Qp *qp = qp_prepare(card, type);

    assert_status(qp_create(qp), OK);
    return qp;
}

uint8_t qp_set(Qp *qp, uint32_t mask)
{
    struct hca_modify_qp input = {
        .handle = qp->handle,
        .mask = mask,
        .attributes = qp->attributes,
    };

    return command_in(qp->card, HCA_CMD_MODIFY_QP, &input);
}

uint8_t qp_modify(Qp *qp, enum hca_qp_state state, uint32_t mask)
{
    qp->attributes.state = state;
    return qp_set(qp, mask | HCA_QP_ATTR_STATE);
}

uint32_t qp_required(const Qp *qp, enum hca_qp_state state)
{
    enum {
        INIT = HCA_QP_ATTR_PKEY_INDEX | HCA_QP_ATTR_PORT | HCA_QP_ATTR_ACCESS,
        SPECIAL_INIT = HCA_QP_ATTR_PKEY_INDEX | HCA_QP_ATTR_QKEY,
        RTR = HCA_QP_ATTR_AV | HCA_QP_ATTR_MTU | HCA_QP_ATTR_DEST_QPN |
              HCA_QP_ATTR_RECV_PSN,
        RC_RTR = RTR | HCA_QP_ATTR_RESPONDER_DEPTH | HCA_QP_ATTR_RNR_TIMER,
        RTS = HCA_QP_ATTR_SEND_PSN,
        RC_RTS = RTS | HCA_QP_ATTR_TIMEOUT | HCA_QP_ATTR_RETRIES |
                 HCA_QP_ATTR_RNR_RETRIES | HCA_QP_ATTR_INITIATOR_DEPTH,
    };
    static const uint32_t masks[][3] = {
        [HCA_QP_RC] = { INIT, RC_RTR, RC_RTS },
        [HCA_QP_UC] = { INIT, RTR, RTS },
        [HCA_QP_UD] = { SPECIAL_INIT | HCA_QP_ATTR_PORT, 0, RTS },
        [HCA_QP_SMI] = { SPECIAL_INIT, 0, RTS },
        [HCA_QP_GSI] = { SPECIAL_INIT, 0, RTS },
        [HCA_QP_XRC_INITIATOR] = { INIT, RTR, RC_RTS },
        [HCA_QP_XRC_TARGET] = { INIT, RC_RTR, RTS | HCA_QP_ATTR_TIMEOUT },
        [HCA_QP_RAW] = { HCA_QP_ATTR_PORT, 0, 0 },
    };

    return masks[qp->input->type][state - HCA_QP_INIT];
}

void qp_advance(Qp *qp, enum hca_qp_state state)
{
    for (unsigned next = qp_query(qp).state + 1; next <= state; next++) {
        assert_status(qp_modify(qp, next, qp_required(qp, next)), OK);
    }
}

void qp_reset(Qp *qp)
{
    assert_status(qp_modify(qp, HCA_QP_RESET, 0), OK);
    qp->send_ring.count = 0;
    qp->recv_ring.count = 0;
    if (qp->record) {
        *qp->record = (struct hca_doorbell_record){ 0 };
    }
}

struct hca_qp_attributes qp_query(Qp *qp)
{
    struct hca_handle input = { .handle = qp->handle };
    struct hca_qp_attributes output = { 0 };

    assert_status(command(qp->card, HCA_CMD_QUERY_QP, &input, sizeof(input),
                          &output, sizeof(output)),
                  OK);
    return output;
}

void qp_aim(Qp *qp, const Qp *peer)
{
    qp->attributes.dest_qpn = peer->qpn;
    qp->attributes.path.av.port = qp->attributes.port;
    qp->attributes.path.av.dlid = peer->card->lid[peer->attributes.port];
}

void qp_connect(Qp *a, Qp *b)
{
    qp_aim(a, b);
    qp_aim(b, a);
    qp_advance(a, HCA_QP_RTS);
    qp_advance(b, HCA_QP_RTS);
}

Qp *qp_new_datagram(Card *card, enum hca_qp_type type)
{
    Qp *qp = qp_new(card, type);

    qp_advance(qp, HCA_QP_RTS);
    return qp;
}

uint8_t qp_multicast(Qp *qp, uint16_t opcode, const uint8_t *gid)
{
    struct hca_multicast input = { .qp = qp->handle };

    memcpy(input.gid, gid, sizeof(input.gid));
    return command_in(qp->card, opcode, &input);
}

Pair pair_between(Card *a, Card *b, enum hca_qp_type type)
{
    Pair pair;

    pair.a = qp_new(a, type);
    pair.b = qp_new(b, type);
    pair.at_a = region_new(a, PAIR_REGION_SIZE, ACCESS_ALL);
    pair.at_b = region_new(b, PAIR_REGION_SIZE, ACCESS_ALL);
    return pair;
}

Pair pair_unconnected(enum hca_qp_type type)
{
    Card *a;
    Card *b;

    cards_new_cabled(&a, &b);
    return pair_between(a, b, type);
}

Pair pair_new(enum hca_qp_type type)
{
    Pair pair = pair_unconnected(type);

    qp_connect(pair.a, pair.b);
    return pair;
}

static void reset_and_drain(Qp *qp)
{
    struct hca_cqe cqe;

    qp_reset(qp);
    while (cq_poll(qp->send_cq, &cqe) || cq_poll(qp->recv_cq, &cqe)) {
    }
}

void pair_reconnect(Pair *pair)
{
    reset_and_drain(pair->a);
    reset_and_drain(pair->b);
    vm_settle(pair->a->card->vm);
    vm_settle(pair->b->card->vm);
    qp_connect(pair->a, pair->b);
}
