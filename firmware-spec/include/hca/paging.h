/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* On-demand paging: page tables, and page faults. */
#ifndef HCA_SPEC_PAGING_H
#define HCA_SPEC_PAGING_H

#include <hca/types.h>

/* A table is HCA_PAGE_SIZE bytes of entries, and aligned to that size. */
#define HCA_LOG_TABLE_ENTRIES 9
#define HCA_TABLE_ENTRIES 512
/* Beside HCA_PAGE_PRESENT, in a table of the last level. */
#define HCA_PAGE_WRITABLE 2

/* The datagrams that can wait for a page. */
#define HCA_HELD_PER_QP 256
#define HCA_HELD_PER_FUNCTION 1024

/* Each side of a QP has at most one fault. */
enum hca_fault_side {
	HCA_FAULT_REQUESTER = 0, /* the SGEs of its send requests */
	HCA_FAULT_RESPONDER = 1, /* its receives, and what its peer asks for */
};

struct hca_query_page_fault {
	__le32 qp;
	__le32 side; /* enum hca_fault_side */
};
HCA_ASSERT_SIZE(hca_query_page_fault, 8);

enum hca_page_fault_flags {
	HCA_PAGE_FAULT_WRITE = 1 << 0, /* the pages must be writable */
};

struct hca_page_fault {
	__le32 token; /* 0: this side is not paused */
	__le32 key; /* of the region, even if the access came through a window */
	__le64 page; /* the number of the page that the QP waits for */
	__le32 pages; /* from that one on, those that it expects to need */
	__le32 flags; /* enum hca_page_fault_flags */
	__u8 reserved[8];
};
HCA_ASSERT_SIZE(hca_page_fault, 32);

enum hca_resume_flags {
	HCA_RESUME_FAILED = 1 << 0, /* the page cannot be had */
};

struct hca_resume_qp {
	__le32 qp;
	__le32 token;
	__le32 flags; /* enum hca_resume_flags */
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_resume_qp, 16);

#endif
