/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/*
 * What passes between the kernel driver and the provider.
 *
 * Structures only grow at their ends, and a bit of `comp_mask` announces each
 * addition. The driver refuses a request with unknown bits, or with reserved or
 * trailing bytes that are not zero.
 */
#ifndef HCA_ABI_H
#define HCA_ABI_H

#include <linux/types.h>
#include <rdma/ib_user_ioctl_cmds.h>

/* Changes only if an old provider can no longer work. */
#define HCA_ABI_VERSION 1

/*
 * A field that the device leaves alone in a CQ's doorbell record. The driver
 * sets it once the device will complete nothing more on that CQ.
 */
#define HCA_ABI_ABANDONED send_polled

struct hca_abi_limits {
	__aligned_u64 capabilities; /* enum hca_capability */
	__u32 max_wqes;
	__u32 max_cqes;
	__u16 max_sges;
	__u16 max_inline;
	__u16 gids;
	__u8 ports;
	__u8 ethernet_ports; /* bit 0 is port 1 */
	__u8 reserved[8];
};

/* Starts a page. All zero stands for no ring. */
struct hca_abi_ring {
	__aligned_u64 address;
	__u32 entries; /* a power of two */
	__u8 log_stride;
	__u8 reserved[3];
};

/* Starts every request. */
struct hca_abi_request {
	__u32 comp_mask;
	__u32 reserved;
};

struct hca_abi_context_resp {
	__u32 comp_mask;
	__u32 reserved;
	__aligned_u64 doorbell_offset; /* for mmap() of one page */
	struct hca_abi_limits limits;
};

struct hca_abi_query_device_resp {
	__u32 comp_mask;
	__u32 reserved;
	__aligned_u64 clock;
};

struct hca_abi_create_cq {
	struct hca_abi_request request;
	struct hca_abi_ring ring;
	__aligned_u64 record;
};

/* For a CQ, and for an SRQ with IBV_SRQ_MAX_WR. */
struct hca_abi_resize {
	struct hca_abi_request request;
	struct hca_abi_ring ring;
};

/* Counts only for a QP with an indirection table. */
struct hca_abi_rss {
	__u32 fields; /* enum hca_rss_field */
	__u32 reserved;
	__u8 key[40];
};

enum hca_abi_qp_flags {
	HCA_ABI_QP_LSO = 1 << 0, /* its send entries have room for a header */
};

struct hca_abi_create_qp {
	struct hca_abi_request request;
	struct hca_abi_ring send_ring;
	struct hca_abi_ring recv_ring;
	__aligned_u64 record;
	__u32 user_index;
	__u32 flags; /* enum hca_abi_qp_flags */
	struct hca_abi_rss rss;
};

struct hca_abi_create_wq {
	struct hca_abi_request request;
	struct hca_abi_ring ring;
	__aligned_u64 record;
	__u32 user_index;
	__u32 reserved;
};

struct hca_abi_create_srq {
	struct hca_abi_request request;
	struct hca_abi_ring ring;
	__aligned_u64 record;
	__u32 user_index;
	__u32 reserved;
};

/* Answers the creation of a CQ, QP, WQ, or SRQ with tag matching. */
struct hca_abi_queue_resp {
	__u32 comp_mask;
	__u32 handle; /* for doorbells and requests */
};

/* Answers the creation of an address handle, on an Ethernet port. */
struct hca_abi_ah_resp {
	__u32 comp_mask;
	__u16 udp_source_port;
	__u8 dmac[6];
	__u32 reserved;
};

struct hca_abi_dm_resp {
	__u32 comp_mask;
	__u32 reserved;
	__aligned_u64 offset; /* for mmap() of its whole pages */
	__aligned_u64 length;
};

enum hca_abi_query_context_attrs {
	HCA_ATTR_QUERY_CONTEXT_RESP = 1U << UVERBS_ID_NS_SHIFT,
};

enum hca_abi_dm_methods {
	HCA_METHOD_QUERY_DM = 1U << UVERBS_ID_NS_SHIFT,
};

enum hca_abi_query_dm_attrs {
	HCA_ATTR_QUERY_DM_HANDLE = 1U << UVERBS_ID_NS_SHIFT,
	HCA_ATTR_QUERY_DM_RESP,
};

#endif
