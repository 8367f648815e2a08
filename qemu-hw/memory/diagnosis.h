/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Explains why a key has just refused something, with hca_blame(). */
#ifndef HCA_MEMORY_DIAGNOSIS_H
#define HCA_MEMORY_DIAGNOSIS_H

#include "fault/error_log.h"
#include "memory/key.h"

typedef struct HcaAccess {
    HcaObject *pd;
    const HcaKeyUser *remote_qp; /* whose peer asks; NULL for a local access */
    uint32_t key;
    uint64_t address;
    uint64_t length;
    unsigned rights;
} HcaAccess;

/* That of the lowest HCA_MAY_ bit, as it follows IBV_ACCESS_. */
const char *hca_right_name(unsigned rights);
void hca_blame_access(const HcaAccess *access);
void hca_blame_invalidation(HcaKeyUser *qp, HcaObject *pd, uint32_t value);
void hca_blame_binding(HcaKeyUser *qp, uint32_t key, const HcaBinding *binding);

#endif
