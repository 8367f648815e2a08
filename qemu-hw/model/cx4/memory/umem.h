/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A umem: pages that the driver has pinned for a process. The process never
 * learns their addresses, and names its rings and regions by umem and offset.
 */
#ifndef HCA_CX4_UMEM_H
#define HCA_CX4_UMEM_H

#include "model/cx4/shared/command.h"

typedef struct HcaCx4Umem {
    HcaObject object;
    uint8_t log_page_size;
    bool writable;
    uint32_t first_byte; /* in the first page */
    uint32_t page_count;
    uint64_t *pages;
} HcaCx4Umem;

/* Bytes of a umem, as a command names them. */
typedef struct HcaCx4UmemRange {
    uint32_t umem;
    uint64_t offset;
    uint64_t length;
    bool written; /* by the device */
} HcaCx4UmemRange;

extern const HcaStateField hca_cx4_umems_fields[];

/* NULL unless it is the user context's, and holds the range. */
const HcaCx4Umem *hca_cx4_command_umem(HcaCommand *command,
                                       const HcaCx4UmemRange *range);
/* The offset must lie in one of its pages. */
uint64_t hca_cx4_umem_address(const HcaCx4Umem *umem, uint64_t offset);
/*
 * The addresses of `count` pages, from the one that holds that byte. They may
 * be smaller than the umem's own. The caller frees them.
 */
uint64_t *hca_cx4_umem_pages(const HcaCx4Umem *umem, uint64_t offset,
                             unsigned log_page_size, uint32_t count);
HcaResult hca_cx4_umem_destroy(HcaObject *object);

#endif
