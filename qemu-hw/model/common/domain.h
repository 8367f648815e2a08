/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains and XRC domains. */
#ifndef HCA_MODEL_COMMON_DOMAIN_H
#define HCA_MODEL_COMMON_DOMAIN_H

#include "model/common/command.h"

/* Returns its handle, or 0. */
uint32_t hca_domain_alloc(HcaCommand *command, HcaKind kind);
void hca_domain_free(HcaCommand *command, HcaKind kind, uint32_t handle);
HcaResult hca_domain_destroy(HcaObject *domain);

#endif
