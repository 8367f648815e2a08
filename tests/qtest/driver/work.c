/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "work.h"

static bool is_datagram(const Qp *qp)
{
    return qp->input->type == HCA_QP_UD || qp->input->type == HCA_QP_SMI ||
           qp->input->type == HCA_QP_GSI;
}

static uint16_t count_sges(const struct hca_sge *sges)
{
    uint16_t count = MOST_SGES;

    while (count && !sges[count - 1].key) {
        count--;
    }
    return count;
}

static uint8_t *append(uint8_t *end, const void *segment, size_t length)
{
    memcpy(end, segment, length);
    return end + ROUND_UP(length, HCA_WQE_ALIGN);
}

#define APPEND(end, segment) append(end, &(segment), sizeof(segment))

/* Those between the control segment and the data. */
static uint8_t *append_segments(uint8_t *end, const Qp *qp,
                                const Request *request)
{
    if (qp->input->type == HCA_QP_RAW) {
        end = APPEND(end, request->frame);
        return request->header
                   ? append(end, request->header, request->frame.header_length)
                   : end;
    }
    switch (request->opcode) {
    case HCA_WQE_SEND:
    case HCA_WQE_SEND_IMMEDIATE:
        return is_datagram(qp) ? APPEND(end, request->datagram) : end;
    case HCA_WQE_WRITE:
    case HCA_WQE_WRITE_IMMEDIATE:
    case HCA_WQE_READ:
    case HCA_WQE_ATOMIC_WRITE:
        return APPEND(end, request->remote);
    case HCA_WQE_COMPARE_SWAP:
    case HCA_WQE_FETCH_ADD:
        return APPEND(APPEND(end, request->remote), request->atomic);
    case HCA_WQE_FLUSH:
        return APPEND(APPEND(end, request->remote), request->flush);
    case HCA_WQE_LSO:
        return append(APPEND(end, request->datagram), request->header,
                      request->datagram.header_length);
    case HCA_WQE_REGISTER:
        return APPEND(end, request->registration);
    case HCA_WQE_REGISTER_INTEGRITY:
        return APPEND(end, request->integrity);
    case HCA_WQE_TAG_ADD:
    case HCA_WQE_TAG_REMOVE:
    case HCA_WQE_TAG_SYNC:
        return APPEND(end, request->tag);
    case HCA_WQE_BIND:
        return APPEND(end, request->bind);
    default:
        return end;
    }
}

struct hca_wqe_control *qp_write_request(Qp *qp, const Request *request)
{
    /* What does not fit the ring's entry is cut off. */
    uint8_t wqe[2 << HCA_MAX_LOG_STRIDE] = { 0 };
    struct hca_wqe_control control = {
        .opcode = request->opcode,
        .flags = request->flags | (request->unsignaled ? 0 : HCA_WQE_SIGNALED),
        .count = count_sges(request->sge),
        .immediate = request->immediate,
        .invalidate_key = request->invalidate_key,
        .xrc_srq = request->xrc_srq,
    };
    uint8_t *data = append_segments(wqe + sizeof(control), qp, request);

    if (request->inline_data) {
        control.flags |= HCA_WQE_INLINE;
        control.count = request->inline_length;
        append(data, request->inline_data, request->inline_length);
    } else {
        append(data, request->sge, control.count * sizeof(struct hca_sge));
    }
    APPEND(wqe, control);
    return memcpy(ring_entry(&qp->send_ring, qp->send_ring.count++), wqe,
                  1 << qp->send_ring.shape.log_stride);
}

void qp_submit(Qp *qp)
{
    qatomic_store_release(&qp->record->send_producer, qp->send_ring.count);
    smp_mb(); /* against the device's clearing of send_polled */
    if (!qatomic_read(&qp->record->send_polled)) {
        doorbell_write(qp->card, qp->input->doorbell_page, DOORBELL(send),
                       qp->handle);
    }
}

void qp_post(Qp *qp, const Request *request)
{
    qp_write_request(qp, request);
    qp_submit(qp);
}

struct hca_recv_wqe *ring_post_recv(Ring *ring,
                                    struct hca_doorbell_record *record,
                                    const Scatter *scatter)
{
    struct hca_recv_wqe *wqe = ring_entry(ring, ring->count);

    *wqe = (struct hca_recv_wqe){
        .tag = RECV_TAG(ring->count),
        .count = count_sges(scatter->sge),
    };
    memcpy(
        wqe + 1, scatter->sge,
        MIN(sizeof(*scatter), (1U << ring->shape.log_stride) - sizeof(*wqe)));
    qatomic_store_release(&record->recv_producer, ++ring->count);
    return wqe;
}

struct hca_wqe_datagram datagram_to(const Qp *peer)
{
    return (struct hca_wqe_datagram){
        .av = { .port = 1, .dlid = peer->card->lid[peer->attributes.port] },
        .qpn = peer->qpn,
        .qkey = peer->attributes.qkey,
    };
}

struct hca_cqe expect_completion(Qp *qp, Cq *cq, uint8_t status)
{
    struct hca_cqe cqe = cq_next(cq);

    g_assert_cmphex(cqe.status, ==, status);
    g_assert_cmphex(cqe.qpn, ==, qp->qpn);
    g_assert_cmphex(cqe.user_index, ==, qp->input->user_index);
    return cqe;
}

struct hca_cqe expect_success(Qp *qp, Cq *cq, uint8_t opcode)
{
    struct hca_cqe cqe = expect_completion(qp, cq, HCA_CQE_SUCCESS);

    g_assert_cmphex(cqe.opcode, ==, opcode);
    return cqe;
}

struct hca_cqe expect_received(Qp *qp, uint32_t length)
{
    struct hca_cqe cqe = expect_success(qp, qp->recv_cq, HCA_CQE_RECV);

    g_assert_cmpuint(cqe.length, ==, length);
    return cqe;
}

void pair_exchange(Pair *pair, uint32_t length)
{
    uint32_t skipped = is_datagram(pair->a) ? GRH_SIZE : 0;
    /* Different bytes from the last time, so that a lost message shows. */
    static unsigned offset;

    offset = (offset + 1) % 256;
    post_recv(pair->b, sge(pair->at_b, 0, skipped + length));
    post(pair->a, SEND, .sge = { sge(pair->at_a, offset, length) },
         .datagram = datagram_to(pair->b));
    expect_done(pair->a, SEND);
    expect_received(pair->b, skipped + length);
    assert_holds(pair->at_b, skipped, pair->at_a->data + offset, length);
}
