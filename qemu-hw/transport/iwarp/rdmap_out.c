/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cuts an iWARP QP's requests and read responses into FPDUs, one a segment. */
#include "memory/access.h"
#include "memory/diagnosis.h"
#include "queue/diagnosis.h"
#include "queue/send_work.h"
#include "sched/scheduler.h"
#include "transport/iwarp/connection.h"

/* Some adapters keep tag 0 for themselves, even in an empty message. */
#define ANY_TAG 1

typedef uint8_t Buffer[HCA_MAX_LINK_MTU];

static uint8_t *payload_of(const HcaFpdu *fpdu, Buffer buffer)
{
    return buffer + hca_fpdu_header_size(fpdu->opcode);
}

/* Makes the FPDU the next piece of a message of that length. */
static void size_next_fpdu(const HcaConnection *connection, HcaFpdu *fpdu,
                           uint32_t length)
{
    uint32_t left = length - connection->out.offset;

    fpdu->length =
        MIN(left, hca_fpdu_capacity(fpdu->opcode, connection->tcp.mss));
    fpdu->last = fpdu->length == left;
    fpdu->offset += connection->out.offset;
}

static void send_fpdu(HcaConnection *connection, HcaFpdu *fpdu, Buffer buffer)
{
    HcaDdpQueue queue = hca_rdmap_queue(fpdu->opcode);
    HcaSending *out = &connection->out;

    if (queue != HCA_DDP_QUEUES) {
        fpdu->msn = out->msns[queue] + 1;
        out->msns[queue] += fpdu->last;
    }
    out->offset = fpdu->last ? 0 : out->offset + fpdu->length;
    out->answering = fpdu->opcode == HCA_RDMAP_READ_RESPONSE;
    hca_tcp_write(&connection->tcp, buffer, hca_fpdu_seal(fpdu, buffer));
    hca_sched_spend(&connection->qp->sched, fpdu->length);
}

void hca_rdmap_send_empty_write(HcaConnection *connection)
{
    HcaFpdu fpdu = { .opcode = HCA_RDMAP_WRITE, .last = true, .tag = ANY_TAG };
    Buffer buffer;

    send_fpdu(connection, &fpdu, buffer);
}

static bool has_answers(const HcaSending *out)
{
    return out->answers_sent != out->answers_due;
}

static HcaFpdu fpdu_of_work(const HcaSendWork *work)
{
    static const HcaRdmapOpcode sends[2][2] = {
        { HCA_RDMAP_SEND, HCA_RDMAP_SEND_SOLICITED },
        { HCA_RDMAP_SEND_INVALIDATE, HCA_RDMAP_SEND_SOLICITED_INVALIDATE },
    };
    bool invalidates = work->opcode == HCA_WORK_SEND_INVALIDATE;

    if (work->opcode == HCA_WORK_WRITE) {
        return (HcaFpdu){ .opcode = HCA_RDMAP_WRITE,
                          .tag = work->remote.key,
                          .offset = work->remote.address };
    }
    return (HcaFpdu){ .opcode = sends[invalidates][work->solicited],
                      .tag = invalidates ? work->key : 0 };
}

HcaSge hca_rdmap_sink(const HcaSendWork *work)
{
    return work->data.count ? work->data.sges[0] : (HcaSge){ .key = ANY_TAG };
}

static void send_read(HcaConnection *connection, const HcaRequest *request,
                      const HcaSendWork *work)
{
    HcaSendQueue *sq = &connection->qp->sq;
    HcaReceiving *in = &connection->in;
    HcaFpdu fpdu = { .opcode = HCA_RDMAP_READ_REQUEST,
                     .last = true,
                     .length = HCA_READ_REQUEST_SIZE };
    HcaSge sink = hca_rdmap_sink(work);
    Buffer buffer;

    hca_read_request_build(
        &(HcaReadRequest){ .sink_tag = sink.key,
                           .sink_offset = sink.address,
                           .length = request->length,
                           .source_tag = work->remote.key,
                           .source_offset = work->remote.address },
        payload_of(&fpdu, buffer));
    send_fpdu(connection, &fpdu, buffer);
    in->reads[in->reads_sent++ % HCA_MAX_READS] = sq->current;
    sq->reads_pending++;
}

static bool send_data(HcaConnection *connection, HcaRequest *request,
                      const HcaSendWork *work)
{
    HcaFpdu fpdu = fpdu_of_work(work);
    Buffer buffer;

    size_next_fpdu(connection, &fpdu, request->length);
    if (!hca_work_gather(connection->qp, work, connection->out.offset,
                         payload_of(&fpdu, buffer), fpdu.length, NULL)) {
        request->status = HCA_WC_LOCAL_PROTECTION;
        return false;
    }
    send_fpdu(connection, &fpdu, buffer);
    return true;
}

