/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why a request failed, where no key is to blame. */
#include "core/diagnosis.h"

#include "core/answer.h"
#include "core/fault.h"
#include "core/qp.h"
#include "core/send_work.h"

#include <inttypes.h>

#define BLAME(qp, ...) hca_blame((qp)->object.function, __VA_ARGS__)
#define ATOMIC_SIZE 8

void hca_blame_fault(const HcaQp *qp, const HcaFault *fault)
{
    BLAME(qp, "injected by fault %u (%s)", fault->id, fault->rule);
}

static void blame_length(HcaQp *qp, const HcaSendWork *work)
{
    uint32_t fixed = hca_work_fixed_length(work);
    uint64_t length = hca_work_length(work);
    uint32_t most = HCA_MAX_MESSAGE;

    if (fixed) {
        BLAME(qp, "it has %" PRIu64 " bytes, and must have exactly %u", length,
              fixed);
        return;
    }
    if (hca_qp_is_raw(qp) && work->opcode != HCA_WORK_LSO) {
        BLAME(qp,
              "it has %" PRIu64
              " bytes, and a frame has from %u to %u with its tags",
              length, HCA_ETHERNET_HEADER, HCA_MAX_FRAME);
        return;
    }
    if (hca_qp_is_datagram(qp) && work->opcode != HCA_WORK_LSO) {
        most = hca_mtu_bytes(hca_qp_adapter(qp)->config.max_mtu);
    }
    if (length > most) {
        BLAME(qp,
              "it has %" PRIu64 " bytes, %" PRIu64 " more than the %u that a "
              "message of this QP may have",
              length, length - most, most);
    } else {
        BLAME(qp,
              "its %" PRIu64 " bytes, or a segment of them, are too many "
              "for the port",
              length);
    }
}

void hca_blame_work(HcaQp *qp, const HcaSendWork *work, HcaWorkStatus status)
{
    const HcaConfig *config = &hca_qp_adapter(qp)->config;
    const HcaWorkKind *kind = hca_work_kind(work->opcode);

    if (status == HCA_WC_LOCAL_LENGTH) {
        blame_length(qp, work);
    } else if (!(kind->qp_types & 1U << qp->params.type)) {
        BLAME(qp, "a QP of this type does not have this operation");
    } else if (kind->features && !(kind->features & config->features)) {
        BLAME(qp, "this operation is switched off on the adapter");
    } else if (kind->trailer == HCA_TRAILER_IMMEDIATE && hca_qp_is_iwarp(qp)) {
        BLAME(qp, "iWARP carries no immediate data");
    } else if (kind->privileged && !qp->params.privileged) {
        BLAME(qp, "only a QP of the kernel may register memory by a request");
    } else if (work->data.count > config->max_sges) {
        BLAME(qp, "it has %u scatter entries, and the adapter allows %u",
              work->data.count, config->max_sges);
    } else if (work->inline_length > config->max_inline) {
        BLAME(qp, "it has %u inline bytes, and the adapter allows %u",
              work->inline_length, config->max_inline);
    } else if (hca_qp_is_raw(qp)) {
        BLAME(
            qp,
            "it asks for an offload that is switched off, or for a large send without an MSS or exactly the Ethernet, IP and TCP headers");
    } else if (qp->params.type == HCA_QPT_DC_INITIATOR &&
               kind->flow != HCA_LOCAL &&
               hca_dc_check(qp, work) == HCA_WC_LOCAL_OPERATION) {
        BLAME(qp, "its address or DC target is not valid on port %u",
              qp->attr.port);
    } else if (hca_qp_is_datagram(qp)) {
        BLAME(qp,
              "its address handle, destination QP, P_Key index or offload "
              "is not valid on port %u",
              qp->attr.port);
    } else {
        BLAME(qp, "it has data or flags that this operation does not take");
    }
}

