/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Integrity regions: the offload of T10 protection information. */
#ifndef HCA_SPEC_INTEGRITY_H
#define HCA_SPEC_INTEGRITY_H

#include <hca/types.h>

#define HCA_INTEGRITY_EXTENTS 1024

/* Makes an HCA_KEY_INTEGRITY key valid. */
struct hca_wqe_integrity {
	__le32 key; /* with its new key byte */
	__le32 access; /* enum hca_access: write and read rights only */
	__le64 layout; /* DMA address of a struct hca_integrity_layout */
};
HCA_ASSERT_SIZE(hca_wqe_integrity, 16);

enum hca_guard {
	HCA_GUARD_NONE = 0, /* no tuples; the other fields do not matter */
	HCA_GUARD_CRC = 1, /* polynomial 0x8bb7 */
	HCA_GUARD_IP_CHECKSUM = 2,
};

enum hca_domain_flags {
	HCA_DOMAIN_COUNTS = 1 << 0, /* the reference tag grows with each block */
	HCA_DOMAIN_APPLICATION_ESCAPE = 1 << 1,
	HCA_DOMAIN_REFERENCE_ESCAPE = 1 << 2,
};

struct hca_integrity_domain {
	__u8 guard; /* enum hca_guard */
	__u8 flags; /* enum hca_domain_flags */
	__le16 block_size; /* 512 or 4096 */
	__le16 seed; /* of the guard */
	__le16 application_tag;
	__le16 application_mask; /* the bits that are checked */
	__le16 reserved;
	__le32 reference_tag; /* of the first block */
};
HCA_ASSERT_SIZE(hca_integrity_domain, 16);

struct hca_extent {
	__le64 address; /* a DMA address, at any alignment */
	__le32 length; /* not 0 */
	__le32 reserved;
};
HCA_ASSERT_SIZE(hca_extent, 16);

/* The extents of data follow, and then those of tuples. */
struct hca_integrity_layout {
	struct hca_integrity_domain memory;
	struct hca_integrity_domain wire;
	__le64 report; /* DMA address of a struct hca_integrity_report */
	__le16 data_extents;
	__le16 tuple_extents; /* 0: memory's tuples, if any, follow their blocks */
	__u8 check_mask; /* bit 7 checks a tuple's first byte, bit 0 its last */
	__u8 reserved[19];
};
HCA_ASSERT_SIZE(hca_integrity_layout, 64);

enum hca_integrity_error {
	HCA_BAD_GUARD = 1,
	HCA_BAD_APPLICATION_TAG = 2,
	HCA_BAD_REFERENCE_TAG = 3,
};

struct hca_integrity_report {
	__le64 offset; /* of the block, counting the tuples before it */
	__le32 carried; /* the field in the tuple */
	__le32 computed; /* what it should have been */
	__u8 reserved[15];
	__u8 error; /* enum hca_integrity_error; written last */
};
HCA_ASSERT_SIZE(hca_integrity_report, 32);

#endif
