/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PCI's vital product data, which names a card and gives its serial number. */
#ifndef HCA_MODEL_COMMON_VPD_H
#define HCA_MODEL_COMMON_VPD_H

#include "function/device.h"

/* The caller frees it. */
GByteArray *hca_vpd_new(const HcaConfig *config);
/* Of 12 characters, from the GUID. The caller frees it. */
char *hca_serial_number(const HcaConfig *config);

#endif