static const char *missing_qp_right(const HcaQp *qp, const HcaPacket *packet)
{
    HcaOperation operation = packet->opcode.operation;
    unsigned rights = qp->attr.access;

    if (operation == HCA_OP_FLUSH) {
        unsigned missing = hca_flush_rights(packet) & ~qp->attr.flush_access;

        return missing & HCA_MAY_FLUSH_GLOBAL ? "FLUSH_GLOBAL"
               : missing                      ? "FLUSH_PERSISTENT"
                                              : NULL;
    }
    if (operation == HCA_OP_WRITE || operation == HCA_OP_ATOMIC_WRITE) {
        return rights & HCA_MAY_WRITE ? NULL : "REMOTE_WRITE";
    }
    if (operation == HCA_OP_READ) {
        return rights & HCA_MAY_READ ? NULL : "REMOTE_READ";
    }
    return hca_operation_is_atomic(operation) && !(rights & HCA_MAY_ATOMIC)
               ? "REMOTE_ATOMIC"
               : NULL;
}

void hca_blame_request(HcaQp *qp, const HcaPacket *packet)
{
    HcaOperation operation = packet->opcode.operation;
    const char *right = missing_qp_right(qp, packet);
    uint32_t longest = hca_packet_longest(packet);
    bool must_be_full = packet->burst_mtu || !packet->opcode.last;

    if (!hca_responder_pd(qp, packet->xrc_srq)) {
        BLAME(qp, "the peer named SRQ %u, which is not in the QP's XRC domain",
              packet->xrc_srq);
    } else if (longest > hca_qp_mtu(qp) ||
               (must_be_full && longest != hca_qp_mtu(qp))) {
        BLAME(qp,
              "the peer sent a packet of %u bytes, and this QP's path MTU "
              "is %u: give both ends the same",
              longest, hca_qp_mtu(qp));
    } else if (right) {
        BLAME(qp,
              "the peer's request needs IBV_ACCESS_%s, which this "
              "QP's access flags lack",
              right);
    } else if ((hca_operation_is_atomic(operation) ||
                operation == HCA_OP_ATOMIC_WRITE) &&
               packet->address % ATOMIC_SIZE) {
        BLAME(qp,
              "the peer's atomic at 0x%" PRIx64 " is not aligned to 8 bytes",
              packet->address);
    } else if (hca_operation_is_answered(operation) &&
               !qp->responder.in_message) {
        BLAME(qp,
              "the peer sent more reads and atomics at once than the %u of "
              "max_dest_rd_atomic, or one that this adapter does not offer",
              qp->attr.responder_depth);
    } else {
        BLAME(qp,
              "the packet with PSN %u does not fit its message's sequence "
              "or length",
              packet->psn);
    }
}

static char *describe_request(HcaQp *qp, const HcaCompletion *completion)
{
    HcaSendWork work = { 0 };

    if (hca_qp_ops(qp)->fetch_send(qp, completion->cookie, &work) !=
        HCA_FETCH_OK) {
        return g_strdup("the request");
    }
    if (hca_work_kind(work.opcode)->operation == HCA_OP_SEND) {
        return g_strdup_printf("the send of %" PRIu64 " bytes",
                               hca_work_length(&work));
    }
    return g_strdup_printf(
        "the access to %" PRIu64 " bytes at 0x%" PRIx64 " with rkey 0x%x",
        hca_work_length(&work), work.remote.address, work.remote.key);
}

static void blame_peer(HcaQp *qp, const HcaCompletion *completion,
                       const char *verdict)
{
    g_autofree char *request = describe_request(qp, completion);

    BLAME(qp, "the peer's QP %u %s %s", qp->attr.dest_qpn, verdict, request);
}

