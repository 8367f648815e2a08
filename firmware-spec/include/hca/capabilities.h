/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* What QUERY_CAPS answers. */
#ifndef HCA_SPEC_CAPABILITIES_H
#define HCA_SPEC_CAPABILITIES_H

#include <hca/types.h>

enum hca_caps_group {
	HCA_CAPS_GENERAL = 0, /* struct hca_general_caps */
};

/* RC and UD are always there. These constants have 64 bits, as in C23. */
enum hca_capability {
	HCA_CAP_UC = 1ULL << 0,
	HCA_CAP_SRQ = 1ULL << 1,
	HCA_CAP_SRQ_RESIZE = 1ULL << 2,
	HCA_CAP_XRC = 1ULL << 3,
	HCA_CAP_ATOMICS = 1ULL << 4, /* compare-and-swap, fetch-and-add */
	HCA_CAP_ATOMIC_WRITE = 1ULL << 5,
	HCA_CAP_FLUSH = 1ULL << 6,
	HCA_CAP_FAST_REGISTRATION = 1ULL << 7, /* HCA_KEY_FAST, REGISTER */
	HCA_CAP_WINDOWS = 1ULL << 8, /* types 1 and 2B */
	HCA_CAP_REREGISTRATION = 1ULL << 9, /* MODIFY_KEY */
	HCA_CAP_DEVICE_MEMORY = 1ULL << 10,
	HCA_CAP_PATH_MIGRATION = 1ULL << 11,
	HCA_CAP_MULTICAST = 1ULL << 12,
	HCA_CAP_BLOCK_LOOPBACK = 1ULL << 13, /* HCA_QP_BLOCK_LOOPBACK */
	HCA_CAP_CQ_RESIZE = 1ULL << 14,
	HCA_CAP_CQ_MODERATION = 1ULL << 15,
	HCA_CAP_TIMESTAMPS = 1ULL << 16,
	HCA_CAP_CHECKSUM = 1ULL << 17, /* HCA_WQE_CHECKSUM, HCA_CQE_CHECKSUM_OK */
	HCA_CAP_LSO = 1ULL << 18,
	HCA_CAP_VF_ADMIN = 1ULL << 19, /* a PF with VFs: QUERY_VF, MODIFY_VF */
	HCA_CAP_VIRTUAL = 1ULL << 20, /* a VF: it lacks what is privileged */
	HCA_CAP_ETHERNET = 1ULL << 21, /* a port is an Ethernet port */
	HCA_CAP_ROCE_V1 = 1ULL << 22, /* HCA_GID_ROCE_V1 */
	HCA_CAP_CNP = 1ULL << 23, /* answers ECN marks, and counts CNPs */
	HCA_CAP_RELAXED_ORDERING = 1ULL << 24, /* HCA_ACCESS_RELAXED_ORDERING */
	HCA_CAP_RAW_PACKET = 1ULL << 25, /* HCA_QP_RAW, and flow rules */
	HCA_CAP_RSS = 1ULL << 26, /* SET_RSS */
	HCA_CAP_VLAN_OFFLOAD = 1ULL << 27, /* raw QPs insert and strip tags */
	HCA_CAP_PAGING = 1ULL << 32, /* HCA_KEY_ON_DEMAND, and page faults */
	HCA_CAP_INTEGRITY = 1ULL << 36, /* HCA_KEY_INTEGRITY */
	HCA_CAP_TAG_MATCHING = 1ULL << 37, /* SRQs with tag_entries */
	HCA_CAP_IWARP = 1ULL << 38, /* an RNIC: RC runs over TCP, and UD is absent */
	HCA_CAP_COUNTERS = 1ULL << 47, /* QUERY_COUNTERS and its kin */
};

struct hca_general_caps {
	__le64 capabilities; /* enum hca_capability */
	__le64 reserved0;
	__le64 node_guid;
	__le64 max_region_length;
	__le32 max_qps; /* apart from QP0 and QP1 */
	__le32 max_cqs;
	__le32 max_srqs;
	__le32 max_pds;
	__le32 max_xrcds;
	__le32 max_regions; /* keys that are not windows */
	__le32 max_windows;
	__le32 max_key_pages; /* the capacity of one key */
	__le32 max_fast_pages; /* the same, for HCA_KEY_FAST */
	__le32 max_message; /* bytes */
	__le32 max_multicast_groups;
	__le32 max_group_members;
	__le32 device_memory; /* bytes, from the start of HCA_BAR_MEMORY */
	__le32 clock_khz;
	__le16 max_sges; /* in any request */
	__le16 max_inline; /* bytes */
	__le16 max_eqs; /* EQ numbers run from 1 to this */
	__le16 vectors; /* MSI-X vectors */
	__le16 gids; /* table entries of each InfiniBand port */
	__le16 pkeys; /* the same; an Ethernet port has only 0xffff */
	__u8 ports;
	__u8 log_max_wqes; /* entries of a send queue, receive queue or SRQ */
	__u8 log_max_cqes;
	__u8 log_max_eqes;
	__u8 max_reads; /* reads and atomics in flight on a QP, each way */
	__u8 ack_delay; /* the local CA ACK delay, as a timeout code */
	__le16 total_vfs; /* of a PF */
	__le32 max_tags; /* entries of one SRQ's list */
	__u8 reserved1[144];
};
HCA_ASSERT_SIZE(hca_general_caps, 256);

#endif
