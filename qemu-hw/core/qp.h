/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: their life, attributes and states. */
#ifndef HCA_CORE_QP_H
#define HCA_CORE_QP_H

#include "core/dc.h"
#include "core/paging.h"
#include "core/raw.h"
#include "core/requester.h"
#include "core/responder.h"
#include "core/srq.h"

typedef enum HcaQpType {
    HCA_QPT_RC,
    HCA_QPT_UC,
    HCA_QPT_UD,
    HCA_QPT_SMI,
    HCA_QPT_GSI,
    HCA_QPT_XRC_INITIATOR,
    HCA_QPT_XRC_TARGET,
    HCA_QPT_RAW,
    HCA_QPT_LOCAL, /* it sends nothing. If privileged, all keys are its own */
    HCA_QPT_DC_INITIATOR,
    HCA_QPT_DC_TARGET,
    HCA_QP_TYPES,
} HcaQpType;

typedef enum HcaQpState {
    HCA_QPS_RESET,
    HCA_QPS_INIT,
    HCA_QPS_RTR,
    HCA_QPS_RTS,
    HCA_QPS_SQD,
    HCA_QPS_SQE,
    HCA_QPS_ERROR,
    HCA_QP_STATES,
} HcaQpState;

typedef enum HcaMigration {
    HCA_PATH_MIGRATED,
    HCA_PATH_REARM,
    HCA_PATH_ARMED,
} HcaMigration;

enum {
    HCA_SET_STATE = 1 << 0,
    HCA_SET_DRAIN_EVENT = 1 << 1,
    HCA_SET_ACCESS = 1 << 2,
    HCA_SET_PKEY_INDEX = 1 << 3,
    HCA_SET_PORT = 1 << 4,
    HCA_SET_QKEY = 1 << 5,
    HCA_SET_ADDRESS = 1 << 6,
    HCA_SET_MTU = 1 << 7,
    HCA_SET_TIMEOUT = 1 << 8,
    HCA_SET_RETRIES = 1 << 9,
    HCA_SET_RNR_RETRIES = 1 << 10,
    HCA_SET_RECV_PSN = 1 << 11,
    HCA_SET_INITIATOR_DEPTH = 1 << 12,
    HCA_SET_ALTERNATE = 1 << 13,
    HCA_SET_RNR_TIMER = 1 << 14,
    HCA_SET_SEND_PSN = 1 << 15,
    HCA_SET_RESPONDER_DEPTH = 1 << 16,
    HCA_SET_MIGRATION = 1 << 17,
    HCA_SET_DEST_QPN = 1 << 18,
};

typedef struct HcaPath {
    HcaAddress address;
    uint16_t pkey_index;
    uint8_t timeout;
} HcaPath;

/* hca_qp_modify() checks the range of each one that it is told to set. */
typedef struct HcaQpAttributes {
    HcaQpState state;
    HcaMigration migration;
    uint8_t port;
    uint8_t mtu; /* PortInfo's code */
    uint8_t retries;
    uint8_t rnr_retries;
    uint8_t rnr_timer;
    uint8_t initiator_depth;
    uint8_t responder_depth;
    unsigned access;       /* of HCA_MAY_REMOTE */
    unsigned flush_access; /* of HCA_MAY_FLUSH; is set with `access` */
    uint32_t qkey;
    uint32_t dest_qpn;
    uint32_t send_psn; /* moves on as requests are taken up */
    uint32_t recv_psn; /* moves on as packets arrive */
    HcaPath path;
    HcaPath alternate;
} HcaQpAttributes;

typedef struct HcaQpParams {
    HcaQpType type;
    uint8_t port; /* SMI and GSI only */
    HcaObject *pd;
    HcaObject *xrcd;
    HcaObject *send_cq;
    HcaObject *recv_cq;
    HcaSrq *srq;
    uint32_t send_depth; /* the most requests that it holds; 0 for no queue */
    bool has_recv_queue;
    bool signal_all;
    bool privileged;
    bool block_loopback;
} HcaQpParams;

/* A QP's place in one of the scheduler's queues. */
typedef struct HcaQueuePlace {
    GQueue *queue; /* NULL while it has none */
    GList link;
} HcaQueuePlace;

typedef struct HcaConnection HcaConnection;

struct HcaQp {
    HcaObject object;
    HcaQpParams params;
    HcaQpAttributes attr;
    uint32_t qpn;
    bool draining;
    bool wants_drain_event;
    bool established; /* a packet has arrived in RTR */
    bool migration_refused;
    bool cq_failed;
    uint64_t
        last_error; /* its id, if any came since software last set a state */
    uint8_t statistic_set;
    bool speaks_for_qp1; /* a UD QP that sends MADs in a partition */

    HcaRequester requester;
    HcaResponder responder;
    HcaConnection *connection; /* iWARP's, from its opening to its end */
    HcaRaw raw;
    HcaDc dc;
    HcaPaging paging;

