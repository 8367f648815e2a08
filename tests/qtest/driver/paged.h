/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand regions, their page tables, and the faults of QPs. */
#ifndef HCA_QTEST_PAGED_H
#define HCA_QTEST_PAGED_H

#include "scenario.h"

#include <hca/paging.h>

#define READABLE HCA_PAGE_PRESENT
#define WRITABLE (HCA_PAGE_PRESENT | HCA_PAGE_WRITABLE)

/* Turns a prepared region into an on-demand one that has no page yet. */
Region *paged_from(Region *region);
/* With all rights, and with its first byte at the start of page 0. */
Region *paged_new(Card *card, size_t pages);
/* The entry of a page. The tables on the way to it are made if need be. */
uint64_t *paged_entry(Region *region, uint64_t page);
/* `flags` 0 takes the pages away. */
void paged_map(Region *region, uint64_t first, uint64_t count, unsigned flags);

struct hca_page_fault fault_query(Qp *qp, enum hca_fault_side side);
/* Takes the event, and checks the fault. It returns the token. */
uint32_t fault_expect(Qp *qp, enum hca_fault_side side, const Region *region,
                      uint64_t page, uint32_t pages, bool write);
void qp_resume(Qp *qp, uint32_t token, uint32_t flags);

#endif
