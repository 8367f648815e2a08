/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The address spaces behind the vendor's PCI capability. Through them, boot
 * firmware reaches the port's registers without the command queue.
 */
#ifndef HCA_CX4_GATEWAY_H
#define HCA_CX4_GATEWAY_H

#include "base/snapshot.h"
#include "model/common/model.h"

#define CX4_GATEWAY_MAILBOX 256

typedef struct HcaCx4Gateway {
    uint32_t semaphore;
    uint32_t control;
    uint8_t mailbox[CX4_GATEWAY_MAILBOX];
} HcaCx4Gateway;

extern const HcaStateField hca_cx4_gateway_fields[];

bool hca_cx4_gateway_has_space(uint16_t space);
/* Where there is nothing, reads give 0 and writes are ignored. */
uint32_t hca_cx4_gateway_read(HcaHost *host, uint16_t space, uint32_t address);
void hca_cx4_gateway_write(HcaHost *host, uint16_t space, uint32_t address,
                           uint32_t value);
void hca_cx4_gateway_reset(HcaHost *host);

#endif
