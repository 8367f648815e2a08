/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Doorbell pages. Each rings only for the QPs and CQs created with it. */
#ifndef HCA_NATIVE_DOORBELL_H
#define HCA_NATIVE_DOORBELL_H

#include "native/command.h"

#define HCA_MAX_LOG_DOORBELL_PAGE_SIZE 16

typedef struct HcaDoorbellPage {
    bool allocated;
    uint32_t users;
} HcaDoorbellPage;

typedef struct HcaDoorbells {
    uint8_t log_page_size;
    uint32_t count;
    HcaDoorbellPage pages[HCA_DOORBELL_BAR_SIZE / HCA_PAGE_SIZE];
} HcaDoorbells;

/* NULL on failure. */
HcaDoorbellPage *hca_command_doorbell_page(HcaCommand *command, __le32 number);

#endif
