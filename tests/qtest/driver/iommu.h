/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An adapter behind VT-d, whose addresses start out as those of RAM. */
#ifndef HCA_QTEST_IOMMU_H
#define HCA_QTEST_IOMMU_H

#include "card.h"

enum {
    IOMMU_READ = 1,
    IOMMU_WRITE = 2,
};

typedef struct Iommu {
    Card *card;      /* brought up, with port 1 ACTIVE */
    uint64_t *pages; /* an entry for each page of RAM */
} Iommu;

/* `properties` are the adapter's, each after a comma. */
Iommu *iommu_new(const char *properties);
/* The device may use the old entry until one of the three below. */
void iommu_map(Iommu *iommu, const void *page, const void *to, unsigned rights);
void iommu_invalidate_page(Iommu *iommu, const void *page);
void iommu_invalidate_domain(Iommu *iommu);
void iommu_invalidate_all(Iommu *iommu);

#endif
