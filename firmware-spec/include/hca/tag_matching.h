/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Tag matching: the headers of messages, and the list of an SRQ. */
#ifndef HCA_SPEC_TAG_MATCHING_H
#define HCA_SPEC_TAG_MATCHING_H

#include <hca/queues.h>

/* The longest rendezvous request, with its headers. */
#define HCA_MAX_RENDEZVOUS_REQUEST 64

enum hca_tag_header_opcode {
	HCA_TAG_HEADER_NONE = 0,
	HCA_TAG_HEADER_RENDEZVOUS = 1, /* a struct hca_rendezvous_header follows */
	HCA_TAG_HEADER_FINISHED = 2, /* the answer to that */
	HCA_TAG_HEADER_EAGER = 3, /* the data follows */
};

struct hca_tag_header {
	__u8 opcode; /* enum hca_tag_header_opcode */
	__u8 unused[3];
	__be32 context; /* any value; the CQE returns it */
	__be64 tag;
};
HCA_ASSERT_SIZE(hca_tag_header, 16);

/* Where the sender keeps the data. */
struct hca_rendezvous_header {
	__be64 address;
	__be32 key;
	__be32 length;
};
HCA_ASSERT_SIZE(hca_rendezvous_header, 16);

enum hca_tag_flags {
	HCA_TAG_HAS_COUNT = 1 << 0, /* `handled` counts */
};

struct hca_wqe_tag {
	__le32 srq;
	__le16 index; /* TAG_ADD, TAG_REMOVE: below the SRQ's tag_entries */
	__le16 handled; /* the unexpected messages that software has seen */
	__le32 flags; /* enum hca_tag_flags */
	__le32 reserved;
	__le64 tag; /* TAG_ADD */
	__le64 mask; /* TAG_ADD: the bits of `tag` that must be equal */
	struct hca_sge buffer; /* TAG_ADD */
};
HCA_ASSERT_SIZE(hca_wqe_tag, 48);

/* The CQE of a change of the list, or of a message to such an SRQ. */
struct hca_tag_cqe {
	__u8 start[48]; /* as in struct hca_cqe */
	__be64 tag; /* the message's, with HCA_CQE_TAG_MATCHED */
	__be32 context; /* likewise */
	__le16 unhandled; /* unexpected messages beyond the last `handled` */
	__u8 reserved;
	__u8 owner; /* enum hca_entry_owner */
};
HCA_ASSERT_SIZE(hca_tag_cqe, 64);

#endif
