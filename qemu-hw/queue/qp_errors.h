/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A QP's entries in the error log. */
#ifndef HCA_QUEUE_QP_ERRORS_H
#define HCA_QUEUE_QP_ERRORS_H

#include "fault/error_log.h"
#include "queue/qp.h"

/* Keeps the cause for a request that must wait its turn to complete. */
void hca_errors_defer(HcaQp *qp, uint32_t cookie);
void hca_errors_add_completion(const HcaCompletion *completion);
void hca_errors_add_event(HcaQp *qp, HcaAsyncEvent event);
void hca_errors_add_drop(HcaQp *qp);

#endif