    HcaQueuePlace runnable;
    HcaQueuePlace
        waiting; /* for an egress; waking does not cost it its place */
    HcaQueuePlace flushing;
    int64_t paced_until; /* by the static rate */
    HcaAlarm pace_alarm;
    int64_t next_cnp; /* it sends none before this time */
    GQueue windows;
    GSList *groups;
};

HcaResult hca_qp_init(HcaFunction *function, HcaQp *qp,
                      const HcaQpParams *params, size_t extra);
/* May still complete an SRQ's entry that the QP had taken. */
void hca_qp_fini(HcaQp *qp);

/* On the way to RESET, the interface then restarts its own queues. */
HcaResult hca_qp_modify(HcaQp *qp, unsigned mask,
                        const HcaQpAttributes *attributes);

/* The HCA_SET_ bits that the way to a state needs, and those that it allows. */
void hca_qp_transition_masks(const HcaQp *qp, HcaQpState to, unsigned *required,
                             unsigned *optional);
/* Whether some series of such calls could have led to its attributes. */
bool hca_qp_attributes_are_sound(const HcaQp *qp);

/* Its send queue has new requests. Does a first slice of the work at once. */
void hca_qp_doorbell(HcaQp *qp);

HcaResult hca_multicast_attach(HcaQp *qp, const HcaGid *gid);
HcaResult hca_multicast_detach(HcaQp *qp, const HcaGid *gid);

/* The rest is for the core itself. */

/* For one that is zeroed but for its object, number and parameters. */
void hca_qp_prepare(HcaQp *qp);
void hca_qp_enter_reset(HcaQp *qp);
void hca_qp_enter_error(HcaQp *qp);
/* The event, then ERROR. Does nothing if the QP is there already. */
void hca_qp_fail(HcaQp *qp, HcaAsyncEvent event);
void hca_qp_complete(HcaQp *qp, HcaObject *cq, HcaCompletion *completion);
void hca_qp_migrate(HcaQp *qp);
HcaTransport hca_qp_transport(const HcaQp *qp);

static inline HcaAdapter *hca_qp_adapter(const HcaQp *qp)
{
    return qp->object.function->adapter;
}

static inline const HcaInterfaceOps *hca_qp_ops(const HcaQp *qp)
{
    return qp->object.function->ops;
}

/* Whether so many bytes go into their completion, and not into memory. */
static inline bool hca_qp_completes_with_data(const HcaQp *qp,
                                              HcaWorkOpcode opcode,
                                              uint32_t length)
{
    const HcaInterfaceOps *ops = hca_qp_ops(qp);

    return ops->completion_room && length &&
           length <= HCA_MAX_COMPLETION_DATA &&
           length <=
               ops->completion_room(qp->dc.target ? qp->dc.target : qp, opcode);
}

/* The QP must have left RESET. */
static inline HcaPort *hca_qp_port(const HcaQp *qp)
{
    return &hca_qp_adapter(qp)->ports[qp->attr.port - 1];
}

static inline HcaVport *hca_qp_vport(const HcaQp *qp)
{
    return &qp->object.function->vports[qp->attr.port - 1];
}

static inline uint16_t hca_qp_mtu(const HcaQp *qp)
{
    return hca_mtu_bytes(qp->attr.mtu);
}

static inline bool hca_qp_is_dc(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_DC_INITIATOR ||
           qp->params.type == HCA_QPT_DC_TARGET;
}

static inline bool hca_qp_is_reliable(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_RC ||
           qp->params.type == HCA_QPT_XRC_INITIATOR ||
           qp->params.type == HCA_QPT_XRC_TARGET || hca_qp_is_dc(qp);
}

static inline bool hca_qp_is_iwarp(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_RC && qp->object.function->rnic;
}

/* Whether it knows its peer by a QP number. */
static inline bool hca_qp_has_peer_qp(const HcaQp *qp)
{
    return (hca_qp_is_reliable(qp) && !hca_qp_is_iwarp(qp)) ||
           qp->params.type == HCA_QPT_UC;
}

static inline bool hca_qp_is_special(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_SMI || qp->params.type == HCA_QPT_GSI;
}

static inline bool hca_qp_sends_as_qp1(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_GSI || qp->speaks_for_qp1;
}

static inline bool hca_qp_is_datagram(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_UD || hca_qp_is_special(qp);
}

static inline bool hca_qp_is_raw(const HcaQp *qp)
{
    return qp->params.type == HCA_QPT_RAW;
}

static inline bool hca_qp_is_sending(const HcaQp *qp)
{
    return qp->attr.state == HCA_QPS_RTS || qp->attr.state == HCA_QPS_SQD;
}

static inline bool hca_qp_is_receiving(const HcaQp *qp)
{
    return qp->attr.state >= HCA_QPS_RTR && qp->attr.state != HCA_QPS_ERROR;
}

#endif