static uint32_t *end_of(HcaConnection *connection, const HcaRequest *request)
{
    uint32_t *ends = connection->out.ends;

    return &ends[request->psn % G_N_ELEMENTS(connection->out.ends)];
}

bool hca_rdmap_transmit(HcaQp *qp, HcaRequest *request, const HcaSendWork *work)
{
    HcaConnection *connection = hca_iwarp_qp(qp)->connection;
    HcaSending *out = &connection->out;
    /* Requests and read responses take turns, message by message. */
    bool answer_goes_first =
        out->offset ? out->answering : has_answers(out) && !out->answering;

    out->work_waits = !out->allowed || answer_goes_first ||
                      !hca_tcp_has_room(&connection->tcp);
    if (out->work_waits) {
        return false;
    }
    if (work->opcode == HCA_WORK_READ) {
        send_read(connection, request, work);
    } else if (!send_data(connection, request, work)) {
        return false;
    }
    if (!out->offset) {
        *end_of(connection, request) = connection->tcp.written;
        qp->sq.current++;
        qp->sq.current_psn = hca_psn_add(request->psn, 1);
    }
    return true;
}

void hca_rdmap_retire(HcaConnection *connection)
{
    HcaQp *qp = connection->qp;
    HcaSendQueue *sq = &qp->sq;

    for (uint32_t i = sq->oldest; i != sq->current; i++) {
        const HcaRequest *request = hca_request_at(qp, i);
        uint32_t ahead =
            connection->tcp.acknowledged - *end_of(connection, request);

        if (!request->packets) {
            continue;
        }
        if (request->opcode == HCA_WORK_READ ? !request->executed
                                             : (int32_t)ahead < 0) {
            break;
        }
        sq->unacked_psn = hca_psn_add(request->psn, 1);
    }
    hca_sq_retire(qp);
}

static HcaTermination check_stag(HcaQp *qp, uint32_t tag, uint64_t offset,
                                 uint32_t length, unsigned access)
{
    const HcaKey *key = hca_key_lookup(qp->object.function, tag);

    if (!key) {
        return HCA_TERM_RDMAP_INVALID_TAG;
    }
    if (key->pd != qp->params.pd || (key->qp && key->qp != &qp->key_user)) {
        return HCA_TERM_RDMAP_FOREIGN_TAG;
    }
    if (!(key->access & qp->attr.access & access)) {
        return HCA_TERM_RDMAP_RIGHTS;
    }
    if (length - 1 > UINT64_MAX - offset) {
        return HCA_TERM_RDMAP_WRAP;
    }
    return hca_key_covers(key, offset, length) ? HCA_TERM_NONE
                                               : HCA_TERM_RDMAP_BOUNDS;
}

HcaTermination hca_rdmap_check(HcaQp *qp, uint32_t tag, uint64_t offset,
                               uint32_t length, unsigned access)
{
    HcaTermination cause = check_stag(qp, tag, offset, length, access);

    if (cause != HCA_TERM_NONE && qp->attr.access & access) {
        hca_blame_access(&(HcaAccess){ qp->params.pd, &qp->key_user, tag,
                                       offset, length, access });
    }
    return cause;
}

static void send_read_response(HcaConnection *connection,
                               const HcaReadRequest *read)
{
    HcaQp *qp = connection->qp;
    uint64_t source = read->source_offset + connection->out.offset;
    HcaFpdu fpdu = { .opcode = HCA_RDMAP_READ_RESPONSE,
                     .tag = read->sink_tag,
                     .offset = read->sink_offset };
    HcaMemoryCursor place;
    Buffer buffer;

    size_next_fpdu(connection, &fpdu, read->length);
    if (fpdu.length &&
        !(hca_check_rkey(&qp->key_user, qp->params.pd, read->source_tag, source,
                         fpdu.length, HCA_MAY_READ, &place) &&
          hca_memory_read(&place, payload_of(&fpdu, buffer), fpdu.length,
                          NULL))) {
        HcaTermination cause = hca_rdmap_check(qp, read->source_tag, source,
                                               fpdu.length, HCA_MAY_READ);

        hca_connection_terminate(
            connection, cause == HCA_TERM_NONE ? HCA_TERM_LOCAL : cause, NULL);
        return;
    }
    send_fpdu(connection, &fpdu, buffer);
    connection->out.answers_sent += fpdu.last;
}

void hca_rdmap_send_read_responses(HcaConnection *connection)
{
    HcaSending *out = &connection->out;

    while (hca_connection_is_streaming(connection) &&
           hca_tcp_has_room(&connection->tcp)) {
        if (!out->offset && out->answering && out->work_waits) {
            out->work_waits = false;
            hca_qp_wake(connection->qp);
            return;
        }
        if (!has_answers(out) || (out->offset && !out->answering) ||
            hca_sched_must_yield(&connection->qp->sched)) {
            return;
        }
        send_read_response(connection,
                           &out->answers[out->answers_sent % HCA_MAX_READS]);
    }
}
