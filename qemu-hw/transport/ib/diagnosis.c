/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Explains why a QP refused a work request, or a request from its peer. */
#include "transport/ib/diagnosis.h"

#include "fault/error_log.h"
#include "queue/send_work.h"
#include "transport/ib/responder_resources.h"

#include <inttypes.h>

#define BLAME(qp, ...) hca_blame((qp)->object.function, __VA_ARGS__)
#define ATOMIC_SIZE 8

bool hca_ib_blame_send(HcaQp *qp, const HcaSendWork *work)
{
    if (qp->params.type == HCA_QPT_DC_INITIATOR &&
        hca_work_kind(work->opcode)->flow != HCA_LOCAL &&
        hca_dc_check(qp, work) == HCA_WC_LOCAL_OPERATION) {
        BLAME(qp, "its address or DC target is not valid on port %u",
              qp->attr.port);
        return true;
    }
    if (hca_qp_is_datagram(qp)) {
        BLAME(qp,
              "its address handle, destination QP, P_Key index or offload "
              "is not valid on port %u",
              qp->attr.port);
        return true;
    }
    return false;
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
    } else if (hca_operation_is_rd_atomic(operation) &&
               !hca_ib_qp(qp)->responder.in_message) {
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
