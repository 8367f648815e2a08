/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes send requests. */
#ifndef HCA_NATIVE_SEND_WQE_H
#define HCA_NATIVE_SEND_WQE_H

#include "model/native/shared/work_queue.h"

/* What the latest decoded request points into. */
typedef struct HcaSendCopy {
    HcaWqeCopy wqe;
    uint64_t pages[HCA_MAX_FAST_PAGES];
    HcaIntegrityMapping integrity;
} HcaSendCopy;

HcaFetch hca_native_fetch_send(HcaQp *core, uint32_t cookie, HcaSendWork *work);
void hca_native_set_send_polled(HcaQp *core, HcaDoorbellMode polled);

#endif
