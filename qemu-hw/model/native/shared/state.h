/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the native interface share. */
#ifndef HCA_NATIVE_STATE_H
#define HCA_NATIVE_STATE_H

#include "model/common/cq.h"
#include "model/common/firmware/firmware.h"
#include "model/common/properties.h"
#include "model/native/queue/send_wqe.h"

typedef struct HcaNative {
    HcaFirmware firmware;
    HcaSendCopy send_copy;
} HcaNative;

extern const HcaPciDescription hca_native_pci;
extern const HcaProperty hca_native_properties[];
extern const HcaCommandFormat hca_native_command_format;
extern const HcaStateField hca_native_srqs_fields[];
extern const HcaStateField hca_native_qps_fields[];

uint32_t hca_native_read_control(HcaHost *host, uint64_t offset, unsigned size);
void hca_native_write_control(HcaHost *host, uint64_t offset, uint32_t value,
                              unsigned size);
uint32_t hca_native_read_doorbell(HcaHost *host, uint64_t offset);
void hca_native_write_doorbell(HcaHost *host, uint64_t offset, uint32_t value,
                               unsigned size);

bool hca_native_write_event(HcaEq *eq, const HcaEvent *event);
bool hca_native_complete(HcaObject *object, const HcaCompletion *completion);

static inline HcaSendCopy *hca_send_copy(HcaHost *host)
{
    return &((HcaNative *)host)->send_copy;
}

#endif
