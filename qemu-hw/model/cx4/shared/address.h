/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two forms of an address: in a context, and in a work request. */
#ifndef HCA_CX4_ADDRESS_H
#define HCA_CX4_ADDRESS_H

#include "model/cx4/shared/state.h"

#include "queue/qp.h"

#define CX4_SHORT_AV 16
#define CX4_LONG_AV 48

void hca_cx4_decode_path(HcaHost *host, const uint8_t *context, HcaPath *path);
void hca_cx4_encode_path(HcaHost *host, uint8_t *context, const HcaPath *path,
                         uint8_t port);
/* The first CX4_SHORT_AV bytes tell. */
size_t hca_cx4_av_size(const uint8_t *vector);
void hca_cx4_decode_av(HcaHost *host, const uint8_t *vector, HcaSendWork *work);

#endif
