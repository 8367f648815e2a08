/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for SRQs, and their entries. */
#ifndef HCA_NATIVE_SRQ_H
#define HCA_NATIVE_SRQ_H

#include "model/common/srq.h"
#include "model/native/shared/work_queue.h"

HcaFetch hca_native_take_shared_recv(HcaSrq *core, HcaRecvWork *work);

#endif
