/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies memory by RDMA writes between two QPs of one function. */
#ifndef VFIO_LOOPBACK_H
#define VFIO_LOOPBACK_H

#include "function.h"

typedef struct Loopback {
    Function *function;
    uint32_t doorbell_page;
    uint32_t pd;
    uint32_t key; /* covers every DMA address */
    uint32_t eq;
    uint32_t events;
} Loopback;

void loopback_init(Loopback *loopback, Function *function);

/* Uses new queues and waits for an interrupt. Returns the CQE's status. */
enum hca_cqe_status loopback_copy(Loopback *loopback, const Dma *to,
                                  const Dma *from);

#endif