/* The latest that has harmed packets, and may still do so. */
static const HcaFault *suspect_fault(const HcaAdapter *adapter)
{
    const GPtrArray *all = adapter->faults->all;

    for (guint i = all->len; i--;) {
        const HcaFault *fault = all->pdata[i];

        if (fault->state == HCA_FAULT_ACTIVE && fault->hits &&
            (1U << fault->kind & HCA_PACKET_FAULTS ||
             fault->kind == HCA_FAULT_LINK_DOWN)) {
            return fault;
        }
    }
    return NULL;
}

static void blame_silence(HcaQp *qp)
{
    const HcaFault *fault = suspect_fault(hca_qp_adapter(qp));
    g_autoptr(GString) why = g_string_new(NULL);

    g_string_printf(why,
                    "the peer's QP %u did not acknowledge PSN %u in %u tries "
                    "with timeout %u",
                    qp->attr.dest_qpn, qp->requester.unacked_psn,
                    qp->attr.retries + 1U, qp->attr.path.timeout);
    if (hca_vport_state(hca_qp_vport(qp)) != HCA_PORT_ACTIVE) {
        g_string_append_printf(why, "; port %u is not ACTIVE", qp->attr.port);
    } else if (!fault) {
        g_string_append(why, "; it is out of reach, not in RTR or RTS, or set "
                             "up with another address, PSN or P_Key");
    }
    if (fault) {
        g_string_append_printf(why, "; fault %u (%s) is active", fault->id,
                               fault->rule);
    }
    BLAME(qp, "%s", why->str);
}

void hca_blame_completion(const HcaCompletion *completion, bool sending)
{
    HcaQp *qp = completion->qp;

    switch (completion->status) {
    case HCA_WC_REMOTE_ACCESS:
        blame_peer(qp, completion, "denied");
        break;
    case HCA_WC_REMOTE_OPERATION:
        blame_peer(qp, completion, "could not carry out");
        break;
    case HCA_WC_REMOTE_INVALID:
        if (sending) {
            blame_peer(qp, completion, "refused as invalid");
        } else {
            BLAME(qp, "the peer sent an invalid request");
        }
        break;
    case HCA_WC_RETRIES_EXCEEDED:
        blame_silence(qp);
        break;
    case HCA_WC_RNR_RETRIES_EXCEEDED:
        BLAME(qp,
              "the peer's QP %u had no receive ready in %u tries: post "
              "receives sooner, or raise rnr_retry",
              qp->attr.dest_qpn, qp->attr.rnr_retries + 1U);
        break;
    case HCA_WC_BAD_RESPONSE:
        BLAME(qp,
              "the peer's response does not fit the request, as happens "
              "if its path MTU is not %u",
              hca_qp_mtu(qp));
        break;
    case HCA_WC_LOCAL_PROTECTION:
    case HCA_WC_LOCAL_ACCESS:
        BLAME(qp, "its key is good, but a page of its memory could not be "
                  "reached or brought in");
        break;
    case HCA_WC_LOCAL_LENGTH:
        BLAME(qp, "the message does not fit its buffers or the port");
        break;
    case HCA_WC_FLUSHED:
        BLAME(qp, "flushed, as the QP was reset or destroyed");
        break;
    default:
        BLAME(qp, "its queue entry is malformed, or was changed before it "
                  "completed");
    }
}

void hca_blame_event(HcaQp *qp, HcaAsyncEvent event)
{
    if (event == HCA_ASYNC_QP_ACCESS_ERROR) {
        BLAME(qp, "the peer asked for memory that could not be reached");
    } else if (event == HCA_ASYNC_QP_REQUEST_ERROR) {
        BLAME(qp, "the peer sent an invalid request");
    } else if (qp->cq_failed) {
        BLAME(qp, "a CQ of the QP overran or is out of reach: poll it more "
                  "often, or make it larger");
    } else if (qp->params.srq && qp->params.srq->failed) {
        BLAME(qp, "its SRQ %u has failed", qp->params.srq->object.handle);
    } else {
        BLAME(qp, "one of its queues is out of reach or corrupt, or its "
                  "connection broke");
    }
}
