/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a QP that InfiniBand's transports own. */
#ifndef HCA_TRANSPORT_IB_QP_H
#define HCA_TRANSPORT_IB_QP_H

#include "queue/qp.h"
#include "transport/ib/dc.h"
#include "transport/ib/dcqcn.h"
#include "transport/ib/responder.h"

#define HCA_RNR_FOR_EVER 7

/* A reliable requester's timeouts and retries. */
typedef struct HcaRetry {
    HcaSoftTimer
        timer; /* for an RNR delay if sq.backing_off, or else a timeout */
    const HcaLink *marked_link; /* a bond may have chosen another since */
    uint64_t link_mark;         /* of the latest packet */
    int64_t excused; /* time granted to a slow peer since the last ACK */
    uint8_t retries_used;
    uint8_t rnr_retries_used;
    bool retrying;       /* it went back, and nothing was acknowledged since */
    bool has_free_retry; /* a switch may have dropped what its peer missed */
} HcaRetry;

typedef struct HcaIbQp {
    HcaRetry retry;
    HcaResponder responder;
    HcaDc dc;
    GQueue held;      /* datagrams, while the responder waits for a page */
    GSList *groups;   /* multicast groups that it is attached to */
    int64_t next_cnp; /* it sends none before this time */
    HcaDcqcn dcqcn;
    HcaGidEntry kept_source; /* once the table has lost it */
    bool established;        /* a packet has arrived in RTR */
    bool migration_refused;
} HcaIbQp;

G_STATIC_ASSERT(sizeof(HcaIbQp) <= HCA_QP_TRANSPORT_WORDS * sizeof(uint64_t));

static inline HcaIbQp *hca_ib_qp(const HcaQp *qp)
{
    return (HcaIbQp *)qp->transport_part;
}

static inline HcaQp *hca_qp_of_ib(HcaIbQp *ib)
{
    return HCA_CONTAINER((void *)ib, HcaQp, transport_part);
}

/* The transport that its packets' opcodes name. */
HcaService hca_qp_transport(const HcaQp *qp);
/* Switches to the alternate path. */
void hca_qp_migrate(HcaQp *qp);

#endif
