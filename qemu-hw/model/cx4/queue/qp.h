/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A QP with its rings. To the core, an SQ, an RQ and a DCT are QPs too. The
 * guest knows each by its number on the wire.
 */
#ifndef HCA_CX4_QP_H
#define HCA_CX4_QP_H

#include "model/common/qp.h"
#include "model/cx4/queue/striding.h"

/* The offset of a QP's context in its commands. */
#define CX4_QP_CONTEXT 0x18
#define CX4_SERVICE_TYPE CX4_FIELD(0x008, 8) /* in that context */

typedef struct HcaCx4Qp {
    HcaHostQp base;
    HcaCx4Role role;
    uint32_t tis;              /* of an SQ */
    uint32_t transport_domain; /* that TIS's */
    uint16_t rate_limit;       /* likewise: an index of the function's table */
    HcaCx4Strides strides;     /* of an RQ */
    /* The most bytes that go into a CQE in place of memory */
    uint8_t received_in_cqe;
    uint8_t answered_in_cqe;
    bool has_offloads; /* a UD QP whose requests have IPoIB's segment */
    /* From a reset to the next doorbell. UCX leaves its old count in place. */
    bool send_record_is_stale;
} HcaCx4Qp;

extern const HcaStateField hca_cx4_qps_fields[];

/* The card's code for the QP's type. */
uint8_t hca_cx4_service_type(const HcaQp *qp);

/* For one that is being made, with the record's address in the buffer. */
void hca_cx4_init_send_queue(HcaCx4Qp *qp, HcaCommand *command,
                             const HcaCx4Buffer *buffer, uint64_t skipped,
                             unsigned log_entries, uint32_t doorbell_page);
void hca_cx4_init_recv_queue(HcaCx4Qp *qp, HcaCommand *command,
                             const HcaCx4Buffer *buffer, unsigned log_entries,
                             unsigned log_stride);
/* As hca_cx4_set_owner(). Frees it if the command has failed. */
bool hca_cx4_qp_add(HcaCommand *command, HcaCx4Qp *qp, HcaQpParams *params,
                    const uint32_t *umems);
/* Accepts NULL. Fails the command while others refer to it. */
void hca_cx4_qp_destroy(HcaCommand *command, HcaCx4Qp *qp);
/* From the field cs_res of a QP or a DCT. */
uint8_t hca_cx4_decode_received_in_cqe(HcaCommand *command, unsigned code);

/* From their field atomic_mode: the size of the largest, if above 8 bytes. */
uint16_t hca_cx4_decode_atomic_mode(HcaCommand *command, unsigned mode);

/* NULL if the function has no such QP. */
HcaCx4Qp *hca_cx4_command_qp(HcaCommand *command, HcaCx4Role role,
                             uint32_t number);
/*
 * Moves the QP to `state`, with the attributes that this transition requires
 * and the optional ones in `wanted`.
 */
bool hca_cx4_qp_move(HcaCommand *command, HcaCx4Qp *qp, HcaQpState state,
                     unsigned wanted, HcaQpAttributes *attributes);
HcaFetch hca_cx4_take_recv(HcaQp *core, HcaRecvWork *work);

static inline HcaCx4Qp *hca_cx4_qp(HcaObject *object)
{
    return (HcaCx4Qp *)object;
}

/* NULL if the function has no such QP. */
static inline HcaCx4Qp *hca_cx4_find_qp(HcaFunction *function, uint32_t number)
{
    HcaQp *qp = number > 1 ? hca_table_find(&function->adapter->qps, number)
                           : hca_first_vport(function)->special[number];

    return qp && qp->object.function == function ? hca_cx4_qp(&qp->object)
                                                 : NULL;
}

#endif
