/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QP types of InfiniBand's transports, and their table of operations. */
#include "transport/ib/transport.h"

#include "transport/ib/completer.h"
#include "transport/ib/datagram.h"
#include "transport/ib/diagnosis.h"
#include "transport/ib/ingress.h"
#include "transport/ib/multicast.h"
#include "transport/ib/requester.h"
#include "transport/ib/responder_resources.h"
#include "transport/ib/snapshot.h"

#define OP(name) HCA_OPCODE_BIT(name)

enum {
    TAG_OPCODES = OP(TAG_ADD) | OP(TAG_REMOVE) | OP(TAG_SYNC),
    KEY_OPCODES =
        OP(REGISTER) | OP(INVALIDATE) | OP(BIND) | OP(SET_PSV) | OP(NOP),
    UC_OPCODES = KEY_OPCODES | OP(REGISTER_INTEGRITY) | OP(SEND) |
                 OP(SEND_IMMEDIATE) | OP(WRITE) | OP(WRITE_IMMEDIATE),
    RC_OPCODES = UC_OPCODES | OP(SEND_INVALIDATE) | OP(READ) |
                 OP(COMPARE_SWAP) | OP(FETCH_ADD) | OP(MASKED_COMPARE_SWAP) |
                 OP(MASKED_FETCH_ADD) | OP(ATOMIC_WRITE) | OP(FLUSH),
};

enum {
    COMMON = HCA_SET_DRAIN_EVENT | HCA_SET_PKEY_INDEX | HCA_SET_SEND_PSN,
    CONNECTED = COMMON | HCA_SET_PEER | HCA_SET_PORT | HCA_SET_ACCESS |
                HCA_SET_ALTERNATE | HCA_SET_MIGRATION,
};

#define RESPONDER_BYTES (HCA_MAX_READS * sizeof(HcaResponderResource))
#define DC_RESPONDER_BYTES \
    (sizeof(HcaQp) + sizeof(HcaRecvWork) + RESPONDER_BYTES + sizeof(GList))

static bool dc_transmit(HcaQp *qp, HcaRequest *request, const HcaSendWork *work)
{
    return hca_dc_connect(qp, work) &&
           hca_requester_transmit(qp, request, work);
}

static void dc_idle(HcaQp *qp)
{
    if (hca_ib_qp(qp)->dc.open) {
        hca_dc_disconnect(qp);
    }
}

static const HcaQpTypeInfo qp_types[HCA_QP_TYPES] = {
[HCA_QPT_RC] = {
.opcodes = RC_OPCODES | TAG_OPCODES,
.matches_tags = true,
.attributes = CONNECTED | HCA_SET_REQUESTER | HCA_SET_RESPONDER,
.reliable = true,
.has_peer_qp = true,
.transmit = hca_requester_transmit,
.fault_type = HCA_QPT_RC,
.extra_bytes = RESPONDER_BYTES,
},
[HCA_QPT_UC] = {
.opcodes = UC_OPCODES,
.attributes = CONNECTED,
.has_peer_qp = true,
.transmit = hca_requester_transmit,
.fault_type = HCA_QPT_UC,
},
[HCA_QPT_UD] = {
.opcodes = OP(SEND) | OP(SEND_IMMEDIATE) | OP(LSO) | OP(NOP) | TAG_OPCODES,
.attributes = COMMON | HCA_SET_QKEY | HCA_SET_PORT,
.datagram = true,
.offloads = true,
.check_send = hca_datagram_check,
.transmit = hca_datagram_transmit,
.fault_type = HCA_QPT_UD,
},
[HCA_QPT_SMI] = {
.opcodes = OP(SEND) | OP(NOP),
.attributes = COMMON | HCA_SET_QKEY,
.datagram = true,
.special = true,
.subnet_management = true,
.check_send = hca_datagram_check,
.transmit = hca_datagram_transmit,
.fault_type = HCA_QPT_SMI,
},
[HCA_QPT_GSI] = {
.opcodes = OP(SEND) | OP(NOP),
.attributes = COMMON | HCA_SET_QKEY,
.datagram = true,
.special = true,
.check_send = hca_datagram_check,
.transmit = hca_datagram_transmit,
.fault_type = HCA_QPT_GSI,
},
[HCA_QPT_XRC_INITIATOR] = {
.queues = HCA_QUEUES_SEND_ONLY,
.opcodes = RC_OPCODES,
.attributes = CONNECTED | HCA_SET_REQUESTER,
.reliable = true,
.has_peer_qp = true,
.names_srq = true,
.transmit = hca_requester_transmit,
.fault_type = HCA_QPT_XRC_INITIATOR,
.extra_bytes = RESPONDER_BYTES,
},
[HCA_QPT_XRC_TARGET] = {
.queues = HCA_QUEUES_OF_XRCD,
.attributes = CONNECTED | HCA_SET_RESPONDER | HCA_SET_TIMEOUT,
.reliable = true,
.has_peer_qp = true,
.fault_type = HCA_QPT_XRC_INITIATOR,
.extra_bytes = RESPONDER_BYTES,
},
[HCA_QPT_LOCAL] = {
.queues = HCA_QUEUES_SEND_ONLY,
.opcodes = KEY_OPCODES,
.attributes = HCA_SET_PORT,
.local_only = true,
.fault_type = HCA_QPT_LOCAL,
},
[HCA_QPT_DC_INITIATOR] = {
.queues = HCA_QUEUES_SEND_ONLY,
.opcodes = RC_OPCODES,
.attributes = COMMON | HCA_SET_PORT | HCA_SET_MTU | HCA_SET_REQUESTER,
.reliable = true,
.has_peer_qp = true,
.dynamic = true,
.check_send = hca_dc_check,
.transmit = dc_transmit,
.send_queue_idle = dc_idle,
.fault_type = HCA_QPT_DC_INITIATOR,
.extra_bytes = RESPONDER_BYTES,
},
[HCA_QPT_DC_TARGET] = {
.queues = HCA_QUEUES_SRQ_ONLY,
.attributes = (HCA_SET_ENDPOINT & ~HCA_SET_QKEY) | HCA_SET_MTU | HCA_SET_RESPONDER,
.reliable = true,
.has_peer_qp = true,
.dynamic = true,
.extra_bytes = RESPONDER_BYTES + HCA_DC_RESPONDERS * DC_RESPONDER_BYTES,
.fault_type = HCA_QPT_DC_INITIATOR,
},
};

