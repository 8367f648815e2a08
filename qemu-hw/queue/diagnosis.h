/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Works out why something has just failed, and says so with hca_blame(). The
 * paths that succeed then need not keep track.
 */
#ifndef HCA_QUEUE_DIAGNOSIS_H
#define HCA_QUEUE_DIAGNOSIS_H

#include "fault/error_log.h"

/* For a request that hca_work_execute_local() refused. */
void hca_blame_key_work(HcaQp *qp, const HcaSendWork *work);
/* For a request that hca_work_check() refused. */
void hca_blame_work(HcaQp *qp, const HcaSendWork *work, HcaWorkStatus status);

/* For errors that nobody has explained. */
void hca_blame_completion(const HcaCompletion *completion, bool sending);
void hca_blame_event(HcaQp *qp, HcaAsyncEvent event);

#endif
