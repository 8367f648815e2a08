/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each kind of send request is, and whether one is in order. */
#ifndef HCA_QUEUE_SEND_WORK_H
#define HCA_QUEUE_SEND_WORK_H

#include "queue/rendezvous.h"
#include "wire/offload.h"

#include <string.h>

typedef enum HcaDataFlow {
    HCA_DATA_OUT,  /* gathered and sent */
    HCA_DATA_IN,   /* the response is scattered */
    HCA_DATA_NONE, /* packets, but no data */
    HCA_LOCAL,     /* not even packets */
} HcaDataFlow;

typedef struct HcaWorkKind {

    uint64_t features; /* it needs one of these, if any */
    HcaDataFlow flow;
    HcaOperation operation;
    HcaTrailer trailer;
    uint32_t fixed_length;
    bool masked;
    bool privileged; /* it names DMA addresses */
} HcaWorkKind;

static inline HcaFetch hca_work_fetch(HcaQp *qp, uint32_t cookie,
                                      HcaSendWork *work)
{
    memset(work, 0, offsetof(HcaSendWork, data.sges));
    return qp->params.rendezvous ? hca_rendezvous_fetch(qp, cookie, work)
                                 : hca_qp_ops(qp)->fetch_send(qp, cookie, work);
}

const HcaWorkKind *hca_work_kind(HcaWorkOpcode opcode);
uint64_t hca_work_length(const HcaSendWork *work);
/* 0 unless the request must have exactly so many bytes. */
uint32_t hca_work_fixed_length(const HcaSendWork *work);
/* What an atomic of more than 8 bytes sends beyond a masked one's payload. */
uint32_t hca_work_operands_length(const HcaSendWork *work);
/* All but the keys, which are checked when they are used. */
HcaWorkStatus hca_work_check(HcaQp *qp, const HcaSendWork *work);
/* The PSNs that a checked request uses. */
uint32_t hca_work_packets(HcaQp *qp, const HcaSendWork *work);
/* Copies a part of its payload. */
bool hca_work_gather(HcaQp *qp, const HcaSendWork *work, uint32_t offset,
                     uint8_t *data, uint32_t length, HcaPageMiss *miss);
/* Of a datagram or a frame. A large send is cut into several. */
uint64_t hca_work_longest_packet(const HcaSendWork *work);
uint32_t hca_work_packet_length(const HcaRequest *request,
                                const HcaSendWork *work, uint32_t index);
/* Gathers packet `index`, and does the offloads that the request asks for. */
bool hca_work_build_packet(HcaQp *qp, const HcaRequest *request,
                           const HcaSendWork *work, HcaCarrier carrier,
                           uint32_t index, uint8_t *packet, HcaPageMiss *miss);
/* How many entries of a key a local request writes. */
uint32_t hca_work_key_entries(const HcaSendWork *work);
HcaWorkStatus hca_work_execute_local(HcaQp *qp, const HcaSendWork *work);

#endif