static bool offers_qp_type(const HcaAdapter *adapter, HcaQpType type)
{
    switch (type) {
    case HCA_QPT_RC:
    case HCA_QPT_UD:
    case HCA_QPT_SMI:
    case HCA_QPT_GSI:
    case HCA_QPT_LOCAL:
        return true;
    case HCA_QPT_UC:
        return hca_has_feature(adapter, HCA_FEATURE_UC);
    case HCA_QPT_XRC_INITIATOR:
    case HCA_QPT_XRC_TARGET:
        return hca_has_feature(adapter, HCA_FEATURE_XRC);
    case HCA_QPT_DC_INITIATOR:
    case HCA_QPT_DC_TARGET:
        return hca_has_feature(adapter, HCA_FEATURE_DC);
    default:
        return false;
    }
}

static const HcaQpTypeInfo *find_qp_type(const HcaAdapter *adapter,
                                         HcaQpType type)
{
    return !hca_has_feature(adapter, HCA_FEATURE_IWARP) &&
                   offers_qp_type(adapter, type)
               ? &qp_types[type]
               : NULL;
}

static void adapter_init(HcaAdapter *adapter)
{
    hca_multicast_init(adapter);
    if (hca_has_feature(adapter, HCA_FEATURE_DC)) {
        /* Targets may remember the serials of an earlier life of this port. */
        adapter->last_dc_serial = g_random_int();
    }
}

static void qp_reset(HcaQp *qp)
{
    HcaIbQp *ib = hca_ib_qp(qp);

    /* Software may have seen a receive that the peer has yet to hear of. */
    hca_responder_flush_ack(qp);
    hca_responder_reset(qp);
    hca_soft_timer_fini(&ib->retry.timer);
    ib->retry = (HcaRetry){ .timer.expired = hca_completer_timer_expired };
    hca_datagram_drop_held(qp);
    hca_dc_reset(qp);
    ib->established = false;
    ib->dcqcn = (HcaDcqcn){ 0 };
    ib->kept_source = (HcaGidEntry){ 0 };
}

static void qp_error(HcaQp *qp)
{
    hca_soft_timer_cancel(&hca_ib_qp(qp)->retry.timer);
    hca_dc_drop_responders(qp);
}

static void qp_forget(HcaQp *qp)
{
    for (GList *link = hca_ib_qp(qp)->dc.responders.head; link;
         link = link->next) {
        hca_receive_reset(link->data);
        hca_responder_reset(link->data);
    }
    hca_responder_reset(qp);
}

static void qp_modified(HcaQp *qp, unsigned mask, bool migrates)
{
    if (mask & (HCA_SET_PORT | HCA_SET_ADDRESS)) {
        hca_ib_qp(qp)->retry.link_mark = 0;
    }
    if (mask & HCA_SET_MIGRATION) {
        hca_ib_qp(qp)->migration_refused = false;
    }
    if (migrates) {
        hca_qp_migrate(qp);
    }
}

static void page_fault_resolved(HcaQp *qp, unsigned side)
{
    if (side == HCA_RESPONDER) {
        hca_datagram_release_held(qp);
    } else if (hca_qp_is_sending(qp) && !qp->sq.backing_off) {
        /* The time that it was paused for does not count against the peer. */
        hca_soft_timer_cancel(&hca_ib_qp(qp)->retry.timer);
        hca_completer_start_timer(qp);
    }
}

const HcaTransportOps hca_ib_transport = {
    .find_qp_type = find_qp_type,
    .qp_fields = hca_ib_qp_fields,
    .adapter_init = adapter_init,
    .adapter_fini = hca_multicast_fini,
    .qp_reset = qp_reset,
    .qp_error = qp_error,
    .qp_fini = hca_multicast_detach_all,
    .qp_forget = qp_forget,
    .qp_modified = qp_modified,
    .serve_before_sends = hca_responder_serve,
    .send_window = hca_requester_window,
    .page_fault_resolved = page_fault_resolved,
    .blame_send = hca_ib_blame_send,
    .explain_wait = hca_ib_explain_wait,
    .receive_packet = hca_ib_receive_packet,
};
