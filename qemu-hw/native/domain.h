/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Protection domains and XRC domains. */
#ifndef HCA_NATIVE_DOMAIN_H
#define HCA_NATIVE_DOMAIN_H

#include "core/function.h"

HcaResult hca_domain_destroy(HcaObject *domain);

#endif
