/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What integrity regions keep in guest memory: their layouts and reports. */
#ifndef HCA_NATIVE_INTEGRITY_H
#define HCA_NATIVE_INTEGRITY_H

#include "function/function.h"
#include "model/native/native.h"

#include <hca/integrity.h>

/* False if the layout is out of reach, too long, or has a reserved bit set. */
bool hca_read_integrity_layout(HcaHost *host, uint64_t address,
                               HcaIntegrityMapping *mapping);
bool hca_native_integrity_error(HcaObject *key, uint64_t address,
                                const HcaDifError *error);

#endif
