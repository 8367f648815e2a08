/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes send requests. */
#ifndef HCA_CX4_SEND_WQE_H
#define HCA_CX4_SEND_WQE_H

#include "model/cx4/shared/layout.h"
#include "model/cx4/shared/state.h"

/* In the control segment. Its first 8 bytes are also the doorbell. */
enum {
    CX4_WQE_OPCODE = CX4_FIELD(0x18, 8),
    CX4_WQE_QUEUE = CX4_FIELD(0x20, 24),
};

#define CX4_WQE_NOP 0x00

HcaFetch hca_cx4_fetch_send(HcaQp *core, uint32_t cookie, HcaSendWork *work);
/* What a completion calls such a request. */
uint8_t hca_cx4_wqe_opcode(HcaWorkOpcode opcode);

#endif
