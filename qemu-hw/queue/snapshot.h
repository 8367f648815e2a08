/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The saved state of QPs and SRQs. */
#ifndef HCA_QUEUE_SNAPSHOT_H
#define HCA_QUEUE_SNAPSHOT_H

#include "function/snapshot.h"
#include "queue/qp.h"

/* Of an HcaSrq, before hca_load_srq(). */
extern const HcaStateField hca_srq_fields[];
bool hca_load_srq(HcaLoader *loader, HcaSrq *srq, size_t extra);

/* Of an HcaQp: first its parameters, then hca_load_qp(), then the rest. */
extern const HcaStateField hca_qp_params_fields[];
bool hca_load_qp(HcaLoader *loader, HcaQp *qp, size_t extra);
extern const HcaStateField hca_qp_fields[];
/* Makes a QP that was loaded in part safe to destroy. */
void hca_qp_forget(HcaQp *qp);

/* The rest is for the tables of transports. */

/* A record of further fields of the same struct. */
#define HCA_GROUP(key, table) \
    { .kind = HCA_FIELD_RECORD, .name = (key), .fields = (table) }

extern const HcaStateField hca_send_queue_fields[];
extern const HcaStateField hca_recv_queue_fields[];
extern const HcaStateField hca_paging_fields[];
/* Of an HcaQp: those three, for a transport that adds nothing to them. */
extern const HcaStateField hca_qp_queue_fields[];

#endif
