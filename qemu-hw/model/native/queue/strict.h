/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the device and a provider tell each other for strict mode. */
#ifndef HCA_MODEL_NATIVE_QUEUE_STRICT_H
#define HCA_MODEL_NATIVE_QUEUE_STRICT_H

#include "model/common/cq.h"
#include "queue/qp.h"

uint32_t hca_native_cq_depth(HcaObject *object);
uint32_t hca_native_send_depth(HcaQp *qp);
/* Comes before the CQ is armed. */
void hca_native_prepare_arming(HcaCq *cq);

#endif
